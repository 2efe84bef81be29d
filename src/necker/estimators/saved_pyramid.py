"""Apply a saved `PyramidClassifier` to files, without the half second of importing scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from necker import store
from necker.estimators.pictures import as_source
from necker.pyramid import storing
from necker.pyramid.blocks import Floats
from necker.pyramid.calibration import doubts
from necker.pyramid.model import Model
from necker.runtime.threads import thread_count


@dataclass(frozen=True, eq=False)
class SavedPyramid:
    """The `model` in a classifier's file, its `classes`, and its setting of `resolution`."""

    model: Model
    classes: NDArray
    resolution: int | None

    @classmethod
    def from_stored(cls, stored: store.Stored) -> Self:
        """What `PyramidClassifier.save` described."""
        classes = np.array(stored.details["classes"])
        model, _ = storing.unpack(stored.details, stored.arrays, len(classes))
        return cls(model, classes, stored.details["settings"]["resolution"])

    def scores(self, paths: Sequence[Path], threads: int | None) -> Floats:
        """The `class_scores` of image files."""
        return self.model.scores(as_source(paths, self, False), thread_count(threads))


def decide(
    model: Model, classes: NDArray, scores: NDArray, error_rate: float | None, unknown: Any
) -> NDArray:
    """The best class of each row of `scores`, or `unknown` where `error_rate` allows no answer."""
    answers = classes[scores.argmax(1)]
    if error_rate is None:
        return answers
    if unknown in classes.tolist():
        raise ValueError(f"{unknown!r} is a class; choose another label for unknown images")
    doubtful = doubts(scores) > model.weights.record.most_doubt(error_rate)
    return np.where(doubtful, np.array(unknown, object), answers.astype(object))
