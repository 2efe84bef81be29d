"""Indexing and concatenation for a dataclass of parallel arrays."""

from typing import Any, Self

import numpy as np


class ArrayRecord:
    """Base of a dataclass whose fields are all arrays with one entry to an item."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, chosen: Any) -> Self:
        return type(self)(*(array[chosen] for array in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))
