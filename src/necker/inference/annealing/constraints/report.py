"""What a solution says of its constraints."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from necker.inference.annealing.constraints.structure import Grid, Rule, Structure
from necker.model.network import Bits, Network

# Terms that put a count this near to a whole number were meant for that number.
_PLAINLY_WHOLE = 0.1


@dataclass(frozen=True, repr=False)
class Constraint:
    """A rule on how many of some units are on, and how the best state fares.

    Attributes
    ----------
    kind : "one-of-k", "fixed-count", or "at-most" for a column of a grid with room to spare
    units : their names
    count, found : how many should be on, and how many are
    holds : whether the best state meets it
    declared : whether the user stated it; otherwise it was recognised in the terms
    block : the number of the grid of which it is a row or a column, or None
    """

    kind: str
    units: tuple[Hashable, ...]
    count: int
    found: int
    holds: bool
    declared: bool
    block: int | None

    def __repr__(self) -> str:
        units = ", ".join(map(repr, self.units[:3])) + ", ..." * (len(self.units) > 3)
        verdict = "holds" if self.holds else f"BROKEN, with {self.found:,} on"
        return (
            f"<Constraint: {self.kind}, {self.count:,} of {len(self.units):,} ({units}): {verdict}>"
        )


def constraints_of(network: Network, structure: Structure, bits: Bits) -> tuple[Constraint, ...]:
    """Each rule, checked against a state."""
    homes: list[tuple[Rule, int | None]] = [(rule, None) for rule in structure.lone]
    for place, grid in enumerate(structure.grids):
        homes += [(rule, place) for rule in grid.rows + grid.columns]
    listed = []
    for rule, block in homes:
        count, found = rule.count, int(np.count_nonzero(bits[rule.units]))
        if count > 1 and block is None and not rule.declared:
            count = _intended_count(network, rule, found)
        kind = ("one-of-k" if count == 1 else "fixed-count") if rule.exact else "at-most"
        names = tuple(network.names[unit] for unit in rule.units.tolist())
        holds = found == count or (found < count and not rule.exact)
        listed.append(Constraint(kind, names, count, found, holds, rule.declared, block))
    return tuple(listed)


def describe(structure: Structure, constraints: tuple[Constraint, ...]) -> str:
    """The structure in a few words, such as "1 permutation of 12"."""
    parts = Counter(_name(grid) for grid in structure.grids)
    for rule in constraints[: len(structure.lone)]:
        words = "one-of-k group", ""
        if rule.count > 1:
            words = "fixed count", f" of {rule.count:,} in {len(rule.units):,}"
        parts[words] += 1
    return ", ".join(
        f"{count:,} {noun}{'s' * (count > 1)}{detail}" for (noun, detail), count in parts.items()
    )


def _name(grid: Grid) -> tuple[str, str]:
    rows, columns = grid.cells.shape
    if rows == columns == len(grid.slots):
        return "permutation", f" of {rows:,}"
    return "assignment", f" of {rows:,} to {columns:,}"


def _intended_count(network: Network, rule: Rule, found: int) -> int:
    """The k of a penalty P (sum of x - k)^2, which rewards by P (2k - 1) and links by 2P.

    Costs on all of its units look the same as another k, so then the best state decides.
    """
    graph, inside = network.graph, np.zeros(network.size, bool)
    inside[rule.units] = True
    spans = [slice(graph.starts[unit], graph.starts[unit + 1]) for unit in rule.units[:32]]
    inner = [network.link_weights[span][inside[graph.neighbours[span]]] for span in spans]
    count = 0.5 - np.median(network.biases[rule.units]) / np.median(np.concatenate(inner))
    if abs(count - round(count)) < _PLAINLY_WHOLE and 1 <= round(count) < len(rule.units):
        return round(count)
    return found if abs(found - rule.count) <= 1 else rule.count
