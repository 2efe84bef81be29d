"""Random graphs as edge lists and as matrices with totals: read rightly, or asked about."""

import gzip
import itertools
import lzma

import numpy as np
import pytest

import necker

NAMES = ["Ann", "Bob", "Cy", "Di", "Ed", "Flo", "Gus", "Hal"]
QS = "# ObjectiveOffset 100\n# Vars Non-zeros\n2 3\n1 1 -1\n1 2 1\n2 2 -1\n"
PAIRS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
# How an edge is written, whether it has its weight, and the choice that is right if one is asked.
LINES = {
    "plain": ("{i} {j}", False, "coo:maxcut"),
    "tabs": ("{i}\t{j}", False, "coo:maxcut"),
    "commas": ("{i},{j}", False, "links:maxcut"),
    "weighted": ("{i} {j} {w}", True, "coo:maxcut"),
    "named": ("{a} {b}", False, "maxcut:no-header"),
    "named, weighted": ("{a} {b} {w}", True, None),
    "networkx": ("{i} {j} {{}}", False, None),
    "networkx, weighted": ("{i} {j} {{'weight': {w}}}", True, None),
    "networkx, named": ("{a},{b},{{'color': '#f00', 'weight': np.float64({w})}}", True, None),
    "networkx, grid": ("(0, {i}) (0, {j}) {{}}", False, None),
}


def graph(seed):
    rng = np.random.default_rng(seed)
    pairs = rng.permuted(list(itertools.combinations(range(8), 2)), axis=1)
    edges = rng.permutation(pairs)[: rng.integers(4, 16)]
    return edges, rng.choice([-2, 0.5, 1, 3], len(edges))


def assert_cuts(net, edges, weights, base=0):
    nodes = [NAMES.index(n) if n in NAMES else int(str(n).strip(")")[-1]) - base for n in net.names]
    sides = np.random.default_rng(0).choice([-1, 1], (40, 8))
    expected = (sides[:, edges[:, 0]] != sides[:, edges[:, 1]]) @ weights
    np.testing.assert_allclose(net.value(sides[:, np.array(nodes) % 8]), expected, atol=1e-12)


@pytest.mark.parametrize("form", LINES)
def test_edge_lists_are_read_and_seldom_asked_about(read, form):
    line, weighted, choice = LINES[form]
    asked = 0
    for seed in range(50):
        edges, weights = graph(seed)
        text = "# a graph of 8 nodes\n" + "\n".join(
            line.format(i=i, j=j, a=NAMES[i], b=NAMES[j], w=w)
            for (i, j), w in zip(edges, weights, strict=True)
        )
        right = "maxcut:no-header" if text.split("\n")[1] == "0,1" else choice
        try:
            net = read(text, "maxcut")
        except ValueError as error:
            assert "line 2: " in str(error) and f"--format {right} " in str(error)
            net, asked = read(text, right), asked + 1
        assert_cuts(net, edges, weights if weighted else np.ones(len(edges)))
    assert asked < 25


@pytest.mark.parametrize("base", [0, 1])
def test_a_header_is_never_taken_for_an_edge(read, base):
    for seed in range(50):
        edges, weights = graph(seed)
        pairs = [f"8 {len(edges)}", *(f"{i} {j}" for i, j in edges + base)]
        for lines in (pairs, pairs[:-1]):
            with pytest.raises(ValueError, match=r"line 1: .*Choose one"):
                read("\n".join(lines), "maxcut")
        triples = [f"{pair} {w}" for pair, w in zip(pairs, ["", *weights], strict=True)]
        first = 0 if (edges + base == 0).any() else 1  # without a 0, units are named from 1
        for lines, held in ((pairs, np.ones(len(edges))), (triples, weights)):
            net = read("\n".join(lines), "gset")
            assert net.names == range(first, first + 8)
            assert_cuts(net, edges, held, base)


def test_numbered_nodes_keep_their_numbers(read):
    for text in ("2 70\n5 2\n9 5\n", "2 70 {}\n5 2 {}\n9 5 {}\n", "% sym 3 4\n2 70 1\n5 9 1\n"):
        assert read(text, "maxcut").names == (2, 5, 9, 70)
    assert read("3 3\n0 0 1.5\n0 1 -1\n1 2 2\n", "ising").value([-1, -1, 1]) == -4.5


@pytest.mark.parametrize("margins", ["last", "first", "row", "column", "rounded", "no corner"])
def test_totals_are_found_by_their_sums(read, margins):
    for seed in range(50):
        edges, weights = graph(seed)
        weights = abs(weights) / (3 if margins == "rounded" else 1)
        matrix = np.zeros((9, 9))
        matrix[edges[:, 0], edges[:, 1]] = matrix[edges[:, 1], edges[:, 0]] = weights
        matrix[8] = matrix.sum(axis=0)
        matrix[:, 8] = matrix.sum(axis=1)
        matrix[8, 8] *= margins != "no corner"
        cells = np.vstack([["", *NAMES, "Σ"], np.column_stack([[*NAMES, "Alle"], matrix.round(3)])])
        order = [0, 9, *range(1, 9)] if margins == "first" else range(10)
        table = cells[np.ix_(order, order)][: 10 - (margins == "column"), : 10 - (margins == "row")]
        text = "\n".join(map(",".join, table))
        with pytest.raises(ValueError, match=r"line \d+: .* sums of the others"):
            read(text, "maxcut")
        assert_cuts(read(text, "maxcut:totals"), edges, weights.round(3))
        assert_cuts(
            read("\n".join(map(",".join, cells[:9, :9])), "maxcut"), edges, weights.round(3)
        )


@pytest.mark.parametrize(
    "content",
    [
        QS,
        lzma.compress(QS.encode()),
        gzip.compress(("# param n := 2;\n" * 500 + QS).encode()),
        "c ObjectiveOffset 1e2\np 2 3\n0 0 -1\n0 1 1\n1 1 -1\n",
    ],
    ids=range(4),
)
def test_a_qs_file_needs_no_format_and_keeps_its_offset(read, content):
    net = read(content)
    assert (net.value(PAIRS).tolist(), net.objective.sense) == ([100, 99, 99, 100], "min")
    assert "not applied" not in " ".join(net.notes)


def test_the_suffix_marks_a_qs_file_without_an_offset(tmp_path):
    (tmp_path / "a.qs.xz").write_bytes(lzma.compress(QS.split("\n", 1)[1].encode()))
    assert necker.read(tmp_path / "a.qs.xz").value(PAIRS).tolist() == [0, -1, -1, 0]


def test_headers_that_bend_their_format(read):
    hybrid = "# vartype: BINARY\n\nc note\np qubo 0 2 2 1\n0 0 -1\n1 1 -1\n0 1 2\n"
    assert read(hybrid).value(PAIRS).tolist() == [0, -1, -1, 0]
    market = "%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 2\n"
    assert read(market, "maxcut").value([1, -1, 1]) == 2


def test_captions_above_a_header_are_not_taken_for_the_ends(tmp_path):
    path = tmp_path / "links.csv"
    path.write_text("Details,,Values\nsource,target,weight\nann,bob,1.5\nbob,cy,-2\n")
    with pytest.raises(ValueError, match="line 1: expected the columns a, b, weight"):
        necker.read(path, vartype="spin")


def test_totals_that_are_out_of_date_are_asked_about(read):
    for seed in range(50):
        rng = np.random.default_rng(seed)
        edges = np.transpose(np.triu_indices(8, 1))
        weights = rng.integers(1, 10, len(edges))
        matrix = np.zeros((9, 9), int)
        matrix[*edges.T] = weights * rng.uniform(0.9, 1.2, len(edges))
        matrix[:, 8] = (matrix + matrix.T).sum(axis=1)
        matrix[*edges.T] = weights
        names = [*NAMES, "All"]
        cells = np.vstack([["", *names], np.column_stack([names, matrix + matrix.T])])
        text = "\n".join(map(",".join, cells))
        with pytest.raises(ValueError, match="near the sums of the others"):
            read(text, "maxcut")
        assert_cuts(read(text, "maxcut:totals"), edges, weights)


def test_advice_says_what_to_change_where_no_option_would_do(read):
    with pytest.raises(ValueError, match=r"line 1: .*write it as 'n m'$"):
        read("4 4 3\n1 2\n2 3\n3 4\n", "maxcut")
    rows = "1,5,6\n2,6,7\n3,7,5\n4,7,8\n"
    with pytest.raises(ValueError, match="give the columns the titles source, target"):
        read("row,left,right\n" + rows, "maxcut")
    assert read("row,source,target\n" + rows, "maxcut:unweighted").names == tuple("5678")
