import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array, random_array
from scipy.special import expit, logsumexp, softmax
from scipy.stats import chisquare
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import necker
from necker import BoltzmannMachine, Network, store
from necker.learning import binary, free_energy, likelihood, minibatches
from necker.learning.exact import misfit

STATES = np.array(list(product([0, 1], repeat=6)))
PARITY = np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]])


def random_network(size, seed, spread=1.0):
    rng = np.random.default_rng(seed)
    half = np.tril(rng.normal(0, spread, (size, size)), -1)
    return Network(half + half.T, -(half + half.T).sum(axis=1) / 2)


TRUE = random_network(6, 0, 1.3)
SHARES = softmax(-TRUE.energy(STATES))
DATA = STATES[np.random.default_rng(0).choice(64, 4000, p=SHARES)]


def divergence(machine):
    return SHARES @ (np.log(SHARES) - machine.score_samples(STATES))


def fitted(table=DATA, **settings):
    return BoltzmannMachine(**{"hidden": 4, "steps": 3000, "random_state": 0} | settings).fit(table)


@pytest.fixture
def annealing_only(monkeypatch):
    monkeypatch.setattr(likelihood, "_MOST_ENTRIES", 1)
    monkeypatch.setattr(free_energy, "_MOST_CELLS", 0)
    monkeypatch.setattr(likelihood, "_MOST_ENUMERATED", 0)


@pytest.mark.parametrize(
    ("hidden", "links", "count"),
    [
        (0, "auto", 15),
        (16, "layers", 96),
        (4, "visible", 39),
        (8, "hidden", 76),
        ((12, 3), "layers", 108),
        ((2, 2), "all", 45),
    ],
)
def test_every_graph_learns_a_normalised_model(hidden, links, count):
    machine = fitted(hidden=hidden, links=links, steps=5000, learning_rate=0.03)
    assert machine.network_.graph.links == count
    assert machine.log_z_.exact
    assert logsumexp(machine.score_samples(STATES)) == pytest.approx(0, abs=1e-4)
    assert (
        divergence(machine) < 0.03 < 0.3 < divergence(fitted(hidden=hidden, links=links, steps=0))
    )
    assert machine.learning_curve_[-1, 0] == machine.n_steps_ == 5000


def test_a_mask_gives_just_its_links_and_scores_are_the_networks():
    mask = np.eye(8, k=1, dtype=bool) | np.eye(8, k=-1, dtype=bool)
    machine = fitted(hidden=2, links=mask)
    np.testing.assert_array_equal(machine.network_.weights.toarray() != 0, mask)
    assert divergence(machine) == pytest.approx(
        misfit(machine.network_, STATES, SHARES).value, 1e-4
    )
    with pytest.raises(ValueError, match="symmetric"):
        fitted(hidden=2, links=np.triu(mask))


@pytest.mark.parametrize("page", [minibatches.PAGE_CELLS, 100])
def test_rows_with_blanks_teach_the_whole_distribution(page, monkeypatch):
    monkeypatch.setattr(minibatches, "PAGE_CELLS", page)
    holed = np.where(np.random.default_rng(1).random(DATA.shape) < 0.3, np.nan, DATA)
    holed[DATA[:, 0] == 1, 5] = np.where(
        np.arange(DATA[:, 0].sum()) % 3, np.nan, DATA[DATA[:, 0] == 1, 5]
    )
    machine = fitted(holed)
    assert divergence(machine) < 0.03 < divergence(fitted(np.nan_to_num(holed)))
    part = machine.score_samples([[1, 0, np.nan, np.nan, 1, 1], [np.nan] * 6])
    agreeing = STATES[(STATES[:, [0, 1, 4, 5]] == [1, 0, 1, 1]).all(axis=1)]
    np.testing.assert_allclose(part, [logsumexp(machine.score_samples(agreeing)), 0])


def test_a_seed_repeats_a_fit_from_dense_sparse_shuffled_or_counted_rows():
    expected, (kinds, counts) = (
        fitted().network_.biases,
        np.unique(DATA, axis=0, return_counts=True),
    )
    counted = BoltzmannMachine(4, steps=3000, random_state=0).fit(kinds, sample_weight=counts)
    for machine in (fitted(csr_array(DATA)), fitted(DATA[::-1].astype(bool)), counted):
        np.testing.assert_array_equal(machine.network_.biases, expected)
    assert (fitted(random_state=1).network_.biases != expected).all()
    noisy = fitted(noise=0.3)
    assert (noisy.network_.biases != expected).all() and divergence(noisy) < 0.05


def test_wide_sparse_rows_get_a_restricted_machine():
    table = random_array((300, 5000), density=0.01, rng=0, format="csr") != 0
    machine = fitted(table, steps=20)
    assert machine.network_.graph.links == 5000 * 4
    assert machine.transform(table).shape == (300, 4)


@pytest.mark.parametrize(("hidden", "method"), [(0, "fit"), ((0, 0), "partial_fit")])
def test_wide_rows_are_linked_where_no_hidden_unit_joins_them(hidden, method):
    table = np.random.default_rng(0).integers(2, size=(400, 1001))
    table[:, 1] = table[:, 0]
    machine = getattr(BoltzmannMachine(hidden, steps=50, random_state=0), method)(table)
    assert machine.network_.graph.links == 1001 * 1000 // 2
    assert machine.network_.weights[[0]].toarray().argmax() == 1


def test_one_hot_codes_are_found_among_any_number_of_linked_columns():
    codes = np.random.default_rng(0).integers(4, size=(300, 260))
    table = np.eye(4, dtype=np.int8)[codes].reshape(300, 1040)
    one_hot_sets = binary.architecture_for(
        minibatches.TrainingSet.of(table, None), [0], "auto"
    ).one_hot_sets
    assert one_hot_sets == np.arange(1040).reshape(260, 4).tolist()


def test_more_columns_than_can_be_linked_are_refused_with_advice_that_works():
    table = random_array((20, 10_001), density=0.01, rng=0, format="csr") != 0
    with pytest.raises(ValueError, match=r"limit of 50,000,000; .* links='layers' with one small"):
        fitted(table, hidden=0)
    assert fitted(table, hidden=2, links="layers", steps=2).network_.graph.links == 20_002


@pytest.mark.parametrize("hidden", [(0, 4, 3), (4, 0, 3), (4, 3, 0)])
def test_an_empty_layer_does_not_cut_the_stack(hidden):
    assert fitted(hidden=hidden, links="layers", steps=5).network_.graph.links == 6 * 4 + 4 * 3


@pytest.mark.parametrize("links", ["layers", "hidden"])
def test_settings_that_link_nothing_give_a_warning(links):
    with pytest.warns(UserWarning, match="links nothing"):
        assert fitted(hidden=0, links=links, steps=5).network_.graph.links == 0


def test_partial_fit_learns_from_a_stream_and_goes_on_after_loading(tmp_path):
    machine = BoltzmannMachine(4, random_state=0)
    early = divergence(machine.partial_fit(DATA[:100]))
    machine.save(tmp_path / "m")
    machine = necker.load(tmp_path / "m")
    for batch in np.split(np.tile(DATA, (10, 1)), 100):
        machine.partial_fit(batch)
    assert divergence(machine) < 0.04 < early


def test_annealing_agrees_with_exact_answers(annealing_only):
    net = random_network(16, 1, 0.8)
    machine, row = BoltzmannMachine.from_network(net, 6, random_state=0), [1, 0, 1, 1, 0, np.nan]
    whole, given = necker.infer(net), necker.infer(net, given=dict(enumerate(row[:5])))
    bracket = machine.log_z_
    assert not bracket.exact and bracket.low < whole.log_z < bracket.high < bracket.low + 0.2
    assert machine.score([row]) == pytest.approx(given.log_z - whole.log_z, abs=0.15)
    np.testing.assert_allclose(machine.transform([row])[0], given.marginals[6:], atol=0.1)


@pytest.mark.parametrize("way", ["counted", "eliminated", "annealed"])
def test_samples_follow_the_machine(way, request, monkeypatch):
    if way == "annealed":
        request.getfixturevalue("annealing_only")
    if way == "eliminated":
        monkeypatch.setattr(likelihood, "_MOST_ENUMERATED", 0)
    drawn = BoltzmannMachine.from_network(TRUE).sample(20_000, random_state=0)
    counts = np.bincount(drawn @ 2 ** np.arange(5, -1, -1), minlength=64)
    assert chisquare(counts, SHARES * 20_000).pvalue > 1e-4
    assert chisquare(counts, softmax(0.9 * np.log(SHARES)) * 20_000).pvalue < 1e-12


@pytest.mark.filterwarnings("ignore:log Z is known only")
@pytest.mark.parametrize("streamed", [False, True])
def test_wells_that_chains_cannot_leave_get_their_right_weights(streamed, monkeypatch):
    rng, shares = np.random.default_rng(0), np.array([0.5, 0.3, 0.15, 0.05])
    kinds = np.eye(3)[rng.integers(3, size=(4, 8))].reshape(4, 24)

    def shortfall():
        machine = BoltzmannMachine(8, steps=12_000, random_state=0)
        for _ in range(200 * streamed):
            machine.partial_fit(kinds[rng.choice(4, 300, p=shares)])
        if not streamed:
            machine.fit(kinds, sample_weight=(shares * 5000).round())
        return shares @ (np.log(shares) - machine.score_samples(kinds))

    assert shortfall() < 0.5
    monkeypatch.setattr("necker.learning.training.are_trapped", lambda *_: False)
    assert shortfall() > 1


def test_grey_values_are_chances_of_a_1():
    grey = np.array([[0.9, 0.8, 0.0], [0.1, 0.3, np.nan]])
    corners = np.array(list(product([0, 1], repeat=2)))
    shares = np.where(corners[:, None], grey[:, :2], 1 - grey[:, :2]).prod(axis=2).mean(axis=1)
    for table in (np.tile(grey, (2000, 1)), csr_array(np.tile(grey, (2000, 1)))):
        machine = fitted(table)
        scores = machine.score_samples(np.column_stack([corners, np.full(4, np.nan)]))
        np.testing.assert_allclose(np.exp(scores), shares, atol=0.02)
    np.testing.assert_allclose(machine.complete(grey), np.nan_to_num(grey), atol=1e-7)
    gaps = grey[0] @ machine.components_.T + machine.network_.biases[3:]
    np.testing.assert_allclose(machine.transform(grey)[0], expit(gaps), atol=1e-6)


def test_grey_rows_are_drawn_where_units_are_sampled(annealing_only):
    machine = BoltzmannMachine.from_network(random_network(9, 1, 0.5), 3, random_state=0)
    grey, ends = [[1, 0.5, 0]], [[1, 0, 0], [1, 1, 0]]
    assert machine.score(grey) == pytest.approx(machine.score(ends), abs=0.3)
    low, high = np.sort(machine.transform(ends), axis=0)
    assert (abs(machine.transform(grey) - (low + high) / 2) < (high - low) / 2 + 0.03).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_features_of_grey_digits_classify_as_well_as_those_of_scikit_learn():
    pixels, labels = load_digits(return_X_y=True)

    def accuracy(features):
        steps = make_pipeline(features, LogisticRegression(max_iter=50))
        steps.fit(pixels[:1200] / 16, labels[:1200])
        return steps.score(pixels[1200:] / 16, labels[1200:])

    theirs = accuracy(BernoulliRBM(100, learning_rate=0.06, n_iter=20, random_state=0))
    assert accuracy(BoltzmannMachine(random_state=0)) >= theirs > 0.8


def test_columns_are_matched_by_name_and_a_failed_fit_leaves_no_model():
    frame = pd.DataFrame(DATA)
    machine = fitted(frame, steps=5)
    with pytest.raises(ValueError, match="same order"):
        machine.score(frame.iloc[:, ::-1])
    with pytest.raises(ValueError, match="holds 7"):
        machine.fit([[7]])
    with pytest.raises(NotFittedError):
        machine.transform([[1]])


def test_frames_keep_their_names_through_a_model_file(tmp_path):
    frame = pd.DataFrame(DATA, columns=list("abcdef")).astype({"a": bool, "b": "Int8"})
    machine = fitted(frame, links=~np.eye(10, dtype=bool))
    machine.save(tmp_path / "m.necker")
    machine.plot(tmp_path / "m.png")
    loaded, holed = necker.load(tmp_path / "m.necker"), frame[:5].assign(c=np.nan)
    np.testing.assert_array_equal(loaded.score_samples(holed), machine.score_samples(holed))
    assert loaded.complete(holed).columns.tolist() == list("abcdef")
    assert 0 < necker.infer(loaded.network_, given={"a": 1})["b"] < 1
    assert loaded.fit(frame).network_.graph.links == 45
    assert (tmp_path / "m.png").stat().st_size > 10_000

    stored = store.read(tmp_path / "m.necker")
    stored.arrays["ends"][0, 0] = 10_000
    store.write(tmp_path / "m.necker", stored)
    with pytest.raises(ValueError, match=r"m\.necker: the model file is damaged"):
        necker.load(tmp_path / "m.necker")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[0, 1], [0.5, 1.5]], "column 1 holds 1.5 in row 1"),
        (csr_array([[0, 1], [2, 0]]), "column 0 holds 2 in row 1"),
        (pd.DataFrame({"a": [0, 1], "b": [1, -1]}), "column 'b' holds -1"),
        (pd.DataFrame({"a": [0, 1], "b": ["y", "n"]}), "column 'b' holds 'y'"),
        ([[np.inf]], "column 0 holds inf"),
    ],
)
def test_other_values_are_refused_with_their_column(table, message):
    with pytest.raises(ValueError, match=message):
        BoltzmannMachine().fit(table)


def test_it_fits_in_with_scikit_learn():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check_estimator(BoltzmannMachine(hidden=4, steps=30, binarize=0.5))
    table = np.tile(PARITY, (300, 1))
    search = GridSearchCV(BoltzmannMachine(random_state=0), {"hidden": [0, 16]}, cv=2).fit(table)
    assert search.best_params_ == {"hidden": 16}
    steps = make_pipeline(
        BoltzmannMachine(8, "layers", steps=2000, random_state=0), LogisticRegression()
    )
    assert steps.fit(DATA, DATA[:, 0]).score(DATA, DATA[:, 0]) > 0.9


def test_masked_cells_are_blanks_and_dates_are_refused():
    machine = BoltzmannMachine(0, steps=300, random_state=0).fit([[0, 0], [1, 1]] * 50)
    assert machine.complete(np.ma.array([[1, 0]], mask=[[0, 1]])).tolist() == [[1, 1]]
    with pytest.raises(ValueError, match="column 'day' holds"):
        machine.fit(pd.DataFrame({"on": [0, 1], "day": pd.date_range("2020", periods=2)}))
