import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import necker
from necker import BoltzmannImputer
from necker.imputation.bins import Bins

ROWS = 1500


def mixed_table(rows=ROWS):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    return pd.DataFrame(
        {
            "x": x,
            "y": (2 * x + rng.normal(size=rows)).astype(np.float32),
            "count": pd.array((3 * x + rng.normal(size=rows)).round(), "Int32"),
            "sign": pd.array(x > 0, "boolean"),
            "size": pd.cut(x, [-9, -0.5, 0.5, 9], labels=["S", "M", "L"]),
            "side": pd.array(np.where(x > 1, "far", "near"), "string"),
            "thing": pd.array(np.where(x < -1, "a", "b"), object),
        },
        index=np.arange(rows)[::-1] // 2,
    ).astype({"thing": object})


def holes(table, share=0.2):
    return table.mask(np.random.default_rng(1).random(table.shape) < share)


@pytest.fixture(scope="module")
def imputer():
    return BoltzmannImputer(random_state=0, generative=True).fit(holes(mixed_table()))


def test_types_and_known_cells_are_kept(imputer):
    table = holes(mixed_table())
    before, filled = table.copy(), imputer.transform(table)
    assert filled.notna().all(axis=None)
    pd.testing.assert_frame_equal(filled.mask(table.isna().to_numpy()), before)
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(imputer.transform(table[70:75]), filled[70:75])
    report = imputer.report_
    assert report["kind"].tolist() == ["number"] * 3 + ["category"] * 4
    assert (report["error"] < 0.7 * report["baseline"]).all()


def test_guesses_and_intervals_are_near_the_true_conditional(imputer):
    truth = mixed_table()
    blank = truth.assign(y=np.nan)
    assert np.std(imputer.transform(blank)["y"] - 2 * truth["x"]) < 0.3
    for level in (0.5, 0.9):
        low, high = imputer.intervals(blank, level)
        covered = ((low["y"] <= truth["y"]) & (truth["y"] <= high["y"])).mean()
        assert covered == pytest.approx(level, abs=4 * np.sqrt(level * (1 - level) / ROWS))


def test_probabilities_add_up_and_new_categories_are_kept(imputer):
    table = mixed_table()[:100].assign(size=None, thing="new")
    with pytest.warns(UserWarning, match="'thing' holds 'new', which fit never saw"):
        shares, filled = imputer.probabilities(table, "size"), imputer.transform(table)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert shares.idxmax(axis=1).tolist() == filled["size"].tolist()
    assert (filled["thing"] == "new").all()
    with pytest.raises(ValueError, match="'x' is not a category"):
        imputer.probabilities(mixed_table(), "x")


def test_copies_keep_the_spread_that_best_guesses_lose():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    table = np.column_stack([x, np.where(np.arange(2000) % 2, np.nan, x + noise)])
    imputer = BoltzmannImputer(random_state=0)
    copies = imputer.fit_copies(table, 3)
    for copy in copies:
        np.testing.assert_array_equal(copy[::2], table[::2])
        assert np.std(copy[1::2, 1] - x[1::2]) == pytest.approx(1, abs=0.15)
    assert (copies[0][1::2, 1] != copies[1][1::2, 1]).all()
    assert np.std(imputer.transform(table)[1::2, 1] - x[1::2]) < 0.3


def test_hidden_units_catch_what_no_pair_of_columns_shows():
    first, second = np.random.default_rng(0).integers(2, size=(2, 600))
    table = np.column_stack([first, second, first ^ second]).astype(float)
    holed = np.where([0, 0, 1] * (np.arange(600) < 200)[:, None], np.nan, table)
    for hidden, wrong in ((24, 0), (0, 100)):
        filled = BoltzmannImputer(hidden=hidden, random_state=0).fit_transform(holed)
        assert (filled != table).sum() == pytest.approx(wrong, rel=0.6)


def test_new_rows_resemble_the_table(imputer):
    drawn, truth = imputer.sample(2000, random_state=0), mixed_table()
    assert drawn["x"].corr(drawn["y"]) == pytest.approx(truth["x"].corr(truth["y"]), abs=0.05)
    assert drawn["y"].std() == pytest.approx(truth["y"].std(), rel=0.1)
    assert (drawn["side"] == "far").mean() == pytest.approx((truth["x"] > 1).mean(), abs=0.04)
    assert (drawn["count"] % 1 == 0).all()
    with pytest.raises(ValueError, match="generative=True"):
        BoltzmannImputer(steps=1).fit(truth).sample()


def test_a_model_file_gives_the_same_answers(imputer, tmp_path):
    imputer.save(tmp_path / "m")
    imputer.plot(tmp_path / "m.svg")
    loaded, table = necker.load(tmp_path / "m"), holes(mixed_table())[:100]
    pd.testing.assert_frame_equal(loaded.transform(table), imputer.transform(table))
    pd.testing.assert_frame_equal(loaded.sample(5), imputer.sample(5))
    pd.testing.assert_frame_equal(loaded.report_, imputer.report_)


def test_threads_do_not_change_the_result():
    table = holes(mixed_table(200))
    one, two = (BoltzmannImputer(steps=300, random_state=0, threads=k) for k in (1, 2))
    pd.testing.assert_frame_equal(one.fit_transform(table), two.fit_transform(table))


def test_columns_that_cannot_be_filled_are_passed_through_and_reported():
    count = np.arange(60)
    table = pd.DataFrame(
        {
            "PatientID": 1000 + 7 * count,
            "note": [None, *(f"seen {k // 2 * 2 if k < 9 else k}" for k in count[1:])],
            "day": pd.date_range("2020-01-01", periods=60),
            "void": np.nan,
            "same": [np.nan] + [4.5] * 59,
            "code": [np.nan, *(count[1:] % 3 * 10)],
            "mine": np.where(count % 2, np.nan, 1.0),
        }
    )
    imputer = BoltzmannImputer(["code"], ignore="mine", steps=50)
    with pytest.warns(UserWarning, match=r"'note' \(text\), 'void' \(empty\)$"):
        filled = imputer.fit_transform(table)
    kinds = ["identifier", "text", "date", "empty", "number", "category", "ignored"]
    assert imputer.report_["kind"].tolist() == kinds
    assert filled.loc[0, "same"] == 4.5 and filled.loc[0, "code"] in (0, 10, 20)
    kept = ["PatientID", "note", "day", "void", "mine"]
    pd.testing.assert_frame_equal(filled[kept], table[kept])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.DataFrame({"a": [1, np.inf]}), {}, "column 'a' holds inf in row 1"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "two columns are called 'a'"),
        (pd.DataFrame({"age": [1]}), {"categorical": ["Age"]}, "no column; the nearest are 'age'"),
        (pd.DataFrame({"a": []}), {}, "needs a row"),
        (np.zeros((3, 2001)), {}, "limit of 2,000"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        BoltzmannImputer(**options).fit(table)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.floats(-1e100, 1e100) | st.integers(0, 3).map(float), min_size=1, max_size=300))
def test_every_number_lies_in_its_bin(numbers):
    numbers = np.array(numbers)
    scale = Bins.of(numbers)
    bins = scale.locate(numbers)
    assert len(scale.lows) <= 64
    assert ((scale.lows[bins] <= numbers) & (numbers <= scale.highs[bins])).all()


def test_it_fits_in_with_scikit_learn():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check_estimator(BoltzmannImputer(steps=5, threads=1))
    table = mixed_table(300)
    steps = make_pipeline(BoltzmannImputer(steps=200, random_state=0), LinearRegression())
    search = GridSearchCV(steps, {"boltzmannimputer__penalty": [1, 1000]}, cv=2)
    search.fit(holes(table[["y", "count"]].astype(float), 0.3), table["x"])
    assert search.best_params_ == {"boltzmannimputer__penalty": 1}


def test_sparse_and_unsigned_columns_are_filled():
    large = pd.array([2**63 + 4096 * (k % 4) for k in range(39)] + [None], "UInt64")
    table = pd.DataFrame({"u": large, "s": pd.arrays.SparseArray([np.nan] + [0.5, 1, 4] * 13)})
    filled = BoltzmannImputer(steps=10, threads=1).fit_transform(table)
    assert (filled.dtypes == table.dtypes).all() and not filled.isna().to_numpy().any()
    assert filled[1:-1].equals(table[1:-1]) and filled["u"][39] >= 2**63


def test_columns_whose_names_are_not_strings_keep_their_order(tmp_path):
    table = pd.DataFrame({("a", 1): [0.5, 1, 4] * 9, ("a", 2): [7.5, 9, np.nan] * 9})
    BoltzmannImputer(steps=10, threads=1).fit(table).save(tmp_path / "model")
    imputer = necker.load(tmp_path / "model")
    assert list(imputer.report_.index) == list(table)
    with pytest.raises(ValueError, match="same order"):
        imputer.transform(table.iloc[:, ::-1])
