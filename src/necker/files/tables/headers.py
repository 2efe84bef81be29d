"""Tell rows of names, units or notes from rows of data, by the columns that they stand in."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from necker.files.fields import Fields
from necker.files.tables.cells import says_something
from necker.files.tables.dates import are_dates
from necker.files.tables.number_formats import are_numbers, unbracketed

_WHOLE = re.compile("[0-9]{1,9}")
_LONG_RUN = 8


def _numeric(texts: Sequence[str]) -> NDArray[np.bool_]:
    signed = unbracketed(texts)[0]
    return are_numbers(signed, ".") | are_numbers(signed, ",")


def _holds_numbers(column: Fields, share: float = 1.0) -> bool:
    """Whether at least this `share` of a column's known cells are numbers."""
    codes, texts = column.distinct()
    known = np.bincount(codes, minlength=len(texts)) * list(map(says_something, texts))
    return bool(known[_numeric(texts)].sum() >= share * known.sum() > 0)


def _looks_like_data(first: str, beneath: Fields) -> bool:
    """Whether a column's first cell is a number above numbers, or a word that recurs."""
    if first in beneath.distinct()[1]:
        return bool(first)
    return bool(_numeric([first])[0]) and _holds_numbers(beneath)


def names_numbers(row: Sequence[str], body: Fields) -> NDArray[np.bool_]:
    """Which cells of `row` are words that stand over a column of numbers, and not in it."""
    found = ~_numeric(row) & np.array(list(map(says_something, row)))
    for k in np.flatnonzero(found).tolist():
        found[k] = _holds_numbers(body[:, k], 0.9) and row[k] not in body[:, k].distinct()[1]
    return found


def is_header(row: NDArray, beneath: Fields, among: NDArray[np.bool_]) -> bool:
    """Whether no cell of `row` looks like data, and one `among` some names a column of numbers."""
    named = np.flatnonzero(row != "")
    if len(beneath) < 3 or any(_looks_like_data(row[k], beneath[:, k]) for k in named):
        return False
    return bool(names_numbers(row.tolist(), beneath)[among].any())


def cell_like_data(row: Sequence[str], beneath: Fields) -> str | None:
    """A cell for which the first `row` may be data, unless its other cells speak for a header.

    Words over numbers do, and so do whole numbers in equal steps, or a long rising run.
    """
    like = [k for k, text in enumerate(row) if _looks_like_data(text, beneath[:, k])]
    whole = [k for k, text in enumerate(row) if _WHOLE.fullmatch(text)]
    steps = set(np.diff([int(row[k]) for k in whole]).tolist())
    even = len(whole) > 2 and len(steps) == 1 and steps != {0}
    rising = len(whole) >= _LONG_RUN and min(steps) > 0
    if (even or rising) and not any(row[k] in beneath[:, k].distinct()[1] for k in whole):
        like = [k for k in like if k not in whole]
    if not like or np.count_nonzero(names_numbers(row, beneath)) > len(like):
        return None
    return row[like[0]]


def is_foreign(row: Sequence[str], body: Fields) -> bool:
    """Whether `row` holds such as units or a survey's questions, beside the data in `body`.

    Its words over numbers outnumber its cells that are like data. Or none is like data, and it
    has several phrases where a few labels recur.
    """
    numeric = _numeric(row)
    if 2 * np.count_nonzero(numeric) >= len(row):
        return False
    like_data, new_labels = np.count_nonzero(numeric), 0
    for k in np.flatnonzero(~numeric & np.array(list(map(says_something, row)))).tolist():
        codes, texts = body[:, k].distinct()
        if row[k].casefold() in map(str.casefold, texts) or are_dates([row[k]]):
            like_data += 1
        elif " " in row[k] and len(body) >= 10 * len(texts) and np.bincount(codes).min() > 1:
            new_labels += 1
    return bool(names_numbers(row, body).sum() > like_data or (new_labels > 1 and not like_data))


def unique_names(header: Sequence[str]) -> list[str]:
    """A name for each column, where the header's own is empty or taken, as pandas gives one.

    >>> unique_names(["", "x", "x"])
    ['Unnamed: 0', 'x', 'x.1']
    """
    taken, names = set(header), {}
    repeats = dict.fromkeys(header, 0)
    for k, text in enumerate(header):
        name = stem = text or f"Unnamed: {k}"
        while name in names or (name != text and name in taken):
            repeats[text] += 1
            name = f"{stem}.{repeats[text]}"
        names[name] = k
    return list(names)
