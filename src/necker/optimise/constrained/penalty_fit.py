"""Fit a penalty P (sum of x - k)^2 to each recognised rule, and ask whether the fit fixes its k.

Over bits such a penalty links each pair by 2P, gives each unit P (1 - 2k), and adds P k^2 to the
offset. A cost that all its units share looks like another k, so a whole k alone proves nothing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from necker.model.arrays import Bits, Floats, Integers
from necker.model.network import Network
from necker.model.variables import starts_of
from necker.optimise.constrained.structure import Cardinality, Structure

_ROUNDING = 1e-9
# A term of this share of P may well be part of a penalty.
STRONG = 1 / 2
# How far the terms may put a count from k: with no offset, with one that is nearly the penalties'
# own, and with exactly theirs. A shifted count passes only by a coincidence this close.
_BARE, _NEAR, _LOOSE = 1e-3, 0.05, 0.25


@dataclass(frozen=True, eq=False)
class PenaltyFit:
    """A network's terms over bits, split into the penalties of `structure` and what is left."""

    network: Network
    structure: Structure

    @cached_property
    def links(self) -> tuple[Integers, Integers, Floats]:
        """Each link once: its two ends, and its energy when both are on."""
        graph = self.network.graph
        first, second = graph.owners(), graph.neighbours
        once = first < second
        ends = first[once].astype(np.int64), second[once].astype(np.int64)
        return *ends, -self.network.link_weights[once]

    @cached_property
    def homes(self) -> Integers:
        """Each unit's row and its column, as places in `rules`, or -1. A lone rule is a row."""
        homes, rows = np.full((2, self.network.size), -1), len(self.structure.rows)
        for place, rule in enumerate(self.rules):
            homes[int(place >= rows), rule.units] = place
        return homes

    @cached_property
    def rules(self) -> list[Cardinality]:
        """The rows and then the columns."""
        return self.structure.rows + self.structure.columns

    @cached_property
    def link_homes(self) -> Integers:
        """For each link, the rule that holds both its ends, or -1."""
        first, second, _ = self.links
        rows, columns = (
            np.where(home[first] == home[second], home[first], -1) for home in self.homes
        )
        return np.maximum(rows, columns)

    @cached_property
    def loose_links(self) -> Bits:
        """Whether each link has an end that is in no rule."""
        first, second, _ = self.links
        return (self.homes[0, first] < 0) | (self.homes[0, second] < 0)

    @cached_property
    def weights(self) -> Floats:
        """Each rule's P: half its median link, or 0 unless all its pairs are linked."""
        inside = self.link_homes >= 0
        homes, values = self.link_homes[inside], self.links[2][inside]
        sizes = np.array([len(rule.units) for rule in self.rules], np.int64)
        complete = np.bincount(homes, minlength=len(sizes)) == sizes * (sizes - 1) // 2
        return np.where(complete, _medians(homes, values, len(sizes)) / 2, 0.0)

    @cached_property
    def recognised(self) -> Integers:
        """The places in `rules` of those that the user did not state."""
        return np.flatnonzero([not rule.declared for rule in self.rules])

    @cached_property
    def residual_links(self) -> Floats:
        """The links' energies less the penalties."""
        return self.links[2] - 2 * np.append(self.weights, 0)[self.link_homes]

    @cached_property
    def residual_linear(self) -> Floats:
        """Each unit's own energy less the recognised penalties."""
        return -self.network.biases - self._at_units(self._exact_weights * (1 - 2 * self._counts))

    @cached_property
    def offset_error(self) -> float:
        """The offset's distance from the penalties' own, over the least that one less k makes."""
        own = self._exact_weights @ self._counts**2
        error = abs(self.network.base_energy - own)
        if error <= _ROUNDING * own:
            return 0.0
        steps = np.append(self._recognised_weights * (2 * self._counts - 1), 0)
        # The counts of a grid can change only together.
        totals = np.array([steps[np.unique(self.homes[:, units])].sum() for units in self._parts])
        return float(error / totals[totals > 0].min())

    @cached_property
    def is_certain(self) -> bool:
        """Whether the recognised rules are penalties, with counts that no cost has shifted."""
        if not len(self.recognised):
            return True
        weakest = self.weights[self.recognised].min()
        # No pairwise penalty says "at most 2", and attraction is how slack bits loosen a count.
        if weakest <= 0 or any(not rule.exact and rule.count > 1 for rule in self.rules):
            return False
        if self.residual_links.min() < -STRONG * weakest:
            return False
        if self._largest_shift > _LOOSE:
            return False
        if self.offset_error == 0:
            return True
        if self.network.offset == 0:
            # A graph of conflicts has cliques too, and a grid's spare side may be the one to fill.
            closed = all(rule.exact for rule in self.rules) and not self.loose_links.any()
            # A shared cost of 2P is exactly another count. Only a grid's shape rules that out.
            lone = any(not rule.declared for rule in self.structure.lone)
            return closed and not lone and self._costs_spare_most_units()
        # Costs on a rule's own links blur its P, and with it the offset to expect.
        inner = self.residual_links[np.isin(self.link_homes, self.recognised)]
        blurred = abs(inner).max() > _ROUNDING * weakest
        return bool(blurred and max(self.offset_error, self._largest_shift) <= _NEAR)

    @cached_property
    def _counts(self) -> Floats:
        return np.array([rule.count for rule in self.rules], float)

    @cached_property
    def _parts(self) -> list[Integers]:
        """The units of each lone rule and of each grid."""
        grids = [grid.cells[grid.cells >= 0] for grid in self.structure.grids]
        return [rule.units for rule in self.structure.lone] + grids

    @cached_property
    def _recognised_weights(self) -> Floats:
        return self.weights * [not rule.declared for rule in self.rules]

    @cached_property
    def _exact_weights(self) -> Floats:
        """P for the recognised equalities. "At most one" has links and no other terms."""
        return self._recognised_weights * [rule.exact for rule in self.rules]

    @cached_property
    def _shifts(self) -> Floats:
        """For each unit, the change in its rules' counts that would explain its residual."""
        stiffness = self._at_units(2 * self._recognised_weights)
        return self.residual_linear / np.where(stiffness > 0, stiffness, np.inf)

    @cached_property
    def _largest_shift(self) -> float:
        side, units = np.nonzero(self.homes >= 0)
        shifts = _medians(self.homes[side, units], self._shifts[units], len(self.rules))
        return float(abs(shifts[self.recognised]).max())

    def _costs_spare_most_units(self) -> bool:
        """Whether most units of each rule or grid have the penalties' own term and no more."""
        sizes = np.array([len(part) for part in self._parts])
        bare = abs(self._shifts[np.concatenate(self._parts)]) <= _BARE
        spared = np.add.reduceat(bare, starts_of(sizes)[:-1], dtype=np.int64)
        return bool((3 * spared >= 2 * sizes).all())

    def _at_units(self, of_rules: Floats) -> Floats:
        return np.append(of_rules, 0)[self.homes].sum(axis=0)


def _medians(labels: Integers, values: Floats, count: int) -> Floats:
    """The upper median of the values with each label, or 0 where there are none."""
    sizes = np.bincount(labels, minlength=count)
    ordered = np.append(values[np.lexsort((values, labels))], 0)
    return np.where(sizes > 0, ordered[starts_of(sizes)[:-1] + sizes // 2], 0.0)
