"""Does `feasible` contradict the rules that built a penalty model, and how often does it speak?

    python benchmarks/feasibility.py [--models 500] [--first-seed 200000]

Each seed draws a family, costs with or without a large common mean, a penalty from far too weak to
far too strong, bits or spins, an order of the units, and whether the offset is kept. The limits in
`penalty_fit.py` and `leftovers.py` were set on seeds under 200,000.
"""

import argparse
from collections import Counter, defaultdict
from itertools import combinations

import numpy as np

import necker


class Model:
    """A QUBO under construction, and a check on bits for each rule that goes into it."""

    def __init__(self, rng):
        self.rng, self.matrix, self.offset = rng, np.zeros((0, 0)), 0.0
        self.checks, self.stated = [], []
        self.strength = rng.choice([0.1, 0.25, 0.5, 1, 2, 3, 5, 10, 30, 100, 1000])
        self.mean = rng.choice([0, 0, 0, 1, 5, -5, 20, 100])
        self.spread, self.whole = rng.choice([1, 1, 1, 1, 3, 3, 100]), rng.random() < 0.25

    def units(self, *shape):
        first, count = len(self.matrix), int(np.prod(shape))
        self.matrix = np.pad(self.matrix, (0, count))
        return first + np.arange(count).reshape(shape)

    def costs(self, *shape):
        costs = self.rng.random(shape)
        return self.mean + (np.round(8 * costs) / 8 if self.whole else costs)

    def weight(self):
        return self.strength * self.spread ** self.rng.random()

    def edges(self, nodes, degree):
        return np.argwhere(np.triu(self.rng.random((nodes, nodes)) < degree / nodes, 1))

    def charge(self, units, costs):
        self.matrix[units, units] += costs

    def square(self, units, sizes, total):
        weight = self.weight()
        self.matrix[np.ix_(units, units)] += weight * np.outer(sizes, sizes)
        self.charge(units, -2 * weight * total * sizes)
        self.offset += weight * total**2

    def exactly(self, units, count=1, stated=False):
        if stated:
            self.stated.append((units, count))
        else:
            self.square(units, np.ones(len(units)), count)
        self.checks.append(lambda x: x[units].sum() == count)

    def between(self, units, sizes, least, most):
        """A row with slack bits, which the check ignores."""
        steps = 2 ** np.arange(int(most - least).bit_length())
        steps[-1:] -= steps.sum() - (most - least)
        self.square(np.r_[units, self.units(len(steps))], np.r_[sizes, -steps], least)
        self.checks.append(lambda x: least <= x[units] @ sizes <= most)

    def never_both(self, first, second, share=1.0):
        np.add.at(self.matrix, (first, second), share * self.weight())
        self.checks.append(lambda x: not (x[first] & x[second]).any())

    def permutation(self, side, stated=False):
        cells = self.units(side, side)
        for line in (*cells, *cells.T):
            self.exactly(line, stated=stated)
        return cells


def count(m, stated=False):
    units = m.units(size := m.rng.integers(12, 60))
    m.charge(units, m.costs(size))
    if m.rng.random() < 0.6:
        m.matrix[np.ix_(units, units)] += np.triu(m.costs(size, size), 1) / m.rng.choice([1, size])
    m.exactly(units, m.rng.integers(1, size // 2), stated)
    return units


def several_counts(m):
    for _ in range(m.rng.integers(2, 5)):
        units = m.units(size := m.rng.integers(8, 20))
        m.charge(units, m.costs(size))
        m.exactly(units, m.rng.integers(1, 5))


def count_with_conflicts(m):
    units = count(m)
    m.never_both(*units[m.edges(len(units), m.rng.uniform(1, 8))].T)


def nested_counts(m):
    units = count(m)
    m.exactly(units[: len(units) // 3], 2)


def count_with_budget(m):
    units = count(m)
    m.between(units, m.rng.integers(1, 9, len(units)), 0, m.rng.integers(8, 60))


def one_of_k(m):
    cells = m.units(m.rng.integers(6, 25), m.rng.integers(3, 7))
    m.charge(cells, m.costs(*cells.shape))
    for row in cells:
        m.exactly(row)


def at_most_one(m):
    cells = m.units(m.rng.integers(6, 25), m.rng.integers(3, 7))
    m.charge(cells, -abs(m.costs(*cells.shape)) if m.rng.random() < 0.5 else -1)
    for row in cells:
        m.never_both(*np.array(list(combinations(row, 2))).T)
    m.never_both(*cells.ravel()[m.edges(cells.size, m.rng.choice([0, 1, 4]))].T)


def colouring(m, degree=0.8, stated=False):
    cells = m.units(m.rng.integers(12, 36), colours := m.rng.integers(3, 6))
    for row in cells:
        m.exactly(row, stated=stated)
    share = m.rng.choice([0.01, 0.1, 0.5, 1, 1, 2, 4])
    for a, b in m.edges(len(cells), degree * colours):
        m.never_both(cells[a], cells[b], share)
    if m.rng.random() < 0.3:
        m.charge(cells, m.costs(*cells.shape))


def crowded_colouring(m):
    colouring(m, degree=3.5)


def tour(m, forbidden=0.0, stated=False):
    cells = m.permutation(side := m.rng.integers(6, 13), stated)
    places, after = m.rng.random((side, 2)), np.roll(cells, -1, axis=0)
    roads = abs(m.mean) + np.linalg.norm(places[:, None] - places, axis=2)
    closed = np.triu(m.rng.random((side, side)) < forbidden, 1)
    closed |= closed.T
    a, b = np.nonzero(~np.eye(side, dtype=bool) & ~(closed & (m.rng.random() < 0.5)))
    m.matrix[cells[:, a], after[:, b]] += roads[a, b]
    a, b = np.nonzero(closed)
    m.never_both(cells[:, a], after[:, b], m.rng.choice([0.25, 1, 1, 10]))


def tour_with_closed_roads(m):
    tour(m, forbidden=m.rng.uniform(0.3, 0.8))


def assignment(m):
    cells = m.permutation(m.rng.integers(5, 12))
    m.charge(cells, m.costs(*cells.shape))
    return cells


def assignment_with_bans(m):
    cells = assignment(m)
    banned = cells[m.rng.random(cells.shape) < m.rng.uniform(0.3, 0.8)]
    m.never_both(banned, banned)


def two_for_each(m):
    cells = m.units(side := m.rng.integers(6, 10), side)
    m.charge(cells, m.costs(side, side))
    for line in (*cells, *cells.T):
        m.exactly(line, 2)


def quadratic_assignment(m):
    units = m.permutation(side := m.rng.integers(5, 10)).ravel()
    flows, distances = np.triu(m.rng.random((side, side)), 1), np.triu(m.costs(side, side), 1)
    m.matrix[np.ix_(units, units)] += np.kron(flows, distances + distances.T)


def independent_set(m, density=0.1):
    units = m.units(size := m.rng.integers(20, 70))
    m.charge(units, -1 if m.rng.random() < 0.6 else -abs(m.costs(size)))
    places = m.rng.random((size, 2))
    near = np.triu(np.linalg.norm(places[:, None] - places, axis=2) ** 2 < density / 2, 1)
    edges = np.argwhere(near) if m.rng.random() < 0.5 else m.edges(size, density * size)
    m.never_both(*units[edges].T)


def clique(m):
    independent_set(m, density=m.rng.uniform(0.3, 0.8))


def clique_of_given_size(m):
    units = m.units(size := m.rng.integers(15, 40))
    m.exactly(units, wanted := m.rng.integers(3, 8))
    edges = m.edges(size, size / 2)
    m.matrix[tuple(units[edges].T)] -= 1
    m.offset += (pairs := wanted * (wanted - 1) // 2)
    m.checks.append(lambda x: x[units[edges]].all(axis=1).sum() == pairs)


def vertex_cover(m):
    units = m.units(size := m.rng.integers(15, 50))
    m.charge(units, 1 if m.rng.random() < 0.5 else abs(m.costs(size)))
    edges, weight = units[m.edges(size, m.rng.uniform(2, size / 2))], m.weight()
    m.matrix[tuple(edges.T)] += weight
    np.add.at(m.matrix, (edges, edges), -weight)
    m.offset += weight * len(edges)
    m.checks.append(lambda x: x[edges].any(axis=1).all())


def set_cover(m, exact=False):
    units = m.units(size := m.rng.integers(15, 45))
    m.charge(units, abs(m.costs(size)))
    for _ in range(m.rng.integers(3, 14)):
        holders = m.rng.choice(units, m.rng.integers(3, 10), replace=False)
        if exact:
            m.exactly(holders)
        else:
            m.between(holders, np.ones(len(holders)), 1, len(holders))


def set_partition(m):
    set_cover(m, exact=True)


def knapsack(m):
    units = m.units(size := m.rng.integers(10, 35))
    m.charge(units, -abs(m.costs(size)))
    sizes = m.rng.integers(1, m.rng.choice([2, 3, 20]), size)
    m.between(units, sizes, 0, sizes.sum() // 3)


def latin_square(m, side=None):
    side = side or m.rng.integers(3, 6)
    cells = m.units(side, side, side)
    for axis in range(3):
        for line in np.moveaxis(cells, axis, 2).reshape(-1, side):
            m.exactly(line)
    clues = m.rng.choice(cells.ravel(), m.rng.integers(0, side + 2), replace=False)
    for clue in clues:
        m.exactly(np.array([clue]))
    return cells


def sudoku(m):
    boxes = latin_square(m, 4).reshape(2, 2, 2, 2, 4).transpose(0, 2, 4, 1, 3)
    for box in boxes.reshape(-1, 4):
        m.exactly(box)


def queens(m):
    cells = m.permutation(side := m.rng.integers(4, 11)).ravel()
    row, column = np.divmod(np.arange(side**2), side)
    attacks = np.triu(abs(row[:, None] - row) == abs(column[:, None] - column), 1)
    m.never_both(*cells[np.argwhere(attacks)].T, m.rng.choice([0.1, 1, 2]))


def graph_partition(m):
    units = m.units(size := 2 * m.rng.integers(8, 25))
    edges = units[m.edges(size, m.rng.uniform(2, 8))]
    m.matrix[tuple(edges.T)] -= 2
    np.add.at(m.matrix, (edges, edges), 1)
    m.exactly(units, size // 2)


def mixture(m):
    parts = count, one_of_k, colouring, crowded_colouring, tour, independent_set, knapsack, queens
    for part in m.rng.choice(parts, 2, replace=False):
        part(m)


def stated_count(m):
    count(m, stated=True)


def stated_tour(m):
    tour(m, stated=True)


def stated_colouring(m):
    colouring(m, degree=m.rng.choice([0.8, 3.5]), stated=True)


def stated_and_penalised(m):
    count(m, stated=True)
    m.rng.choice([count, one_of_k, crowded_colouring, tour, independent_set, knapsack])(m)


FAMILIES = (
    *(count, several_counts, count_with_conflicts, nested_counts, count_with_budget),
    *(one_of_k, at_most_one, colouring, crowded_colouring, tour, tour_with_closed_roads),
    *(assignment, assignment_with_bans, two_for_each, quadratic_assignment),
    *(independent_set, clique, clique_of_given_size, vertex_cover, set_cover, set_partition),
    *(knapsack, latin_square, sudoku, queens, graph_partition, mixture),
    *(stated_count, stated_tour, stated_colouring, stated_and_penalised),
)


def trial(seed):
    """The family of this seed, its solution, and whether that meets the rules that built it."""
    rng, family = np.random.default_rng(seed), FAMILIES[seed % len(FAMILIES)]
    family(model := Model(rng))
    order, (spins, keeps_offset) = rng.permutation(len(model.matrix)), rng.random(2) < (0.3, 0.6)
    matrix, place = model.matrix[np.ix_(order, order)] * rng.choice([1, 8, 1e-3]), np.argsort(order)
    offset = model.offset * abs(matrix).max() / abs(model.matrix).max()
    if spins:
        links, own = np.triu(matrix + matrix.T, 1) / 4, matrix.diagonal() / 2
        offset += own.sum() + links.sum()
        fields = own + links.sum(axis=0) + links.sum(axis=1)
        network = necker.Network.from_ising(fields, links, offset * keeps_offset)
    else:
        network = necker.Network.from_qubo(matrix, offset * keeps_offset)
    stated = [(place[units], int(wanted)) for units, wanted in model.stated] or None
    best = necker.anneal(network, sweeps=60, constraints=stated, rng=seed, threads=1)
    bits = best.state[place] > 0
    return family.__name__, best, all(check(bits) for check in model.checks)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=200_000)
    options, tallies = parser.parse_args(), defaultdict(Counter)
    for seed in range(options.first_seed, options.first_seed + options.models):
        family, best, truth = trial(seed)
        wrong = best.feasible not in (None, truth)
        if wrong:
            print(f"seed {seed}, {family}: feasible is {best.feasible}; {best.structure}")
        for row in (family, "all"):
            tallies[row].update(
                {"models": 1, "valid": truth, str(best.feasible): 1, "wrong": wrong}
            )
    columns = "models", "valid", "True", "False", "None", "wrong"
    print(f"{'':24}" + "".join(f"{column:>8}" for column in columns))
    for row in sorted(tallies, key=lambda row: row == "all"):
        print(f"{row:24}" + "".join(f"{tallies[row][column]:8d}" for column in columns))
    raise SystemExit(tallies["all"]["wrong"] > 0)


if __name__ == "__main__":
    main()
