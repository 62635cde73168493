"""Distances to ridge fits on several subspaces: each by itself, or all in collaboration."""

from collections.abc import Sequence

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.jit import kernel
from dasksub.solvers.l2.subspace import Span

_CANCELLED = 1e-6  # a squared distance below this share of the sample's has lost its last digits


@kernel
def _part_sums(
    left: FloatArray, right: FloatArray, weights: FloatArray, bounds: IntArray
) -> FloatArray:
    """Sums of ``left * right * weights`` between the column ``bounds``, in one pass."""
    sums = np.empty((len(left), len(bounds) - 1))
    for row in range(len(left)):
        for part in range(len(bounds) - 1):
            total = 0.0
            for j in range(np.uint64(bounds[part]), np.uint64(bounds[part + 1])):
                total += left[row, j] * right[row, j] * weights[j]
            sums[row, part] = total
    return sums


def _bounds(parts: Sequence[Span]) -> IntArray:
    return np.cumsum([0] + [len(part.strengths) for part in parts])


class SeparateRidge:
    """Fits each of the ``parts`` alone, from one product with all their directions."""

    def __init__(self, parts: Sequence[Span]) -> None:
        self.parts, self.bounds = parts, _bounds(parts)
        self.directions = np.concatenate([part.directions for part in parts])
        self.strengths = np.concatenate([part.strengths for part in parts])
        self.levels = np.concatenate([np.arange(len(part.strengths)) for part in parts])
        self.owners = np.repeat(np.arange(len(parts)), np.diff(self.bounds))

    def distances(
        self, samples: FloatArray, settings: Sequence[tuple[int, FloatArray]]
    ) -> list[FloatArray]:
        """For each (rank, the parts' alphas), the (samples, parts) lengths of what is left."""
        coordinates = samples @ self.directions.T
        energy = np.vecdot(samples, samples)[:, None]
        results = []
        for rank, alphas in settings:
            alpha = alphas[self.owners]
            explained = (1 - (alpha / (self.strengths**2 + alpha)) ** 2) * (self.levels < rank)
            squares = energy - _part_sums(coordinates, coordinates, explained, self.bounds)
            cancelled = squares < _CANCELLED * energy
            for index in np.flatnonzero(cancelled.any(axis=0)).tolist():
                rows = cancelled[:, index]
                left = self.parts[index].leading(rank).remainder(samples[rows], alphas[index])
                squares[rows, index] = np.vecdot(left, left)
            results.append(np.sqrt(squares))
        return results


class JointRidge:
    """Fits all the ``parts`` at once; ``whole`` is the span of all their rows.

    With ``w = (A.T @ A + alpha)^-1 @ x`` the code is ``A @ w``, and part ``c`` contributes
    ``A_c.T @ A_c @ w``. In singular directions that costs no more for many rows than for few.

    Given the parts' ``sizes``, each is penalised by ``alpha`` times its size. That is the same
    problem with its rows divided by the root of the size, and ``whole`` is then the span of those.
    """

    def __init__(self, whole: Span, parts: Sequence[Span], sizes: IntArray | None = None) -> None:
        self.whole, self.bounds = whole, _bounds(parts)
        self.to_parts = np.concatenate([part.directions @ whole.directions.T for part in parts])
        self.owners = np.repeat(np.arange(len(parts)), np.diff(self.bounds))
        self.sizes = np.ones(len(parts)) if sizes is None else sizes
        self.energies = np.concatenate([part.strengths**2 for part in parts])
        self.energies /= self.sizes[self.owners]

    def dual(self, sample: FloatArray, alpha: float) -> FloatArray:
        """``w``, without the part that no row can see."""
        directions = self.whole.directions
        return (directions @ sample / (self.whole.strengths**2 + alpha)) @ directions

    def distances(
        self,
        samples: FloatArray,
        alphas: Sequence[float],
        removed: tuple[FloatArray, IntArray] | None = None,
    ) -> list[FloatArray]:
        """For each alpha, the (samples, parts) distances to each part's contribution.

        ``removed`` gives, for each sample, a row that it may not use and that row's part.
        """
        inside = samples @ self.whole.directions.T
        by_part = inside @ self.to_parts.T
        energy = np.vecdot(samples, samples)[:, None]
        if removed is not None:
            rows, parts = removed
            fewer = np.maximum(self.sizes[parts] - 1, 1)[:, None]
            row = rows @ self.whole.directions.T / np.sqrt(fewer)
            own = self.owners == parts[:, None]
            row_by_part = (row @ self.to_parts.T) * own
        results = []
        for alpha in alphas:
            inverse = 1 / (self.whole.strengths**2 + alpha)
            dual = inside * inverse
            if removed is not None:  # Sherman and Morrison's formula
                away = row * inverse
                self._reweigh(parts, inverse, dual, away)
                weight = (np.vecdot(row, dual) / (1 - np.vecdot(row, away)))[:, None]
                dual += weight * away
            fit = dual @ self.to_parts.T  # times `energies`, it is each part's contribution
            if removed is not None:
                np.multiply(fit, self.sizes[parts, None] / fewer, out=fit, where=own)
                fit -= weight * row_by_part / self.energies
            squares = energy + _part_sums(fit, fit, self.energies**2, self.bounds)
            squares -= _part_sums(fit, by_part, 2 * self.energies, self.bounds)
            results.append(np.sqrt(np.maximum(squares, 0.0)))
        return results

    def _reweigh(self, parts: IntArray, inverse: FloatArray, *solutions: FloatArray) -> None:
        """Correct ``solutions`` for the lighter penalty of a part that lost a row (Woodbury)."""
        for part in np.unique(parts[self.sizes[parts] > 1]):
            span, own = slice(*self.bounds[part : part + 2]), parts == part
            root = np.sqrt(self.energies[span, None]) * self.to_parts[span]
            inner = (self.sizes[part] - 1) * np.eye(len(root)) + root * inverse @ root.T
            for solution in solutions:
                solution[own] -= np.linalg.solve(inner, root @ solution[own].T).T @ root * inverse
