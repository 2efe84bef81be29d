"""Time the two learners through each interface, beside their peers, on generated data.

    python benchmarks/width_learning.py [machine|imputer|forest|commands|quality|features]...

The last two print no times, but how well each side does.
"""

import pickle
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from imputation_peers import (
    as_numbers,
    coded_for,
    errors,
    generated_table,
    hide,
    miss_forest,
    scikit_fill,
    scikit_imputer,
)
from scipy.ndimage import shift
from side_by_side import NECKER, print_head, print_row
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import necker

warnings.filterwarnings("ignore", ".*Early stopping")
BITS = (200, 16), (2000, 64), (20_000, 64)
TABLES = (150, 5), (2000, 12), (20_000, 12)
SCIKIT = "IterativeImputer", "KNNImputer"
FILL_SCRIPT = """
import sys, pickle, warnings, pandas as pd
from sklearn.experimental import enable_iterative_imputer
from sklearn.impute import IterativeImputer
warnings.simplefilter("ignore")
task, source, model, output = sys.argv[1:]
table = pd.read_csv(source)
words = table.select_dtypes(exclude="number").columns
labels = {name: table[name].astype("category").cat for name in words}
coded = table.assign(**{name: x.codes.where(x.codes >= 0) for name, x in labels.items()}) * 1.0
imputer = pickle.load(open(model, "rb")) if task == "use" else IterativeImputer()
if task == "learn":
    sys.exit(pickle.dump(imputer.fit(coded), open(model, "wb")))
coded[:] = imputer.transform(coded) if task == "use" else imputer.fit_transform(coded)
for name, x in labels.items():
    coded[name] = x.categories[coded[name].round().clip(0, len(x.categories) - 1).astype(int)]
coded.to_csv(output, index=False)
"""


def bits(rows, columns, seed=1):
    """Columns that eight hidden causes switch on."""
    weights, rng = np.random.default_rng(0).normal(size=(8, columns)), np.random.default_rng(seed)
    gaps = rng.choice([-1, 1], (rows, 8)) @ weights - 1
    return (gaps > rng.logistic(size=gaps.shape)).astype(np.float32)


def learner(ours, rows, brief=False):
    """BernoulliRBM's rate is the best of a grid. `brief` is enough for necker to pass it."""
    if not ours:
        passes = max(100_000 // rows, 20)
        return BernoulliRBM(100, learning_rate=0.05, batch_size=64, n_iter=passes, random_state=0)
    return necker.BoltzmannMachine(steps=250 + rows // 8 if brief else None, random_state=0)


def stored(model, ours, job):
    """The call that saves `model`, or that loads it."""
    folder = tempfile.TemporaryDirectory()

    def path():
        return Path(folder.name) / "model"

    def save():
        return model.save(path()) if ours else path().write_bytes(pickle.dumps(model))

    def load():
        return necker.load(path()) if ours else pickle.loads(path().read_bytes())

    save()
    return save if job == "save" else load


def machine_call(ours, job, rows, columns):
    X = bits(rows, columns)
    if job in ("fit", "fit, fewer steps", "partial_fit"):
        model = learner(ours, rows, "steps" in job)
        return partial(getattr(model, job.partition(",")[0]), X)
    model = learner(ours, 2000, True).fit(bits(2000, columns))
    if job == "save":
        return stored(model, ours, job)
    if job == "load, transform":
        load = stored(model, ours, "load")
        return lambda: load().transform(X)
    if job == "complete":
        return partial(model.complete, np.where(np.arange(columns) % 10, X, np.nan))
    if job == "sample" and not ours:

        def gibbs(states=X):
            for _ in range(100):
                states = model.gibbs(states)

        return gibbs
    return partial(getattr(model, job), rows if job == "sample" else X)


def machine():
    one = (1, 64)
    jobs = {
        "fit": BITS,
        "fit, fewer steps": BITS[1:],
        "partial_fit": [(256, 64)],
        "transform": [one, *BITS[1:]],
        "score_samples": [one, *BITS[1:]],
        "sample": BITS[:2],
        "complete": [one, BITS[1]],
        "save": [one],
        "load, transform": [one],
    }
    for job, shapes in jobs.items():
        for shape in shapes:
            ours, theirs = (partial(machine_call, side, job, *shape) for side in (True, False))
            peers = {} if job == "complete" else {"BernoulliRBM": theirs}
            print_row(job, "machine", size(shape), ours, peers)


def holed(shape):
    table = generated_table(*shape)
    return table.mask(hide(table, 0))


def imputer_call(side, job, shape):
    """`side` is a peer, or the form in which necker gets the table."""
    table, ours = holed(shape if job == "fit_transform" else TABLES[1]), side in ("array", "frame")
    if job == "fit_transform" and not ours:
        return (
            partial(miss_forest, table, 0)
            if side == "missForest"
            else partial(scikit_fill, side, table)
        )
    model, X = necker.BoltzmannImputer(random_state=0, threads=1), table
    if side == "array":
        X, categorical = as_numbers(table)
        model.categorical = np.flatnonzero(categorical).tolist()
    elif not ours:
        model, X = scikit_imputer(side), coded_for(side, table)[0]
    if job == "fit_transform":
        return partial(model.fit_transform, X)
    model.fit(X)
    # Every row is one with blanks, and a single row has the usual number of them.
    wanted = np.resize(np.argsort(abs(table.isna().sum(axis=1) - 2), kind="stable"), shape[0])
    X = X.take(np.asarray(wanted), axis=0)
    if job == "transform":
        return partial(model.transform, X)
    call = stored(model, ours, job)
    return call if job == "save" else lambda: call().transform(X)


def imputer_row(job, form, shape, peers):
    sides = {name: partial(imputer_call, name, job, shape) for name in peers}
    through = "imputer, " + ("DataFrame" if form == "frame" else form)
    print_row(job, through, size(shape), partial(imputer_call, form, job, shape), sides)


def imputer():
    one = (1, 12)
    for shape in TABLES:
        imputer_row("fit_transform", "frame", shape, SCIKIT[: 1 if shape[0] > 2000 else 2])
    imputer_row("fit_transform", "array", TABLES[1], SCIKIT[:1])
    for form, shape in (("array", one), ("frame", one), ("array", TABLES[2]), ("frame", TABLES[2])):
        imputer_row("transform", form, shape, SCIKIT[: 1 if shape[0] > 2000 else 2])
    for job in ("save", "load, transform"):
        imputer_row(job, "array", one, SCIKIT)


def forest():
    for shape in TABLES[:2]:
        imputer_row("fit_transform", "frame", shape, ["missForest"])


def commands():
    with tempfile.TemporaryDirectory() as name:
        source, model, theirs, output = (Path(name) / n for n in ("in.csv", "m", "p", "out.csv"))
        jobs = {
            "fill": (["fill", source, "-o", output], "fill", TABLES),
            "learn": (["learn", source, "-o", model], "learn", TABLES[:2]),
            "fill --model": (["fill", source, "--model", model, "-o", output], "use", TABLES[1:2]),
        }
        for job, (words, task, shapes) in jobs.items():
            for shape in shapes:
                holed(shape).to_csv(source, index=False, float_format="%.4f")
                peer = [sys.executable, "-c", FILL_SCRIPT, task, source, theirs, output]
                ours = [NECKER, *words, "--seed", "0"]
                print_row(job, "command", size(shape), ours, {"IterativeImputer": peer})


def quality():
    from density import as_machine

    for rows, columns in BITS:
        X, test = bits(rows, columns), bits(2000, columns, 2)
        peer, *ours = (
            learner(*how).fit(X) for how in ((False, rows), (True, rows), (True, rows, True))
        )
        peer = as_machine(peer.components_.T, peer.intercept_visible_, peer.intercept_hidden_)
        scores = (model.score(test) for model in (peer, *ours))
        print(size(X.shape), "BernoulliRBM {:.2f}, necker {:.2f}, brief {:.2f}".format(*scores))
    for shape in TABLES:
        table, blanks = generated_table(*shape), holed(shape)
        filled = {
            "necker": as_numbers(necker.BoltzmannImputer(random_state=0).fit_transform(blanks))[0]
        }
        filled |= {
            name: scikit_fill(name, blanks) for name in SCIKIT[: 1 if shape[0] > 2000 else 2]
        }
        filled |= {"missForest": miss_forest(blanks, 0)} if shape[0] <= 2000 else {}
        for name, cells in filled.items():
            print(
                size(shape), name, "{:.3f} / {:.1f}".format(*errors(table, cells, hide(table, 0)))
            )


def features():
    """The task of scikit-learn's example: grey digits, also shifted a pixel each way."""
    pixels, labels = load_digits(return_X_y=True)
    moves = (0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)
    X = np.vstack([shift(pixels.reshape(-1, 8, 8) / 16, (0, *move), order=0) for move in moves])
    split = train_test_split(X.reshape(-1, 64), np.tile(labels, 5), test_size=0.2, random_state=0)
    for model in (
        FunctionTransformer(),
        BernoulliRBM(random_state=0),
        BernoulliRBM(100, learning_rate=0.06, random_state=0),
        necker.BoltzmannMachine(random_state=0),
        necker.BoltzmannMachine(256, "layers", random_state=0),
    ):
        steps = make_pipeline(model, StandardScaler(), LogisticRegression(max_iter=200))
        print(model, f"{steps.fit(*split[::2]).score(*split[1::2]):.1%}")


def size(shape):
    return "{:,} x {}".format(*shape)


if __name__ == "__main__":
    parts = machine, imputer, forest, commands, quality, features
    print_head()
    for word in sys.argv[1:] or [part.__name__ for part in parts]:
        {part.__name__: part for part in parts}[word]()
