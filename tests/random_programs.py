"""Small random programs of each kind that presolve treats, and all their states."""

from itertools import combinations, product
from math import inf

import numpy as np

from necker.model.program_builder import ProgramBuilder

KINDS = (
    "linear",
    "decimal",
    "polynomial",
    "clauses",
    "soft",
    "slack",
    "linearised",
    "parity",
    "pairs",
    "counts",
)


def every_state(program):
    ends = zip(program.lower, program.upper + 1, 1 + program.spins, strict=True)
    return np.array(list(product(*(range(*end) for end in ends))), np.int64)


def random_program(kind, seed, size=None):
    """Most have a feasible state, since their rows are set near the sums of a planted one."""
    rng, builder = np.random.default_rng(seed), ProgramBuilder()
    size = size or {"parity": 10, "pairs": 9, "counts": 9, "clauses": 8}.get(kind, 5)
    units = [builder.variable(f"x{i}") for i in range(size)]
    mixed = kind in ("linear", "decimal", "polynomial", "slack") or (kind == "soft" and seed % 2)
    for unit in units:
        if kind == "parity" or (mixed and rng.random() < 0.2):
            builder.spins.add(unit)
        elif mixed and rng.random() < 0.3:
            builder.bounds[unit] = int(rng.integers(-2, 2)), 2
    planted = [
        rng.choice([-1, 1]) if i in builder.spins else rng.choice(builder.bounds.get(i, (0, 1)))
        for i in units
    ]

    def terms(count, degree):
        listed = []
        for _ in range(count):
            factors = rng.choice(size, rng.integers(1, degree + 1)).tolist()
            factors = [~i if kind == "clauses" and rng.random() < 0.5 else i for i in factors]
            weight = rng.choice([-4, -2, -1, 1, 1, 2, 3]) * (
                (0.1, 1 / 3)[seed % 2] if kind == "decimal" else 1.0
            )
            listed.append((weight, tuple(factors)))
        return listed

    def total(row):
        return sum(
            a * np.prod([planted[i] if i >= 0 else 1 - planted[~i] for i in f]) for a, f in row
        )

    degree = {"polynomial": 3, "clauses": 4}.get(kind, 1)
    quadratic = kind in ("slack", "pairs", "counts")
    builder.minimise(terms(2 * size, 2 if quadratic else degree))
    if kind == "parity":
        builder.minimise([(5.0, tuple(units)), (-3.0, tuple(units[1:])), (1.0, tuple(units[:4]))])
    if kind == "pairs":
        for pair in rng.permutation(list(combinations(units, 2)))[:size].tolist():
            signs = (1, 1) if seed % 2 else rng.choice([-1, 1], 2)
            row = [(a, (i,)) for a, i in zip(signs, pair, strict=True)]
            builder.require(row, -inf, sum(a > 0 for a in signs) - 1, f"pair {pair}")
    elif kind == "counts":
        grid = np.array(units).reshape(3, -1)
        for line in [*grid, *grid.T[: seed % 2 * size]]:
            count = 1 if seed % 2 else int(rng.integers(1, 3))
            least = count if len(line) == grid.shape[1] else -inf
            builder.require([(1, (int(i),)) for i in line], least, count, f"line {line}")
        builder.require([(1, (0,)), (1, (size - 1,))], -inf, 1, "clash")
    else:
        for label in range(2 + size // 5 if kind != "slack" else 2):
            row = terms(int(rng.integers(2, 5)), degree)
            if kind == "slack":
                _add_slack(builder, rng, row, total(row), label)
                continue
            side, sense = total(row) + (rng.random() < 0.1), rng.integers(4)
            limits = [(side, side), (-inf, side), (side, inf), (side - 1.5, side + 1)][sense]
            soft = (2.0, rng.random() < 0.5) if kind == "soft" and label else ()
            builder.require(row, *limits, label, *soft)
            if rng.random() < 0.2:
                builder.require([(-2 * a, f) for a, f in row], -2 * side, inf, f"twin of {label}")
    for x, z in [(0, 1), (1, 2), (3, 4)] if kind == "linearised" else ():
        y = builder.variable(f"y{x}")
        builder.minimise([(float(rng.integers(-5, 6)), (y,))])
        builder.require([(1, (y,)), (-1, (x,))], -inf, 0, f"{y} below {x}")
        builder.require([(-1, (y,)), (1, (z,))], 0, inf, f"{y} below {z}")
        builder.require([(1, (y,)), (-1, (x,)), (-1, (z,))], -1, inf, f"{y} above")
    return builder.build()


def _add_slack(builder, rng, row, side, label):
    """Bits that may leave holes and may have a price, or an integer that may be squared."""
    sign, price = rng.choice([-1, 1]), float(rng.integers(-1, 2))
    weights = [(1,), (1,), (1, 2), (1, 1, 2), (1, 3), (2, 4)][rng.integers(6)]
    slack = [(sign * a, (builder.variable((label, k)),)) for k, a in enumerate(weights)]
    builder.minimise([(price * a + (rng.random() < 0.1), f) for a, f in slack])
    if len(slack) == 1:
        (unit,) = slack[0][1]
        builder.bounds[unit] = -1, 3
        builder.minimise([(price, (unit, unit)), (2 * price, (0, unit))])
    builder.require(row + slack, side, side, label)
