"""A file, compressed or not, read in blocks of rows that remember their lines."""

import bz2
import gzip
import io
import lzma
import re
import unicodedata
import zlib
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker import store
from necker.atomic import PathLike
from necker.files.fields import Fields, Rows, split
from necker.model.arrays import Floats

BLOCK_BYTES = 1 << 18
MAX_LINE_BYTES = 1 << 26
MAX_WHOLE_BYTES = 1 << 31
# A compressed file may unpack to the first size, or to so many times its own if that is more.
MAX_UNPACKED_BYTES, MAX_UNPACKED_TIMES = 1 << 28, 100
HEAD_ROWS = 20
NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.I | re.ASCII)
STRAY_QUOTE = "a quotation mark is out of place, or is not closed"

_START_BYTES, _FEW_BYTES, _HEAD_LETTERS = 1 << 12, 1 << 20, 1 << 10
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"\xfd7zXZ\0": lzma, b"BZh": bz2}
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save it as text",
    b"\x28\xb5\x2f\xfd": "a zstd file; unpack it",
    b"\xd0\xcf\x11\xe0": "an old or a locked workbook; save it as text",
    b"\x93NUMPY": "a NumPy array; save it as text, or pass it to necker.Network in Python",
    b"PAR1\x15": "a Parquet file; as a table, its name must end in .parquet",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"```": "a block of Markdown; remove the lines of ```",
}
_WIDE_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u3000]")
_CONSTANT = re.compile(r"(?i)(offset|scale)[\s:=]+([-+]?\.?\d[-+.\de]{0,30})")


class FileError(ValueError):
    """Bad input, with the file and the place in its message."""


class Source:
    """An input file. Readers may pass over it many times, and add `notes` on how they read it."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.notes: list[str] = []
        self._size_checked = False
        # A pipe can be read only once.
        self._piped = self.path.read_bytes() if self.path.is_fifo() else None

    def error(self, cause: str, line: Any = None) -> FileError:
        """An error, ready to raise, that names the file and the line."""
        return FileError(f"{self.path}{'' if line is None else f', line {line}'}: {cause}")

    @cached_property
    def size(self) -> int:
        """The number of bytes, as stored."""
        return self.path.stat().st_size if self._piped is None else len(self._piped)

    def check_unpacked(self, size: int) -> None:
        """Refuse a small file that swells to `size` bytes."""
        if size > (most := max(MAX_UNPACKED_BYTES, MAX_UNPACKED_TIMES * self.size)):
            cause = f"it unpacks to over {most:,} bytes, the limit for a file of its size"
            raise self.error(f"{cause}; give it as plain text")

    def check_whole(self, size: int, most: int = 0) -> None:
        """Refuse to hold `size` bytes of the file at once, if they are too many."""
        if size >= (most := most or MAX_WHOLE_BYTES):
            raise self.error(f"the limit for this format is {most:,} bytes")

    def _chunks(self, size: int = 0) -> Iterator[bytes]:
        with self.path.open("rb") if self._piped is None else io.BytesIO(self._piped) as raw:
            start = raw.read(10)
            raw.seek(0)
            for magic, kind in _NOT_TEXT.items():
                if start.startswith(magic):
                    raise self.error(f"this is {kind}")
            if store.MAGIC.match(start):
                raise self.error("this is a saved model, and not a problem or a table")
            unpacker = next((u for magic, u in _UNPACKERS.items() if start.startswith(magic)), None)
            try:
                stream = unpacker.open(raw) if unpacker else raw
                while chunk := stream.read(size or BLOCK_BYTES):
                    self.check_unpacked(stream.tell())
                    if stream.tell() > max(_FEW_BYTES, MAX_UNPACKED_TIMES * raw.tell()):
                        self._check_all_unpacked()
                    yield chunk
            except EOFError:
                raise self.error("the compressed data stops early: the file is truncated") from None
            except (OSError, zlib.error, lzma.LZMAError) as error:
                raise self.error(f"the file is damaged: {error}") from None

    def _check_all_unpacked(self) -> None:
        """Unpack a highly compressed file without parsing it, so that any refusal comes soon."""
        if not self._size_checked:
            self._size_checked = True
            deque(self._chunks(), maxlen=0)

    @cached_property
    def start(self) -> bytes:
        """The first bytes, unpacked."""
        return next(self._chunks(size=_START_BYTES), b"")

    def whole(self, most: int = 0) -> bytes:
        """All the bytes, for formats that cannot be read a line at a time."""
        self.check_whole(self.size, most)
        chunks, size = [], 0
        for chunk in self._chunks():
            self.check_whole(size := size + len(chunk), most)
            chunks.append(chunk)
        return b"".join(chunks)

    def text(self) -> str:
        """All the text."""
        return self.decode(self.whole())

    def decode(self, raw: bytes | bytearray, line: int = 1) -> str:
        """The text in `raw`, which begins on `line`, with every line ending as \\n."""
        try:
            text = raw.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            raise self.error("this is not UTF-8 text; save the file as UTF-8", line) from None
        if "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            raise self.error("a zero byte: the file is damaged, or is not UTF-8 text", line)
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def texts(self, marks: str = "", comment: str = "") -> Iterator[tuple[int, str]]:
        """Runs of whole lines without their comments, and the line on which each run begins.

        The pattern `comment` is looked for only as far as one of the characters `marks` occurs,
        which spares most of a long file the search.
        """
        line, held = 1, bytearray()
        for chunk in chain(self._chunks(), [b""]):
            cut = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) + 1
            if chunk and not cut:
                held += chunk
                if len(held) > MAX_LINE_BYTES:
                    raise self.error(f"the limit for a line is {MAX_LINE_BYTES:,} bytes", line)
                continue
            text = self.decode(held + chunk[:cut], line)
            held = bytearray(chunk[cut:])
            if not text.isascii():  # so that what looks the same is the same
                text = _WIDE_SPACES.sub(" ", unicodedata.normalize("NFC", text))
            if (last := max(map(text.rfind, marks), default=-1)) >= 0:
                end = text.find("\n", last) + 1 or len(text)
                text = re.sub(comment, self._drop_comment, text[:end], flags=re.M) + text[end:]
            if text:
                yield line, text
                line += text.count("\n")

    def head(self, marks: str = "", comment: str = "") -> list[str]:
        """How the first lines that are not blank begin, to tell a layout by."""
        texts = self.texts(marks, comment)
        lines = (found[0] for _, text in texts for found in re.finditer(r"\S.*", text))
        return [line[:_HEAD_LETTERS].rstrip() for line in islice(lines, HEAD_ROWS)]

    def rows(self, text: str, separator: str | None = None, line: int = 1) -> Rows:
        """The rows of `text` that hold something. No field may run over a line's end."""
        rows, fault = split(text.encode(), separator, line)
        if fault:
            raise self.error(STRAY_QUOTE, fault)
        return rows

    def blocks(self, marks: str = "", comment: str = "", *, blanks: str = "") -> Iterator[Rows]:
        """The rows of `texts`, parted at white space and at the characters `blanks`."""
        for line, text in self.texts(marks, comment):
            for blank in blanks:
                text = text.replace(blank, " ")
            if len(rows := self.rows(text, None, line)):
                yield rows

    def numbers(self, fields: Fields, lines: NDArray, mark: str = ".") -> Floats:
        """The numbers that `fields` must all be. `lines` goes with their first axis."""
        values = fields.numbers(mark)
        if (hard := np.isnan(values)).any():
            codes, texts = fields[hard].distinct()
            plain = [text.replace("\N{MINUS SIGN}", "-").replace(mark, ".") for text in texts]
            for k, text in enumerate(texts):
                if not NUMBER.fullmatch(plain[k]) or (mark != "." and "." in text):
                    line = lines[np.nonzero(hard)[0][np.argmax(codes == k)]]
                    raise self.error(_not_a_number(text, mark), line)
            values[hard] = np.array(plain, np.float64)[codes]
        return values

    def _drop_comment(self, match: re.Match[str]) -> str:
        if named := _CONSTANT.search(match[0]):
            kind = "an offset" if named[1].lower() == "offset" else "a scale"
            note = f"a comment names {kind} of {named[2]}; comments are not data: not applied"
            if note not in self.notes and len(self.notes) < 10:
                self.notes.append(note)
        return ""


class Lines:
    """A cursor over `Source.blocks`, for formats in which a header precedes the data."""

    def __init__(self, source: Source, *comments: str, blanks: str = "") -> None:
        self.source, self._blocks = source, source.blocks(*comments, blanks=blanks)
        self._left: Rows | None = None

    def take(self, count: float = np.inf) -> Iterator[Rows]:
        """The next `count` lines, or as many as are left."""
        while count and (block := self._left or next(self._blocks, None)):
            size = int(min(len(block), count))
            self._left, count = block[size:], count - size
            yield block[:size]

    def peek(self) -> str:
        """The text of the next line, which stays the next, or "" at the end."""
        self._left = self._left or next(self._blocks, None)
        return self._left.text(0) if self._left else ""

    def one(self, wanted: str) -> tuple[int, str]:
        """The number and text of the next line, which should be `wanted`."""
        for block in self.take(1):
            return int(block.lines[0]), block.text(0)
        raise self.source.error(f"the file ends where {wanted} should be")


def quoted(text: str) -> str:
    """A piece of a file, short and safe to print."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _not_a_number(word: str, mark: str) -> str:
    if not word:
        return "a number is missing"
    if mark != "." and "." in word:
        return f"{quoted(word)} has a point, where other numbers have a decimal comma"
    hint = "; write a decimal point and no grouping" if re.search(r"\d[, ']\d", word) else ""
    return f"{quoted(word)} is not a number{hint}"
