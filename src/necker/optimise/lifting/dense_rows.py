"""Weighted equalities over the same units, found as a low-rank part of the links.

The links 2 A'PA are the inner products of one point for each unit. The points lie on a lattice
with an axis for each row, and their coordinates in its reduced basis are the columns of A.
"""

import numpy as np

from necker.model.arrays import Floats, Integers
from necker.model.network import Network
from necker.optimise.lifting.squares import ROUNDING, Squares, joined
from necker.runtime.budget import Budget

# The points are placed by their links to at most so many units, and at least so many.
_LANDMARKS, _FEWEST = 72, 6
# The last singular value of the penalties must be so many times the first of the costs.
_GAP = 20.0
# Costs may move a point by this share of a step of the lattice.
_BLUR = 0.2
# The smallest coefficient of a lone row is sought up to this.
_LARGEST = 2000
_SWAPS = 200


def dense_rows(qubo: Network, budget: Budget) -> Squares:
    """The squares around the most heavily linked unit, then the next, until one has none."""
    masses, parts = qubo.graph.totals(abs(qubo.couplings)), []
    while masses.any() and budget.running():
        hub = int(masses.argmax())
        squares = _around(qubo, hub)
        if squares is None:
            break
        parts.append(squares)
        masses[squares.members] = masses[hub] = 0
    return joined(parts)


def _around(qubo: Network, hub: int) -> Squares | None:
    starts, neighbours, weights, _ = qubo.arrays
    own = slice(starts[hub], starts[hub + 1])
    strongest = np.argsort(-abs(weights[own]), kind="stable")[: _LANDMARKS - 1]
    landmarks = np.append(hub, neighbours[own][strongest])
    if len(landmarks) < _FEWEST:
        return None
    places = np.concatenate([np.arange(starts[i], starts[i + 1]) for i in landmarks])
    reached = np.zeros(qubo.size, bool)
    reached[neighbours[places]] = True
    units, position = np.flatnonzero(reached), np.cumsum(reached) - 1
    links, inner = np.zeros((len(units), len(landmarks))), position[landmarks]
    columns = np.repeat(np.arange(len(landmarks)), qubo.graph.degrees[landmarks])
    links[position[neighbours[places]], columns] = weights[places]
    points = _points(links, inner)
    rows = None if points is None else _coordinates(points)
    if rows is None:
        return None
    penalties = _penalties(links[inner], rows[:, inner])
    if penalties is None:
        return None
    which, members = np.nonzero(rows)
    return Squares(np.count_nonzero(rows, axis=1), units[members], rows[which, members], penalties)


def _points(links: Floats, inner: Integers) -> Floats | None:
    """Points whose inner products are `links`, in which the landmarks have the rows `inner`."""
    block = links[inner]
    values = np.linalg.svd(block[::2, 1::2], compute_uv=False)[: len(block) // 3 + 1]
    if not values[0]:
        return None
    values = np.maximum(values, 1e-13 * values[0])
    gaps = values[:-1] / values[1:]
    if gaps.max() < _GAP:
        return None
    rank = int(gaps.argmax()) + 1
    # The diagonal is hidden in the linear terms. Each third of it follows from the other two.
    for third in range(3):
        own, left, right = (slice((third + turn) % 3, None, 3) for turn in range(3))
        u, s, vt = np.linalg.svd(block[left, right], full_matrices=False)
        if s[rank - 1] <= 1e-13 * s[0]:
            return None
        ends = block[own, right] @ vt[:rank].T, block[own, left] @ u[:, :rank]
        np.fill_diagonal(block[own, own], (ends[0] * ends[1]) @ (1 / s[:rank]))
    sizes, axes = np.linalg.eigh(block)
    if sizes[-rank] <= abs(sizes[0]):
        return None
    links[inner] = block
    points = links @ (axes[:, -rank:] / np.sqrt(sizes[-rank:]))
    noise = 2 * values[rank] / np.sqrt(sizes[-rank]) + 1e-9 * abs(points).max()
    return points * (np.linalg.norm(points, axis=1) > noise)[:, None]


def _coordinates(points: Floats) -> Floats | None:
    """The points' whole coordinates in a reduced basis of their lattice, an axis to a row."""
    lengths = np.linalg.norm(points, axis=1)
    live = points[np.argsort(lengths)[np.count_nonzero(lengths == 0) :]]
    if len(live) < _FEWEST:
        return None
    basis = _step(live[:, 0]) if points.shape[1] == 1 else _basis(live)
    return None if basis is None else np.rint(points @ np.linalg.inv(basis)).T


def _step(values: Floats) -> Floats | None:
    """The longest step of which all are nearly multiples. Euclid's way would magnify the blur."""
    sample = values[np.linspace(0, len(values) - 1, _LANDMARKS).astype(int)]
    multiples = np.rint(np.arange(1, _LARGEST)[:, None] * (sample / sample[0]))
    steps = (multiples @ sample) / (multiples**2).sum(axis=1)
    misfits = abs(sample / steps[:, None] - multiples).max(axis=1)
    # With few values, some step fits them roughly by chance.
    fitting = np.flatnonzero(misfits < min(_BLUR, 2 * misfits.min() + 1e-9))
    return steps[fitting[0]].reshape(1, 1) if len(fitting) else None


def _basis(points: Floats) -> Floats | None:
    """Start from independent points, and swap in the remainder of any that they do not reach."""
    left, chosen = points.copy(), []
    for _ in range(points.shape[1]):
        lengths = np.linalg.norm(left, axis=1)
        chosen.append(first := int(np.argmax(lengths > 0.1 * lengths.max())))
        left -= np.outer(left @ left[first], left[first]) / lengths[first] ** 2
    basis, pool = points[chosen], points
    for _ in range(_SWAPS):
        basis = _reduced(basis)
        if np.linalg.norm(basis, axis=1).min() < 1e-7 * abs(points).max():
            break
        # As in Euclid's algorithm, only remainders are kept, so that rounding grows slowly.
        fractions = pool @ np.linalg.inv(basis)
        fractions -= np.rint(fractions)
        pool, astray = fractions @ basis, abs(fractions).max(axis=1) > _BLUR
        if not astray.any():
            return basis
        point = np.where(astray, np.linalg.norm(pool, axis=1), np.inf).argmin()
        axis = abs(fractions[point]).argmax()
        basis[axis], pool[point] = pool[point].copy(), basis[axis].copy()
    return None


def _reduced(basis: Floats) -> Floats:
    """A basis of short vectors for the same lattice (Lenstra, Lenstra & Lovász 1982)."""
    basis, k = basis.copy(), 1
    while k < len(basis):
        r = np.array(np.linalg.qr(basis[: k + 1].T, mode="r"))
        for j in reversed(range(k)):
            multiple = np.rint(r[j, k] / r[j, j])
            basis[k] -= multiple * basis[j]
            r[:, k] -= multiple * r[:, j]
        if r[k, k] ** 2 + r[k - 1, k] ** 2 < 0.99 * r[k - 1, k - 1] ** 2:
            basis[[k - 1, k]] = basis[[k, k - 1]]
            k = max(k - 1, 1)
        else:
            k += 1
    return basis


def _penalties(block: Floats, rows: Floats) -> Floats | None:
    """Each row's P, by least trimmed squares, which is exact where most links have no cost."""
    first, second = np.triu_indices(len(block), 1)
    terms, links = 2 * (rows[:, first] * rows[:, second]).T, block[first, second]
    kept = used = terms.any(axis=1)
    for _ in range(8):
        penalties = np.linalg.lstsq(terms[kept], links[kept], rcond=None)[0]
        misfits = abs(links - terms @ penalties)
        kept = used & (misfits <= np.median(misfits[used]))
    fits = _GAP / 4 * np.linalg.norm(misfits) < np.linalg.norm(links)
    if not fits or penalties.min() <= 0:
        return None
    whole = np.rint(penalties)
    return np.where(abs(penalties - whole) < ROUNDING * penalties, whole, penalties)
