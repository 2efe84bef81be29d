"""LP files: against the objective as Python evaluates it, and against dimod's reader."""

import itertools

import dimod
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.optimize import Bounds, LinearConstraint, milp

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
        (WRAP.format("+ b + c"), "line 3: 'c' is continuous"),
        (WRAP.format("\nBounds\n a"), "line 5: expected a bound"),
        (WRAP.format("+ c\nBounds\n c free\nGeneral c"), "line 3: the integer 'c' has no upper"),
        (WRAP.format("\nGeneral 5"), "line 4: expected the name of a variable"),
        (WRAP.format("\nSemi-continuous b"), "line 4: semi-continuous"),
        (WRAP.format("") + "more", "line 6: the file goes on after End"),
        (WRAP.format("+ nan b"), "line 3: the weight is nan"),
        (WRAP.format("\nst\n a + b <= nan"), "line 5: expected a number, but found 'nan'"),
        (WRAP.format("\nst\n a <= b"), "line 5: expected a number, but found 'b'"),
        (WRAP.format("\nst\n a <= 1 - b\n - a <= 0"), "line 5: .* only a number may stand"),
        (WRAP.format("\nst\n c: a + b\n d: a <= 1"), "line 6: expected <=, >= or =, .* 'd'"),
        (WRAP.format("\nst\n c: [ a * b ]/2 <= 1"), "line 5: expected \\+ or -, but found '/'"),
        (WRAP.format("\nst\n c: a = 1 <-> b >= 1"), "line 5: "),
        (WRAP.format("\nst\n c: n = 1 -> b >= 1\nGeneral n"), "line 5: 'n' is an indicator"),
        (WRAP.format("\nst\n c: a = 2 -> b >= 1"), "line 5: an indicator has the form"),
        (WRAP.format("\nst\n c: a + z >= 1\n d: b - z >= 0"), "line 5: 'z' is continuous"),
        (WRAP.format("+ b - z\nst\n c: a + z >= 1"), "line 3: 'z' .* without limit"),
        (WRAP.format("\nst\n c: n - a >= 1\nGeneral n"), "line 5: the integer 'n' has no upper"),
        (WRAP.format("\nBounds\n aa <= 1"), "line 5: 'aa' has a bound, but is in no row"),
        (WRAP.format("\nGeneral Constraints\n g: a = OR ( b )"), "line 4: general and"),
        ("Minimize multi-objectives\n o: Priority=1\n a\nEnd", "line 1: several objectives"),
        (WRAP.format("+ bb\nst\n a + bb >= 1"), "line 7: 'b' is in no row .* 'bb' is continuous"),
        ("a + b\nEnd", "line 1: .* must open with Minimize"),
        ("", "must open with Minimize"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, "lp")


# One model, in the forms that Gurobi, docplex and Pyomo give to ranges, constants and indicators.
DIALECTS = {
    "gurobi": """Maximize
  3 x[0,1] + u + 5 Constant + [ 4 x[0,1] * y - 2 n ^2 ] / 2
Subject To
 r: x[0,1] + y + n + Rgr = 3
 empty: <= 3
 q[1,2]: u + [ x[0,1] * y + n ^2 ] <= 6
 ind: y = 0 -> n + u <= 2
Lazy Constraints 2
 lz: u + x[0,1] <= 4
Bounds
 -2 <= n <= 3
 Rgr <= 3
 Constant = 1
Binaries
 x[0,1] y
Generals
 n u
End""",
    "docplex": """Maximize
 obj: 3 x_0_1 + u + [ 4 x_0_1*y - 2 n^2 ]/2 + 5
Subject To
 r: x_0_1 + y + n- Rgr = 3
 lc1: y = 0 -> n + u <= 2
 qc1: [ x_0_1*y + n^2 ] + u <= 6
 u + x_0_1 + 1 <= 5
Bounds
 -2 <= n <= 3
 -3 <= Rgr <= 0
Binaries
 x_0_1 y
Generals
 n u
End""",
    "pyomo": "max |o:|+5 ONE|+3 x(0,_1)|+1 u|+ [|+4 x(0,_1) * y|-2 n ^ 2|] / 2|s.t.|c_e_ONE:|+1 ONE"
    "|= 1|r:|0 <= x(0,_1) + y + n <= 3|q:|+1 u|+ [|+1 x(0,_1) * y|+1 n ^ 2|]|<= 6|i:|n + u - 9 y"
    "|<= 2|c:|u + x(0,_1)|<= 4|bounds|  -2 <= n <= 3|  0 <= u <= +inf|general|  n|  u|binary"
    "|  x(0,_1)|  y|end".replace("|", "\n"),
}


@pytest.mark.parametrize("writer", DIALECTS)
def test_one_model_in_each_writers_dialect(read, writer):
    net = read(DIALECTS[writer])
    states = np.array(list(itertools.product([0, 1], range(5), [0, 1], range(-2, 4))))
    x, u, y, n = states.T
    ranged = (x + y + n >= 0) & (x + y + n <= 3)
    allowed = ranged & (u + x * y + n**2 <= 6) & ((y == 1) | (n + u <= 2)) & (u + x <= 4)
    expected = np.where(allowed, 3 * x + u + 5 + 2 * x * y - n**2, -np.inf)
    assert net.names[1:] == ("u", "y", "n")
    assert net.value(states).tolist() == expected.tolist()


@pytest.mark.parametrize("name", ["gen", "end", "bin", "st", "max", "free", "inf", "subject"])
@pytest.mark.parametrize("gap", [" ", "\n "])
def test_a_variable_may_have_a_keywords_name(read, name, gap):
    text = f"min\n - x + 2{gap}{name}\nsuch that\n c: x - {name} <= 0\nBinary\n x{gap}{name}\nEnd"
    net = read(text)
    assert net.names == ("x", name)
    assert net.value([[0, 1], [1, 0], [1, 1]]).tolist() == [2, np.inf, 1]


def random_mixed_model(rng):
    """Three bits, and three rows that each have up to two continuous variables of their own."""
    matrix = np.hstack([rng.integers(-3, 4, (3, 3)), np.zeros((3, 6))])
    matrix[np.arange(6) // 2, 3 + np.arange(6)] = rng.choice([-2, -1, 0.5, 1], 6)
    costs = rng.integers(-3, 4, 9) * np.append([1] * 3, [1, 0] * 3)
    lower, upper = rng.choice([-np.inf, -2, 0], 9), rng.choice([0, 1.5, np.inf], 9)
    lower[4::2], upper[4::2] = 0, rng.choice([0, 1, 2.5], 3)
    least = rng.integers(-2, 3, 3).astype(float)
    most = least + rng.choice([0, 2, np.inf], 3)
    least[(rng.random(3) < 0.3) & (most < np.inf)] = -np.inf
    one_sided = np.append([True] * 3, np.repeat(most - least == np.inf, 2))
    lower[one_sided & (costs > 0)], upper[one_sided & (costs < 0)] = -2, 1.5
    return costs, matrix, least, most, lower[3:], upper[3:]


@pytest.mark.parametrize("seed", range(50))
def test_removing_continuous_variables_keeps_each_states_best_value(read, seed):
    costs, matrix, least, most, lower, upper = random_mixed_model(np.random.default_rng(seed))
    sums = [" ".join(f"{a:+g} v{j}" for j, a in enumerate(row)) for row in (costs, *matrix)]
    rows = [f"r: {a} <= {s} <= {b}" for a, s, b in zip(least, sums[1:], most, strict=True)]
    bounds = [f"{lower[j]} <= v{3 + j} <= {upper[j]}" for j in range(6)]
    net = read(
        "\n".join(["min", sums[0], "st", *rows, "bounds", *bounds, "bin", "v0 v1 v2", "end"])
    )
    for state in itertools.product([0, 1], repeat=3):
        limits = Bounds([*state, *lower], [*state, *upper])
        best = milp(costs, constraints=LinearConstraint(matrix, least, most), bounds=limits)
        assert net.value(state) == pytest.approx(best.fun if best.success else np.inf)


def test_the_variable_that_a_row_sets_equal_to_the_objective_leaves_a_plain_network(read):
    net = read("max\n z\nst\n d: z - 2 a + [ 3 a * b ] = 1\nbounds\n z free\nbinary\n a b\nend")
    assert net.is_pairwise
    assert net.value([[0, 0], [1, 0], [1, 1]]).tolist() == [1, 3, 0]


def test_bounds_follow_from_a_chain_of_rows(read):
    rows = " 0.1 m <= 0.3\n n - 2 m <= 1\n n + k >= 0\n k + [ m ^ 2 ] <= 8"
    net = read(f"min\n m + n + k\nst\n{rows}\nbounds\n k free\ngeneral\n m n k\nend")
    assert net.value([[3, 7, -7], [0, 1, 8]]).tolist() == [3, 9]
