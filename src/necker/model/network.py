"""A network of two-valued units and its energy, in the convention its author chose."""

from collections.abc import Hashable, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from necker.compiling import kernel
from necker.model.graph import Floats, Graph, Indices, check_size, link_up
from necker.model.objective import Objective
from necker.model.terms import Terms, gather, symmetric_half

Vartype = Literal["binary", "spin"]
Bits = NDArray[np.bool_]

# Squares of sums of weights must stay finite.
MAX_WEIGHT = 1e140


class Network:
    """Units that are on or off, and an energy that is low where they fit together.

    `Network(weights, biases)` is the form of Hinton & Sejnowski (1983), Eq 1: units are 0 or 1,
    and E = -s'Ws/2 - b's with W symmetric and zero on the diagonal. `from_ising` and `from_qubo`
    take the other usual forms. Matrices are NumPy arrays, SciPy sparse matrices or dicts keyed by
    pairs of names; a dict for `weights` need list each link only once.

    >>> pair = Network([[0, 4], [4, 0]], [-2, -2])
    >>> pair.energy([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist()
    [0.0, 2.0, 2.0, 0.0]

    Whatever the form, a network holds E = offset + sum of linear[i] v[i] + sum over links of
    couplings[ij] v[i] v[j], where v is 0 or 1 for `vartype` "binary" and -1 or +1 for "spin".

    Attributes
    ----------
    names : the units' names, in the order of every array of states
    objective : how an energy converts to the problem's own value, such as a cut
    notes : how a file was read, for a network that came from one
    """

    graph: Graph
    couplings: Floats
    linear: Floats
    offset: float
    vartype: Vartype
    names: Sequence[Hashable]
    objective: Objective
    notes: tuple[str, ...]

    def __init__(self, weights: Any, biases: Any = None) -> None:
        terms = gather(weights, "weights", biases, "biases")
        half = symmetric_half(terms, listed_once=isinstance(weights, Mapping))
        terms = Terms(0 - half.linear, half.first, half.second, -half.values, half.names)
        self._build(terms, "binary", 0.0, Objective(), ())

    @classmethod
    def from_ising(cls, h: Any, J: Any, offset: float = 0.0) -> Self:
        """Units of -1 or +1 with E = sum of h[i] s[i] + sum of J[i, j] s[i] s[j] + offset.

        Every entry of J counts once, so one on the diagonal adds a constant.

        >>> Network.from_ising({"z": 1, "a": -1}, {("z", "a"): 0.5}).energy([-1, 1])
        -2.5
        """
        return cls.from_terms(gather(J, "J", h, "h"), "spin", offset)

    @classmethod
    def from_qubo(cls, Q: Any, offset: float = 0.0) -> Self:
        """Units of 0 or 1 with E = x'Qx + offset. Every entry of Q counts once.

        >>> Network.from_qubo([[-1, 3], [0, -1]]).energy([1, 1])
        1.0
        """
        return cls.from_terms(gather(Q, "Q"), "binary", offset)

    @classmethod
    def from_terms(
        cls,
        terms: Terms,
        vartype: Vartype,
        offset: float = 0.0,
        *,
        objective: Objective | None = None,
        notes: Sequence[str] = (),
    ) -> Self:
        """Build from lists of terms, each of which counts once; repeated pairs add up."""
        network = cls.__new__(cls)
        network._build(terms, vartype, offset, objective or Objective(), tuple(notes))
        return network

    def _build(
        self,
        terms: Terms,
        vartype: Vartype,
        offset: float,
        objective: Objective,
        notes: tuple[str, ...],
    ) -> None:
        _check_terms(terms, offset)
        size, linear = len(terms.linear), np.array(terms.linear, np.float64)
        loops = terms.first == terms.second
        if vartype == "spin":
            offset += terms.values[loops].sum()
        else:
            np.add.at(linear, terms.first[loops], terms.values[loops])
        linear.flags.writeable = False
        self.graph, self.couplings = link_up(size, terms.first, terms.second, terms.values)
        self.linear, self.offset, self.vartype = linear, float(offset), vartype
        self.names, self.objective, self.notes = terms.names, objective, notes

    @property
    def size(self) -> int:
        """The number of units."""
        return self.graph.size

    def __repr__(self) -> str:
        return f"<Network of {self.size:,} {self.vartype} units and {self.graph.links:,} links>"

    @cached_property
    def link_weights(self) -> Floats:
        """The paper's weights between 0/1 units, aligned with `graph.neighbours`."""
        return _read_only(self.couplings * (-4.0 if self.vartype == "spin" else -1.0))

    @property
    def weights(self) -> Any:
        """The paper's symmetric matrix W, as a SciPy sparse array."""
        from scipy.sparse import csr_array

        parts = self.link_weights, self.graph.neighbours, self.graph.starts
        return csr_array(parts, shape=(self.size, self.size), copy=True)

    @cached_property
    def biases(self) -> Floats:
        """The paper's biases b: each unit's input less its threshold."""
        if self.vartype == "spin":
            return _read_only(2 * (self.graph.totals(self.couplings) - self.linear))
        return _read_only(0 - self.linear)

    def energy(self, states: ArrayLike) -> Any:
        """The energy of one state, or an array of the energies of rows of states."""
        bits = self.to_bits(states)
        rows = self.from_bits(bits.reshape(int(np.prod(bits.shape[:-1])), self.size))
        energies = np.empty(len(rows))
        graph = self.graph
        _energies(graph.starts, graph.neighbours, self.couplings, self.linear, rows, energies)
        energies += self.offset
        return float(energies[0]) if bits.ndim == 1 else energies.reshape(bits.shape[:-1])

    def value(self, states: ArrayLike) -> Any:
        """Like `energy`, but in the problem's own sense: for a max-cut file, the cut."""
        return self.objective.value(self.energy(states))

    def gaps(self, states: ArrayLike) -> Floats:
        """For each unit, the energy with it off less the energy with it on (Eq 2).

        >>> Network([[0, 4], [4, 0]], [-2, -2]).gaps([1, 0]).tolist()
        [-2.0, 2.0]
        """
        bits = self.to_bits(states)
        rows = bits.reshape(int(np.prod(bits.shape[:-1])), self.size)
        return (self.weights @ rows.T).T.reshape(bits.shape) + self.biases

    def from_bits(self, bits: NDArray) -> NDArray[np.int8]:
        """Write true and false as this network's values: 1 and 0, or +1 and -1."""
        states = np.array(bits, np.int8, order="C")
        return 2 * states - 1 if self.vartype == "spin" else states

    def to_bits(self, states: Any, label: str = "states") -> Bits:
        """Check states in this network's values, and return where they are on.

        A state is a sequence in the order of `names`, or a dict from names to values.
        """
        if isinstance(states, Mapping):
            by_unit = {self.index(name): value for name, value in states.items()}
            if missing := [i for i in range(self.size) if i not in by_unit]:
                raise ValueError(f"{label} has no value for unit {self.names[missing[0]]!r}")
            states = [by_unit[i] for i in range(self.size)]
        elif isinstance(states, list | tuple) and states and isinstance(states[0], Mapping):
            return np.array([self.to_bits(state, label) for state in states])
        values = np.asarray(states)
        if values.shape[-1:] != (self.size,):
            raise ValueError(
                f"{label} must have {self.size} values to a state; got shape {values.shape}"
            )
        return self._on(values, self.names, label)

    def _on(self, values: NDArray, names: Sequence[Hashable], label: str) -> Bits:
        """Where `values`, whose last axis runs over `names`, are on."""
        if values.dtype == bool:
            return values.copy()
        off = -1 if self.vartype == "spin" else 0
        on = values == 1
        wrong = ~on & (values != off)
        if wrong.any():
            place = tuple(np.argwhere(wrong)[0])
            raise ValueError(
                f"{label} sets unit {names[place[-1]]!r} to {values.item(place)!r}; "
                f"its values are {off} and 1"
            )
        return on

    def clamps(self, given: Mapping[Hashable, Any] | None) -> tuple[NDArray[np.intp], Bits]:
        """The positions of the units that `given` fixes, and whether each is on."""
        if given is not None and not isinstance(given, Mapping):
            raise ValueError(f"given must be a dict from units to values; got {given!r}")
        units = np.array([self.index(name) for name in given or ()], np.intp)
        on = np.empty(len(units), bool)
        for k, (name, value) in enumerate((given or {}).items()):
            if np.ndim(value):
                raise ValueError(f"given sets unit {name!r} to {value!r}; it takes one value")
            on[k] = self._on(np.array([value]), [name], "given")[0]
        return units, on

    def index(self, name: Hashable) -> int:
        """The position of the unit called `name`."""
        if isinstance(self.names, range):
            if isinstance(name, int | np.integer) and int(name) in self.names:
                return self.names.index(int(name))
            hint = f"the units are the integers {self.names.start} to {self.names.stop - 1}"
        elif name in self._places:
            return self._places[name]
        else:
            spelled = {str(known): known for known in self.names}
            near = get_close_matches(str(name), spelled, cutoff=0)
            hint = "the nearest are " + ", ".join(repr(spelled[known]) for known in near)
        raise ValueError(f"there is no unit {name!r}; {hint if self.size else 'there are none'}")

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {name: i for i, name in enumerate(self.names)}


def _read_only(array: Floats) -> Floats:
    array.flags.writeable = False
    return array


def _check_terms(terms: Terms, offset: float) -> None:
    size = len(terms.linear)
    check_size(size, len(terms.values))
    if len(terms.names) != size or not len(terms.first) == len(terms.second) == len(terms.values):
        raise ValueError("terms need a name for each unit and two ends for each value")
    for ends in (terms.first, terms.second):
        if len(ends) and not 0 <= ends.min() <= ends.max() < size:
            raise ValueError(f"a link leads outside the units 0 to {size - 1}")
    rule = f"it must be finite and at most {MAX_WEIGHT:g} in size"
    if not abs(offset) <= MAX_WEIGHT:
        raise ValueError(f"the offset is {offset}; {rule}")
    for i in np.flatnonzero(~(abs(terms.linear) <= MAX_WEIGHT))[:1]:
        raise ValueError(f"the bias of unit {terms.names[i]!r} is {terms.linear[i]}; {rule}")
    for k in np.flatnonzero(~(abs(terms.values) <= MAX_WEIGHT))[:1]:
        pair = terms.names[terms.first[k]], terms.names[terms.second[k]]
        raise ValueError(f"the weight at {pair!r} is {terms.values[k]}; {rule}")


@kernel
def _energies(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    linear: Floats,
    states: NDArray[np.int8],
    energies: Floats,
) -> None:
    for row in range(len(states)):
        total = 0.0
        for i in range(len(linear)):
            field = linear[i]
            for k in range(starts[i], starts[i + 1]):
                if neighbours[k] > i:
                    break
                field += couplings[k] * states[row, neighbours[k]]
            total += field * states[row, i]
        energies[row] = total
