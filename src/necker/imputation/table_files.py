"""`necker.fill`: from a table's file to an imputer, and back to a file with only blanks changed."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from necker import atomic, store
from necker.atomic import PathLike
from necker.files.source import FileError
from necker.files.tables.table import Reading, TableFile
from necker.imputation.frames import as_list
from necker.imputation.imputer import TableImputer
from necker.runtime.threads import check_count

MODELLED = ("number", "category")


def fill(
    path: PathLike,
    output: PathLike,
    model: Any = None,
    *,
    copies: int | None = None,
    categorical: Any = (),
    ignore: Any = (),
    header: bool | None = None,
    blank: Any = (),
    keep: Any = (),
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    random_state: Any = None,
    threads: int | None = None,
    verbose: Any = False,
) -> pd.DataFrame:
    """Copy a CSV, TSV or xlsx file with its blanks filled and nothing else changed.

    Parameters
    ----------
    path, output : the table, and where its filled copy goes, in the same format
    model : a fitted `BoltzmannImputer`, or its file, to use in place of learning from the table
    copies : for multiple imputation, write so many random completions: OUTPUT-1, OUTPUT-2, ...
    categorical, ignore : columns, by name or position, that hold categories or are left alone
    header : whether the first row names the columns; by default, as it looks
    blank, keep : texts that are blanks, or are real values; "COLUMN=TEXT" holds for one column
    separator, decimal, sheet : what parts the cells, the decimal mark, and which sheet to read
    random_state, threads, verbose : as for `BoltzmannImputer`

    Returns
    -------
    The imputer's `report_`, in which `blanks` counts this table's, and `filled` those now filled.
    """
    path, paths = Path(path), destinations(Path(output), copies)
    saved = None if isinstance(model, TableImputer | None) else Path(model)
    atomic.check_outputs(paths, [path, saved])
    blank, keep, categorical, ignore = (
        list(map(str, as_list(texts))) for texts in (blank, keep, categorical, ignore)
    )
    reading = Reading(header, blank, keep, categorical, ignore, separator, decimal, sheet)
    imputer = ready_imputer(model, copies, reading)
    table = read_table(path, reading, imputer)
    settings = {"random_state": random_state, "threads": threads, "verbose": verbose}
    return fill_table(table, paths, imputer, copies, **settings)[1]


def destinations(output: Path, copies: int | None) -> list[Path]:
    """Where the filled table goes, or each of its `copies`."""
    if copies is None:
        return [output]
    numbers = range(1, check_count(copies, "copies") + 1)
    return [output.with_stem(f"{output.stem}-{k}") for k in numbers]


def ready_imputer(model: Any, copies: int | None, reading: Reading) -> TableImputer | None:
    """`model`, or the imputer in its file. Refuses settings that it would leave without effect."""
    if model is not None and (copies or reading.categorical):
        raise ValueError("--copies and --categorical shape the learning, so not with --model")
    if isinstance(model, TableImputer | None):
        return model
    return store.read_as(model, "BoltzmannImputer", TableImputer, "a model of a table")


def read_table(path: Path, reading: Reading, imputer: TableImputer | None = None) -> TableFile:
    """A table. Given an `imputer`, each column is read as the one that it learned from was."""
    if imputer is None:
        return TableFile(path, reading)
    kinds, styles = imputer.report_["kind"], getattr(imputer, "notes_", {}).get("styles", {})
    words = {
        str(name): labels
        for name, labels in imputer.categories_.items()
        if any(isinstance(label, str | bool) for label in labels)
    }
    passed = [str(name) for name, kind in kinds.items() if kind not in MODELLED]
    marks = {name: style["decimal"] for name, style in styles.items()}
    table = TableFile(path, replace(reading, words=words, passed=passed, marks=marks))
    table.align(list(kinds.index), words, styles)
    return table


def new_imputer(table: TableFile, **settings: Any) -> TableImputer:
    """An imputer with these `settings`, to be fitted to `table`."""
    return TableImputer(table.categorical, ignore=table.ignore, **settings)


def fill_table(
    table: TableFile,
    paths: Sequence[Path],
    imputer: TableImputer | None,
    copies: int | None,
    **settings: Any,
) -> tuple[TableImputer, pd.DataFrame]:
    """Write `table`, filled, to its `destinations`. Gives the imputer and the report of `fill`."""
    table.grid.check_output(paths[0])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "passed through")  # the report says so
        if imputer is None:
            imputer = new_imputer(table, **settings)
            if not copies:
                imputer.fit(table.frame)
        else:
            imputer = copy.copy(imputer)
            vars(imputer).update(settings)
        frames = (
            imputer.fit_copies(table.frame, copies) if copies else [imputer.transform(table.frame)]
        )
    report = table_report(table, imputer)
    with atomic.together():
        for path, frame in zip(paths, frames, strict=True):
            counts = table.write(path, frame)
    report.insert(2, "filled", [counts[str(name)] for name in report.index])
    return imputer, report


def table_report(table: TableFile, imputer: TableImputer) -> pd.DataFrame:
    """The imputer's `report_`, with the blanks of `table`. Refuses one that models nothing."""
    report = imputer.report_
    if not report["kind"].isin(MODELLED).any():
        advice = "check --separator, or name columns with --categorical"
        raise FileError(f"{table.path}: no column holds numbers or categories; {advice}")
    return report.assign(blanks=[table.blanks[str(name)] for name in report.index])
