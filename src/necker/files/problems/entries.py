"""Lines of two indices and a weight, and the headers that count them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from necker.files.fields import Rows
from necker.files.source import NUMBER, Lines, Source, quoted
from necker.model.arrays import Floats
from necker.model.graph import check_size
from necker.model.network import MAX_WEIGHT

HASH_COMMENTS = "#%", r"[#%].*"
C_COMMENTS = "cC#", r"^[ \t]*[cC].*|#.*"


@dataclass(frozen=True)
class Entries:
    """The `values` of a matrix at (`first`, `second`), from 0, and the `lines` they stand on."""

    first: NDArray
    second: NDArray
    values: Floats
    lines: NDArray

    def __len__(self) -> int:
        return len(self.values)

    def where(self, chosen: NDArray) -> "Entries":
        """The entries that a mask or a list of positions chooses."""
        return Entries(*(column[chosen] for column in vars(self).values()))

    def renumbered(self, units: NDArray) -> "Entries":
        """With `units[i]` in the place of each index i."""
        units = units.astype(np.uint32)
        return replace(self, first=units[self.first], second=units[self.second])

    @property
    def diagonal(self) -> NDArray[np.bool_]:
        """Which entries pair a unit with itself."""
        return self.first == self.second

    def doubled(self) -> "Entries":
        """With each entry off the diagonal also standing for its mirror image."""
        return replace(self, values=np.where(self.diagonal, self.values, 2 * self.values))

    def pairs(self) -> NDArray[np.int64]:
        """A number for each entry that (i, j) and (j, i) share."""
        low = np.minimum(self.first, self.second).astype(np.int64)
        return low << 32 | np.maximum(self.first, self.second)

    def repeats(self) -> tuple[NDArray, NDArray]:
        """The entries whose pair stands earlier too, in order, and where it stood before."""
        pairs = self.pairs()
        order = np.argsort(pairs, kind="stable")
        same = np.flatnonzero(np.diff(pairs[order]) == 0)
        same = same[np.argsort(order[same + 1])]
        return order[same + 1], order[same]


def join(parts: Iterable[Entries]) -> Entries:
    """The entries of all the parts."""
    empty = np.empty(0, np.uint32)
    columns = [vars(part).values() for part in (Entries(empty, empty, np.empty(0), empty), *parts)]
    return Entries(*map(np.concatenate, zip(*columns, strict=True)))


def is_count(word: str) -> bool:
    """Whether `word` is a whole number from 0 up, however it is written."""
    return bool(NUMBER.fullmatch(word)) and float(word) >= 0 and float(word).is_integer()


def read_header(
    lines: Lines, shape: str, opening: str = "", words: int = 0
) -> tuple[int, list[int]]:
    """The line and the counts of a header like `shape`, whose first `words` match `opening`."""
    line, text = lines.one(f"the header '{shape}'")
    start = re.match(opening, text)
    counts = text[start.end() :].split() if start else []
    if len(counts) != len(shape.split()) - words or not all(map(is_count, counts)):
        raise lines.source.error(f"expected the header '{shape}', but found {quoted(text)}", line)
    return line, [int(float(count)) for count in counts]


def check_header(source: Source, line: int, units: int, links: int) -> None:
    """Refuse an absurd size before any work is done for it."""
    try:
        check_size(units, links)
    except ValueError as error:
        raise source.error(str(error), line) from None


def check_count(source: Source, line: int, promised: int, found: int, what: str) -> None:
    """Refuse a file that holds more or less than its header says."""
    if promised != found:
        doubt = "the file is truncated or the count is wrong"
        cause = f"the header promises {promised:,} {what}, but the file has {found:,}"
        raise source.error(f"{cause}: {doubt}" if found < promised else cause, line)


def refuse_repeats(source: Source, entries: Entries) -> None:
    """Refuse a pair that stands twice: programs differ on whether it adds, replaces or mirrors."""
    for again, before in zip(*entries.repeats(), strict=True):
        pair = f"{entries.first[again]} {entries.second[again]}"
        cause = f"the pair {pair} is already on line {entries.lines[before]}; list each pair once"
        raise source.error(cause, entries.lines[again])


def check_weights(source: Source, weights: Floats, lines: NDArray) -> None:
    """Refuse NaN, infinities and weights whose sums would overflow. Each row has its line."""
    if not (sound := abs(weights) <= MAX_WEIGHT).all():
        place = tuple(np.argwhere(~sound)[0])
        rule = f"it must be finite and at most {MAX_WEIGHT:g} in size"
        raise source.error(f"the weight is {weights[place]}; {rule}", lines[place[0]])


def numbers(source: Source, block: Rows, shape: str, keywords: int = 0) -> Floats:
    """The numbers on each line, which should look like `shape`, after its leading `keywords`."""
    width = len(shape.split())
    for r in np.flatnonzero(block.used != width)[:1]:
        raise source.error(f"expected '{shape}', but found {quoted(block.text(r))}", block.lines[r])
    return source.numbers(block.grid(width)[:, keywords:], block.lines)


def parse(
    source: Source,
    blocks: Iterable[Rows],
    units: range,
    shape: str = "i j weight",
    keywords: int = 0,
) -> Iterator[Entries]:
    """Read lines of two indices, which lie in `units`, and a weight, which defaults to 1."""
    for block in blocks:
        columns = numbers(source, block, shape, keywords).T.copy()
        places = columns[:2] - units.start
        with np.errstate(invalid="ignore"):
            ends = places.astype(np.uint32)
        if not (sound := (ends == places) & (ends <= len(units) - 1)).all():
            r, column = np.argwhere(~sound.T)[0]
            index = block.row(r).texts()[keywords + column][:30]
            rule = f"indices are whole numbers from {units.start} to {units.stop - 1}"
            raise source.error(f"the index {index} is out of range; {rule}", block.lines[r])
        values = columns[2].copy() if len(columns) > 2 else np.ones(len(block))
        check_weights(source, values, block.lines)
        yield Entries(ends[0], ends[1], values, block.lines.copy())


def counted(
    lines: Lines, header: int, units: range, count: int, shape: str = "i j weight"
) -> Entries:
    """Read the `count` entries that the header on line `header` promises, and nothing more."""
    check_header(lines.source, header, units.stop - units.start, count)
    entries = join(parse(lines.source, lines.take(count), units, shape))
    check_count(lines.source, header, count, len(entries), "entries")
    expect_end(lines, count)
    return entries


def next_shape(lines: Lines) -> str:
    """The shape of an edge list's lines, which all have a weight if the next has."""
    return "i j" if len(lines.peek().split()) == 2 else "i j weight"


def expect_end(lines: Lines, count: int, what: str = "entries") -> None:
    """Refuse anything after the last promised line."""
    for block in lines.take(1):
        cause = f"the header promises {count:,} {what}, but the file goes on with"
        raise lines.source.error(f"{cause} {quoted(block.text(0))}", block.lines[0])
