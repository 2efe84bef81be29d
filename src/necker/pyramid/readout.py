"""Reweighting: the weights from votes to classes, learned by preconditioned gradient descent.

Each column of weights tells one class from the rest, by a squared hinge with targets 0 and 1.
Columns are independent, so threads share them out and the result does not depend on how.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.engine.simd.alignment import aligned
from necker.engine.simd.vectors import LANES, lane_sum, load, splat
from necker.pyramid.blocks import (
    GROUP,
    Floats,
    Votes,
    credit,
    credit_group,
    moments,
    padded,
    to_blocks,
    weigh,
    weigh_group,
)
from necker.pyramid.sharing import Workers
from necker.runtime.jit import lean_inlined, lean_kernel

BATCH = 256
CHUNK = 4 * BATCH  # the views whose votes are held at once
MOMENTUM = 0.9
RATE = 0.08  # about a third of the rate at which descent turns unstable
WARM_UP = 2


class Basis(NamedTuple):
    """How to standardise votes, and the directions that vary so much as to need damping."""

    mean: Floats
    scale: Floats
    variance: Floats  # after scaling; it sums to 1
    axes: Floats  # orthonormal, in blocks: [block, vote, 64 axes]
    damping: Floats  # the share of a gradient along each axis that is taken away
    step: float  # a learning rate that is safe after damping


def find_basis(votes: Votes, rank: int, workers: Workers) -> Basis:
    """The basis for a sample of votes, with about `rank` principal directions."""
    mean, variance = moments(votes)
    count, rank = len(votes) * LANES, min(rank, votes.shape[1] // 2)
    # A vote that hardly varies is mostly rounding, so it is not magnified in full.
    scale = 1 / np.sqrt(variance + variance.sum() / max(len(variance), 1) + 1)
    scale /= np.sqrt(variance @ scale**2 + 1e-3)

    def along(directions: NDArray) -> Floats:
        weights = (directions * scale).astype(np.float32)
        return weigh(votes, weights, workers) - (weights @ mean)[:, None]

    # One step of subspace iteration, begun from some of the images themselves.
    some = np.hstack([*votes[: rank // LANES + 1]])[:, :rank].T
    spanning = (credit(votes, along((some - mean) * scale), workers) * scale).astype(float)
    lengths, turns = np.linalg.eigh(spanning @ spanning.T)
    real = lengths > 1e-11 * lengths.max(initial=1)
    axes = ((turns[:, real] / np.sqrt(lengths[real])).T @ spanning).astype(np.float32)
    shadows = along(axes)
    spreads, turns = np.linalg.eigh((shadows @ shadows.T).astype(float) / count)
    level = max(spreads[len(spreads) // 8], 1e-5) if len(spreads) else 1.0
    blocks = to_blocks(turns.T.astype(np.float32) @ axes)
    damping = np.zeros(len(blocks) * LANES, np.float32)
    damping[: len(spreads)] = 1 - level / np.maximum(spreads, level)
    left = max(1 - (spreads - level).clip(min=0).sum(), 0)
    return Basis(mean, scale, variance * scale**2, blocks, damping, RATE / (level + left / BATCH))


class _Group(NamedTuple):
    """Five columns in training, with the arrays that they work in."""

    weights: Floats  # on standardised votes
    biases: Floats
    velocity: Floats
    work: Floats  # [column, vote]
    errors: Floats  # [column, image of the batch]
    shadows: Floats  # [column, axis]


@lean_inlined
def _dot(one: Floats, other: Floats) -> float:
    whole, lanes = len(one) // LANES * LANES, splat(0, one)
    for k in range(0, whole, LANES):
        lanes += load(one, k) * load(other, k)
    total = lane_sum(lanes)
    for k in range(whole, len(one)):
        total += one[k] * other[k]
    return total


@lean_kernel
def _descend(
    basis: Basis, group: _Group, votes: Votes, goals: Floats, rates: Floats, leak: float
) -> None:
    """One step for each batch of `votes`. See `goals_for` for `goals`."""
    weights, biases, velocity, work, errors, shadows = group
    mean, scale = basis.mean, basis.scale
    for step in range(len(rates)):
        batch = votes[step * (BATCH // LANES) : (step + 1) * (BATCH // LANES)]
        for c in range(GROUP):
            for k in range(len(mean)):
                work[c, k] = weights[c, k] * scale[k]
        weigh_group(batch, work, errors)
        for c in range(GROUP):
            offset, total = biases[c] - _dot(work[c], mean), np.float32(0)
            for i in range(BATCH):
                target, side = goals[c, 0, step * BATCH + i], goals[c, 1, step * BATCH + i]
                error = min(max(target - errors[c, i] - offset, -2.0), 2.0)  # outliers count less
                errors[c, i] = error * abs(side) * (1.0 if error * side > 0 else leak) / BATCH
                total += errors[c, i]
            biases[c] += rates[step] * total / 2
            for k in range(len(mean)):
                work[c, k] = -total * mean[k]
        credit_group(batch, errors, work)
        for c in range(GROUP):
            for k in range(len(mean)):
                work[c, k] *= scale[k]
        weigh_group(basis.axes, work, shadows)
        for c in range(GROUP):
            for k in range(len(basis.damping)):
                shadows[c, k] *= -basis.damping[k]
        credit_group(basis.axes, shadows, work)
        rate = np.float32(rates[step] * basis.step)
        for c in range(GROUP):
            for k in range(len(mean)):
                velocity[c, k] = np.float32(MOMENTUM) * velocity[c, k] + work[c, k]
                weights[c, k] += rate * velocity[c, k]


@dataclass(frozen=True, eq=False)
class Readout:
    """Scores are `weights` [column, vote] times the votes, plus `biases`."""

    weights: Floats
    biases: Floats

    @classmethod
    def blank(cls, columns: int, votes: int, classes: int) -> "Readout":
        """A read-out that gives each of `classes` an even share."""
        return cls(
            np.zeros((columns, votes), np.float32), np.full(columns, 1 / classes, np.float32)
        )

    def __getitem__(self, columns: NDArray | slice) -> "Readout":
        return Readout(self.weights[columns], self.biases[columns])

    def scores(self, votes: Votes, workers: Workers) -> Floats:
        """The scores [column, image]."""
        return weigh(votes, self.weights, workers) + self.biases[:, None]


def goals_for(labels: NDArray, classes: int, taking_part: NDArray[np.bool_]) -> Floats:
    """[column, (target, side), image], for one set of columns per row of `taking_part`.

    A score should be at least its target where the side is 1, and at most where it is -1.
    An image whose side is 0 teaches that column nothing.
    """
    right = (np.arange(classes)[:, None] == labels).astype(np.float32)
    goals = np.empty((len(taking_part), classes, 2, len(labels)), np.float32)
    goals[:, :, 0], goals[:, :, 1] = right, (2 * right - 1) * taking_part[:, None]
    return goals.reshape(-1, 2, len(labels))


def leak_for(images: int) -> float:
    """How much overshooting counts: on few images, least squares does better than a hinge."""
    return min(1.0, (2000 / images) ** 2)


def residuals(scores: Floats, labels: NDArray, leak: float) -> Floats:
    """What each score [class, image] lacks. Overshooting counts by the share `leak`."""
    right = np.arange(len(scores))[:, None] == labels
    errors = right - scores
    return np.where((errors > 0) == right, errors, errors * np.float32(leak))


class Descent:
    """A spell of reweighting from `start`, whose rate falls to zero over `count` images.

    The columns form equal sets, one for each of `bases`. A set that leaves images out needs a
    basis that has not seen them: damping their directions would hide them from it.
    """

    def __init__(
        self, start: Readout, bases: Sequence[Basis], count: int, leak: float, rate: float = 1.0
    ) -> None:
        self._bases, self._leak = bases, float(leak)
        self._classes = len(start.biases) // len(bases)
        steps = np.arange(count // BATCH)
        rates = rate * np.minimum(1, (steps + 1) / WARM_UP) * (1 - steps / len(steps))
        self._rates = rates.astype(np.float32)
        self._sets = [
            _groups(start[k * self._classes : (k + 1) * self._classes], basis)
            for k, basis in enumerate(bases)
        ]

    def tasks(self, votes: Votes, goals: Floats) -> list[Callable[[], object]]:
        """Tasks that learn from the next whole batches. Finish them before asking for more."""
        steps = len(votes) * LANES // BATCH
        tasks: list[Callable[[], object]] = []
        rates, self._rates = self._rates[:steps], self._rates[steps:]
        by_set = goals.reshape(len(self._bases), self._classes, -1)
        for basis, groups, own in zip(self._bases, self._sets, by_set, strict=True):
            fives = padded(own).reshape(-1, GROUP, *goals.shape[1:])
            for group, five in zip(groups, fives, strict=True):
                tasks.append(partial(_descend, basis, group, votes, five, rates, self._leak))
        return tasks

    @property
    def readout(self) -> Readout:
        """The weights as they stand."""
        weights, biases = [], []
        for basis, groups in zip(self._bases, self._sets, strict=True):
            weights.append(np.vstack([g.weights for g in groups])[: self._classes] * basis.scale)
            centred = np.hstack([group.biases for group in groups])[: self._classes]
            biases.append(centred - weights[-1] @ basis.mean)
        return Readout(np.vstack(weights), np.hstack(biases))


def _groups(start: Readout, basis: Basis) -> list[_Group]:
    weights = padded(start.weights / basis.scale)
    biases = padded((start.biases + start.weights @ basis.mean)[:, None]).ravel()
    widths = (len(basis.mean), len(basis.mean), BATCH, len(basis.damping))
    return [
        _Group(
            weights[first : first + GROUP],
            biases[first : first + GROUP],
            *(aligned((GROUP, width), np.float32) for width in widths),
        )
        for first in range(0, len(biases), GROUP)
    ]
