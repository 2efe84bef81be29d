"""Networks that strain the engine, and slow twins of its sweeps that share no code with it."""

import numpy as np

from necker import Network
from necker.engine.choice import sampler_for, searcher_for
from necker.engine.quantisation import Quantiser

WEIGHTS = {
    "signs": lambda rng, count: rng.choice([-1.0, 1.0], count),
    "tenths": lambda rng, count: rng.integers(-9, 10, count) * 0.1,
    "hundreds": lambda rng, count: rng.integers(-300, 301, count) * 1.0,
    "millions": lambda rng, count: rng.integers(-(10**6), 10**6, count) * 1.0,
    "gaussian": lambda rng, count: rng.normal(size=count),
    "tiny": lambda rng, count: rng.normal(size=count) * 1e-130,
    "huge": lambda rng, count: rng.normal(size=count) * 1e130,
    "heavy tails": lambda rng, count: rng.normal(size=count) / rng.random(count) ** 3,
}
SHAPES = {"sparse": (90, 0.05), "hub": (200, 0.01), "dense": (150, 0.95)}


def random_network(shape, weights, seed=0):
    """A network of the paper's form, and a temperature at which its units are in doubt."""
    rng, (size, share) = np.random.default_rng(seed), SHAPES[shape]
    linked = np.triu(rng.random((size, size)) < share, 1)
    linked[0, 1:] |= shape == "hub"
    matrix = np.zeros((size, size))
    matrix[linked] = WEIGHTS[weights](rng, linked.sum())
    matrix += matrix.T
    network = Network(matrix, WEIGHTS[weights](rng, size))
    return network, float(np.median(abs(network.gaps(rng.random((8, size)) < 0.5))))


def quantiser_of(network):
    return Quantiser(network.graph, network.link_weights, network.biases)


def bits_of(words, lanes=64):
    return (words >> np.arange(lanes, dtype=np.uint64)[:, None]) & np.uint64(1) == 1


def words_of(bits):
    shifted = bits.astype(np.uint64) << np.arange(len(bits), dtype=np.uint64)[:, None]
    return shifted.sum(axis=0, dtype=np.uint64)


def xoshiro(state):
    """xoshiro256+ of Blackman and Vigna, for each column: its output and its next state."""
    s = state.copy()
    output, t = s[0] + s[3], s[1] << np.uint64(17)
    s[2] ^= s[0]
    s[3] ^= s[1]
    s[1] ^= s[2]
    s[0] ^= s[3]
    s[2] ^= t
    s[3] = (s[3] << np.uint64(45)) | (s[3] >> np.uint64(19))
    return output, s


def uniforms(seeds, count):
    """The next `count` rows of 64 uniform numbers that a block's seeds stand for."""
    state, rows = seeds.view(np.uint64).reshape(4, -1), []
    for _ in range(count):
        trailing = (state[1] + state[2]).view(np.uint16) >> 8 | 1
        leading, state = xoshiro(state)
        rows.append((leading.view(np.uint16) * 256.0 + trailing) / 2**24)
    return np.array(rows).reshape(count, 64)


def noise_of(draws, metropolis):
    """The cost, in temperatures, whose chance of a flip equals each draw."""
    return -np.log(draws) if metropolis else np.log((1 - draws) / draws)


def costs_met(network, order, before, after):
    """What each flip would have cost, in a sweep in `order` that led from `before` to `after`."""
    weights, state = network.weights.toarray(), before.astype(float)
    costs = np.empty(state.shape)
    for unit in order:
        gaps = state @ weights[unit] + network.biases[unit]
        costs[:, unit] = np.where(state[:, unit], gaps, -gaps)
        state[:, unit] = after[:, unit]
    return costs


def _noise_met(strategy, block, metropolis):
    """The noise that each chain and unit will meet in the next exact sweep."""
    size, lanes, kind = strategy.size, block.lanes, type(strategy).__name__
    if kind == "DenseFields":
        spans = -(-size // 64)
        draws = uniforms(block.seeds, spans * lanes).reshape(spans, lanes, 64)
        draws = draws.transpose(1, 0, 2).reshape(lanes, -1)[:, :size]
    elif kind == "Scalar":
        draws = uniforms(block.seeds, -(-size * lanes // 64)).ravel()
        draws = draws[: size * lanes].reshape(lanes, size)
    else:
        draws = uniforms(block.seeds, size).T[:lanes]
    return noise_of(draws, metropolis)[:, np.argsort(strategy.layout.order)]


def check_exact_sweeps(network, temperature, metropolis=False, lanes=64, sweeps=3, **options):
    """Replay every decision of some sweeps, with a temperature and clamps for each chain."""
    rng = np.random.default_rng(1)
    strategy = sampler_for(quantiser_of(network), temperature, **options)
    states, free = rng.random((2, lanes, network.size)) < [[[0.5]], [[0.9]]]
    block = strategy.block(words_of(states), rng, lanes, words_of(free))
    factors = np.linspace(1, 3, 64, dtype=np.float32)
    heat = temperature * factors[:lanes, None].astype(float)
    for _ in range(sweeps):
        limits = _noise_met(strategy, block, metropolis) * heat
        strategy.sample(block, np.array([temperature]), factors, metropolis)
        after = bits_of(strategy.words(block), lanes)
        costs = costs_met(network, strategy.layout.order, states, after)
        clear = abs(costs - limits) > 1e-4 * heat + 1e-14 * strategy.quantiser.gap_bounds
        wrong = (after != states) != ((costs < limits) & free)
        assert not (wrong & (clear | ~free)).any(), f"{wrong.sum()} of {wrong.size} are wrong"
        assert clear.mean() > 0.8
        states = after
    return strategy, block


def check_search_sweeps(network, temperature, lanes=64, sweeps=12):
    """Check that search follows Metropolis's rule, for weights as it has rounded them."""
    rng = np.random.default_rng(2)
    strategy = searcher_for(quantiser_of(network), temperature / 50)
    states = rng.random((lanes, network.size)) < 0.5
    block = strategy.block(words_of(states), rng, lanes)
    layout, rises, least, most = strategy.layout, 0, 0.0, 0.0
    slack = (layout.errors[np.argsort(layout.order)] + 1e-6) * layout.step
    for _ in range(sweeps):
        strategy.search(block, np.array([temperature]))
        after = bits_of(strategy.words(block), lanes)
        costs, flips = costs_met(network, layout.order, states, after), after != states
        assert flips[costs < -slack].all()
        # The chance is 1e-13 for each.
        assert not flips[costs - slack > 30 * temperature].any()
        uphill = costs > slack
        rises += flips[uphill].sum()
        least += np.exp(-(costs + slack)[uphill] / temperature).sum()
        most += np.exp(-(costs - slack)[uphill] / temperature).sum()
        states = after
    # Five standard deviations, and a hundredth for the coarseness of the table of noise.
    room = 5 * np.sqrt(most) + 0.01 * most
    assert least - room <= rises <= most + room
    check_energies(network, strategy, block)
    return strategy, block, rises / most, room / most


def check_energies(network, strategy, block):
    states = bits_of(strategy.words(block), block.lanes)
    exact = network.energy(states) - network.base_energy
    room = 2 * strategy.layout.errors.sum() * strategy.layout.step
    room += 1e-13 * strategy.quantiser.gap_bounds.sum()
    np.testing.assert_allclose(strategy.energies(block), exact, rtol=0, atol=room)
