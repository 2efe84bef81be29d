"""Generation: extract candidates from errors, and let them compete to explain those errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from necker.engine.simd.vectors import LANES
from necker.pyramid.blocks import Floats, Votes, credit, moments, to_rows, weigh
from necker.pyramid.circuit import Circuit, Images, Views
from necker.pyramid.extraction import join_pairs, lift_windows
from necker.pyramid.layers import Layer, Pyramid
from necker.pyramid.readout import Basis, Readout, residuals
from necker.pyramid.sharing import Workers

CANDIDATES = 5  # for each place
MOST_CANDIDATES = 3000  # in a layer, which bounds the memory for their votes
MOST_PARENTS = 64  # the oldest of a higher layer, so that only their maps need be kept
HEATS = 4
MOST_SOURCES = 4 * LANES
MOST_ERROR_COLUMNS = 30
TYPICAL_OUTPUT = 100
MOST_GAIN = 12
USELESS = 0.15  # of the median worth


@dataclass(frozen=True, eq=False)
class Faults:
    """Where a read-out goes wrong: the `hard` views with their `errors`, and the `misjudged`."""

    hard: Views
    errors: Floats  # [column, view], less what the present votes could explain
    known: Floats  # [direction, view], orthonormal: what the present votes mostly say
    misjudged: Views


def find_faults(
    circuit: Circuit,
    readout: Readout,
    basis: Basis,
    images: Images,
    labels: NDArray,
    views: Views,
    leak: float,
    rng: np.random.Generator,
    workers: Workers,
) -> Faults:
    """Judge `views`, and keep the harder third, weighted to stand for them all."""
    scores, truth = (
        readout.scores(circuit.votes(images, views, workers), workers),
        labels[views.rows],
    )
    errors = residuals(scores, truth, leak)
    sizes = abs(errors).sum(0) + 1e-4
    priorities = sizes / (1 - rng.random(len(sizes)))
    count, order = len(views) // (3 * LANES) * LANES, np.argsort(-priorities)
    hard = order[:count]
    errors = errors[:, hard] / np.minimum(1, sizes[hard] / priorities[order[count]])
    if len(errors) > MOST_ERROR_COLUMNS:  # random mixtures of the classes rank candidates as well
        errors = rng.standard_normal((MOST_ERROR_COLUMNS, len(errors))) @ errors

    axes = to_rows(basis.axes)[basis.damping > 0] * basis.scale
    said = np.r_[
        np.ones((1, count)), weigh(circuit.votes(images, views[hard], workers), axes, workers)
    ]
    known = np.linalg.qr(said.T)[0].T
    errors -= errors @ known.T @ known

    rivals = np.where(np.arange(len(scores))[:, None] == truth, -np.inf, scores).max(0)
    leads = scores[truth, np.arange(len(truth))] - rivals
    # With hardly an error, the closest calls stand in.
    wrong = rng.permutation(np.argsort(leads)[: max(LANES, (leads <= 0).sum())])
    misjudged = views[wrong[: len(wrong) // LANES * LANES]]
    return Faults(views[hard], errors.astype(np.float32), known.astype(np.float32), misjudged)


def entrants(places: int) -> int:
    """How many candidates compete for so many places."""
    return max(places, min(CANDIDATES * places, MOST_CANDIDATES))


def propose(
    pyramid: Pyramid,
    images: Images,
    sources: Views,
    counts: Sequence[int],
    tolerance: float,
    rng: np.random.Generator,
) -> list[Layer]:
    """Up to `counts` new transforms for each layer, from `sources`, with gains to suit."""
    born = 1 + max(layer.born.max(initial=0) for layer in pyramid.layers)
    found = [[layer.links[:0]] for layer in pyramid.layers]
    circuit, blocks = Circuit(pyramid, keep_maps=True), min(len(sources), MOST_SOURCES) // LANES
    for block in range(blocks):
        retina, maps = circuit.activity(images, sources[block * LANES : (block + 1) * LANES])
        for level, count in enumerate(counts):
            share = len(range(block, count, blocks))
            if share and level == 0:
                found[0].append(lift_windows(retina, share, rng))
            elif share and len(maps[level - 1]):
                parents = maps[level - 1][: MOST_PARENTS if level > 1 else None]
                found[level].append(join_pairs(parents, share, tolerance, rng))
    new = [
        Layer.of(np.concatenate(links), 1 if level else 8, born)
        for level, links in enumerate(found)
    ]
    trial, _ = pyramid.extended(new)
    if trial.competition == "winner":  # a crowd of candidates would silence each other
        trial = replace(trial, competition="none")
    _, maps = Circuit(trial, keep_maps=True).activity(images, sources[:LANES])
    for layer, activity in zip(new, maps, strict=True):
        outputs = activity[len(activity) - len(layer) :, ..., : LANES // 2].astype(np.float32)
        typical = np.einsum("kyxi,kyxi->k", outputs, outputs) / (outputs.sum((1, 2, 3)) + 1)
        layer.gains[:] *= TYPICAL_OUTPUT / np.maximum(typical, TYPICAL_OUTPUT / MOST_GAIN)
    return new


def compete(
    pyramid: Pyramid,
    candidates: Sequence[Layer],
    counts: Sequence[int],
    images: Images,
    faults: Faults,
    workers: Workers,
) -> list[Layer]:
    """Of each layer's candidates, the `counts` whose votes best explain the errors."""
    errors, winners = faults.errors.copy(), []
    for level, (layer, count) in enumerate(zip(candidates, counts, strict=True)):
        if len(layer) > count:
            only = [other if other is layer else other[:0] for other in candidates]
            trial, _ = pyramid.extended(only)
            wanted = [
                np.arange(n) >= old for n, old in zip(trial.counts, pyramid.counts, strict=True)
            ]
            trial, _ = trial.reduced(wanted)
            cells = int(np.prod(pyramid.grids[level]))
            votes = Circuit(trial).votes(images, faults.hard, workers)
            layer = layer[_pursue(votes, len(layer), cells, count, errors, faults.known, workers)]
        winners.append(layer)
    return winners


def _pursue(
    votes: Votes,
    field: int,
    cells: int,
    count: int,
    errors: Floats,
    known: Floats,
    workers: Workers,
) -> NDArray[np.intp]:
    """Matching pursuit among the last `field` transforms, in heats. It uses up `errors`.

    A vote is worth its squared product with the errors, over the part of its variance that is new.
    """
    first = votes.shape[1] - field * cells
    variance = moments(votes)[1][first:] * len(votes) * LANES
    old = credit(votes, known, workers)[:, first:]
    noise = 0.02 * variance.mean() + 1
    novelty = (variance - np.square(old[1:]).sum(0)).clip(min=0) + noise
    chosen = np.empty(0, np.intp)
    for heat in np.array_split(np.arange(count), min(count, HEATS)):
        worth = np.square(credit(votes, errors, workers)[:, first:]).sum(0) / novelty
        worth = worth.reshape(field, cells).sum(1)
        worth[chosen] = -1
        best = np.argsort(-worth)[: len(heat)]
        chosen = np.append(chosen, best)
        own = (best[:, None] * cells + np.arange(cells)).ravel()[: len(known.T) // 3]
        new = np.hstack([*votes[:, first + own]]) - old[:, own].T @ known
        gram = new @ new.T + np.float32(noise) * np.eye(len(new), dtype=np.float32)
        errors -= np.linalg.solve(gram, new @ errors.T).T @ new
    return chosen


def worth_of(pyramid: Pyramid, readout: Readout, basis: Basis) -> list[Floats]:
    """For each layer's transforms, the variance that their votes add to the scores."""
    by_vote = np.square(readout.weights / basis.scale).sum(0) * basis.variance
    owners = np.repeat(np.arange(len(pyramid.cells)), pyramid.cells)
    worths = np.bincount(owners, by_vote, len(pyramid.cells)).astype(np.float32)
    return np.split(worths, np.cumsum(pyramid.counts)[:-1])


def useful(layer: Layer, worth: Floats) -> NDArray[np.bool_]:
    """Which transforms earn their place, beside those that have had as long to gain weight."""
    wanted = layer.born == 0
    for born in np.unique(layer.born[~wanted]):
        peers = layer.born == born
        wanted[peers] = worth[peers] > USELESS * np.median(worth[peers])
    return wanted
