"""Reading and writing each main format, beside what a user of other libraries would run.

    python benchmarks/width_files.py [WORD ...]

Words choose jobs, as in `gset` or `xlsx`, and sizes: `tiny`, `usual` or `large`. A peer that is
not installed is left out. Every reader of problems ends with a model that is ready to solve.
"""

import json
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from side_by_side import print_head, print_row

SIZES = "tiny", "usual", "large"
LINKS, ROWS, SHEET_ROWS = (30, 50_000, 500_000), (20, 20_000, 200_000), (20, 1000, 10_000)


def pairs(links):
    """A random graph with ten links at a unit, and weights of six figures."""
    rng, size = np.random.default_rng(links), max(links // 5, 12)
    ends = np.sort(rng.integers(size, size=(3 * links, 2)), axis=1)
    ends = np.unique(ends[ends[:, 0] < ends[:, 1]], axis=0)
    first, second = ends[np.sort(rng.permutation(len(ends))[:links])].T
    return size, first, second, rng.normal(size=links).round(5)


def as_bqm(size, first, second, weights, names=None):
    import dimod

    terms = first, second, weights
    return dimod.BQM.from_numpy_vectors(np.zeros(size), terms, 0, "BINARY", variable_order=names)


def make_problem(kind, path, links):
    import dimod

    size, first, second, weights = graph = pairs(links)

    def lines(form, base=0):
        triples = zip(
            (first + base).tolist(), (second + base).tolist(), weights.tolist(), strict=True
        )
        return "".join(form.format(*each) + "\n" for each in triples)

    match kind:
        case "gset":
            path.write_text(f"{size} {links}\n" + lines("{} {} {}", 1))
        case "coo":
            path.write_text("# vartype=BINARY\n" + lines("{} {} {:f}"))
        case "mtx":
            banner = "%%MatrixMarket matrix coordinate real general"
            path.write_text(f"{banner}\n{size} {size} {links}\n" + lines("{} {} {}", 1))
        case "links":
            path.write_text("source,target,weight\n" + lines("node{},node{},{}"))
        case "dense":
            side = round(links**0.5)
            np.savetxt(path, np.random.default_rng(0).normal(size=(side, side)), "%.6g", ",")
        case "json":
            path.write_text(json.dumps(as_bqm(*graph).to_serializable()))
        case "bqm":
            path.write_bytes(as_bqm(*graph).to_file().read())
        case "lp":
            problem = dimod.CQM()
            problem.set_objective(as_bqm(*graph, [f"x{k}" for k in range(size)]))
            path.write_text(dimod.lp.dumps(problem))
        case "uai":
            tables = "".join(f"4\n{w:.6g} 1 1 {w:.6g}\n" for w in np.exp(weights))
            path.write_text(f"MARKOV\n{size}\n{'2 ' * size}\n{links}\n{lines('2 {} {}')}{tables}")


def read_problem(path, format):
    import necker

    return partial(necker.read, path, format)


def gset_by_pandas(path):
    import pandas as pd

    size, count = map(int, path.open().readline().split())
    rows = pd.read_csv(path, sep=" ", skiprows=1, header=None, nrows=count)
    return as_bqm(size, rows[0].to_numpy() - 1, rows[1].to_numpy() - 1, rows[2].to_numpy())


def gset_by_numpy(path):
    size = int(path.open().readline().split()[0])
    first, second, weights = np.loadtxt(path, skiprows=1, unpack=True)
    return as_bqm(size, first.astype(int) - 1, second.astype(int) - 1, weights)


def coo_by_dimod(path):
    from dimod.serialization import coo

    return coo.load(path.open())


def mtx_by_scipy(path):
    import scipy.io

    matrix = scipy.io.mmread(path)
    return as_bqm(matrix.shape[0], matrix.row, matrix.col, matrix.data)


def links_by_pandas(path):
    import pandas as pd

    rows = pd.read_csv(path)
    codes, names = pd.factorize(pd.concat([rows["source"], rows["target"]]))
    return as_bqm(len(names), *codes.reshape(2, -1), rows["weight"].to_numpy(), names.tolist())


def dense_by_numpy(path):
    import dimod

    return dimod.BQM(np.loadtxt(path, delimiter=","), "BINARY")


def dense_by_pandas(path):
    import dimod
    import pandas as pd

    return dimod.BQM(pd.read_csv(path, header=None).to_numpy(), "BINARY")


def json_by_dimod(path):
    import dimod

    return dimod.BQM.from_serializable(json.loads(path.read_text()))


def bqm_by_dimod(path):
    import dimod

    return dimod.BQM.from_file(path.open("rb"))


def lp_by_dimod(path):
    import dimod

    return dimod.lp.load(str(path))


def uai_by_pgmpy(path):
    from pgmpy.readwrite import UAIReader

    return UAIReader(str(path)).get_model()


PROBLEMS = {
    "gset": ("gset", {"pandas, dimod": gset_by_pandas, "NumPy, dimod": gset_by_numpy}),
    "coo": (None, {"dimod": coo_by_dimod}),
    "mtx": ("qubo", {"SciPy, dimod": mtx_by_scipy}),
    "links": ("qubo", {"pandas, dimod": links_by_pandas}),
    "dense": ("qubo", {"pandas, dimod": dense_by_pandas, "NumPy, dimod": dense_by_numpy}),
    "json": (None, {"dimod": json_by_dimod}),
    "bqm": (None, {"dimod": bqm_by_dimod}),
    "lp": (None, {"dimod": lp_by_dimod}),
    "uai": (None, {"pgmpy": uai_by_pgmpy} if find_spec("pgmpy") else {}),
}


def make_table(rows, blanks=0.1):
    """Four columns of fractions, three of counts and three of words."""
    import pandas as pd

    rng = np.random.default_rng(rows)
    table = {f"x{k}": rng.normal(50, 20, rows).round(k + 1) for k in range(4)}
    table |= {f"n{k}": pd.array(rng.poisson(10**k, rows)) for k in range(3)}
    table |= {f"w{k}": rng.choice(["north", "south", "far east", "west"], rows) for k in range(3)}
    return pd.DataFrame(table).mask(rng.random((rows, 10)) < blanks)


def by_pandas(path, out, rows):
    """Read `path`, write `out`, or both with the blanks filled; `rows` holds the new values."""
    import pandas as pd

    new = make_table(rows, blanks=0) if out else None
    sheet = (path or out).suffix == ".xlsx"
    reader = "calamine" if find_spec("python_calamine") else None
    read = partial(pd.read_excel, engine=reader) if sheet else pd.read_csv
    write = pd.DataFrame.to_excel if sheet else pd.DataFrame.to_csv
    if not out:
        return partial(read, path)
    return lambda: write(read(path).fillna(new) if path else new, out, index=False)


def by_necker(path, out, rows):
    from necker.files.tables.new_rows import write_rows
    from necker.files.tables.table import TableFile

    if not out:
        return partial(TableFile, path)
    new = make_table(rows, blanks=0).astype({f"n{k}": float for k in range(3)})
    if path:
        return lambda: TableFile(path).write(out, new)
    return partial(write_rows, out, new, TableFile(out.with_stem("in")).style_notes())


def write_draws(out, rows, ours):
    import pandas as pd

    import necker
    from necker.files import probabilities

    draws = necker.sample(necker.Network.from_ising(np.zeros(100), {}), rows, rng=0)
    if ours:
        return partial(probabilities.write_draws, out, draws)
    return lambda: pd.DataFrame(draws.states).to_csv(out, index=False)


def write_state(out, rows, ours):
    import pandas as pd

    from necker.files import results

    state = np.random.default_rng(0).integers(2, size=rows, dtype=np.int8)
    if ours:
        return partial(results.write_state, out, range(rows), state)
    return lambda: pd.Series(state, name="value").to_csv(out, index_label="name")


def main(words, folder):
    def chosen(job, counts):
        jobs, sizes = set(words) - set(SIZES), set(words) & set(SIZES) or SIZES
        wanted = not jobs or jobs & set(job.split())
        return [n for size, n in zip(SIZES, counts, strict=True) if wanted and size in sizes]

    print_head()
    for kind, (format, peers) in PROBLEMS.items():
        for links in chosen(kind, LINKS):
            make_problem(kind, path := folder / f"in.{kind}", links)
            sides = {name: partial(partial, read, path) for name, read in peers.items()}
            if kind == "uai" and links > LINKS[0]:
                sides = {}  # pgmpy takes many seconds for a few hundred tables
            ours = partial(read_problem, path, format)
            print_row(f"read {kind}", "function", f"{links:,} links", ours, sides)
    for kind, counts in (("csv", ROWS), ("xlsx", SHEET_ROWS)):
        path, out = folder / f"in.{kind}", folder / f"out.{kind}"
        for job, files in (("read", (path, None)), ("fill", (path, out)), ("write", (None, out))):
            for rows in chosen(f"{job} {kind}", counts):
                table = make_table(rows)
                (table.to_csv if kind == "csv" else table.to_excel)(path, index=False)
                ours, peer = (partial(side, *files, rows) for side in (by_necker, by_pandas))
                print_row(f"{job} {kind}", "function", f"{rows:,} x 10", ours, {"pandas": peer})
    for job, side, counts in (
        ("draws", write_draws, (10, 2000, 20_000)),
        ("state", write_state, LINKS),
    ):
        for rows in chosen(job, counts):
            ours, peer = (partial(side, folder / "out.csv", rows, each) for each in (True, False))
            print_row(f"write {job}", "function", f"{rows:,} rows", ours, {"pandas": peer})


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(sys.argv[1:], Path(scratch))
