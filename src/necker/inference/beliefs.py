"""What `infer` and `sample` return."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Floats, Integers
from necker.model.network import Network
from necker.wording import counted, shortened

MethodName = Literal["exact", "sampling"]
PRINTED_ROWS = 30
# An event unseen in n draws may have a probability of 3 / n (the rule of three). That counts as two
# standard errors, so one is `UNSEEN` / n.
UNSEEN = 1.5


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """log Z, mean energy and mean magnetisation at rising temperatures, with standard errors.

    Attributes
    ----------
    temperatures : the one asked for, and then higher ones
    log_z, energies, magnetisations : at each of them, as in `Beliefs`
    absolute_magnetisations : after tempering, the mean size of the magnetisation of the free
        units, counted as spins
    log_z_errors, energy_errors, magnetisation_errors, absolute_magnetisation_errors : their errors
    """

    temperatures: Floats
    log_z: Floats
    log_z_errors: Floats
    energies: Floats
    energy_errors: Floats
    magnetisations: Floats
    magnetisation_errors: Floats
    absolute_magnetisations: Floats | None = None
    absolute_magnetisation_errors: Floats | None = None

    def __repr__(self) -> str:
        first, last = self.temperatures[[0, -1]]
        return f"<Curve at {len(self.temperatures)} temperatures, from {first:.4g} to {last:.4g}>"


@dataclass(frozen=True, eq=False, repr=False)
class Pairs:
    """Probabilities of pairs of units.

    Attributes
    ----------
    units : a row for each pair, with the positions of its two units
    both_on, errors : the probability that both are on, and its standard error
    """

    units: Integers
    both_on: Floats
    errors: Floats

    def __repr__(self) -> str:
        worst = self.errors.max(initial=0)
        return f"<{counted(len(self.units), 'pair')}, with errors up to {worst:.2g}>"


@dataclass(frozen=True, eq=False, repr=False)
class Mixing:
    """Why a run of sampling is trusted, or is not.

    Attributes
    ----------
    checks : named figures, such as R-hat and effective draws
    sweeps, energies : for one chain of each superchain, a row of its energy at the temperature
        asked for, after each number of sweeps; empty after importance sampling
    """

    checks: Mapping[str, float] = field(default_factory=dict)
    sweeps: NDArray = field(default_factory=lambda: np.zeros(0))
    energies: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    def __repr__(self) -> str:
        figures = (f"{name} {round(value, 3):,.10g}" for name, value in self.checks.items())
        return f"<Mixing: {', '.join(figures) or 'no checks yet'}>"


@dataclass(frozen=True, eq=False, repr=False)
class Beliefs:
    """The answer of `infer`. Errors are standard errors, and zero for an exact answer.

    `beliefs[name]` is the probability that a unit is on, or for a variable with labelled values a
    dict of their probabilities.

    Attributes
    ----------
    network, temperature : the question
    method : "exact" or "sampling"
    marginals : for each unit, the probability that it is on (1, or +1)
    log_z : the natural logarithm of the sum of exp(-E/T) over the states that fit the evidence
    energy : the mean energy
    magnetisation : the mean value of a unit: from -1 to 1 for spins, and from 0 to 1 otherwise
    errors, log_z_error, energy_error, magnetisation_error : the errors of those four
    pairs, curve : present when asked for; sampling always gives the temperatures that it visited
    mixing : present after sampling
    complements : after exact inference, 1 - marginals without the rounding of a subtraction
    """

    network: Network
    method: MethodName
    temperature: float
    marginals: Floats
    errors: Floats
    log_z: float
    log_z_error: float
    energy: float
    energy_error: float
    magnetisation: float
    magnetisation_error: float
    pairs: Pairs | None = None
    curve: Curve | None = None
    mixing: Mixing | None = None
    complements: Floats | None = None

    def __getitem__(self, name: Hashable) -> Any:
        network = self.network
        if name in network.labels or network.group(name):
            return self.by_name[name]
        return float(self.marginals[network.index(name)])

    @cached_property
    def by_name(self) -> dict[Hashable, dict[Hashable, float]]:
        """For each variable, the probability of each of its values."""
        named: dict[Hashable, dict[Hashable, float]] = {}
        for name, label, probability, _ in self.rows(every_value=True):
            named.setdefault(name, {})[label] = probability
        return named

    def rows(self, every_value: bool = False) -> Iterator[tuple[Hashable, Hashable, float, float]]:
        """(variable, value, probability, error) for each unit; with `every_value`, for off too."""
        variables = self.network.variables
        probabilities = variables.by_value(self.marginals)
        if self.complements is not None:
            off = np.flatnonzero(variables.units < 0)
            probabilities[off] = self.complements[variables.units[off + 1]]
        errors = abs(variables.by_value(self.errors, 0.0))
        values = ((name, x) for name, labels in self.network.domains.items() for x in labels)
        for k, (name, label) in enumerate(values):
            if every_value or variables.units[k] >= 0:
                yield name, label, float(probabilities[k]), float(errors[k])

    def both(self, first: Hashable, second: Hashable) -> float:
        """The probability that the units `first` and `second` are both on, if it was asked for."""
        wanted = sorted([self.network.index(first), self.network.index(second)])
        if self.pairs is not None:
            for k in np.flatnonzero((np.sort(self.pairs.units) == wanted).all(axis=1))[:1]:
                return float(self.pairs.both_on[k])
        raise ValueError(f"ask for this pair first: infer(..., pairs=[{(first, second)!r}])")

    def __repr__(self) -> str:
        def figure(value: float, error: float, form: str) -> str:
            return f"{value:{form}}" + (f" +- {error:.2g}" if self.method != "exact" else "")

        rows = list(islice(self.rows(), PRINTED_ROWS))
        events = [f"P({shortened(name)} = {shortened(label)})" for name, label, _, _ in rows]
        width = max(map(len, events), default=0)
        lines = [
            f"Beliefs ({self.method}, temperature {self.temperature:g}): "
            f"log Z {figure(round(self.log_z, 12) + 0.0, self.log_z_error, '.8g')}, "
            f"mean energy {figure(self.energy, self.energy_error, '.6g')}"
        ]
        for event, (_, _, probability, error) in zip(events, rows, strict=True):
            lines.append(f"  {event:{width}}  {figure(probability, error, '.4f')}")
        if self.network.size > len(rows):
            lines.append(f"  and {self.network.size - len(rows):,} more")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class Draws:
    """The answer of `sample`: a row of `states` in the network's own values for each draw.

    `draws[name]` is one variable's value in every draw.

    Attributes
    ----------
    network, temperature : the question
    method : "exact" or "sampling"
    states, energies : a row, and its energy, for each draw
    mixing : present after sampling
    """

    network: Network
    method: MethodName
    temperature: float
    states: NDArray[np.int8]
    energies: Floats
    mixing: Mixing | None = None

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, name: Hashable) -> NDArray:
        if group := self.network.group(name):
            return _array(group.labels)[self.states[:, group.units].argmax(axis=1)]
        column = self.states[:, self.network.index(name)]
        labels = self.network.labels.get(name)
        return _array(labels)[(column > 0).astype(int)] if labels else column

    def __repr__(self) -> str:
        mean = f", mean energy {self.energies.mean():.6g}" if len(self) else ""
        about = f"{self.method}, temperature {self.temperature:g}{mean}"
        return f"<{counted(len(self), 'draw')} of {counted(self.network.size, 'unit')} ({about})>"


def in_units(draws: Draws) -> Draws:
    """The same draws with a group of units in place of each integer."""
    source: Any = draws.network
    if not hasattr(source, "program") or not source.integers.any():
        return draws
    from necker.model.tabulation import Tabulation

    tables = Tabulation(source)
    return replace(draws, network=tables.network, states=tables.bits(draws.states))


def _array(labels: tuple[Hashable, ...]) -> NDArray:
    """Labels as an array; NumPy left alone would spell out mixed types and unpack tuples."""
    alike = len(set(map(type, labels))) == 1 and np.isscalar(labels[0])
    return np.array(labels) if alike else np.fromiter(labels, object)
