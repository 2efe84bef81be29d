"""Generated problems for the benchmarks, all as spins, and the files of a data folder."""

import csv
from pathlib import Path

import numpy as np
from scipy import sparse

import necker


def _network(size, first, second, couplings, fields=None):
    matrix = sparse.coo_array((couplings, (first, second)), shape=(size, size))
    return necker.Network.from_ising(fields, matrix)


def draw(kind, count, rng):
    """Couplings: "ferro" is -1, "signs" is +1 or -1, "normal" is Gaussian, "cauchy" has tails."""
    if kind == "ferro":
        return -np.ones(count)
    if kind == "signs":
        return rng.choice([-1.0, 1.0], count)
    return rng.standard_cauchy(count) if kind == "cauchy" else rng.normal(size=count)


def lattice(side, dimensions, kind, seed=0):
    """A square or cubic lattice that wraps around."""
    units = np.arange(side**dimensions).reshape((side,) * dimensions)
    first = np.tile(units.ravel(), dimensions)
    second = np.concatenate([np.roll(units, 1, axis).ravel() for axis in range(dimensions)])
    return _network(units.size, first, second, draw(kind, len(first), np.random.default_rng(seed)))


def random_graph(size, degree, kind, fields=False, seed=0):
    rng = np.random.default_rng(seed)
    first = rng.integers(0, size, size * degree // 2)
    second = (first + rng.integers(1, size, len(first))) % size
    couplings = draw(kind, len(first), rng)
    return _network(size, first, second, couplings, rng.normal(size=size) if fields else None)


def scale_free(size, kind, seed=0):
    """Each new unit links to four others, picked in proportion to their degree."""
    rng, ends = np.random.default_rng(seed), [0, 1, 1, 2, 2, 0]
    for unit in range(3, size):
        for place in rng.integers(0, len(ends), 4):
            ends += [unit, ends[place]]
    return _network(size, ends[::2], ends[1::2], draw(kind, len(ends) // 2, rng))


def complete(size, kind, seed=0):
    first, second = np.triu_indices(size, 1)
    return _network(size, first, second, draw(kind, len(first), np.random.default_rng(seed)))


def best_known(data):
    """(name, network, best known value) for each file in maxcut/best_known.csv."""
    folder = Path(data, "maxcut")
    for row in csv.DictReader((folder / "best_known.csv").read_text().splitlines()):
        qubo = "biqmac" if row["sense"] == "min" else "mqlib"
        network = necker.read(folder / row["file"], "maxcut" if row["format"] == "edges" else qubo)
        name = row["file"].removesuffix(".gz").removesuffix(".txt").removesuffix(".sparse")
        yield name, network, float(row["best_known"])


def format_samples(data):
    """The same for formats/expected.csv, with the meanings that its files leave open."""
    folder = Path(data, "formats")
    for row in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        options = {"format": row["format"]}
        if "must say" in row["sense"]:
            options = {"format": "maxcut" if "cut" in row["sense"] else "qubo"}
        elif row["format"] == "orlib":
            options["problem"] = int(row["problem"])
        elif "does not say" in row["how_known"]:
            options["vartype"] = "binary"
        yield row["file"], necker.read(folder / row["file"], **options), float(row["optimum"])
