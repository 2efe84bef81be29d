import gzip

import numpy as np
import pytest
from factor_models import joint_weights, random_factors

import necker
from necker.files.probabilities import write_beliefs
from necker.files.uai import EvidenceWarning

PAIR = "MARKOV 2 2 2 1 2 1 0 4 1 2 3 4"
MIXED = "MARKOV\n2\n3 2\n2\n1 0\n2 0 1\n\n3\n 1 2 1e0\n\n6\n 1 0\n 2 2\n 0.5 3\n"


def saved(folder, text, name="model.uai"):
    (folder / name).write_text(text, encoding="utf-8", newline="")
    return folder / name


def test_the_last_variable_of_a_scope_as_written_changes_fastest(tmp_path):
    net = necker.read(saved(tmp_path, PAIR, "model.txt"))
    beliefs = necker.infer(net)
    assert (np.exp(beliefs.log_z), *beliefs.marginals) == pytest.approx((10, 0.6, 0.7))
    assert (net.names, net.groups, len(net.factors)) == (range(2), (), 0)
    assert (net.objective.sense, net.value([1, 1])) == ("max", pytest.approx(np.log(4)))


@pytest.mark.parametrize("seed", range(10))
def test_random_models_with_evidence_match_enumeration(tmp_path, seed):
    sizes, factors = random_factors(np.random.default_rng(seed), zeros=0.03, most_arity=4)
    lines = ["BAYES", len(sizes), *sizes.values(), len(factors)]
    lines += [" ".join(map(str, [len(scope), *scope])) for scope, _ in factors]
    lines += [" ".join(map(str, [table.size, *table.ravel()])) for _, table in factors]
    path = saved(tmp_path, "\n".join(map(str, lines)))
    given = {4: sizes[4] - 1, 1: 0}
    evidence = saved(tmp_path, f"2 4 {given[4]} 1 0", "seen.txt")
    joint = joint_weights(sizes, factors, given)
    from_file = necker.infer(necker.read(path, evidence=evidence))
    for beliefs in (from_file, necker.infer(necker.read(path), given=given)):
        assert beliefs.log_z == pytest.approx(np.log(joint.sum()))
        expected = np.einsum(joint, range(6), [2]) / joint.sum()
        np.testing.assert_allclose(list(beliefs.by_name[2].values()), expected, atol=1e-12)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", "\t").lower(),
        lambda text: "# made by hand\n" + text.replace("3 2\n", "3 2 # sizes\n"),
        lambda text: text.replace("\n", " "),
    ],
)
def test_how_a_file_is_saved_changes_nothing(tmp_path, change):
    net = necker.read(saved(tmp_path, change(MIXED), "model"))
    assert necker.infer(net).log_z == pytest.approx(np.log(12.5))


def test_evidence_beside_a_model_is_neither_used_nor_left_out_silently(tmp_path):
    path = tmp_path / "model.uai.gz"
    path.write_bytes(gzip.compress(PAIR.encode()))
    saved(tmp_path, "1 0 1", "model.uai.evid")
    with pytest.warns(EvidenceWarning, match="applied 1 observed") as caught:
        net = necker.read(path)
    assert caught[0].filename == __file__
    assert necker.infer(net).marginals == pytest.approx([1, 4 / 6])
    assert "model.uai.evid" in net.notes[-1]
    with pytest.raises(necker.ImpossibleError, match="evidence is impossible"):
        necker.infer(net, given={0: 0})
    net = necker.read(path, evidence=False)
    assert necker.infer(net).marginals == pytest.approx([0.6, 0.7])
    assert "left out the evidence" in net.notes[-1]


@pytest.mark.parametrize(
    ("text", "observed"), [("", {}), ("0", {}), ("1\n0\n", {}), ("1\n2 0 2 1 1\n", {0: 2, 1: 1})]
)
def test_empty_evidence_and_the_older_form(tmp_path, text, observed):
    saved(tmp_path, text, "model.uai.evid")
    assert necker.read(saved(tmp_path, MIXED), evidence=True).evidence == observed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MARKOV", "MARKOW", "line 1: a UAI model starts with MARKOV or BAYES"),
        ("3 2\n", "3 0\n", "line 3: a variable's number of values is 0"),
        ("3 2\n", "3 2000000000000\n", "line 3: a variable's number of values is 2e"),
        ("MARKOV\n2", "MARKOV\n90000000", "number of values"),
        ("2 0 1\n", "2 0 2\n", "line 6: a variable of table 1 is 2"),
        ("2 0 1\n", "2 0 0\n", "line 6: table 1 names a variable twice"),
        ("\n6\n", "\n5\n", "line 11: table 1 should start with its length, 6, not 5"),
        (" 1e0", "", "table 0 has too many or too few"),
        (" 2 2\n", " 2 -2\n", "line 13: table 1 has the entry -2"),
        (" 2 2\n", " 2 nan\n", "line 13: table 1 has the entry nan"),
        (" 2 2\n", " 2 1e-400\n", "line 13: an entry is too small"),
        (" 0.5 3\n", " 0,5 3\n", "line 14: '0,5' is not a number"),
        (" 0.5 3\n", " 0.5\n", "ends before table 1 has its 6 entries"),
        (" 0.5 3\n", " 0.5 3\n7\n", "line 15: numbers go on"),
        (MIXED[7:], "", "ends where the number of variables should be"),
    ],
)
def test_a_bad_model_is_refused_with_the_place(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=f"model.uai.*{message}"):
        necker.read(saved(tmp_path, MIXED.replace(old, new)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 0 1", "the count is 2, but 2 numbers follow"),
        ("2\n1 0 1\n1 0 2", "one case"),
        ("1 5 0", "an observed variable is 5"),
        ("1 1 2", "the value of variable 1 is 2"),
        ("2 0 1 0 2", "two values"),
    ],
)
def test_bad_evidence_is_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"seen.evid, line 1: .*{message}"):
        necker.read(saved(tmp_path, MIXED), evidence=saved(tmp_path, text, "seen.evid"))


def test_an_empty_file_named_as_evidence_is_refused(tmp_path):
    with pytest.raises(ValueError, match="the file is empty"):
        necker.read(saved(tmp_path, MIXED), evidence=saved(tmp_path, "", "seen.evid"))


@pytest.mark.parametrize("writer", ["standard", "pgmpy", "pyagrum"])
def test_a_bayes_net_is_read_in_its_writers_order_or_asked_about(tmp_path, writer):
    parents = [[], [], [1, 0], [0, 2, 1]]
    for seed in range(50):
        rng = np.random.default_rng(seed)
        sizes = rng.integers(2, 4, 4)
        tables = [rng.dirichlet(np.ones(sizes[v]), sizes[p]) for v, p in enumerate(parents)]
        tables = [(table.clip(0.001)).round(3) for table in tables]
        scopes = [[*p, v] for v, p in enumerate(parents)]
        lines = ["BAYES", 4, *sizes, 4]
        lines += [" ".join(map(str, [len(s), *s, "# x" * (writer == "pyagrum")])) for s in scopes]
        for table in tables:
            orders = {"standard": table, "pgmpy": table.T, "pyagrum": np.moveaxis(table.T, 0, -1)}
            lines += [table.size, *orders[writer].ravel()]
        path = saved(tmp_path, "\n".join(map(str, lines)))
        if writer != "standard":
            with pytest.raises(ValueError, match=rf"(?s)line \d+: .*--format {writer} "):
                necker.read(path)
        beliefs = necker.infer(necker.read(path, None if writer == "standard" else writer))
        child = np.einsum("a,b,bac,acbd->d", *tables)
        np.testing.assert_allclose(list(beliefs.by_name[3].values()), child / child.sum())


def test_answers_are_written_in_the_competitions_form(tmp_path):
    beliefs = necker.infer(necker.read(saved(tmp_path, "MARKOV 2 2 3 1 1 0 2 1e-30 100")))
    write_beliefs(tmp_path / "a.MAR", beliefs)
    write_beliefs(tmp_path / "a.PR", beliefs)
    thirds = " ".join(["0.333333333333"] * 3)
    assert (tmp_path / "a.MAR").read_text() == f"MAR\n2 2 1e-32 1 3 {thirds}\n"
    assert (tmp_path / "a.PR").read_text() == "PR\n2.47712125472\n"
