"""What a solution says of its constraints."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from necker.model.arrays import Bits
from necker.model.network import Network
from necker.optimise.constrained.leftovers import may_break_other_rules
from necker.optimise.constrained.penalty_fit import PenaltyFit
from necker.optimise.constrained.structure import Assignment, Cardinality, Structure
from necker.wording import counted


@dataclass(frozen=True, repr=False)
class Constraint:
    """A rule on how many of some units are on, and how the best state fares.

    Attributes
    ----------
    kind : "one-of-k", "fixed-count", or "at-most" for a column of a grid with room to spare
    units : their names
    count, found : how many should be on, and how many are
    holds : whether the best state meets it; None if the rule, or its `count`, is only a guess
    declared : whether the user stated it; otherwise it was recognised in the terms
    block : the number of the grid of which it is a row or a column, or None
    """

    kind: str
    units: tuple[Hashable, ...]
    count: int
    found: int
    holds: bool | None
    declared: bool
    block: int | None

    def __repr__(self) -> str:
        units = ", ".join(map(repr, self.units[:3])) + ", ..." * (len(self.units) > 3)
        verdict = "holds" if self.holds else f"BROKEN, with {self.found:,} on"
        if self.holds is None:
            verdict = f"a guess, with {self.found:,} on"
        return (
            f"<Constraint: {self.kind}, {self.count:,} of {len(self.units):,} ({units}): {verdict}>"
        )


def constraints_of(fit: PenaltyFit, bits: Bits) -> tuple[Constraint, ...]:
    """Each rule, checked against a state."""
    structure, names = fit.structure, fit.network.names
    homes: list[tuple[Cardinality, int | None]] = [(rule, None) for rule in structure.lone]
    for place, grid in enumerate(structure.grids):
        homes += [(rule, place) for rule in grid.rows + grid.columns]
    listed = []
    for rule, block in homes:
        count, found = rule.count, int(np.count_nonzero(bits[rule.units]))
        kind = ("one-of-k" if count == 1 else "fixed-count") if rule.exact else "at-most"
        units = tuple(names[unit] for unit in rule.units.tolist())
        holds = _holds(fit, rule, found)
        listed.append(Constraint(kind, units, count, found, holds, rule.declared, block))
    return tuple(listed)


def feasibility(fit: PenaltyFit, constraints: tuple[Constraint, ...], bits: Bits) -> bool | None:
    """Whether a state that no table forbids meets the model's rules; None if that is in doubt."""
    verdicts = {constraint.holds for constraint in constraints}
    if False in verdicts:
        return False
    if None in verdicts:
        return None
    if _has_hard_tables(fit.network):
        # A model that writes its rules as zeros has no need of penalties.
        return True
    if not constraints or may_break_other_rules(fit, bits):
        return None
    return True


def describe(structure: Structure, constraints: tuple[Constraint, ...]) -> str:
    """The structure in a few words, such as "1 permutation of 12"."""
    certain = all(constraint.holds is not None for constraint in constraints)
    parts: Counter[tuple[bool, str, str]] = Counter()
    for grid in structure.grids:
        stated = all(rule.declared for rule in grid.rows + grid.columns)
        parts[stated or certain, *_name(grid)] += 1
    for rule in structure.lone:
        sure = rule.declared or certain
        if rule.count == 1:
            parts[sure, "one-of-k group", ""] += 1
        elif sure:
            parts[sure, "fixed count", f" of {rule.count:,} in {len(rule.units):,}"] += 1
        else:
            parts[sure, "fixed count", f" over {len(rule.units):,} units"] += 1
    return ", ".join(
        f"{'' if sure else 'perhaps '}{counted(count, noun)}{detail}"
        for (sure, noun, detail), count in parts.items()
    )


def _holds(fit: PenaltyFit, rule: Cardinality, found: int) -> bool | None:
    if rule.declared:
        return rule.allows(found)
    if not fit.is_certain:
        return None
    # "At most one", with a reward for each unit, differs from "exactly one" only in the offset.
    if found < rule.count and rule.exact and fit.network.offset == 0 and fit.offset_error:
        return None
    return rule.allows(found)


def _has_hard_tables(network: Network) -> bool:
    """Evidence is kept as tables over one variable, but is no rule of the model."""
    tables = network.factors
    if not tables:
        return False
    return bool((tables.hard & (tables.arities > 1 if network.evidence else True)).any())


def _name(grid: Assignment) -> tuple[str, str]:
    rows, columns = grid.cells.shape
    if rows == columns == len(grid.slots):
        return "permutation", f" of {rows:,}"
    return "assignment", f" of {rows:,} to {columns:,}"
