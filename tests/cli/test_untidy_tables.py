"""Tables as people keep them: sentinels, rows that are no data, encodings; and the marks."""

import csv
import re
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from openpyxl.worksheet.table import Table

import necker
from necker.cli.commands import app
from necker.files.tables.reading import Reading
from necker.files.tables.sentinels import find_sentinels
from necker.files.tables.table import TableFile

HEADER = "town,age,air temp\n"
LINES = [f"{['Köln', 'Bonn'][k % 2]},{20 + k},{19 + k % 2 * 8 + k % 7 / 2}\n" for k in range(60)]
BODY = "".join(LINES)
GAP = "Bonn,50,\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, code=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def fill(text, options="", encoding="utf-8"):
    Path("t.csv").write_bytes(text.encode(encoding))
    run(f"fill t.csv -o out.csv --seed 0 --threads 1 {options}")
    return Path("out.csv").read_bytes().decode(encoding)


def refusal(text, options=""):
    Path("t.csv").write_bytes(text.encode())
    return run(f"fill t.csv -o no.csv {options}", 2)


def read(text, **options):
    Path("t.csv").write_bytes(text.encode())
    return TableFile(Path("t.csv"), Reading(**options))


def with_codes(numbers, *codes):
    return np.concatenate([numbers, np.repeat(codes, 6)])


def test_codes_are_found_by_where_they_lie():
    for seed in range(50):
        rng = np.random.default_rng(seed)
        for numbers, codes in [
            (rng.normal(20, 5, 200).round(1), [-999]),
            (rng.normal(5, 8, 200).round(1), [-200]),
            (rng.normal(5, 8, 200).round(1), [-32768, 9999.9]),
            (rng.normal(5, 8, 200).round(1), [4321]),
            (rng.integers(1, 6, 200), [99]),
            (rng.integers(1, 6, 200), [9]),
            (rng.integers(1, 6, 200), [-9, -8, 97]),
            (rng.integers(0, 2, 200), [9]),
            (rng.integers(18, 70, 200), [99]),
            (rng.lognormal(10, 1, 200).round(), [-1]),
        ]:
            assert find_sentinels(with_codes(numbers, *codes)) == codes
            assert not find_sentinels(numbers)


def test_ordinary_columns_raise_no_alarm():
    for seed in range(50):
        rng = np.random.default_rng(seed)
        for numbers in [
            rng.normal(1000, 10, 300).round() * (rng.random(300) < 0.5),
            np.minimum(rng.lognormal(4, 1, 300).round(), 99),
            rng.pareto(0.7, 300).round(2),
            np.repeat(rng.pareto(0.7, 30), 10),
            rng.poisson(1, 300),
            rng.integers(-1, 4, 300),
            rng.choice([0, 0.1, 1, 10, 100, 1000], 300),
            rng.choice([1988, 1989, 1998, 1999], 300),
            rng.choice([1.5, 2.5, 3.2, 4.5, 9.9], 300),
            rng.choice([4.99, 9.99, 14.99, 19.99, 99.99], 300),
            rng.choice([9, 19, 29, 99], 300),
        ]:
            assert not find_sentinels(numbers)


def test_a_number_names_a_blank_however_it_is_spelled():
    text = HEADER + BODY + "Bonn,50,-999.0\nKöln,51,-999.00\n"
    assert "line 62: column 'air temp' holds '-999.0' far outside" in refusal(text)
    filled = fill(text, "--blank -999")
    assert filled.startswith(HEADER + BODY)
    assert all(19 <= float(line.split(",")[2]) <= 30 for line in filled.splitlines()[-2:])
    commas = text.replace(",", ";").replace(".", ",")
    assert read(commas, blanks=["-999.0"]).blanks["air temp"] == 2
    assert read("a,b\n007,7\n1,2\n", blanks=["7"]).blanks == {"a": 0, "b": 1}
    assert read("a,b\n7,7\n1,2\n", blanks=["7"], kept=["a=7"]).blanks == {"a": 0, "b": 1}


def test_the_estimator_warns_of_a_sentinel():
    table = pd.DataFrame({"q": with_codes(np.arange(60) % 5, 99), "x": np.arange(66) % 7})
    with pytest.warns(UserWarning, match="column 'q' holds 99 far outside"):
        necker.BoltzmannImputer(steps=5, threads=1).fit(table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--blank -999", "--blank '-999' matches no cell"),
        ("--keep town=20", "--keep 'town=20' matches no cell"),
        ("--blank agee=20", "there is no column 'agee'; the nearest are 'age'"),
        ("--blank 20 --keep 20.0", "both --blank and --keep name '20"),
        ("--sheet one", "--sheet means nothing for a text file"),
        ("--encoding klingon", "--encoding takes a name"),
        ("--encoding ascii", "line 2: this is not ascii text"),
        ("--marks m.txt", "must end in .csv, .tsv"),
        ("--marks t.csv", "would be overwritten"),
        ("--marks no.csv", "named for two outputs"),
    ],
)
def test_an_option_that_cannot_hold_is_an_error(options, message):
    assert message in refusal(HEADER + BODY + GAP, options)
    assert not Path("no.csv").exists()


@pytest.mark.parametrize(
    ("rows", "blanks"),
    [
        ("Bonn,999,-99.9\nKöln,999,-99.9\n", {"999", "-99.9"}),
        ("NA,50,20.5\n", {"NA"}),
        ("Bonn,50,-\nBonn,50,n.a.\n", {"-", "n.a."}),
        ("Bonn,50,<5\nBonn,50,T\nBonn,51,T\n", set()),
    ],
)
def test_each_advised_option_works_and_overwrites_only_the_cells_in_doubt(rows, blanks):
    text = HEADER + BODY + rows + GAP
    message = refusal(text)
    advice = re.findall(r"(?:--(?:blank|keep) (?:'[^']*'|\w+=\S+) ?)+", message)
    advice += [f"{x} 2" for x in ("--categorical", "--ignore") if x in message]
    assert any("--keep" in x for x in advice)
    assert ("--blank" in message) == bool(blanks)
    for options in advice:
        before, after = (re.split("[,\n]", x) for x in (text, fill(text, options)))
        changed = {old for old, new in zip(before, after, strict=True) if old and old != new}
        assert changed == (blanks if "--blank" in options else set())


@pytest.mark.parametrize(
    ("top", "bottom"),
    [
        (",years,°C\n", ""),
        ("-,[a],1/s\n", ""),
        ("Bonn,years,°C\n", ""),
        ('Where are you?,Your age,How warm?\n{"id":"Q1"},{"id":"Q2"},{"id":"Q3"}\n', ""),
        ("", ",Exported 2024-05-01 by admin,\n"),
        ("", "Exported 2024-05-01 by admin,,\n"),
        ("", "(61 rows)\n"),
        ("", "Exported by,admin,\n"),
        ("", HEADER),
    ],
)
def test_rows_that_are_no_data_stay_and_tell_the_model_nothing(top, bottom):
    table = read(HEADER + top + BODY + GAP + bottom)
    table.write(Path("out.csv"), table.frame.fillna(27.5))
    whole = HEADER + top + BODY + "Bonn,50,27.5\n" + bottom
    assert table.notes and Path("out.csv").read_bytes() == whole.encode()
    pd.testing.assert_frame_equal(table.frame, read(HEADER + BODY + GAP).frame)


@pytest.mark.parametrize("row", ["Bad Ems,,\n", "Ulm,,\n", ",30,\n", "Ulm,NA,?\n", "Bonn,,\n"])
def test_a_sparse_row_at_either_end_is_data(row):
    assert len(read(HEADER + row + BODY + row).frame) == 62
    assert len(read(HEADER + BODY + row).frame) == 61


def test_a_footer_beneath_dates_is_no_data():
    days = "day,x\n" + "".join(f"{k} Mar 2024,{k % 5}\n" for k in range(1, 20))
    assert len(read(days + "Exported by admin,\n").frame) == 19
    assert len(read(days + "20 Mar 2024,\n").frame) == 20


def test_an_option_shows_that_a_row_is_data():
    text = HEADER + ",refused,\n" + BODY
    assert len(read(text).frame) == 60
    assert read(text, blanks=["age=refused"]).blanks == {"town": 1, "age": 1, "air temp": 1}


def test_headers_within_joined_files_and_over_a_survey_of_words_are_no_data():
    assert len(read(HEADER + BODY + HEADER + BODY).frame) == 120
    assert len(read("Q1,Q2\nAre you well?,Are you calm?\n" + "yes,no\nno,yes\n" * 20).frame) == 40


def test_a_declared_totals_row_stays_whatever_it_is_called():
    book = openpyxl.Workbook()
    rows = [["kind", "x", "y"], *(["ab"[k % 2], k * 1.5 or None, k % 4] for k in range(30))]
    for row in [*rows, ["Ergebnis", None, 29]]:
        book.active.append(row)
    book.active.add_table(Table(displayName="T", ref="A1:C32", totalsRowCount=1))
    book.save("t.xlsx")
    assert "the totals at row 32" in run("fill t.xlsx -o out.xlsx --threads 1")
    filled = list(openpyxl.load_workbook("out.xlsx").active.values)
    assert filled[-1] == ("Ergebnis", None, 29) and filled[1][1] is not None


def test_the_header_of_r_has_no_cell_for_the_names_of_rows():
    text = '"x"\t"land"\n' + "".join(f'"{k}"\t{k % 7}\t"{"DN"[k % 2]}A"\n' for k in range(1, 40))
    table = read(text + '"40"\tNA\tNA\n')
    assert table.blanks == {"Unnamed: 0": 0, "x": 1, "land": 1}
    table.write(Path("out.csv"), table.frame.fillna({"x": 5, "land": "DA"}))
    assert Path("out.csv").read_text() == text + '"40"\t5\t"DA"\n'
    assert "line 1: 2 cells" in refusal("a,b\n" + "x,1,2\ny,3,4\n" * 3)


@pytest.mark.parametrize(
    ("header", "row", "names"),
    [
        ("left,age,size", "left,{k},1.{k}", ["left", "age", "size"]),
        ("land,1960,1965,1970", "L{k},{k},1.{k},2", ["land", "1960", "1965", "1970"]),
        ("a,a,a.1", "x,{k},y", ["a", "a.2", "a.1"]),
    ],
)
def test_headers_that_need_no_question(header, row, names):
    assert read("\n".join([header, *(row.format(k=k) for k in range(9))])).names == names


def test_na_among_words_is_a_blank_only_where_the_file_shows_that():
    assert read(HEADER + BODY + "NA,NA,20.5\n").blanks == {"town": 1, "age": 1, "air temp": 0}
    assert read(HEADER + BODY + "NA,NA,20.5\n", kept=["town=NA"]).blanks["town"] == 0
    assert read(HEADER + BODY + "Bonn,.,20.5\n").blanks["age"] == 1
    names = "name,x\n" + "".join(f"person {k},{k}\n" for k in range(9))
    assert read(names + "NA,3\n").blanks["name"] == 0
    for text in [
        HEADER + BODY + "NA,50,20.5\n",
        HEADER + BODY + "NA,NA,\n",
        "land,x\n" + "DE,1\nFR,2\n" * 9 + "NA,NA\n",
        "alley,x\n" + "paved,1\nNA,2\nNA,3\n" * 9 + "NA,NA\n",
    ]:
        assert "holds 'NA' among words" in refusal(text)


@pytest.mark.parametrize(
    ("cells", "spelled"),
    [
        (["$1,245", "($45)"], "($7)"),
        (["$ 1,245.00", "$ (45.00)"], "$ (7.00)"),
        (["1,245.00", "(45.00)"], "(7.00)"),
        (["1.245,00 €", "(45,00 €)"], "(7,00 €)"),
    ],
)
def test_an_amount_in_brackets_is_negative(cells, spelled):
    table = read(
        "x;y\n" + "".join(f"{cell};w\n" for cell in [*cells, ""]),
        decimal="," if "€" in spelled else ".",
    )
    assert table.frame["x"][:2].tolist() == [1245, -45]
    table.write(Path("out.csv"), table.frame.fillna(-7))
    assert Path("out.csv").read_text("utf-8").endswith(f"\n{spelled};w\n")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_an_encoding_is_advised_and_kept(encoding):
    text = HEADER + BODY + ",50,19.5\n"
    Path("t.csv").write_bytes(text.encode(encoding))
    assert "--encoding cp1252 or --encoding utf-16" in run("fill t.csv -o out.csv", 2)
    necker.fill("t.csv", "out.csv", encoding=encoding, random_state=0, threads=1)
    assert Path("out.csv").read_bytes() == (HEADER + BODY + "Köln,50,19.5\n").encode(encoding)


def test_a_label_that_the_encoding_lacks_writes_no_file():
    Path("old.csv").write_bytes((HEADER + BODY).encode("cp1252"))
    run("learn old.csv -o m.necker --encoding cp1252 --seed 0 --threads 1")
    options = "--model m.necker --encoding ascii --marks m.csv"
    assert "ascii lacks the 'ö'" in refusal(HEADER + ",50,19.5\n", options)
    assert not Path("no.csv").exists() and not Path("m.csv").exists()


def test_marks_list_the_filled_cells_and_how_sure_each_is():
    text = "Title\n" + (HEADER + BODY).replace("Köln", "=A1").replace("air ", "@") + ",50,19.5\n"
    filled = fill(text + GAP, "--marks m.csv").splitlines()
    with Path("m.csv").open() as stream:
        header, town, temp = csv.reader(stream)
    assert header == ["row", "line", "column", "value", "probability", "low", "high"]
    assert town[:4] + town[5:] == ["60", "63", "town", "'=A1", "", ""] and float(town[4]) > 0.8
    assert temp[:5] == ["61", "64", "'@temp", filled[63].split(",")[2], ""]
    assert 19 <= float(temp[5]) < float(temp[3]) < float(temp[6]) <= 30

    necker.fill("t.csv", "out.csv", copies=2, marks="m.tsv", threads=1)
    marks = pd.read_csv("m.tsv", sep="\t")
    assert marks["copy"].tolist() == [1, 1, 2, 2]
    assert Path("out-2.csv").read_text().endswith(f",{marks['value'][3]}\n")


def test_a_table_with_no_blanks_is_copied_without_a_fit():
    assert fill(HEADER + BODY, "--marks m.csv") == HEADER + BODY
    assert len(pd.read_csv("m.csv")) == 0
    stages = []
    report = necker.fill("t.csv", "out.csv", verbose=lambda *stage: stages.append(stage))
    assert not stages and set(report["kind"]) == {"complete"} and not report["filled"].any()
    run("fill t.csv -o out.csv --plot p.png --threads 1")
    assert Path("p.png").exists()
