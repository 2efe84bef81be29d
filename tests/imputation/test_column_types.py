"""Columns as analysts have them: their types, and the equations between them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import necker
from necker import BoltzmannImputer
from necker.imputation.equations import find_equations

ROWS = 300
X, Y, Z = np.random.default_rng(0).normal(size=(3, ROWS))
BLANK = np.arange(ROWS) % 7 == 3
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta((100 * X).round(), "D")


def imputer(**settings):
    return BoltzmannImputer(**{"steps": 300, "random_state": 0, "threads": 1} | settings)


def beside_x(cells, name="y"):
    return pd.DataFrame({"x": X, name: pd.Series(cells).mask(BLANK)})


@pytest.mark.parametrize(
    "cells",
    [
        pd.cut(X, 3),
        pd.Categorical(DAYS.to_period("Y")),
        pd.Categorical(DAYS.to_period("Y").to_timestamp().tz_localize("Asia/Tokyo")),
        [(b"side", bool(x > 0)) for x in X],
        pd.array(2**60 + (10 * X).round().astype(int), "Int64"),
        DAYS - DAYS.min(),
        [Decimal(f"{x:.2f}") for x in X],
    ],
    ids=["intervals", "periods", "moments", "tuples", "huge", "durations", "decimals"],
)
def test_each_type_is_filled_in_kind_and_saved(cells, tmp_path):
    table, truth = beside_x(cells), pd.Series(cells)
    fitted = imputer().fit(table)
    filled = fitted.transform(table)
    assert filled.dtypes.equals(table.dtypes)
    assert set(map(type, filled["y"])) == set(map(type, truth))
    if "y" in fitted.categories_:
        assert (filled["y"] == truth)[BLANK].mean() > 0.85
    else:
        assert abs(filled["y"] - truth).max() <= (truth.max() - truth.min()) / 50
    fitted.save(tmp_path / "model")
    pd.testing.assert_frame_equal(necker.load(tmp_path / "model").transform(table), filled)


def test_a_few_names_or_notes_are_not_copied_to_other_rows():
    notes = ["call back", "call back", "moved", "angry", "paid twice", *[None] * 5]
    table = pd.DataFrame({"name": ["Ann", "Bo", "Cy", *[None] * 7], "note": notes, "x": X[:10]})
    with pytest.warns(UserWarning, match=r"'name' \(identifier\), 'note' \(text\)"):
        pd.testing.assert_frame_equal(imputer().fit_transform(table), table)


def test_columns_of_another_type_or_name_are_refused():
    table = pd.DataFrame({5: X, 7: (X > 0) * 1})
    fitted = imputer(steps=5).fit(table)
    for changed, message in [
        (table.astype({7: str}), "column 7 holds '1', but in fit it held such as 0"),
        (pd.DataFrame({5: DAYS, 7: 1}), "column 5 should hold numbers: got Timestamp"),
        (table.set_axis([5, 8], axis=1), "column 7 is missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted.transform(changed)


def test_a_guess_is_not_rounded_for_the_rows_beside_it():
    fitted = imputer().fit(beside_x(X + Y))
    rows = pd.DataFrame({"x": [0.4, 1.0], "y": pd.Series([None, 1], dtype=object)})
    assert fitted.transform(rows)["y"][0] == fitted.transform(rows[:1])["y"][0] != 0


def test_an_interrupted_fit_leaves_no_model():
    def interrupt(stage, share):
        raise KeyboardInterrupt

    fitted = imputer(steps=5).fit(beside_x(Y))
    with pytest.raises(KeyboardInterrupt):
        fitted.set_params(verbose=interrupt).fit(beside_x(Z))
    with pytest.raises(NotFittedError):
        fitted.transform(beside_x(Z))


def test_totals_and_rounded_conversions_are_worked_out(tmp_path):
    first, second, celsius = (50 * np.exp(X)).round(), (20 * abs(Y)).round(), 15 + 9 * Z
    truth = np.column_stack([first, second, first + second, celsius, (1.8 * celsius + 32).round(1)])
    blank = np.arange(ROWS)[:, None] % 9 == np.arange(5)
    table = np.where(blank, np.nan, truth)
    imputer().fit(table).save(tmp_path / "model")
    fitted = necker.load(tmp_path / "model")
    filled, (low, high) = fitted.transform(table), fitted.intervals(table)
    np.testing.assert_array_equal(filled[:, :3], truth[:, :3])
    np.testing.assert_allclose(filled, truth, atol=0.06)
    assert ((low <= truth) & (truth <= high))[:, 3:][blank[:, 3:]].mean() > 0.8
    assert (high - low).max() < 0.12
    np.testing.assert_array_equal(imputer().fit_copies(table, 1)[0][:, :3], truth[:, :3])
    assert fitted.transform([[1e6, 5, np.nan, np.nan, np.nan]])[0, 2] == 1_000_005
    assert np.isfinite(fitted.transform([[np.nan] * 5])).all()


def test_rows_that_break_an_equation_are_named():
    first, second = np.random.default_rng(0).integers(60, size=(2, 80))
    table = pd.DataFrame({"a": first, "b": second, "total": first + second}, dtype="UInt8")
    fitted = imputer(steps=5).fit(table)
    table.loc[3, "total"] = 200
    with pytest.warns(UserWarning, match=r"row 3 breaks .* \['a', 'b', 'total'\]"):
        fitted.transform(table)
    with pytest.raises(ValueError, match="column 'b' work out at -30 to -30, which UInt8 cannot"):
        fitted.transform(pd.DataFrame({"a": [50], "b": [None], "total": [20]}, dtype="UInt8"))


def test_no_equation_comes_of_noise_outliers_or_zeros():
    outlier, rare = 1e9 * (np.arange(ROWS) == 0), np.arange(ROWS) < 2
    assert len(find_equations(np.column_stack([X, Y, X - Y]))) == 3
    for columns in ([X, Y, X - Y + 0.1 * Z], [X + outlier, Y + outlier], [X * rare, Y * rare, Z]):
        assert not find_equations(np.column_stack(columns))
    assert not find_equations(np.random.default_rng(1).normal(size=(25, 60)))
