"""Models with constraints, as programs: public instances from a folder, and generated ones.

A program is minimised, so the best known energy of a knapsack is minus its profit. The folder holds
the files and `best_known.csv`, with the columns file, family, format, sense and best_known.
"""

import csv
import lzma
from collections.abc import Callable
from functools import partial
from itertools import combinations, product
from math import inf, isqrt
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

import necker
from necker.model.program import Constraints, Products, Program
from necker.model.program_builder import ProgramBuilder
from necker.model.program_network import program_of


class Instance(NamedTuple):
    """A way to make a program, and its best known energy or None. `path` is its file."""

    family: str
    program: Callable[[], Program]
    best: float | None = None
    path: Path | None = None


def over_bits(costs, matrix, lower, upper, pairs=None, offset=0.0) -> Program:
    """Minimise offset + costs @ x + x' pairs x, with lower <= matrix @ x <= upper.

    `pairs` has an empty diagonal.
    """
    size, matrix = len(costs), sparse.csr_array(matrix, dtype=float)
    pairs = sparse.coo_array((size, size) if pairs is None else pairs)
    pairs = sparse.csr_array(sparse.triu(pairs + pairs.T, 1)).tocoo()
    count = matrix.shape[0]
    matrix.resize((count, size + pairs.nnz))
    sides = (np.full(count, side, float) for side in (lower, upper))
    rows = Constraints(matrix, *sides, np.full(count, inf), np.zeros(count, bool), range(count))
    factors = np.column_stack([pairs.row, pairs.col]).ravel().astype(np.int64)
    products = Products(2 * np.arange(pairs.nnz + 1), factors)
    bounds = np.zeros(size, np.int64), np.ones(size, np.int64)
    costs = np.append(costs, pairs.data).astype(float)
    return Program(range(size), *bounds, np.zeros(size, bool), products, costs, offset, rows)


def incidence(members, size):
    """A matrix with a row for each list of columns, and 1 in those columns."""
    starts = np.cumsum([0, *map(len, members)])
    columns = np.concatenate(members)
    return sparse.csr_array((np.ones(len(columns)), columns, starts), (len(members), size))


def assignment(flows, distances) -> Program:
    """Quadratic assignment. Bit n i + j says that thing i is at place j."""
    size = len(flows)
    cells = np.arange(size**2).reshape(size, size)
    apart = [sparse.csr_array(m - np.diag(np.diag(m))) for m in (flows, distances)]
    costs = np.outer(np.diag(flows), np.diag(distances)).ravel()
    return over_bits(costs, incidence([*cells, *cells.T], size**2), 1, 1, sparse.kron(*apart))


def colouring(size, edges, colours) -> Program:
    """The number of edges whose ends share a colour. Bit k v + c gives vertex v the colour c."""
    graph = sparse.coo_array((np.ones(len(edges)), np.transpose(edges)), (size, size))
    rows = incidence(np.arange(size * colours).reshape(size, colours), size * colours)
    pairs = sparse.kron(graph, sparse.eye_array(colours), "csr")
    return over_bits(np.zeros(size * colours), rows, 1, 1, pairs)


def sudoku(clues) -> Program:
    """`clues` has each cell's digit from 0, or -1 for a blank."""
    side = isqrt(len(clues))
    box, bits = isqrt(side), np.arange(side**3).reshape(side, side, side)
    boxes = bits.reshape(box, box, box, box, side).transpose(0, 2, 4, 1, 3)
    lines = [np.moveaxis(bits, axis, -1) for axis in range(3)]
    rows = [row for part in (*lines, boxes) for row in part.reshape(-1, side)]
    rows += [[cell * side + digit] for cell, digit in enumerate(clues) if digit >= 0]
    return over_bits(np.zeros(side**3), incidence(rows, side**3), 1, 1)


def _text(path):
    return lzma.decompress(path.read_bytes()).decode()


def _read_qkp(path):
    words = _text(path).partition("Comments")[0].split()
    size, numbers = int(words[1]), np.array(words[2:], float)
    pairs = np.zeros((size, size))
    pairs[np.triu_indices(size, 1)] = numbers[size : -size - 2]
    return over_bits(-numbers[:size], numbers[None, -size:], -inf, numbers[-size - 1], -pairs)


def _read_mknap(path):
    _, size, count, _, *numbers = map(int, _text(path).split())
    table = np.reshape(numbers[: size * (count + 1)], (count + 1, size))
    return over_bits(-table[0], table[1:], -inf, numbers[table.size : table.size + count])


def _read_scp(path):
    numbers = map(int, _text(path).split())
    count, size = next(numbers), next(numbers)
    costs = [next(numbers) for _ in range(size)]
    rows = [[next(numbers) - 1 for _ in range(next(numbers))] for _ in range(count)]
    return over_bits(costs, incidence(rows, size), 1, inf)


def _read_qaplib(path):
    numbers = np.array(_text(path).split(), float)
    size = int(numbers[0])
    return assignment(*numbers[-2 * size**2 :].reshape(2, size, size))


def _read_sudoku(path):
    return sudoku(["123456789abcdefg".find(letter) for letter in _text(path).strip()])


def _read_col(path, colours):
    lines = [line.split() for line in _text(path).splitlines()]
    size = next(int(words[2]) for words in lines if words[:1] == ["p"])
    edges = [sorted(map(int, words[1:])) for words in lines if words[:1] == ["e"]]
    return colouring(size, np.unique(edges, axis=0) - 1, colours)


def _read_with_necker(path):
    return program_of(necker.read(path))


_READERS = {
    "qkp": _read_qkp,
    "orlib-mknap": _read_mknap,
    "orlib-scp": _read_scp,
    "qaplib": _read_qaplib,
    "sudoku": _read_sudoku,
    **dict.fromkeys(("lp", "opb", "qs", "cnf", "wcnf"), _read_with_necker),
}


def instances(folder) -> dict[str, Instance]:
    """The folder's instances, each by its file's name without `.xz`."""
    found = {}
    for row in csv.DictReader(Path(folder, "best_known.csv").read_text().splitlines()):
        path, best = Path(folder, row["file"]), float(row["best_known"])
        if row["format"] == "dimacs-col":
            make, best = partial(_read_col, path, int(best)), 0.0
        elif row["format"] in _READERS:
            make = partial(_READERS[row["format"]], path)
        else:
            continue
        best = -best if row["sense"] == "max" else best
        found[path.stem] = Instance(row["family"], make, best, path)
    return found


def quadratic_knapsack(seed=0, size=200, density=0.5) -> Program:
    """As Billionnet and Soutif (2004) draw them."""
    rng = np.random.default_rng(seed)
    profits = rng.integers(1, 101, (size, size)) * (rng.random((size, size)) < density)
    weights = rng.integers(1, 51, (1, size))
    capacity = rng.integers(50, weights.sum())
    return over_bits(-np.diag(profits), weights, -inf, capacity, -np.triu(profits, 1))


def multi_knapsack(seed=0, size=100, rows=5, tightness=0.25) -> Program:
    """As Chu and Beasley (1998) draw them."""
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 1001, (rows, size))
    profits = np.round(weights.mean(axis=0) + 500 * rng.random(size))
    return over_bits(-profits, weights, -inf, np.round(tightness * weights.sum(axis=1)))


def set_cover(seed=0, size=1000, rows=200, density=0.02) -> Program:
    """Costs from 1 to 100, as in the OR-Library's."""
    rng = np.random.default_rng(seed)
    counts = np.maximum(rng.binomial(size, density, rows), 2)
    members = [rng.choice(size, count, replace=False) for count in counts]
    return over_bits(rng.integers(1, 101, size), incidence(members, size), 1, inf)


def random_sudoku(seed=0, box=3, share=0.3) -> Program:
    """A shuffled grid with a share of its cells given; it may have several solutions."""
    rng, side = np.random.default_rng(seed), box**2
    rows, columns = (
        np.concatenate([box * band + rng.permutation(box) for band in rng.permutation(box)])
        for _ in range(2)
    )
    grid = rng.permutation(side)[((box * (rows % box) + rows // box)[:, None] + columns) % side]
    return sudoku(np.where(rng.random(side**2) < share, grid.ravel(), -1))


def random_assignment(seed=0, size=30) -> Program:
    """Places in the plane, and flows of very unequal sizes."""
    rng = np.random.default_rng(seed)
    places = 100 * rng.random((size, 2))
    flows = np.floor(10 ** rng.uniform(-2, 3, (size, size))) * (1 - np.eye(size))
    return assignment(flows, np.round(np.linalg.norm(places[:, None] - places, axis=2)))


def _random_edges(rng, size, density):
    return np.argwhere(np.triu(rng.random((size, size)) < density, 1))


def random_colouring(seed=0, size=125, density=0.5, colours=17) -> Program:
    """A random graph."""
    return colouring(size, _random_edges(np.random.default_rng(seed), size, density), colours)


def independent_set(seed=0, size=500, density=0.1) -> Program:
    """A random graph, with a row for each edge."""
    edges = _random_edges(np.random.default_rng(seed), size, density)
    return over_bits(-np.ones(size), incidence(edges, size), -inf, 1)


def market_split(seed=0, rows=4, largest=50) -> Program:
    """The squared misses of equations that a planted state meets, so the best energy is 0."""
    rng, size = np.random.default_rng(seed), 10 * (rows - 1)
    matrix = rng.integers(0, largest, (rows, size))
    sides, squares = matrix @ (rng.permutation(size) % 2), matrix.T @ matrix
    costs, pairs = np.diag(squares) - 2 * sides @ matrix, 2 * np.triu(squares, 1)
    return over_bits(costs, np.zeros((0, size)), 0, 0, pairs, float(sides @ sides))


def portfolio(seed=0, size=120, chosen=20, sectors=6) -> Program:
    """Risk less return, with a number of assets, a budget and a limit for each sector."""
    rng = np.random.default_rng(seed)
    loadings, prices = rng.normal(0.3, 1, (size, 5)), rng.integers(10, 100, size)
    risk = np.round(10 * (loadings @ loadings.T + np.diag(rng.uniform(0.5, 2, size))))
    in_sector = rng.integers(sectors, size=size) == np.arange(sectors)[:, None]
    matrix = np.vstack([np.ones(size), prices, in_sector])
    lower, upper = [chosen, *[-inf] * (1 + sectors)], [chosen, 45 * chosen]
    upper += [2 * chosen // sectors] * sectors
    costs = np.diag(risk) - rng.integers(0, 200, size) - prices
    return over_bits(costs, matrix, lower, upper, 2 * np.triu(risk, 1))


def semi_assignment(seed=0, tasks=60, machines=6) -> Program:
    """Each task on one machine of limited capacity, at a cost for pairs that share one."""
    rng = np.random.default_rng(seed)
    loads, clashes = rng.integers(5, 30, tasks), np.triu(rng.integers(0, 20, (tasks, tasks)), 1)
    each = np.eye(machines)
    matrix = np.vstack([np.kron(np.eye(tasks), np.ones(machines)), np.kron(loads, each)])
    lower = [1] * tasks + [-inf] * machines
    upper = [1] * tasks + [int(1.05 * loads.sum() / machines)] * machines
    costs = rng.integers(0, 50, tasks * machines)
    return over_bits(costs, matrix, lower, upper, np.kron(clashes, each))


def large(seed=0, size=100_000) -> Program:
    """Ten entries a variable, in covering, packing and one-of-k rows that a planted state meets."""
    rng, groups, rows = np.random.default_rng(seed), size // 10, 9 * size // 20
    planted = np.zeros(size)
    planted[10 * np.arange(groups) + rng.integers(10, size=groups)] = 1
    columns = rng.integers(size, size=(rows, 1)) + rng.integers(1, size // 20, (rows, 20)).cumsum(1)
    matrix = incidence(columns % size, size)
    matrix.data = rng.integers(1, 10, matrix.nnz).astype(float)
    sums, covering = matrix @ planted, rng.random(rows) < 0.5
    lower = np.append(np.where(covering, sums // 3, -inf), np.ones(groups))
    upper = np.append(np.where(covering, inf, sums + 10), np.ones(groups))
    matrix = sparse.vstack([matrix, incidence(np.arange(size).reshape(-1, 10), size)])
    return over_bits(rng.integers(1, 101, size), matrix, lower, upper)


class _Model(ProgramBuilder):
    """A builder that takes linear rows as dicts from names to coefficients."""

    def terms(self, weights):
        return [(float(value), (self.variable(name),)) for name, value in weights.items()]

    def row(self, weights, lower=-inf, upper=inf):
        self.require(self.terms(weights), lower, upper, len(self._rows))

    def count(self, names, lower=-inf, upper=inf):
        self.row(dict.fromkeys(names, 1), lower, upper)


def roster(seed=0, nurses=20, days=28) -> Program:
    """Early, late and night shifts: cover, rest after nights, five days on at most, and wishes."""
    rng, model = np.random.default_rng(seed), _Model()
    cells = product(range(nurses), range(days), range(3))
    model.minimise(model.terms({cell: rng.integers(1, 10) for cell in cells}))
    for day, (shift, share) in product(range(days), enumerate((0.3, 0.2, 0.15))):
        model.count([(nurse, day, shift) for nurse in range(nurses)], round(share * nurses))
    for nurse in range(nurses):
        shifts = [[(nurse, day, shift) for shift in range(3)] for day in range(days)]
        model.count([cell for day in shifts for cell in day], round(0.6 * days), round(0.7 * days))
        model.count([day[2] for day in shifts], upper=days // 5)
        for day in range(days):
            model.count(shifts[day], upper=1)
        for day in range(days - 1):
            model.count([shifts[day][2], *shifts[day + 1][:2]], upper=1)
        for day in range(days - 5):
            model.count([cell for on in shifts[day : day + 6] for cell in on], upper=5)
    return model.build()


def bin_packing(seed=0, items=60, capacity=150) -> Program:
    """The fewest bins for items of sizes from 20 to 100."""
    sizes, model = np.random.default_rng(seed).integers(20, 101, items), _Model()
    bins = range(int(1.25 * sizes.sum() / capacity) + 1)
    model.minimise(model.terms({("used", b): 1 for b in bins}))
    for item in range(items):
        model.count([(item, b) for b in bins], 1, 1)
    for b in bins:
        model.row(
            {(i, b): size for i, size in enumerate(sizes)} | {("used", b): -capacity}, upper=0
        )
    return model.build()


def job_shop(seed=0, jobs=8, machines=6) -> Program:
    """The least makespan, with integer start times and a bit for each order (Manne 1960)."""
    rng, model = np.random.default_rng(seed), _Model()
    lengths = rng.integers(1, 20, (jobs, machines))
    horizon = int(lengths.sum())
    for name in ("makespan", *product(range(jobs), range(machines))):
        model.bounds[model.variable(name)] = 0, horizon
    model.minimise(model.terms({"makespan": 1}))
    for job in range(jobs):
        route = [(job, machine) for machine in rng.permutation(machines).tolist()]
        for step, after in zip(route, [*route[1:], "makespan"], strict=True):
            model.row({after: 1, step: -1}, lengths[step])
    for (a, b), m in product(combinations(range(jobs), 2), range(machines)):
        model.row({(b, m): 1, (a, m): -1, (a, b, m): -horizon}, lengths[a, m] - horizon)
        model.row({(a, m): 1, (b, m): -1, (a, b, m): horizon}, lengths[b, m])
    return model.build()


def facility_location(seed=0, sites=20, customers=80) -> Program:
    """Open sites of limited capacity, and serve each customer from one."""
    rng, model = np.random.default_rng(seed), _Model()
    homes, places = rng.random((customers, 1, 2)), rng.random((sites, 2))
    demands = rng.integers(5, 36, customers)
    costs = np.round(10 * demands[:, None] * np.linalg.norm(homes - places, axis=2))
    model.minimise(model.terms(dict(np.ndenumerate(costs))))
    for customer in range(customers):
        model.count([(customer, site) for site in range(sites)], 1, 1)
    for site in range(sites):
        capacity = round(rng.uniform(1, 5) * demands.sum() / sites)
        model.minimise(model.terms({("open", site): round(rng.uniform(20, 40) * capacity**0.5)}))
        served = {(customer, site): demand for customer, demand in enumerate(demands)}
        model.row(served | {("open", site): -capacity}, upper=0)
    return model.build()


def seating(seed=0, tables=8, seats=6) -> Program:
    """Seat guests who like each other together, with feuds apart and two or more hosts a table."""
    rng, model, guests = np.random.default_rng(seed), _Model(), tables * seats
    for guest in range(guests):
        model.count([(guest, table) for table in range(tables)], 1, 1)
    for table in range(tables):
        model.count([(guest, table) for guest in range(guests)], upper=seats)
        model.count([(guest, table) for guest in range(guests * 2 // 5)], 2)
    for a, b in combinations(range(guests), 2):
        chance, liking = rng.random(), float(rng.integers(1, 10))
        for table in range(tables):
            if chance < 0.03:
                model.count([(a, table), (b, table)], upper=1)
            elif chance < 0.3:
                model.minimise(
                    [(-liking, (model.variable((a, table)), model.variable((b, table))))]
                )
    return model.build()


# Each takes a seed first.
FAMILIES = {
    "qkp": quadratic_knapsack,
    "mkp": multi_knapsack,
    "scp": set_cover,
    "sudoku": random_sudoku,
    "qap": random_assignment,
    "colouring": random_colouring,
    "mis": independent_set,
    "marketsplit": market_split,
    "portfolio": portfolio,
    "semi-assignment": semi_assignment,
}
FRESH = {
    "roster": roster,
    "bin packing": bin_packing,
    "job shop": job_shop,
    "facility location": facility_location,
    "seating": seating,
}
