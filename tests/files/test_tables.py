"""Tables in text files: what is read, and that writing changes only the blanks."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from necker.files import results
from necker.files.fields import split
from necker.files.tables.cells import ColumnTexts, plain_numbers
from necker.files.tables.dates import are_dates
from necker.files.tables.reading import Reading
from necker.files.tables.table import TableFile

QUICK = settings(
    derandomize=True,
    max_examples=60,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.fixture
def table(tmp_path):
    def table(text, **reading):
        (tmp_path / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return TableFile(tmp_path / "t.csv", Reading(**reading))

    return table


def beside_words(cells, separator=";"):
    return f"x{separator}y\n" + "".join(f"{cell}{separator}w\n" for cell in cells)


@pytest.mark.parametrize(
    "form",
    [
        "2024-03-{:02}",
        "{}/3/2024",
        "3/{}/24",
        "{:02}.03.2024",
        "{} Mar 2024",
        "March {}, 2024",
        "{:02}-Mar-24",
        "2024-03-{:02}T10:15:00Z",
        "3/{}/2024 9:05 PM",
        "10:{:02}",
    ],
)
def test_dates_are_passed_through(table, form):
    days = [form.format(day) for day in (1, 2, 15)] * 10
    column = table(beside_words([*days, "", "NA", "soon"])).frame["x"]
    assert column.isna().sum() == 2
    assert are_dates(column.dropna().unique())


@pytest.mark.parametrize(
    "cells", ["Jan Feb May", "1.2.3 1.2.10 2.0.1", "1:20 1:40 1:80", "18-24 25-34", "Mon Tue"]
)
def test_labels_that_resemble_dates_stay_categories(cells):
    assert not are_dates(cells.split())


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        (["1", "2", "3"] * 5, "two"),
        (["0", "1"] * 20, "O"),
        (["1.5", "2.5"] * 3, "2..5"),
        ([str(k) for k in range(20)] + [f"({k})" for k in range(1, 9)], "(1)"),
        ([f"{k}.5" for k in range(20)], "<1"),
        (["1.5", "2,5"] * 10 + ["1.5"], "2,5"),
        (["1.5"], "2,5"),
    ],
)
def test_a_stray_word_among_numbers_is_asked_about(table, cells, stray):
    text = beside_words([*cells, stray])
    with pytest.raises(ValueError, match=r"line \d+: column 'x' holds .* among numbers") as error:
        table(text)
    assert repr(stray) in str(error.value)
    assert table(text, categorical=["x"]).frame["x"].iloc[-1] == stray


@pytest.mark.parametrize("steps", ["0 1 2 3+", "2 3 4 5more", "2 4 more", "0 1 2-5", "1 2 >2"])
def test_the_steps_of_a_scale_are_categories(table, steps):
    assert set(table(beside_words(steps.split() * 5)).frame["x"]) == set(steps.split())


@pytest.mark.parametrize(
    "cells",
    [
        ["-1234.5", "2.25"],
        ["-1234,5", "2,25"],
        ["-1.234,5", "2,25"],
        ["-1,234.5", "2.25"],
        ["-1\u00a0234,5", "2,25\u00a0"],
        ["-1'234.5", "2.25"],
        ["\u22121234.5", "+2.25"],
        ["-$1,234.50", "$2.25"],
        ["-1.234,50 €", "2,25 €"],
        ["-1234.5%", "2.25%"],
        ["-1.2345E+003", '"2.25"'],
    ],
)
def test_numbers_as_people_write_them(table, cells):
    found = table(beside_words([*cells, ""])).frame["x"]
    np.testing.assert_array_equal(found, [-1234.5, 2.25, np.nan])


@QUICK
@given(
    st.lists(st.sampled_from(["1", "-20", "1.50", "2.125", "1e3", "07", "", "NA", "x"]), min_size=1)
)
def test_the_quick_way_agrees_with_the_thorough_one(cells):
    fields = split(";".join(cells).encode(), ";", records=True)[0].fields
    if quick := plain_numbers(fields, ".", (), ()):
        values, _, style, _ = ColumnTexts(fields, (), ()).read(".", False, False, False)
        np.testing.assert_array_equal(quick.values, values)
        assert quick.style == style
    else:
        assert {"07", "x"} & set(cells) or set(cells) <= {"", "NA"}


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Exported by,me\nDate,2024-01-01\n\n", ""),
        ("Exported by,me,\nDate,2024-01-01,\n,,\n", ""),
        ("", "Total,22.5,7\nAverage,3.75,1.2\n"),
        ("", ",22.5,7\n"),
        ("", "All shops,22.5,\n"),
    ],
)
def test_details_above_and_summaries_below_are_no_data(table, above, below):
    text = "w,x,n\n" + "".join(f"{'ab'[k % 2]},{k * 1.5},{k % 4}\n" for k in range(6))
    read = table(above + text + below)
    assert read.notes
    pd.testing.assert_frame_equal(read.frame, table(text).frame)


@pytest.mark.parametrize("last", ["a,22.5,7", ",22.5,3", "c,7.5,1"])
def test_a_last_row_that_only_resembles_a_total_is_data(table, last):
    text = "w,x,n\n" + "".join(f"{'ab'[k % 2]},{k * 1.5},{k % 4}\n" for k in range(6))
    assert len(table(text + last).frame) == 7


def test_a_number_can_be_named_as_a_blank(table):
    assert table("x,y\n1,2\n999,999\n", blanks=["x=999"]).blanks == {"x": 1, "y": 0}


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("x,y\n1,a,\n2,b,\n3,c,\n", {}),
        ("sep=^\nx^y\n1^a\n2^b\n3^c\n", {}),
        ("x:y\n1:a\n2:b\n3:c\n", {"separator": ":"}),
        ('x,y\r1,"a" \r2,b\r3,c', {}),
    ],
)
def test_other_ways_to_part_cells(table, tmp_path, text, reading):
    read = table(text, **reading)
    assert read.frame[["x", "y"]].to_dict("list") == {"x": [1, 2, 3], "y": list("abc")}
    read.write(tmp_path / "out.csv", read.frame)
    assert (tmp_path / "out.csv").read_bytes() == text.encode()


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_and_not_guessed(table, encoding):
    with pytest.raises(ValueError, match=r"t.csv, line \d: .* save the file as UTF-8"):
        table("x\ty\n1\tKöln\n".encode(encoding))


labels = st.sampled_from(["red", "a,b", "a;b", 'say "hi"', "two\nlines", "=1+1", "é", None])


@QUICK
@given(
    st.lists(st.tuples(labels, st.sampled_from([1.5, -20.25, None]), labels), max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_filling_gives_the_file_that_never_had_blanks(table, tmp_path, rows, mark, end, quoting):
    def saved(rows):
        stream = io.StringIO()
        writer = csv.writer(stream, delimiter=mark, lineterminator=end, quoting=quoting)
        writer.writerows([["a", "b", "c", "d"], *([*row, "w"] for row in rows)])
        return stream.getvalue().encode("utf-8-sig")

    new = 'x"y;,\t|', 7.25, "red"
    rows = [("red", 1.5, "red"), ("red", -20.25, "red"), *rows]
    whole = [[old or value for old, value in zip(row, new, strict=True)] for row in rows]
    read = table(saved(rows))
    read.write(tmp_path / "out.csv", pd.DataFrame(whole, columns=list("abc")).assign(d="w"))
    assert (tmp_path / "out.csv").read_bytes() == saved(whole)


def test_a_models_label_does_not_arrive_as_a_formula(table, tmp_path):
    read = table("x,y\n-ve,1\n,2\n,3\n")
    read.align(["x", "y"], {"x": ["-ve", "=1+1"]}, {})
    read.write(tmp_path / "out.csv", read.frame.assign(x=["-ve", "-ve", "=1+1"]))
    assert (tmp_path / "out.csv").read_text() == "x,y\n-ve,1\n-ve,2\n'=1+1,3\n"


@QUICK
@given(
    st.lists(st.text('=+-@ 1.a,"\t\r\né', max_size=4), min_size=1, max_size=5),
    st.sampled_from(["out.csv", "out.TSV"]),
)
def test_names_come_back_as_text_and_never_as_formulas(tmp_path, names, file):
    results.write_state(tmp_path / file, names, -np.ones(len(names), np.int8))
    with (tmp_path / file).open(encoding="utf-8", newline="") as stream:
        header, *rows = csv.reader(stream, delimiter="," if "csv" in file else "\t")
    assert header == ["name", "value"]
    for name, (cell, value) in zip(names, rows, strict=True):
        assert (cell.removeprefix("'"), value) == (name, "-1")
        if cell.lstrip().startswith(tuple("=+-@")):
            float(cell.replace(",", "."))


def test_damage_gives_a_table_that_can_be_written_or_a_message(table, tmp_path):
    text = 'Title;;\n\na;b;c\n1,5;x;"3 %"\n2;;4 %\n;y;\n1.234,5;x;5 %\nTotal;;\nSource: me\n'
    rng, strays = np.random.default_rng(0), [*'";,\t\n\r#-.0e\u00a0\u2212', "", "NA", '" "']
    for place in rng.integers(len(text), size=300):
        damaged = text[:place] + rng.choice(strays) + text[place + rng.integers(3) :]
        try:
            read = table(damaged)
        except ValueError as error:
            assert str(error).startswith(str(tmp_path)), damaged
        else:
            read.write(tmp_path / "out.csv", read.frame)
            assert (tmp_path / "out.csv").read_bytes() == damaged.encode()


def test_a_long_whole_number_among_fractions_is_no_code(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,y\n1.5,1\n12345678901234568,12345678901234568\n")
    assert TableFile(path).frame.iloc[1].tolist() == [
        12345678901234568.0,
        "12345678901234568",
    ]
