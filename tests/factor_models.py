"""Random models of tables, and their answers by enumeration, sharing no code with necker."""

from itertools import product

import numpy as np


def random_factors(rng, count=6, tables=7, zeros=0.15, most_values=4, most_arity=3):
    """Each variable's number of values, and a list of (scope, table)."""
    sizes = {v: int(rng.choice([2, 2, *range(1, most_values + 1)])) for v in range(count)}
    factors = []
    for _ in range(tables):
        scope = rng.permutation(count)[: rng.integers(0, most_arity + 1)].tolist()
        table = np.array(rng.lognormal(size=[sizes[v] for v in scope]))
        if scope and rng.random() < 0.5:
            table[rng.random(table.shape) < zeros] = 0
        factors.append((tuple(scope), table))
    return sizes, factors


def joint_weights(sizes, factors, given=None):
    """An array with an axis for each variable: the product of the tables, zero against `given`."""
    joint = np.ones(list(sizes.values()))
    for values in product(*map(range, sizes.values())):
        for scope, table in factors:
            joint[values] *= table[tuple(values[v] for v in scope)]
        joint[values] *= all(values[v] == value for v, value in (given or {}).items())
    return joint


def all_states(size, off=0):
    """Every state of `size` units, with the last unit changing fastest."""
    return np.array(list(product([off, 1], repeat=size)), int).reshape(2**size, size)
