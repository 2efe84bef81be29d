"""Sampling against exact answers, and on models built to fool it."""

import numpy as np
import pytest
import sampling_models as models
from factor_models import all_states
from scipy.special import softmax
from scipy.stats import chisquare

import necker
from necker import Network, NotMixedError
from necker.engine.pacing import Watch
from necker.inference.tempering import questions
from necker.inference.tempering.runs import Setting, Tempered
from necker.inference.tempering.starts import Wells, scout
from necker.inference.tempering.target import Target

# Errors have few degrees of freedom, so their tails are long: a miss by this many is under 1e-5.
SIGMAS = 5.5


@pytest.fixture(autouse=True)
def modest_goals(monkeypatch):
    monkeypatch.setattr(questions, "GOALS", (0.01, 0.05, 1e-4))


def infer(network, **options):
    return necker.infer(network, **{"method": "sampling", "rng": 0, "threads": 1, **options})


def sample(network, n, **options):
    return necker.sample(network, n, **{"method": "sampling", "rng": 0, "threads": 1, **options})


def close(found, errors, truth):
    return bool(np.all(abs(found - truth) <= SIGMAS * errors + 1e-9))


def glass(side, strength, seed=0, field=0.3):
    rng = np.random.default_rng(seed)
    couplings = strength * rng.uniform(-1, 1, 2 * side**2)
    return models.torus(side, 2, couplings, field * rng.uniform(-1, 1, side**2))


def partly_symmetric():
    links = {("a", "b"): -1, ("b", "c"): 2, ("d", "e"): -0.5, ("f", "g"): 1}
    return Network.from_ising({"d": 0.4, "lone": 0}, links)


def constrained():
    ring = {(i, (i + 1) % 7): (1 - np.eye(3)) * [1, 2, 3] for i in range(7)}
    return Network.from_factors(ring | {(0, "x", "y"): np.eye(2) * [[[1]], [[2]], [[5]]]})


CASES = {
    "glass": lambda: glass(6, 3),
    "no fields": lambda: glass(5, 2, field=0),
    "partly symmetric": partly_symmetric,
    "hard constraints": constrained,
    "one unit": lambda: Network([[0]], [0.3]),
    "huge offset": lambda: Network.from_qubo([[-1, 3], [0, -1]], offset=1e6),
}


@pytest.mark.parametrize("case", CASES)
def test_every_estimate_is_within_its_errors_of_the_exact_answer(case):
    network = CASES[case]()
    pairs = [(a, b) for a in network.names[:8] for b in network.names[:8]]
    truth = necker.infer(network, 1.3, method="exact", pairs=pairs)
    found = infer(network, temperature=1.3, pairs=pairs)
    assert found.method == "sampling"
    assert found.errors.max() <= 0.01
    assert close(found.marginals, found.errors, truth.marginals)
    assert close(found.pairs.both_on, found.pairs.errors, truth.pairs.both_on)
    for name in ("log_z", "energy", "magnetisation"):
        assert close(getattr(found, name), getattr(found, f"{name}_error"), getattr(truth, name))
    curve = found.curve
    assert curve.temperatures[0] == 1.3
    assert (np.diff(curve.temperatures) > 0).all()
    for k, temperature in enumerate(curve.temperatures):
        there = necker.infer(network, temperature, method="exact")
        assert close(curve.log_z[k], curve.log_z_errors[k], there.log_z)
        assert close(curve.energies[k], curve.energy_errors[k], there.energy)
        assert close(curve.magnetisations[k], curve.magnetisation_errors[k], there.magnetisation)
    control = necker.infer(network, 0.9, method="exact")
    assert not close(found.log_z, found.log_z_error, control.log_z)


def test_the_size_of_the_magnetisation_matches_enumeration():
    network, states = models.torus(3), all_states(9, off=-1)
    curve = infer(network, temperature=2.0).curve
    weights = softmax(-network.energy(states) / curve.temperatures[:, None], axis=1)
    truth = weights @ abs(states.mean(axis=1))
    assert close(curve.absolute_magnetisations, curve.absolute_magnetisation_errors, truth)


def test_errors_are_neither_too_small_nor_too_large():
    rng, misses = np.random.default_rng(5), []
    for _ in range(30):
        network = models.random_model(rng)
        truth, found = necker.infer(network, method="exact"), infer(network, rng=rng)
        misses.append((found.log_z - truth.log_z) / found.log_z_error)
    # The root mean square of 30 normal deviates lies within these bounds but for 1 in 10,000.
    assert 0.5 < np.sqrt(np.mean(np.square(misses))) < 1.55


@pytest.mark.parametrize(("side", "temperature"), [(12, 2.269), (150, 5.0)])
def test_log_z_of_a_torus_matches_the_closed_form(side, temperature):
    # The large one has too few rungs for swaps, so its energy is integrated.
    found = infer(models.torus(side), temperature=temperature)
    assert close(found.log_z, found.log_z_error, models.torus_log_z(side, temperature))
    assert found.log_z_error < max(0.05, 1e-4 * side**2)
    assert (found.marginals == 0.5).all()


def test_a_dense_network_matches_the_sum_over_counts():
    network, marginal, log_z = models.crowd(130, 0.02, -1.5)
    found = infer(network)
    assert close(found.marginals, found.errors, marginal)
    assert close(found.log_z, found.log_z_error, log_z)


def test_two_wells_of_unequal_depth_get_their_true_shares():
    network, marginal, log_z = models.two_wells()
    found = infer(network)
    assert close(found.marginals, found.errors, marginal)
    assert close(found.log_z, found.log_z_error, log_z)
    plain = necker.Chains(network, 1024, rng=0).advance(200).states.mean()
    assert abs(plain - marginal) > 0.2  # control: plain sweeps fall in by the width of the mouth


def test_a_mild_first_order_transition_is_crossed():
    network, marginal, log_z = models.mean_field_potts(30, 5, 4.2)
    found = infer(network)
    assert close(found.marginals, found.errors, marginal)
    assert close(found.log_z, found.log_z_error, log_z)


TRAPS = {
    "a needle in a table": models.needle,
    "a narrow well beside a wide one": lambda: models.narrow_and_wide(100),
    "a sharp first-order transition": lambda: models.mean_field_potts(60, 10, 5.6),
}


@pytest.mark.parametrize("trap", TRAPS)
def test_traps_are_answered_rightly_or_refused(trap):
    network, marginals, log_z = TRAPS[trap]()
    try:
        found = infer(network, seconds=1.0)
    except NotMixedError as error:
        assert "could not vouch" in str(error)
        assert error.result.marginals.shape == (network.size,)
    else:
        assert close(found.marginals, found.errors, marginals)
        assert close(found.log_z, found.log_z_error, log_z)


def test_without_scouts_the_needle_would_be_missed(monkeypatch):
    network, marginals, _ = models.needle()
    starts = Wells.starts
    monkeypatch.setattr(Wells, "starts", lambda self, _, count, rng: starts(self, 1, count, rng))
    found = infer(network)
    assert not close(found.marginals, found.errors, marginals)


def test_draws_refuse_a_well_that_they_cannot_weigh():
    network = models.narrow_and_wide(100)[0]
    with pytest.raises(NotMixedError, match="disagree") as caught:
        sample(network, 100, seconds=0.7)
    draws = caught.value.result
    np.testing.assert_allclose(draws.energies, network.energy(draws.states))


def test_a_model_with_no_allowed_state_is_never_answered():
    odd_ring = Network.from_factors({(i, (i + 1) % 5): 1 - np.eye(2) for i in range(5)})
    with pytest.raises(NotMixedError, match="hard constraints"):
        infer(odd_ring, seconds=0.4)


def test_droplets_keep_the_distribution():
    network = glass(7, 6)
    target, rng, watch = Target(network, 1.0, None), np.random.default_rng(0), Watch()
    run = Tempered(Setting(target, scout(target, rng, watch, 0.001), rng, watch, 1, False), 8)
    run._flipping = True
    while run.steps < 8000:
        run.advance()
    assert all(team._model[-1].tries for team in run.teams)
    found, truth = questions.beliefs_of(run, run, False), necker.infer(network, method="exact")
    assert close(found.marginals, found.errors, truth.marginals)
    assert close(found.log_z, found.log_z_error, truth.log_z)


@pytest.mark.parametrize(
    "make", [lambda: glass(3, 1), lambda: glass(3, 6), partly_symmetric, constrained]
)
def test_draws_follow_the_joint_distribution(make):
    network, n = make(), 20_001
    draws = sample(network, n)
    assert draws.states.shape == (n, network.size)
    np.testing.assert_allclose(draws.energies, network.energy(draws.states), atol=1e-9)
    states, counts = np.unique(draws.states, axis=0, return_counts=True)

    def p_value(temperature):
        log_z = necker.infer(network, temperature, method="exact").log_z
        expected = n * np.exp(-network.energy(states) / temperature - log_z)
        common = expected > 20
        cells = (np.append(x[common], n + 20 - x[common].sum()) for x in (counts, expected))
        # Draws may be worth a quarter less than independent ones.
        return chisquare(*(0.75 * x for x in cells)).pvalue

    assert p_value(1.0) > 1e-5
    assert p_value(1.5) < 1e-9


def test_draws_near_a_critical_point_are_worth_about_their_number():
    network, n = models.torus(12), 512
    sizes = [abs(sample(network, n, temperature=2.3, rng=k).states.mean(1)) for k in range(30)]
    # The variance of 30 means falls within 2.3 times its expectation but for 1 in 10,000.
    assert np.mean(sizes, axis=1).var(ddof=1) < 2.3 * np.var(sizes) / (0.75 * n)
    assert abs(sample(network, n, temperature=1.0).states.mean()) < SIGMAS / np.sqrt(n)


def test_a_seed_gives_the_same_answer_on_any_number_of_threads():
    network = glass(8, 5)
    first, second, other = (infer(network, rng=k, threads=t) for k, t in ((1, 1), (1, 3), (2, 1)))
    assert first.log_z == second.log_z != other.log_z
    assert (first.marginals == second.marginals).all()
    first, second = (sample(network, 3000, threads=threads) for threads in (1, 3))
    assert (first.states == second.states).all()


def test_more_seconds_buy_smaller_errors():
    network = glass(4, 1)
    assert infer(network, seconds=1.5).errors.max() < infer(network).errors.max() / 3


def test_evidence_progress_and_more_chains():
    chain, stages = Network.from_ising({}, {("a", "b"): -1, ("b", "c"): -1}), []
    found = infer(chain, given={"a": 1}, chains=20, progress=lambda *report: stages.append(report))
    assert close(found.marginals, found.errors + 1e-5, [1, 0.8808, 0.79])
    assert all(0 <= share <= 1 for _, share in stages)
    assert found.mixing.energies.shape[1] == len(found.mixing.sweeps)
    assert sample(chain, 0).states.shape == (0, 3)


@pytest.mark.parametrize("temperature", [1e-9, 1e200])
def test_extreme_temperatures(temperature):
    network = Network([[0, 4], [4, 0]], [-2, -2])
    found, truth = infer(network, temperature=temperature), necker.infer(network, temperature)
    assert close(found.log_z, found.log_z_error, truth.log_z)
    assert close(found.energy, found.energy_error, truth.energy)


def test_refusals_say_what_is_wrong():
    with pytest.raises(ValueError, match="too low to sample"):
        infer(glass(3, 1), temperature=1e-20)
    with pytest.raises(NotMixedError, match="too few sweeps"):
        infer(glass(3, 1), seconds=1e-6)
    with pytest.raises(NotMixedError, match="too few sweeps"):
        sample(glass(3, 1), 5, seconds=1e-6)
