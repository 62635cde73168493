"""The few figures of a training set that "auto" follows, and the same without any one row."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dasksub.arrays import Array, BoolArray, FloatArray, IntArray
from dasksub.solvers.atoms import Atoms
from dasksub.solvers.jit import kernel

_BLOCK_CELLS = 2**17
_BALANCED = 1.5  # the largest class over the smallest, at most
_CONSTANT = 1e-11  # a deviation below this share of a column's mean is rounding


def rounded(value: float, figures: int = 2) -> float:
    return float(f"{value:.{figures}g}")


class DataProfile(NamedTuple):
    """All that "auto" parameters may depend on. It is coarse, so that one row seldom changes it.

    Lengths are multiples of ``unit``, so the rounding is the same whatever the data's own unit.
    """

    n_features: int
    unit: float  # the longest row's length
    class_size: float  # mean
    small_class: float  # the lower quartile of the sizes
    balanced: bool
    fill: float  # rows for each feature, up to 1
    length: float  # a row's mean l2 norm
    l1_norm: float  # a row's mean
    spread: float  # a row's mean squared distance from the mean of its class
    separation: float  # the share of the variance that lies between the classes
    evenness: float  # the median variance of a column over the mean, up to 1
    penalties: tuple[float, ...] = ()  # `nsc` alone: the typical one, then any class by class


class Moments(NamedTuple):
    """What a profile needs from the rows themselves."""

    mean: FloatArray
    scatter: FloatArray  # each column's sum of squares about the mean
    shares: FloatArray  # (3, rows): l2 norm, l1 norm, squared distance from the class's centre

    @classmethod
    def of(cls, rows: Atoms, labels: IntArray) -> "Moments":
        sizes = np.bincount(labels)
        members = csr_array((1 / sizes[labels], (labels, np.arange(len(rows)))))
        centres = rows.combine(members)
        mean = sizes @ centres / len(rows)
        scatter, shares = sizes @ (centres - mean) ** 2, np.empty((3, len(rows)))
        _add_rows(rows.values, rows.factors, labels, centres, scatter, shares)
        return cls(mean, scatter, shares)


@kernel
def _add_rows(
    values: Array,
    factors: FloatArray,
    labels: IntArray,
    centres: FloatArray,
    scatter: FloatArray,
    shares: FloatArray,
) -> None:
    for row in range(len(values)):
        source, factor, centre = values[row], factors[row], centres[labels[row]]
        squares = magnitudes = distance = 0.0
        for f in range(len(scatter)):
            value = source[f] * factor
            away = (value - centre[f]) ** 2
            scatter[f] += away
            squares += value**2
            magnitudes += abs(value)
            distance += away
        shares[0, row], shares[1, row], shares[2, row] = np.sqrt(squares), magnitudes, distance


class TrainingSums:
    """Sums over the rows, from which one row can be taken out again."""

    def __init__(self, rows: Atoms, labels: IntArray, moments: Moments) -> None:
        self.rows, self.labels, self.sizes = rows, labels, np.bincount(labels)
        self.mean, self.scatter, self.shares = moments
        self.unit = _unit(self.shares[0])
        totals = self.shares.sum(axis=1, keepdims=True)
        self.profile = self._describe([_classes(self.sizes)], totals, self.scatter[None])[0]

    def profiles_without(self, absent: IntArray) -> list[DataProfile]:
        """For each of the rows ``absent``, the profile that a refit without it would have."""
        if len(self.rows) == 1:
            return [self.profile] * len(absent)

        @cache
        def classes_without(size: int) -> tuple[int, int, float, bool]:
            shrinks = np.arange(len(self.sizes)) == np.argmax(self.sizes == size)
            return _classes(self.sizes - shrinks)

        sizes, taken = self.sizes[self.labels[absent]], self.shares[:, absent]
        taken[2] *= sizes / np.maximum(sizes - 1, 1)  # the centre moves away from the row
        totals, profiles = self.shares.sum(axis=1, keepdims=True) - taken, []
        for part in self._blocks(len(absent)):
            classes = [classes_without(size) for size in sizes[part].tolist()]
            scatter = self._scatter_without(absent[part])
            profiles += self._describe(classes, totals[:, part], scatter)

        longest = self.shares[0].argmax()
        if _unit(np.delete(self.shares[0], longest)) != self.unit:
            for place in np.flatnonzero(absent == longest):
                labels = np.unique(np.delete(self.labels, longest), return_inverse=True)[1]
                stored = self.rows.values, self.rows.factors
                rows = Atoms(*(np.delete(array, longest, axis=0) for array in stored))
                profiles[place] = TrainingSums(rows, labels, Moments.of(rows, labels)).profile
        return profiles

    def _blocks(self, count: int) -> list[slice]:
        step = 1 + _BLOCK_CELLS // self.rows.shape[1]
        return [slice(first, first + step) for first in range(0, count, step)]

    def _scatter_without(self, absent: IntArray) -> FloatArray:
        count = len(self.rows)
        scatter = self.scatter - count / (count - 1) * (self.rows[absent] - self.mean) ** 2
        # Where one row made all of a column's variance, the difference is only rounding.
        lost = (scatter < 1e-6 * self.scatter) & self._varies(self.scatter)
        for place, column in np.argwhere(lost):
            rest = np.delete(self.rows.values[:, column] * self.rows.factors, absent[place])
            scatter[place, column] = rest.var() * len(rest)
        return scatter

    def _varies(self, scatter: FloatArray) -> BoolArray:
        return scatter > len(self.rows) * (_CONSTANT * self.mean) ** 2

    def _describe(
        self, classes: list[tuple[int, int, float, bool]], totals: FloatArray, scatter: FloatArray
    ) -> list[DataProfile]:
        """The profiles of several sets: ``totals`` has a column for each, ``scatter`` a row."""
        count, n_classes, small, balanced = map(np.array, zip(*classes, strict=True))
        n_features, varies = self.rows.shape[1], self._varies(scatter)
        ranked, width = np.sort(np.where(varies, scatter, 0.0)), varies.sum(axis=1)
        middle = n_features - np.maximum([(width + 1) // 2, (width + 2) // 2], 1)
        median = ranked[np.arange(len(ranked)), middle].mean(axis=0)
        whole = np.where(width > 0, ranked.sum(axis=1), self.unit**2)  # equal rows: any will do
        variance = whole / np.maximum(count - 1, 1)
        within = totals[2] / np.maximum(count - n_classes, 1)
        separation = np.clip(1 - within / variance, 0.02, 0.98)
        figures = [
            count / n_classes,
            np.minimum(count / n_features, 1),
            *np.where(totals[:2] > 0, totals[:2] / count / self.unit, 1),
            (1 - separation) * variance / self.unit**2,
            separation,
            np.where(width > 0, np.clip(median * width / whole, 1e-6, 1), 1),
        ]
        rows = zip(small.tolist(), balanced.tolist(), np.transpose(figures).tolist(), strict=True)
        return [
            DataProfile(n_features, self.unit, rounded(size), quartile, even, *map(rounded, others))  # type: ignore[arg-type]
            for quartile, even, (size, *others) in rows
        ]


def _unit(lengths: FloatArray) -> float:
    """Exactly 1 for rows that were scaled to unit length, and for zeros."""
    return rounded(lengths.max(), 12) or 1.0


def _classes(sizes: IntArray) -> tuple[int, int, float, bool]:
    """The numbers of rows and of classes, a small class's size, and whether they are balanced."""
    present = sorted(sizes[sizes > 0].tolist())
    small = present[len(present) // 4]
    return sum(present), len(present), small, present[-1] <= _BALANCED * present[0]
