"""The squeeze in front of Metropolis sweeps changes their speed and never their outcome."""

import numpy as np
import pytest
from sampling_models import torus

from necker.engine.choice import strategy_for
from necker.engine.words import random_words


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("coldest", [0.02, 0.5, 300.0])
def test_sweeps_equal_those_in_floating_point(whole, coldest):
    rng = np.random.default_rng(0)
    couplings, fields = rng.normal(size=1800), rng.normal(size=900)
    network = torus(30, 2, *((np.rint(3 * couplings), 0) if whole else (couplings, fields)))
    strategy, start = strategy_for(network, coldest), random_words(rng, 900)
    quick, slow = (strategy.block(start, np.random.default_rng(1)) for _ in range(2))
    heats = strategy.in_steps(np.append(np.geomspace(coldest, 100 * coldest, 63), np.inf))
    strategy.sample(quick, np.full(300, strategy.layout.step), heats, metropolis=True)
    strategy.error = np.inf
    strategy.sample(slow, np.full(300, strategy.layout.step), heats, metropolis=True)
    assert (quick.words == slow.words).all()
    assert (strategy.words(quick) != start).any()
