"""Variables: lone two-valued units, and one-hot groups, of whose units exactly one is on."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain, islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Integers


@dataclass(frozen=True)
class Group:
    """A variable with k values: it has the value `labels[x]` when unit `units[x]` is on."""

    name: Hashable
    units: tuple[int, ...]
    labels: tuple[Hashable, ...]


@dataclass(frozen=True, eq=False)
class Variables:
    """Every variable of a network as flat arrays, in the order of their first units.

    Variable v has the values 0 to `sizes[v] - 1`. At value x, unit `units[starts[v] + x]` is on
    and its other units are off. A lone unit has two values, and -1 stands at its value 0.
    Unit i belongs to variable `of_unit[i]`, and is on at the value `value_of_unit[i]`.
    """

    sizes: Integers
    starts: Integers
    units: Integers
    of_unit: Integers
    value_of_unit: Integers

    @classmethod
    def of(cls, size: int, groups: Sequence[Group] = ()) -> Self:
        """The variables of `size` units, some of which lie in `groups`."""
        of_unit, value_of_unit = np.arange(size), np.ones(size, np.int64)
        sizes = np.full(size, 2)
        if groups:
            counts = np.array([len(group.units) for group in groups])
            members = np.fromiter(chain.from_iterable(group.units for group in groups), np.int64)
            firsts = np.minimum.reduceat(members, starts_of(counts)[:-1])
            of_unit[members], value_of_unit[members] = np.repeat(firsts, counts), ranks(counts)
            sizes[firsts] = counts
            is_first = of_unit == np.arange(size)
            sizes, of_unit = sizes[is_first], (np.cumsum(is_first) - 1)[of_unit]
        starts = starts_of(sizes)
        units = np.full(starts[-1], -1)
        units[starts[of_unit] + value_of_unit] = np.arange(size)
        return cls(sizes, starts, units, of_unit, value_of_unit)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def lone(self) -> NDArray[np.bool_]:
        """Whether each variable is a lone unit rather than a group."""
        return self.units[self.starts[:-1]] < 0

    def to_bits(self, values: NDArray) -> NDArray[np.bool_]:
        """Which units are on, for rows that hold the value of each variable."""
        return values[..., self.of_unit] == self.value_of_unit

    def from_bits(self, bits: NDArray[np.bool_]) -> Integers:
        """The value of each variable; -1 for a group that has not exactly one unit on."""
        if self.lone.all():
            return bits.astype(np.int64)
        on = bits[..., self.units]
        first = self.starts[:-1]
        on[..., first[self.lone]] = ~on[..., first[self.lone] + 1]
        counts = np.add.reduceat(on, first, axis=-1, dtype=np.int64)
        return np.where(counts == 1, np.add.reduceat(on * ranks(self.sizes), first, axis=-1), -1)

    def by_value(self, marginals: NDArray, total: float = 1.0) -> NDArray:
        """Lay out a number for each unit like `units`; off gets `total` less the number for on."""
        spread = marginals[self.units]
        off = np.flatnonzero(self.units < 0)
        spread[off] = total - spread[off + 1]
        return spread


def starts_of(counts: NDArray) -> Integers:
    """Where runs of these lengths start when laid end to end, and where the last one ends."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def ranks(counts: NDArray) -> Integers:
    """Count from zero within each run.

    >>> ranks(np.array([2, 0, 3])).tolist()
    [0, 1, 0, 1, 2]
    """
    starts = starts_of(counts)
    return np.arange(starts[-1]) - np.repeat(starts[:-1], counts)


def nearest(wanted: Hashable, known: Iterable[Hashable]) -> str:
    """The three known names that look most like `wanted`, for an error message."""
    # Comparing takes some 20 microseconds a name, and an error must come at once.
    spelled = {str(name).casefold(): name for name in islice(known, 50_000)}
    near = get_close_matches(str(wanted).casefold(), spelled, cutoff=0)
    return ", ".join(repr(spelled[name]) for name in near)


def value_index(name: Hashable, labels: Sequence[Hashable], value: Any, source: str) -> int:
    """The position of `value` among the `labels` of the variable `name`."""
    if isinstance(value, Hashable) and value in labels:
        return labels.index(value)
    if len(labels) > 12:
        hint = f"the nearest of its {len(labels)} values are {nearest(str(value), labels)}"
    else:
        hint = "its values are " + ", ".join(map(repr, labels))
    raise ValueError(f"{source} sets {name!r} to {value!r}; {hint}")


def gather_groups(groups: Any, names: Sequence[Hashable]) -> tuple[Group, ...]:
    """Read `groups=`: a dict from names to members, or a list of members.

    Members are a list of units, which then label their own values, or a dict from labels to units.
    """
    if groups is None:
        return ()
    if not isinstance(groups, Mapping):
        groups = {f"group {k}": members for k, members in enumerate(groups)}
    places = {name: i for i, name in enumerate(names)}
    group_of: dict[Hashable, Hashable] = {}
    gathered = []
    for name, members in groups.items():
        if name in places:
            raise ValueError(f"group {name!r} has the name of a unit; give it another")
        if isinstance(members, str) or not isinstance(members, Iterable):
            raise ValueError(f"group {name!r} must be a list of units; got {members!r}")
        labels = tuple(members.tolist() if isinstance(members, np.ndarray) else members)
        units = tuple(members.values()) if isinstance(members, Mapping) else labels
        if not units:
            raise ValueError(f"group {name!r} has no units, but one must be on")
        for unit in units:
            if not isinstance(unit, Hashable) or unit not in places:
                near = nearest(str(unit), names)
                raise ValueError(f"group {name!r} holds {unit!r}, no unit; the nearest are {near}")
            if unit in group_of:
                raise ValueError(
                    f"unit {unit!r} stands in {group_of[unit]!r} and again in {name!r}"
                )
            group_of[unit] = name
        gathered.append(Group(name, tuple(places[unit] for unit in units), labels))
    return tuple(gathered)
