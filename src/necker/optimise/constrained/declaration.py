"""Read the `constraints=` of `anneal`."""

import reprlib
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from necker.model.conditioning import Conditioned
from necker.model.errors import ImpossibleError
from necker.model.network import Network
from necker.optimise.constrained.recognition import own_groups
from necker.optimise.constrained.structure import Cardinality, Structure, arrange
from necker.runtime.threads import check_count

_FORM = "constraints must be a list of pairs (units, count)"
_UNWEIGHTED = "weighted sums and inequalities are not supported, so write them as penalties"


def declare(network: Network, constraints: Any) -> Structure:
    """The structure of these pairs (units, count) and of the network's own groups."""
    if network.factors:
        raise ValueError("constraints cannot go with a network that has tables")
    if isinstance(constraints, str | Mapping) or not isinstance(constraints, Iterable):
        raise ValueError(f"{_FORM}; got {type(constraints).__name__}; {_UNWEIGHTED}")
    rules = [_rule(network, place, pair) for place, pair in enumerate(constraints)]
    if not rules:
        return Structure()
    distinct = {(rule.units.tobytes(), rule.count): rule for rule in own_groups(network) + rules}
    structure = arrange(list(distinct.values()), network.size)
    if len(structure.rules) < len(distinct):
        raise ValueError(
            "constraints that share units must be the rows and columns of a grid that can be "
            "filled, with one unit on in each row; write the others as penalties"
        )
    return structure


def declared_within(structure: Structure, rest: Conditioned) -> Structure:
    """What the clamps leave of declared rules, none of which may be lost."""
    left = structure.within(rest)
    on = rest.bits.copy()
    on[rest.free] = False
    if len(left.rules) < sum(on[rule.units].sum() < rule.count for rule in structure.rules):
        raise ImpossibleError("the given values leave no way to meet the declared constraints")
    return left


def _rule(network: Network, place: int, pair: Any) -> Cardinality:
    is_pair = isinstance(pair, tuple | list) and len(pair) == 2
    if not is_pair or isinstance(pair[0], str) or not isinstance(pair[0], Iterable):
        raise ValueError(f"{_FORM}; entry {place} is {reprlib.repr(pair)}; {_UNWEIGHTED}")
    if _has_weights(pair[0]):
        raise ValueError(
            f"constraint {place} gives its units weights; {_UNWEIGHTED}. "
            "For a plain count, give the units' names as a list"
        )
    try:
        units = np.array([network.index(name) for name in pair[0]], np.int64)
    except (ValueError, TypeError) as error:
        raise ValueError(f"constraint {place} must list units, with no weights: {error}") from None
    count = check_count(pair[1], f"the count of constraint {place}")
    if len(np.unique(units)) < len(units):
        raise ValueError(f"constraint {place} lists a unit twice; {_UNWEIGHTED}")
    if count > len(units):
        raise ValueError(f"constraint {place} asks for {count} of only {len(units)} units")
    return Cardinality(np.sort(units), count, declared=True)


def _has_weights(units: Any) -> bool:
    """Whether these are coefficients, which a loop over them would drop or take for names."""
    if isinstance(units, Mapping):
        return not all(isinstance(weight, Real) and weight == 1 for weight in units.values())
    if getattr(units, "ndim", 1) > 1 and not isinstance(units, np.ndarray):
        return True
    # A Series of whole numbers may hold either weights or names.
    kinds = "biuf" if hasattr(units, "items") else "b"
    return getattr(getattr(units, "dtype", None), "kind", "O") in kinds
