from itertools import product

import numpy as np
import pytest

from necker import Mosaic


@pytest.mark.parametrize("tilings", [1, 2, 3, 8])
@pytest.mark.parametrize(("low", "high"), [(-3, 7), ([0, -1], [4, 1]), ([0] * 3, [1] * 3)])
def test_k_tilings_of_width_r_decode_to_within_r_over_2k(low, high, tilings):
    mosaic = Mosaic(low, high, tiles=5, tilings=tilings)
    values = np.random.default_rng(0).uniform(low, high, (500, *np.shape(low)))
    values[:2] = low, high
    bits = mosaic.encode(values)
    assert (bits.sum(axis=1) == tilings).all()
    errors, bound = abs(mosaic.decode(bits).value - values), np.subtract(high, low) / 10 / tilings
    assert (errors <= bound + 1e-12).all()
    assert (errors.max(axis=0) > 0.9 * bound).all()


@pytest.mark.parametrize(("low", "high"), [(0, 1), ([0, 0], [1, 1])])
@pytest.mark.parametrize("tilings", [1, 2, 3, 4])
def test_the_codes_on_which_tilings_agree_are_the_cells(low, high, tilings):
    mosaic = Mosaic(low, high, tiles=2, tilings=tilings)
    rules = list(mosaic.agreements())
    codes = product(*map(range, mosaic.sizes))
    agreed = {code for code in codes if all(fits[code[a], code[b]] for a, b, fits in rules)}
    centres = np.reshape(list(product(*mosaic.centres)), (-1, *np.shape(low)))
    assert agreed == set(map(tuple, mosaic.locate(centres).tolist()))
    assert len(agreed) == len(centres)


def test_marginals_give_back_the_distribution_over_cells():
    mosaic, shares = Mosaic(0, 1), np.random.default_rng(0).dirichlet(np.ones(32))
    marginals = shares @ mosaic.encode(mosaic.centres[0])
    np.testing.assert_allclose(mosaic.distribution(marginals)[0], shares, atol=1e-14)


def test_tilings_that_disagree_still_give_a_distribution():
    mosaic = Mosaic(0, 1)
    marginals = np.random.default_rng(0).random((20, mosaic.sizes.sum()))
    shares = mosaic.distribution(marginals)
    assert (shares >= 0).all()
    np.testing.assert_allclose(shares.sum(axis=-1), 1)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: Mosaic(1, 1), "below high"),
        (lambda: Mosaic(0, np.inf), "finite"),
        (lambda: Mosaic([0, 0], 1), "two lists of one length"),
        (lambda: Mosaic(0, 1, tiles=0), "tiles must be"),
        (lambda: Mosaic([0] * 30, [1] * 30), "at most"),
        (lambda: Mosaic(0, 1).encode([0.5, 1.5]), "1.5 lies outside"),
        (lambda: Mosaic(0, 1).encode(np.nan), "outside"),
        (lambda: Mosaic([0, 0], [1, 1]).encode([0, 0, 0]), "2 coordinates"),
        (lambda: Mosaic(0, 1).decode([1, 0]), "35 values"),
        (lambda: Mosaic(0, 1).decode(np.zeros(35)), "not all zero"),
        (lambda: Mosaic(0, 1).decode(np.ones(35), level=95), "between 0 and 1"),
    ],
)
def test_bad_input_is_refused(use, message):
    with pytest.raises(ValueError, match=message):
        use()
