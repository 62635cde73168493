"""What Mixture NSC learns from the training rows. All of it is in values scaled to [0, 1]."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.atoms import Atoms
from dasksub.solvers.class_noise import class_rows, error_moments, error_sizes
from dasksub.solvers.l2.subspace import span

_BRIGHTNESS = 0.5  # the deviation of an image's overall gain, beyond what its class shows
_POOLED = 0.8  # the share of a table's covariance that all its classes have in common
_TABLE_SIGMA, _TABLE_DENSITY = 0.7, 0.1  # a table has few values to spare, so outliers cost more
_COMMON_RANK, _COMMON_PER_CLASS = 24, 3
# New images stray further than the training rows show, as under another light.
_LEAST_SIGMA, _LEAST_TABLE_SIGMA = 0.06, 0.01
# From the first error size to the second, clean rows' errors become as large as an outlier's.
_DISTINCT, _INDISTINCT = 0.13, 0.23


@dataclass(frozen=True)
class Gaussian:
    """``mean + z @ factors``, for a standard normal ``z``."""

    mean: FloatArray
    factors: FloatArray  # (rank, features): orthogonal rows, longest first

    @classmethod
    def of(cls, mean: FloatArray, rows: FloatArray, rank: int) -> Self:
        """With the leading part of the covariance ``rows.T @ rows``."""
        leading = span(rows.astype(float, copy=False)).leading(rank)
        factors = leading.directions * leading.strengths[:, None]
        return cls(mean.astype(np.float32), factors.astype(np.float32))


@dataclass(frozen=True)
class ClassModel:
    size: int
    gaussian: Gaussian
    moments: FloatArray  # `error_moments`

    @classmethod
    def of(cls, rows: FloatArray, size: int, rank: int, gain: float) -> Self:
        subspace, mean = span(rows), rows.mean(axis=0)
        centre = subspace.directions @ mean
        scatter = np.diag(subspace.strengths**2 / len(rows))
        values, vectors = np.linalg.eigh(scatter - (1 - gain**2) * np.outer(centre, centre))
        factors = (vectors * np.sqrt(np.maximum(values, 0))).T[::-1][:rank] @ subspace.directions
        gaussian = Gaussian(mean.astype(np.float32), factors.astype(np.float32))
        return cls(size, gaussian, error_moments(rows, subspace))


@dataclass(frozen=True)
class Mixture:
    """A table has a range for each column; pixels share one."""

    is_table: bool
    low: FloatArray
    width: FloatArray  # 0 for a constant
    classes: dict[int, ClassModel]
    common: Gaussian  # of all classes together
    sigma: float  # the deviation of a clean value from its class's fit
    outlier_density: float  # 1, or less where an outlier could be mistaken for a clean error

    def scale(self, rows: FloatArray) -> FloatArray:
        return _scale(rows, self.low, self.width)


def fit_mixture(
    atoms: Atoms,
    labels: IntArray,
    rank: int,
    *,
    is_table: bool,
    without: tuple[int, Mixture] | None = None,
) -> Mixture:
    """The model of all atoms, or ``without`` one of them, given the model of all."""
    absent, whole = without or (-1, None)
    rows = np.flatnonzero(np.arange(len(atoms)) != absent)
    low, width = _range(atoms, absent, is_table)
    known: dict[int, ClassModel] = {}
    if whole and not is_table and (low, width) == (whole.low, whole.width):
        known = {label: one for label, one in whole.classes.items() if label != labels[absent]}

    def describe(label: int) -> ClassModel:
        members = rows[labels[rows] == label]
        scaled = _scale(class_rows(atoms, members), low, width)
        if is_table:
            return ClassModel.of(scaled, len(members), atoms.shape[1], gain=0)
        return ClassModel.of(scaled, len(members), rank, _BRIGHTNESS)

    present = np.unique(labels[rows]).tolist()
    classes = {label: known.get(label) or describe(label) for label in present}
    moments = np.concatenate([one.moments for one in classes.values()])
    common, (sigma, size) = _common(list(classes.values())), error_sizes(moments)
    density = float(np.clip((_INDISTINCT - size) / (_INDISTINCT - _DISTINCT), 0.05, 1)) ** 2
    if is_table:
        classes, density = _pooled(classes, rank), density * _TABLE_DENSITY
        sigma = max((sigma if len(moments) else _LEAST_SIGMA) * _TABLE_SIGMA, _LEAST_TABLE_SIGMA)
    else:  # where outliers are indistinct, an unusual stroke must not pass for one
        sigma = max(density * sigma + (1 - density) * size, _LEAST_SIGMA)
    return Mixture(is_table, low, width, classes, common, sigma, density)


def _range(atoms: Atoms, absent: int, is_table: bool) -> tuple[FloatArray, FloatArray]:
    """The least value and the width. One glaring training image cannot squeeze all the others."""
    if is_table:
        low, high = np.full((2, atoms.shape[1]), [[np.inf], [-np.inf]])
        for place, tile in atoms.tiles(np.float64):
            counts = (np.arange(place.start, place.stop) != absent)[:, None]
            np.minimum(low, tile.min(axis=0, where=counts, initial=np.inf), out=low)
            np.maximum(high, tile.max(axis=0, where=counts, initial=-np.inf), out=high)
    else:
        ends = np.array([atoms.values.min(axis=1), atoms.values.max(axis=1)]) * atoms.factors
        lows, highs = ends[:, np.arange(len(atoms)) != absent]
        usual_low, usual_high = np.quantile(lows, 0.1), np.quantile(highs, 0.9)
        room = usual_high - usual_low or np.inf
        low = lows[lows >= usual_low - room].min(keepdims=True)
        high = highs[highs <= usual_high + room].max(keepdims=True)
    return low, np.where(high - low > 1e-12 * np.abs(high), high - low, 0)


def _scale(rows: FloatArray, low: FloatArray, width: FloatArray) -> FloatArray:
    return (rows - low) / np.where(width > 0, width, np.inf)


def _common(classes: list[ClassModel]) -> Gaussian:
    means = np.array([one.gaussian.mean for one in classes], float)
    within = [one.gaussian.factors[:_COMMON_PER_CLASS] for one in classes]
    rows = np.vstack([means - means.mean(axis=0), *within]) / len(classes) ** 0.5
    return Gaussian.of(means.mean(axis=0), rows, _COMMON_RANK)


def _pooled(classes: dict[int, ClassModel], rank: int) -> dict[int, ClassModel]:
    """Each covariance drawn towards their mean, as a table's classes have few rows."""
    total = sum(one.size for one in classes.values())
    parts = [one.gaussian.factors * (one.size / total) ** 0.5 for one in classes.values()]
    shared = np.linalg.qr(np.vstack(parts), mode="r") * _POOLED**0.5

    def blend(own: Gaussian) -> Gaussian:
        return Gaussian.of(own.mean, np.vstack([own.factors * (1 - _POOLED) ** 0.5, shared]), rank)

    return {label: replace(one, gaussian=blend(one.gaussian)) for label, one in classes.items()}
