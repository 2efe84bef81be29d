import numpy as np
import pytest
from annealing_models import planted, random_spins

from necker import anneal
from necker.optimise.presolve.components import large_components


def islands(count, size):
    rng = np.random.default_rng(0)
    ends = rng.integers(0, size, (2, count, 12 * size)) * count + np.arange(count)[:, None]
    first, second = ends.reshape(2, -1)
    return planted(count * size, first, second, rng.random(len(first)) * (1 + first % count))


def test_only_a_few_large_components_are_split():
    parts = large_components(islands(3, 250)[0].graph)
    assert [part.tolist() for part in parts] == [list(range(k, 750, 3)) for k in range(3)]
    assert large_components(islands(20, 30)[0].graph) == []
    assert large_components(random_spins(800, 20, 0).graph) == []


@pytest.mark.parametrize("limit", [{}, {"sweeps": 300}, {"seconds": 0.1}])
def test_each_component_is_solved(limit, steady_clock):
    network, lowest = islands(3, 250)
    best = anneal(network, rng=0, **limit)
    assert best.energy == pytest.approx(lowest)
    assert anneal(network, sweeps=1, start=best.state).energy == pytest.approx(lowest)
