"""The groups that a user states for images, and those of a fit described for people."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

TOO_FEW = "there are too few independent images to hold out (copies, or a group, count as one)"


def as_groups(groups: Any, count: int) -> NDArray[np.intp] | None:
    """The `groups` of `count` images, if given, numbered from 0."""
    if groups is None:
        return None
    names = np.asarray(groups, object)
    if names.shape != (count,):
        raise ValueError(
            f"groups must hold a name or number for each of the {count} images; got shape "
            f"{names.shape}"
        )
    numbers: dict[Any, int] = {}
    for k, name in enumerate(names):
        # NaN, NaT and pandas' NA are not equal to themselves.
        if name is None or not isinstance(same := name == name, bool | np.bool_) or not same:
            raise ValueError(f"image {k} has no group; give it a name or number of its own")
        numbers.setdefault(name, len(numbers))
    return np.array([numbers[name] for name in names], np.intp)


def groups_by_name(paths: Sequence[Path], folder: Path, pattern: str) -> list[str]:
    """What `pattern` finds, or captures, in each path below its class's subfolder of `folder`."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise ValueError(f"--groups {pattern} is not a regular expression: {error}") from None
    groups = []
    for path in paths:
        name = unicodedata.normalize("NFC", "/".join(path.relative_to(folder).parts[1:]))
        match = expression.search(name)
        parts = (match.groups("") or [match[0]]) if match else []
        if not any(parts):
            raise ValueError(f"{path}: --groups {pattern} finds nothing in {name!r}")
        groups.append("/".join(parts))
    return groups


def groups_of(model: Any) -> list[str]:
    """A line on the groups of a model just fitted, unless each image stands alone."""
    count = int(model.groups_.max()) + 1
    if count == len(model.groups_):
        return []
    return [f"{len(model.groups_):,} images into {count:,}; a group is held out and counted as one"]
