"""Networks that links and biases cannot express, and the ways between networks and programs."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any, NoReturn, Self

import numpy as np
from scipy.sparse import csr_array

from necker.model.arrays import Floats, Integers
from necker.model.linking import MAX_WEIGHT, check_offset
from necker.model.network import Network
from necker.model.objective import Objective
from necker.model.program import Constraints, Products, Program
from necker.model.terms import Terms, numbers
from necker.model.variables import ranks, starts_of
from necker.wording import counted


def _refused(reason: str) -> Any:
    """A property that raises, so that no code can use the links and overlook the rest."""

    def refuse(network: "ProgramNetwork") -> NoReturn:
        raise ValueError(f"this network has {network.extras}, so {reason}")

    return property(refuse)


class ProgramNetwork(Network):
    """A network with constraints, integers, products of many units, or both bits and spins.

    `program` holds them all. A state has a whole number for each name, and infinite energy if it
    breaks a hard constraint. `vartype` is "spin" if all variables are spins, and else "binary".
    """

    graph = couplings = linear = offset = _refused("only anneal, infer and sample take it")
    weights = biases = _refused("weights and biases do not describe it")
    gaps = _refused("its gaps are not defined")

    def __init__(
        self, program: Program, objective: Objective | None = None, notes: Sequence[str] = ()
    ) -> None:
        check_numbers(program)
        self.program, self.names = program, program.names
        self.objective, self.notes = objective or Objective(), tuple(notes)
        self.vartype = "spin" if program.size and program.spins.all() else "binary"

    @classmethod
    def restating(cls, network: Network, program: Program) -> Self:
        """`program`, over the units of `network` and in its words: groups, labels and objective."""
        restated = cls(program, network.objective, network.notes)
        restated.groups, restated.variables = network.groups, network.variables
        restated.labels, restated.evidence = dict(network.labels), dict(network.evidence)
        return restated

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

    @property
    def is_pairwise(self) -> bool:
        """False: it has more than links and biases."""
        return False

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

    def with_input(self, inputs: Any) -> Self:
        """This network with the energy lowered by each input when its unit is on.

        For an integer, it is lowered by the input times the value.
        """
        added = numbers(self._by_unit(inputs) if isinstance(inputs, Mapping) else inputs, "inputs")
        if added.shape != (self.size,):
            raise ValueError(f"inputs must have {self.size} values; got shape {added.shape}")
        program = self.program
        added, costs = added / (1 + program.spins), program.costs.copy()
        costs[: self.size] -= added
        offset = program.offset - float(added[program.spins].sum())
        return self.restating(self, replace(program, costs=costs, offset=offset))

    def with_evidence(self, evidence: Mapping[Hashable, Any]) -> Self:
        """This network with a constraint for each value in `evidence`."""
        fixed, program = self.fixed(evidence, "the evidence"), self.program
        values, shape = np.array(list(fixed.values()), float), (len(fixed), len(program.costs))
        entries = np.ones(len(fixed)), np.array(list(fixed), np.int64), np.arange(len(fixed) + 1)
        labels = [f"the evidence on {self.names[place]!r}" for place in fixed]
        rows = hard_rows(csr_array(entries, shape), values, values, labels)
        network = self.restating(self, replace(program, constraints=stacked(program, [rows])))
        network.evidence = {**self.evidence, **evidence}
        return network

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


def network_of(
    program: Program, objective: Objective | None = None, notes: Sequence[str] = ()
) -> Network:
    """A plain network for an unconstrained quadratic in bits or in spins, or else a program's."""
    size, spins = program.size, bool(program.spins.any())
    alike = (program.lower == -spins) & (program.upper == 1) & (program.spins == spins)
    if len(program.constraints.lower) or not alike.all() or (program.products.degrees > 2).any():
        return ProgramNetwork(program, objective, notes)
    # Each factor is a + b x, with a = 1 and b = -1 if it is negated.
    factors, costs = program.products.factors.reshape(-1, 2).T, program.costs[size:]
    negated = factors < 0
    ends, slopes = np.where(negated, ~factors, factors), 1.0 - 2 * negated
    linear, offset = program.costs[:size].copy(), program.offset + costs[negated.all(axis=0)].sum()
    for side, other in (0, 1), (1, 0):
        np.add.at(linear, ends[side, negated[other]], (costs * slopes[side])[negated[other]])
    terms = Terms(linear, ends[0], ends[1], costs * slopes[0] * slopes[1], program.names)
    vartype: Any = "spin" if spins else "binary"
    return Network.from_terms(terms, vartype, offset, objective=objective, notes=notes)


def program_of(network: Network) -> Program:
    """The program over a network's units in which every state has the same energy.

    Links and finite entries of tables become products. Groups and forbidden entries become rows.
    """
    if isinstance(network, ProgramNetwork):
        return network.program
    graph, size = network.graph, network.size
    first, second = graph.owners(), graph.neighbours
    once = first < second
    factors = np.column_stack([first[once], second[once]]).astype(np.int64).ravel()
    degrees, costs = np.full(len(factors) // 2, 2), [network.linear, network.couplings[once]]
    offset, rows = network.offset, []
    if network.groups:
        rows.append(_group_rows(network))
    if network.factors:
        entries, literals = _table_literals(network)
        energies = network.factors.energies
        counts = np.bincount(entries, minlength=len(energies))
        priced = np.isfinite(energies) & (energies != 0)
        offset += energies[priced & (counts == 0)].sum()
        lone = (priced & (counts == 1))[entries]
        matrix, constants = _literal_sums(entries[lone], literals[lone], (len(energies), size))
        finite = np.where(priced, energies, 0)
        costs[0], offset = costs[0] + finite @ matrix, offset + finite @ constants
        several = priced & (counts > 1)
        factors = np.append(factors, literals[several[entries]])
        degrees = np.append(degrees, counts[several])
        costs.append(energies[several])
        rows.append(_forbidden_rows(network, entries, literals, counts))
    program = Program(
        network.names,
        np.full(size, network.off),
        np.ones(size, np.int64),
        np.full(size, network.vartype == "spin"),
        Products(starts_of(degrees), factors),
        np.concatenate(costs),
        float(offset),
        hard_rows(csr_array((0, size + len(degrees))), np.zeros(0), np.zeros(0), ()),
    )
    return replace(program, constraints=stacked(program, rows))


def hard_rows(
    matrix: csr_array, lower: Floats, upper: Floats, labels: Sequence[Hashable]
) -> Constraints:
    """Rows that must all hold."""
    count = len(lower)
    return Constraints(matrix, lower, upper, np.full(count, np.inf), np.zeros(count, bool), labels)


def stacked(program: Program, added: Sequence[Constraints]) -> Constraints:
    """A program's rows and then others, each of which may lack the program's last columns."""
    parts = [program.constraints, *added]
    matrices = [part.matrix for part in parts]
    entries = (
        np.concatenate([matrix.data for matrix in matrices], dtype=float),
        np.concatenate([matrix.indices for matrix in matrices]),
        starts_of(np.concatenate([np.diff(matrix.indptr) for matrix in matrices])),
    )
    matrix = csr_array(entries, (len(entries[2]) - 1, len(program.costs)))
    lower, upper, weights, squared = (
        np.concatenate([getattr(part, field) for part in parts])
        for field in ("lower", "upper", "weights", "squared")
    )
    labels = tuple(label for part in parts for label in part.labels)
    return Constraints(matrix, lower, upper, weights, squared, labels)


def check_numbers(program: Program) -> None:
    """Refuse a coefficient that is NaN or too large, or a limit that is NaN, by name."""
    rows, rule = program.constraints, f"it must be finite and at most {MAX_WEIGHT:g} in size"
    for column in np.flatnonzero(~(abs(program.costs) <= MAX_WEIGHT))[:1]:
        term = _column_name(program, column)
        raise ValueError(f"the coefficient of {term} is {program.costs[column]}; {rule}")
    check_offset(program.offset)
    for entry in np.flatnonzero(~(abs(rows.matrix.data) <= MAX_WEIGHT))[:1]:
        label = rows.labels[np.searchsorted(rows.matrix.indptr, entry, "right") - 1]
        term, value = _column_name(program, rows.matrix.indices[entry]), rows.matrix.data[entry]
        raise ValueError(f"the coefficient of {term} in constraint {label!r} is {value}; {rule}")
    for row in np.flatnonzero(np.isnan(rows.lower) | np.isnan(rows.upper))[:1]:
        raise ValueError(f"a limit of constraint {rows.labels[row]!r} is nan; it must be a number")


def _column_name(program: Program, column: int) -> str:
    factors, (starts, listed) = [column], program.products
    if (product := column - program.size) >= 0:
        factors = listed[starts[product] : starts[product + 1]].tolist()
    return " * ".join(repr(program.names[max(factor, ~factor)]) for factor in factors)


def _group_rows(network: Network) -> Constraints:
    counts = np.array([len(group.units) for group in network.groups])
    members = np.concatenate([sorted(group.units) for group in network.groups])
    entries = np.ones(len(members)), members, starts_of(counts)
    sums = 1.0 + network.off * (counts - 1)
    labels = [group.name for group in network.groups]
    return hard_rows(csr_array(entries, (len(counts), network.size)), sums, sums, labels)


def _table_literals(network: Network) -> tuple[Integers, Integers]:
    """For each variable of each entry of the tables: the entry, and the factor that selects it."""
    tables, variables = network.factors, network.variables
    owners = np.repeat(np.arange(len(tables)), tables.lengths)
    entries = np.repeat(np.arange(len(owners)), tables.arities[owners])
    places = tables.scope_starts[owners[entries]] + ranks(tables.arities[owners])
    variable, strides = tables.scopes[places], tables.strides(variables.sizes)[places]
    values = ranks(tables.lengths)[entries] // strides % variables.sizes[variable]
    at = variables.starts[variable] + values
    literals = variables.units[at]
    off = literals < 0
    literals[off] = ~variables.units[at[off] + 1]
    return entries, literals


def _literal_sums(
    rows: Integers, literals: Integers, shape: tuple[int, int]
) -> tuple[csr_array, Floats]:
    """Each row's sum of literals, as a matrix over the units and a constant."""
    negated = literals < 0
    matrix = csr_array((1.0 - 2 * negated, (rows, np.where(negated, ~literals, literals))), shape)
    return matrix, np.bincount(rows[negated], minlength=shape[0]).astype(float)


def _forbidden_rows(
    network: Network, entries: Integers, literals: Integers, counts: Integers
) -> Constraints:
    """For each infinite entry, a row that keeps its literals from being all true."""
    tables, names = network.factors, list(network.domains)
    banned = np.isinf(tables.energies)
    chosen, shape = banned[entries], (int(banned.sum()), network.size)
    matrix, constants = _literal_sums(
        (np.cumsum(banned) - 1)[entries[chosen]], literals[chosen], shape
    )
    scopes = np.split(tables.scopes, tables.scope_starts[1:-1])
    words = [f"the table over {[names[v] for v in scope]}" for scope in scopes]
    labels = [words[table] for table in np.repeat(np.arange(len(tables)), tables.lengths)[banned]]
    return hard_rows(matrix, np.full(shape[0], -np.inf), counts[banned] - 1 - constants, labels)


def _joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
