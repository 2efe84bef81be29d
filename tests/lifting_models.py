"""Models with linear rows, and their QUBOs as dimod writes them."""

import warnings

import dimod
import numpy as np

import necker


def stated(costs, rows, senses, sides, links=None, most=1):
    """A dimod model of variables from 0 to `most`."""
    model, size = dimod.CQM(), len(costs)
    model.add_variables("BINARY" if most == 1 else "INTEGER", size, upper_bound=most)
    terms = list(enumerate(np.asarray(costs, float).tolist()))
    if links is not None:
        terms += [(int(i), int(j), float(links[i, j])) for i, j in np.argwhere(np.triu(links, 1))]
    model.set_objective(terms)
    senses = np.broadcast_to(senses, len(rows))
    for row, sense, side in zip(np.asarray(rows, int), senses, sides, strict=True):
        terms = [(int(i), int(row[i])) for i in np.flatnonzero(row)]
        model.add_constraint_from_iterable(terms, str(sense), int(side))
    return model


def subsets(rng, count, size, length):
    return rng.permuted(np.tile(np.arange(size) < length, (count, 1)), axis=1).astype(int)


def knapsacks(rng, size=30, count=3, links=None, most=1):
    weights = rng.integers(1, 100, (count, size))
    return stated(-rng.integers(1, 100, size), weights, "<=", weights.sum(1) // 3, links, most)


def quadratic_knapsack(rng, size=30):
    return knapsacks(rng, size, 1, -rng.integers(0, 100, (size, size)))


def integer_knapsacks(rng, size=12):
    return knapsacks(rng, size, 2, most=6)


def set_cover(rng, size=40, length=6):
    return stated(rng.integers(1, 20, size), subsets(rng, size, size, length), ">=", [1] * size)


def vertex_cover(rng, size=30):
    return set_cover(rng, size, 2)


def implications(rng, size=30):
    rows = np.zeros((size, size), int)
    for row in rows:
        row[rng.choice(size, 3, replace=False)] = 1, 1, -1
    return stated(rng.integers(-20, 20, size), rows, "<=", [1] * size)


def market_split(rng, size=30, count=3):
    rows = rng.integers(0, 50, (count, size))
    return stated(np.zeros(size), rows, "==", rows @ rng.integers(0, 2, size))


def budget(rng, size=40):
    prices, risks = rng.integers(20, 100, (1, size)), rng.normal(size=(size, size))
    return stated(rng.normal(size=size), prices, "==", prices @ (np.arange(size) % 2), risks)


def sudoku(rng, box=2):
    side = box * box
    r, c, d = np.indices((side,) * 3).reshape(3, -1)
    keys = r * side + c, r * side + d, c * side + d, (r // box * box + c // box) * side + d
    rows = np.vstack([np.arange(side**2)[:, None] == key for key in keys])
    return stated(rng.integers(0, 9, side**3), rows, "==", [1] * len(rows))


def set_partition(rng, size=200, count=30):
    planted = np.arange(count)[:, None] // 3 == np.arange(count // 3)
    rows = np.hstack([planted, subsets(rng, size, count, 3).T])
    return stated(rng.integers(1, 20, rows.shape[1]), rows, "==", [1] * count)


def roster(rng, staff=8, days=7):
    person, day, shift = np.indices((staff, days, 3)).reshape(3, -1)
    once = np.arange(staff * days)[:, None] == person * days + day
    demand = np.arange(days * 3)[:, None] == day * 3 + shift
    load = np.arange(staff)[:, None] == person
    senses = ["<="] * len(once) + ["=="] * len(demand) + ["<="] * staff
    sides = [1] * len(once) + [2] * len(demand) + [days - 1] * staff
    return stated(rng.integers(1, 9, len(day)), np.vstack([once, demand, load]), senses, sides)


def transport(rng, side=5):
    source, sink = np.indices((side, side)).reshape(2, -1)
    rows = np.vstack([np.arange(side)[:, None] == end for end in (source, sink)])
    sides = rows @ rng.integers(1, 6, side**2)
    return stated(rng.integers(1, 20, side**2), rows, "==", sides, most=6)


def generalised_assignment(rng, jobs=15, agents=4):
    job, agent = np.indices((jobs, agents)).reshape(2, -1)
    loads = (np.arange(agents)[:, None] == agent) * rng.integers(5, 25, len(job))
    rows = np.vstack([np.arange(jobs)[:, None] == job, loads])
    senses, sides = ["=="] * jobs + ["<="] * agents, [1] * jobs + [14 * jobs // agents] * agents
    return stated(rng.integers(10, 50, len(job)), rows, senses, sides)


FAMILIES = [
    knapsacks,
    quadratic_knapsack,
    integer_knapsacks,
    set_cover,
    vertex_cover,
    implications,
    market_split,
    budget,
    sudoku,
    set_partition,
    roster,
    transport,
    generalised_assignment,
]


def penalised(model, penalty=None):
    with warnings.catch_warnings(action="ignore"):  # of rows that always hold
        return dimod.cqm_to_bqm(model, penalty)[0]


def disguised(bqm, rng, spins=False, scale=1.0):
    """The network of a dimod model with its units shuffled, and its energy scaled."""
    bqm = bqm.change_vartype("SPIN" if spins else "BINARY", inplace=False)
    order = [bqm.variables[i] for i in rng.permutation(len(bqm.variables))]
    linear, (first, second, weights), offset = bqm.to_numpy_vectors(order)
    links = np.zeros((len(order),) * 2)
    links[first, second] = weights
    if spins:
        return necker.Network.from_ising(scale * linear, scale * links, scale * offset)
    return necker.Network.from_qubo(scale * (links + np.diag(linear)), scale * offset)
