"""Valid inputs of awkward sizes, layouts and scales, for the tests in bounds/."""

import os

import numpy as np
import pytest
from scipy import sparse

from necker import Network

# On both sides of a byte, a word of lanes, and a few words.
SIZES = 1, 2, 3, 5, 7, 8, 9, 16, 17, 31, 33, 63, 64, 65, 100, 127, 128, 129, 191, 257


def seeds(count):
    """Run a test on `count` seeds. MORE_SEEDS=10 in the environment makes it ten times as many."""
    return pytest.mark.parametrize("seed", range(count * int(os.environ.get("MORE_SEEDS", 1))))


def pick(rng, *options):
    return options[rng.integers(len(options))]


def size(rng, least=1, most=257):
    return pick(rng, *(n for n in SIZES if least <= n <= most))


def laid_out(rng, array):
    """The same values in C or Fortran order, with a stride, backwards, or read-only."""
    frozen = array.copy()
    frozen.flags.writeable = False
    strided, backwards = np.repeat(array, 2, axis=0)[::2], array[::-1].copy()[::-1]
    return pick(rng, array, np.asfortranarray(array), strided, backwards, frozen)


def numbers(rng, count):
    """Weights that need each width of lanes: signs, whole numbers, reals, and mixed scales."""
    normal = rng.normal(size=count)
    return pick(
        rng,
        np.sign(normal),
        -np.ones(count),
        np.round(normal * pick(rng, 3, 100, 3e4, 1e9)),
        normal,
        normal * pick(rng, 1e-100, 1e-9, 1e9, 1e100),
        normal * 10.0 ** rng.integers(-6, 7, count),
        np.where(rng.random(count) < 0.05, 1e6, normal),
    )


def links(rng, units):
    """The ends of the links of a chain, tree, star, grid, or a random graph of any density."""
    later, every = np.arange(1, units), np.array(np.triu_indices(units, 1))
    width = int(np.sqrt(units))
    across, down = later[later % width > 0], later[later >= width]
    share = pick(rng, 0, 1 / units, 3 / units, 8 / units, 0.3, 1)
    return pick(
        rng,
        (later - 1, later),
        (rng.integers(later), later),
        (0 * later, later),
        (np.append(across - 1, down - width), np.append(across, down)),
        *[every[:, rng.random(every.shape[1]) < share]] * 4,
    )


def pairwise(rng, units):
    first, second = links(rng, units)
    values = numbers(rng, len(first) + units)
    matrix = sparse.coo_array((values[units:], (first, second)), shape=(units, units))
    matrix = pick(rng, matrix, laid_out(rng, matrix.toarray()))
    fields = values[:units] * pick(rng, 0, 1)
    if rng.random() < 0.5:
        return Network.from_ising(fields, matrix)
    return Network.from_qubo(matrix + sparse.diags_array(fields))


def glass(rng, units):
    """Spins with four links each, on a twisted torus or in one or two random graphs."""
    cells, half = np.arange(units), units // 2
    ring, halves = np.roll(cells, 1), np.split(cells, [half])
    ends = pick(
        rng,
        np.append(ring, np.roll(cells, int(np.sqrt(units)))),
        np.append(ring, rng.permutation(units)),
        np.concatenate([rng.permutation(part) for part in halves * 2]),
    )
    weights = pick(rng, rng.choice([-1, 1], 2 * units), rng.normal(size=2 * units))
    return Network.from_ising(None, sparse.coo_array((weights, (np.tile(cells, 2), ends))))


def grouped(rng):
    """Groups of any size, and lone units, with links between them."""
    sizes = [size(rng, 1, 65) for _ in range(rng.integers(1, 6))]
    units = sum(sizes) + pick(rng, 0, 1, 20)
    members = np.split(rng.permutation(units), np.cumsum(sizes))[:-1]
    matrix = numbers(rng, units**2).reshape(units, units)
    matrix *= rng.random(matrix.shape) < pick(rng, 0.02, 0.3, 1)
    for group in members:
        matrix[np.ix_(group, group)] *= np.eye(len(group))
    return Network.from_qubo(matrix, groups={f"g{k}": m.tolist() for k, m in enumerate(members)})


def tabled(rng):
    """Tables, some with zeros, over variables of 1 to 65 values. One state is always allowed."""
    most = pick(rng, 2, 3, 9, 65)
    sizes = [pick(rng, 2, most, size(rng, 1, most)) for _ in range(pick(rng, 1, 3, 12, 33))]
    allowed, zeros, factors = rng.integers(sizes), pick(rng, 0, 0, 0.1, 0.7), []
    for _ in range(rng.integers(1, 2 * len(sizes) + 1)):
        scope = rng.permutation(len(sizes))[: rng.integers(1, 8)].tolist()
        while np.prod([sizes[v] for v in scope]) > 20_000:
            scope.pop()
        table = rng.lognormal(0, pick(rng, 0, 1, 20), [sizes[v] for v in scope])
        table[rng.random(table.shape) < zeros] = 0
        table[tuple(allowed[scope])] = 1
        factors.append((tuple(scope), laid_out(rng, table)))
    return Network.from_factors(factors, {v: range(k) for v, k in enumerate(sizes)})


def network(rng):
    kind = pick(rng, "pairwise", "pairwise", "grouped", "tabled")
    if kind == "pairwise":
        return pairwise(rng, size(rng))
    return grouped(rng) if kind == "grouped" else tabled(rng)


def values(rng, net):
    """A random value for each variable, by name."""
    return {name: pick(rng, *labels) for name, labels in net.domains.items()}


def some_values(rng, net):
    """Values for no, some or all variables."""
    share = pick(rng, 0, 0, 0.1, 0.6, 1)
    return {name: value for name, value in values(rng, net).items() if rng.random() < share}


def states(rng, net, count):
    """Rows of states in which each group has one unit on."""
    rows = np.where(rng.random((count, net.size)) < pick(rng, 0, 0.5, 1), 1, net.off)
    for name in net.domains:
        if name not in net.names:
            members = np.array(net.group(name).units)
            rows[:, members] = net.off
            rows[np.arange(count), rng.choice(members, count)] = 1
    return laid_out(rng, rows.astype(pick(rng, np.int8, np.int64, float)))


def image(rng, height, width, channels):
    """Blocks of a few tones, perhaps with noise, in any usual type."""
    block, tones = pick(rng, 1, 4, 16, 1000), rng.random((pick(rng, 1, 2, 3, 20), *channels))
    labels = rng.integers(len(tones), size=(height, width))
    shades = tones[labels[np.arange(height) // block][:, np.arange(width) // block]]
    shades = np.clip(shades + rng.normal(0, pick(rng, 0, 0.02, 0.3), shades.shape), 0, 1)
    typed = (255 * shades).astype(np.uint8), (65535 * shades).astype(np.uint16), shades > 0.5
    return laid_out(rng, pick(rng, *typed, shades, shades.astype(np.float32)))
