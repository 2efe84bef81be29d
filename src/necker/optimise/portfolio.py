"""Which method of `anneal` is owed work: the policy that the scheduler follows."""

from collections.abc import Callable, Iterator
from math import inf
from typing import Protocol

from necker.optimise import stopping
from necker.optimise.exact import enumeration
from necker.optimise.exact.methods import ExactSolver
from necker.optimise.options import Options
from necker.optimise.presolve.presolved import Presolved
from necker.optimise.simulated_annealing.search import Search
from necker.runtime.budget import Budget
from necker.runtime.scheduler import Method, Scheduler, Share

# Elimination gets these nominal seconds at once, and then this share of the searches' work.
_QUICK_PROOF, _PROOF_SHARE = 0.002, 1 / 3
# Groups and tables make search weak, so after one round it gets more: without `sweeps`, and with.
_LONG_PROOF, _LIMITED_PROOF = 20.0, 0.02
# Where the spin form blurs the best energy, it gets this long on the user's own terms.
_UNROUNDED_PROOF = 1.0
# Searches that do not lead get this share of the leader's work, and at least this many rounds.
_FOLLOWER_SHARE, _LEAST_ROUNDS = 0.15, 2
# Lifted rows get this share of the searches' work until a state meets them, and after a fair try.
_HOPEFUL_SHARE, _FRUITLESS_SHARE = 3.0, 0.5


class RowSearch(Method, Protocol):
    """A search within the rows that a network's penalties express."""

    @property
    def has_found(self) -> bool:
        """Whether it has met a state within the rows."""

    @property
    def fruitless(self) -> bool:
        """Whether a fair try has met none."""

    def waited(self, budget: Budget) -> float:
        """The seconds that other methods have taken since its first slice."""


class Portfolio:
    """An exact solver and some searches, of which the one that gained last gets most of the work.

    `set_up` makes the searches, and any within lifted rows, and is not called if the solver
    succeeds at once. An energy of `enough` meets the target. With `gathering`, the searches go on
    after a proof.
    """

    def __init__(
        self,
        presolved: Presolved | None,
        set_up: Callable[[], tuple[list[Method], RowSearch | None]],
        options: Options,
        enough: float,
        gathering: bool,
    ) -> None:
        self.presolved, self.options, self.enough = presolved, options, enough
        self._set_up, self.gathering = set_up, gathering
        self.solver = self.unrounded = None
        if presolved:
            self.solver = ExactSolver(presolved)
            self.unrounded = ExactSolver(Presolved.unchanged(presolved.network))
        self.methods: list[Method] = []
        self.lifted: RowSearch | None = None

    @property
    def searches(self) -> list[Search]:
        """The methods that anneal in rounds."""
        return [method for method in self.methods if isinstance(method, Search)]

    def shares(self, scheduler: Scheduler) -> Iterator[Share]:
        yield from self._proofs(scheduler)
        if not self.methods:
            self.methods, self.lifted = self._set_up()
        if self.lifted:
            yield Share(self.lifted, self._owed_to_rows(self.lifted, scheduler))
        leader = self._leader(scheduler)
        for method in self.methods:
            yield Share(method, _FOLLOWER_SHARE * scheduler.spent[leader])
        yield from map(Share, [leader, *self.methods])

    def _owed_to_rows(self, lifted: RowSearch, scheduler: Scheduler) -> float:
        """The work that the search within lifted rows may have had by now."""
        searched = sum(scheduler.spent[method] for method in self.methods)
        # A program's methods count their work by the clock, unless the run must be repeatable.
        if searched and not self.options.repeatable:
            searched = max(searched, lifted.waited(scheduler.budget))
        if lifted.fruitless:
            return _FRUITLESS_SHARE * searched
        if scheduler.done.issuperset(self.methods):
            return inf
        if scheduler.leader is lifted:
            return searched / _FOLLOWER_SHARE
        return searched if lifted.has_found else _HOPEFUL_SHARE * searched

    def _leader(self, scheduler: Scheduler) -> Method:
        return next((x for x in self.methods if x is scheduler.leader), self.methods[0])

    def _proofs(self, scheduler: Scheduler) -> Iterator[Share]:
        presolved, options = self.presolved, self.options
        if not (presolved and self.solver and self.unrounded) or scheduler.proven:
            return
        core, searched = presolved.core, scheduler.spent[self.methods[-1]] if self.methods else 0
        total = _QUICK_PROOF + _PROOF_SHARE * searched
        if searched and not core.is_pairwise:
            total += _LONG_PROOF if min(options.sweeps, options.work) == inf else _LIMITED_PROOF
        # A first round may reach a target sooner than elimination is set up.
        if searched or self.enough == -inf or not core.is_pairwise or enumeration.fits(core):
            yield Share(self.solver, total, self.solver.least)
        if scheduler.best and presolved.blurs(scheduler.best.energy):
            yield Share(self.unrounded, _UNROUNDED_PROOF)

    def reason_to_stop(self, scheduler: Scheduler) -> str | None:
        best, solved = scheduler.best, self.solver in scheduler.done and not self.gathering
        searched = solved or any(scheduler.spent[method] for method in self.methods)
        spent = None
        if searched and not any(map(scheduler.owed, self._proofs(scheduler))):
            spent = "settled" if solved else self._spent(scheduler)
        reached = best is not None and best.energy <= self.enough
        scheduler.budget.running()  # a round of one sweep never looks at the clock
        halted, proven = scheduler.budget.stopped, scheduler.proven
        return stopping.reason_to_stop(
            stopping.Standing(halted, proven, reached, self.gathering, searched, spent)
        )

    def _spent(self, scheduler: Scheduler) -> str | None:
        """Why the searches should have no more work, if so."""
        leader = self._leader(scheduler)
        if not isinstance(leader, Search):  # one chain, which took all the time
            return "seconds"
        if self.lifted and not (self.lifted in scheduler.done or self.lifted.fruitless):
            return None
        if scheduler.done.issuperset(self.methods):
            return "sweeps"
        if not (self.options.open_ended or scheduler.proven):
            return None
        if scheduler.best is None:
            settled = scheduler.budget.elapsed > stopping.SECONDS_TO_FIND_AN_ALLOWED_STATE
        else:
            # The mean energy of spins is their offset. Otherwise the first allowed state stands in.
            top = scheduler.history[0][1]
            if len(self.methods) == 1 and self.presolved and self.presolved.core.is_pairwise:
                top = self.presolved.core.offset
            tried = all(len(search.restarts.trail) >= _LEAST_ROUNDS for search in self.searches)
            outdone = self.lifted is not None and scheduler.leader is self.lifted
            depth = top - scheduler.best.energy
            settled = tried and (outdone or stopping.has_settled(leader.restarts, depth))
        return "settled" if settled else None
