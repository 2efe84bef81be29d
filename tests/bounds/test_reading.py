"""The scanner stays inside its buffers, on whole files and on those that are cut or damaged."""

from contextlib import suppress
from zipfile import ZipFile

import numpy as np
import odd_inputs as odd
import openpyxl
import pytest
from odd_inputs import pick, seeds

import necker


def files(rng, matrix):
    """One QUBO in each text layout, by the name of its format."""
    units, gap = len(matrix), pick(rng, " ", "\t", " " * 70)
    pairs = [(i, j, float(matrix[i, j])) for i, j in np.argwhere(matrix).tolist()]

    def lines(first):
        return [gap.join(map(str, (i + first, j + first, q))) for i, j, q in pairs]

    squares = " ".join(f"{2 * q:+} x{i} * x{j}" for i, j, q in pairs)
    names = " ".join(f"x{i}" for i in range(units))
    market = "%%MatrixMarket matrix coordinate real general"
    return {
        "coo:qubo": lines(0),
        "qbsolv": [f"p qubo 0 {units} {units} {len(pairs) - units}", *lines(0)],
        "matrix-market:qubo": [market, f"{units} {units} {len(pairs)}", *lines(1)],
        "dense:qubo": [",".join(map(str, row)) for row in matrix.tolist()],
        "links:qubo": ["a,b,weight", *(f'"é {i}","é {j}",{q}' for i, j, q in pairs)],
        "lp": ["Minimize", f"obj: [ {squares} ]/2", "Binary", names, "End"],
    }


def damaged(rng, content):
    """Cut short, and with a few bytes replaced by those that scanners look for."""
    data = np.frombuffer(content, np.uint8)[
        : pick(rng, None, rng.integers(len(content)) + 1)
    ].copy()
    marks = np.frombuffer(b'\x00\r\n\t "#,.-+e09\xc2\xe2\xff', np.uint8)
    places = np.append(rng.integers(len(data), size=pick(rng, 0, 1, 9)), pick(rng, 0, -1))
    data[places] = rng.choice(marks, len(places))
    return data.tobytes()


@seeds(25)
def test_problem_files(seed, tmp_path):
    rng, path = np.random.default_rng(seed), tmp_path / "problem"
    units = odd.size(rng, 2, 65)
    matrix = np.triu(odd.numbers(rng, units**2).reshape(units, units), 1) + np.eye(units)
    for layout, lines in files(rng, matrix).items():
        ending = pick(rng, "\n", "\r\n", "\r")
        content = (ending.join(lines) + ending).encode()
        path.write_bytes(content)
        energy = necker.read(path, layout).energy(np.ones(units))
        assert energy == pytest.approx(matrix.sum(), abs=1e-9 * abs(matrix).sum())
        for _ in range(4):
            path.write_bytes(damaged(rng, content))
            with suppress(ValueError):
                necker.read(path, pick(rng, None, layout))


@seeds(25)
def test_uai_files(seed, tmp_path):
    rng, path = np.random.default_rng(seed), tmp_path / "model.uai"
    table = rng.random([odd.size(rng, most=17) for _ in range(3)])
    words = "MARKOV", 3, *table.shape, 1, 3, 0, 1, 2, table.size, *table.ravel().tolist()
    content = pick(rng, " ", "\n").join(map(str, words)).encode() + b"\n"
    path.write_bytes(content)
    assert necker.infer(necker.read(path)).log_z == pytest.approx(np.log(table.sum()))
    for _ in range(8):
        path.write_bytes(damaged(rng, content))
        with suppress(ValueError):
            necker.read(path)


@seeds(10)
def test_a_workbook_whose_sheet_is_damaged(seed, tmp_path):
    rng, path = np.random.default_rng(seed), tmp_path / "table.xlsx"
    book = openpyxl.Workbook()
    for line in ["a", "b"], *rng.random((odd.size(rng), 2)).tolist(), [1, None]:
        book.active.append(line)
    book.save(path)
    with ZipFile(path) as whole:
        parts = {name: whole.read(name) for name in whole.namelist()}
    with ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, damaged(rng, content) if "worksheets/" in name else content)
    with suppress(ValueError):
        necker.fill(path, tmp_path / "filled.xlsx", random_state=seed)
