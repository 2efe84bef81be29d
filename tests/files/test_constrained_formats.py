"""MPS, OPB, CNF, WCNF, CQM and graph problems, against their values worked out in NumPy."""

import gzip
import itertools

import dimod
import numpy as np
import pytest

import necker

BITS = np.array(list(itertools.product([0, 1], repeat=4)))
MPS = """NAME sample
OBJSENSE MAXIMIZE
ROWS
 N  worth
 L  load
 E  mix
COLUMNS
    MARKER    'MARKER'                 'INTORG'
    x         worth     3              load      2
    x         mix       1
    n         worth     1              load      1
    n         mix       -1
    MARKER    'MARKER'                 'INTEND'
    s         mix       1
RHS
    RHS       worth     -5             load      4
RANGES
    RANGE     load      3
BOUNDS
 UI BOUND     n         10E20
 UP BOUND     s         2.5
QUADOBJ
    x         n         2
    n         n         -2
ENDATA
"""
OPB = """* #variable= 4 #constraint= 2
max: +3 x1 ~x2 x4 -2 x3 + 1 ~x4 ;
* a comment
+2 x1 +1 x2 x3
  -1 ~x4 >= 1;
1 x1 1 x3 -1 x2<=+1 ;
"""
GRAPH = "p edge 4 4\nn 1 5\nn 3 2.5\ne 1 2\ne 2 3\ne 1 3\ne 3 4\n"


@pytest.mark.parametrize(
    "text",
    [
        MPS,
        gzip.compress(MPS.replace("\n", "\r\n").encode("utf-8-sig")),
        MPS.replace("OBJSENSE MAXIMIZE", "OBJSENSE\n    MAX"),
        "*SENSE:Maximize\n" + MPS.replace("OBJSENSE MAXIMIZE\n", ""),
        MPS.replace("QUADOBJ\n", "QMATRIX\n    n         x         2\n"),
    ],
    ids=["free", "compressed", "sense below", "PuLP's sense", "whole matrix"],
)
def test_mps(read, text):
    net, states = read(text), np.array([[x, n] for x in range(2) for n in range(5)])
    x, n = states.T
    allowed = (2 * x + n >= 1) & (2 * x + n <= 4) & (n >= x) & (n - x <= 2.5)
    expected = np.where(allowed, 3 * x + n + 5 + 2 * x * n - n**2, -np.inf)
    assert net.names == ("x", "n")
    assert net.value(states[n < 4]).tolist() == expected[n < 4].tolist()


def test_fixed_mps_may_have_spaces_in_its_names(read):
    linear = MPS.partition("QUADOBJ")[0].replace("10E20", "3") + "ENDATA"
    fixed, states = linear.replace("mix ", "m x ").replace("mix", "m x"), [[0, 0], [1, 2], [0, 3]]
    assert read(fixed).value(states).tolist() == [-np.inf, 10, -np.inf]
    with pytest.raises(ValueError, match="m y"):
        read(fixed.replace("m x       -1", "m y       -1"))


@pytest.mark.parametrize("header", [True, False])
def test_opb(read, header):
    net = read(OPB if header else OPB.partition("\n")[2])
    a, b, c, d = BITS.T
    allowed = (2 * a + b * c - (1 - d) >= 1) & (a + c - b <= 1)
    expected = np.where(allowed, 3 * a * (1 - b) * d - 2 * c + 1 - d, -np.inf)
    order = [int(name[1]) - 1 for name in net.names]
    assert net.value(BITS[:, order]).tolist() == expected.tolist()


def test_wbo(read):
    net = read("soft: 9 ;\n[3] +1 x1 +1 ~x2 >= 1 ;\n[2] +1 x2 = 1 ;\n-1 x1 -1 x2 >= -1 ;")
    assert net.value([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist() == [2, 3, 2, np.inf]


@pytest.mark.parametrize("form", ["cnf", "old", "new"])
@pytest.mark.parametrize("seed", range(10))
def test_clauses(read, form, seed):
    rng = np.random.default_rng(seed)
    clauses = [rng.choice([-4, -3, -2, -1, 1, 2, 3, 4], rng.integers(1, 6)) for _ in range(7)]
    clauses.append(np.array([4, -1, 2]))
    weights = np.ones(8) if form == "cnf" else np.append(rng.integers(1, 9, 6), [np.inf] * 2)
    hard = {"cnf": "", "old": "99", "new": "h"}[form]
    lines = [
        f"{f'{weight:g}' if hard and weight < 99 else hard} {' '.join(map(str, clause))} 0"
        for weight, clause in zip(weights, clauses, strict=True)
    ]
    header = {"cnf": "p cnf 4 8", "old": "p wcnf 4 8 99", "new": ""}[form]
    net = read("\n".join(["c made up", header, *lines]))
    broken = np.array([(BITS[:, abs(c) - 1] != (c > 0)).all(axis=1) for c in clauses])
    assert net.value(BITS).tolist() == np.where(broken.T, weights, 0).sum(axis=1).tolist()


def test_clauses_may_span_lines_and_end_as_satlibs_do(read):
    net = read("p cnf 3 2\n1\n-2 0 2 0\n%\n0\n")
    assert net.names == (1, 2, 3)
    assert net.value([[0, 0, 0], [0, 1, 0], [1, 1, 0]]).tolist() == [1, 1, 0]


def test_cqm(read):
    x, n, model = dimod.Binary("x"), dimod.Integer(("n", 1), upper_bound=3), dimod.CQM()
    model.set_objective(2 * x * n - n + 1)
    model.add_constraint(x + n <= 3)
    model.add_constraint(n >= 2, weight=5)
    content = model.to_file().read()
    states = [{"x": x, ("n", 1): n} for x, n in ((0, 3), (1, 1), (1, 3))]
    assert read(content).value(states).tolist() == [-2, 7, np.inf]
    assert read(content, maximize=True).value(states).tolist() == [-2, -3, -np.inf]
    with pytest.raises(ValueError, match="no whole and sound CQM"):
        read(content[:-40])


@pytest.mark.parametrize("problem", ["clique", "independent-set"])
def test_sets_of_vertices(read, problem):
    apart = [(0, 3), (1, 3)] if problem == "clique" else [(0, 1), (1, 2), (0, 2), (2, 3)]
    broken = BITS[:, apart].all(axis=2).any(axis=1)
    expected = np.where(broken, -np.inf, BITS @ [5, 1, 2.5, 1])
    net = read(GRAPH, problem)
    assert net.value(BITS).tolist() == expected.tolist()
    assert necker.anneal(net, threads=1).value == expected.max()


def test_colouring(read):
    net = read(GRAPH, "colouring:3")
    for a, b, c, d in itertools.product([1, 2, 3], repeat=4):
        assert net.value({1: a, 2: b, 3: c, 4: d}) == (a == b) + (b == c) + (a == c) + (c == d)


@pytest.mark.parametrize(
    ("text", "format", "message"),
    [
        (MPS.replace("mix       -1", "max       -1"), None, 'line 12: .*"max".* not defined'),
        (MPS.replace("mix       -1", "mix       nan"), None, "line 12: .*nan"),
        (MPS.replace("mix       -1", "load      -1"), None, "line 12: .*duplicate"),
        (MPS.replace("mix       -1", "mix       1e-13"), None, "1e-13"),
        (MPS.replace("BOUND     s", "BOUND     t"), None, "line 21: 't' does not exist"),
        (MPS.replace("UP BOUND", "SC BOUND"), None, "line 14: 's' is semi-continuous"),
        (MPS.replace("QUADOBJ", "QCMATRIX load"), None, "line 22: the section QCMATRIX"),
        (MPS.replace("E  mix", "N  mix"), None, "line 6: this is a second objective"),
        (MPS.replace("MAXIMIZE", "MOST"), None, "line 2: expected MIN or MAX"),
        (MPS[:-7], None, "line 24: .* truncated"),
        (MPS + MPS, None, "line 26: the file goes on"),
        (OPB.replace("x3 +", "x5 +"), None, "line 2: 'x5' does not exist"),
        (OPB.replace("-2 x3", "-nan x3"), None, "line 2: .* found '-nan'"),
        (OPB.replace(">= 1;", ">= 1"), None, "line 4: a row must end with"),
        (OPB.replace("+2 x1", "+2000000000000000 x1"), None, "line 4: .* must sum to under"),
        (OPB[:-3], None, "line 6: .* truncated"),
        (OPB.replace("t= 2", "t= 3"), None, "promises 3 constraints"),
        ("soft: ;\n[3] +2 x1 +2 x2 >= 3 ;", None, "line 2: .* miss by 1 at most"),
        ("soft: 3 ;\n[3] +1 x1 >= 1 ;", None, "a top cost"),
        ("p cnf 2 1\n1 3 0", None, "line 2: the variable 3 does not exist"),
        ("p cnf 2 2\n1 2 0", None, "line 1: the header promises 2 clauses"),
        ("p cnf 2 1\n1 2", None, "line 2: .* does not end with 0"),
        ("p wcnf 2 1 9\nnan 1 2 0", None, "line 2: .* found 'nan'"),
        ("1 -2 0\n2 0", "cnf", "line 1: expected the header 'p cnf n m'"),
        (GRAPH.replace("n 3", "n 5"), "clique", "line 3: the vertex 5 does not exist"),
        (GRAPH.replace("n 3", "n 1"), "clique", "line 3: .* has a weight already"),
        (GRAPH, "colouring", "needs a number of colours"),
        ("p edge 9000 0", "clique", "the limit is 20,000,000"),
        ("3 1\n1 2 1", "clique", "needs a DIMACS graph"),
        ("Dear all,\nthe meeting is at noon on the roof.\nBring a coat", None, "unknown format"),
        ("5\n" + "1 2 3 4 5\n" * 10, None, "unknown format"),
        ("2 6\n" + "1 2 3 4 5 6\n" * 3, None, "unknown format"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_fault_is_named(read, text, format, message):
    with pytest.raises(ValueError, match=message):
        read(text, format)


def test_a_dimacs_header_may_count_each_edge_twice(tmp_path):
    path, edges = tmp_path / "ring.col", "e 1 2\ne 2 3\ne 3 1\n"
    path.write_text(f"p edge 3 6\n{edges}")
    assert necker.anneal(necker.read(path, "colouring:2")).value == 1
    path.write_text(f"p edge 3 5\n{edges}")
    with pytest.raises(ValueError, match="promises 5 edges"):
        necker.read(path, "colouring:2")
