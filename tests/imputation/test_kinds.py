"""A column's kind follows from its content, and its extremes spoil no other row."""

import numpy as np
import pandas as pd
import pytest

import necker

ROWS = 300
BLANK = np.arange(ROWS) % 7 == 3
pytestmark = pytest.mark.filterwarnings("ignore:passed through", "ignore:.*far outside")


def beside(x, cells):
    return pd.DataFrame({"x": x, "y": pd.Series(cells).mask(BLANK)})


@pytest.mark.parametrize("spelling", ["%Y%m%d", "%d%m%Y", "%Y%m", "%y%m%d", "%H%M", "%H%M%S"])
def test_dates_and_times_in_digits_get_values_that_exist(imputer, seed, spelling):
    rng = np.random.default_rng(seed)
    x = rng.random(ROWS)
    moments = pd.Timestamp("2021-01-01") + pd.to_timedelta(1000 * x, "D")
    table = beside(x + rng.normal(0, 0.1, ROWS), moments.strftime(spelling).astype(float))
    filled = [*imputer.fit_copies(table, 1), imputer.transform(table), *imputer.intervals(table)]
    for each in filled:
        assert set(each["y"]) == set(table["y"].dropna())


@pytest.mark.parametrize("related", [False, True])
def test_codes_are_never_averaged(imputer, seed, related):
    rng = np.random.default_rng(seed)
    kinds, codes = rng.integers(5, size=ROWS), np.array([1010, 2040, 3300, 7125, 9001])
    table = beside(related * kinds + rng.normal(size=ROWS), codes[kinds])
    assert set(imputer.fit_transform(table)["y"]) == set(codes)


def test_the_other_columns_choose_between_number_and_category(imputer, seed):
    rng = np.random.default_rng(seed)
    steps, noise = rng.integers(20, size=ROWS), rng.normal(0, 0.2, ROWS)
    for x, kind in ((steps % 2, "category"), (steps / 10, "number"), (0, "number")):
        assert imputer.fit(beside(x + noise, steps)).report_["kind"]["y"] == kind


def test_names_say_nothing(imputer, seed):
    rng = np.random.default_rng(seed)
    columns = {
        "age": np.arange(ROWS),
        "price": rng.integers(10**9, 10**10, ROWS),
        "weight": 5000 + rng.permutation(ROWS),
        "store_id": rng.poisson(30, ROWS),
    }
    report = imputer.fit(pd.DataFrame(columns)).report_
    assert report["kind"].tolist() == ["identifier"] * 3 + ["number"]


def test_long_or_counting_numbers_are_measures_if_they_predict(imputer, seed):
    x = np.arange(ROWS) + np.random.default_rng(seed).normal(0, 9, ROWS)
    for cells in (np.arange(ROWS), (2e9 + 1e7 * x).round()):
        assert imputer.fit(beside(x, cells)).report_["kind"]["y"] == "number"


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["x"] * 8, "ticks"),
        (["yes"] * 50, "ticks"),
        ([1] * 40, "ticks"),
        ([True] * 8, "ticks"),
        (["x", "x", "x", "y", "y"], "sparse"),
        ([3.5, 8.1, 20.2], "sparse"),
    ],
)
def test_ticks_and_nearly_empty_columns_are_not_copied_down(imputer, cells, kind):
    table = pd.DataFrame({"x": np.arange(60) % 7 / 2, "y": pd.Series(cells).reindex(range(60))})
    pd.testing.assert_frame_equal(imputer.fit_transform(table), table)
    assert imputer.report_["kind"]["y"] == kind


def test_a_file_keeps_its_ticks(tmp_path):
    text = "age,smoker\n" + "".join(f"{20 + k % 9},{'x' * (k % 8 == 0)}\n" for k in range(60))
    (tmp_path / "in.csv").write_text(text)
    necker.fill(tmp_path / "in.csv", tmp_path / "out.csv", threads=1)
    assert (tmp_path / "out.csv").read_text() == text


@pytest.mark.parametrize("wild", [[99_999_999], [-5e6, 7e5, 8e6, 1e12]])
def test_outliers_spoil_no_other_row_nor_the_report(imputer, seed, wild):
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 70, 1000)
    income, blank = (1000 * age + rng.normal(0, 2000, 1000)).round(), np.arange(1000) >= 800
    table = pd.DataFrame({"age": age, "income": np.where(blank, np.nan, income)})
    table.loc[: len(wild) - 1, "income"] = wild
    (copy,), filled = imputer.fit_copies(table, 1), imputer.transform(table)
    assert copy["income"][blank].between(0, 100_000).all()
    error = np.sqrt(np.mean((filled["income"] - income)[blank] ** 2))
    assert error < 3000
    assert 1 / 1.5 < imputer.report_["error"]["income"] / error < 1.5


def test_a_long_tail_does_not_lift_ordinary_rows(imputer, seed):
    x, noise = np.random.default_rng(seed).normal(size=(2, 1000))
    blank = np.arange(1000) >= 800
    table = np.column_stack([x, np.where(blank, np.nan, np.exp(2 * x + 0.4 * noise))])
    ratios = imputer.set_params(steps=None).fit_transform(table)[:, 1] / np.exp(2 * x + 0.08)
    assert 0.8 < np.median(ratios[blank]) < 1.25
    assert ratios[blank & (abs(x) < 1.5)].max() < 4


def test_the_report_is_about_the_real_blanks(imputer, seed):
    x, noise = np.random.default_rng(seed).normal(size=(2, 1500))
    table = np.column_stack([x, x + 0.3 * noise])
    table[:200] = np.nan  # hidden cells have a known partner, and these have none
    assert imputer.fit(table).report_["error"].tolist() == pytest.approx(
        [1, 1], rel=0.5
    )  # and not 0.3


def test_hundreds_of_categories_each_keep_their_effect(imputer, seed):
    rng = np.random.default_rng(seed)
    shop = rng.integers(150, size=3000)
    effects, blank = rng.normal(size=150)[shop], np.arange(3000) < 300
    sales = np.where(blank, np.nan, effects + rng.normal(0, 0.3, 3000))
    filled = imputer.fit_transform(pd.DataFrame({"shop": pd.Categorical(shop), "sales": sales}))
    assert np.std((filled["sales"] - effects)[blank]) < 0.25  # the mean would give 1


@pytest.mark.parametrize("spelling", ["%Y.%m", "%H.%M", None])
def test_times_and_codes_with_a_point_get_values_that_exist(imputer, seed, spelling):
    rng = np.random.default_rng(seed)
    x, cells = rng.random(ROWS), rng.choice([250, 272.4, 311, 401.9, 530.81], ROWS)
    if spelling:
        moments = pd.Timestamp("2021-01-01") + pd.to_timedelta(1400 * x, "D")
        cells = moments.strftime(spelling).astype(float)
    table = beside(x + rng.normal(0, 0.2, ROWS), cells)
    for each in (*imputer.fit_copies(table, 1), imputer.transform(table)):
        assert set(each["y"]) == set(table["y"].dropna())


@pytest.mark.parametrize(
    ("marks", "kind"),
    [
        (["x", "X", "x "] * 20, "ticks"),
        (["x"] * 58 + ["yes", "✓"], "ticks"),
        (["no"] * 56 + ["yes"] * 4, "category"),
    ],
)
def test_ticks_may_be_spelled_in_several_ways(imputer, marks, kind):
    table = pd.DataFrame({"x": np.arange(ROWS) % 7, "y": pd.Series(marks).reindex(range(ROWS))})
    assert imputer.fit_transform(table)["y"].count() == (60 if kind == "ticks" else ROWS)
    assert imputer.report_["kind"]["y"] == kind
