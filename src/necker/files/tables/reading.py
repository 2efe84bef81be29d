"""The options for reading a table, and the columns and cells that they name."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from necker.files.source import FileError
from necker.files.tables.number_formats import amounts
from necker.model.variables import nearest


@dataclass(frozen=True)
class Reading:
    """How to read a table. Columns are given by name or by position, counted from 0.

    `blanks` are more texts that mean a blank, and `kept` texts that do not; COLUMN=TEXT holds for
    one column. The last three come from a model: `words` are read as text whatever they hold,
    `passed` are left alone, and `marks` are the decimal marks of columns whose own is in doubt.
    """

    header: bool | None = None
    blanks: Sequence[str] = ()
    kept: Sequence[str] = ()
    categorical: Sequence[str] = ()
    ignore: Sequence[str] = ()
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    words: Collection[str] = ()
    passed: Collection[str] = ()
    marks: Mapping[str, str] = field(default_factory=dict)

    def refuse(self, path: Path, kind: str, *options: str) -> None:
        """Stop at any of these options, which mean nothing for a file of this `kind`."""
        for option in options:
            if getattr(self, option) is not None:
                raise FileError(f"{path}: --{option} means nothing for {kind}; leave it out")


def named_columns(path: Path, wanted: Sequence[str], names: list[str]) -> list[str]:
    """The columns that `wanted` lists, by name or position, with commas between."""
    found = []
    for entry in wanted:
        for word in [entry] if entry in names else map(str.strip, entry.split(",")):
            if word in names:
                found.append(word)
            elif word.isdecimal() and int(word) < len(names):
                found.append(names[int(word)])
            else:
                raise FileError(f"{path}: {_no_column(word, names)}")
    return found


class NamedCells:
    """Matches --blank and --keep with the cells of a table's columns, `names`.

    An entry for one column outweighs an entry for all.
    """

    def __init__(self, path: Path, reading: Reading, names: list[str]) -> None:
        self._path, self._names = path, names
        given = [("--blank", x) for x in reading.blanks] + [("--keep", x) for x in reading.kept]
        self._entries = {(option, entry): self._parts(entry) for option, entry in given}
        self._unmatched = dict.fromkeys(self._entries)

    def _parts(self, entry: str) -> tuple[str | None, str]:
        """The column, if one is named, and the text. Either may hold an equals sign."""
        name = max((x for x in self._names if entry.startswith(f"{x}=")), key=len, default=None)
        return name, (entry if name is None else entry[len(name) + 1 :]).strip()

    def concern(self, name: str) -> bool:
        """Whether any entry may hold for a column."""
        return any(column in (None, name) for column, _ in self._entries.values())

    def among(self, name: str, texts: Sequence[str], decimal: str) -> tuple[set[str], set[str]]:
        """Which of a column's different `texts` are named as blanks, and which as real values.

        A number names every text of the same value, if `decimal` is the column's decimal mark.
        """
        values = amounts(texts, decimal)
        options: dict[str, str] = {}
        for scope in (None, name):
            named: dict[str, str] = {}
            for (option, entry), (column, wanted) in self._entries.items():
                if column != scope:
                    continue
                value = amounts([wanted], decimal)[0]
                if value != value:
                    value = amounts([wanted], ".")[0]
                matches = [texts[k] for k in (values == value).nonzero()[0]]
                for text in [wanted] * (wanted in texts) + matches:
                    self._unmatched.pop((option, entry), None)
                    if named.setdefault(text, option) != option:
                        raise FileError(f"{self._path}: both --blank and --keep name {text!r}")
            options |= named
        blanks = {text for text, option in options.items() if option == "--blank"}
        return blanks, options.keys() - blanks

    def check_matched(self) -> None:
        """After `among` has seen each column, refuse an entry that named no cell."""
        for option, entry in self._unmatched:
            cause = f"{option} {entry!r} matches no cell"
            if "=" in entry[1:] and self._entries[option, entry][0] is None:
                cause += f", and {_no_column(entry.partition('=')[0], self._names)}"
            raise FileError(f"{self._path}: {cause}")


def _no_column(word: str, names: list[str]) -> str:
    return f"there is no column {word!r}; the nearest are {nearest(word, names)}"
