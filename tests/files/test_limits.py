"""Past each stated limit a file is refused, and what it only claims takes no memory."""

import bz2
import gzip
import lzma
import tracemalloc

import openpyxl
import pytest

from necker.files import hypotheses, source
from necker.files.tables import delimited
from necker.files.tables.table import TableFile
from necker.files.tables.xlsx import worksheet


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("10 2000000\n1 2 1\n", "gset"),
        ("999999999999\n2 1\n1 2 1\n", "orlib"),
        ("%%MatrixMarket matrix array real general\n1000 1000\n1\n", "qubo"),
        ("0 4294967296 1\n", "coo:qubo"),
        ("MARKOV 3 9000000 9000000 9000000 0", "uai"),
        ("MARKOV 2 9000000 9000 1 2 0 1 81000000000 1", "uai"),
        ("[hypotheses]\n" + "a." * 5000 + "a = 1", "toml"),
    ],
    ids=range(7),
)
def test_a_huge_claim_takes_no_memory(read, text, format):
    read("a,b,w\np,q,1\n", "qubo")  # loads the kernels
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"problem[,:]"):
            read(text, format)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_one_huge_label_makes_one_unit(read):
    assert read("0 4294967295 1\n", "coo:qubo").names == (0, 2**32 - 1)


@pytest.mark.parametrize("packer", [gzip, lzma, bz2])
def test_a_file_that_swells_is_refused_before_it_is_read(read, monkeypatch, packer):
    packed = packer.compress(b"2 1\n" + b"\n" * 2_000_000 + b"oops\n" + b"\n" * 2_000_000)
    with pytest.raises(ValueError, match="line 2000002: expected"):
        read(packed, "gset")
    monkeypatch.setattr(source, "MAX_UNPACKED_BYTES", 3_000_000)
    with pytest.raises(ValueError, match="unpacks to over 3,000,000 bytes"):
        read(packed, "gset")


@pytest.mark.parametrize("end", "\n\r")
def test_the_limit_for_a_line_holds_for_a_line_and_not_for_the_file(read, monkeypatch, end):
    monkeypatch.setattr(source, "BLOCK_BYTES", 16)
    monkeypatch.setattr(source, "MAX_LINE_BYTES", 100)
    lines = f"0 1 1{end}" * 50
    assert read(lines, "coo:qubo").size == 2
    with pytest.raises(ValueError, match="line 51: the limit for a line"):
        read(lines + "1" * 200, "coo:qubo")


@pytest.mark.parametrize(
    ("text", "format"),
    [("min\n 0\nend\n", "lp"), ("{}", "json"), ("a,b,w\np,q,1\n", "qubo"), ("[given]\n", "toml")],
)
def test_formats_that_are_held_whole_have_a_limit(read, monkeypatch, text, format):
    monkeypatch.setattr(source, "MAX_WHOLE_BYTES", 2)
    monkeypatch.setattr(hypotheses, "MAX_BYTES", 2)
    with pytest.raises(ValueError, match="the limit for this format is 2 bytes"):
        read(text, format)


def test_the_limits_of_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_CELLS", 30_000)
    monkeypatch.setattr(worksheet, "MAX_CELLS", 10)
    (tmp_path / "long.csv").write_text("a,b\n" + "1,2\n" * 15_000)
    (tmp_path / "wide.csv").write_text("1," * 20_000)
    book = openpyxl.Workbook()
    book.active.append(list("abcdefghijk"))
    book.save(tmp_path / "full.xlsx")
    for name, limit in {
        "long.csv": "30,000 cells",
        "wide.csv": "columns",
        "full.xlsx": "10",
    }.items():
        with pytest.raises(ValueError, match=f"{name}: the limit .* {limit}"):
            TableFile(tmp_path / name)
