"""Matrix Market files, as coordinates or as an array.

`scipy.io.mmread` (1.17) is not used, because it stops at the first character of a number that it
cannot use, without an error: it reads `1,5` and `1.0D+03` as 1, and the line `1 2.5 1` as a weight
of 0.5. A check of every field would be this reader again.
"""

import numpy as np

from necker.files.problem_file import ProblemFile
from necker.files.problems import meaning
from necker.files.problems.entries import (
    HASH_COMMENTS,
    Entries,
    check_count,
    check_header,
    check_weights,
    counted,
    expect_end,
    numbers,
    read_header,
)
from necker.files.source import Lines, Source, quoted
from necker.model.network import Network

BANNER = (
    ("%%matrixmarket", "%matrixmarket"),
    ("matrix",),
    ("coordinate", "array"),
    ("real", "double", "integer", "unsigned-integer", "pattern"),
    ("general", "symmetric"),
)


def read(source: ProblemFile) -> Network:
    """A symmetric file lists one triangle, and stands for the whole matrix."""
    layout, field, symmetry = _banner(source)
    lines = Lines(source, *HASH_COMMENTS)
    header = "rows columns entries" if layout == "coordinate" else "rows columns"
    line, (size, columns, *count) = read_header(lines, header)
    if size != columns:
        raise source.error(f"the matrix must be square, but is {size} by {columns}", line)
    names = range(1, size + 1)
    if layout == "coordinate":
        shape = "i j" if field == "pattern" else "i j weight"
        entries = counted(lines, line, names, count[0], shape)
    else:
        entries = _array(lines, line, size, symmetry == "symmetric")

    found = f"a {symmetry} Matrix Market matrix"
    if symmetry == "general":
        return meaning.matrix(source, found, entries, names)
    again, before = entries.repeats()
    for k in np.flatnonzero(entries.first[again] != entries.first[before])[:1]:
        cause = f"this entry mirrors line {entries.lines[before[k]]}"
        raise source.error(f"{cause}; a symmetric file lists one triangle", entries.lines[again[k]])
    if source.meaning == "maxcut":
        return meaning.cut(source, found, entries, names, source.maximize)
    source.notes.append("each listed entry off the diagonal also stands for its mirror image")
    return meaning.matrix(source, found, entries.doubled(), names)


def _banner(source: Source) -> list[str]:
    line, text = Lines(source).one("the banner")
    words = text.lower().split()
    if len(words) != len(BANNER):
        example = "%%MatrixMarket matrix coordinate real general"
        raise source.error(f"expected a banner like '{example}', but found {quoted(text)}", line)
    for word, allowed in zip(words, BANNER, strict=True):
        if word not in allowed:
            cause = f"the banner says {quoted(word)} where {' or '.join(allowed)} is needed"
            raise source.error(cause, line)
    return words[2:]


def _array(lines: Lines, header: int, size: int, symmetric: bool) -> Entries:
    """Values go down each column in turn, from the diagonal if the matrix is symmetric."""
    source = lines.source
    count = size * (size + 1) // 2 if symmetric else size * size
    check_header(source, header, size, count)
    parts, places = [np.zeros(0)], [np.zeros(0, np.int32)]
    for block in lines.take(count):
        parts.append(numbers(source, block, "weight")[:, 0])
        places.append(block.lines)
    values, line_of = np.concatenate(parts), np.concatenate(places)
    check_weights(source, values, line_of)
    check_count(source, header, count, len(values), "entries")
    expect_end(lines, count)
    columns, rows = np.triu_indices(size) if symmetric else np.divmod(np.arange(count), size)
    return Entries(rows, columns, values, line_of).where(values != 0)
