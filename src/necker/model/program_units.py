"""The variables of a program by name, and the checks on their values."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from necker.model.arrays import Integers
from necker.model.terms import numbers
from necker.model.units import Units
from necker.wording import counted

if TYPE_CHECKING:
    from necker.model.program import Program


class ProgramUnits(Units):
    """Bits, spins and integers, whose states have a whole number for each name."""

    program: "Program"

    def __repr__(self) -> str:
        return f"<Network of {_joined(self.parts())}>"

    def parts(self) -> list[str]:
        """In words, the numbers of each kind of variable, of products and of constraints."""
        program, integers = self.program, int(self.integers.sum())
        spins = int(program.spins.sum())
        counts = {
            "binary unit": self.size - spins - integers,
            "spin unit": spins,
            "integer": integers,
            "product": len(program.products.degrees),
            "constraint": len(program.constraints.lower),
        }
        return [counted(count, noun) for noun, count in counts.items() if count] or ["0 units"]

    @property
    def extras(self) -> str:
        """In words, what it has beyond links and biases."""
        program = self.program
        kinds = {
            "constraints": len(program.constraints.lower) > 0,
            "integers": self.integers.any(),
            "products of more than two units": (program.products.degrees > 2).any(),
            "a mixture of bits and spins": 0 < program.spins.sum() < self.size,
        }
        return _joined([kind for kind, present in kinds.items() if present] or ["a polynomial"])

    @cached_property
    def integers(self) -> np.ndarray:
        """Whether each variable is neither a bit nor a spin."""
        program = self.program
        return ~program.spins & ((program.lower < 0) | (program.upper > 1))

    @cached_property
    def domains(self) -> dict[Hashable, Any]:
        """The values of each variable, by its name."""
        program = self.program
        lower = np.where(self.integers, program.lower, 0 - program.spins)
        upper = np.where(self.integers, program.upper, 1)
        ends = lower.tolist(), (upper + 1).tolist(), (1 + program.spins).tolist()
        entries: list[tuple[Hashable, Any]] = [
            (name, self.labels.get(name, range(*steps)))
            for name, *steps in zip(self.names, *ends, strict=True)
        ]
        for group in self.groups:
            for unit in group.units:
                entries[unit] = group.name, group.labels
        return dict(entries)

    def fixed(self, given: Mapping[Hashable, Any] | None, label: str = "given") -> dict[int, int]:
        """The value that `given` sets for each position. A group's value sets all its units."""
        if given is None:
            return {}
        if not isinstance(given, Mapping):
            raise ValueError(f"{label} must be a dict from units to values; got {given!r}")
        program = self.program
        worded = {x: given[x] for x in given if x in self.labels or self.group(x) is not None}
        values = {unit: 1 if on else self.off for unit, on in self._settings(worded, label).items()}
        for name, value in given.items():
            if name in worded:
                continue
            place = self.index(name)
            if isinstance(value, bool | np.bool_):
                value = -1 if program.spins[place] and not value else int(value)
            if not isinstance(value, Real) or not self._allows(np.float64(value), place):
                raise self._wrong_value(label, place, value)
            if values.setdefault(place, int(value)) != value:  # type: ignore[call-overload]
                raise ValueError(f"{label} sets unit {name!r} both on and off")
        return values

    def checked(self, states: Any, label: str = "states") -> Integers:
        """A state or rows of states as an array, if every value is one that its variable has.

        A state is a sequence in the order of `names`, or a dict from names to values.
        """
        if isinstance(states, Mapping):
            fixed = self.fixed(states, label)
            if missing := [i for i in range(self.size) if i not in fixed]:
                raise ValueError(f"{label} has no value for unit {self.names[missing[0]]!r}")
            return np.array([fixed[i] for i in range(self.size)], np.int64)
        if isinstance(states, list | tuple) and states and isinstance(states[0], Mapping):
            return np.array([self.checked(state, label) for state in states])
        given = np.asarray(states)
        if given.shape[-1:] != (self.size,):
            raise ValueError(
                f"{label} must have {self.size} values to a state; got shape {given.shape}"
            )
        values = numbers(given, label)
        if given.dtype == bool:
            values = np.where(self.program.spins, 2 * values - 1, values)
        for place in np.argwhere(~self._allows(values, slice(None)))[:1]:
            raise self._wrong_value(label, place[-1], given.item(tuple(place)))
        return values.astype(np.int64)

    def energy(self, states: Any) -> Any:
        """The energy of one state, or an array of the energies of rows of `states`."""
        values = self.checked(states)
        rows = values.reshape(int(np.prod(values.shape[:-1])), self.size)
        energies = self.program.energy(rows)
        return energies.reshape(values.shape[:-1]) if values.ndim > 1 else energies.item()

    def named(self, state: Any) -> dict[Hashable, Hashable]:
        """One state as a dict from each variable's name to its value."""
        values = self.checked(state, "state")
        if self.groups or self.labels:
            return super().named(values)
        if values.ndim != 1:
            raise ValueError(f"state must be one state; got shape {values.shape}")
        return dict(zip(self.names, values.tolist(), strict=True))

    def clamps(self, given: Mapping[Hashable, Any] | None) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the units that `given` fixes, and whether each is on."""
        self._check_two_valued()
        fixed = self.fixed(given)
        return np.array(list(fixed), np.intp), np.array(list(fixed.values())) > 0

    def to_bits(self, states: Any, label: str = "states") -> np.ndarray:
        """Check states, and return where they are on. Integers are refused."""
        self._check_two_valued()
        return self.checked(states, label) > 0

    def from_bits(self, bits: np.ndarray) -> np.ndarray:
        """Write true and false as each unit's values. Integers are refused."""
        self._check_two_valued()
        return np.where(bits, 1, 0 - self.program.spins).astype(np.int8)

    def _allows(self, values: Any, places: Any) -> Any:
        program = self.program
        inside = (program.lower[places] <= values) & (values <= program.upper[places])
        return inside & (values == np.floor(values)) & ~(program.spins[places] & (values == 0))

    def _wrong_value(self, label: str, place: int, value: Any) -> ValueError:
        least, most = self.program.lower[place], self.program.upper[place]
        values = f"the whole numbers from {least} to {most}"
        if not self.integers[place] and least < most:
            values = f"{least} and {most}"
        return ValueError(
            f"{label} sets unit {self.names[place]!r} to {value!r}; its values are {values}"
        )

    def _check_two_valued(self) -> None:
        for place in np.flatnonzero(self.integers)[:1]:
            raise ValueError(f"{self.names[place]!r} is an integer, which is neither on nor off")


def _joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
