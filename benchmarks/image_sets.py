"""Labelled image sets for the benchmarks, split for training and testing."""

import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Split:
    train: np.ndarray
    train_labels: np.ndarray
    test: np.ndarray
    test_labels: np.ndarray

    def accuracy(self, answers):
        return 100 * float(np.mean(answers == self.test_labels))


def read_set(path):
    """Images, labels and a mask of the test part, from an .npz file or a folder of IDX files."""
    path = Path(path)
    if path.is_file():
        with np.load(path) as arrays:
            return arrays["images"], arrays["labels"].astype(int), arrays.get("is_test")

    def both_parts(name, header):
        files = (path / f"{part}-{name}-ubyte.gz" for part in ("train", "t10k"))
        return [np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8)[header:] for f in files]

    labels = both_parts("labels-idx1", 8)
    images = np.concatenate(both_parts("images-idx3", 16)).reshape(-1, 28, 28)
    return images, np.concatenate(labels).astype(int), np.arange(len(images)) >= len(labels[0])


def split(images, labels, is_test, per_class=None, seed=0):
    """The standard split or, with `per_class`, that many training images of each class."""
    train = np.arange(len(labels)) if is_test is None else np.flatnonzero(~is_test)
    if per_class:
        train = np.random.default_rng(seed).permutation(train)
        train = np.concatenate([train[labels[train] == k][:per_class] for k in np.unique(labels)])
    test = np.setdiff1d(np.arange(len(labels)), train) if is_test is None else is_test
    return Split(images[train], labels[train], images[test], labels[test])
