"""The scanning kernels, against Python's own csv, split, float and dict."""

import csv
import io
import math
import re

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from necker.files.fields import Fields, split

QUICK = settings(derandomize=True, max_examples=300, deadline=None)


def words(texts):
    return split(" ".join(texts).encode(), None)[0].fields


@QUICK
@given(st.text('ab1é ,,""\n\r', max_size=30))
def test_records_are_those_of_the_csv_module(text):
    rows, fault = split(text.encode(), ",", records=True)
    reader = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True, strict=True)
    try:
        expected = [([cell.strip() for cell in row] or [""], reader.line_num) for row in reader]
    except csv.Error:
        assert fault or '" ' in text  # spaces may follow a closing mark
        return
    assert not fault
    found = [rows.fields[k : k + n].texts() for k, n in zip(rows.firsts, rows.counts, strict=True)]
    assert found == ([row for row, _ in expected] or [[""]])
    assert rows.lines.tolist() == [1, *(line + 1 for _, line in expected[:-1])]
    assert rows.used.tolist() == [len(np.trim_zeros(list(map(len, row)), "b")) for row in found]


@QUICK
@given(st.text("ab1é  \t\n", max_size=30))
def test_words_are_those_of_split(text):
    rows, _ = split(text.encode(), None, line=5)
    expected = {k: line.split() for k, line in enumerate(text.split("\n"), 5) if line.split()}
    assert {line: rows.row(r).texts() for r, line in enumerate(rows.lines)} == expected


def test_numbers_round_exactly_as_float_does():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=20_000) * 10.0 ** rng.integers(-60, 60, 20_000)).tolist()
    texts = [form % x for form in ("%r", "%.18e", "%.15g", "%.3E") for x in values]
    texts += [f"{x:.{k % 17}f}" for k, x in enumerate(rng.normal(size=20_000) * 10)]
    found = words(texts).numbers()
    easy = ~np.isnan(found)
    assert easy.mean() > 0.99
    assert (found[easy] == np.array(list(map(float, texts)))[easy]).all()
    # Each lies exactly halfway between two floats, where twice the precision cannot decide.
    assert np.isnan(words(["9007199254740993.0", "1e23"]).numbers()).all()


@settings(QUICK, max_examples=100)
@given(st.lists(st.text("0019.,eE+-_x", min_size=1, max_size=7), min_size=20, max_size=20))
def test_only_plain_numbers_are_read(texts):
    for mark in ".,":
        plain = rf"[-+]?(?!0\d+$)(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?0?[0-7]?\d)?"
        for text, value in zip(texts, words(texts).numbers(mark), strict=True):
            if math.isnan(value):
                assert not re.fullmatch(plain, text) or "e" in text.lower()
            else:
                assert value == float(text.replace(mark, ".")) and not set(text) & set(".,_") - {
                    mark
                }


@QUICK
@given(
    st.lists(st.sampled_from(["a", " a", '"a"', "ab", "ba", "é", "", *"0123456789"]), min_size=1)
)
def test_repeats_are_numbered_in_order_of_first_mention(cells):
    part = split(",".join(cells).encode(), ",", records=True)[0].fields
    codes, texts = Fields.joined([part, part]).distinct()
    said = [cell.strip(' "') for cell in cells]
    assert texts == list(dict.fromkeys(said))
    assert [texts[code] for code in codes] == 2 * said
