"""Which search with memory suits a network, if any. Its kernels are imported only then."""

import numpy as np

from necker.model.network import Network
from necker.optimise.constrained.annealer import ConstrainedAnnealer
from necker.optimise.constrained.recognition import own_groups, seconds_to_recognise
from necker.optimise.constrained.structure import Structure
from necker.optimise.tabu.walker import Walker
from necker.runtime.budget import Budget
from necker.runtime.clock import off_the_clock

# Every step looks at all units, or at all groups that pay, so annealing wins on more than these:
# units for each link at a unit, and groups.
_MOST_UNITS_PER_DEGREE, _MOST_GROUPS = 200, 2000
_LOOKS = 3
_ROUNDING = 1e-9


def walker_for(
    network: Network,
    annealer: ConstrainedAnnealer | None,
    plain: bool,
    rng: np.random.Generator,
    budget: Budget,
) -> Walker | None:
    """`annealer` keeps the network's rules, if it has any. A `plain` network may break them."""
    if budget.remaining < seconds_to_recognise(network) or budget.stopped:
        return None
    if annealer is None and _has_only_conflicts_of_groups(network):
        groups = Structure(tuple(own_groups(network)))
        annealer = ConstrainedAnnealer(network, groups, False, rng, budget)
    if annealer and not len(annealer.exchanges.links[0]):
        return None
    walker = _within_rules(annealer) if annealer else None
    size, links = network.size, network.graph.links
    suits = plain and 0 < size**2 <= _MOST_UNITS_PER_DEGREE * 2 * links and size < 2**16
    if suits and not getattr(walker, "is_colouring", False) and _only_forbids_pairs(network):
        with off_the_clock():
            from necker.optimise.tabu.numvc import NuMVC

        return NuMVC(network)
    return walker


def _only_forbids_pairs(network: Network) -> bool:
    """Whether each link costs at least the lesser reward of its ends, over bits.

    Then some independent set is a best state. A few links rule most networks out.
    """
    graph, (starts, neighbours, couplings, linear) = network.graph, network.arrays

    def reward(unit: int) -> float:
        if network.vartype != "spin":
            return -linear[unit]
        return (couplings[starts[unit] : starts[unit + 1]].sum() - linear[unit]) / 2

    for link in range(0, len(neighbours), len(neighbours) // _LOOKS + 1):
        ends = int(starts.searchsorted(np.uint32(link), "right")) - 1, int(neighbours[link])
        if couplings[link] < 0 or couplings[link] < (1 - _ROUNDING) * min(map(reward, ends)):
            return False
    rewards = np.maximum((1 - _ROUNDING) * network.biases, 0)
    lesser = np.minimum(np.repeat(rewards, graph.degrees), rewards[neighbours])
    return bool(lesser.any() and (network.link_weights <= -lesser).all())


def _has_only_conflicts_of_groups(network: Network) -> bool:
    if network.factors or not (0 < len(network.groups) <= _MOST_GROUPS and network.graph.links):
        return False
    grouped = sum(len(group.units) for group in network.groups)
    return grouped == network.size and network.couplings.min() > 0


def _within_rules(annealer: ConstrainedAnnealer) -> Walker | None:
    structure, exchanges = annealer.structure, annealer.exchanges
    rows, weights = structure.rows, exchanges.links[2]
    covered = sum(len(row.units) for row in rows) == exchanges.tries
    # Tours have better moves of their own.
    if not covered or annealer.moves is not exchanges:
        return None
    if len(rows) > _MOST_GROUPS or any(rule.count != 1 for rule in structure.rules):
        return None
    if not structure.grids and weights.min() > 0:
        with off_the_clock():
            from necker.optimise.tabu.tabucol import TabuCol

        return TabuCol(annealer)
    if not structure.lone and len(structure.grids) == 1 and structure.grids[0].cells.min() >= 0:
        with off_the_clock():
            from necker.optimise.tabu.robust_tabu import RobustTabu

        return RobustTabu.of(annealer)
    return None
