"""The span of some rows, by their singular directions, and the same span without one row."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.linalg import block_diag

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.atoms import Atoms

_NULL = 1e-10  # singular values below this share of the largest are rounding noise
_FAINT = 1e-8  # a Gram matrix blurs eigenvalues below this share of the largest
_ALONE = 1e-9  # a row whose leverage is this close to 1 has a direction to itself
_DEGREE = 14  # each degree divides the error by 14
_BLOCK_CELLS = 2**21
_SMALL = 2**15  # cells up to which a plain SVD is as quick


@dataclass(frozen=True)
class Span:
    """Singular directions, strongest first."""

    directions: FloatArray  # (rank, features), orthonormal rows
    strengths: FloatArray  # their singular values

    def leading(self, rank: int) -> "Span":
        return Span(self.directions[:rank], self.strengths[:rank])

    def remainder(self, samples: FloatArray, alpha: float) -> FloatArray:
        """What a ridge fit with penalty ``alpha`` leaves of each sample."""
        kept = self.strengths**2 / (self.strengths**2 + alpha)
        return samples - (samples @ self.directions.T * kept) @ self.directions

    def remainder_without(self, samples: FloatArray, rows: FloatArray, alpha: float) -> FloatArray:
        """`remainder` for a positive alpha, when sample ``i`` may not use the row ``rows[i]``."""
        inverse = 1 / (self.strengths**2 + alpha)
        inside, row = samples @ self.directions.T, rows @ self.directions.T
        shares, slack = self._leverages(row)
        room = slack + shares @ (alpha * inverse)
        weight = (row * inside) @ inverse / room  # Sherman and Morrison
        fit = inside - alpha * inverse * (inside + weight[:, None] * row)
        return samples - fit @ self.directions

    def freedoms(self, alphas: FloatArray) -> FloatArray:
        """A ridge fit's degrees of freedom under each penalty: the trace of its hat matrix."""
        energies = self.strengths[:, None] ** 2
        return (energies / (energies + alphas)).sum(axis=0)

    def freedoms_without(self, rows: FloatArray, alphas: FloatArray) -> FloatArray:
        """(rows, alphas): `freedoms` once that row is taken out."""
        shares, slack = self._leverages(rows @ self.directions.T)
        energies = self.strengths[:, None] ** 2
        kept, lost = energies / (energies + alphas), alphas / (energies + alphas)
        return kept.sum(axis=0) - shares @ (kept * lost) / (slack[:, None] + shares @ lost)

    def _leverages(self, coordinates: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each direction's part in the rows' leverages, and what those lack of 1.

        Kept apart, the two do not cancel under a tiny penalty.
        """
        shares = (coordinates / self.strengths) ** 2
        slack = 1 - shares.sum(axis=1)
        return shares, np.where(slack > _ALONE, slack, 0.0)

    def without(self, row: FloatArray, rank: int) -> "Span | None":
        """The leading directions once ``row``, which is among those spanned, is taken out.

        None if a direction may vanish with the row, which a downdate cannot tell from rounding.
        """
        coordinates = self.directions @ row
        share = coordinates / self.strengths
        leverage = min(float(share @ share), 1.0)
        basis = self._room_to_turn(coordinates, rank)
        if leverage < 0.99 or len(basis) < len(share):
            # A square root of diag(strengths^2) - outer(coordinates, coordinates).
            shrunk = np.outer(share, basis @ coordinates) / (1 + np.sqrt(1 - leverage))
            inner = span(self.strengths[:, None] * basis.T - shrunk).leading(rank)
            return Span(inner.directions @ basis @ self.directions, inner.strengths)
        return None

    def _room_to_turn(self, coordinates: FloatArray, rank: int) -> FloatArray:
        """Orthonormal rows that hold the leading directions once a row is taken out.

        Each is ``coordinates / (strengths^2 - its eigenvalue)``. Over strengths less than half its
        own that is a polynomial of low degree to full precision, so few rows stand for them all.
        """
        size = len(self.strengths)
        cut = self.strengths[rank] / 2 if rank < size else 0.0
        head = int(np.count_nonzero(self.strengths > cut))
        if head + 2 * _DEGREE >= size:
            return np.eye(size)
        points = 2 * (self.strengths[head:] / self.strengths[head]) ** 2 - 1
        tail = np.linalg.qr(chebvander(points, _DEGREE) * coordinates[head:, None])[0]
        return block_diag(np.eye(head), tail.T)


def span(rows: FloatArray) -> Span:
    """The singular directions of ``rows``, up to their numerical rank."""
    if rows.size <= _SMALL:
        return _trimmed(*np.linalg.svd(rows, full_matrices=False)[1:])
    return _trimmed(*(_tall(lambda: [rows]) if len(rows) >= rows.shape[1] else _wide(rows)))


def span_of(atoms: Atoms, members: IntArray, basis: FloatArray | None = None) -> Span:
    """The `span` of the atoms ``members``, without holding many at once.

    A ``basis`` of orthonormal rows that holds them all makes it cheaper.
    """
    width = atoms.shape[1] if basis is None else len(basis)
    step = max(_BLOCK_CELLS // atoms.shape[1], width)

    def blocks() -> Iterator[FloatArray]:
        for first in range(0, max(len(members), 1), step):
            rows = atoms[members[first : first + step]]
            yield rows if basis is None else rows @ basis.T

    found = span(*blocks()) if len(members) <= step else _trimmed(*_tall(blocks))
    return found if basis is None else Span(found.directions @ basis, found.strengths)


def _trimmed(strengths: FloatArray, directions: FloatArray) -> Span:
    rank = np.count_nonzero(strengths > _NULL * strengths.max(initial=0.0))
    return Span(np.ascontiguousarray(directions[:rank]), strengths[:rank])


def _eigen(gram: FloatArray) -> tuple[FloatArray, FloatArray, int]:
    """Singular values and vectors (as rows), largest first, and how many can be trusted."""
    values, vectors = np.linalg.eigh(gram)
    clear = int(np.count_nonzero(values > _FAINT * values.max(initial=0.0)))
    return np.sqrt(np.abs(values[::-1])), vectors.T[::-1].copy(), clear


def _tall(blocks: Callable[[], Iterable[FloatArray]]) -> tuple[FloatArray, FloatArray]:
    gram = reduce(iadd, (rows.T @ rows for rows in blocks()))
    used = np.flatnonzero(gram.diagonal())
    strengths, vectors, clear = _eigen(gram[np.ix_(used, used)])
    directions = np.zeros((len(used), len(gram)))
    directions[:, used] = vectors
    if clear < len(used):  # look at the faint directions again, by themselves
        triangle: Any = np.empty((0, len(used) - clear))
        for rows in blocks():
            triangle = np.linalg.qr(np.vstack([triangle, rows @ directions[clear:].T]), mode="r")
        _, strengths[clear:], turn = np.linalg.svd(triangle)
        directions[clear:] = turn @ directions[clear:]
    return strengths, directions


def _wide(rows: FloatArray) -> tuple[FloatArray, FloatArray]:
    strengths, vectors, clear = _eigen(rows @ rows.T)
    if clear == len(rows):
        return strengths, (vectors / strengths[:, None]) @ rows
    columns, strengths, _ = np.linalg.svd(rows.T, full_matrices=False)
    return strengths, columns.T
