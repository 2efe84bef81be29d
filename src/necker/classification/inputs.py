"""Images as arrays, flat rows, lists, paths or folders, brought to one kind of source."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from necker.files.folders import find_images
from necker.files.images import ImageList
from necker.pyramid.retina import ImageSource
from necker.runtime.threads import check_count

LONGEST_STRIP = 64
DECODED_SIDE = 4  # a large JPEG is decoded at no less than this many times the retina's size


def is_path(value: Any) -> bool:
    """Whether `value` names a file or a folder."""
    return isinstance(value, str | os.PathLike)


def as_source(X: Any, estimator: Any, reset: bool) -> ImageSource:
    """`X` as an array or a sequence of images. With `reset`, the estimator adopts its shape."""
    least_side = DECODED_SIDE * (estimator.resolution or 64)
    if is_path(X):
        X = find_images([X], ()).paths if Path(X).is_dir() else [X]
    elif isinstance(X, Image.Image):
        X = [X]
    if _holds_whole_images(X):
        legacy = not reset and estimator._fitted().retina.legacy
        source: ImageSource = ImageList(list(X), least_side, legacy)
    elif np.ndim(X) < 3 if hasattr(X, "shape") else True:
        return _from_rows(X, estimator, reset)
    else:
        source = np.asarray(X)
        if source.ndim == 3 and source.shape[2] in (3, 4) and source.shape[1] > 4:
            raise ValueError(
                f"X has shape {source.shape}, as one colour image does; pass a list, as in [image]"
            )
    if not len(source):
        raise ValueError("X holds no images")
    if reset:
        estimator.image_shape_ = _given_shape(estimator) or source[0].shape
        estimator.n_features_in_ = math.prod(estimator.image_shape_)
        vars(estimator).pop("feature_names_in_", None)
    return source


def _holds_whole_images(X: Any) -> bool:
    """Whether `X` lists images one by one, as paths, Pillow images or arrays."""
    listed = isinstance(X, Sequence) or (getattr(X, "ndim", 0) == 1 and X.dtype.kind in "OU")
    if not listed or not len(X):
        return False
    first = next(iter(X))
    return is_path(first) or isinstance(first, Image.Image) or np.ndim(first) >= 2


def _given_shape(estimator: Any) -> tuple[int, ...] | None:
    shape = estimator.image_shape
    if shape is not None and (np.ndim(shape) != 1 or len(shape) not in (2, 3)):
        raise ValueError(f"image_shape must be (height, width[, channels]); got {shape!r}")
    return None if shape is None else tuple(check_count(side, "image_shape") for side in shape)


def _from_rows(X: Any, estimator: Any, reset: bool) -> NDArray:
    from sklearn.utils.validation import check_array, validate_data

    # NaN is left to the retina, which says where it is, and needs no pass over a huge file.
    how = {"dtype": "numeric", "ensure_all_finite": False}
    if reset:
        rows = validate_data(estimator, X, **how)
        estimator.image_shape_ = _shape_of_rows(rows.shape[1], _given_shape(estimator))
        return rows.reshape(-1, *estimator.image_shape_)
    # scikit-learn's checks take several times as long as classifying one image.
    plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "uif" and len(X) > 0
    rows = X if plain else check_array(X, estimator=estimator, input_name="X", **how)
    if rows.shape[1] != estimator.n_features_in_:
        raise ValueError(
            f"X has {rows.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input. Each row of a 2-D X is one flat "
            "image; pass a single image in a list, as in [image]"
        )
    if not plain or hasattr(estimator, "feature_names_in_"):
        validate_data(estimator, X, reset=False, skip_check_array=True)
    return rows.reshape(-1, *estimator.image_shape_)


def _shape_of_rows(length: int, given: tuple[int, ...] | None) -> tuple[int, ...]:
    if given and math.prod(given) != length:
        raise ValueError(f"image_shape={given} needs {math.prod(given)} values a row, not {length}")
    if given:
        return given
    if length >= 16 and math.isqrt(length) ** 2 == length:
        return (math.isqrt(length),) * 2
    if length > LONGEST_STRIP:
        raise ValueError(
            f"X has flat rows of {length} values; say image_shape=(height, width), or "
            "(height, width, 3) for colour"
        )
    return (1, length)


def as_labels(y: Any, count: int) -> NDArray:
    """One class label for each of `count` images."""
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, column_or_1d

    if y is None:
        raise ValueError("learning requires y to be passed, but the target y is None")
    labels = column_or_1d(y, warn=True)
    labels = check_array(labels, ensure_2d=False, dtype=None, input_name="y", ensure_min_samples=0)
    if len(labels) != count:
        raise ValueError(f"there are {count} images but {len(labels)} labels")
    if labels.dtype == object and None in (listed := labels.tolist()):
        raise ValueError(f"image {listed.index(None)} has no label")
    # The check looks at the distinct labels alone, since two images a class are not a mistake.
    check_classification_targets(np.tile(np.array(list(dict.fromkeys(labels)), labels.dtype), 3))
    return labels
