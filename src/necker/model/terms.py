"""Turn the dicts, arrays and sparse matrices that users bring into plain lists of terms."""

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.model.graph import Floats, check_size


@dataclass(frozen=True)
class Terms:
    """A vector `linear` and the entries `values` of a matrix, at (`first`, `second`)."""

    linear: Floats
    first: NDArray
    second: NDArray
    values: Floats
    names: Sequence[Hashable]


def gather(matrix: Any, matrix_name: str, vector: Any = None, vector_name: str = "") -> Terms:
    """Read a matrix and an optional vector, each a dict or an array, over one list of names.

    Units stand in order of first mention, the vector's before the matrix's. Names that are
    exactly the integers from 0 to n - 1 are positions, whatever order they are mentioned in.
    """
    matrix = matrix.tocoo() if hasattr(matrix, "tocoo") else matrix  # SciPy's DOK is also a dict
    vector = dict(vector.items()) if _is_pandas(vector) else vector
    if vector is None or isinstance(vector, Mapping):
        keys, given = list(vector or ()), numbers(list((vector or {}).values()), vector_name)
    else:
        given = numbers(vector, vector_name)
        keys = range(len(given)) if given.ndim == 1 else None  # type: ignore[assignment]
    if given.ndim != 1:
        raise ValueError(f"{vector_name} must hold one number for each unit; got {given.shape}")

    if isinstance(matrix, Mapping):
        first, second, values, names = _from_dict(matrix, matrix_name, keys)
    else:
        first, second, values, names = _from_array(matrix, matrix_name)
        if isinstance(keys, range) and len(keys) != len(names):
            sizes = f"{len(keys)} entries, but {matrix_name} is {len(names)} by {len(names)}"
            raise ValueError(f"{vector_name} has {sizes}")
    check_size(len(names), len(values))

    linear = np.zeros(len(names))
    if isinstance(keys, range) and (isinstance(names, range) or not isinstance(matrix, Mapping)):
        linear[: len(keys)] = given
    elif len(keys):
        place = {name: i for i, name in enumerate(names)}
        if missing := [key for key in keys if key not in place]:
            raise ValueError(f"{vector_name} names {missing[0]!r}, no row of {matrix_name}")
        linear[[place[key] for key in keys]] = given
    return Terms(linear, first, second, values, names)


def _is_pandas(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.Series | pandas.DataFrame)


def numbers(values: Any, label: str) -> Floats:
    """`values` as an array of floats, or an error that calls them `label`."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"got values of type {array.dtype}")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{label} must hold real numbers: {error}") from None


def _from_dict(
    matrix: Mapping, label: str, mentioned: Iterable[Hashable]
) -> tuple[NDArray, NDArray, Floats, Sequence[Hashable]]:
    for key in matrix:
        if not isinstance(key, tuple) or len(key) != 2:
            raise ValueError(f"each key of {label} must be a pair of names; got {key!r}")
    ends = list(chain.from_iterable(matrix))
    seen = dict.fromkeys(chain(mentioned, ends))
    names: Sequence[Hashable] = range(len(seen))
    if not all(i in seen for i in names):
        names = tuple(seen)
    place = {name: i for i, name in enumerate(names)}
    pairs = np.fromiter(map(place.__getitem__, ends), np.uint32, len(ends))
    values = numbers(list(matrix.values()), label)
    if values.ndim != 1:
        raise ValueError(f"each value of {label} must be one number")
    return pairs[0::2], pairs[1::2], values, names


def _from_array(matrix: Any, label: str) -> tuple[NDArray, NDArray, Floats, Sequence[Hashable]]:
    names: Sequence[Hashable] | None = None
    if _is_pandas(matrix) and matrix.ndim == 2:
        names = tuple(matrix.index)
        if len(matrix.columns) != len(set(names)) or set(names) != set(matrix.columns):
            raise ValueError(f"the rows and columns of {label} must carry the same distinct labels")
        matrix = matrix[list(names)]
    sparse = hasattr(matrix, "tocoo")
    matrix = matrix if sparse else numbers(matrix, label)
    if matrix.shape == (0,):
        matrix = np.zeros((0, 0))
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{label} must be a square matrix or a dict; got shape {matrix.shape}")
    check_size(matrix.shape[0])
    if sparse:
        entries = matrix.tocoo()
        first, second, values = entries.row, entries.col, numbers(entries.data, label)
    else:
        present = matrix != 0
        first, second = np.nonzero(present)
        values = matrix[present]
    return first, second, values, range(matrix.shape[0]) if names is None else names


def symmetric_half(terms: Terms, listed_once: bool) -> Terms:
    """Keep one entry for each link of the paper's symmetric matrix, and refuse any other matrix.

    With `listed_once`, as for a dict, a link need not be given in both directions.
    """
    size = max(len(terms.names), 1)
    first, second = terms.first.astype(np.int64), terms.second.astype(np.int64)
    loops = np.flatnonzero((first == second) & (terms.values != 0))
    if len(loops):
        name = terms.names[first[loops[0]]]
        raise ValueError(
            f"weights[{name!r}, {name!r}] is {terms.values[loops[0]]}, but the diagonal must be "
            "zero: put it in biases, or use Network.from_qubo"
        )
    keys, link = np.unique(
        np.minimum(first, second) * size + np.maximum(first, second), return_inverse=True
    )
    upper, lower = (
        np.bincount(link[side], terms.values[side], len(keys)).astype(np.float64)
        for side in (first < second, first > second)
    )
    if listed_once:
        once = np.bincount(link, minlength=len(keys)) == 1
        upper[once] = lower[once] = (upper + lower)[once]
    # A product such as X'X is symmetric only up to rounding. Non-finite entries are named later.
    with np.errstate(invalid="ignore"):
        unequal = np.flatnonzero(abs(upper - lower) > _rounding(upper))
        mean = upper / 2 + lower / 2
    if len(unequal):
        k = unequal[0]
        a, b = (terms.names[end] for end in divmod(int(keys[k]), size))
        raise ValueError(
            f"weights must be symmetric, but [{a!r}, {b!r}] is {upper[k]} and [{b!r}, {a!r}] is "
            f"{lower[k]}; Network.from_qubo and Network.from_ising count each entry once"
        )
    return Terms(terms.linear, keys // size, keys % size, mean, terms.names)


def unlink_members(terms: Terms, variable_of_unit: NDArray, spin: bool) -> tuple[Terms, float]:
    """Take out the links inside groups, whose units are never on together.

    Returns the other terms and a constant, which together give each allowed state its energy.
    """
    inside = variable_of_unit[terms.first] == variable_of_unit[terms.second]
    inside &= terms.first != terms.second
    linear, constant = np.array(terms.linear, np.float64), 0.0
    if spin:  # of two spins that are not both up, st = -1 - s - t
        constant = -float(terms.values[inside].sum())
        for ends in (terms.first, terms.second):
            np.subtract.at(linear, ends[inside], terms.values[inside])
    rest = terms.first[~inside], terms.second[~inside], terms.values[~inside]
    return Terms(linear, *rest, terms.names), constant


def _rounding(weights: Floats) -> Floats:
    """How far a link's two entries may differ: a trace of itself, or of the typical weight."""
    sizes = abs(weights)
    return 1e-12 * np.maximum(sizes, np.median(sizes) if len(sizes) else 0.0)
