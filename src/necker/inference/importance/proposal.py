"""The proposal of a finished bound: draw states from it, each with its probability."""

from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from necker.inference.importance.mini_buckets import MiniBucketBound
from necker.model.arrays import Floats, Integers
from necker.model.variables import starts_of
from necker.runtime.jit import lean_kernel

# States are made this many at a time, so that their values stay in the cache.
BATCH = 512


class Proposal(NamedTuple):
    """Step t draws `variables[t]` from the sum of the parts from `part_starts[t]` on.

    Part p is given the variables from `scopes[scope_starts[p]]` on, and has a row for each value
    from `chances[chance_starts[p]]` on. No state's weight exceeds its chance times the bound on Z
    (Liu, Fisher & Ihler 2015). Leaving out values that some part forbids only adds to that margin.
    """

    sizes: Integers
    variables: Integers
    part_starts: Integers
    scope_starts: Integers
    scopes: Integers
    chance_starts: Integers
    chances: NDArray[np.float32]

    @classmethod
    def of(cls, bound: MiniBucketBound) -> Self:
        """The bound's steps, last first."""
        steps = bound.steps[::-1]
        scopes, chances = zip(*(part for step in steps for part in step.parts), strict=True)
        return cls(
            np.array(bound.sizes),
            np.array([step.variable for step in steps]),
            starts_of(np.array([len(step.parts) for step in steps])),
            starts_of(np.array([len(scope) for scope in scopes])),
            np.fromiter(chain(*scopes), np.int64),
            starts_of(np.array([table.size for table in chances])),
            np.concatenate([table.ravel() for table in chances]),
        )

    def draw(self, rng: np.random.Generator) -> tuple[Integers, Floats]:
        """Those of `BATCH` states that met no dead end, one to a row, and their log chances."""
        shape = len(self.sizes), BATCH
        values, logs, products = np.zeros(shape, np.int32), np.zeros(BATCH), np.ones(BATCH)
        room = np.empty(BATCH, np.uint32), np.empty((self.sizes.max() + 2, BATCH))
        _draw(self, rng.random(shape), *room, values, logs, products)
        alive = products > 0
        return values.T[alive].astype(np.int64), logs[alive] + np.log(products[alive])


@lean_kernel
def _draw(
    proposal: Proposal,
    uniforms: Floats,
    entries: NDArray[np.uint32],
    odds: Floats,
    values: NDArray[np.int32],
    logs: Floats,
    products: Floats,
) -> None:
    sizes, variables, part_starts, scope_starts, scopes, chance_starts, chances = proposal
    left, chosen = odds[len(odds) - 1], odds[len(odds) - 2]
    for step in range(len(variables)):
        size, own = sizes[variables[step]], values[variables[step]]
        for part in range(part_starts[step], part_starts[step + 1]):
            for j in range(BATCH):
                entries[j] = 0
            length, first = 1, part == part_starts[step]
            for k in range(scope_starts[part], scope_starts[part + 1]):
                count, given = np.uint32(sizes[scopes[k]]), values[scopes[k]]
                length *= sizes[scopes[k]]
                for j in range(BATCH):
                    entries[j] = entries[j] * count + np.uint32(given[j])
            for x in range(size):
                row, sums = chances[chance_starts[part] + x * length :], odds[x]
                for j in range(BATCH):
                    chance, so_far = row[entries[j]], 0.0 if first else sums[j]
                    sums[j] = so_far + chance if (chance > 0) & (first | (so_far > 0)) else 0.0
        for j in range(BATCH):
            left[j] = chosen[j] = 0.0
        for x in range(size):
            for j in range(BATCH):
                left[j] += odds[x, j]
        for j in range(BATCH):
            products[j] /= max(left[j], 1e-60)
            left[j] *= uniforms[step, j]
        for x in range(size):
            for j in range(BATCH):
                reached = (left[j] >= 0) & (odds[x, j] > 0)
                own[j], chosen[j] = x if reached else own[j], odds[x, j] if reached else chosen[j]
                left[j] -= odds[x, j]
        for j in range(BATCH):
            products[j] *= chosen[j]
            if 0 < products[j] < 1e-200:
                logs[j], products[j] = logs[j] + np.log(products[j]), 1.0
