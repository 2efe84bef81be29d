"""Neighbouring rows help where they can, and only where they are allowed to."""

import numpy as np
import pandas as pd
import pytest

import necker


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def panel(rng):
    """Ten countries for 60 years, a year at a time; each has its own random walk."""
    walks = rng.normal(size=(60, 10)).cumsum(axis=0).ravel()
    year, country = np.divmod(np.arange(600), 10)
    table = pd.DataFrame({"year": 1960 + year, "country": np.array(list("abcdefghij"))[country]})
    return table.assign(level=walks), rng.random(600) < 0.15


@pytest.mark.parametrize("shuffled", [False, True])
def test_fill_follows_the_rows_or_their_dates(tmp_path, seed, shuffled):
    table = pd.DataFrame(
        {"date": pd.date_range("2020", periods=100), "meter": np.arange(1e3, 2e3, 10)}
    )
    table.loc[[2, 97], "meter"] = np.nan
    rows = np.random.default_rng(seed).permutation(100) if shuffled else np.arange(100)
    table.loc[rows].to_csv(tmp_path / "in.csv", index=False)
    necker.fill(tmp_path / "in.csv", tmp_path / "out.csv", random_state=seed, threads=1)
    filled = pd.read_csv(tmp_path / "out.csv").set_index(rows)
    assert filled["meter"][[2, 97]].tolist() == [1020, 1970]


def test_fill_can_be_told_to_leave_the_order_unused(tmp_path):
    (tmp_path / "in.csv").write_text(
        "a\n" + "\n".join(f"{k / 2}" if k != 2 else "?" for k in range(99))
    )
    for order, low, high in ((True, 1, 1), (False, 20, 30)):
        necker.fill(tmp_path / "in.csv", tmp_path / "out.csv", order=order, threads=1)
        assert low <= pd.read_csv(tmp_path / "out.csv")["a"][2] <= high


def test_the_estimator_needs_to_be_told(imputer, seed, tmp_path):
    rng = np.random.default_rng(seed)
    truth, blank = panel(rng)
    table = truth.assign(level=truth.level.mask(blank))
    linear = table.groupby("country")["level"].transform(
        lambda x: x.interpolate(limit_direction="both")
    )
    table = table.sample(frac=1, random_state=seed)
    alone = imputer.fit_transform(table)
    pd.testing.assert_frame_equal(imputer.transform(table[::9]), alone[::9])
    imputer.set_params(order="year").fit(table).save(tmp_path / "model")
    ordered = necker.load(tmp_path / "model").transform(table)
    errors = [rms((x - truth.level)[blank]) for x in (ordered.level, linear, alone.level)]
    assert errors[0] < 1.2 * errors[1] < errors[2]
    assert 1 / 1.5 < imputer.report_["error"]["level"] / errors[0] < 1.5


def test_intervals_and_copies_narrow_with_the_neighbours(imputer, seed):
    truth, blank = panel(np.random.default_rng(seed))
    table = truth.assign(level=truth.level.mask(blank))
    (copy,) = imputer.set_params(order=True).fit_copies(table, 1)
    low, high = (end.level for end in imputer.intervals(table, 0.9))
    assert truth.level.between(low, high)[blank].mean() > 0.75
    # Between its two neighbours, a walk has a deviation of 0.71.
    assert 1.5 < (high - low)[blank].median() < 3.3
    assert 0.45 < rms((copy.level - imputer.transform(table).level)[blank]) < 1.2


def test_a_long_gap_is_left_to_the_other_columns(imputer, seed):
    rng = np.random.default_rng(seed)
    level = np.sin(np.arange(1000) / 15) + rng.normal(0, 0.02, 1000)
    gap, single = abs(np.arange(1000) - 500) < 70, np.arange(1000) % 20 == 7
    table = np.column_stack(
        [level + rng.normal(0, 0.3, 1000), np.where(gap | single, np.nan, level)]
    )
    errors = imputer.set_params(order=True).fit_transform(table)[:, 1] - level
    assert rms(errors[gap]) < 0.45  # a line across the gap gives at least 0.7
    assert rms(errors[single & ~gap]) < 0.05


def test_categories_that_come_in_runs_are_continued(imputer, seed):
    rng = np.random.default_rng(seed)
    truth = pd.DataFrame({"shift": rng.choice(list("abcd"), 30).repeat(20)})
    blank = rng.random((600, 1)) < 0.15
    filled = imputer.set_params(order=True).fit_transform(truth.mask(blank))
    assert (filled == truth).to_numpy()[blank].mean() > 0.85


def test_rows_in_no_order_are_filled_as_without_it(imputer, seed):
    x, noise = np.random.default_rng(seed).normal(size=(2, 500))
    table = np.column_stack([x, np.where(np.arange(500) % 9, x + noise, np.nan)])
    alone = imputer.fit_transform(table)
    np.testing.assert_array_equal(imputer.set_params(order=True).fit_transform(table), alone)


@pytest.mark.parametrize(("order", "message"), [("day", "cannot order"), ("dai", "no column")])
def test_a_column_that_cannot_order_is_named(imputer, order, message):
    with pytest.raises(ValueError, match=message):
        imputer.set_params(order=order).fit(
            pd.DataFrame({"day": ["5/3/24", "6/3/24"], "x": [1, 2]})
        )


def test_a_shuffled_panel_is_followed_along_its_years(imputer, seed):
    truth, blank = panel(np.random.default_rng(seed))
    table = truth.assign(level=truth.level.mask(blank))
    linear = table.groupby("country")["level"].transform(
        lambda x: x.interpolate(limit_direction="both")
    )
    filled = imputer.set_params(order=True).fit_transform(table.sample(frac=1, random_state=seed))
    assert rms((filled.level - truth.level)[blank]) < 1.2 * rms((linear - truth.level)[blank])


def test_a_trend_that_has_turned_is_not_continued(imputer, seed):
    rises = np.random.default_rng(seed).normal(1, 0.3, 200)
    level = np.where(np.arange(200) < 190, rises, -rises).cumsum()
    table = pd.DataFrame({"level": level}).mask(np.arange(200)[:, None] >= 197)
    filled = imputer.set_params(order=True).fit_transform(table)
    # The trend would add 1 for each row.
    np.testing.assert_allclose(filled.level[197:], level[196], atol=0.3)
