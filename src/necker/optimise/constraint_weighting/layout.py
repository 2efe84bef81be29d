"""A program as the kernels see it: records of its variables, rows and terms, with cached slopes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from necker.model.arrays import Floats, Indices, Integers, Singles
from necker.model.program import Program
from necker.model.variables import starts_of

# Links are also laid out as a square if it has at most so many cells for each, or fits the cache.
_CELLS_PER_LINK, _CACHED_CELLS = 32, 2**18
# A whole row of the square is added in the time of one scattered link for so many cells.
_CELLS_PER_SCATTER = 6
# Sums of fractions drift as they are updated; this share of a typical term is forgiven.
_DRIFT = 2e-10


def record(**fields: str) -> np.dtype:
    """A type of record, from the names of the fields that have each type."""
    listed = [(name, kind) for kind, names in fields.items() for name in names.split()]
    return np.dtype((np.record, listed), align=True)


# A variable's entries are `first:last`, and its factors `occurrences[first_use:last_use]`. `square`
# is the cost of its square, and `slope` the derivative of the objective's terms. It is `curved` if
# it is twice in a term, `held` while in a chain, and `noted` while in the journal.
VARIABLE = record(
    f8="value lower upper square slope", u4="first last first_use last_use", b1="curved held noted"
)
# A variable's part in a row: its `linear` coefficient, and the row's whole derivative. It is
# `steady` if it is a bit's and in no product. `place` is its index in `members`.
ENTRY = record(f8="linear slope", u4="row variable place", b1="steady")
# A row costs `excess * (weight + square * excess)`; `settled` is its excess before the open chain.
# Its `members` from `first` to `split` can lower its activity, those up to `loose` can raise it,
# and those up to `last` may do either. `size` is its mean entry; `place` indexes `broken`.
ROW = record(
    f8="activity lower upper excess weight square settled size",
    u4="first split loose last place",
    b1="hard",
)
# A product in one row, or in the objective if `row` is -1, and how many of its factors are zero.
TERM = record(f8="coefficient", i4="row zeros", u4="first last")
# `slot` is the factor's entry, or its variable in the objective; `sign` is -1 if it is negated.
FACTOR = record(f8="value sign", u4="term slot")


class Links(NamedTuple):
    """The objective's products of two variables, listed from both ends.

    `square` is empty or holds them all, perhaps rounded. Without `couplings`, it is exact.
    """

    starts: Indices
    neighbours: Indices
    couplings: Floats
    square: Singles


class ProgramLayout(NamedTuple):
    """With every variable and factor at zero.

    `fields` are the slopes of the linear costs and links, and `scale` is a typical step's cost.
    """

    variables: NDArray
    fields: Floats
    entries: NDArray
    rows: NDArray
    terms: NDArray
    factors: NDArray
    occurrences: Indices
    links: Links
    scale: float


def lay_out(program: Program) -> ProgramLayout:
    """The layout of a program without spins."""
    size, products, matrix = program.size, program.products, program.constraints.matrix
    costs, heads = program.costs[size:].astype(float), products.starts[:-1]
    left, right = products.factors[heads], products.factors[heads + 1]
    paired = (products.degrees == 2) & (left >= 0) & (right >= 0)
    squared, linked = paired & (left == right), paired & (left != right) & (costs != 0)
    variables = np.zeros(size, VARIABLE)
    variables["lower"], variables["upper"] = program.lower, program.upper
    variables["square"] = np.bincount(left[squared], costs[squared], size)
    links = _links(left[linked], right[linked], costs[linked], size)

    owners = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    linear, costly = matrix.indices < size, np.flatnonzero(~paired & (costs != 0))
    chosen = np.concatenate([costly, matrix.indices[~linear] - size])
    terms = np.zeros(len(chosen), TERM)
    terms["coefficient"] = np.concatenate([costs[costly], matrix.data[~linear]])
    terms["row"] = np.concatenate([np.full(len(costly), -1), owners[~linear]])
    factors, users = _factors(program, chosen, terms, variables)

    homes, coefficients = terms["row"][factors["term"]], terms["coefficient"][factors["term"]]
    inside = homes >= 0
    entries, slots = _entries(
        np.concatenate([matrix.indices[linear], users[inside]]),
        np.concatenate([owners[linear], homes[inside]]),
        matrix.data[linear],
        variables,
    )
    factors["slot"] = users
    factors["slot"][inside] = slots

    spans = np.maximum(program.upper - program.lower, 1.0)
    pulls = np.zeros(size)
    for ends, others in (left, right), (right, left):
        pulls += np.bincount(ends[paired], costs[paired] ** 2 * spans[others[paired]], size)
    pulls += np.bincount(users[~inside], coefficients[~inside] ** 2, size)
    prices = np.where(program.constraints.hard, 0, program.constraints.weights)
    sizes = np.hypot(
        entries["linear"], np.bincount(slots, coefficients[inside] ** 2, len(entries)) ** 0.5
    )
    pulls += np.bincount(entries["variable"], (prices[entries["row"]] * sizes) ** 2, size)
    steps = abs(program.costs[:size]) + np.sqrt(pulls)
    scale = float(steps[steps > 0].mean()) if steps.any() else 1.0

    rows = _rows(program, owners, entries["row"], sizes, scale)
    occurrences = np.argsort(users, kind="stable").astype(np.uint32)
    fields = program.costs[:size].astype(float)
    return ProgramLayout(
        variables, fields, entries, rows, terms, factors, occurrences, links, scale
    )


def _spans(records: NDArray, first: str, last: str, counts: Any) -> None:
    starts = starts_of(counts)
    records[first], records[last] = starts[:-1], starts[1:]


def _links(left: Integers, right: Integers, costs: Floats, size: int) -> Links:
    starts, square = np.zeros(size + 1, np.uint32), np.zeros((0, 0), np.float32)
    if not len(costs):
        return Links(starts, starts[:0], costs, square)
    ends = np.concatenate([left, right]), np.concatenate([right, left])
    both = csr_array((np.tile(costs, 2), ends), (size, size))
    if size**2 <= max(_CELLS_PER_LINK * both.nnz, _CACHED_CELLS):
        singles = both.astype(np.float32)
        square = singles.toarray()
        if size**2 <= _CELLS_PER_SCATTER * both.nnz and (singles.data == both.data).all():
            return Links(starts, starts[:0], costs[:0], square)
    return Links(both.indptr.astype(np.uint32), both.indices.astype(np.uint32), both.data, square)


def _factors(
    program: Program, chosen: Integers, terms: NDArray, variables: NDArray
) -> tuple[NDArray, Integers]:
    """The factors of the `chosen` products, and their variables. Both owners learn of them."""
    degrees = program.products.degrees[chosen]
    terms["zeros"] = degrees
    _spans(terms, "first", "last", degrees)
    factors = np.zeros(degrees.sum(), FACTOR)
    factors["term"] = np.repeat(np.arange(len(terms)), degrees)
    shifts = np.repeat(program.products.starts[chosen] - terms["first"], degrees)
    listed = program.products.factors[np.arange(len(factors)) + shifts]
    factors["sign"] = np.where(listed < 0, -1, 1)
    users = np.where(listed < 0, ~listed, listed)
    _spans(variables, "first_use", "last_use", np.bincount(users, minlength=len(variables)))
    uses = np.sort(factors["term"].astype(np.int64) * len(variables) + users)
    variables["curved"][uses[1:][uses[1:] == uses[:-1]] % max(len(variables), 1)] = True
    return factors, users


def _entries(
    users: Integers, rows: Integers, linear: Floats, variables: NDArray
) -> tuple[NDArray, Integers]:
    """An entry for each distinct pair, and the entries of the pairs after the `linear` ones."""
    keys, slots = np.unique(users.astype(np.int64) << 32 | rows, return_inverse=True)
    entries = np.zeros(len(keys), ENTRY)
    entries["variable"], entries["row"] = keys >> 32, keys & 0xFFFFFFFF
    entries["linear"] = entries["slope"] = np.bincount(slots[: len(linear)], linear, len(keys))
    entries["steady"] = (variables["upper"] - variables["lower"] == 1)[keys >> 32]
    entries["steady"][slots[len(linear) :]] = False
    _spans(variables, "first", "last", np.bincount(keys >> 32, minlength=len(variables)))
    return entries, slots[len(linear) :]


def _rows(
    program: Program, owners: Integers, homes: Indices, sizes: Floats, scale: float
) -> NDArray:
    """`owners` are the rows of the matrix's numbers, and `homes` those of entries of `sizes`."""
    stated = program.constraints
    rows, hard = np.zeros(len(stated.lower), ROW), stated.hard
    counts = np.bincount(homes, minlength=len(rows))
    _spans(rows, "first", "last", counts)
    typical = np.bincount(homes, sizes, len(rows)) / np.maximum(counts, 1)
    fractional = np.bincount(owners, stated.matrix.data % 1, len(rows)) > 0
    for side, sign, bounds in ("lower", -1, stated.lower), ("upper", 1, stated.upper):
        whole = np.floor(sign * bounds + 1e-15 * np.nan_to_num(abs(bounds), posinf=0))
        widened = sign * np.where(fractional, sign * bounds + _DRIFT * typical, whole)
        rows[side] = np.where(hard, widened, bounds)
    rows["hard"], rows["size"] = hard, np.where(typical > 0, typical, 1)
    rows["weight"] = np.where(
        hard, scale / rows["size"], np.where(stated.squared, 0, stated.weights)
    )
    rows["square"] = np.where(stated.squared & ~hard, stated.weights, 0)
    return rows
