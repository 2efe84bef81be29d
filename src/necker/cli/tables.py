"""`necker fill` and `necker learn`: tables with blanks, and new rows from their models."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import necker
from necker import atomic
from necker.cli import options
from necker.cli.exits import NOT_MIXED, stop
from necker.cli.printing import print_rows
from necker.cli.progress import progress_bar

if TYPE_CHECKING:
    from necker.files.tables.table import Reading, Table


def _reading(*names: str, **details: Any) -> Any:
    return Option(*names, rich_help_panel="How to read the table", show_default=False, **details)


_COLUMNS = "Names, or positions counted from 0, with commas between."
_ONE = "COLUMN=TEXT holds for one column. May be repeated."
File = Annotated[Path, Argument(metavar="TABLE", help="A CSV, TSV or xlsx file.")]
Header = Annotated[
    bool | None, _reading("--header/--no-header", help="Whether the first row names the columns.")
]
Categorical = Annotated[
    list[str] | None, _reading(metavar="COLUMNS", help=f"Columns that hold categories. {_COLUMNS}")
]
Ignore = Annotated[
    list[str] | None, _reading(metavar="COLUMNS", help=f"Columns to leave alone. {_COLUMNS}")
]
Blank = Annotated[list[str] | None, _reading(metavar="TEXT", help=f"This is a blank. {_ONE}")]
Keep = Annotated[list[str] | None, _reading(metavar="TEXT", help=f"This is a real value. {_ONE}")]
Separator = Annotated[str | None, _reading(metavar="C", help="What parts the cells, or tab.")]
Decimal = Annotated[str | None, _reading(metavar=".|,", help="The decimal mark, if in doubt.")]
Sheet = Annotated[str | None, _reading(metavar="NAME", help="Which sheet of a workbook.")]
Plot = Annotated[
    Path | None,
    Option(metavar="PNG", help="Draw the learning curve and the links (.png, .svg or .pdf)."),
]


def fill(
    file: File,
    output: Annotated[Path, Option("-o", "--output", metavar="OUT", help="The filled table.")],
    copies: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            max=1000,
            help="For multiple imputation, write N random completions: OUT-1, OUT-2 and so on.",
        ),
    ] = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="Fill with a model from necker learn.")
    ] = None,
    header: Header = None,
    categorical: Categorical = None,
    ignore: Ignore = None,
    blank: Blank = None,
    keep: Keep = None,
    separator: Separator = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    plot: Plot = None,
) -> None:
    """Fill the blanks of a table. Everything else in the file stays as it is."""
    from necker.files.tables.table import Reading

    numbered = [output.with_stem(f"{output.stem}-{k + 1}") for k in range(copies or 0)]
    outputs = numbered or [output]
    _check_outputs(outputs, plot, [file, model])
    if model and (copies or categorical):
        raise ValueError("--copies and --categorical shape the learning, so not with --model")
    imputer = _table_model(model) if model else None
    lists = [each or () for each in (blank, keep, categorical, ignore)]
    reading = Reading(header, *lists, separator, decimal, sheet)  # type: ignore[call-arg, arg-type]
    table = _read_for(imputer, file, reading) if imputer else _read(file, reading)
    table.grid.check_output(output)

    with progress_bar("starting (the first run also compiles)") as show, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "passed through")  # the report says so
        if imputer:
            warnings.filterwarnings("ignore", "X has feature names")  # they are lined up
            tables = [imputer.set_params(verbose=show).transform(table.frame)]
        else:
            imputer = _imputer(table, random_state=seed, threads=threads, verbose=show)
            frame = table.frame
            tables = imputer.fit_copies(frame, copies) if copies else [imputer.fit_transform(frame)]
        _check_learned(file, imputer)
        for path, filled in zip(outputs, tables, strict=True):
            show("writing", None)
            counts = table.write(path, filled)
    _finish(imputer, "filled", counts, table.blanks, outputs, plot)


def learn(
    file: File,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The model file.")],
    header: Header = None,
    categorical: Categorical = None,
    ignore: Ignore = None,
    blank: Blank = None,
    keep: Keep = None,
    separator: Separator = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    plot: Plot = None,
) -> None:
    """Learn a model of a table, for sample to draw new rows from and for fill --model."""
    from necker.files.tables.drawn import style_notes
    from necker.files.tables.table import Reading

    _check_outputs([output], plot, [file])
    lists = [each or () for each in (blank, keep, categorical, ignore)]
    table = _read(file, Reading(header, *lists, separator, decimal, sheet))  # type: ignore[call-arg, arg-type]
    with progress_bar("starting (the first run also compiles)") as show:
        imputer = _imputer(table, random_state=seed, threads=threads, verbose=show, generative=True)
        _check_learned(file, imputer.fit(table.frame))
    imputer.save(output, style_notes(table))
    _finish(imputer, "blanks", table.blanks, table.blanks, [output], plot)


def sample_rows(file: Path, output: Path, n: int, seed: int | None) -> None:
    """The part of `necker sample` that draws new rows from a model file."""
    import pandas as pd

    from necker.files import probabilities
    from necker.files.tables import drawn

    probabilities.check_suffix(output, drawn.SUFFIXES)
    atomic.check_outputs([output], [file])
    model = necker.load(file)
    if not hasattr(model, "sample"):
        raise ValueError(f"{file}: a {type(model).__name__} draws no rows")
    try:
        with progress_bar("drawing rows"):
            rows = model.set_params(random_state=seed).sample(n)
    except necker.NotMixedError as error:
        stop(f"{error}. No rows were written.", NOT_MIXED)
    rows = pd.DataFrame(rows, columns=getattr(model, "feature_names_in_", None))
    drawn.write_rows(output, rows, getattr(model, "notes_", {}))
    empty = ", ".join(map(str, rows.columns[rows.isna().all()]))
    print_rows([("empty", f"{empty}: not modelled")] * bool(empty))
    print_rows([("wrote", f"{output}: {n:,} new rows")])


def _check_outputs(outputs: list[Path], plot: Path | None, inputs: list[Any]) -> None:
    from necker.report.plots import check_suffix

    atomic.check_outputs([*outputs, plot], inputs)
    if plot:
        check_suffix(plot)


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
    return necker.BoltzmannImputer(table.categorical, ignore=table.ignore, **settings)


def _table_model(path: Path) -> Any:
    model = necker.load(path)
    if not isinstance(model, necker.BoltzmannImputer):
        raise ValueError(f"{path}: this is a {type(model).__name__}, not a model of a table")
    return model


def _check_learned(file: Path, imputer: Any) -> None:
    if not imputer.report_["kind"].isin(["number", "category"]).any():
        advice = "check --separator, or name columns with --categorical"
        raise ValueError(f"{file}: no column holds numbers or categories; {advice}")


def _finish(
    imputer: Any,
    counted: str,
    counts: dict[str, int],
    blanks: dict[str, int],
    outputs: list[Path],
    plot: Path | None,
) -> None:
    lines = [("column", "kind", counted, "tested", "error", "mean or mode")]
    for row in imputer.report_.itertuples():
        count, left = counts[str(row.Index)], blanks[str(row.Index)]
        errors = [
            f"{error:.1%}" if row.kind == "category" else f"{float(f'{error:.3g}'):g}"
            for error in (row.error, row.baseline)
        ]
        marks = [f"{row.tested:,}", *errors] if row.tested else ["", "", ""]
        if row.kind not in ("number", "category"):
            marks[-1] = "passed through" + f", {left:,} left blank" * bool(left)
        lines.append((repr(str(row.Index))[1:-1][:40], row.kind, f"{count:,}", *marks))  # type: ignore[arg-type]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    print()
    for name, kind, *figures, last in lines:
        middle = "  ".join(map(str.rjust, figures, widths[2:]))
        print(f"{name:{widths[0]}}  {kind:{widths[1]}}  {middle}  {last}".rstrip())
    print(
        "\nErrors are on known cells hidden for a test: for numbers the root mean square, in the\n"
        "column's own units, and for categories the share that was wrong.\n"
    )
    if plot:
        imputer.plot(plot)
    print_rows(("wrote", str(path)) for path in (*outputs, plot) if path)
