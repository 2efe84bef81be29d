"""Build a network from what is known about named hypotheses, by Bayes' rule."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from necker.inference.beliefs import Beliefs
from necker.inference.maximum_entropy import ROUNDING, NamedTable, fit_tables
from necker.model.arrays import Floats
from necker.model.factors import Factors, check_weights, energies_of, value_labels
from necker.model.mosaic import Estimate, Mosaic
from necker.model.network import Network
from necker.model.terms import numbers
from necker.model.variables import nearest, value_index
from necker.wording import counted

TRUTH = (False, True)
MOST_CELLS = 10_000_000


class Hypotheses:
    """Statements about hypotheses, from which `network()` finds the weights.

    A table has an axis for each name, in the order given; false comes before true. Priors, joint
    tables and cues hold exactly together. Links, factors and evidence then move them.

    >>> model = Hypotheses()
    >>> model.add("rain", prior=0.4)
    >>> model.cue("wet", of="rain", if_true=0.75, if_false=1 / 3)
    >>> from necker import infer
    >>> round(infer(model.network(), given={"wet": True})["rain"], 6)
    0.6
    """

    def __init__(self) -> None:
        self._values: dict[Hashable, tuple[Hashable, ...]] = {}
        self._mosaics: dict[Hashable, Mosaic] = {}
        self._cues: set[Hashable] = set()
        self._stated: list[NamedTable] = []
        self._energies: list[NamedTable] = []
        self._observed: dict[Hashable, Any] = {}

    def __repr__(self) -> str:
        tilings = sum(mosaic.tilings for mosaic in self._mosaics.values())
        names = [*self._values, *self._mosaics]
        tables = len(self._stated) + len(self._energies)
        return (
            f"<Hypotheses: {counted(len(names) - tilings, 'variable')}, {counted(tables, 'table')}>"
        )

    def add(self, name: Hashable, prior: Any = None, *, values: Any = None) -> None:
        """A new hypothesis `name`, and the `prior` probability that it is true (Eq 5).

        For one with several values, give a dict from values to probabilities, or just `values`.
        """
        label = f"the prior of {name!r}"
        if isinstance(prior, Mapping):
            if values is not None:
                raise ValueError(f"{name!r} takes a dict as its prior, or values, but not both")
            values, prior = list(prior), list(prior.values())
        elif prior is not None and values is None:
            prior = [1 - _probability(prior, label), prior]
        labels = self._new(name, values)
        if prior is not None:
            table = _summing_to_one(_table(prior, (len(labels),), label), label)
            self._stated.append(((name,), table))
        self._values[name] = labels

    def joint(self, names: Sequence[Hashable], table: Any) -> None:
        """How often each combination of `names` occurs: a `table` of shares or counts (Eq 6).

        Names not met before become true-or-false hypotheses. A zero forbids its combination.
        """
        scope = _scope(names)
        if cues := self._cues.intersection(scope):
            raise ValueError(f"{cues.pop()!r} is a cue, so its probabilities are already stated")
        new = {name: self._new(name, None) for name in scope if name not in self._values}
        shape = tuple(len(new.get(name) or self._values[name]) for name in scope)
        counts = _table(table, shape, f"the table over {list(scope)}")
        self._values.update(new)
        self._stated.append((scope, counts / counts.sum()))

    def cue(
        self,
        name: Hashable,
        of: Any,
        if_true: float | None = None,
        if_false: float | None = None,
        *,
        table: Any = None,
        values: Any = None,
    ) -> None:
        """A new hypothesis `name`, and its probability `if_true` and `if_false` of its cause `of`.

        For a list of causes, or one with many values, `table` holds the probability for each
        combination. With `values`, the table has one more axis, over the cue's own values.
        """
        causes, labels, label = _scope(of), self._new(name, values), f"the cue {name!r}"
        if (if_true is None, if_false is None) != (table is not None,) * 2:
            raise ValueError(f"{label} needs if_true and if_false, or else a table")
        if table is None:
            self._check_truth(causes, f"{label} needs a table")
            table = [_probability(p, f"a probability of {label}") for p in (if_false, if_true)]
        shape = self._shape(causes)
        if values is None:
            true = _table(table, shape, f"the table of {label}", some=False)
            _probability(float(true.max()), f"a probability of {label}")
            table = np.stack([1 - true, true], axis=-1)
        table = _table(table, (*shape, len(labels)), f"the table of {label}")
        self._energies.append(((*causes, name), energies_of(_summing_to_one(table, label))))
        self._values[name] = labels
        self._cues.add(name)

    def link(self, first: Hashable, second: Hashable, ratio: float) -> None:
        """If `first` or `second` is true, the other's odds are multiplied by `ratio` (Eq 5).

        Being false has no effect. A ratio of zero forbids both being true.
        """
        scope = _scope([first, second])
        self._check_truth(scope, "a link needs true-or-false hypotheses")
        both = _table(ratio, (), f"the ratio between {first!r} and {second!r}", some=False)
        self.factor(scope, [[1, 1], [1, both]])

    def factor(self, names: Sequence[Hashable], table: Any) -> None:
        """Multiply the weight of each combination of `names` by its entry in `table`."""
        scope = _scope(names)
        weights = _table(table, self._shape(scope), f"the factor over {list(scope)}")
        self._energies.append((scope, energies_of(weights)))

    def soft_evidence(self, name: Hashable, ratio: Any) -> None:
        """Data that are `ratio` times as likely if `name` is true (the input eta of Eq 5).

        For a hypothesis with several values, a dict gives the likelihood of the data under each.
        """
        label = f"the soft evidence for {name!r}"
        self._shape((name,))
        labels = self._values[name]
        if isinstance(ratio, Mapping):
            places = {value_index(name, labels, x, "soft evidence"): p for x, p in ratio.items()}
            if missing := [x for k, x in enumerate(labels) if k not in places]:
                raise ValueError(f"{label} has no likelihood for {missing[0]!r}")
            self.factor([name], [places[k] for k in range(len(labels))])
        else:
            self._check_truth((name,), f"{label} must be a dict from values to likelihoods")
            self.factor([name], [1, _table(ratio, (), label, some=False)])

    def observe(self, name: Hashable, value: Any) -> None:
        """Fix the `value` of the hypothesis or quantity `name`, for every question."""
        if mosaic := self._mosaics.get(name):
            tiles = mosaic.locate(value).reshape(mosaic.tilings).tolist()
            self._observed.update(zip(self._tilings(name), tiles, strict=True))
        else:
            self._shape((name,))
            value_index(name, self._values[name], value, "the evidence")
            self._observed[name] = value

    def quantity(
        self, name: Hashable, mosaic: Mosaic, density: Callable | None = None, of: Any = ()
    ) -> None:
        """A continuous value `name`, coded by `mosaic`; by default, uniform over its range.

        `density` is called like the function of `likelihood`, over the quantity and then its
        causes `of`. It is scaled to a total of 1 for each combination of the causes.
        """
        causes = _scope(of) if of != () else ()
        self._new(name, None)
        if causes and density is None:
            raise ValueError(f"the quantity {name!r} has causes, so it needs a density")
        tilings = [f"{name}/{tiling}" for tiling in range(mosaic.tilings)]
        labels = [self._new(*part) for part in zip(tilings, map(range, mosaic.sizes), strict=True)]
        self._values.update(zip(tilings, labels, strict=True))
        self._mosaics[name] = mosaic
        self._cues.update(tilings)
        for first, second, overlap in mosaic.agreements():
            self.factor([tilings[first], tilings[second]], overlap)
        weights = self._evaluate((name, *causes), density or (lambda *_: 1.0))
        totals = weights.sum(axis=tuple(range(mosaic.dimensions)), keepdims=True)
        if not totals.all():
            raise ValueError(f"the density of {name!r} is zero over its whole range")
        self._add_function((name, *causes), weights / totals)

    def likelihood(self, names: Any, function: Callable) -> None:
        """Multiply each state's weight by `function` of the quantities and hypotheses `names`.

        It is called once, with arrays that broadcast together: the centres of the cells for each
        coordinate of a quantity, and the values of each hypothesis.
        """
        scope = _scope(names)
        self._add_function(scope, self._evaluate(scope, function))

    def estimate(self, beliefs: Beliefs, name: Hashable, level: float = 0.95) -> Estimate:
        """From `beliefs`, the mean of quantity `name`, and an interval that holds `level` of it."""
        if name not in self._mosaics:
            known = nearest(name, self._mosaics) or "none"
            raise ValueError(f"there is no quantity {name!r}; the nearest are {known}")
        marginals = [p for tiling in self._tilings(name) for p in beliefs.by_name[tiling].values()]
        return self._mosaics[name].decode(marginals, level)

    def network(self, notes: Sequence[str] = ()) -> Network:
        """The network, with `notes`, whose equilibrium at temperature 1 is as stated."""
        index = {name: v for v, name in enumerate(self._values)}
        tables = fit_tables(self._stated) + self._energies
        scopes = [[index[name] for name in scope] for scope, _ in tables]
        factors = Factors.listed(scopes, [energies for _, energies in tables])
        network = Network.from_tables(self._values, factors, notes=notes)
        return network.with_evidence(self._observed) if self._observed else network

    def _new(self, name: Hashable, values: Any) -> tuple[Hashable, ...]:
        if name in self._values or name in self._mosaics:
            raise ValueError(f"there is already a hypothesis or quantity called {name!r}")
        return TRUTH if values is None else tuple(value_labels(name, values))

    def _shape(self, scope: tuple[Hashable, ...]) -> tuple[int, ...]:
        for name in scope:
            if name in self._mosaics:
                raise ValueError(f"{name!r} is a quantity; relate it to others by a likelihood")
            if name not in self._values:
                known = nearest(name, self._values) or "none: add it first"
                raise ValueError(f"there is no hypothesis {name!r}; the nearest are {known}")
        return tuple(len(self._values[name]) for name in scope)

    def _check_truth(self, scope: tuple[Hashable, ...], advice: str) -> None:
        self._shape(scope)
        for name in scope:
            if self._values[name] != TRUTH:
                raise ValueError(f"{advice}: {name!r} has the values {list(self._values[name])}")

    def _tilings(self, name: Hashable) -> list[Hashable]:
        return [f"{name}/{tiling}" for tiling in range(self._mosaics[name].tilings)]

    def _evaluate(self, scope: tuple[Hashable, ...], function: Callable) -> Floats:
        axes: list[Any] = []
        for name in scope:
            if name in self._mosaics:
                axes += list(self._mosaics[name].centres)
            else:
                self._shape((name,))
                axes.append(np.array(self._values[name]))
        shape, label = tuple(map(len, axes)), f"the function of {list(scope)}"
        if np.prod(shape, dtype=float) > MOST_CELLS:
            raise ValueError(f"{label} has more than the limit of {MOST_CELLS:,} cells")
        weights = numbers(function(*np.meshgrid(*axes, indexing="ij", sparse=True)), label)
        return _table(np.broadcast_to(weights, shape), shape, label)

    def _add_function(self, scope: tuple[Hashable, ...], weights: Floats) -> None:
        if not any(name in self._mosaics for name in scope):
            self.factor(scope, weights)
            return
        axes: list[tuple[Hashable, int]] = []
        for name in scope:
            count = self._mosaics[name].dimensions if name in self._mosaics else 1
            axes += [(name, axis) for axis in range(count)]
        # Splitting takes differences, which infinite energies do not have.
        energies = energies_of(np.maximum(weights, np.finfo(float).smallest_subnormal))
        self._energies += self._split(energies, axes, [])

    def _split(
        self, energies: Floats, axes: list[tuple[Hashable, int]], chosen: list[tuple[Hashable, Any]]
    ) -> Iterator[NamedTable]:
        """Tables over tilings that add up to `energies`, from one tiling for each axis in turn.

        `chosen` holds, for the axes done, a variable and where along the axis its values lie.
        """
        if abs(energies).max() < 1e-11:  # rounding: the function is a product over its axes
            return
        if len(chosen) == len(axes):
            scope = tuple(dict(chosen))
            shapes = {name: [-1 if other == name else 1 for other in scope] for name in scope}
            yield scope, energies[tuple(places.reshape(shapes[name]) for name, places in chosen)]
            return
        name, axis = axes[len(chosen)]
        if mosaic := self._mosaics.get(name):
            for tiling, part in enumerate(mosaic.split(energies, len(chosen))):
                choice = self._tilings(name)[tiling], mosaic.coordinates(tiling)[axis]
                yield from self._split(part, axes, [*chosen, choice])
        else:
            yield from self._split(
                energies, axes, [*chosen, (name, np.arange(len(self._values[name])))]
            )


def _scope(names: Any) -> tuple[Hashable, ...]:
    scope = tuple(names) if isinstance(names, list | tuple) else (names,)
    if not scope or not all(isinstance(name, Hashable) for name in scope):
        raise ValueError(f"expected a name or a list of names; got {names!r}")
    if len(set(scope)) < len(scope):
        raise ValueError(f"{list(scope)} names a hypothesis twice")
    return scope


def _probability(value: Any, label: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{label} must be a number from 0 to 1; got {value!r}")
    return float(value)


def _table(table: Any, shape: tuple[int, ...], label: str, some: bool = True) -> Floats:
    """Checked weights of the given shape; with `some`, not all of them zero."""
    weights = numbers(table, label)
    if weights.shape != shape:
        wanted = f"have the shape {shape}" if shape else "be one number"
        raise ValueError(f"{label} must {wanted}; got shape {weights.shape}")
    check_weights(weights, label)
    if some and not weights.any():
        raise ValueError(f"{label} is zero everywhere")
    return weights


def _summing_to_one(table: Floats, label: str) -> Floats:
    totals = table.sum(axis=-1, keepdims=True)
    for total in totals[abs(totals - 1) > 10 * ROUNDING][:1]:
        raise ValueError(f"the probabilities in {label} add up to {total:g} rather than 1")
    return table / totals
