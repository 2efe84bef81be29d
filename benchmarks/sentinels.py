"""False alarms and misses of the search for sentinel values, on a folder of CSV files.

    python benchmarks/sentinels.py FOLDER

Prints every column that is asked about as it stands. Then it puts a code into 5% of the cells of
each other column that the code lies outside of, and prints the share that is found.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from necker.files.tables.sentinels import find_sentinels


def codes_for(numbers):
    """The codes that someone might choose for a column, by their names."""
    largest = abs(numbers).max()
    codes = {"nines, a digit longer": 10.0 ** (len(str(int(largest))) + 1) - 1}
    codes |= {str(code): code for code in (-999, -200, -1) if code < min(numbers.min(), 0)}
    if set(numbers) == {1, 2, 3, 4, 5}:
        codes |= {f"{code} on a scale of five": code for code in (9, 99)}
    return codes


def main(folder):
    rng, found = np.random.default_rng(0), defaultdict(list)
    paths, asked, columns = sorted(Path(folder).glob("*.csv")), [], 0
    for path in paths:
        for name, cells in pd.read_csv(path).select_dtypes("number").items():
            numbers = cells.dropna().to_numpy(float, copy=True)
            columns += 1
            if sentinels := find_sentinels(numbers):
                asked.append(path)
                rest = numbers[~np.isin(numbers, sentinels)]
                times = len(numbers) - len(rest)
                beside = f"{len(set(rest))} values from {rest.min():g} to {rest.max():g}"
                print(f"{path.stem}, {name}: {sentinels} {times} times, beside {beside}")
            elif len(numbers) >= 40 and np.ptp(numbers) > 0:
                rows = rng.choice(len(numbers), len(numbers) // 20, replace=False)
                for label, code in codes_for(numbers).items():
                    numbers[rows] = code
                    found[label].append(code in find_sentinels(numbers))
    print(f"asked: {len(asked)} of {columns} columns, in {len(set(asked))} of {len(paths)} tables")
    for label, hits in found.items():
        print(f"{label}: {np.mean(hits):.1%} of {len(hits)} found")


if __name__ == "__main__":
    main(sys.argv[1])
