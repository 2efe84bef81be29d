"""Time `PyramidClassifier` beside a small CNN and HOG with an SVM, on one core.

    python benchmarks/images.py FOLDER FASHION [PART ...]

FOLDER holds mnist, cifar10_6k, paper6, orl, coil20, alphadigits, usps_2007 and quickdraw344 as
.npz files with the arrays `images`, `labels` and perhaps `is_test`. FASHION holds the four IDX
files of Fashion-MNIST. The peers need torch and scikit-image. Times are CPU seconds, after a
first call has compiled the kernels.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from image_sets import Split, read_set, split
from threadpoolctl import threadpool_limits
from timing import row

from necker import PyramidClassifier

HIGHER_EFFORT = 4
# The set, our effort, the CNN's target, and ever longer runs of the CNN as (shape, epochs).
RACES = {
    "fashion": ("fashion", 1, 92.5, [("large", 1), ("medium", 3), ("medium", 5), ("large", 4)]),
    "effort": ("fashion", HIGHER_EFFORT, 93.0, [("large", 2), ("large", 4), ("large", 7)]),
    "mnist": ("mnist", 1, 99.3, [("small", 1), ("small", 2), ("medium", 2), ("medium", 4)]),
    "cifar": ("cifar10_6k", 1, 68, [("medium", 8), ("medium", 15), ("medium", 30), ("large", 30)]),
}
FEW_SHOT = ("paper6", "orl", "coil20", "alphadigits", "usps_2007", "fashion")
ARGUMENTS = None


@cache
def load(name):
    return read_set(ARGUMENTS.fashion if name == "fashion" else ARGUMENTS.folder / f"{name}.npz")


def pyramid(seed=0, **settings):
    return PyramidClassifier(random_state=seed, threads=1, **settings)


def trial(model, data):
    """Accuracy, and the seconds that fitting took."""
    began = time.process_time()
    model.fit(data.train, data.train_labels)
    seconds = time.process_time() - began
    return data.accuracy(model.predict(data.test)), seconds


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def calibration_error(chances, labels):
    """Expected calibration error of the likeliest class, in 15 equal bins."""
    confidence, right = chances.max(1), chances.argmax(1) == labels
    bins = np.minimum(confidence * 15, 14).astype(int)
    return abs(np.bincount(bins, confidence - right)).sum() / len(labels)


def error_if_calibrated(chances):
    """The calibration error that sampling alone would give on so many images."""
    labels = np.random.default_rng(0).multinomial(1, chances, (20, len(chances))).argmax(2)
    return np.mean([calibration_error(chances, drawn) for drawn in labels])


@cache
def cnn_trial(name, shape, epochs):
    from image_peers import Cnn

    how = {"batch": 64, "jitter": "mirror shift"} if name == "cifar10_6k" else {}
    return trial(Cnn(shape, epochs, **how), split(*load(name)))


def race(part):
    name, effort, target, ladder = RACES[part]
    data, results = split(*load(name)), []
    header(f"{name}, to {target}%", "accuracy (%)", "seconds", "")
    for seed in range(3 if effort == 1 else 1):
        model = pyramid(seed, effort=effort)
        results.append(trial(model, data))
        chances = model.predict_proba(data.test)
        errors = calibration_error(chances, data.test_labels), error_if_calibrated(chances)
        note = "calibration error {:.3f} (sampling alone: {:.3f})".format(*errors)
        row(f"necker, effort {effort}, seed {seed}", *(f"{x:.2f}" for x in results[-1]), note)
    ours = np.mean(results, axis=0)[1]
    for shape, epochs in ladder:
        accuracy, seconds = cnn_trial(name, shape, epochs)
        note = f"{seconds / ours:.1f}x our time" + ", short of the target" * (accuracy < target)
        row(f"CNN, {shape}, {epochs} epochs", f"{accuracy:.2f}", f"{seconds:.1f}", note)
        if accuracy >= target:
            break


def few():
    from image_peers import Cnn, HogSvm

    header("4 a class", "necker (%)", "seconds", "CNN, 3x the time (%)", "HOG + SVM (%)")
    for name in FEW_SHOT:
        results = []
        for seed in range(ARGUMENTS.splits):
            data = split(*load(name), per_class=4, seed=seed)
            data = Split(data.train, data.train_labels, data.test[:2000], data.test_labels[:2000])
            accuracy, seconds = trial(pyramid(seed), data)
            cnn = Cnn("small", seconds=3 * seconds, batch=32, jitter="warp", seed=seed)
            hogs = [trial(HogSvm(cell), data)[0] for cell in (4, min(data.train.shape[1:]) // 4)]
            results.append([accuracy, seconds, trial(cnn, data)[0], *hogs])
        accuracy, seconds, rival, *hogs = np.mean(results, axis=0)
        row(name, f"{accuracy:.1f}", f"{seconds:.2f}", f"{rival:.1f}", f"{max(hogs):.1f}")


def _alone(folder, effort, count):
    data = split(*read_set(folder))
    pyramid(effort=0.1).fit(data.train[:64], data.train_labels[:64])
    rows = np.arange(count) % len(data.train)
    larger = Split(data.train[rows], data.train_labels[rows], data.test, data.test_labels)
    result = trial(pyramid(effort=effort), larger)
    return *result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def scale():
    header("Fashion images", "effort", "accuracy (%)", "seconds", "peak memory (MB)")
    for count, effort in (6000, 1), (60_000, 1), (600_000, 1), (60_000, 0.25), (60_000, 8):
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            accuracy, seconds, peak = pool.submit(_alone, ARGUMENTS.fashion, effort, count).result()
        row(f"{count:,}", effort, f"{accuracy:.2f}", f"{seconds:.1f}", f"{peak:.0f}")


def ablation():
    from necker.pyramid.monitor import Monitor

    names = ("fashion", "mnist", "cifar10_6k")
    header("Transforms", "setting", *(f"{name} (%)" for name in names))
    guided = [{"guidance": guidance} for guidance in ("competition", "errors", "random")]
    for cap, settings in [(cap, how) for cap in (80, 560) for how in guided]:
        cells = []
        for name in names:
            # Every arm grows to the cap, so that sizes are equal.
            how = {"max_transforms": cap, "policy": Monitor(price=-9, target=2), **settings}
            runs = [trial(pyramid(seed, **how), split(*load(name)))[0] for seed in range(3)]
            cells.append(f"{np.mean(runs):.2f} ± {np.std(runs, ddof=1) / np.sqrt(len(runs)):.2f}")
        row(cap, *settings.values(), *cells)


def classes():
    header("Quick Draw, 344 classes of 20", "accuracy (%)", "seconds")
    row("necker", *(f"{x:.1f}" for x in trial(pyramid(), split(*load("quickdraw344"), 20))))


def main():
    global ARGUMENTS
    others = {part.__name__: part for part in (few, scale, ablation, classes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("fashion", type=Path)
    parser.add_argument("parts", nargs="*", default=[*RACES, *others], metavar="PART")
    parser.add_argument("--splits", type=int, default=3, help="draws of four images a class")
    ARGUMENTS = parser.parse_args()
    if unknown := set(ARGUMENTS.parts) - {*RACES, *others}:
        parser.error(f"unknown parts {sorted(unknown)}; choose from {[*RACES, *others]}")
    pyramid(effort=0.1).fit(np.random.default_rng(0).random((8, 8, 8)), np.arange(8) % 2)
    with threadpool_limits(1):
        for part in ARGUMENTS.parts:
            race(part) if part in RACES else others[part]()


if __name__ == "__main__":
    main()
