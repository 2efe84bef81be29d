"""`necker fill` and `necker learn`: tables with blanks, and new rows from their models."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import IntRange

from necker.cli import options, outputs
from necker.cli.parsing import Option, bundle, command, path
from necker.cli.printing import print_rows, print_table
from necker.cli.progress import progress_bar

if TYPE_CHECKING:
    from necker.files.tables.table import Reading, Table

_COLUMNS = "Names, or positions counted from 0, with commas between."
_ONE = "COLUMN=TEXT holds for one column. May be repeated."
_SHARED = [
    options.plot("the learning curve and the links"),
    options.SEED,
    options.THREADS,
    *bundle(
        "reading",
        "How to read the table",
        Option("--header/--no-header", "Whether the first row names the columns.", default=None),
        Option("--categorical COLUMNS", f"Columns that hold categories. {_COLUMNS}", multiple=True),
        Option("--ignore COLUMNS", f"Columns to leave alone. {_COLUMNS}", multiple=True),
        Option("--blank TEXT", f"This is a blank. {_ONE}", multiple=True, name="blanks"),
        Option("--keep TEXT", f"This is a real value. {_ONE}", multiple=True, name="kept"),
        Option("--separator C", "What parts the cells, or tab."),
        Option("--decimal .|,", "The decimal mark, if in doubt."),
        Option("--sheet NAME", "Which sheet of a workbook."),
    ),
]


@command(
    path("file", metavar="TABLE"),
    options.output("OUT", "The filled table.", required=True),
    Option(
        "--copies N",
        "For multiple imputation, write N random completions: OUT-1, OUT-2 and so on.",
        type=IntRange(1, 1000),
    ),
    options.model("Fill with a model that learn wrote."),
    *_SHARED,
)
def fill(
    file: Path,
    output: Path,
    copies: int | None,
    model: Path | None,
    plot: Path | None,
    seed: int | None,
    threads: int | None,
    reading: dict[str, Any],
) -> None:
    """Fill the blanks of a table.

    TABLE is a CSV, TSV or xlsx file. Everything else in it stays as it is.
    """
    from necker.files.tables.table import Reading

    paths = [output.with_stem(f"{output.stem}-{k + 1}") for k in range(copies or 0)] or [output]
    outputs.check(paths, plot, [file, model])
    if model and (copies or reading["categorical"]):
        raise ValueError("--copies and --categorical shape the learning, so not with --model")
    imputer, how = _table_model(model) if model else None, Reading(**reading)
    table = _read_for(imputer, file, how) if imputer else _read(file, how)
    table.grid.check_output(output)

    with outputs.writing(*paths, plot):
        with progress_bar() as show, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "passed through")  # the report says so
            if imputer:
                imputer.verbose, imputer.threads = show, threads
                tables = [imputer.transform(table.frame)]
            else:
                imputer = _imputer(table, random_state=seed, threads=threads, verbose=show)
                rows = table.frame
                tables = (
                    imputer.fit_copies(rows, copies)
                    if copies
                    else [imputer.fit(rows).transform(rows)]
                )
            _check_learned(file, imputer)
            show("writing", None)
            for each, filled in zip(paths, tables, strict=True):
                counts = table.write(each, filled)
        if count := table.grid.outdated:
            left = "results may use a filled cell, and are left for a spreadsheet to compute"
            print_rows([("formulas", f"{count:,} {left}")])
        _report(imputer, "filled", counts, table.blanks, plot)


@command(
    path("file", metavar="TABLE"),
    options.output("MODEL", "The model to write.", required=True),
    *_SHARED,
)
def learn(
    file: Path,
    output: Path,
    plot: Path | None,
    seed: int | None,
    threads: int | None,
    reading: dict[str, Any],
) -> None:
    """Learn a model of a table, for sample and for fill --model.

    TABLE is a CSV, TSV or xlsx file.
    """
    from necker.files.tables.drawn import style_notes
    from necker.files.tables.table import Reading

    outputs.check([output], plot, [file])
    table = _read(file, Reading(**reading))
    with progress_bar() as show:
        imputer = _imputer(table, random_state=seed, threads=threads, verbose=show, generative=True)
        _check_learned(file, imputer.fit(table.frame))
    with outputs.writing(output, plot):
        _report(imputer, "blanks", table.blanks, table.blanks, plot)
        imputer.save(output, style_notes(table))


def _read(file: Path, reading: "Reading") -> "Table":
    from necker.files.tables.table import Table

    with progress_bar(f"reading {file.name!r}"):
        table = Table(file, reading)
    size = f"{file}: {len(table.frame):,} rows, {len(table.names):,} columns"
    print_rows([("file", size), *(("", note) for note in table.notes)])
    return table


def _read_for(imputer: Any, file: Path, reading: "Reading") -> "Table":
    """A table, with each column read as the model's was."""
    kinds, styles = imputer.report_["kind"], imputer.notes_.get("styles", {})
    words = {
        str(name): labels
        for name, labels in imputer.categories_.items()
        if any(isinstance(label, str | bool) for label in labels)
    }
    passed = [str(name) for name, kind in kinds.items() if kind not in ("number", "category")]
    marks = {name: style["decimal"] for name, style in styles.items()}
    table = _read(file, replace(reading, words=words, passed=passed, marks=marks))
    table.adopt(list(kinds.index), words, styles)
    return table


def _imputer(table: "Table", **settings: Any) -> Any:
    from necker.estimators.filler import TableFiller

    return TableFiller(table.categorical, ignore=table.ignore, **settings)


def _table_model(path: Path) -> Any:
    from necker import loading, store
    from necker.estimators.filler import TableFiller

    if (stored := store.read(path)).kind != "BoltzmannImputer":
        raise ValueError(f"{path}: this is a {stored.kind}, not a model of a table")
    return loading.rebuilt(TableFiller, stored, path)


def _check_learned(file: Path, imputer: Any) -> None:
    if not imputer.report_["kind"].isin(["number", "category"]).any():
        advice = "check --separator, or name columns with --categorical"
        raise ValueError(f"{file}: no column holds numbers or categories; {advice}")


def _report(
    imputer: Any, counted: str, counts: dict[str, int], blanks: dict[str, int], plot: Path | None
) -> None:
    lines: list[tuple[str, ...]] = [("column", "kind", counted, "tested", "error", "mean or mode")]
    for row in imputer.report_.itertuples():
        count, left = counts[str(row.Index)], blanks[str(row.Index)]
        errors = [
            f"{error:.1%}" if row.kind == "category" else f"{float(f'{error:.3g}'):g}"
            for error in (row.error, row.baseline)
        ]
        marks = [f"{row.tested:,}", *errors] if row.tested else ["", "", ""]
        if row.kind not in ("number", "category"):
            marks[-1] = "passed through" + f", {left:,} left blank" * bool(left)
        lines.append((str(row.Index)[:40], row.kind, f"{count:,}", *marks))
    print()
    print_table(lines, flush_right=(2, 3, 4))
    print(
        "\nErrors are on known cells hidden for a test: for numbers the root mean square, in the\n"
        "column's own units, and for categories the share that was wrong.\n"
    )
    if plot:
        imputer.plot(plot)
