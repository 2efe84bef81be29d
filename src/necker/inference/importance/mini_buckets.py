"""Weighted mini-bucket elimination (Liu & Ihler 2011): an upper bound on Z, and a proposal.

A bucket that would be too large is split, and the variable is summed out of each part by
Hölder's inequality. Tables hold log weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Floats
from necker.model.factors import Factors

# A message that varies this little along an axis is taken at its greatest, and loses the axis.
_FLAT = 1e-4
# What is allowed must stay possible in float32.
_LEAST_CHANCE = 1e-30
_MOST_AXES, _MINOR_WEIGHT = 30, 0.02

Rank = Callable[[int], int]


class LogTable(NamedTuple):
    """Log weights, with an axis for each variable of the scope."""

    scope: tuple[int, ...]
    logs: Floats


class EliminatedBucket(NamedTuple):
    """For each part of a bucket: the variables given, and the chances of `variable`, its rows."""

    variable: int
    parts: list[tuple[tuple[int, ...], NDArray[np.float32]]]


@dataclass
class MiniBucketBound:
    """An elimination under way. Once no `tables` are left, `log_z` is at least the true one."""

    sizes: list[int]
    tables: dict[int, LogTable] = field(default_factory=dict)
    mentions: dict[int, set[int]] = field(default_factory=dict)
    steps: list[EliminatedBucket] = field(default_factory=list)
    log_z: float = 0.0
    made: int = 0

    @classmethod
    def of(cls, factors: Factors, sizes: list[int], temperature: float) -> "MiniBucketBound":
        """Before any step. Each variable must stand in some table."""
        bound = cls(sizes, mentions={v: set() for v in range(len(sizes))})
        scopes = np.split(factors.scopes, factors.scope_starts[1:-1])
        logs = np.split(factors.energies / -temperature, factors.table_starts[1:-1])
        for scope, table in zip(map(np.ndarray.tolist, scopes), logs, strict=True):
            bound._add(LogTable(tuple(scope), table.reshape([sizes[v] for v in scope])))
        return bound

    def copy(self) -> "MiniBucketBound":
        """One that can go on from here by itself."""
        mentions = {v: set(keys) for v, keys in self.mentions.items()}
        own = dict(self.tables), mentions, list(self.steps)
        return MiniBucketBound(self.sizes, *own, self.log_z, self.made)

    def _add(self, table: LogTable) -> None:
        if not table.scope:
            self.log_z += float(table.logs)
            return
        self.made += 1
        self.tables[self.made] = table
        for v in table.scope:
            self.mentions[v].add(self.made)

    def _take(self, variable: int) -> list[LogTable]:
        keys = sorted(self.mentions.pop(variable))
        for key in keys:
            for v in self.tables[key].scope:
                self.mentions.get(v, set()).discard(key)
        return [self.tables.pop(key) for key in keys] or [
            LogTable((variable,), np.zeros(self.sizes[variable]))
        ]

    def prune_barren(self, running: Callable[[], bool]) -> None:
        """Sum out each variable whose tables all lie within one of them.

        In a Bayes net that removes the barren variables, which have no evidence below them: the
        message of such a variable is flat, so its parents may follow.
        """
        waiting = dict.fromkeys(self.mentions)
        while waiting and running():
            variable = waiting.popitem()[0]
            scopes = [self.tables[key].scope for key in self.mentions[variable]]
            widest = max(scopes, key=len, default=())
            if all(v in widest for scope in scopes for v in scope):
                self._sum_out(variable, [self._take(variable)], np.ones(1), None)
                waiting |= dict.fromkeys(v for v in widest if v != variable)

    def finish(
        self, order: Sequence[int], causal: bool, most_entries: int, running: Callable[[], bool]
    ) -> None:
        """Sum out the variables that are left, in this order, in parts of at most this size.

        The parts weigh alike unless the order is `causal`, from effects to causes. Then nearly all
        the weight goes to the variable's own table, whose rows sum to one.
        """
        rank, given = {v: k for k, v in enumerate(order)}, self.made
        for variable in order:
            if variable in self.mentions and running():
                own = sum(key <= given for key in self.mentions[variable]) if causal else 0
                tables = self._take(variable)
                tables[own:] = sorted(tables[own:], key=lambda table: -table.logs.size)
                tables[:own] = sorted(tables[:own], key=lambda table: -table.logs.size)
                parts = self._split(tables, most_entries)
                weights = np.ones(len(parts))
                weights[1:] = _MINOR_WEIGHT if causal else 1
                self._sum_out(variable, parts, weights / weights.sum(), rank.__getitem__)

    def _split(self, tables: list[LogTable], most_entries: int) -> list[list[LogTable]]:
        """Each table in turn joins the part to which it adds the fewest variables."""
        parts: list[tuple[set[int], list[LogTable]]] = []
        for table in tables:
            for scope, members in sorted(parts, key=lambda part: len({*table.scope} - part[0])):
                joint = scope | {*table.scope}
                small = prod(self.sizes[v] for v in joint) <= most_entries
                if joint == scope or (small and len(joint) <= _MOST_AXES):
                    scope |= joint
                    members.append(table)
                    break
            else:
                parts.append(({*table.scope}, [table]))
        return [members for _, members in parts]

    def _sum_out(
        self, variable: int, parts: list[list[LogTable]], weights: Floats, rank: Rank | None
    ) -> None:
        """Without a `rank` by which to order the axes, flat ones are dropped."""
        joined = [_joined(variable, members, rank or int, self.sizes) for members in parts]
        step = EliminatedBucket(variable, [])
        with np.errstate(divide="ignore", invalid="ignore"):
            if len(joined) > 1:
                _match_moments(joined, weights)
            for (scope, logs), weight in zip(joined, weights, strict=True):
                sums = _power_sum(logs, weight, (0,))
                chances = np.fmax(weight * np.exp((logs - sums) / weight), _LEAST_CHANCE)
                chances = np.multiply(chances, logs > -np.inf, dtype=np.float32)
                step.parts.append((scope[1:], chances.reshape(len(logs), -1)))
                message = LogTable(scope[1:], sums[0])
                self._add(message if rank else _flattened(message))
        self.steps.append(step)


def _power_sum(logs: Floats, weight: float, axes: tuple[int, ...]) -> Floats:
    """The logarithm of the norm of order 1 / `weight` along these axes, which are kept."""
    top = np.maximum(logs.max(axis=axes, keepdims=True), -1e300)
    return top + weight * np.log(np.exp((logs - top) / weight).sum(axis=axes, keepdims=True))


def _joined(variable: int, tables: list[LogTable], rank: Rank, sizes: list[int]) -> LogTable:
    """The sum of the tables, as a new one whose first axis is that of `variable`."""
    scope = variable, *sorted({v for table in tables for v in table.scope} - {variable}, key=rank)
    total = np.zeros(1)
    for table in sorted(tables, key=lambda table: table.logs.size):
        axes = [table.scope.index(v) for v in scope if v in table.scope]
        shape = [sizes[v] if v in table.scope else 1 for v in scope]
        total = total + table.logs.transpose(axes).reshape(shape)
    return LogTable(scope, total)


def _match_moments(parts: list[LogTable], weights: Floats) -> None:
    """Shift weight between the parts so that their marginals on the shared variables agree."""
    shared = set.intersection(*({*part.scope} for part in parts))
    margins = [
        _power_sum(logs, weight, tuple(k for k, v in enumerate(scope) if v not in shared))
        for (scope, logs), weight in zip(parts, weights, strict=True)
    ]
    total = np.sum([margin.ravel() for margin in margins], axis=0)
    for part, margin, weight in zip(parts, margins, weights, strict=True):
        shift = np.where(total > -np.inf, weight * total - margin.ravel(), -np.inf)
        part.logs[...] += shift.reshape(margin.shape)


def _flattened(message: LogTable) -> LogTable:
    """The message without the axes along which it is flat."""
    scope, logs = message
    for axis in reversed(range(len(scope))):
        top = logs.max(axis=axis)
        if (logs.min(axis=axis) >= top - _FLAT).all():
            scope, logs = scope[:axis] + scope[axis + 1 :], top
    return LogTable(scope, logs)
