"""Write spins as bits."""

from dataclasses import replace

import numpy as np
from scipy.sparse import block_diag, csr_array, diags_array, hstack, vstack

from necker.model.arrays import Integers
from necker.model.program import Constraints, Products, Program
from necker.model.variables import starts_of
from necker.optimise.programs.presolve.step import PresolveStep
from necker.optimise.programs.substitution import substituted

# A product of k spins has 2**k terms in bits, so a longer one is stated as a parity.
_MOST_SPINS = 8


def without_spins(program: Program) -> tuple[Program, PresolveStep]:
    """With s = 2 b - 1."""
    size = program.size
    program, members = _with_parities(program)
    spins = program.spins
    forms = hstack([diags_array(1.0 + spins), csr_array(-1.0 * spins[:, None])], format="csr")
    ends = [np.where(spins, end > 0, end) for end in (program.lower, program.upper)]

    def project(states: Integers) -> Integers:
        pairs, odd = np.divmod((members @ (states < 0).T).T.astype(np.int64), 2)
        return np.hstack([np.where(spins[:size], states > 0, states), 1 - odd, pairs])

    def restore(values: Integers) -> Integers:
        return np.where(spins, 2 * values - 1, values)[:, :size]

    return substituted(program, forms, *ends), PresolveStep(restore, project)


def _with_parities(program: Program) -> tuple[Program, csr_array]:
    """Long products of spins become a new spin t, with 2 q + (1 - t) / 2 of their spins at -1.

    Also returns the spins of each such product, as a row.
    """
    size, (starts, factors), rows = program.size, program.products, program.constraints
    owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    is_spin = (factors >= 0) & program.spins[factors]
    counts = np.bincount(owners[is_spin], minlength=len(starts) - 1)
    long = np.flatnonzero(counts > _MOST_SPINS)
    count, taken = len(long), is_spin & (counts > _MOST_SPINS)[owners]
    entries = np.ones(taken.sum()), factors[taken], starts_of(counts[long])
    members = csr_array(entries, (count, size))
    if not count:
        return program, members
    owners = np.append(owners[~taken], long)
    factors = np.append(factors[~taken], size + np.arange(count))[np.argsort(owners, kind="stable")]
    ones, products = diags_array(np.ones(count)), csr_array((count, len(counts)))
    widen = block_diag([diags_array(np.ones(size)), csr_array((0, 2 * count))], format="csr")
    widen = block_diag([widen, diags_array(np.ones(len(counts)))], format="csr")
    matrix = vstack([rows.matrix @ widen, hstack([members, -ones, 4 * ones, products])], "csr")
    added = counts[long] - 1.0, counts[long] - 1.0, np.full(count, np.inf), np.zeros(count, bool)
    labels = np.append(np.array(rows.labels), np.full(count, -1))
    parts = map(np.append, rows[1:-1], added)
    return replace(
        program,
        lower=np.append(program.lower, np.repeat([-1, 0], count)),
        upper=np.concatenate([program.upper, np.ones(count, np.int64), counts[long] // 2]),
        spins=np.append(program.spins, np.repeat([True, False], count)),
        products=Products(starts_of(np.bincount(owners)), factors),
        costs=program.costs @ widen,
        constraints=Constraints._make([matrix, *parts, labels]),
    ), members
