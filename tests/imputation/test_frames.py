"""Tables of Polars and Arrow, and Parquet files: known cells and types come back unchanged."""

import datetime as dt
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import necker
from necker.cli.commands import app

ROWS = 60
DAY = dt.datetime(2020, 1, 1)
# For each kind of cell: two values, and the types of Polars and of Arrow that hold them.
FILLED = [
    ((1, 100), [pl.Int8, pl.UInt32, pl.Int128], [pa.int8(), pa.uint32()]),
    ((2**63 + 1, 2**63 + 2), [pl.UInt64], [pa.uint64()]),
    ((0.5, 2.25), [pl.Float32, pl.Float64], [pa.float16(), pa.float32(), pa.float64()]),
    ((False, True), [pl.Boolean], [pa.bool_()]),
    (
        ("NA", "é"),
        [pl.String, pl.Categorical, pl.Enum(["é", "unused", "NA"])],
        [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())],
    ),
    ((Decimal("1.10"), Decimal("2.25")), [pl.Decimal(6, 2)], [pa.decimal128(6, 2)]),
    ((dt.timedelta(1), dt.timedelta(2)), [pl.Duration("ms")], [pa.duration("s")]),
]
OTHER = [
    ((DAY.date(), dt.date(2021, 3, 4)), [pl.Date], [pa.date32()]),
    ((dt.time(1), dt.time(2)), [pl.Time], [pa.time64("us")]),
    (
        (DAY, DAY.replace(hour=5)),
        [pl.Datetime("ns"), pl.Datetime("us", "Europe/Paris")],
        [pa.timestamp("s"), pa.timestamp("ns", "Europe/Paris")],
    ),
    (([1], [2, 3]), [pl.List(pl.Int8)], [pa.list_(pa.int8())]),
    (({"a": 1}, {"a": 2}), [pl.Struct({"a": pl.Int8})], [pa.struct({"a": pa.int8()})]),
    ((b"\xff", b"\0"), [pl.Binary], [pa.binary()]),
    ((None, None), [pl.Null, pl.Int8, pl.String], [pa.null(), pa.int8(), pa.string()]),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imputer(**settings):
    return necker.BoltzmannImputer(random_state=0, threads=1, steps=200, **settings)


def typed(library, kinds, blank):
    """A table whose columns take their two values in turn. Column k lacks row k if `blank`."""
    columns = {}
    for pair, *types in kinds:
        for dtype in types[library != "polars"]:
            cells = [None if blank and k == len(columns) else pair[k % 2] for k in range(ROWS)]
            if library == "polars":
                column = pl.Series(cells, dtype=dtype)
            else:
                column = pa.array(cells, None if pa.types.is_floating(dtype) else dtype).cast(dtype)
            columns[f"c{len(columns)}"] = column
    if library == "polars":
        return pl.DataFrame(columns)
    table = (pa.table if library == "arrow" else pa.RecordBatch.from_pydict)(columns)
    return table.replace_schema_metadata({"made by": "a test"})


def cells_of(table):
    return table.to_dict(as_series=False) if isinstance(table, pl.DataFrame) else table.to_pydict()


def assert_known_cells_stay(table, filled):
    assert type(filled) is type(table) and filled.schema == table.schema
    for old, new in zip(cells_of(table).values(), cells_of(filled).values(), strict=True):
        assert all(a is None or a == b for a, b in zip(old, new, strict=True))
        assert all(b is None or b in old for b in new)


@pytest.mark.filterwarnings("ignore:passed through")
@pytest.mark.parametrize("library", ["polars", "arrow", "batch"])
def test_each_type_is_filled_or_passed_through_and_stays_that_type(library):
    table = typed(library, FILLED + OTHER, blank=True)
    model = imputer().fit(table)
    filled, whole = model.transform(table), cells_of(typed(library, FILLED, blank=False))
    assert_known_cells_stay(table, filled)
    assert {name: cells_of(filled)[name] for name in whole} == whole
    assert list(model.feature_names_in_) == list(cells_of(table))
    for other in (*model.intervals(table), *model.fit_copies(table, 1)):
        assert_known_cells_stay(table, other)
    assert model.probabilities(table, "c0").shape == (ROWS, 2)
    if library != "polars":
        assert filled.schema.metadata == table.schema.metadata


@pytest.mark.filterwarnings("ignore:passed through")
@pytest.mark.parametrize("convert", [pl.DataFrame, pa.table])
def test_numbers_are_filled_as_in_pandas_and_keys_stay_apart(convert):
    x = np.random.default_rng(0).normal(size=ROWS).round(2)
    columns = {
        "x": [None, np.nan, *x[2:]],
        "n": [*(x[:-1] * 10).astype(int).tolist(), None],
        "price": [*(Decimal(f"{v:.2f}") + k % 3 for k, v in enumerate(x[:-2])), None, Decimal(1)],
        "id": [2**60 + k for k in range(ROWS)],
    }
    filled = cells_of(imputer().fit_transform(convert(columns)))
    twin = imputer().fit_transform(pd.DataFrame(columns).astype({"n": "Int64"}))
    assert filled == twin.to_dict("list")
    assert filled["id"] == columns["id"] and not twin.isna().any(axis=None)


@pytest.mark.parametrize("convert", [pl.DataFrame, pa.table])
@pytest.mark.parametrize(("output", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output_converts_them(convert, output, kind):
    table = convert({"n": [1, 2] * 20 + [None], "word": ["a", "b"] * 20 + ["b"]})
    filled = imputer().set_output(transform=output).fit_transform(table)
    assert isinstance(filled, kind) and list(filled.columns) == ["n", "word"]
    assert list(filled["n"]) == [1, 2] * 20 + [2] and "int" in str(filled["n"].dtype).lower()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pl.LazyFrame({"a": [1]}), "collect"),
        (pl.DataFrame({"a": []}), "needs a row"),
        (pa.table([[1], [2]], ["a", "a"]), "two columns are called 'a'"),
    ],
)
def test_tables_that_cannot_be_filled_say_why(table, message):
    with pytest.raises(ValueError, match=message):
        imputer().fit(table)


@pytest.mark.parametrize("convert", [pl.DataFrame, pa.table])
def test_a_machine_completes_them_too(convert):
    table = convert({"a": [True, False] * 30 + [None], "b": [1, 0] * 30 + [1]})
    whole = necker.BoltzmannMachine(0, random_state=0).fit(table).complete(table)
    assert type(whole) is type(table)
    assert cells_of(whole) == dict.fromkeys("ab", [1, 0] * 30 + [1])


def run(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.mark.filterwarnings("ignore:passed through")
def test_a_parquet_file_is_filled_learned_and_drawn_in_its_own_types():
    pq.write_table(typed("arrow", FILLED + OTHER, blank=True), "t.parquet", compression="zstd")
    table, whole = pq.read_table("t.parquet"), cells_of(typed("arrow", FILLED, blank=False))
    run("learn t.parquet -o m.necker --seed 0 --threads 1")
    for options in ("--seed 0", "--model m.necker"):
        run(f"fill t.parquet -o out.parquet --threads 1 --marks marks.csv {options}")
        filled = pq.read_table("out.parquet")
        assert_known_cells_stay(table, filled)
        assert {name: cells_of(filled)[name] for name in whole} == whole
        assert list(pd.read_csv("marks.csv")["column"][: len(whole)]) == list(whole)
    assert filled.schema.metadata == table.schema.metadata
    assert pq.read_metadata("out.parquet").row_group(0).column(0).compression == "ZSTD"
    run("sample m.necker -n 20 -o new.parquet -o new.csv --seed 0 --threads 1")
    new = pq.read_table("new.parquet")
    assert new.schema.types == table.schema.types
    assert all(set(cells_of(new)[name]) <= set(whole[name]) for name in whole)


def test_options_name_the_cells_of_a_parquet_file():
    scale = [1, 2, 3, 4, 5] * 12
    pq.write_table(pa.table({"q": [99, 99, *scale], "w": ["?", "a", *"abbba" * 12]}), "t.parquet")
    assert "row 1: column 'q' holds '99' far outside" in run("fill t.parquet -o o.parquet", 2)
    run("fill t.parquet -o o.parquet --blank q=99.0 --blank w=?")
    filled = pq.read_table("o.parquet").to_pydict()
    assert filled["q"][2:] == scale and max(filled["q"]) == 5 and "?" not in filled["w"]
    run("fill t.parquet -o o.parquet --keep q=99")
    assert pq.read_table("o.parquet") == pq.read_table("t.parquet")
    assert "keeps its format" in run("fill t.parquet -o o.csv --keep 99", 2)
    assert "--decimal means nothing" in run("fill t.parquet -o o.parquet --decimal ,", 2)


def test_a_damaged_parquet_file_or_a_missing_library_gets_a_message(tmp_path, monkeypatch):
    pq.write_table(pa.table({"a": [1, None]}), "t.parquet")
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "t.parquet").read_bytes()[:-9])
    assert "cut.parquet: this is no Parquet file" in run("fill cut.parquet -o o.parquet", 2)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "install necker[parquet]" in run("fill t.parquet -o o.parquet", 2)


def test_a_model_of_a_text_file_draws_whole_numbers_as_integers(tmp_path):
    (tmp_path / "t.csv").write_text("n,x,w\n" + "1,0.5,a\n2,1.5,b\n4,2.5,b\n" * 20)
    run("learn t.csv -o m.necker --seed 0 --threads 1")
    run("sample m.necker -n 5 -o new.parquet")
    assert pl.read_parquet("new.parquet").dtypes == [pl.Int64, pl.Float64, pl.String]
