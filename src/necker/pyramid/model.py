"""A trained pyramid: everything that is needed to judge an image, and nothing of any image."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from necker.engine.vectors import LANES
from necker.pyramid.blocks import Crew, Floats, Votes, to_rows
from necker.pyramid.calibration import Record, fit_sharpness
from necker.pyramid.circuit import Circuit
from necker.pyramid.layers import Pyramid
from necker.pyramid.readout import Readout
from necker.pyramid.retina import Retina, Source

_ALONE = Crew()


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


@dataclass(frozen=True, eq=False)
class Model:
    """An image's votes are the mean over its `looks`, each a warp of the retina."""

    retina: Retina
    pyramid: Pyramid
    looks: Floats
    weights: Weights

    @cached_property
    def circuit(self) -> Circuit:
        """The pyramid, ready to run."""
        return Circuit(self.pyramid)

    @property
    def mirrored(self) -> bool:
        """Whether a mirrored image keeps its class."""
        return bool((self.looks[:, 5] < 0).any())

    def scores(self, source: Source, threads: int) -> Floats:
        """The calibrated scores [image, class]."""
        scores = np.empty((len(source), len(self.weights.biases)), np.float32)

        def judge(part: slice) -> None:
            found = self.weights.readout.scores(self._votes(source, part), _ALONE)
            scores[part] = found[:, : part.stop - part.start].T

        self._share(judge, source, threads)
        return scores

    def features(self, source: Source, threads: int) -> Floats:
        """The votes [image, vote], from 0 to 1."""
        features = np.empty((len(source), self.pyramid.votes), np.float32)

        def describe(part: slice) -> None:
            features[part] = to_rows(self._votes(source, part), part.stop - part.start)
            features[part] /= 255

        self._share(describe, source, threads)
        return features

    def _votes(self, source: Source, part: slice) -> Votes:
        images = self.retina.view(source, part)
        return self.circuit.mean_votes(images, np.arange(len(images)), self.looks, _ALONE)

    @staticmethod
    def _share(work: Callable[[slice], None], source: Source, threads: int) -> None:
        crew = Crew(threads) if threads > 1 and len(source) > LANES else _ALONE
        crew.each(work, len(source), 4 * LANES if isinstance(source, np.ndarray) else LANES)
