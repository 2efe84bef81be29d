"""Read constraints off a network: cliques of repulsion in which local minima keep a steady count.

The search does not rest on being right. The rules only steer moves, and every state is weighed by
the network's own energy. `penalty_fit` decides which readings may be reported as facts.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from necker.model.arrays import Bits, Floats, Integers
from necker.model.network import Network
from necker.model.variables import starts_of
from necker.optimise.constrained.cliques import CliqueSearch, cliques
from necker.optimise.constrained.screen import may_hold_constraints
from necker.optimise.constrained.structure import Cardinality, Structure, arrange
from necker.optimise.descent import descend
from necker.runtime.budget import Budget

_MINIMA = 8
# Rules must cover nearly all units, or else a fair share and nearly always hold: any graph of
# conflicts has some cliques.
_NEARLY_ALL, _FAIR_SHARE = 0.95, 0.2
_LARGE = 8
# So many groups are not the rows of a grid whose columns were missed.
_MANY = 1000
_SECONDS_PER_UNIT, _SECONDS_PER_LINK = 4e-6, 1e-7


def own_groups(network: Network) -> list[Cardinality]:
    """The network's groups, as rules."""
    return [Cardinality(np.array(group.units), 1, declared=True) for group in network.groups]


def seconds_to_recognise(network: Network) -> float:
    """About how long `recognise` takes where there is something to find."""
    return _SECONDS_PER_UNIT * network.size + _SECONDS_PER_LINK * network.graph.links


def recognise(network: Network, budget: Budget) -> Structure:
    """The constraints that the network's terms express, together with its own groups."""
    if network.factors or not may_hold_constraints(network):
        return Structure()
    graph, weights, rng = network.graph, -network.link_weights, np.random.default_rng(0)
    minima = rng.random((_MINIMA, network.size)) < 0.5
    descend(network, minima, rough=True)
    # Clamping a unit of a rule leaves its other units with no reason ever to be on.
    hopeless = network.biases <= graph.totals(np.minimum(weights, 0)) + 1e-9 * weights.max()
    best, best_cover, groups = Structure(), 0, own_groups(network)
    for recipe in _recipes(network, weights):
        members, bounds = cliques(graph, weights, recipe)
        barred = np.zeros(network.size, bool)
        if len(members) and not groups:
            wholly = np.logical_and.reduceat(hopeless[members], bounds[:-1])
            barred[members[np.repeat(wholly, np.diff(bounds))]] = True
        rules = _as_rules(members, bounds, minima, network.biases > 0, barred)
        live = network.size - int(np.count_nonzero(barred))
        found = _convincing(arrange([*groups, *rules], network.size), minima, live)
        cover = sum(len(rule.units) for rule in found.rules if not rule.declared)
        if cover > best_cover:
            best = replace(found, barred=tuple(np.flatnonzero(barred).tolist()))
            best_cover = cover
            if found.grids or (cover == live and not 1 < len(found.lone) < _MANY):
                break
        if not budget.running():
            break
    return best


def _recipes(network: Network, weights: Floats) -> Iterator[CliqueSearch]:
    # Penalties are usually the strongest links.
    yield CliqueSearch(weights, rounds=4, drop=0.6, level=False)
    # Where conflicts are as strong, as in a colouring, the units of a group look alike, and the
    # link between two of them cancels both rewards.
    graph, rewards = network.graph, network.biases
    first, second = graph.owners(), graph.neighbours
    looks = graph.totals(np.sqrt(graph.degrees)[second]) + np.pi * graph.degrees
    alike = abs(looks[first] - looks[second]) < 1e-9 * looks[first]
    misfit = abs(weights - rewards[first] - rewards[second])
    yield CliqueSearch(alike - misfit / (misfit + abs(weights)), rounds=1, drop=0.6, level=True)
    # Where some costs are stronger still, a penalty is the value that repeats most.
    if weights.min() < weights.max():
        _, kinds, counts = np.unique(weights, return_inverse=True, return_counts=True)
        yield CliqueSearch(counts[kinds].astype(float), rounds=2, drop=0.999, level=True)


def _as_rules(
    members: Integers, bounds: Integers, minima: Bits, rewarded: Bits, barred: Bits
) -> list[Cardinality]:
    """A rule for each clique, the most trustworthy first; `exact` if its count hardly varies."""
    if not len(members):
        return []
    counts = np.add.reduceat(minima[:, members], bounds[:-1], axis=1, dtype=np.int64)
    usual, mean = np.maximum(np.sort(counts, axis=0)[len(counts) // 2], 1), counts.mean(axis=0)
    steady = np.where(
        usual == 1,
        (counts > 1).mean(axis=0) <= 0.25,
        ((counts == usual).mean(axis=0) >= 0.5) & (abs(counts - usual).max(axis=0) <= 1),
    )
    sizes, paid = np.diff(bounds), np.add.reduceat(rewarded[members], bounds[:-1], dtype=np.int64)
    steady &= (mean >= 0.5) & (3 * paid > 2 * sizes)
    if sizes[steady].sum() < _FAIR_SHARE / 2 * len(barred):
        return []
    order = np.lexsort((-mean, -sizes, ~steady))
    homes, members = (
        np.repeat(np.arange(len(sizes)), sizes)[~barred[members]],
        members[~barred[members]],
    )
    members, ends = (
        members[np.lexsort((members, homes))],
        starts_of(np.bincount(homes, minlength=len(sizes))),
    )
    order = order[(np.diff(ends) > usual)[order]]
    columns = (part[order].tolist() for part in (ends[:-1], ends[1:], usual, steady))
    return [
        Cardinality(members[a:b], count, exact) for a, b, count, exact in zip(*columns, strict=True)
    ]


def _convincing(structure: Structure, minima: Bits, live: int) -> Structure:
    """The part of a structure that is unlikely to be chance."""
    rules = structure.lone
    covered = sum(len(rule.units) for rule in rules)
    if structure.grids or not rules or covered >= _NEARLY_ALL * live:
        return structure
    members = np.concatenate([rule.units for rule in rules])
    firsts = starts_of(np.array([len(rule.units) for rule in rules]))[:-1]
    counts = np.add.reduceat(minima[:, members], firsts, axis=1, dtype=np.int64)
    held = (counts == [rule.count for rule in rules]).mean(axis=0)
    if covered >= max(_FAIR_SHARE * live, 3 * _LARGE) and np.mean(held) >= _NEARLY_ALL:
        return structure
    sure = [
        rule
        for rule, share in zip(rules, held, strict=True)
        if rule.declared or (share == 1 and len(rule.units) >= max(_LARGE, _FAIR_SHARE * live))
    ]
    return Structure(tuple(sure))
