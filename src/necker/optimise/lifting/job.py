"""A call of `anneal` on a network that also looks for rows, and searches within them."""

from typing import TYPE_CHECKING, Any

from necker.model.network import Network
from necker.optimise.job import Job
from necker.optimise.k_best.archive import Archive
from necker.optimise.lifting.choice import lifted_from
from necker.optimise.lifting.screen import has_encoded_numbers
from necker.optimise.options import Aims, Options
from necker.runtime.clock import off_the_clock

if TYPE_CHECKING:
    from necker.optimise.lifting.lifted import Lifted
    from necker.optimise.lifting.search import LiftedSearch


class LiftingJob(Job):
    """`lifted` holds the rows of the free units, which are looked for if it `lifts`."""

    def __init__(self, network: Network, options: Options, rng: Any) -> None:
        super().__init__(network, options, rng)
        self.lifted: Lifted | None = None
        self.lifts = True
        self._within_rows: LiftedSearch | None = None

    @property
    def lifted_rows(self) -> int:
        return len(self.lifted.penalties) if self.lifted else 0

    def _find_rules(self) -> None:
        free, looking = self.rest.network, self.plain and self.lifts
        # Moves that keep counts cannot carry slack bits along, so rows with those come first.
        if looking and has_encoded_numbers(free):
            self.lifted, looking = lifted_from(free, None, self.budget), False
        if self.lifted is None or self.structure is not None:
            super()._find_rules()
        if looking:
            self.lifted = lifted_from(free, self.rules, self.budget)

    def _row_search(self, aims: Aims) -> "LiftedSearch | None":
        if self.lifted is None or not self.searches:
            return None
        with off_the_clock():
            from necker.optimise.lifting.search import LiftedSearch

        terms = aims, self.options, self.rng, self._workers
        self._within_rows = LiftedSearch(self.rest.network, self.lifted, *terms)
        return self._within_rows

    def _offer_runners_up(self, archive: Archive, keep: int) -> None:
        search = self._within_rows
        if search and len(near := search.runners_up(keep, self.budget)):
            archive.offer(near)
