"""The span of some rows, by their singular directions, and the same span without one row."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.linalg import block_diag

from dasksub.arrays import FloatArray

_NULL = 1e-10  # singular values below this share of the largest are rounding noise
_FAINT = 1e-8  # a Gram matrix blurs eigenvalues below this share of the largest
_ALONE = 1e-9  # a row whose leverage is this close to 1 has a direction to itself
_DEGREE = 14  # each degree divides the error by 14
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

    def without(self, rows: FloatArray, index: int, rank: int) -> "Span":
        """Given that this is the span of ``rows``, the leading directions of all but one."""
        coordinates = self.directions @ rows[index]
        share = coordinates / self.strengths
        leverage = min(share @ share, 1.0)
        basis = self._room_to_turn(coordinates, rank)
        if leverage < 0.99 or len(basis) < len(share):
            # A square root of diag(strengths^2) - outer(coordinates, coordinates).
            shrunk = np.outer(share, basis @ coordinates) / (1 + np.sqrt(1 - leverage))
            inner = span(self.strengths[:, None] * basis.T - shrunk).leading(rank)
            return Span(inner.directions @ basis @ self.directions, inner.strengths)
        # A direction may vanish with the row, which a downdate cannot tell from rounding.
        inner = span(np.delete(rows, index, axis=0) @ self.directions.T).leading(rank)
        return Span(inner.directions @ self.directions, inner.strengths)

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
        strengths, directions = np.linalg.svd(rows, full_matrices=False)[1:]
    else:
        strengths, directions = (_tall if len(rows) >= rows.shape[1] else _wide)(rows)
    rank = np.count_nonzero(strengths > _NULL * strengths.max(initial=0.0))
    return Span(np.ascontiguousarray(directions[:rank]), strengths[:rank])


def _eigen(gram: FloatArray) -> tuple[FloatArray, FloatArray, int]:
    """Singular values and vectors (as rows), largest first, and how many can be trusted."""
    values, vectors = np.linalg.eigh(gram)
    clear = int(np.count_nonzero(values > _FAINT * values.max(initial=0.0)))
    return np.sqrt(np.abs(values[::-1])), vectors.T[::-1].copy(), clear


def _tall(rows: FloatArray) -> tuple[FloatArray, FloatArray]:
    gram = rows.T @ rows
    used = np.flatnonzero(gram.diagonal())
    strengths, vectors, clear = _eigen(gram[np.ix_(used, used)])
    directions = np.zeros((len(used), rows.shape[1]))
    directions[:, used] = vectors
    if clear < len(used):  # look at the faint directions again, by themselves
        triangle = np.linalg.qr(rows @ directions[clear:].T, mode="r")
        _, strengths[clear:], turn = np.linalg.svd(triangle)
        directions[clear:] = turn @ directions[clear:]
    return strengths, directions


def _wide(rows: FloatArray) -> tuple[FloatArray, FloatArray]:
    strengths, vectors, clear = _eigen(rows @ rows.T)
    if clear == len(rows):
        return strengths, (vectors / strengths[:, None]) @ rows
    columns, strengths, _ = np.linalg.svd(rows.T, full_matrices=False)
    return strengths, columns.T
