"""Coded sweeps against enumeration of the model that learning/layout.py states."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import chisquare

from necker.learning import sampling
from necker.learning.annealed_importance import anneal_free
from necker.learning.machine import Architecture, Machine
from necker.runtime.budget import Budget


def random_machine(shapes, one_hot_sets=(), density=1.0):
    rng = np.random.default_rng(7)
    codes = [rng.normal(0, 0.7, shape) for shape in shapes]
    base = np.concatenate([np.log(rng.dirichlet(np.full(size, 9))) for size, _ in shapes])
    owners = np.repeat(np.arange(len(shapes)), [width for _, width in shapes])
    linked = (owners[:, None] > owners) & (rng.random((len(owners), len(owners))) < density)
    architecture = Architecture(
        codes, base, *np.array(np.nonzero(linked), np.int32), len(shapes), one_hot_sets
    )
    return Machine(architecture, rng.normal(0, 0.5, linked.sum()), rng.normal(0, 0.3, len(base)))


def enumerate_slowly(machine, beta=1.0):
    architecture, logs = machine.architecture, []
    starts = np.cumsum([0] + [len(code) for code in architecture.codes])[:-1]
    states = np.array(list(product(*(range(len(code)) for code in architecture.codes))))
    for state in states:
        z = np.concatenate(
            [code[value] for code, value in zip(architecture.codes, state, strict=True)]
        )
        pairs = machine.links @ (z[architecture.first] * z[architecture.second])
        harmony = machine.biases[starts + state].sum() + pairs
        logs.append(architecture.base[starts + state].sum() + beta * harmony)
    return states, np.array(logs)


MACHINES = {
    "mixed": random_machine([(2, 1), (3, 2), (2, 1), (1, 1), (5, 5), (2, 1)]),
    "rivals": random_machine([(2, 1)] * 6, one_hot_sets=[[0, 2, 5], [1, 3]]),
    "sparse": random_machine([(3, 3), (2, 1), (3, 3), (2, 1), (3, 3)], density=0.15),
}
each_machine = pytest.mark.parametrize("machine", MACHINES.values(), ids=MACHINES)


@each_machine
@pytest.mark.parametrize("clamped", [False, True])
def test_sweeps_reach_the_stated_distribution(machine, clamped):
    def p_value(beta):
        table = np.full((40_000, machine.architecture.visible), -1)
        table[:, 2] = 1 if clamped else -1
        schedule = np.full(30, beta, np.float32)
        drawn = sampling.sample_blanks(
            machine, table, schedule, np.random.default_rng(0), Budget()
        )[0]
        states, logs = enumerate_slowly(machine, 0.7)
        allowed = (states[:, 2] == 1) | (not clamped)
        counts = np.bincount(
            np.ravel_multi_index(drawn.T, machine.architecture.sizes), None, len(logs)
        )
        assert counts[~allowed].sum() == 0
        return chisquare(counts[allowed], softmax(logs[allowed]) * len(drawn)).pvalue

    assert p_value(0.7) > 1e-4
    assert p_value(1.0) < 1e-12


@each_machine
def test_annealed_weights_average_to_z(machine):
    weights = np.exp(anneal_free(machine, 20_000, 8, np.random.default_rng(1), Budget())[1])
    exact, error = np.exp(logsumexp(enumerate_slowly(machine)[1])), weights.std() / np.sqrt(20_000)
    assert abs(weights.mean() - exact) < 4 * error < 0.05 * exact


@each_machine
def test_marginals_are_conditionals_whatever_rows_lie_beside_them(machine):
    states, logs = enumerate_slowly(machine)
    rows = np.full((70, states.shape[1]), -1, np.int16)
    rows[1:, 1:] = states[np.random.default_rng(2).integers(len(states), size=69), 1:]
    rows[0, 0] = 1
    marginals = sampling.conditional_marginals([machine], rows, 4000, 0, Budget())
    fitting = states[:, 0] == 1
    exact = np.bincount(states[fitting, 4], softmax(logs[fitting]))
    start = machine.architecture.layout.value_starts[4]
    # At least 1,000 independent sweeps, and a probability varies by at most a half.
    np.testing.assert_allclose(
        marginals[0, start : start + len(exact)], exact, atol=2 / np.sqrt(1000)
    )
    alone = sampling.conditional_marginals([machine], rows[66:67], 4000, 0, Budget())
    np.testing.assert_array_equal(alone[0, :2], marginals[66, :2])
