"""`necker.fill`: from a table's file to an imputer, and back to a file with only blanks changed."""

import copy
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from necker import atomic, store
from necker.atomic import PathLike
from necker.files.source import FileError
from necker.files.tables.base import Table
from necker.files.tables.parquet import ParquetTable
from necker.files.tables.reading import Reading
from necker.files.tables.table import TableFile
from necker.imputation import marks as marking
from necker.imputation.frames import as_list
from necker.runtime.threads import check_count

# The imputer is imported only where it is needed, as a table with no blanks is copied sooner.
if TYPE_CHECKING:
    from necker.imputation.imputer import TableImputer

MODELLED = ("number", "duration", "category")


def fill(
    path: PathLike,
    output: PathLike,
    model: Any = None,
    *,
    copies: int | None = None,
    marks: PathLike | None = None,
    order: bool = True,
    categorical: Any = (),
    ignore: Any = (),
    header: bool | None = None,
    blank: Any = (),
    keep: Any = (),
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    random_state: Any = None,
    threads: int | None = None,
    verbose: Any = False,
) -> pd.DataFrame:
    """Copy a CSV, TSV, xlsx or Parquet file with its blanks filled and nothing else changed.

    Parameters
    ----------
    path, output : the table, and where its filled copy goes, in the same format
    model : a fitted `BoltzmannImputer`, or its file, to use in place of learning from the table
    copies : for multiple imputation, write so many random completions: OUTPUT-1, OUTPUT-2, ...
    marks : a .csv or .tsv file to write, with a line for each filled cell and how sure it is
    order : whether neighbouring rows may help; a `model` does as it was fitted to
    categorical, ignore : columns, by name or position, that hold categories or are left alone
    header : whether the first row names the columns; by default, as it looks
    blank, keep : texts or numbers that are blanks, or real values; "COLUMN=TEXT" is for one column
    separator, decimal, sheet : what parts the cells, the decimal mark, and which sheet to read
    encoding : that of a text file and of its copy, as Python names it; by default, UTF-8
    random_state, threads, verbose : as for `BoltzmannImputer`

    Returns
    -------
    The imputer's `report_`, in which `blanks` counts this table's, and `filled` those now filled.
    With no blanks and no `model`, nothing is learned, and each column's kind is "complete".
    """
    path, paths = Path(path), destinations(Path(output), copies)
    saved = Path(model) if isinstance(model, str | os.PathLike) else None
    marks = None if marks is None else Path(marks)
    atomic.check_suffix(marks, marking.SUFFIXES)
    atomic.check_outputs([*paths, marks], [path, saved])
    blank, keep, categorical, ignore = (
        list(map(str, as_list(texts))) for texts in (blank, keep, categorical, ignore)
    )
    reading = Reading(header, blank, keep, categorical, ignore, separator, decimal, sheet, encoding)
    imputer = ready_imputer(model, copies, reading)
    table = read_table(path, reading, imputer)
    settings = {"random_state": random_state, "threads": threads, "verbose": verbose}
    return fill_table(table, paths, imputer, copies, marks, order=order, **settings)[1]


def destinations(output: Path, copies: int | None) -> list[Path]:
    """Where the filled table goes, or each of its `copies`."""
    if copies is None:
        return [output]
    numbers = range(1, check_count(copies, "copies") + 1)
    return [output.with_stem(f"{output.stem}-{k}") for k in numbers]


def ready_imputer(model: Any, copies: int | None, reading: Reading) -> "TableImputer | None":
    """`model`, or the imputer in its file. Refuses settings that it would leave without effect."""
    if model is None:
        return None
    from necker.imputation.imputer import TableImputer

    if copies or reading.categorical:
        raise ValueError("--copies and --categorical shape the learning, so not with --model")
    if isinstance(model, TableImputer):
        return model
    return store.read_as(model, "BoltzmannImputer", TableImputer, "a model of a table")


def read_table(path: Path, reading: Reading, imputer: "TableImputer | None" = None) -> Table:
    """A table. Given an `imputer`, each column is read as the one that it learned from was."""
    kind = ParquetTable if path.suffix.lower() in (".parquet", ".pq") else TableFile
    if imputer is None:
        return kind(path, reading)
    kinds, styles = imputer.report_["kind"], getattr(imputer, "notes_", {}).get("styles", {})
    words = {
        str(name): labels
        for name, labels in imputer.categories_.items()
        if any(isinstance(label, str | bool) for label in labels)
    }
    passed = [str(name) for name, kind in kinds.items() if kind not in MODELLED]
    marks = {name: style["decimal"] for name, style in styles.items()}
    table = kind(path, replace(reading, words=words, passed=passed, marks=marks))
    table.align(list(kinds.index), words, styles)
    return table


def new_imputer(table: Table, **settings: Any) -> "TableImputer":
    """An imputer with these `settings`, to be fitted to `table`."""
    from necker.imputation.imputer import TableImputer

    return TableImputer(table.categorical, ignore=table.ignore, **settings)


def fill_table(
    table: Table,
    paths: Sequence[Path],
    imputer: "TableImputer | None",
    copies: int | None,
    marks: Path | None = None,
    must_fit: bool = False,
    **settings: Any,
) -> tuple["TableImputer | None", pd.DataFrame]:
    """Write `table`, filled, to its `destinations`. Gives the imputer and the report of `fill`.

    With no blanks there is no imputer, unless one is given or it `must_fit`.
    """
    table.check_output(paths[0])
    # One column of text may be a table with the wrong separator, which a fit would report.
    parted = len(table.names) > 1 or bool(table.styles)
    gaps = any(count for name, count in table.blanks.items() if name not in table.ignore)
    if imputer is None and parted and not (gaps or must_fit):
        frames, report = [table.frame] * len(paths), _complete_report(table)
    else:
        imputer, frames = _completions(table, imputer, copies, settings)
        report = table_report(table, imputer)
    with atomic.together():
        for path, frame in zip(paths, frames, strict=True):
            filled = table.write(path, frame)
        if marks:
            with warnings.catch_warnings(action="ignore"):  # filling has given them all
                marking.write_marks(marks, table, imputer, frames, filled, bool(copies))
    report.insert(2, "filled", [len(filled.get(str(name), ())) for name in report.index])
    return imputer, report


def _completions(
    table: Table, imputer: "TableImputer | None", copies: int | None, settings: dict[str, Any]
) -> tuple["TableImputer", list[pd.DataFrame]]:
    """The imputer, which is fitted here unless it is given, and the frames that it fills."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "passed through")  # the report says so
        if imputer is None:
            imputer = new_imputer(table, **settings)
            if not copies:
                imputer.fit(table.frame)
        else:
            imputer = copy.copy(imputer)
            vars(imputer).update(settings, order=imputer.order)
        frames = (
            imputer.fit_copies(table.frame, copies) if copies else [imputer.transform(table.frame)]
        )
    return imputer, frames


def _complete_report(table: Table) -> pd.DataFrame:
    """The report on a table that was copied without a model."""
    kinds = ["ignored" if name in table.ignore else "complete" for name in table.names]
    report = pd.DataFrame({"kind": kinds, "blanks": list(table.blanks.values())}, table.names)
    return report.assign(tested=0, error=float("nan"), baseline=float("nan"))


def table_report(table: Table, imputer: "TableImputer") -> pd.DataFrame:
    """The imputer's `report_`, with the blanks of `table`. Refuses one that models nothing."""
    report = imputer.report_
    if not report["kind"].isin(MODELLED).any():
        advice = "check --separator, or name columns with --categorical"
        raise FileError(f"{table.path}: no column holds numbers or categories; {advice}")
    return report.assign(blanks=[table.blanks[str(name)] for name in report.index])
