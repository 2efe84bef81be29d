"""Partition crossover (Tinós, Whitley & Chicano 2015) of two feasible states of a program."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from necker.model.arrays import Integers
from necker.model.program import Program


def cross(program: Program, one: Integers, other: Integers) -> Integers:
    """The variables that differ fall into independent parts; each comes from the better parent.

    Parts are joined by products that can change, and by rows that some mixture would break.
    """
    size, rows, products = program.size, program.constraints, program.products
    negated, heads = products.factors < 0, products.starts[:-1]
    users, differing = np.where(negated, ~products.factors, products.factors), one != other
    varying = differing[users]
    held_at_zero = ~varying & (one[users] == negated)
    live = np.logical_or.reduceat(varying, heads) & ~np.logical_or.reduceat(held_at_zero, heads)
    columns = np.flatnonzero(np.concatenate([differing, live]))
    before = program.columns(one)
    changes = (program.columns(other) - before)[columns]

    entries, activities = rows.matrix[:, columns].tocoo(), rows.matrix @ before
    moves, count = entries.data * changes[entries.col], len(activities)
    falls, rises = (np.bincount(entries.row, f(moves, 0), count) for f in (np.minimum, np.maximum))
    joining = ((activities + falls < rows.lower) | (activities + rises > rows.upper))[entries.row]
    used = np.flatnonzero(varying & np.repeat(live, products.degrees))
    owners = size + np.searchsorted(heads, used, "right") - 1
    tails = np.concatenate([np.searchsorted(columns, users[used]), entries.col[joining]])
    tips = np.concatenate([np.searchsorted(columns, owners), len(columns) + entries.row[joining]])
    graph = coo_array((np.ones(len(tails)), (tails, tips)), (len(columns) + count,) * 2)
    parts = connected_components(graph, directed=False)[1]

    ends = np.array([activities, activities + falls + rises])
    excesses = np.maximum(np.maximum(rows.lower - ends, ends - rows.upper), 0) ** (1 + rows.squared)
    prices = np.where(rows.hard, 0, rows.weights) * (excesses[1] - excesses[0])
    costs = np.bincount(parts, np.concatenate([program.costs[columns] * changes, prices]))
    taken = columns[(costs[parts[: len(columns)]] < 0) & (columns < size)]
    child = one.copy()
    child[taken] = other[taken]
    return child
