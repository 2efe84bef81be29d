"""What holds in every known row holds in filled rows, in copies and in new rows."""

import numpy as np
import pandas as pd
import pytest

import necker
from necker.imputation.column_types import Column
from necker.imputation.rule_search import find_rules

ROWS = 400
STATES = {"Chicago": "IL", "Austin": "TX", "Dallas": "TX", "Houston": "TX"}


def cities(rng):
    city = pd.Series(rng.choice(list(STATES), ROWS, p=[0.37, 0.21, 0.21, 0.21]))
    table = pd.DataFrame({"city": city, "state": city.map(STATES)})
    return table, lambda t: t.city.map(STATES) == t.state


def one_hot(rng):
    table = pd.DataFrame(np.eye(5)[rng.choice(5, ROWS, p=[0.3, 0.25, 0.2, 0.15, 0.1])])
    return table.add_prefix("is_"), lambda t: t.filter(like="is_").sum(axis=1) == 1


def stays(rng):
    start = rng.integers(0, 60, ROWS)
    table = pd.DataFrame({"start": start, "end": start + rng.integers(1, 9, ROWS)})
    return table, lambda t: t.end > t.start


def parts(rng):
    table = pd.DataFrame(rng.gamma(2, 10, (ROWS, 3)).round(1), columns=list("abc"))
    table["total"] = table.sum(axis=1).round(1)
    return table, lambda t: np.isclose(t.a + t.b + t.c, t.total) & (t.a >= 0)


def orders(rng):
    table = pd.DataFrame({"units": rng.integers(0, 9, ROWS), "price": rng.uniform(1, 30, ROWS)})
    table["cost"] = table.units * table.price
    return table, lambda t: np.isclose(t.units * t.price, t.cost) & (t.units % 1 == 0)


def catalogue(rng):
    prices = {"pen": 1.5, "ink": 4.25, "pad": 2.2, "box": 6.4}
    item = pd.Series(rng.choice(list(prices), ROWS))
    table = pd.DataFrame({"item": item, "price": item.map(prices), "n": rng.integers(1, 9, ROWS)})
    table["cost"] = (table.price * table.n).round(2)
    return table, lambda t: np.isclose(t.price * t.n, t.cost) & (t["item"].map(prices) == t.price)


def smokers(rng):
    smokes = rng.random(ROWS) < 0.5
    table = pd.DataFrame({"smokes": np.where(smokes, "yes", "no")})
    table["daily"] = smokes * rng.integers(1, 30, ROWS)
    return table, lambda t: (t.smokes == "yes") | (t.daily == 0)


@pytest.mark.parametrize("make", [cities, one_hot, stays, parts, orders, catalogue, smokers])
def test_a_rule_holds_in_every_kind_of_row(imputer, seed, make, tmp_path):
    rng = np.random.default_rng(seed)
    truth, holds = make(rng)
    table = truth.mask(rng.random(truth.shape) < 0.25).assign(noise=rng.normal(size=ROWS))
    (copy,) = imputer.set_params(generative=True, steps=100).fit_copies(table, 1)
    imputer.save(tmp_path / "model")
    loaded = necker.load(tmp_path / "model")
    filled, new = loaded.transform(table), loaded.sample(300).dropna()
    for rows in (filled, copy, new):
        assert holds(rows).all()
    assert len(new) > 200
    pd.testing.assert_frame_equal(filled.mask(table.isna()), table)
    pd.testing.assert_frame_equal(imputer.transform(table[50:90]), filled[50:90])
    # The control: columns that are filled apart break the rule.
    assert not holds(filled.apply(rng.permutation)).all()


def test_probabilities_and_intervals_obey_the_rules(imputer, seed):
    rng = np.random.default_rng(seed)
    table = cities(rng)[0].join(stays(rng)[0])
    imputer.fit(table)
    assert (
        imputer.probabilities(table.assign(city=None), "city").Chicago == (table.state == "IL")
    ).all()
    assert (imputer.intervals(table.assign(end=np.nan), 0.999)[0].end > table.start).all()


def test_an_ordering_leads_to_no_new_sign(imputer, seed):
    rng = np.random.default_rng(seed)
    part = rng.uniform(1, 100, ROWS)
    imputer.fit(pd.DataFrame({"part": part, "whole": part + rng.uniform(20, 30, ROWS)}))
    filled = imputer.transform(pd.DataFrame({"part": [np.nan], "whole": [5.0]}))
    assert 0 < filled["part"][0] < 5


def test_an_unseen_key_fixes_nothing(imputer, seed):
    imputer.fit(cities(np.random.default_rng(seed))[0])
    with pytest.warns(UserWarning, match="never saw"):
        shares = imputer.probabilities(pd.DataFrame({"city": ["Paris"], "state": [None]}), "state")
    assert (shares > 0.01).all(axis=None)


def test_chance_gives_no_rules():
    found = 0
    for seed in range(50):
        rng = np.random.default_rng(seed)
        size = (rng.choice([8, 15, 40]), 4)
        numbers = rng.normal(size=size) + 2 * np.arange(4)
        cells = np.hstack([numbers, rng.random(size) < 0.15, rng.integers(8, size=size)])
        columns = [Column.of(j, x, j >= 4) for j, x in enumerate(cells.T)]
        codes = np.column_stack(list(map(Column.floats, columns, cells.T)))
        found += bool(find_rules(columns, codes, ()))
    assert found <= 1  # each table has a chance of about 1 in 1,000


@pytest.mark.parametrize("kept", [["name", "salary"], ["name"], ["salary"]])
def test_new_rows_are_no_real_persons(imputer, seed, kept):
    rng = np.random.default_rng(seed)
    people = {
        "name": [f"Person {k}" for k in range(40)],
        "salary": rng.integers(30_000, 200_000, 40),
        "diagnosis": rng.choice(["none", "asthma", "diabetes"], 40),
    }
    table = pd.DataFrame(people)[[*kept, "diagnosis"]].loc[np.arange(240) // 6]
    table = table.assign(month=np.arange(240) % 6)
    new = imputer.set_params(generative=True).fit(table).sample(1000)
    assert not set(map(tuple, new.to_numpy())) & set(map(tuple, table.to_numpy()))
    assert new[["diagnosis", "month"]].notna().all(axis=None)
    if len(kept) == 2:
        assert new["salary"].mean() == pytest.approx(table["salary"].mean(), rel=0.1)
