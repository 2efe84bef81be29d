"""Factor tables as the sweeps read them: small ones as conjunctions, large ones for looking up.

A conjunction is one entry of a table, written as the values that must all hold for it to count.
The lanes in which they do are an AND of words, which is far cheaper than 64 look-ups. Values are
numbered as in `Variables.units`, and each is tested by a literal: twice a unit's position, plus
one if that unit must be off.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.engine.layout import Wiring
from necker.model.arrays import Floats, Indices, Integers
from necker.model.factors import Factors
from necker.model.variables import Variables, ranks, starts_of

# Looking up one value in 64 lanes costs about as much as testing this many conjunctions.
_CONJUNCTIONS_FOR_A_LOOK_UP = 16


class Conjunctions(NamedTuple):
    """Value s is in the conjunctions `starts[s]` to `starts[s + 1]`, less its own literal.

    One more run, after those of the values, holds every conjunction whole.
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


class FactorLayout(NamedTuple):
    """A network with groups or tables as kernels read it. Variable v has the values `starts[v]` on.

    `soft` conjunctions add energy, in steps. Each of the `hard` ones breaks one constraint.
    """

    wiring: Wiring
    starts: Indices
    literals: Indices
    soft: Conjunctions
    hard: Conjunctions
    look_ups: LookUps


def finite_range(factors: Factors) -> tuple[Floats, Floats]:
    """The least and the greatest finite energy of each table; zeros if it has none."""
    energies, starts = factors.energies, factors.table_starts[:-1]
    lowest = np.minimum.reduceat(energies, starts)
    highest = np.maximum.reduceat(np.where(np.isinf(energies), -np.inf, energies), starts)
    return np.nan_to_num(lowest, posinf=0), np.nan_to_num(highest, neginf=0)


def lay_out_factors(
    wiring: Wiring, variables: Variables, factors: Factors, step: float
) -> tuple[FactorLayout, float]:
    """The tables, in the type of the wiring's weights, and the constant energy that they omit."""
    kind, lengths, starts = wiring.weights.dtype, factors.lengths, factors.table_starts[:-1]
    literals = 2 * variables.units
    off = np.flatnonzero(variables.units < 0)
    literals[off] = literals[off + 1] + 1

    lowest, highest = finite_range(factors)
    forbidden = np.isinf(factors.energies)
    energies = np.where(forbidden, np.repeat(highest, lengths), factors.energies)

    def count(entries: NDArray) -> Integers:
        return np.add.reduceat(entries, starts, dtype=np.int64)

    # Entries equal to the base need no conjunction, and in a table from logic most are.
    at_lowest, at_highest = (count(energies == np.repeat(x, lengths)) for x in (lowest, highest))
    bases = np.where(at_lowest >= at_highest, lowest, highest)
    amounts = (energies - np.repeat(bases, lengths)) / step
    values = np.bincount(factors.owners(), variables.sizes[factors.scopes], len(factors))
    conjunctions = count(amounts != 0) + count(forbidden)
    large = conjunctions * factors.arities > _CONJUNCTIONS_FOR_A_LOOK_UP * np.maximum(values, 1)
    listed = ~np.repeat(large, lengths)

    soft = _conjunctions(factors, variables, literals, (amounts * listed).astype(kind))
    hard = _conjunctions(factors, variables, literals, (forbidden & listed).astype(kind))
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
    factor_layout = FactorLayout(
        wiring, value_starts, literals.astype(np.uint32), soft, hard, look_ups
    )
    return factor_layout, float(bases.sum())


def _conjunctions(
    factors: Factors, variables: Variables, literals: Integers, amounts: NDArray
) -> Conjunctions:
    """A conjunction for each entry of the tables whose amount is not zero."""
    entries = np.flatnonzero(amounts)
    tables = np.searchsorted(factors.table_starts, entries, side="right") - 1
    arities = factors.arities[tables]
    places = np.repeat(factors.scope_starts[tables], arities) + ranks(arities)
    scope = factors.scopes[places]
    within = np.repeat(entries - factors.table_starts[tables], arities)
    strides = factors.strides(variables.sizes)[places]
    values = variables.starts[scope] + within // strides % variables.sizes[scope]

    # One row for each value of each conjunction, and then one for each conjunction whole.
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
    return Conjunctions(*indices, amounts[entries][sources])  # type: ignore[call-arg]
