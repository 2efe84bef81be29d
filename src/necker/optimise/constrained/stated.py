"""Read the `constraints=` of `anneal` as linear or polynomial rows over a network's units."""

import reprlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cache
from math import inf, isnan
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from necker.model.arrays import Floats, Integers
from necker.model.errors import ImpossibleError
from necker.model.network import Network
from necker.model.terms import numbers

_FORMS = (
    "constraints must be a list of (units, count), (weights, sense, limit) or SciPy's "
    "LinearConstraint"
)
_SENSES = "<=", ">=", "=="
_FOR_WEIGHTS = "for a weighted sum, give a dict from names to weights"


class StatedRow(NamedTuple):
    """`weights` times the values of `units`, plus `products`, lie from `lower` to `upper`.

    With no `weights`, it is the number of `units` that are on. A product is a coefficient and the
    units that it multiplies.
    """

    units: Integers
    weights: Floats | None
    lower: float
    upper: float
    products: tuple[tuple[float, tuple[int, ...]], ...] = ()


class StatedMatrix(NamedTuple):
    """`lower <= matrix @ state <= upper`, for a dense or sparse matrix."""

    matrix: Any
    lower: Floats
    upper: Floats


def stated_rows(network: Network, constraints: Any) -> Iterator[StatedRow | StatedMatrix]:
    """Each entry of `constraints`, checked. One entry may stand alone."""
    last = constraints[-1] if isinstance(constraints, tuple) and constraints else None
    if _is_linear_constraint(constraints) or isinstance(last, Real):
        constraints = [constraints]
    if isinstance(constraints, str | Mapping) or not isinstance(constraints, Iterable):
        raise ValueError(f"{_FORMS}; got {type(constraints).__name__}")
    confusing = cache(lambda: any(_is_product(network, name) for name in network.names))
    for place, entry in enumerate(constraints):
        label = f"constraint {place}"
        if _is_linear_constraint(entry):
            yield _block(network, label, entry)
            continue
        fits = isinstance(entry, tuple | list) and len(entry) in (2, 3)
        if not fits or isinstance(entry[0], str) or not isinstance(entry[0], Iterable):
            raise ValueError(f"{_FORMS}; entry {place} is {reprlib.repr(entry)}")
        limits = _limits(label, "==" if len(entry) == 2 else entry[1], entry[-1])
        if isinstance(entry[0], Mapping) and not hasattr(entry[0], "tocoo"):
            yield _weighted(network, label, entry[0], limits, confusing)
        else:
            yield _counted(network, label, entry[0], limits)


def _is_linear_constraint(entry: Any) -> bool:
    return all(hasattr(entry, part) for part in ("A", "lb", "ub"))


def _block(network: Network, label: str, entry: Any) -> StatedMatrix:
    matrix = entry.A if hasattr(entry.A, "tocoo") else numbers(entry.A, label)
    if matrix.ndim != 2 or matrix.shape[1] != network.size:
        raise ValueError(
            f"the matrix of {label} needs a column for each of the {network.size:,} units, in the "
            f"order of names; got shape {matrix.shape}"
        )
    lower, upper = (numbers(limits, label) for limits in (entry.lb, entry.ub))
    count = matrix.shape[0]
    return StatedMatrix(matrix, np.broadcast_to(lower, count), np.broadcast_to(upper, count))


def _limits(label: str, sense: Any, limit: Any) -> tuple[float, float]:
    if not isinstance(sense, str) or sense not in _SENSES:
        raise ValueError(
            f"the sense of {label} must be '<=', '>=' or '=='; got {reprlib.repr(sense)}"
        )
    if not isinstance(limit, Real) or isnan(limit):
        raise ValueError(f"the limit of {label} must be a number; got {reprlib.repr(limit)}")
    return -inf if sense == "<=" else float(limit), inf if sense == ">=" else float(limit)


def _counted(network: Network, label: str, names: Any, limits: tuple[float, float]) -> StatedRow:
    if _has_weights(names):
        raise ValueError(
            f"{label} may hold either weights or names. For a count, give a list of names; "
            f"{_FOR_WEIGHTS}"
        )
    try:
        units = np.array([network.index(name) for name in names], np.int64)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{label} must list units, with no weights: {error}") from None
    if len(np.unique(units)) < len(units):
        raise ValueError(f"{label} lists a unit twice; {_FOR_WEIGHTS}")
    lower, upper = limits
    if lower == upper and not (lower.is_integer() and lower >= 0):
        raise ValueError(f"the count of {label} must be a whole number from 0; got {lower:g}")
    if lower > len(units):
        raise ImpossibleError(f"{label} asks for {lower:g} of only {len(units)} units")
    return StatedRow(np.sort(units), None, lower, upper)


def _has_weights(units: Any) -> bool:
    """Whether these may be coefficients, which a loop over them would take for names."""
    if getattr(units, "ndim", 1) > 1 and not isinstance(units, np.ndarray):
        return True
    # A Series of whole numbers may hold either weights or names.
    kinds = "biuf" if hasattr(units, "items") else "b"
    return getattr(getattr(units, "dtype", None), "kind", "O") in kinds


def _weighted(
    network: Network,
    label: str,
    terms: Mapping,
    limits: tuple[float, float],
    confusing: Callable[[], bool],
) -> StatedRow:
    """`confusing` says whether some unit's name reads as a product, as a mistyped one may too."""
    values = numbers(list(terms.values()), f"the weights of {label}")
    if values.ndim != 1:
        raise ValueError(f"each weight of {label} must be one number")
    units, products = np.full(len(values), -1), []
    for k, key in enumerate(terms):
        if _is_product(network, key) and not _is_unit(network, key):
            if isinstance(key, tuple) and confusing():
                raise ValueError(
                    f"{label} names {key!r}, which is no unit, though others are named so. "
                    "For a product, make the key a frozenset"
                )
            products.append((float(values[k]), tuple(map(network.index, key))))
            continue
        try:
            units[k] = network.index(key)
        except ValueError as error:
            if network.group(key):
                raise ValueError(f"{label} weighs the group {key!r}; weigh its units") from None
            raise ValueError(f"{label}: {error}") from None
    return StatedRow(units[units >= 0], values[units >= 0], *limits, tuple(products))


def _is_product(network: Network, key: Hashable) -> bool:
    return isinstance(key, tuple | frozenset) and all(_is_unit(network, part) for part in key)


def _is_unit(network: Network, name: Hashable) -> bool:
    if isinstance(network.names, range):
        return isinstance(name, int | np.integer) and int(name) in network.names
    return name in network._places
