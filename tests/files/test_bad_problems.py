"""Bad or ambiguous files are refused, with the file, the line and the cause."""

import bz2
import gzip
import json
import lzma
import sys

import dimod
import numpy as np
import pytest

from necker.files import source

MARKET = "%%MatrixMarket matrix coordinate real"
LP = "Minimize\n obj: a + b\n{}Binary\n a b\n{}End\n"
BQM = dimod.BQM({"a": 1, "b": 2, "c": 3}, {"ab": -1, "bc": 4}, 0.5, "SPIN")

BAD = [
    ("", None, "the file is empty"),
    ("# nothing\n", "maxcut", "no data"),
    ("", "gset", "ends where the header"),
    ("3 2\n1 2 1\n", "maxcut", "line 1: .* promises 2 entries, but the file has 1: .*truncated"),
    ("3 2\n1 2 1\n2 3", "maxcut", "line 3: expected 'i j weight'"),
    ("3 1\n1 2 1\n\n2 3 1\n", "maxcut", "line 4: .* goes on"),
    ("3 2\n# x\n1 2 1\n2 3 nan\n", "maxcut", "line 4: the weight is nan"),
    ("3 2\n1 2 1e999\n2 3 1\n", "maxcut", "line 2: the weight is inf"),
    ("3 2\n1 2 1\n2 3 1,5\n", "maxcut", "line 3: '1,5' is not a number; write a decimal point"),
    ("3 2\n1 2 1\n2 4 1\n", "maxcut", "line 3: the index 4 is out of range; .* to 3"),
    ("3 2\n0 1 1\n1 3 1\n", "maxcut", "line 3: the index 3 .* line 2 counts 3 units from 0"),
    ("3 2\n1 2.5 1\n2 3 1\n", "maxcut", "line 2: the index 2.5"),
    ("3 2\n1 2 1\n2 1 1\n", "maxcut", "line 3: the pair 2 1 is already on line 2"),
    ("3 2\n1 2 1\n2 2 1\n", "maxcut", "line 3: .* no graph"),
    ("99999999999 1\n1 2 1\n", "maxcut", "line 1: .* limit"),
    ("3 99999999999\n1 2 1\n", "maxcut", "line 1: .* limit"),
    ("-3 1\n1 2 1\n", "maxcut", "line 1: expected the header 'n m'"),
    ("3x 1\n1 2 1\n", "maxcut", "line 1: expected the header 'n m'"),
    ("My graph\n3 1\n1 2 1\n", "maxcut", "line 1: expected the header 'n m'"),
    ("4 4 3\n1 2 1\n2 3 1\n3 4 1\n", "qubo", "line 1: this line could give the sizes"),
    ("0 1\n1 2\n2 3\n3 4 5\n", "maxcut", "line 4: expected 'i j'"),
    ("0 1 {}\n1 2 {'weight': 2\n", "maxcut", "line 2: expected two nodes and a dict"),
    (",A,B,C\nA,0,n/a,1\nB,2,0,4\nC,1,4,0\n", "maxcut", "line 2: 'n/a' is not a number"),
    ("Cy Bob\nBob Cy.\n", "maxcut", "line 2: 'Cy.' and 'Cy' may be one name"),
    ("1,2\n\uff12,3\n1,3\n", "maxcut", "line 2: .* may be one name"),
    ("0,1\n1,\n2,3\n", "maxcut", "line 2: expected"),
    ("0 1 {}\nNew York 2 {}\n", "maxcut", "line 2: expected two nodes and a dict"),
    ("0 1 {'weight': 'heavy'}\n", "maxcut", "line 1: the weight 'heavy' is not a number"),
    ("# ObjectiveOffset ten\n2 1\n1 2 1\n", None, "line 1: 'ten' is not a number"),
    ("# ObjectiveOffset\n2 1\n1 2 1\n", None, "line 1: expected one number"),
    ("# ObjectiveOffset 1\n# ObjectiveOffset 2\n2 1\n1 2 1\n", None, "line 2: .* second offset"),
    ("# vartype: SPIN\np qubo 0 2 0 1\n0 1 1\n", None, "SPIN, but 'p qubo' means BINARY"),
    ("min\n - x + 2 gen\nBinary\ngen\nx\nEnd\n", None, "line 4: 'gen' could be a variable"),
    ("min\n - x + y\nBinary\n x bin y\nEnd\n", None, "line 4: 'bin' could be a variable"),
    ("3 1\n1 2 1\n".encode("utf-16"), "maxcut", "line 1: .* not UTF-8"),
    (b"PK\x03\x04....", None, "zip archive"),
    ("2\n2 1\n1 2 1\n", "orlib", "ends where the header"),
    ("p qubo 0 2 1 1\n0 0 1\n1 1 1\n", None, "line 1: .* 1 diagonal entries, but the file has 2"),
    ("p qubo 0 2 0 2\n0 1 1\n0 1 2\n", None, "line 3: .* already on line 2"),
    ("p qubo 0 2 0 1\n0 1 1\n", "ising", "binary model, which --format ising contradicts"),
    ("# vartype=SPIN\n0 1 1\nnoise\n", None, "line 3: expected"),
    ("# vartype=SPIN\n0 -1 1\n", None, "line 2: the index -1"),
    ("# vartype=SPIN\n0 1 1\n# vartype=BINARY\n", None, "line 3: .* one vartype"),
    ("# vartype=SPIN\n0 1 1\n", "qubo", "contradicts"),
    ("p edge 3 2\ne 1 2\n", "maxcut", "line 1: .* truncated"),
    ("p edge 3 2\ne 1 2\nq 2 3\n", "maxcut", "line 3: expected 'e i j'"),
    ("p edge 3 2\ne 1 2 1\ne 2 1 5\n", "maxcut", "line 3: .* another weight on line 2"),
    (f"{MARKET} general\n2 3 0\n", "qubo", "line 2: .* square"),
    (f"{MARKET} hermitian\n2 2 0\n", "qubo", "line 1: .* 'hermitian'"),
    (f"{MARKET} symmetric\n2 2 2\n1 2 1\n2 1 1\n", "qubo", "line 4: .* mirrors line 3"),
    (f"{MARKET} general\n2 2 2\n1 2 1\n2 1 3\n", "maxcut", "line 3: .* symmetric"),
    ("%%MatrixMarket matrix array real general\n2 2\n1\n2\n3\n", "qubo", "line 2: .* truncated"),
    ("1 2 3 4\n1 2 3 4\n1 2 3 4\n", "qubo", "line 3: .* truncated"),
    ("p,q,r,s\n0,2,3,4\n1,2,3,4\n2,2,3,4\n", "qubo", "line 4: .* truncated"),
    ("1 2 3 4\n1 2 3\n", "qubo", "line 2: this row has 3 cells"),
    ("1,2,3,4\n1,,3,4\n", "qubo", "line 2: a number is missing"),
    ("1,2,3,4\n1,1_0,3,4\n", "qubo", "line 2: '1_0' is not a number"),
    (",p,q\np,1,2\nx,3,4\n", "dense:qubo", "line 1: .* row label 'x'"),
    (",p,p\np,1,2\np,3,4\n", "dense:qubo", "same label"),
    ("n/a,3,0,2\n3,0,1,0\n0,1,0,5\n2,0,5,0\n", "maxcut", "line 1: 'n/a' stands among numbers"),
    (",3,0,2\n3,0,1,0\n0,1,0,5\n2,0,5,0\n", "maxcut", "line 1: '' stands among numbers"),
    ('0,3,1,"1,250"\n3,0,1,0\n1,1,0,5\n"1,250",0,5,0\n', "maxcut", "line 1: '1,250'"),
    ("a,b,w\nAnn,Bob,1\nCy,ANN,1\n", "maxcut", "line 3: 'ANN' and 'Ann' may be one name"),
    ("a,b,w\nX Inc,Bob,1\nCy,X Inc.,1\n", "maxcut", "line 3: .* may be one name"),
    ("a;b;w\n" + "p;q;1.5\n" * 999 + "p;q;1,5\n", "qubo", "line 2: .* decimal comma"),
    ("```\n3 1\n1 2 1\n```\n", "maxcut", "Markdown"),
    ("a,b,weight\n", "maxcut", "line 1: .* no links"),
    ("a,b,weight\np,q,1\nq,r\n", "maxcut", "line 3: expected 3 cells"),
    ("a,b,weight\np,,1\n", "maxcut", "line 2: a name is missing"),
    ("a,b,weight\np,q,NaN\n", "maxcut", "line 2: the weight is nan"),
    ("p,q,\nq,r,1\nr,s,1\n", "links:maxcut", "line 1"),
    ("a,b\nb,c\nc,a\nc,d\n", "maxcut", "line 1: this could be a header"),
    ("p,q,N/A\nq,r,1\nr,s,1\n", "maxcut", "line 1"),
    ("p,q,1x\nq,r,1\nr,s,1\n", "maxcut", "line 1"),
    ("a;b;weight\np;q;1,234\n", "maxcut", "line 2: '1,234' is not a number"),
    ("a;b;weight\np;q;1,5\nq;r;1.234\n", "maxcut", "line 3: .* decimal comma"),
    ('a,b,weight\n"p,q,1\nq,r,1\n', "maxcut", "line 2: a quotation mark"),
    ("a,b,weight\n#p,q,1\nq,r,1\n", "maxcut", "line 2: .* a comment or a name"),
    ("a,b,weight\np,q,1\nq,p,1\nq,r,1\n", "maxcut", "line 4: .* symmetric"),
    (LP.format("Subject To\n c: a + b >=\n", ""), None, "line 5: expected a number"),
    (LP.format("", "SOS\n x: S1:: a:1 b:2\n"), None, "line 5: special ordered sets"),
    (LP.format("Bounds\n a = 2\n", ""), None, "'a' has no value from 2 to 1"),
    (LP.format(" + c\n", ""), None, "'c' is continuous"),
    (LP.format(" + c\n", "General\n c\n"), None, "the integer 'c' has no upper bound"),
    (LP.format("Maximize\n a\n", ""), None, "line 3: this is a second objective"),
    (LP.format("", "")[:-4], None, "line 4: .* truncated"),
    ('{"type": "SampleSet"}', None, "'SampleSet'"),
    ('{"type":\n "Binary', None, "line 2: .* truncated"),
]


@pytest.mark.parametrize(("content", "format", "message"), BAD)
def test_bad_files_are_refused(read, content, format, message):
    with pytest.raises(ValueError, match=f"problem[,:].*{message}"):
        read(content, format)


@pytest.mark.parametrize(
    ("content", "format", "named", "absent"),
    [
        ("3 1\n1 2 1\n", None, ["maxcut", "biqmac", "mqlib"], "--problem"),
        ("3 1\n1 1 1\n", None, ["biqmac", "mqlib"], "maxcut"),
        ("3 1\n1 2 1\n", "qubo", ["biqmac", "mqlib"], "maxcut"),
        ("2\n2 1\n1 2 1\n2 1\n1 2 1\n", None, ["--problem", "1 to 2"], "--format"),
        ("0 1 1.5\n", None, ["qubo", "ising"], "biqmac"),
        ("0 1 1\n1 0 1\n1 1 0\n", "qubo", ["dense:qubo", "coo:qubo"], "ising"),
        ("3 1\n1 2\n", "maxcut", ["dense:maxcut", "triples:maxcut"], "ising"),
        ("p edge 2 1\ne 1 2\n", "dimacs", ["maxcut"], "qubo"),
        ("1.5 2\n3 4\n", "dense", ["maxcut", "qubo", "ising", "--maximize"], "biqmac"),
        ("1.5 2\n3 4\n", "ising", ["ising-fields", "ising-constant"], "qubo"),
        ("a,b,weight\np,q,1\n", None, ["maxcut", "qubo", "ising"], "biqmac"),
    ],
)
def test_a_meaning_is_asked_for_and_never_guessed(read, content, format, named, absent):
    with pytest.raises(ValueError, match="Choose one") as refusal:
        read(content, format)
    menu = str(refusal.value).split("Choose one")[1]
    assert all(choice in menu for choice in named)
    assert absent not in menu


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "maxkut"}, "is it 'maxcut'"),
        ({"format": "maxcut", "vartype": "binary"}, "has spin units"),
        ({"vartype": "bits"}, "'binary' or 'spin'"),
        ({"maximize": "no"}, "True, False or None"),
        ({"format": "maxcut", "problem": 0}, "from 1"),
        ({"format": "maxcut", "problem": 2}, "no problem 2"),
    ],
)
def test_bad_options_are_refused(read, options, message):
    with pytest.raises(ValueError, match=message):
        read("3 1\n1 2 1\n", **options)


@pytest.mark.parametrize("packer", [gzip, lzma, bz2])
def test_a_compressed_file_cut_anywhere_is_refused(read, packer):
    packed = packer.compress(b"# vartype=SPIN\n0 1 1\n1 2 1\n")
    for length in range(8, len(packed)):
        with pytest.raises(ValueError, match=r"problem: .*(truncated|damaged)"):
            read(packed[:length])


def test_line_numbers_hold_across_blocks(read, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 100)
    lines = ["500 499", *(f"{i} {i + 1} 1\r\n# note" for i in range(1, 499)), "499 500 x"]
    with pytest.raises(ValueError, match="line 998: 'x' is not a number"):
        read("\r\n".join(lines), "maxcut")


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("linear_biases", [1, 2], "has 2 entries, but num_variables is 3"),
        ("linear_biases", [1, "2", 3], r"linear_biases\[1\] is '2'"),
        ("quadratic_biases", [1, float("nan")], r"quadratic_biases\[1\] is nan"),
        ("quadratic_head", [0, 3], "an index from 0 to 2"),
        ("variable_labels", ["a", "a", "c"], "a label twice"),
        ("variable_type", "INTEGER", "variable_type"),
        ("offset", None, "offset"),
        ("offset", float("inf"), "offset"),
    ],
)
def test_bad_json_fields_are_named(read, field, value, message):
    with pytest.raises(ValueError, match=f"problem: .*{message}"):
        read(json.dumps({**BQM.to_serializable(), field: value}))


def test_a_damaged_binary_model_is_refused_or_read_but_never_crashes(read):
    content = BQM.to_file().read()
    for length in range(8, len(content.rstrip())):
        with pytest.raises(ValueError, match="problem: "):
            read(content[:length])
    for position in range(8, len(content)):
        try:
            net = read(content[:position] + b"\xff" + content[position + 1 :])
        except ValueError as error:
            assert "problem: " in str(error)
        else:
            assert net.size == 3
            assert np.isfinite(net.energy([1, 1, 1]))


def test_no_format_needs_dimod(read, monkeypatch):
    content = BQM.to_file().read()
    monkeypatch.setitem(sys.modules, "dimod", None)
    assert (read(LP.format("", "")).size, read(content).size) == (2, 3)
