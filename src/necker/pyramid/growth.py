"""Training: reweight, grow and discard as a policy directs, then reweight once more at length."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from necker.engine.simd.vectors import LANES
from necker.pyramid.blocks import Floats, Votes
from necker.pyramid.circuit import Circuit, Images, Views
from necker.pyramid.generation import compete, entrants, find_faults, propose, useful, worth_of
from necker.pyramid.layers import Layer, Pyramid
from necker.pyramid.lessons import Folds, Lessons, mirror_is_harmless
from necker.pyramid.monitor import Step
from necker.pyramid.planning import Plan
from necker.pyramid.readout import (
    CHUNK,
    Basis,
    Descent,
    Readout,
    find_basis,
    goals_for,
    leak_for,
    residuals,
)
from necker.pyramid.sharing import Workers

MOST_STEPS = 200
GROWING_RANK = 64
_GROWING_SHARE = 0.4  # of the progress bar


class Growth:
    """A pyramid in training. Until the last spell it is judged on fold 0, and taught the rest."""

    def __init__(
        self,
        pyramid: Pyramid,
        images: Images,
        labels: NDArray,
        classes: int,
        plan: Plan,
        rng: np.random.Generator,
        workers: Workers,
        progress: Callable[[str, float], None] = lambda stage, share: None,
    ) -> None:
        pyramid.check()
        if sum(pyramid.counts) > plan.cap(pyramid):
            raise ValueError(
                f"max_transforms must leave room for the {sum(pyramid.counts)} built-in "
                f"transforms; got {plan.max_transforms}"
            )
        self.images, self.labels, self.classes = images, labels, classes
        self.plan, self.rng, self.workers, self.progress = plan, rng, workers, progress
        self.folds = Folds.for_count(len(labels))
        self.fold_of = self.folds.deal(labels, rng)
        self.held_out = np.flatnonzero(self.fold_of == 0)
        self.lessons = Lessons(images, labels, self.fold_of != 0, bool(plan.mirror), rng)
        self.leak = leak_for(len(labels))
        self.history: list[Step] = []
        self.seen = self.rounds = 0
        self._basis: Basis | None = None
        self._adopt(pyramid, Readout.blank(classes, pyramid.votes, classes))
        self._record("start")

    def run(self) -> None:
        """Follow the policy until it stops, nothing more can grow, or the budget stops."""
        rate = 1.0
        while self.workers.budget.running() and len(self.history) < MOST_STEPS:
            decision = self.plan.policy(tuple(self.history))
            rate = decision.rate
            if decision.action == "reweight":
                self.reweight(rate)
            elif decision.action == "stop" or not self.grow(decision.tolerance):
                break
        if self.workers.budget.running():
            self.discard()
            self.finish(rate)
        else:
            self.folds = replace(self.folds, left_out=(0,))

    def reweight(self, rate: float = 1.0) -> None:
        """One spell of reweighting."""
        count = self.plan.spell(len(self.labels), self.pyramid.votes)
        self._descend(count, rate, replace(self.folds, left_out=(0,)), [self.basis])
        self._record("reweight")

    def grow(self, tolerance: float) -> bool:
        """Discard, then add transforms. False if there is no room, or nothing to lift."""
        self.discard()
        counts, guidance = self.plan.quotas(self.pyramid, self.rounds), self.plan.guidance
        if not any(counts):
            return False
        if self.plan.mirror is None and self.rounds == 1:
            self._try_mirror()
        views = self.lessons.draw(self.plan.searched(len(self.labels)))
        sources = views
        if guidance != "random":
            judged = (self.circuit, self.readout, self.basis, self.images, self.labels, views)
            faults = find_faults(*judged, self.leak, self.rng, self.workers)
            sources = faults.misjudged
        drawn = [entrants(count) for count in counts] if guidance == "competition" else counts
        new = propose(self.pyramid, self.images, sources, drawn, tolerance, self.rng)
        if guidance == "competition":
            new = compete(self.pyramid, new, counts, self.images, faults, self.workers)
        if not any(map(len, new)):
            return False
        self.add(new)
        return True

    def add(self, new: Sequence[Layer]) -> None:
        """Add transforms to each layer. Their votes start with no weight."""
        grown, old = self.pyramid.extended(new)
        weights = np.zeros((self.classes, grown.votes), np.float32)
        weights[:, old] = self.readout.weights
        self._adopt(grown, Readout(weights, self.readout.biases))
        self.rounds += 1
        self._record("grow")

    def discard(self) -> None:
        """Drop the grown transforms that add next to nothing to the scores, and feed no other."""
        if self.history[-1].action != "reweight":
            return  # their weights do not yet show their worth
        worths = worth_of(self.pyramid, self.readout, self.basis)
        smaller, kept = self.pyramid.reduced(list(map(useful, self.pyramid.layers, worths)))
        if not kept.all():
            weights = self.readout.weights
            biases = self.readout.biases + weights[:, ~kept] @ self.basis.mean[~kept]
            self._adopt(smaller, Readout(weights[:, kept], biases))
            self._record("discard")

    def finish(self, rate: float) -> None:
        """The long last spell, which learns a set of class weights for each fold."""
        bases, sets = [], len(self.folds.left_out)
        for taught in self.folds.taking_part(self.fold_of):
            self.lessons = Lessons(
                self.images, self.labels, taught, self.lessons.mirrored, self.rng
            )
            bases.append(self._find_basis(*self.plan.basis_size(len(self.labels))))
        self._basis = bases[-1]  # whose set learns from every image that any set does
        if sets > 2:  # the weights so far have seen the later folds
            self.readout = Readout.blank(self.classes, self.pyramid.votes, self.classes)
        self.readout = self.readout[np.tile(np.arange(self.classes), sets)]

        def report(share: float) -> None:
            stage = f"reweighting {sum(self.pyramid.counts)} transforms"
            self.progress(stage, _GROWING_SHARE + (1 - _GROWING_SHARE) * share)

        self._descend(self.plan.last_spell(int(taught.sum())), rate, self.folds, bases, report)
        self._record("finish")

    @property
    def looks(self) -> Floats:
        """The warps over which the finished model averages its votes."""
        return self.plan.looks(self.lessons.mirrored)

    @property
    def basis(self) -> Basis:
        """The basis of the present pyramid's votes."""
        if self._basis is None:
            self._basis = self._find_basis(CHUNK, GROWING_RANK)
        return self._basis

    def _find_basis(self, count: int, rank: int) -> Basis:
        votes = self.circuit.votes(self.images, self.lessons.draw(count), self.workers)
        return find_basis(votes, rank, self.workers)

    def _adopt(self, pyramid: Pyramid, readout: Readout) -> None:
        self.pyramid, self.readout, self.circuit = pyramid, readout, Circuit(pyramid)
        self._basis = None
        self._checks = self.circuit.votes(self.images, Views.plain(self.held_out), self.workers)

    def _descend(
        self,
        count: int,
        rate: float,
        folds: Folds,
        bases: Sequence[Basis],
        report: Callable[[float], None] = lambda share: None,
    ) -> None:
        """Reweight on `count` fresh views. Threads find one chunk's votes and learn the last's."""
        descent = Descent(self.readout, bases, count, self.leak, rate)
        buffers = [self.circuit.empty_votes(CHUNK) for _ in range(2)]
        learning: list[Callable[[], object]] = []
        for turn, done in enumerate(range(0, count, CHUNK)):
            if not self.workers.budget.running():
                break
            report(done / count)
            views = self.lessons.draw(min(CHUNK, count - done))
            votes = buffers[turn % 2][: len(views) // LANES]
            self.workers.run(learning + self.circuit.tasks(self.images, views, votes))
            taking_part = folds.taking_part(self.fold_of[views.rows])
            goals = goals_for(self.labels[views.rows], self.classes, taking_part)
            learning = descent.tasks(votes, goals)
            self.seen += len(views)
        self.workers.run(learning)
        self.readout = descent.readout

    def _judge(self, votes: Votes) -> tuple[NDArray, NDArray]:
        """For each held-out image, its loss and whether it is judged rightly."""
        truth = self.labels[self.held_out]
        scores = self.readout[: self.classes].scores(votes, self.workers)[:, : len(truth)]
        return np.square(residuals(scores, truth, 0)).sum(0), scores.argmax(0) == truth

    def _try_mirror(self) -> None:
        views = Views.plain(self.held_out)
        views.warps[:, 5] = -1
        plain, _ = self._judge(self._checks)
        flipped, _ = self._judge(self.circuit.votes(self.images, views, self.workers))
        truth = self.labels[self.held_out]
        self.lessons.mirrored = mirror_is_harmless(plain, flipped, truth, self.history[0].loss)

    def _record(self, action: str) -> None:
        losses, right = self._judge(self._checks)
        truth, count, pyramid = self.labels[self.held_out], max(len(right), 1), self.pyramid
        by_class = np.bincount(truth, right)[truth] / np.bincount(truth)[truth]
        step = Step(
            action=action,
            seconds=self.workers.budget.elapsed,
            images_seen=self.seen,
            transforms=pyramid.counts,
            links=pyramid.links,
            weights=self.classes * (pyramid.votes + 1),
            loss=float(losses.sum() / count),
            accuracy=float(right.sum() / count),
            worst_class_accuracy=float(by_class.min(initial=1)),
            checked=len(right),
        )
        self.history.append(step)
        if action != "finish":
            size = sum(pyramid.counts)
            stage = f"growing: {size} transforms, {step.accuracy:.1%} right"
            self.progress(stage, _GROWING_SHARE * size / max(self.plan.cap(pyramid), 1))
