"""LP files: against the objective as Python evaluates it, and against dimod's reader."""

import itertools

import dimod
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

QUICK = settings(
    derandomize=True,
    max_examples=100,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
NAMES = ["x", "y#2", "subject", "z[1,2]"]
BITS = np.array(list(itertools.product([0, 1], repeat=4)))
WRAP = "Minimize\n obj: a\n {}\nBinary\n a b\nEnd\n"

units = st.integers(0, 3)
numbers = st.sampled_from(["", "3", "0.5", ".25", "2.", "1e-3", "1.5E+2", "007"])
signs = st.sampled_from(["+", "-", "+ -", "- -"])
terms = st.lists(st.tuples(signs, numbers, units, units), max_size=4)


def size(sign, number):
    return (-1) ** sign.count("-") * float(number or 1)


@QUICK
@given(terms, terms, signs, st.sampled_from(["", " ", "\n", " \\ note\n"]), st.booleans())
def test_an_objective_however_it_is_spaced(read, linear, products, sign, gap, labelled):
    tokens = [each for s, n, i, _ in linear for each in (s, n, NAMES[i])] + ["-", "7", sign, "["]
    for s, n, i, j in products:
        tokens += [s, n, NAMES[i], *(("^", "2") if i == j else ("*", NAMES[j]))]
    objective = "cost:" * labelled + gap.join([*tokens, "]", "/", "2"])
    net = read(f"MAXIMIZE\n{objective}\nSubject To\nBinaries\n{' '.join(NAMES)}\nEND", "lp")
    expected = sum(size(s, n) * BITS[:, i] for s, n, i, _ in linear) - 7
    expected += (
        sum(size(s, n) * BITS[:, i] * BITS[:, j] for s, n, i, j in products) * size(sign, "") / 2
    )
    states = BITS[:, [NAMES.index(name) for name in net.names]]
    np.testing.assert_allclose(net.value(states), expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_what_dimod_writes(read, seed):
    bqm = dimod.generators.gnp_random_bqm(list("abcdfghijklm"), 0.5, "BINARY", random_state=seed)
    problem = dimod.CQM()
    problem.set_objective(bqm)
    net = read(dimod.lp.dumps(problem))
    states = np.random.default_rng(seed).integers(2, size=(50, 12))
    np.testing.assert_allclose(net.value(states), bqm.energies((states, net.names)))


@pytest.mark.parametrize(
    "bounds", ["0 <= a <= 1", "a <= 1", "a =< 1.5", "1 >= a >= -0.5", "a >= 0\n a < + 1"]
)
def test_bounds_make_an_integer_a_bit(read, bounds):
    assert read(f"min\n 2a\nbounds\n {bounds}\ngeneral\n a\nend").value([1]) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WRAP.format("b"), "line 3: expected \\+ or -, .* found 'b'"),
        (WRAP.format("+ 3 * b"), "line 3: expected a variable, .* found '\\*'"),
        (WRAP.format("+ a * b"), "line 3: .* products belong within"),
        (WRAP.format("+ 1,5 b"), "line 3: .* found 'b'"),
        (WRAP.format("+ 1.2.3 b"), "line 3: expected a term, but found '1.2.3'"),
        (WRAP.format("+"), "line 4: expected a term, but found 'Binary'"),
        (WRAP.format("+ [ a * b ]"), "line 4: expected /2"),
        (WRAP.format("+ [ a * b ]/3"), "line 3: expected 2"),
        (WRAP.format("+ [ a ^ 3 ]/2"), "line 3: expected 2"),
        (WRAP.format("+ [ a * b * a ]/2"), "line 3: expected \\+, - or ]"),
        (WRAP.format("+ [ a + b ]/2"), "line 3: .* only products"),
        (WRAP.format("+ [ a * b"), "line 4: expected \\+, - or ]"),
        (WRAP.format("+ 1e999 b"), "line 3: the weight is inf"),
        (WRAP.format("+ c"), "line 3: 'c' is continuous"),
        (WRAP.format("\nBounds\n a"), "line 5: expected a bound"),
        (WRAP.format("+ c\nBounds\n c free\nGeneral c"), "line 3: 'c' is an integer with no lower"),
        (WRAP.format("\nGeneral 5"), "line 4: expected the name of a variable"),
        (WRAP.format("\nSemi-continuous b"), "line 4: semi-continuous"),
        (WRAP.format("") + "more", "line 6: the file goes on after End"),
        ("a + b\nEnd", "line 1: .* must open with Minimize"),
        ("", "must open with Minimize"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, "lp")
