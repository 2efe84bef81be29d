"""Which results of formulas a fill removes, and which a table is not read from."""

import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.table import Table as Listed

from necker.cli.commands import app
from necker.files.tables.reading import Reading
from necker.files.tables.table import TableFile
from necker.files.tables.xlsx.worksheet import cell_name

ROWS = [["id", "unit price", "n"], [1, 2, 3], [2, None, 5], [3, 6, 7], [4, 8, 9]]
NAMES = {
    "Tax": "Data!$C$2",
    "Prices": "Data!$B$2:$B$5",
    "Twice": "2*SUM(prices)",
    "Fixed": "0.2",
    "Moving": "Data!C1",
    "Loop": "Loop+1",
    "Local": "Data!$C$2",
}
# On the sheet "Bob's sums". Data!B3 is filled, and Last!A1 uses it.
USING = """
Data!B3|data!$b$3*2|SUM(Data!B:B)|SUM(Data!3:3)|SUM(Data!A1:C5)|SUM(Data!C5:A1)|Last!A1|A1+1
'Bob''s sums'!A1|SUM(Data:Last!B3)|SUM(Prices)|Twice|Moving|Loop|Local|SUM(Stock[unit price])
SUM(Stock[[id]:[n]])|SUM(Stock[])|SUM(Stock)|INDIRECT("Data!C2")|OFFSET(Data!C2,0,0)|Macro(1)
SUM(Data!A2:INDEX(Data!C4:C5,1))|SUM(INDEX(Data!A1:A2,1):Data!C5)|SUMIF(Data!A2:A5,2,Data!B2)
Unknown+1|SUM(1))|_xlfn.XLOOKUP(2,Data!A:A,Data!B:B)|SUM((Data!C2,Data!B3))
"""
OTHERS = """
Data!B2|Data!B4+Data!C3|SUM(Data!C:C)|SUM(Data!4:5)|SUM(Data!B4:C5)|B3|Last!A2|"Data!B3"|1E+3
SUM(Data:Last!B4)|Tax|Fixed|Data!Local|SUM(Stock[n])|Stock[[#Headers],[unit price]]|TODAY()
[1]Data!B3|'[1]My data'!B3|SUMIF(Data!A:A,2,Data!C:C)|_xlfn.LET(_xlpm.x,Data!C2,_xlpm.x+1)
IFERROR(SUMIFS(Data!C2:C5,Data!A2:A5,">1"),0)|LOG10(Data!C3)|SUM({1,2;3,4})
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def book_of(rows=ROWS):
    book = openpyxl.Workbook()
    book.active.title = "Data"
    for row in rows:
        book.active.append(row)
    return book


def save(book, change=lambda xml: xml):
    """Every formula has the result 77."""
    book.save("bare.xlsx")
    with zipfile.ZipFile("bare.xlsx") as bare, zipfile.ZipFile("t.xlsx", "w") as archive:
        for part in bare.namelist():
            xml = re.sub("<v ?(/>|></v>)", "<v>77</v>", bare.read(part).decode())
            archive.writestr(part, change(xml))
    return Path("t.xlsx")


def removed(book, change=lambda xml: xml):
    table = TableFile(save(book, change), Reading(sheet="Data", header=True))
    table.write(Path("out.xlsx"), table.frame.fillna(1))
    before, after = (openpyxl.load_workbook(x, data_only=True) for x in ("t.xlsx", "out.xlsx"))
    gone = {
        f"{sheet.title}!{cell.coordinate}"
        for sheet in before
        for row in sheet
        for cell in row
        if cell.value is not None and after[sheet.title][cell.coordinate].value is None
    }
    assert table.grid.outdated == len(gone)
    return gone


def test_every_kind_of_reference():
    book, (using, others) = book_of(), (re.split(r"[|\n]", x.strip()) for x in (USING, OTHERS))
    book.active.add_table(Listed(displayName="Stock", ref="A1:C5"))
    sums, last = book.create_sheet("Bob's sums"), book.create_sheet("Last")
    last["A1"], last["A2"] = "=Data!B3", "=Data!B2"
    for name, formula in NAMES.items():
        book.defined_names[name] = DefinedName(name, attr_text=formula)
    sums.defined_names["Local"] = DefinedName("Local", attr_text="Data!$B$3")
    for formula in using + others:
        sums.append([f"={formula}"])
    gone = removed(book)
    assert [x for k, x in enumerate(using + others, 1) if f"{sums.title}!A{k}" in gone] == using
    assert len(gone) == len(using) + 1


def test_shared_formulas_and_a_tables_own_row():
    own = "=Stock[[#This Row],[unit price]]"
    rows = [[*row, own, "=B2+$C$2", f"=SUM(B$2:B{r})"] for r, row in enumerate(ROWS[1:], 2)]
    book = book_of([[*ROWS[0], "d", "e", "f"], *rows])
    book.active.add_table(Listed(displayName="Stock", ref="A1:F5"))

    def share(xml):
        xml = xml.replace("<f>B2+", '<f t="shared" ref="E2:E5" si="0">B2+', 1)
        return xml.replace("<f>B2+$C$2</f>", '<f t="shared" si="0"/>')

    assert removed(book, share) == {f"Data!{x}" for x in ("D3", "E3", "F3", "F4", "F5")}


def test_an_array_loses_all_its_results():
    book = book_of()
    sheet = book.create_sheet("S")
    sheet["A1"], sheet["B1"] = ArrayFormula("A1:A2", "=Data!B2:B3"), ArrayFormula("B1:B2", "=1")
    sheet["A2"], sheet["B2"], sheet["C1"], sheet["C2"] = 5, 1, "=A2", "=B2"
    assert removed(book) == {"S!A1", "S!A2", "S!C1"}


@pytest.mark.parametrize("seed", range(8))
def test_random_ranges_against_a_look_at_every_cell(seed):
    rng, book = np.random.default_rng(seed), book_of()
    sheet, reads = book.create_sheet("S"), {}
    for cell in np.ndindex(12, 9):
        (top, left), (tall, wide) = rng.integers(9, size=2), rng.integers(1, 7, 2) ** 2 // 9
        corners = f"{cell_name(top, left)}:{cell_name(top + tall, left + wide)}"
        title = rng.choice(["Data", "S"])
        sheet[cell_name(*cell)] = f"=SUM({title}!{corners})"
        reads[f"S!{cell_name(*cell)}"] = {
            f"{title}!{cell_name(top + r, left + c)}" for r, c in np.ndindex(tall + 1, wide + 1)
        }
    stale = {"Data!B3"}
    for _ in reads:
        stale |= {cell for cell, read in reads.items() if read & stale}
    assert removed(book) == stale - {"Data!B3"}


def test_a_result_that_rests_on_a_blank_misleads_no_fill():
    prices = [10, 50, 90] * 20 + [None, None]
    rows = [[p, {10: "low", 50: "mid"}.get(p, "top"), f"=A{r}*2"] for r, p in enumerate(prices, 2)]
    rows[-1][1] = None  # formulas that were copied too far

    def compute(xml):
        def result(found):
            return f"{found[1]}<v>{2 * (prices[int(found[2]) - 2] or 0)}</v>"

        return re.sub(r"(<f>A(\d+)\*2</f>)<v>77</v>", result, xml)

    frame = TableFile(save(book_of([["price", "class", "twice"], *rows]), compute)).frame
    np.testing.assert_array_equal(frame["twice"], 2 * np.array(prices[:-1], float))
    printed = CliRunner().invoke(app, ["fill", "t.xlsx", "-o", "out.xlsx", "--seed", "0"]).output
    assert re.search("formulas +1 results? may use a filled cell", printed)
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert (sheet["A62"].value, sheet["A63"].value) == (90, None)
