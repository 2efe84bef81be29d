"""The dialect of delimited text: what separates its cells, and which leading rows are titles."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice

# Where two fit equally, the earlier wins: a comma may be a decimal mark, and the others may not.
SEPARATORS = "\t;|,"
_SAMPLED_RECORDS = 200


def find_separator(sample: str, marks: str = SEPARATORS) -> tuple[str | None, int]:
    """The mark under which the most records agree on their number of cells, and that number.

    It is None, with one cell, if no mark splits any record.
    """
    found: tuple[str | None, int] = None, 1
    most = 0.0
    for mark in filter(sample.__contains__, marks):
        reader = csv.reader(io.StringIO(sample, newline=""), delimiter=mark, skipinitialspace=True)
        counts: list[int] = []
        with suppress(csv.Error):  # a very long cell
            counts += map(len, islice(filter(None, reader), _SAMPLED_RECORDS))
        for width, agreeing in Counter(count for count in counts if count > 1).most_common(1):
            # Agreement from the very top outweighs a few ragged rows, which must be named.
            score = agreeing * (1.25 if counts[:2] == [width, width] else 1)
            if score > most:
                found, most = (mark, width), score
    return found


def count_titles(
    rows: Iterable[Sequence[str]], width: int, padded: bool, is_caption: Callable[[int], bool]
) -> int:
    """How many leading `rows` of a table of `width` columns are titles.

    A title is a short row with one text or a leading #. If titles may be `padded` with empty
    cells, so is any row with one text. A row with more texts is a title if `is_caption` holds for
    its position, which the caller judges by the header that its format allows.
    """
    count = 0
    for cells in rows:
        texts = [cell for cell in cells if cell]
        short = len(cells) < width
        lone = len(texts) <= 1 and (short or padded)
        if not (lone or (short and texts[0].startswith("#")) or is_caption(count)):
            break
        count += 1
    return count
