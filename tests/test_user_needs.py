"""What users of similar libraries most often find wrong or missing, through the public names."""

import gzip
import itertools
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import gammaln, logsumexp, softmax

import necker
from necker import Network, anneal, infer, sample

methods = pytest.mark.parametrize("method", ["auto", "sampling"])


def spins(size):
    return np.array(list(itertools.product([-1, 1], repeat=size)))


@methods
def test_samples_follow_the_distribution_untuned(method):
    ring = Network.from_ising({}, {(i, (i + 1) % 4): -1 for i in range(4)})
    energies = sample(ring, 20_000, 1 / 0.3, method=method, rng=0).energies
    tolerance = 5 * energies.std() / np.sqrt(len(energies))
    assert abs(energies.mean() + 1.255) < tolerance < abs(energies.mean() + 0.850)
    assert infer(ring, 1 / 0.3).energy == pytest.approx(-1.255, abs=5e-4)


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """A strongly coupled 10 by 10 UAI file, with ln Z and marginals summed row by row."""
    rng, rows, units = np.random.default_rng(12), spins(10), np.arange(100).reshape(10, 10)
    fields, across, down = (rng.uniform(-1, 1, shape) for shape in [(10, 10), (10, 9), (9, 10)])
    across, down = 10 * across, 10 * down
    ends = [(units[:, :-1], units[:, 1:]), (units[:-1], units[1:])]
    scopes = [f"1 {i}" for i in range(100)]
    scopes += [
        f"2 {i} {j}" for one, other in ends for i, j in zip(one.flat, other.flat, strict=True)
    ]
    tables = [np.exp([-h, h]) for h in fields.flat]
    tables += [np.exp([w, -w, -w, w]) for w in (*across.flat, *down.flat)]
    lines = ["MARKOV", "100", "2 " * 100, "280", *scopes]
    lines += [f"\n{len(table)}\n" + " ".join(map(str, table)) for table in tables]
    (path := tmp_path_factory.mktemp("grid") / "grid.uai").write_text("\n".join(lines))

    own = fields @ rows.T + across @ (rows[:, :-1] * rows[:, 1:]).T
    above, below = np.zeros((2, 10, len(rows)))
    for k in range(9):
        above[k + 1] = logsumexp(above[k] + own[k] + (rows * down[k]) @ rows.T, 1)
        below[8 - k] = logsumexp(below[9 - k] + own[9 - k] + (rows * down[8 - k]) @ rows.T, 1)
    marginals = softmax(above + own + below, 1) @ (rows > 0)
    return path, logsumexp(own[0] + below[0]), marginals.ravel()


def test_a_uai_file_loads_as_it_is(grid):
    network = necker.read(grid[0])
    assert (network.size, network.weights.nnz // 2) == (100, 180)
    assert infer(network).log_z == pytest.approx(grid[1], abs=1e-5)


def test_marginals_of_a_strongly_coupled_grid_are_right_where_plain_gibbs_is_not(grid):
    network = necker.read(grid[0])
    assert infer(network).marginals == pytest.approx(grid[2], abs=1e-6)
    chains = necker.Chains(network, rng=0)
    chains.advance(1000, 1.0)
    assert abs((chains.states > 0).mean(0) - grid[2]).mean() > 0.1


def test_marginals_of_a_strongly_coupled_model_too_wide_to_sum_are_right():
    size, field, up = 60, 0.01, np.arange(61)
    network = Network.from_ising(np.full(size, -field), -0.1 * np.triu(np.ones((size, size)), 1))
    total = 2 * up - size
    chances = softmax(0.05 * total**2 + field * total - gammaln(up + 1) - gammaln(size - up + 1))
    beliefs = infer(network, rng=0)
    assert beliefs.method == "sampling"
    # Chains that stay in the well where they fall would say one half.
    assert (abs(beliefs.marginals - chances @ up / size) < 5 * beliefs.errors).all()
    assert (abs(beliefs.marginals - 0.5) > 5 * beliefs.errors).all()


@pytest.mark.parametrize("Q", [[[-1, 3], [0, -1]], [[-1, 0], [3, -1]], [[-1, 1.5], [1.5, -1]]])
def test_a_matrix_has_one_meaning(Q):
    network = Network.from_qubo(Q)
    assert network.energy(spins(2) > 0).tolist() == [0, -1, -1, 1]
    assert anneal(network).energy == -1


def test_each_energy_belongs_to_its_row(tmp_path):
    Q = np.triu(np.random.default_rng(4).integers(-50, 50, (4, 4))) / 10
    entries = sorted(zip(*np.triu_indices(4), strict=True), key=lambda pair: pair[0] != pair[1])
    lines = ["c four units", "p qubo 0 4 4 6", *(f"{i} {j} {Q[i, j]}" for i, j in entries)]
    (tmp_path / "small.qubo").write_text("\n".join(lines))
    network, bits = necker.read(tmp_path / "small.qubo"), (spins(4) + 1) // 2
    best = anneal(network, keep=16, chains=200)
    for result in best, sample(network, 100, rng=0):
        assert result.energies == pytest.approx((result.states @ Q * result.states).sum(1))
    assert best.energies == pytest.approx(np.sort((bits @ Q * bits).sum(1)))


def test_columns_keep_the_order_and_values_that_the_user_gave():
    best = anneal(Network.from_ising({"z": 1, "a": -1, "m": 1}, {}))
    assert best.state.tolist() == [-1, 1, -1] and best.as_dict() == {"z": -1, "a": 1, "m": -1}


@pytest.mark.parametrize("size", [0.001, 1000])
def test_uncoupled_spins_need_no_tuning(size):
    fields = size * np.random.default_rng(0).choice([-1, 1], 100)
    best = anneal(Network.from_ising(fields, {}))
    assert best.energy == pytest.approx(-100 * size) and best.stopped == "proven"


@pytest.mark.parametrize("chains", [None, 1, 1000])
def test_penalty_terms_need_no_tuning(chains):
    gains = dict(zip("abcdef", [2, 2, 2, 2, 4.5, 3], strict=True))
    terms = {(name, name): -gain for name, gain in gains.items()}
    terms |= {tuple(pair): 15.5 for pair in ("ab", "ac", "bc", "bd", "de", "ef")} | {("c", "d"): 31}
    best = anneal(Network.from_qubo(terms), chains=chains, rng=0)
    assert best.energy == -7 and best.state.tolist() == [1, 0, 0, 1, 0, 1]


def test_a_tour_of_twelve_cities_written_as_penalties_is_the_shortest(tmp_path):
    # On a convex curve, the shortest tour goes round it.
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 12)
    cities, same = 3 * np.cos(angles) + 1j * np.sin(angles), np.eye(12)
    shortest = abs(np.diff(cities[angles.argsort()[[*range(12), 0]]])).sum()
    rules = np.kron(same, 1 - same) + np.kron(1 - same, same) - 2 * np.eye(144)
    Q = np.kron(abs(cities[:, None] - cities), np.roll(same, 1, 1)) + 13 * rules
    with gzip.open(tmp_path / "tour.txt.gz", "wt") as stream:
        np.savetxt(stream, Q)
    best = anneal(necker.read(tmp_path / "tour.txt.gz", "qubo"), rng=0)
    assert best.energy == pytest.approx(shortest - 24 * 13)


@methods
def test_evidence_spreads_along_a_chain(method):
    chain = Network.from_ising({}, {(0, 1): -1, (1, 2): -1})
    beliefs = infer(chain, method=method, given={0: 1}, rng=0)
    assert (abs(beliefs.marginals - [1, 0.8808, 0.79]) < 5e-5 + 5 * beliefs.errors).all()
    assert beliefs.errors.max() < 0.01


def test_a_seed_and_string_names_give_the_same_arrays_in_two_processes():
    script = """
import necker
J = {(f"n{i}", f"n{i * k % 101}"): (-1) ** (i + k) / k for i in range(101) for k in range(2, 9)}
network = necker.Network.from_ising({}, J)
print(necker.anneal(network, sweeps=20, rng=3).as_dict())
print(necker.sample(network, 5, temperature=5, rng=3).states.tolist())
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | hashing)
        for hashing in ({"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2"})
    )
    assert first == second and b"n100" in first


def test_a_ring_of_a_million_spins_stays_sparse():
    size = 1_000_000
    ends = np.arange(size), (np.arange(size) + 1) % size
    ring = sparse.coo_array((-np.ones(size), ends))
    assert Network.from_ising(None, ring).energy(np.ones(size)) == -size
    tracemalloc.start()
    Network.from_ising(None, ring)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * size


def test_a_time_limit_takes_the_place_of_a_sweep_count(tmp_path):
    # Links are four times as likely between the even and the odd nodes as among either.
    i, j = np.triu_indices(60, 1)
    linked = np.random.default_rng(5).random(len(i)) < np.where((i + j) % 2, 0.8, 0.2)
    links = np.column_stack([i + 1, j + 1, np.ones_like(i)])[linked]
    np.savetxt(tmp_path / "graph", links, "%d", header=f"60 {len(links)}", comments="")
    best = anneal(necker.read(tmp_path / "graph", "maxcut"), seconds=0.5)
    assert (best.stopped, best.value) == ("seconds", ((i + j) % 2)[linked].sum())


def test_starts_are_in_the_models_own_values():
    pair = Network.from_qubo({(0, 1): -1})
    best = anneal(pair, start=[0, 1])
    assert (best.state.tolist(), best.energy) == ([1, 1], -1)
    with pytest.raises(ValueError, match="start sets unit 1 to 10"):
        anneal(pair, start=[0, 10])


def test_the_likeliest_values_and_the_best_state_are_kept_apart():
    table = Network.from_factors({("a", "b"): [[1, 5], [4, 4]]})
    assert infer(table).marginals == pytest.approx([4 / 7, 9 / 14])
    assert anneal(table).as_dict() == {"a": 0, "b": 1}


def test_a_category_follows_its_partner_and_keeps_its_type():
    rows = [("red", "S")] * 50 + [("blue", "L")] * 50 + [(None, "L")]
    shirts = pd.DataFrame(rows, columns=["colour", "size"]).astype("category")
    imputer = necker.BoltzmannImputer(random_state=0)
    filled = imputer.fit_transform(shirts)
    assert filled["colour"].iloc[-1] == "blue"
    assert filled.dtypes.equals(shirts.dtypes)
    assert imputer.fit_transform(rows)[-1].tolist() == ["blue", "L"]


@pytest.mark.parametrize(("columns", "score"), [(10, -6.931), (1000, -693.1)])
def test_the_score_is_the_log_likelihood_of_a_row(columns, score):
    zeros = Network(sparse.csr_array((columns + 3,) * 2))
    machine = necker.BoltzmannMachine.from_network(zeros, columns)
    assert machine.score(np.ones((2, columns))) == pytest.approx(score, rel=1e-4)


@pytest.mark.parametrize("weights, labels", [([5, 1, 5], [0, 0, 1, 1]), ([1, 5, 5], [0, 1, 1, 1])])
def test_a_strip_breaks_at_its_weakest_link(weights, labels):
    costs, Grid = np.array([[[0, 9], [0, 0], [0, 0], [9, 0]]]), necker.vision.LabelGrid
    for seed in range(10):
        row = Grid(costs, across=[weights]).anneal(rng=seed)
        column = Grid(costs.swapaxes(0, 1), down=np.transpose([weights])).anneal(rng=seed)
        assert row.labels[0].tolist() == column.labels[:, 0].tolist() == labels
        assert row.energy == column.energy == 1
