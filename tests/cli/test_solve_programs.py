"""The commands, on files that have constraints and integers."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from necker.cli.commands import app

CARGO = """Maximize
 obj: 5 crate + 3 drum - 2 permit
Subject To
 weight: 3 crate + 2 drum <= 14
 legal: drum - 9 permit <= 0
Bounds
 crate <= 300
 drum <= 9
General
 crate drum
Binary
 permit
End
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cargo.lp").write_text(CARGO)


def run(arguments):
    return CliRunner().invoke(app, [*arguments.split(), "--threads", "1", "--seed", "0"])


def write_wide(name, sense, profits):
    """Six dense rows over 60 bits, as in the market split problem."""
    weights = np.random.default_rng(0).integers(0, 100, (6, 60))

    def total(values):
        return " + ".join(f"{value} x{k}" for k, value in enumerate(values))

    rows = [f" r{k}: {total(row)} {sense} {row.sum() // 2}" for k, row in enumerate(weights)]
    binary = " ".join(f"x{k}" for k in range(60))
    lines = ["Maximize", total(profits), "Subject To", *rows, "Binary", binary, "End", ""]
    Path(name).write_text("\n".join(lines))


def test_an_integer_is_one_value_in_every_output():
    result = run("solve cargo.lp -o best.csv -o best.npy -o best.json")
    for words in ("2 integers", "21 (proven", "2 hard: all hold", "crate=4 drum=1 permit=1"):
        assert words in result.stdout
    assert Path("best.csv").read_text() == "name,value\ncrate,4\ndrum,1\npermit,1\n"
    assert np.load("best.npy").tolist() == [4, 1, 1]
    record = json.loads(Path("best.json").read_text())
    assert (record["bound"], record["feasible"], record["vartype"]) == (21, True, "integer")
    assert f"method  {record['method']}\n" in result.stdout
    assert [row["holds"] for row in record["constraints"]] == [True, True]


def test_given_takes_an_integer_within_its_bounds_and_the_rows():
    assert json.loads(run("solve cargo.lp --given crate=2 --json").stdout)["state"] == [2, 4, 1]
    for given, words in (("crate=301", "from 0 to 300"), ("crate=5", "'weight'")):
        result = run(f"solve cargo.lp --given {given}")
        assert result.exit_code == 2
        assert words in result.stderr


def test_a_bound_is_printed_with_its_gap():
    write_wide("pack.lp", "<=", np.random.default_rng(1).integers(400, 500, 60))
    result = run("solve pack.lp --sweeps 300 -o best.json")
    record = json.loads(Path("best.json").read_text())
    assert f"the gap is {100 * (record['bound'] / record['value'] - 1):.3g}%" in result.stdout


def test_with_no_feasible_state_the_broken_rows_are_named_and_nothing_is_written():
    write_wide("split.lp", "=", [1] * 60)
    result = run("solve split.lp --sweeps 3 -o best.csv")
    assert result.exit_code == 3
    assert "the nearest breaks" in result.stderr and "'r" in result.stderr
    assert not Path("best.csv").exists()


def test_infer_and_sample_obey_the_rows():
    beliefs = json.loads(run("infer cargo.lp --given drum=3 --json").stdout)
    assert np.flatnonzero(beliefs["marginals"]["crate"]).tolist() == [0, 1, 2]
    assert run("sample cargo.lp -n 200 -T 5 -o draws.csv -o draws.npy").exit_code == 0
    draws = np.load("draws.npy")
    assert np.array_equal(draws, np.loadtxt("draws.csv", delimiter=",", skiprows=1))
    assert (draws @ [3, 2, 0] <= 14).all() and draws.max() > 1


def test_rows_that_were_lifted_from_a_qubo_are_called_a_guess():
    rng = np.random.default_rng(0)
    sizes = np.append(rng.integers(1, 30, 40), 2 ** np.arange(8))
    worth = np.append(rng.integers(1, 50, 40), np.zeros(8))
    np.savetxt("pack.txt", 100 * np.outer(sizes, sizes) - np.diag(100 * 2 * 255 * sizes + worth))
    printed = run("solve pack.txt --format qubo --sweeps 50").stdout
    assert "perhaps 1 linear row in squared penalties; the terms leave the rules in" in printed
