"""From labelled images to a model, and from that model and more images to a better one.

Learning more needs no old image. It rehearses the votes of a sample of them, and holds the
scores of those to what they were.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from necker.engine.simd.vectors import LANES
from necker.pyramid.blocks import Floats, Votes, to_blocks, to_rows
from necker.pyramid.circuit import Images
from necker.pyramid.generation import worth_of
from necker.pyramid.growth import Growth
from necker.pyramid.layers import Pyramid
from necker.pyramid.lessons import MOST_HELD_OUT, NEVER, Folds, Lessons, repeats
from necker.pyramid.model import Model, Weights
from necker.pyramid.planning import Plan, whole_batches
from necker.pyramid.readout import CHUNK, Basis, Descent, Readout, find_basis, goals_for, leak_for
from necker.pyramid.retina import Retina
from necker.pyramid.sharing import Workers
from necker.pyramid.strangeness import range_of, widened

REHEARSED = 4096
REHEARSED_PER_CLASS = 32


@dataclass(frozen=True, eq=False)
class Sample:
    """The `votes` [image, vote] of some images, with the class and the fold of each."""

    votes: Votes
    labels: NDArray[np.int64]
    folds: NDArray[np.int8]

    def __len__(self) -> int:
        return len(self.labels)

    def __add__(self, other: "Sample") -> "Sample":
        return Sample(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def drawn(self, count: int, odds: NDArray, rng: np.random.Generator) -> "Sample":
        """At most `count` images in random order, kept by the `odds` of their class."""
        share = odds[self.labels] / np.bincount(self.labels)[self.labels]
        chosen = rng.permutation(np.argsort(rng.random(len(self)) / share)[:count])
        return Sample(self.votes[chosen], self.labels[chosen], self.folds[chosen])


@dataclass(frozen=True, eq=False)
class Statistics:
    """What further learning needs: a `readout` for each fold, the `counts` of images by class,
    a sample of jittered views to rehearse, and one of held-out images to calibrate on."""

    folds: Folds
    readout: Readout
    counts: NDArray[np.int64]
    rehearsal: Sample
    held_out: Sample

    def renumbered(self, places: NDArray, classes: int) -> "Statistics":
        """With today's classes at `places` among so many `classes`."""
        sets = len(self.folds.left_out)
        columns = (classes * np.arange(sets)[:, None] + places).ravel()
        readout = Readout.blank(sets * classes, self.readout.weights.shape[1], classes)
        readout.weights[columns], readout.biases[columns] = (
            self.readout.weights,
            self.readout.biases,
        )
        counts = np.zeros(classes, np.int64)
        counts[places] = self.counts
        samples = (replace(s, labels=places[s.labels]) for s in (self.rehearsal, self.held_out))
        return Statistics(self.folds, readout, counts, *samples)


def _rehearsed(classes: int) -> int:
    return whole_batches(max(REHEARSED, REHEARSED_PER_CLASS * classes))


def _weights(pyramid: Pyramid, statistics: Statistics, basis: Basis, workers: Workers) -> Weights:
    """The last set of weights, calibrated by each other set's scores on the fold it left out."""
    held, classes = statistics.held_out, len(statistics.counts)
    scores = statistics.readout.scores(to_blocks(held.votes), workers)
    by_set = scores.reshape(len(statistics.folds.left_out), classes, scores.shape[1])
    honest, final = by_set[held.folds, :, np.arange(len(held))], statistics.readout[-classes:]
    worth = np.concatenate(worth_of(pyramid, final, basis))
    return Weights.calibrated(final, basis.mean, worth, honest, held.labels)


def conclude(growth: Growth, retina: Retina) -> tuple[Model, Statistics]:
    """The model that `growth` has reached."""
    images, labels, folds, workers = growth.images, growth.labels, growth.fold_of, growth.workers
    views = growth.lessons.draw(_rehearsed(growth.classes))
    shown = to_rows(growth.circuit.votes(images, views, workers))
    rows = np.flatnonzero(np.isin(folds, growth.folds.left_out))
    plain = to_rows(growth.circuit.mean_votes(images, rows, growth.looks, workers), len(rows))
    statistics = Statistics(
        growth.folds,
        growth.readout,
        np.bincount(labels, minlength=growth.classes),
        Sample(shown, labels[views.rows], folds[views.rows]),
        Sample(plain, labels[rows], folds[rows]),
    )
    weights = _weights(growth.pyramid, statistics, growth.basis, workers)
    return Model(retina, growth.pyramid, growth.looks, weights, range_of(images)), statistics


def learn_more(
    model: Model,
    old: Statistics,
    images: Images,
    labels: NDArray,
    plan: Plan,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[Model, Statistics]:
    """Reweight on new images, of old classes or new. The transforms stay as they are."""
    classes, circuit, folds = len(old.counts), model.circuit, old.folds
    fold_of = folds.deal(labels, rng)
    taught = folds.taking_part(fold_of)[-1]
    lessons = Lessons(images, labels, taught, model.mirrored, rng)
    added = np.bincount(labels, minlength=classes)
    counts = old.counts + added
    shown = counts * repeats(counts)
    share = float(added @ repeats(counts) / shown.sum())

    views = lessons.draw(whole_batches(_rehearsed(classes) * share))
    rows = views.rows[: int(_rehearsed(classes) * share + rng.random())]
    votes = to_rows(circuit.votes(images, views, workers), len(rows))
    fresh = Sample(votes, labels[rows], fold_of[rows])
    rehearsal = (old.rehearsal + fresh).drawn(_rehearsed(classes), shown, rng)
    bases, (size, rank) = [], plan.basis_size(counts.sum())
    for allowed in folds.taking_part(rehearsal.folds):
        rows = np.resize(np.flatnonzero(allowed), size)
        bases.append(find_basis(to_blocks(rehearsal.votes[rows]), rank, workers))

    remembered, anchors = _anchors(old, workers)
    # New images come in whole blocks. If that shows a few too often, they count for less.
    pace = min(max(share, 1 / 16), 15 / 16)
    weight, length = min(1, 2 * share / pace), min(1, 3 * share**0.5)
    spell = min(plan.last_spell(len(labels)) / pace, plan.last_spell(counts.sum()))
    count = whole_batches(max(length * spell, 2 * CHUNK))
    descent = Descent(old.readout, bases, count, leak_for(counts.sum()), rate=0.5)
    for done in range(0, count // LANES, CHUNK // LANES):
        if not workers.budget.running():
            raise KeyboardInterrupt
        places = np.arange(done, min(done + CHUNK // LANES, count // LANES))
        new = np.floor((places + 1) * pace) > np.floor(places * pace)
        picks = rng.integers(0, len(remembered), len(places))
        votes, goals = remembered[picks], anchors[:, :, picks]
        if new.any():
            views = lessons.draw(LANES * new.sum())
            votes[new] = circuit.votes(images, views, workers)
            own = goals_for(labels[views.rows], classes, folds.taking_part(fold_of[views.rows]))
            own[:, 1] *= weight
            goals[:, :, new] = own.reshape(len(goals), 2, -1, LANES)
        workers.run(descent.tasks(votes, goals.reshape(len(goals), 2, -1)))

    rows = np.flatnonzero(fold_of != NEVER)
    plain = to_rows(circuit.mean_votes(images, rows, model.looks, workers), len(rows))
    held_out = old.held_out + Sample(plain, labels[rows], fold_of[rows])
    held_out = held_out.drawn(2 * MOST_HELD_OUT, counts, rng)
    statistics = Statistics(folds, descent.readout, counts, rehearsal, held_out)
    weights = _weights(model.pyramid, statistics, bases[-1], workers)
    return replace(model, weights=weights, traits=widened(model.traits, images)), statistics


def _anchors(old: Statistics, workers: Workers) -> tuple[Votes, Floats]:
    """The rehearsed votes, and their goals [column, (target, side), block, image].

    A known class's score is asked only to stay as it is. Otherwise, call after call, the weights
    would come to fit the small sample, and forget the many images that it stands for.
    """
    sample, classes = old.rehearsal, len(old.counts)
    votes = to_blocks(sample.votes)
    goals = goals_for(sample.labels, classes, old.folds.taking_part(sample.folds))
    scores = old.readout.scores(votes, workers)
    trained = np.tile(old.counts > 0, len(old.folds.left_out))
    goals[trained, 0] = scores[trained]
    return votes, goals.reshape(len(goals), 2, len(votes), LANES)
