"""Maximise the face-value likelihood over the simplex, in floating point.

With A the incidence matrix of sets and states, the maximum p and the best car table l solve

    l * (A p) = m,    A'l + z = 1,    p * z = 0,    p, z >= 0.

EM crawls wherever the maximum is on the boundary, so a primal-dual interior-point method follows
p * z = mu down to zero. It ends in the middle of the set of maxima, where the support is largest.
Newton's method on that support then polishes the answer.

scipy's L-BFGS-B can do the first part, with a linear program to widen the support. It is four times
faster on 1,000 states. But on a dozen states, where a bootstrap solves hundreds of problems, it
takes 1.4 to 2 times as long; it missed 1 maximum in 500 with counts from 1 to 10^11, where this
missed none; and loading it adds a fifth to the time of the command.

Any law p can be judged afterwards: with s = A'(m / Ap), the log-likelihood per observation is
within log(max s) of its maximum.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from scipy.linalg import lapack

from symident import budget
from symident.coarse.data import Data
from symident.coarse.space import Members
from symident.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Incidence: TypeAlias = "Floats | csr_array"
"""A row for each set, with 1 at each of its states."""

_SMALL = 50_000
_STALE = 1.5
"""A large A'DA is kept until a weight in D has changed by this factor."""


class FaceValue:
    """The face-value log-likelihood of some data, per observation."""

    def __init__(self, data: Data) -> None:
        self.matrix = _incidence(data.sets, len(data.space))
        counts = np.array(data.counts, dtype=float)
        self.m: Floats = counts / counts.sum()

    def log(self, laws: Floats) -> Floats:
        """Return its value at one law, or at many that are given as columns."""
        with np.errstate(divide="ignore"):
            return np.asarray(self.m @ np.log(np.maximum(self.matrix @ laws, 0)))

    def loss(self, p: Floats) -> tuple[float, Floats]:
        """Return minus its value and minus its gradient, for a minimiser."""
        masses = np.maximum(self.matrix @ p, 1e-150)
        return -float(self.m @ np.log(masses)), -((self.m / masses) @ self.matrix)

    def scores(self, p: Floats) -> Floats:
        return _scores(self.matrix, self.m, p)

    def maximum(self, within: Iterable[int]) -> tuple[Floats, Ints]:
        """Return the best law on states that meet every set, and a basis of its support."""
        states, p = np.array(sorted(within)), np.zeros(self.matrix.shape[1])
        matrix = self.matrix[:, states] if len(states) < len(p) else self.matrix
        p[states], basis = _maximise(matrix, self.m)
        return p, states[basis]


def _incidence(sets: Sequence[Members], size: int) -> Incidence:
    """Return the matrix with a row for each set: an array, or a sparse one where that is faster."""
    lengths = np.fromiter(map(len, sets), np.intp, len(sets))
    columns = np.fromiter(itertools.chain.from_iterable(sets), np.int32, lengths.sum())
    if len(sets) * size <= max(_SMALL, 8 * len(columns)):
        matrix = np.zeros((len(sets), size))
        matrix.reshape(-1)[np.repeat(size * np.arange(len(sets)), lengths) + columns] = 1
        return matrix
    from scipy import sparse

    starts = np.concatenate([[0], np.cumsum(lengths)])
    return sparse.csr_array((np.ones(len(columns)), columns, starts), (len(sets), size))


def gram(matrix: Incidence, weights: Floats) -> Floats:
    """Return A'DA as an array."""
    root = np.sqrt(weights)[:, None]
    if isinstance(matrix, np.ndarray):
        scaled = matrix * root.astype(matrix.dtype)
        return np.asarray(scaled.T @ scaled, dtype=float)
    scaled = matrix.multiply(root).tocsr()
    long = np.diff(scaled.indptr) > matrix.shape[1] / 16
    total = (scaled[~long].T @ scaled[~long]).toarray()
    for rows in np.array_split(np.flatnonzero(long), 1 + long.sum() // 2000):
        block = scaled[rows].toarray()
        total += block.T @ block
    return np.asarray(total)


def independent(matrix: Incidence, columns: Ints, preference: Floats | None = None) -> Ints:
    """Return a largest linearly independent set among these columns."""
    products = gram(matrix[:, columns], np.ones(matrix.shape[0]))
    scale = 1 / np.sqrt(products.diagonal())
    if preference is not None:
        scale *= 1 + preference[columns] / preference.max()
    _, order, rank, _ = lapack.dpstrf(products * scale * scale[:, None], tol=1e-10)
    return np.sort(columns[order[:rank] - 1])


def _scores(matrix: Incidence, m: Floats, p: Floats) -> Floats:
    return np.asarray((m / (matrix @ p)) @ matrix)


def _maximise(matrix: Incidence, m: Floats) -> tuple[Floats, Ints]:
    """Return a maximum of largest support, and independent columns that span that support."""
    rough, z = _follow_path(matrix, m)
    rough /= rough.sum()
    # The share of its sets that a state holds is compared with its slack: one of them tends to 0.
    share = rough * ((m / (matrix @ rough) ** 2) @ matrix)
    kept = share > 100 * z
    for _ in range(12):
        p = np.where(kept, rough, 0)
        empty = matrix @ p == 0
        if empty.any():
            kept |= (empty @ matrix > 0) & (share > z)
            continue
        basis = independent(matrix, np.flatnonzero(kept), p)
        negative = _polish(matrix, m, p, basis)
        if len(negative):
            kept[negative] = False
            continue
        wanting = _scores(matrix, m, p) > 1 + 1e-12
        if not (wanting & ~kept).any():
            if _scores(matrix, m, p).max() <= max(1 + 1e-12, _scores(matrix, m, rough).max()):
                return p / p.sum(), basis
            break
        kept |= wanting
    return rough, independent(matrix, np.flatnonzero(share > 0), rough)


def _follow_path(matrix: Incidence, m: Floats) -> tuple[Floats, Floats]:
    size = matrix.shape[1]
    p = np.full(size, 1 / size)
    for _ in range(10):
        p = 0.9 * p * _scores(matrix, m, p) + 0.1 / size
    q = matrix @ p
    table = m / q
    z = np.full(size, 0.03)
    stale = _STALE if matrix.shape[0] * size > _SMALL else 1
    # Single precision halves the cost of the early steps, which need only point the right way.
    quick = matrix.astype(np.float32) if stale > 1 and isinstance(matrix, np.ndarray) else matrix
    weights, products = np.zeros(len(m)), np.zeros(0)
    for _ in range(200):
        budget.check()
        mu = p @ z / size
        if mu < 1e-11 * m.min() and np.abs(table * q / m - 1).max() < 1e-6:
            break
        if quick is not matrix and mu < 1e-3 * m.min():
            quick, weights = matrix, np.zeros(len(m))
        drift = weights * q / table
        if drift.max() > stale or drift.min() < 1 / stale:
            weights = table / q
            products = gram(quick, weights)
        factor = _cholesky(products, z / p)
        for_sets, for_states = m, np.zeros(size)
        for predicting in (True, False):
            dp = lapack.dpotrs(factor, (for_sets / q) @ matrix + for_states / p - 1)[0]
            dq = matrix @ dp
            dl, dz = for_sets / q - table - weights * dq, for_states / p - z - z / p * dp
            fall = -min((dp / p).min(), (dz / z).min(), (dl / table).min())
            step = 0.995 / max(fall, 0.995)
            if predicting:  # Mehrotra's rule, with no set's target below that of a state.
                ahead = (p + step * dp) @ (z + step * dz) / size
                target = max(mu * (ahead / mu) ** 3, mu * 1e-3, 1e-12 * m.min())
                for_sets = np.maximum(m, target) - step**2 * dq * dl
                for_states = target - step**2 * dp * dz
        p, q, z, table = p + step * dp, q + step * dq, z + step * dz, table + step * dl
    return p, z


def _cholesky(products: Floats, diagonal: Floats | float) -> Floats:
    ridge = 1e-13
    while True:
        system = products.copy()
        system.flat[:: len(system) + 1] += diagonal + ridge * products.diagonal()
        factor, failed = lapack.dpotrf(system.T, overwrite_a=True, clean=False)
        if not failed or ridge > 1:
            return np.asarray(factor)
        ridge *= 100


def _polish(matrix: Incidence, m: Floats, p: Floats, basis: Ints) -> Ints:
    """Solve s = 1 on the basis, in place. Return the states that this would make negative."""
    factor = _cholesky(gram(matrix[:, basis], m / (matrix @ p) ** 2), 0.0)
    previous = np.inf
    for _ in range(30):
        residual = _scores(matrix, m, p)[basis] - 1
        size = np.abs(residual).max()
        if size < 1e-15 or size > 0.9 * previous:
            break
        previous = size
        moved = p[basis] + lapack.dpotrs(factor, residual)[0]
        gone = moved < 1e-6 * p[basis]
        if gone.any():
            return np.asarray(basis[gone])
        p[basis] = moved
    return basis[:0]
