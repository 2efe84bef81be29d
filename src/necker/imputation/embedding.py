"""Short codes for a column of many categories, by correspondence analysis with the other columns.

A unit for each category makes the work grow as the square of their number. Here categories that go
with the same values of other columns get like codes.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array

from necker.imputation.column_types import Column
from necker.learning.layout import Values
from necker.model.arrays import Floats

_MOST_PARTNER_VALUES = 300


def embedded(
    columns: Sequence[Column], values: Values, shares: Sequence[Floats], j: int, width: int
) -> Floats:
    """A centred code for column j, of at most `width` units: what it says of the other columns.

    The units that are left over go to the commonest categories.
    """
    blocks, size = [np.zeros((columns[j].size, 0))], columns[j].size
    for k, other in enumerate(columns):
        pairs = values[(values[:, [j, k]] >= 0).all(axis=1)][:, [j, k]].T
        if k == j or other.size < 2 or not pairs.size:
            continue
        counts = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (size, other.size)).tocsr()
        if other.bins:
            code = other.bins.code(shares[k], 3)
            sums = counts @ (code / np.sqrt(shares[k] @ code**2))
        else:
            common = np.argsort(-shares[k], kind="stable")[:_MOST_PARTNER_VALUES]
            expected = np.outer(counts.sum(axis=1), shares[k][common])
            sums = (counts[:, common].toarray() - expected) / np.sqrt(shares[k][common])
        scores = sums / np.sqrt(counts.sum(axis=1) + 1)[:, None]
        squares, axes = np.linalg.eigh(scores.T @ scores)
        # Chance gives singular values up to this edge (Marchenko & Pastur 1967).
        kept = squares > np.sqrt(scores.shape).sum() ** 2
        blocks.append(scores @ axes[:, kept] / np.sqrt(max(kept.sum(), 1)))
    axes, strengths, _ = np.linalg.svd(np.hstack(blocks), full_matrices=False)
    count = min((strengths > 1e-6).sum(), width * 3 // 4)
    code = axes[:, :count] * strengths[:count] / strengths.max(initial=1e-6)
    code = code / np.sqrt(shares[j])[:, None]
    common = np.argsort(-shares[j], kind="stable")[: width - count]
    code = np.hstack([code, np.arange(size)[:, None] == common])
    return code - shares[j] @ code
