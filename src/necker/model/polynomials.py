"""Read a polynomial over bits or spins from a dict of products."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from necker.model.program import Program
from necker.model.program_builder import ProgramBuilder
from necker.model.terms import numbers


def polynomial_program(polynomial: Any, vartype: Any, offset: float, maximize: bool) -> Program:
    """See `Network.from_polynomial`. Names stand in the order that `terms.gather` gives them."""
    if not isinstance(polynomial, Mapping):
        kind = type(polynomial).__name__
        raise TypeError(f"a polynomial is a dict from tuples of names to numbers; got {kind}")
    for key in polynomial:
        if not isinstance(key, tuple | frozenset):
            raise ValueError(f"each key of the polynomial must be a tuple of names; got {key!r}")
    values = numbers(list(polynomial.values()), "the polynomial")
    if values.ndim != 1:
        raise ValueError("each value of the polynomial must be one number")
    # A set's own order changes from one run of Python to the next.
    keys = [key if isinstance(key, tuple) else sorted(key, key=repr) for key in polynomial]
    names = dict.fromkeys(name for key in keys for name in key)
    numbered = all(i in names for i in range(len(names)))
    builder, sign = ProgramBuilder(), -1.0 if maximize else 1.0
    builder.places = {name: i for i, name in enumerate(range(len(names)) if numbered else names)}
    if _is_spin(vartype, getattr(polynomial, "vartype", None)):
        builder.spins = set(range(len(names)))
    products = [tuple(map(builder.variable, key)) for key in keys]
    builder.minimise([(sign * offset, ()), *zip((sign * values).tolist(), products, strict=True)])
    program = builder.build()
    if numbered:
        program = replace(program, names=range(len(names)))
    return program


def _is_spin(stated: Any, own: Any) -> bool:
    """Whether a word, or dimod's `Vartype`, means spins. The polynomial may have its `own`."""
    words = {str(getattr(kind, "name", kind)).lower() for kind in (stated, own) if kind is not None}
    if not words <= {"binary", "spin"}:
        raise ValueError(f"vartype must be 'binary' or 'spin'; got {stated!r}")
    if len(words) > 1:
        raise ValueError(f"vartype is {stated!r}, but the polynomial's own is {own.name}")
    return "spin" in words
