"""Workbooks, written here as XML or by openpyxl, and judged by what openpyxl reads back."""

import datetime
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import PatternFill
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from necker.files.tables.new_rows import write_rows
from necker.files.tables.reading import Reading
from necker.files.tables.table import TableFile

SHEET = "xl/worksheets/sheet1.xml"
ROWS = [["kind", "size", "on"], ["a", 1.5, True], [None, 2, False], ["b", None, None]]
NEW = {"kind": "b", "size": 3.5, "on": "True"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def book_of(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def parts(name):
    with zipfile.ZipFile(name) as archive:
        return {part: archive.read(part) for part in archive.namelist()}


def save(tmp_path, book, change=lambda xml: xml, name="t.xlsx"):
    book.save(name)
    content = parts(name)
    content[SHEET] = change(content[SHEET].decode()).encode()
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for part, data in (content | {"xl/media/shape.bin": b"kept"}).items():
            archive.writestr(part, data)
    return tmp_path / name


def fill(path, new, **reading):
    table = TableFile(path, Reading(**reading))
    table.write(path.with_name("out.xlsx"), table.frame.fillna(new))
    return openpyxl.load_workbook("out.xlsx", data_only=True).active


def test_all_but_new_cells_and_the_results_that_use_them_keep_their_bytes(tmp_path):
    rows = [["size", "twice", "on"], *([k or None, f"=A{k + 2}*2", True] for k in range(5))]

    def with_results(xml):
        def result(found):
            return f"{found[1]}<v>{2 * (int(found[2]) - 2)}</v>"

        return re.sub(r"(<f>A(\d)\*2</f>)<v ?(/>|></v>)", result, xml)

    sheet = fill(save(tmp_path, book_of(rows), with_results), {"size": 9})
    assert [row[:2] for row in sheet.values][1:] == [(9, None), (1, 2), (2, 4), (3, 6), (4, 8)]
    assert openpyxl.load_workbook("out.xlsx").active["B2"].value == "=A2*2"
    before, after = parts("t.xlsx"), parts("out.xlsx")
    new, old = b'<c r="A2" s="0" t="n"><v>9</v></c>', b"<v>0</v>"
    assert after[SHEET].replace(new, b"") == before[SHEET].replace(old, b"")
    assert after["xl/workbook.xml"].count(b'fullCalcOnLoad="1"') == 1
    assert {part for part in before if before[part] != after[part]} <= {SHEET, "xl/workbook.xml"}


def test_an_xlsm_keeps_its_macros(tmp_path):
    macros = np.random.default_rng(0).bytes(500)
    with zipfile.ZipFile(save(tmp_path, book_of(ROWS), name="plain.xlsx"), "a") as archive:
        archive.writestr("xl/vbaProject.bin", macros)
    openpyxl.load_workbook("plain.xlsx", keep_vba=True).save("t.xlsm")
    table = TableFile(tmp_path / "t.xlsm")
    with pytest.raises(ValueError, match=r"name an \.xlsm file"):
        table.grid.check_output(tmp_path / "out.xlsx")
    table.write(tmp_path / "out.xlsm", table.frame.fillna(NEW))
    before, after = parts("t.xlsm"), parts("out.xlsm")
    assert after["xl/vbaProject.bin"] == macros
    assert b"macroEnabled" in after["[Content_Types].xml"]
    assert {part for part in before if before[part] != after[part]} == {SHEET}


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: xml,
        lambda xml: xml.replace("><", ">\n  <"),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
        lambda xml: xml.replace('"', "'").replace("<c ", "<!-- <c r='A1'> --><?a <c>?><c x='>' "),
        lambda xml: xml.replace("<t>a</t>", "<t><![CDATA[a]]></t>").replace(">b<", ">&#98;<"),
        lambda xml: re.sub(r' r="([A-C][12]|\d)"', "", xml),
        lambda xml: xml.replace('<row r="3">', '<row r="3"><c r="A3" s="0"/>'),
        lambda xml: re.sub(
            '<c r="A2".*?</c>',
            '<c r="A2" t="inlineStr"><is><r><t>a</t></r><rPh sb="0" eb="1"><t>x</t></rPh></is></c>',
            xml,
        ),
    ],
)
def test_sheets_as_other_programs_write_them(tmp_path, change):
    path = save(tmp_path, book_of(ROWS), change)
    assert TableFile(path).frame["kind"].tolist() == ["a", None, "b"]
    assert list(fill(path, NEW).values)[2:] == [("b", 2, False), ("b", 3.5, True)]


@settings(
    derandomize=True,
    max_examples=25,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.lists(st.booleans(), min_size=4, max_size=4), max_size=5))
def test_blanks_are_filled_wherever_they_lie(tmp_path, gaps):
    header, row = ("a", "b", "c", "d", "e"), (1.5, "=<&>", "w", "007", -2)
    rows = [
        [None if gap else x for gap, x in zip([*g[:2], 0, *g[2:]], row, strict=True)] for g in gaps
    ]
    book = book_of([header, row, *rows])
    for cell in book.active["B"]:
        cell.data_type = "s" if cell.value else "n"
    sheet = fill(save(tmp_path, book), dict(zip(header, row, strict=True)))
    assert list(sheet.values) == [header, *[row] * (len(gaps) + 1)]


def test_a_new_cell_keeps_its_own_style_or_takes_the_usual_one(tmp_path):
    book = book_of([["x", "y"], *([k if k < 4 else None, "w"] for k in range(6))])
    for cell in book.active["A"][1:5]:
        cell.number_format = "0.00"
    book.active["A2"].fill = book.active["A7"].fill = PatternFill("solid", "FFFF00")
    sheet = fill(save(tmp_path, book), {"x": 2})
    assert (sheet["A6"].number_format, sheet["A6"].fill.patternType) == ("0.00", None)
    assert (sheet["A7"].value, sheet["A7"].fill.patternType) == (2, "solid")


def test_a_merged_cell_counts_in_each_of_its_rows_and_stays_merged(tmp_path):
    book = book_of([["Stock"], ["kind", "x", "y"], ["a", 1, 2], [None, 3, 4], ["b", 5, None]])
    for cells in ("A1:C1", "A3:A4", "B5:C5"):
        book.active.merge_cells(cells)
    table = TableFile(save(tmp_path, book))
    assert table.frame["kind"].tolist() == ["a", "a", "b"]
    assert not any(map(len, table.write(tmp_path / "out.xlsx", table.frame.fillna(1)).values()))


def test_dates_read_as_dates_and_are_written_as_dates(tmp_path):
    day = datetime.datetime(2024, 3, 5)
    path = save(tmp_path, book_of([["day", "x"], [day, 1], [None, 2]]))
    assert TableFile(path).frame["day"][0] == "2024-03-05"
    assert fill(path, {"day": "2024-03-05"})["A3"].value == day


@pytest.mark.parametrize("epoch", [WINDOWS_EPOCH, MAC_EPOCH])
def test_cells_read_as_openpyxl_reads_them(tmp_path, epoch):
    rng, bold = np.random.default_rng(0), TextBlock(InlineFont(b=True), "b")
    words = [CellRichText("a ", bold), 'say "hi"', '"q"', "two\nlines", "é&<>"]
    floats = (rng.normal(size=(50, 3)) * 10.0 ** rng.integers(-20, 20, (50, 3))).tolist()
    rows = [
        [*row, words[k % 5], datetime.datetime(2021, 3, 4, 5, k)] for k, row in enumerate(floats)
    ]
    book = book_of([list("abcde"), *rows])
    book.epoch = epoch
    frame = TableFile(save(tmp_path, book)).frame
    twin = list(openpyxl.load_workbook("t.xlsx").active.values)[1:]
    assert frame.to_numpy().tolist() == [[*row[:4], str(row[4])] for row in twin]


def test_the_way_excel_stores_a_number_adds_no_places(tmp_path):
    stored = iter(["1.1000000000000001", "2E-2", "3E-2", "7.0000000000000007E-2", str(0.1 + 0.2)])

    def change(xml):
        return re.sub("<v>5</v>", lambda _: f"<v>{next(stored)}</v>", xml)

    path = save(tmp_path, book_of([["x", "y"], *[[5, 1]] * 5, [None, 2]]), change)
    assert TableFile(path).frame["x"].tolist()[:5] == [1.1, 0.02, 0.03, 0.07, 0.1 + 0.2]
    assert fill(path, {"x": 0.04321})["A7"].value == 0.04


def test_a_sheet_is_asked_for_only_if_several_hold_tables(tmp_path):
    book = book_of(ROWS)
    other = book.create_sheet("Read me", 0)
    other["A1"], other["A2"] = "About", "Made in March"
    book.save("t.XLSX")
    assert TableFile(tmp_path / "t.XLSX").names == ROWS[0]
    other["B1"], other["B2"] = "x", 2
    book.save("t.xlsx")
    with pytest.raises(ValueError, match="--sheet: 'Read me', 'Sheet'"):
        TableFile(tmp_path / "t.xlsx")
    assert TableFile(tmp_path / "t.xlsx", Reading(sheet="read me")).names == ["About", "x"]


def test_a_far_cell_is_named(tmp_path):
    far = '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
    with pytest.raises(ValueError, match=r"limit for a sheet .* reaches XFD1048576"):
        TableFile(save(tmp_path, book_of(ROWS), lambda xml: xml.replace("</sheetData>", far)))


def test_new_rows_read_back_as_they_were(tmp_path):
    words = ["=1+1", "<b>&", "r\x01d", "_x0041_"]
    rows = pd.DataFrame({"=w": words, "x": [0.5, np.nan, -3e-7, 4], "on": [True, False] * 2})
    write_rows(tmp_path / "new.xlsx", rows, {})
    sheet = openpyxl.load_workbook("new.xlsx").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert list(sheet.values)[:3] == [("=w", "x", "on"), ("=1+1", 0.5, True), ("<b>&", None, False)]
    pd.testing.assert_frame_equal(
        TableFile(tmp_path / "new.xlsx").frame[["=w", "x"]], rows[["=w", "x"]], check_dtype=False
    )


def test_damage_gives_a_table_or_a_message(tmp_path):
    rng, book = np.random.default_rng(0), book_of(ROWS)
    content = save(tmp_path, book).read_bytes()

    def scratch(xml):
        place = rng.integers(xml.index("<sheetData"), len(xml))
        return xml[:place] + rng.choice(list('9A-"<s ')) + xml[place + 1 :]

    refusals = []
    for trial in range(120):
        path, place = tmp_path / "t.xlsx", rng.integers(len(content))
        if trial % 2:
            save(tmp_path, book, scratch)
        else:
            path.write_bytes(content[:place] + rng.bytes(1) + content[place + 1 :])
        try:
            table = TableFile(path)
            table.write(tmp_path / "out.xlsx", table.frame.fillna(NEW))
        except ValueError as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < 120
    assert all(refusal.startswith(str(path)) for refusal in refusals)


def test_stored_numbers_do_not_settle_the_decimal_mark_of_those_held_as_text(tmp_path):
    rows = [["stored", "typed"], [1.234, "1.234"], [2, 950], [3, "12.500"], [4, None]]
    path = save(tmp_path, book_of(rows))
    with pytest.raises(ValueError, match=r"'typed' holds '1.234'.* fraction or thousands"):
        TableFile(path)
    frame = TableFile(path, Reading(decimal=",")).frame
    assert frame.iloc[:3].to_numpy().tolist() == [[1.234, 1234], [2, 950], [3, 12500]]
    path = save(tmp_path, book_of([["n", "typed"], [1, "226,200"], [2, "95,000"]]))
    with pytest.raises(ValueError, match="fraction or thousands"):
        TableFile(path)
    assert TableFile(path, Reading(decimal=".")).frame["typed"].tolist() == [226200, 95000]
