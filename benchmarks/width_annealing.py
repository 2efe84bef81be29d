"""Time building, weighing and annealing a model through each interface, beside the fastest peer.

    uv run --group peers python benchmarks/width_annealing.py [WORD ...]

WORD is any of build, energy, anneal, sampler, schedule and solve. Each search row checks that
necker's energy is no worse than the peers'.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from side_by_side import NECKER, print_head, print_row

# Units, and links to a unit or the kind of graph.
TINY, SMALL, DENSE, SPARSE = (10, 9), (40, 39), (200, 199), (1000, 8)
LARGE_DENSE, LARGE_SPARSE = (2000, 1999), (10_000, 8)
BIPARTITE, HUBS = (500, "bipartite"), (500, "with hubs")
PEER_SCRIPT = """
import sys, dimod, numpy as np
from dwave.samplers import SimulatedAnnealingSampler
rows = np.loadtxt(sys.argv[1], skiprows=1)
ends = rows[:, :2].astype(int).T - 1
bqm = dimod.BQM.from_numpy_vectors(np.zeros(ends.max() + 1), (*ends, rows[:, 2]), 0, "SPIN")
print(SimulatedAnnealingSampler().sample(bqm, num_reads=10).first.energy)
"""


def label(shape):
    size, degree = shape
    if isinstance(degree, str):
        return f"{size:,} {degree}"
    return f"{size:,} dense" if degree == size - 1 else f"{size:,} of degree {degree}"


def matrix_of(shape):
    """An upper triangle of real weights with a diagonal, as a SciPy sparse array."""
    from scipy import sparse

    (size, degree), rng = shape, np.random.default_rng(shape[0])
    if degree == size - 1 or isinstance(degree, str):
        first, second = np.triu_indices(size)
        chance = {
            "bipartite": (first < size // 5) & (second >= size // 5),
            "with hubs": 2 / (1 + first),
        }.get(degree, 1)
        kept = (first == second) | (rng.random(len(first)) < chance)
        first, second = first[kept], second[kept]
    else:
        ends = np.sort(rng.integers(0, size, (2, size * degree // 2)), axis=0)
        first, second = np.hstack([ends, np.tile(np.arange(size), (2, 1))])
    return sparse.csr_array((rng.normal(size=len(first)), (first, second)), shape=(size, size))


def as_form(shape, form):
    matrix = matrix_of(shape)
    if form != "dict":
        return matrix.toarray() if form == "array" else matrix
    entries = matrix.tocoo()
    pairs = zip(entries.row.tolist(), entries.col.tolist(), strict=True)
    return dict(zip(pairs, entries.data.tolist(), strict=True))


def our_builder(form):
    import necker

    return necker.Network.from_qubo


def dimod_builder(form):
    import dimod

    def from_sparse(matrix):
        entries = matrix.tocoo()
        links = entries.row, entries.col, entries.data
        return dimod.BQM.from_numpy_vectors(np.zeros(matrix.shape[0]), links, 0, "BINARY")

    return from_sparse if form == "sparse" else partial(dimod.BQM, vartype="BINARY")


def building(builder, shape, form):
    return partial(builder(form), as_form(shape, form))


def weighing(builder, shape, count):
    model = builder("sparse")(matrix_of(shape))
    states = np.random.default_rng(0).integers(0, 2, (count, shape[0]), np.int8)
    if builder is our_builder:
        return partial(model.energy, states[0] if count == 1 else states)
    return partial(model.energies, (states, range(shape[0])))


def multiplying(shape, count):
    matrix = as_form(shape, "array" if shape[1] == shape[0] - 1 else "sparse")
    states = np.random.default_rng(0).integers(0, 2, (count, shape[0]), np.int8)
    return lambda: ((states @ matrix) * states).sum(axis=1)


def sampler_named(name):
    if name == "necker":
        from necker.dimod import NeckerSampler

        return NeckerSampler()
    if name == "OpenJij":
        from openjij import SASampler

        return SASampler()
    from dwave.samplers import SimulatedAnnealingSampler

    return SimulatedAnnealingSampler()


def sampling(name, method, shape, options):
    """The call, which returns the lowest energy."""
    terms = as_form(shape, "dict")
    if method == "sample":
        model = (dimod_builder("dict")(terms),)
    elif method == "sample_ising":
        model = {i: terms.pop((i, i)) for i in range(shape[0])}, terms
    else:
        model = (terms,)
    if name == "OpenJij":
        options = options | {"sparse": len(terms) < shape[0] ** 2 / 8}
    sample = getattr(sampler_named(name), method)
    return lambda: sample(*model, **options).record.energy.min()


def annealing(shape, options):
    import necker

    network = necker.Network.from_qubo(matrix_of(shape))
    return lambda: necker.anneal(network, **options).energy


def search_row(job, through, shape, ours, method, options, names=("dwave-samplers", "OpenJij")):
    peers = {name: partial(sampling, name, method, shape, options) for name in names}
    print_row(job, through, label(shape), ours, peers)
    if "beta_range" not in options:
        own, theirs = ours()(), peers["dwave-samplers"]()()
        if own > theirs + 1e-9 * abs(theirs):
            print(f"WORSE: necker's energy is {own}, against {theirs}", flush=True)


def build():
    rows = [("dict", shape) for shape in (TINY, DENSE, (100_000, 8))]
    rows += [("array", shape) for shape in (TINY, DENSE, LARGE_DENSE)]
    rows += [("sparse", shape) for shape in (SPARSE, (100_000, 8))]
    for form, shape in rows:
        ours, theirs = (partial(building, b, shape, form) for b in (our_builder, dimod_builder))
        print_row(f"Build from {form}", "`from_qubo`", label(shape), ours, {"dimod": theirs})


def energy():
    for count, shape in ((1, TINY), (1, DENSE), (1, LARGE_SPARSE), (1000, DENSE), (1000, SPARSE)):
        peers = {
            "dimod": partial(weighing, dimod_builder, shape, count),
            "NumPy, SciPy": partial(multiplying, shape, count),
        }
        job = "One energy" if count == 1 else f"{count:,} energies"
        print_row(
            job, "`energy`", label(shape), partial(weighing, our_builder, shape, count), peers
        )


def anneal():
    for shape in (TINY, SMALL, DENSE, BIPARTITE, HUBS, SPARSE):
        ours = partial(annealing, shape, {})
        search_row("Defaults, against 100 reads", "`anneal`", shape, ours, "sample", _reads(100))
    for shape in (SMALL, DENSE, BIPARTITE, HUBS, SPARSE, LARGE_SPARSE):
        energies = [sampling("dwave-samplers", "sample", shape, {"seed": k})() for k in range(3)]
        ours = partial(annealing, shape, {"target": np.median(energies)})
        peers = {"dwave-samplers": partial(sampling, "dwave-samplers", "sample", shape, {})}
        peers["OpenJij"] = partial(sampling, "OpenJij", "sample", shape, {})
        print_row("To the energy of 1 read", "`anneal`", label(shape), ours, peers)


def _reads(count):
    return {"num_reads": count}


def sampler():
    rows = [("sample", 1, shape) for shape in (TINY, SMALL, DENSE, SPARSE, LARGE_SPARSE)]
    rows += [("sample", 10, SPARSE), ("sample", 100, TINY), ("sample", 100, DENSE)]
    rows += [("sample_qubo", 1, TINY), ("sample_qubo", 1, DENSE), ("sample_qubo", 10, (600, 599))]
    rows += [("sample_ising", 1, TINY), ("sample_ising", 10, SPARSE)]
    for method, count, shape in rows:
        ours = partial(sampling, "necker", method, shape, _reads(count))
        job = f"{count} read{'s' * (count > 1)}"
        search_row(job, f"`{method}`", shape, ours, method, _reads(count))


def schedule():
    for count, shape in ((1, TINY), (1, DENSE), (1, SPARSE), (100, DENSE), (100, SPARSE)):
        options = _reads(count) | {"beta_range": (0.1, 4)}
        ours = partial(sampling, "necker", "sample", shape, options)
        job = f"{count} read{'s' * (count > 1)}, `beta_range`"
        search_row(job, "`sample`", shape, ours, "sample", options, ["dwave-samplers"])


def solve():
    with tempfile.TemporaryDirectory() as folder:
        for shape in (TINY, SPARSE, LARGE_SPARSE):
            path, entries = Path(folder, "graph.txt"), matrix_of(shape).tocoo()
            rows = np.c_[entries.row + 1, entries.col + 1, entries.data][entries.row != entries.col]
            np.savetxt(path, rows, "%d %d %.6f", header=f"{shape[0]} {len(rows)}", comments="")
            ours = NECKER, "solve", path, "--format", "maxcut", "--sweeps", "1000"
            peers = {"dwave-samplers": (sys.executable, "-c", PEER_SCRIPT, path)}
            print_row("File to cut, against 10 reads", "`necker solve`", label(shape), ours, peers)


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print_head()
    for table in (build, energy, anneal, sampler, schedule, solve):
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            table()
