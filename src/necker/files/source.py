"""A file, compressed or not, read in blocks of lines that remember their numbers."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from necker.atomic import PathLike

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 26
MAX_WHOLE_BYTES = 1 << 31

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"\xfd7zXZ\0": lzma, b"BZh": bz2}
_OTHER_ARCHIVES = {b"PK\x03\x04": "a zip archive or a workbook", b"\x28\xb5\x2f\xfd": "a zstd file"}


class FileError(ValueError):
    """Bad input, with the file and the place in its message."""


@dataclass(frozen=True)
class Block:
    """Lines that hold data, stripped, and their numbers in the file."""

    numbers: NDArray[np.int64]
    lines: list[str]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, part: slice) -> "Block":
        return Block(self.numbers[part], self.lines[part])

    def where(self, chosen: NDArray[np.bool_]) -> "Block":
        """The lines that `chosen` marks."""
        return Block(self.numbers[chosen], list(compress(self.lines, chosen.tolist())))


class Source:
    """An input file. Readers may pass over it many times, and add `notes` on how they read it."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.notes: list[str] = []
        # A pipe can be read only once.
        self._piped = self.path.read_bytes() if self.path.is_fifo() else None

    def error(self, cause: str, line: Any = None) -> FileError:
        """An error, ready to raise, that names the file and the line."""
        return FileError(f"{self.path}{'' if line is None else f', line {line}'}: {cause}")

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        with self.path.open("rb") if self._piped is None else io.BytesIO(self._piped) as raw:
            start = raw.read(8)
            raw.seek(0)
            for magic, kind in _OTHER_ARCHIVES.items():
                if start.startswith(magic):
                    raise self.error(f"this is {kind}; unpack it, or save it as text")
            unpacker = next((u for magic, u in _UNPACKERS.items() if start.startswith(magic)), None)
            try:
                yield unpacker.open(raw) if unpacker else raw
            except EOFError:
                raise self.error("the compressed data stops early: the file is truncated") from None
            except (OSError, zlib.error, lzma.LZMAError) as error:
                raise self.error(f"the file is damaged: {error}") from None

    @cached_property
    def start(self) -> bytes:
        """The first bytes, unpacked."""
        with self._open() as stream:
            return stream.read(1 << 12)

    def whole(self) -> bytes:
        """All the bytes, for formats that cannot be read a line at a time."""
        content = io.BytesIO()
        with self._open() as stream:
            while content.write(stream.read(BLOCK_BYTES)):
                if content.tell() > MAX_WHOLE_BYTES:
                    raise self.error(f"the limit for this format is {MAX_WHOLE_BYTES:,} bytes")
        return content.getvalue()

    def text(self) -> str:
        """All the text."""
        return self._decode(self.whole(), 1)

    def _decode(self, raw: bytes, line: int) -> str:
        try:
            text = raw.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line += raw.count(b"\n", 0, error.start)
            raise self.error("this is not UTF-8 text; save the file as UTF-8", line) from None
        if "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            raise self.error("a zero byte: the file is damaged, or is not UTF-8 text", line)
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def blocks(self, marks: str = "", comment: str = "", blanks: str = "") -> Iterator[Block]:
        """Every line that is not blank or a comment.

        The pattern `comment` is looked for only where one of the characters `marks` occurs,
        which spares most of a long file the search. The characters `blanks` count as spaces.
        """
        line = 1
        with self._open() as stream:
            while raw := stream.read(BLOCK_BYTES):
                rest = stream.readline(MAX_LINE_BYTES)
                if len(rest) == MAX_LINE_BYTES:
                    line += raw.count(b"\n")
                    raise self.error(f"the limit for a line is {MAX_LINE_BYTES:,} bytes", line)
                text = self._decode(raw + rest, line)
                if any(mark in text for mark in marks):
                    text = re.sub(comment, self._drop_comment, text, flags=re.MULTILINE)
                for blank in blanks:
                    text = text.replace(blank, " ")
                lines = [each.strip(" ") for each in text.split("\n")]
                block = Block(np.arange(line, line + len(lines)), lines)
                line += len(lines) - 1
                filled = np.fromiter(map(bool, map(str.strip, lines)), bool, len(lines))
                if filled.any():
                    yield block.where(filled)

    def _drop_comment(self, match: re.Match[str]) -> str:
        if named := re.search(r"(?i)(offset|scale)[\s:=]+([-+]?\.?\d[-+.\de]{0,30})", match[0]):
            kind = "an offset" if named[1].lower() == "offset" else "a scale"
            note = f"a comment names {kind} of {named[2]}; comments are not data: not applied"
            if note not in self.notes and len(self.notes) < 10:
                self.notes.append(note)
        return ""


class Lines:
    """A cursor over blocks, for formats in which a header precedes the data."""

    def __init__(self, source: Source, blocks: Iterator[Block]) -> None:
        self.source, self._blocks = source, blocks
        self._block, self._used = Block(np.empty(0, np.int64), []), 0

    def take(self, count: float = np.inf) -> Iterator[Block]:
        """The next `count` lines, or as many as are left."""
        for block in chain([self._block], self._blocks):
            if block is not self._block:
                self._block, self._used = block, 0
            part = block[self._used : int(min(len(block), self._used + count))]
            self._used += len(part)
            count -= len(part)
            if len(part):
                yield part
            if not count:
                return

    def one(self, wanted: str) -> tuple[int, str]:
        """The number and text of the next line, which should be `wanted`."""
        for block in self.take(1):
            return int(block.numbers[0]), block.lines[0].strip()
        raise self.source.error(f"the file ends where {wanted} should be")


def quoted(text: str) -> str:
    """A piece of a file, short and safe to print."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
