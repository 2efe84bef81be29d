"""QUBOs whose constraints are penalties, written in the ways that people write them.

Each maker returns a shuffled `Model`. Its optimum comes from a method that knows the problem.
"""

from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np
from scipy import optimize, sparse

import necker

STYLES = ("textbook", "uneven", "tight", "spins")


@dataclass(frozen=True)
class Model:
    """`rules` are pairs (units, count). `optimum` is the lowest feasible energy, or None."""

    network: necker.Network
    rules: list
    optimum: float | None

    def is_feasible(self, state):
        return all((state[units] > 0).sum() == count for units, count in self.rules)


def build(costs, rules, weight, optimum, style, rng):
    """Add P (sum of x - count)^2 for each rule, shuffle, and write the model in this style.

    "uneven" gives each rule its own P and a symmetric matrix; "spins" also rescales.
    """
    matrix, offset, size = np.array(costs, float), 0.0, len(costs)
    for units, count in rules:
        penalty = weight * (rng.uniform(1, 3) if style == "uneven" else 1)
        matrix[np.ix_(units, units)] += penalty
        matrix[units, units] -= 2 * count * penalty
        offset += penalty * count**2
    order = rng.permutation(size)
    matrix, place = matrix[np.ix_(order, order)], np.argsort(order)
    rules = [(place[units], count) for units, count in rules]
    upper, linear = np.triu(matrix + matrix.T, 1), matrix.diagonal()
    if style == "spins":
        scale, fields = 1e-3, linear / 2 + (upper.sum(0) + upper.sum(1)) / 4
        offset += linear.sum() / 2 + upper.sum() / 4
        network = necker.Network.from_ising(scale * fields, scale * upper / 4, scale * offset)
        return Model(network, rules, optimum and scale * optimum)
    matrix = (matrix + matrix.T) / 2 if style == "uneven" else upper + np.diag(linear)
    return Model(necker.Network.from_qubo(matrix, offset), rules, optimum)


def grid_rules(side):
    cells = np.arange(side**2).reshape(side, side)
    return [(units, 1) for units in (*cells, *cells.T)]


def assignment(side, style, seed):
    rng = np.random.default_rng(seed)
    costs = rng.uniform(1, 100, (side, side))
    optimum = costs[optimize.linear_sum_assignment(costs)].sum()
    weight = 60 if style == "tight" else 200
    return build(np.diag(costs.ravel()), grid_rules(side), weight, optimum, style, rng)


def shortest_tour(distances):
    """By integer programming, with a cut for each subtour that turns up."""
    from scipy.sparse.csgraph import connected_components

    count = len(distances)
    start, end = np.nonzero(~np.eye(count, dtype=bool))
    ends = np.vstack([np.eye(count)[start].T, np.eye(count)[end].T])
    rules = [optimize.LinearConstraint(ends, 1, 1)]
    while True:
        options = {"integrality": 1, "bounds": (0, 1), "options": {"mip_rel_gap": 0}}
        used = optimize.milp(distances[start, end], constraints=rules, **options).x > 0.5
        roads = sparse.coo_array((used[used], (start[used], end[used])), (count, count))
        parts, part = connected_components(roads)
        if parts == 1:
            return distances[start[used], end[used]].sum()
        for inside in np.arange(parts)[:, None] == part:
            rules.append(
                optimize.LinearConstraint(inside[start] & inside[end], 0, inside.sum() - 1)
            )


def tour(cities, style, seed):
    """Odd seeds fix the first city. With "uneven", roads differ in their two directions."""
    rng = np.random.default_rng(seed)
    points = rng.random((cities, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    if style == "uneven":
        distances *= rng.uniform(1, 1.5, distances.shape)
    if seed % 2:
        side = cities - 1
        costs = np.kron(np.eye(side, k=1), distances[1:, 1:])
        ends = np.r_[distances[0, 1:], np.zeros(side * (side - 2)), distances[1:, 0]]
        costs += np.diag(ends)
    else:
        side, costs = cities, np.kron(np.roll(np.eye(cities), 1, axis=1), distances)
    weight = distances.max() * (0.4 if style == "tight" else 1.5)
    return build(costs, grid_rules(side), weight, shortest_tour(distances), style, rng)


def cheapest_layout(flows, distances):
    """By enumeration up to 8 places, and above that the best of 1,000 descents by swaps."""
    if len(flows) <= 8:
        orders = np.array(list(permutations(range(len(flows)))))
        return (flows * distances[orders[:, :, None], orders[:, None]]).sum(axis=(1, 2)).min()
    side, best = len(flows), np.inf
    swaps = np.tile(np.arange(side), (side * (side - 1) // 2, 1))
    for swap, pair in zip(swaps, combinations(range(side), 2), strict=True):
        swap[list(pair)] = pair[::-1]
    rng = np.random.default_rng(0)
    for _ in range(1000):
        order, cost = rng.permutation(side), np.inf
        while True:
            orders = order[swaps]
            costs = (flows * distances[orders[:, :, None], orders[:, None]]).sum(axis=(1, 2))
            if costs.min() >= cost:
                break
            order, cost = orders[costs.argmin()], costs.min()
        best = min(best, cost)
    return best


def quadratic_assignment(side, style, seed):
    """With "uneven", both tables have diagonals, so costs share entries with the penalties."""
    rng = np.random.default_rng(seed)
    flows, distances = (np.triu(rng.integers(0, 10, (side, side)), style != "uneven") for _ in "fd")
    flows, distances = flows + flows.T, distances + distances.T
    weight = flows.sum(axis=1).max() * distances.max() * (0.6 if style == "tight" else 2)
    optimum = cheapest_layout(flows, distances)
    return build(np.kron(flows, distances), grid_rules(side), weight, optimum, style, rng)


def colouring(nodes, style, seed):
    """A planted colouring with 3, 4 or 5 colours, near the degree at which it is hardest."""
    rng = np.random.default_rng(seed)
    colours, degree = ((3, 4.8), (4, 9), (5, 14))[seed % 3]
    hidden = rng.permutation(nodes) % colours
    chance = degree / nodes * colours / (colours - 1)
    edges = np.triu((hidden[:, None] != hidden) & (rng.random((nodes, nodes)) < chance))
    conflict = {"textbook": 1, "uneven": 0.5, "tight": 4, "spins": 2}[style]
    rules = [(units, 1) for units in np.arange(nodes * colours).reshape(nodes, colours)]
    return build(conflict * np.kron(edges, np.eye(colours)), rules, 1, 0.0, style, rng)


def least_risk(matrix, count):
    """By enumeration up to 20 assets, and above that the best of 300 descents by exchanges."""
    size = len(matrix)
    if size <= 20:
        picks = np.array(list(combinations(range(size), count)))
        return matrix[picks[:, :, None], picks[:, None]].sum(axis=(1, 2)).min()
    rng, own, best = np.random.default_rng(0), matrix.diagonal(), np.inf
    for _ in range(300):
        order = rng.permutation(size)
        on, off = order[:count], order[count:]
        while True:
            pull = 2 * matrix[on].sum(axis=0)
            changes = (pull + own)[off] - (pull - own)[on, None] - 2 * matrix[np.ix_(on, off)]
            if changes.min() > -1e-12:
                break
            i, j = np.unravel_index(changes.argmin(), changes.shape)
            on[i], off[j] = off[j], on[i]
        best = min(best, matrix[np.ix_(on, on)].sum())
    return best


def portfolio(assets, style, seed):
    """Choose a tenth of the assets: covariance less return, or for odd seeds Gaussian costs."""
    rng, count = np.random.default_rng(seed), max(assets // 10, 4)
    loadings = rng.normal(0.3, 1, (assets, 8))
    costs = loadings @ loadings.T / 8 + np.diag(rng.uniform(-2, 1, assets))
    if seed % 2:
        costs = rng.normal(size=(assets, assets))
        costs = (costs + costs.T) / 2
    weight = abs(costs).max() * count * (0.7 if style == "tight" else 5)
    return build(costs, [(np.arange(assets), count)], weight, least_risk(costs, count), style, rng)
