"""A learned machine of true-or-false units, and its answers about any number of rows."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.engine.simd.vectors import LANES
from necker.learning import binary, likelihood
from necker.learning.lessons import Progress
from necker.learning.machine import Machine, Values
from necker.learning.rows import dense, page_slices
from necker.model.arrays import Floats
from necker.model.network import Network
from necker.runtime.budget import Budget

# What long work is given: a budget for Ctrl-C, and somewhere to report.
Pacing = tuple[Budget, Progress]


@dataclass(eq=False)
class BinaryModel:
    """A `machine`, with the `names` of its columns and the `chains` that training left, if any.

    Its methods take rows as `binary.binary_values` gives them.
    """

    machine: Machine
    seed: int
    names: Sequence[Hashable] | None = None
    chains: Values | None = None

    @property
    def hidden(self) -> int:
        """The number of hidden units."""
        return len(self.machine.anatomy.codes) - self.machine.anatomy.visible

    @cached_property
    def network(self) -> Network:
        """The machine in the paper's form."""
        if self.names is None:
            return binary.to_network(self.machine, range(len(self.machine.anatomy.codes)))
        hidden = (("hidden", k) for k in range(self.hidden))
        return binary.to_network(self.machine, (*self.names, *hidden))

    @cached_property
    def log_z(self) -> likelihood.LogZ:
        """log Z of the network."""
        rng = np.random.default_rng(self.seed)
        with Budget() as budget:
            found = likelihood.log_z(self._reader, self.network, self.chains, rng, budget)
        budget.raise_if_interrupted()
        return found

    def scores(self, values: Any, pacing: Pacing) -> Floats:
        """The log probability of the known values in each row."""
        rng = np.random.default_rng(self.seed)

        def score(rows: NDArray, budget: Budget) -> Floats:
            logs = self._reader.log_weights(rows, rng, budget) - self.log_z.value
            return np.minimum(logs, 0) * (rows >= 0).any(axis=1)

        return self._ask(values, score, pacing, "scoring")

    def features(self, values: Any, dtype: type, pacing: Pacing) -> NDArray:
        """For each row, the probability that each hidden unit is on."""
        return self._ask(
            values,
            lambda rows, budget: self._reader.features(rows, dtype, self.seed, budget),
            pacing,
        )

    def completed(self, values: Any, probabilities: bool, pacing: Pacing) -> NDArray:
        """The rows with each blank set to its likelier value, or to its probability of 1."""

        def complete(rows: NDArray, budget: Budget) -> NDArray:
            chances = self._reader.posteriors(rows, self.seed, budget)[:, : rows.shape[1]]
            return chances if probabilities else np.where(rows < 0, chances > 0.5, rows)

        return self._ask(values, complete, pacing)

    def new_rows(self, count: int, rng: np.random.Generator, budget: Budget) -> NDArray[np.int8]:
        """Draws of the columns."""
        return likelihood.new_rows(self._reader, self.network, count, rng, budget)

    @cached_property
    def _reader(self) -> likelihood.Reader:
        return likelihood.Reader(self.machine)

    def _ask(
        self,
        values: Any,
        question: Callable[[NDArray, Budget], NDArray],
        pacing: Pacing,
        stage: str = "settling",
    ) -> NDArray:
        """The answers to `question`, a few rows at a time."""
        (budget, progress), count, units = pacing, values.shape[0], len(self.machine.anatomy.codes)
        for part in page_slices(count, units, max(likelihood.CACHED_CELLS, 4 * LANES * units)):
            progress(stage, part.start / count)
            budget.raise_if_interrupted()
            found = question(dense(values[part]), budget)
            if not part.start:
                answers = np.empty((count, *found.shape[1:]), found.dtype)
            answers[part] = found
        return answers
