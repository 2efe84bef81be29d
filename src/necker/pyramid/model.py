"""A trained pyramid: everything that is needed to judge an image, and nothing of any image."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from necker.engine.simd.tiles import whole
from necker.engine.simd.vectors import LANES
from necker.pyramid.blocks import Floats, Votes, to_rows, weigh_rows
from necker.pyramid.calibration import Record, fit_sharpness
from necker.pyramid.circuit import Circuit, Images
from necker.pyramid.glance import Glance
from necker.pyramid.layers import Pyramid
from necker.pyramid.readout import Readout
from necker.pyramid.retina import Retina, Source
from necker.pyramid.sharing import Workers
from necker.pyramid.strangeness import shares

_ALONE = Workers()
FEW = 10  # images, which take about as long one by one as a block does


@dataclass(frozen=True, eq=False)
class Weights:
    """A class's score is its `weights` times the votes' excess over the `usual`, plus its bias.

    The softmax of the scores is calibrated, as `record` shows. `worth` is the variance that each
    transform adds to the scores.
    """

    weights: NDArray[np.float16]
    biases: Floats
    usual: NDArray[np.uint8]
    worth: Floats
    record: Record

    @classmethod
    def calibrated(
        cls, readout: Readout, usual: Floats, worth: Floats, scores: NDArray, labels: NDArray
    ) -> "Weights":
        """From a read-out, and the `scores` [image, class] that held-out images were given."""
        sharpness, centre = fit_sharpness(scores, labels), np.rint(usual).astype(np.uint8)
        biases = readout.biases + readout.weights @ centre
        # What all classes share moves no probability, and would only cloud the explanations.
        weights = sharpness * (readout.weights - readout.weights.mean(0))
        return cls(
            weights.astype(np.float16),
            (sharpness * (biases - biases.mean())).astype(np.float32),
            centre,
            (sharpness**2 * worth).astype(np.float32),
            Record.of(sharpness * scores, labels),
        )

    @cached_property
    def readout(self) -> Readout:
        """The same scores, from the votes as they are."""
        weights = self.weights.astype(np.float32)
        offsets = weights.astype(float) @ self.usual
        return Readout(weights, (self.biases - offsets).astype(np.float32))

    def of_rows(self, votes: Votes) -> Floats:
        """The scores [image, class] of `votes` [image, vote]."""
        sums = np.empty((len(votes), whole(len(self.biases))), np.float32)
        weigh_rows(votes, self._by_vote, sums)
        return sums[:, : len(self.biases)] + self.readout.biases

    @cached_property
    def _by_vote(self) -> Floats:
        return np.pad(self.readout.weights.T, ((0, LANES), (0, 0))).copy("C")


@dataclass(frozen=True, eq=False)
class Model:
    """An image's votes are the mean over its `looks`, each a warp of the retina.

    `traits` is the range of the training images; see `strangeness`.
    """

    retina: Retina
    pyramid: Pyramid
    looks: Floats
    weights: Weights
    traits: Floats

    @cached_property
    def circuit(self) -> Circuit:
        """The pyramid, ready to run."""
        return Circuit(self.pyramid)

    @cached_property
    def glance(self) -> Glance:
        """The pyramid, ready to run on a few images."""
        return Glance(self.circuit, self.looks)

    @property
    def mirrored(self) -> bool:
        """Whether a mirrored image keeps its class."""
        return bool((self.looks[:, 5] < 0).any())

    def scores(self, source: Source, threads: int) -> Floats:
        """The calibrated scores [image, class]."""
        if len(source) <= FEW:
            images = self.retina.view(source, slice(None))
            return self.weights.of_rows(self.glance.votes(images)) * shares(images, self.traits)
        scores = np.empty((len(source), len(self.weights.biases)), np.float32)

        def judge(part: slice) -> None:
            images = self.retina.view(source, part)
            found = self.weights.readout.scores(self._votes(images), _ALONE)
            scores[part] = found[:, : len(images)].T * shares(images, self.traits)

        self._share(judge, source, threads)
        return scores

    def features(self, source: Source, threads: int) -> Floats:
        """The votes [image, vote], from 0 to 1."""
        if len(source) <= FEW:
            votes = self.glance.votes(self.retina.view(source, slice(None)))
            return np.divide(votes, 255, dtype=np.float32)
        features = np.empty((len(source), self.pyramid.votes), np.float32)

        def describe(part: slice) -> None:
            images = self.retina.view(source, part)
            features[part] = to_rows(self._votes(images), len(images))
            features[part] /= 255

        self._share(describe, source, threads)
        return features

    def _votes(self, images: Images) -> Votes:
        return self.circuit.mean_votes(images, np.arange(len(images)), self.looks, _ALONE)

    @staticmethod
    def _share(work: Callable[[slice], None], source: Source, threads: int) -> None:
        workers = Workers(threads) if threads > 1 and len(source) > LANES else _ALONE
        workers.each(work, len(source), 4 * LANES if isinstance(source, np.ndarray) else LANES)
