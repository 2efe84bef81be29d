"""Read dimod's quadratic models, through their public methods alone."""

from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np

from necker.model.continuous import IntegerPart, integer_part
from necker.model.network import Network
from necker.model.program_builder import Monomial, ProgramBuilder
from necker.model.program_network import network_of
from necker.model.terms import Terms


def dimod_network(model: Any) -> Network:
    """See `Network.from_dimod`."""
    if hasattr(model, "to_numpy_vectors"):
        vectors = model.to_numpy_vectors(list(model.variables), return_labels=True)
        linear, (first, second, values), offset, labels = vectors
        linear, values = np.asarray(linear, np.float64), np.asarray(values, np.float64)
        terms = Terms(linear, first, second, values, tuple(labels))
        return Network.from_terms(terms, model.vartype.name.lower(), float(offset))
    return network_of(dimod_program(model).program)


def dimod_program(model: Any) -> IntegerPart:
    """A quadratic model, constrained or not, with its variables and rows in their own order."""
    if not hasattr(model, "upper_bound"):
        raise TypeError(
            "expected dimod's BinaryQuadraticModel, QuadraticModel or ConstrainedQuadraticModel; "
            f"got {type(model).__name__}"
        )
    builder, names = ProgramBuilder(), list(model.variables)
    builder.places = {name: place for place, name in enumerate(names)}
    kinds = np.array([model.vartype(name).name for name in names], str)
    builder.spins = set(np.flatnonzero(kinds == "SPIN").tolist())
    builder.bounds = dict.fromkeys(np.flatnonzero(np.isin(kinds, ["INTEGER", "REAL"])), (0, 2))
    lower = np.array([model.lower_bound(name) for name in names], float)
    upper = np.array([model.upper_bound(name) for name in names], float)
    for place in np.flatnonzero((kinds == "INTEGER") & (lower == 0) & (upper == 1)).tolist():
        del builder.bounds[place]
    builder.minimise(_monomials(getattr(model, "objective", model), builder))
    for label, comparison in getattr(model, "constraints", {}).items():
        expression, sense, limit = comparison.lhs, comparison.sense.value, float(comparison.rhs)
        ends = -inf if sense == "<=" else limit, inf if sense == ">=" else limit
        price = inf, False
        if expression.is_soft():
            price = expression.weight(), expression.penalty() == "quadratic"
        builder.require(_monomials(expression, builder), *ends, label, *price)
    return integer_part(builder.build(), lower, upper, kinds == "REAL")


def _monomials(expression: Any, builder: ProgramBuilder) -> Iterator[Monomial]:
    places = builder.places
    yield expression.offset, ()
    for name, bias in expression.iter_linear():
        yield bias, (places[name],)
    for first, second, bias in expression.iter_quadratic():
        yield bias, (places[first], places[second])
