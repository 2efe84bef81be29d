"""Tell a damaged table from a file in a format that no reader knows."""

import re

from necker.files.problem_file import ProblemFile
from necker.files.problems.cells import COMMENTS, is_number
from necker.files.source import FileError

# These have no mark of their own, so any text is tried as one of them.
_LISTS, _TABLES = ("coo", "orlib", "triples"), ("dense", "links", None)
_JUDGED_LINES = 8


def is_unknown(source: ProblemFile, layout: str | None) -> bool:
    """Whether most of the first lines are unlike those of the layout that was guessed, if any."""
    if source.layout or layout not in (*_LISTS, *_TABLES):
        return False
    try:
        head = source.head(*COMMENTS)[:_JUDGED_LINES]
    except FileError:
        return False
    rows = [[cell for cell in re.split(r'[\s,;|"]+', text) if cell] for text in head]
    if not (rows := [cells for cells in rows if cells]):
        return False
    if layout in _LISTS:
        return 2 * sum(len(cells) > 4 for cells in rows[1:]) > len(rows)
    numeric = [cells for cells in rows if 3 * sum(map(is_number, cells)) >= len(cells)]
    if layout == "dense" and numeric and len(numeric[0]) == 1:
        return 2 * sum(len(cells) > 2 for cells in rows) > len(rows)
    marks = {tuple(text.count(mark) for mark in ",;|\t") for text in head}
    pairs = layout != "dense" and all(len(cells) <= 3 for cells in rows)
    separated = len(marks) == 1 and any(marks.pop())
    return 2 * len(numeric) < len(rows) and not (pairs or separated)
