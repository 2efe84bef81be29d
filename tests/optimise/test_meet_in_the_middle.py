"""Meeting in the middle, against a list of all states."""

import itertools

import numpy as np
import pytest
from scipy.optimize import LinearConstraint
from scipy.sparse import csr_array

from necker import ImpossibleError, Network, anneal
from necker.model.program import Constraints, Products, Program
from necker.optimise.programs.meet_in_the_middle import MeetInTheMiddle
from necker.runtime.budget import Budget


def program(lower, upper, costs, matrix, least, most):
    size, count = len(lower), len(matrix)
    kinds = np.full(count, np.inf), np.zeros(count, bool), range(count)
    rows = Constraints(csr_array(matrix * 1.0), least * 1.0, most * 1.0, *kinds)
    products = Products(np.zeros(1, int), np.zeros(0, int))
    return Program(
        range(size), lower, upper, np.zeros(size, bool), products, costs * 1.0, 0.0, rows
    )


def reports(method):
    while True:
        yield (report := method.advance(1.0, Budget()))
        if report.done:
            return


def test_it_lists_every_solution_of_equalities_or_proves_that_there_is_none():
    outcomes = set()
    for seed in range(100):
        rng = np.random.default_rng(seed)
        size = rng.integers(1, 9)
        lower = rng.integers(-2, 2, size)
        upper = lower + rng.integers(1, 3, size)
        matrix = rng.integers(-4, 5, (rng.integers(1, 3), size))
        sides = matrix @ rng.integers(lower, upper + 1) + rng.choice([0, 0, 7])
        model = program(lower, upper, rng.normal(size=size), matrix, sides, sides)
        states = np.array(list(itertools.product(*map(range, lower, upper + 1))))
        solutions = states[(states @ matrix.T == sides).all(axis=1)]
        method = MeetInTheMiddle.of(model)
        method.ranges = int(rng.integers(1, 6))
        outcomes.add(bool(len(solutions)))
        if not len(solutions):
            with pytest.raises(ImpossibleError):
                list(reports(method))
            continue
        steps = list(reports(method))
        listed = np.vstack([batch for step in steps for batch in step.others])
        assert sorted(listed.tolist()) == solutions.tolist()
        assert steps[-1].proven
        for step in filter(lambda step: step.proven, steps):
            assert step.found.energy == pytest.approx(model.energy(solutions).min())
    assert outcomes == {False, True}


def test_slack_that_cannot_be_zero_proves_nothing():
    matrix, bits = np.array([[2, 4, 6, 8]]), (np.zeros(4, int), np.ones(4, int))
    for side, tight in ((10, True), (11, False)):
        model = program(*bits, -matrix[0], matrix, np.array([-np.inf]), np.array([side]))
        last = list(reports(MeetInTheMiddle.of(model)))[-1]
        assert last.proven == tight and (last.found is not None) == tight
    # Here the costs are least where the row is slackest.
    model = program(*bits, matrix[0], matrix, np.array([-np.inf]), np.array([10]))
    assert MeetInTheMiddle.of(model) is None


@pytest.mark.parametrize("slack", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_anneal_splits_a_market(seed, slack):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(0, 100, (5, 36))
    sides = matrix @ rng.integers(0, 2, 36)
    net = Network.from_qubo(np.diag(-matrix.sum(axis=0) if slack else rng.random(36)))
    rows = LinearConstraint(matrix, -np.inf if slack else sides, sides)
    best = anneal(net, 30, constraints=rows, rng=seed, threads=1)
    assert best.proven and (matrix @ best.state == sides).all()
