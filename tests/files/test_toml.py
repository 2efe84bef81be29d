import numpy as np
import pytest

import necker
from necker.examples import CUBE

GARDEN = """
[hypotheses]
sky = { blue = 0.7, grey = 0.3 }
season = ["spring", "summer", "autumn"]
hose = 0.2
owl = []
mouse = []

[[joint]]
of = ["owl", "mouse"]
table = [[40, 10], [20, 30]]

[[cue]]
name = "wet"
of = ["sky", "hose"]
table = [[0, 0.9], [0.3, 0.9]]

[[cue]]
name = "shine"
of = "wet"
if_true = 0.8
if_false = 0.1

[[link]]
between = ["hose", "owl"]
ratio = 0.5

[[factor]]
of = ["season", "hose"]
table = [[1, 1], [1, 5], [1, 0]]

[soft_evidence]
mouse = 3

[given]
shine = true
"""


def read(folder, text):
    (folder / "garden.txt").write_text(text)
    return necker.read(folder / "garden.txt")


def test_every_part_of_a_file_counts(tmp_path):
    wet = np.array([[0, 0.9], [0.3, 0.9]])
    joint = np.einsum(
        "k,h,om,kh,ho,sh,m->kshom",
        [0.7, 0.3],
        [0.8, 0.2],
        [[0.4, 0.1], [0.2, 0.3]],
        0.8 * wet + 0.1 * (1 - wet),
        [[1, 1], [1, 0.5]],
        [[1, 1], [1, 5], [1, 0]],
        [1, 3],
    )
    beliefs = necker.infer(read(tmp_path, GARDEN))
    assert beliefs.log_z == pytest.approx(np.log(joint.sum()))
    assert beliefs["sky"]["grey"] == pytest.approx(joint[1].sum() / joint.sum())
    assert beliefs["season"]["summer"] == pytest.approx(joint[:, 1].sum() / joint.sum())


def test_the_cube_has_two_readings_and_one_corner_decides():
    cube = necker.read(CUBE)
    np.testing.assert_allclose(necker.infer(cube).marginals, 0.5)
    readings = np.unique(necker.sample(cube, 50, temperature=0, rng=0).states, axis=0)
    assert readings.tolist() == [[0] * 4 + [1] * 4, [1] * 4 + [0] * 4]
    marginals = necker.infer(cube, given={"A_near": True}).marginals
    assert marginals[:4].min() > 0.9 > 0.1 > marginals[4:].max()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hose = 0.2", "hose = ", "not valid TOML.*line 5"),
        ("hose = 0.2", "hose = 20", r"in \[hypotheses\]: the prior of 'hose'"),
        ("hose = 0.2", 'hose = "0.2"', "the prior of 'hose'"),
        ("owl = []", "owl = [[1], [2]]", "distinct values"),
        ("[[link]]", "[[links]]", "unknown key 'links'"),
        ("[[link]]", "[link]", r"own heading \[\[link\]\]"),
        ("ratio = 0.5", "weight = 0.5", r"\[\[link\]\] number 1: unknown key 'weight'"),
        ("ratio = 0.5", "", "'ratio' is missing"),
        ("ratio = 0.5", "ratio = {a = 1}", "real numbers"),
        ('["hose", "owl"]', '["hose"]', "two names"),
        ('["hose", "owl"]', '["hose", "owls"]', "nearest are 'owl'"),
        ('["owl", "mouse"]', '["owl", "mice"]', "'mice' is not listed.*'mouse'"),
        ('of = "wet"', "of = {a = 1}", "a name or a list of names"),
        ("[20, 30]", "[20, -30]", r"has -30.0 at \[1, 1\]"),
        ("[20, 30]", "[20]", "real numbers"),
        ("if_true = 0.8", "", r"\[\[cue\]\] number 2: .*if_true and if_false"),
        ("shine = true", 'shine = "yes"', r"in \[given\]: .*False, True"),
        (GARDEN, "[hypotheses]", "no hypotheses"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=f"garden.txt: .*{message}"):
        read(tmp_path, GARDEN.replace(old, new))
