"""The span of some rows, by their singular directions, and the same span without one row."""

from dataclasses import dataclass

import numpy as np

from dasksub.arrays import FloatArray

_NULL = 1e-10  # singular values below this share of the largest are rounding noise
_FAINT = 1e-8  # a Gram matrix blurs eigenvalues below this share of the largest
_SMALL = 2**15  # cells up to which a plain SVD is as quick


@dataclass(frozen=True)
class Subspace:
    """Singular directions, strongest first."""

    directions: FloatArray  # (rank, features), orthonormal rows
    strengths: FloatArray  # their singular values

    def leading(self, rank: int | None) -> "Subspace":
        return Subspace(self.directions[:rank], self.strengths[:rank])

    def remainder(self, samples: FloatArray, alpha: float) -> FloatArray:
        """What a ridge fit with penalty ``alpha`` leaves of each sample."""
        kept = self.strengths**2 / (self.strengths**2 + alpha)
        return samples - (samples @ self.directions.T * kept) @ self.directions

    def without(self, rows: FloatArray, index: int) -> "Subspace":
        """Given that this is the span of ``rows``, the span of all but ``rows[index]``."""
        coordinates = self.directions @ rows[index]
        share = coordinates / self.strengths
        leverage = share @ share
        if leverage < 0.99:
            # A square root of diag(strengths^2) - outer(coordinates, coordinates).
            shrunk = np.outer(share, coordinates) / (1 + np.sqrt(1 - leverage))
            inner = span(np.diag(self.strengths) - shrunk)
        else:  # a direction may vanish with the row, which a downdate cannot tell from rounding
            inner = span(np.delete(rows, index, axis=0) @ self.directions.T)
        return Subspace(inner.directions @ self.directions, inner.strengths)


def span(rows: FloatArray) -> Subspace:
    """The singular directions of ``rows``, up to their numerical rank."""
    if rows.size <= _SMALL:
        strengths, directions = np.linalg.svd(rows, full_matrices=False)[1:]
    else:
        strengths, directions = (_tall if len(rows) >= rows.shape[1] else _wide)(rows)
    rank = np.count_nonzero(strengths > _NULL * strengths.max(initial=0.0))
    return Subspace(np.ascontiguousarray(directions[:rank]), strengths[:rank])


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
