"""Lay tables out for the sweeps: small ones as patterns of bits, large ones for looking up.

A pattern is one entry of a table, written as the values that must all hold for it to count. The
lanes in which they do are an AND of words, which is far cheaper than 64 look-ups. Values are
numbered as in `Variables.units`, and each is tested by a literal: twice a unit's position, plus
one if that unit must be off.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.engine.wiring import Wiring
from necker.model.arrays import Floats, Indices, Integers
from necker.model.factors import Factors
from necker.model.variables import Variables, ranks, starts_of

# Looking up one value in 64 lanes costs about as much as testing this many patterns.
_PATTERNS_FOR_A_LOOK_UP = 16


class Patterns(NamedTuple):
    """Value s meets the patterns `starts[s]` to `starts[s + 1]`, which leave out its own literal.

    One more run, after those of the values, holds every pattern whole.
    """

    starts: Indices
    literal_starts: Indices
    literals: Indices
    amounts: NDArray


class LookUps(NamedTuple):
    """Large tables as in `Factors`, in steps. Forbidden entries count as the table's `ceilings`.

    Variable v stands in the tables `tables[starts[v]:starts[v + 1]]`, with `own_strides`.
    """

    starts: Integers
    tables: Integers
    own_strides: Integers
    scope_starts: Integers
    scopes: Integers
    strides: Integers
    table_starts: Integers
    energies: NDArray
    ceilings: NDArray


class Fabric(NamedTuple):
    """A network with groups or tables as kernels read it. Variable v has the values `starts[v]` on.

    `soft` patterns add energy, in steps. Each of the `hard` ones breaks one constraint.
    """

    wiring: Wiring
    starts: Indices
    literals: Indices
    soft: Patterns
    hard: Patterns
    look_ups: LookUps


def finite_range(factors: Factors) -> tuple[Floats, Floats]:
    """The least and the greatest finite energy of each table; zeros if it has none."""
    energies, starts = factors.energies, factors.table_starts[:-1]
    lowest = np.minimum.reduceat(energies, starts)
    highest = np.maximum.reduceat(np.where(np.isinf(energies), -np.inf, energies), starts)
    return np.nan_to_num(lowest, posinf=0), np.nan_to_num(highest, neginf=0)


def weave(
    wiring: Wiring, variables: Variables, factors: Factors, step: float
) -> tuple[Fabric, float]:
    """The fabric, in the type of the wiring's weights, and the constant energy that it omits."""
    kind, lengths, starts = wiring.weights.dtype, factors.lengths, factors.table_starts[:-1]
    literals = 2 * variables.units
    off = np.flatnonzero(variables.units < 0)
    literals[off] = literals[off + 1] + 1

    lowest, highest = finite_range(factors)
    forbidden = np.isinf(factors.energies)
    energies = np.where(forbidden, np.repeat(highest, lengths), factors.energies)

    def count(entries: NDArray) -> Integers:
        return np.add.reduceat(entries, starts, dtype=np.int64)

    # Entries equal to the base need no pattern, and in a table from logic most are.
    at_lowest, at_highest = (count(energies == np.repeat(x, lengths)) for x in (lowest, highest))
    bases = np.where(at_lowest >= at_highest, lowest, highest)
    amounts = (energies - np.repeat(bases, lengths)) / step
    values = np.bincount(factors.owners(), variables.sizes[factors.scopes], len(factors))
    patterns = count(amounts != 0) + count(forbidden)
    large = patterns * factors.arities > _PATTERNS_FOR_A_LOOK_UP * np.maximum(values, 1)
    listed = ~np.repeat(large, lengths)

    soft = _patterns(factors, variables, literals, (amounts * listed).astype(kind))
    hard = _patterns(factors, variables, literals, (forbidden & listed).astype(kind))
    kept = factors.select(large)
    mention_starts, places = kept.by_variable(len(variables))
    strides = kept.strides(variables.sizes)
    look_ups = LookUps(
        mention_starts,
        kept.owners()[places],
        strides[places],
        kept.scope_starts,
        kept.scopes,
        strides,
        kept.table_starts,
        np.where(forbidden, np.inf, amounts)[~listed].astype(kind),
        ((highest - bases) / step)[large].astype(kind),
    )
    value_starts = variables.starts.astype(np.uint32)
    fabric = Fabric(wiring, value_starts, literals.astype(np.uint32), soft, hard, look_ups)
    return fabric, float(bases.sum())


def _patterns(
    factors: Factors, variables: Variables, literals: Integers, amounts: NDArray
) -> Patterns:
    """A pattern for each entry of the tables whose amount is not zero."""
    entries = np.flatnonzero(amounts)
    tables = np.searchsorted(factors.table_starts, entries, side="right") - 1
    arities = factors.arities[tables]
    places = np.repeat(factors.scope_starts[tables], arities) + ranks(arities)
    scope = factors.scopes[places]
    within = np.repeat(entries - factors.table_starts[tables], arities)
    strides = factors.strides(variables.sizes)[places]
    values = variables.starts[scope] + within // strides % variables.sizes[scope]

    # One row for each value of each pattern, and then one for each pattern whole.
    whole = np.arange(len(entries))
    runs = np.append(values, np.full(len(entries), len(literals)))
    order = np.argsort(runs, kind="stable")
    sources = np.append(np.repeat(whole, arities), whole)[order]
    left_out = np.append(ranks(arities), arities)[order]
    widths = arities[sources] - (left_out < arities[sources])
    axes = ranks(widths)
    axes += axes >= np.repeat(left_out, widths)
    tested = literals[values[np.repeat(starts_of(arities)[sources], widths) + axes]]
    starts = starts_of(np.bincount(runs, minlength=len(literals) + 1))
    indices = (x.astype(np.uint32) for x in (starts, starts_of(widths), tested))
    return Patterns(*indices, amounts[entries][sources])  # type: ignore[call-arg]
