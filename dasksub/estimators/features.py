"""The feature steps of a sweep, as scikit-learn transformers."""

import copy
import math
from typing import ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin

from dasksub.arrays import FloatArray
from dasksub.errors import InputError
from dasksub.estimators import parameters as allow
from dasksub.estimators.transformer_base import Transformer
from dasksub.solvers.principal import principal_directions


class Impute(OneToOneFeatureMixin, Transformer):
    """Fill each missing value with its feature's mean or median. It is ``impute`` in a sweep.

    Parameters
    ----------
    strategy : {"mean", "median"}, default="mean"

    Attributes
    ----------
    fill_ : ndarray of one sample's shape
        What stands in for NaN; 0 for a feature that no training row has.

    Examples
    --------
    >>> import dasksub
    >>> dasksub.Impute().fit_transform([[1], [float("nan")], [5]]).tolist()
    [[1.0], [3.0], [5.0]]
    """

    _allowed: ClassVar = {"strategy": allow.Allowed(("mean", "median"))}
    _takes_missing_values = True

    def __init__(self, strategy: str = "mean") -> None:
        self.strategy = strategy

    def _fit(self, x: FloatArray) -> None:
        known = np.where(np.isnan(x).all(axis=0), 0, x)
        fill = (np.nanmean if self.strategy == "mean" else np.nanmedian)(known, axis=0)
        # A long sum's rounding must not give a constant feature a spread.
        self.fill_ = np.clip(fill, np.nanmin(known, axis=0), np.nanmax(known, axis=0))

    def transform_unchecked(self, x: FloatArray) -> FloatArray:
        return np.where(np.isnan(x), self.fill_.astype(x.dtype, copy=False), x)


class _Rescale(OneToOneFeatureMixin, Transformer):
    """Shift and scale each feature. One that is constant up to rounding is only shifted."""

    def _fit(self, x: FloatArray) -> None:
        low, high = x.min(axis=0), x.max(axis=0)
        # The last tenth of the digits is rounding: 5 eps in single precision, and 37 in double.
        rounding = np.maximum(abs(low), abs(high)) * np.finfo(x.dtype).eps ** 0.9
        constant = high - low <= rounding
        self.offset_, spread = self._offset_and_spread(x, low, np.where(constant, 1, high - low))
        self.scale_, self._rounding = np.where(constant, 1, spread), np.where(constant, rounding, 0)

    def transform_unchecked(self, x: FloatArray) -> FloatArray:
        shifted = x - self.offset_
        if self._rounding.any():  # a large constant's rounding would outweigh the scaled features
            shifted[abs(shifted) <= self._rounding] = 0
        return shifted / self.scale_

    def _offset_and_spread(
        self, x: FloatArray, low: FloatArray, span: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        raise NotImplementedError


class Standardise(_Rescale):
    """Give each feature mean 0 and deviation 1. It is ``standardise`` in a sweep.

    A feature that is constant up to rounding becomes 0. Follow it with `Constant` for the
    subspace classifiers.

    Attributes
    ----------
    offset_, scale_ : ndarray of one sample's shape
        Each feature's mean, and its standard deviation or 1.

    Examples
    --------
    >>> import dasksub
    >>> dasksub.Standardise().fit_transform([[1, 7], [3, 7]]).tolist()
    [[-1.0, 0.0], [1.0, 0.0]]
    """

    def _offset_and_spread(
        self, x: FloatArray, low: FloatArray, span: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        unit = x - low  # in [0, 1], no sum loses a small spread and no square underflows
        unit /= span
        mean = np.einsum("i...->...", unit, dtype=np.float64) / len(x)
        unit -= mean.astype(x.dtype)
        variance = np.einsum("i...,i...->...", unit, unit, dtype=np.float64) / len(x)
        return (low + span * mean).astype(x.dtype), (span * np.sqrt(variance)).astype(x.dtype)


class MinMax(_Rescale):
    """Map each feature's training range to [0, 1]. It is ``minmax`` in a sweep.

    A feature that is constant up to rounding becomes 0.

    Attributes
    ----------
    offset_, scale_ : ndarray of one sample's shape
        Each feature's least value, and its range or 1.

    Examples
    --------
    >>> import dasksub
    >>> dasksub.MinMax().fit_transform([[1], [2], [5]]).tolist()
    [[0.0], [0.25], [1.0]]
    """

    def _offset_and_spread(
        self, x: FloatArray, low: FloatArray, span: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        return low, span


class Constant(ClassNamePrefixFeaturesOutMixin, Transformer):
    """Append a constant, so that a subspace can tell x from -x. It is ``constant`` in a sweep.

    Parameters
    ----------
    value : float or "auto", default="auto"
        "auto" is the square root of the number of features.

    Attributes
    ----------
    value_ : float

    Examples
    --------
    >>> import dasksub
    >>> dasksub.Constant().fit_transform([[0, 1, 0, 1]]).tolist()
    [[0.0, 1.0, 0.0, 1.0, 2.0]]
    """

    _allowed: ClassVar = {"value": allow.NOT_NEGATIVE | "auto"}

    def __init__(self, value: float | str = "auto") -> None:
        self.value = value

    def _fit(self, x: FloatArray) -> None:
        self.value_ = math.sqrt(x[0].size) if self.value == "auto" else float(self.value)
        self._n_features_out = x[0].size + 1

    def transform_unchecked(self, x: FloatArray) -> FloatArray:
        return np.hstack([_flat(x), np.full((len(x), 1), self.value_, x.dtype)])


class UnitLength(OneToOneFeatureMixin, Transformer):
    """Scale each sample to length 1, unless it is zero. It is ``unit_length`` in a sweep.

    Attributes
    ----------
    sample_shape_ : tuple of int

    Examples
    --------
    >>> import dasksub
    >>> dasksub.UnitLength().fit_transform([[3, 4], [0, 0]]).tolist()
    [[0.6, 0.8], [0.0, 0.0]]
    """

    def transform_unchecked(self, x: FloatArray) -> FloatArray:
        length = np.linalg.norm(_flat(x), axis=1, keepdims=True)
        return (_flat(x) / np.where(length > 0, length, 1)).reshape(x.shape)


class PCA(ClassNamePrefixFeaturesOutMixin, Transformer):
    """Project on the leading principal directions (eigenfaces). It is ``pca`` in a sweep.

    Parameters
    ----------
    rank : int
        The number of directions: at most that of the features, and below that of the rows.
    centre : bool, default=False
        Whether `transform` subtracts the mean. The directions are those of centred rows either
        way; the subspace classifiers do better if the mean stays.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
    components_ : ndarray of shape (rank, n_features)
        Those beyond the data's own rank are zero.

    Examples
    --------
    >>> import dasksub
    >>> dasksub.PCA(rank=1, centre=True).fit_transform([[1, 5], [3, 5]]).tolist()
    [[-1.0], [1.0]]
    """

    _allowed: ClassVar = {"rank": allow.COUNT, "centre": allow.EVERY_CLASSIFIER["normalize"]}

    def __init__(self, rank: int, centre: bool = False) -> None:
        self.rank, self.centre = rank, centre

    def _check(self, x: FloatArray) -> None:
        if self.rank > min(len(x), x[0].size):
            raise InputError(
                f"rank = {self.rank}, but there are {len(x)} sample(s) of {x[0].size} feature(s). "
                "Use a rank of at most the smaller number."
            )

    def _fit(self, x: FloatArray) -> None:
        self.mean_, self.components_ = principal_directions(_flat(x), self.rank)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def narrowed(self, rank: int, centre: bool) -> Self:
        """The fit of another setting, of at most this rank. It shares the arrays."""
        other = copy.copy(self)
        other.rank, other.centre, other.components_ = rank, centre, self.components_[:rank]
        return other

    def transform_unchecked(self, x: FloatArray) -> FloatArray:
        return (_flat(x) - self.mean_ if self.centre else _flat(x)) @ self.components_.T

    def squared_errors(self, x: FloatArray) -> FloatArray:
        """Each sample's squared distance from the subspace through ``mean_``."""
        centred = _flat(x) - self.mean_
        kept = centred @ self.components_.T
        total, explained = (np.einsum("ij,ij->i", v, v, dtype=np.float64) for v in (centred, kept))
        return np.maximum(total - explained, 0)


class Downsample(Transformer):
    """Average blocks of pixels in a stack of images. It is ``downsample`` in a sweep.

    Parameters
    ----------
    factor : int
        The side of a block. Those at the far edges may be smaller.

    Attributes
    ----------
    sample_shape_ : tuple of int

    Examples
    --------
    >>> import dasksub
    >>> dasksub.Downsample(factor=2).fit_transform([[[1, 3, 8], [5, 7, 2]]]).tolist()
    [[[4.0, 5.0]]]
    """

    _allowed: ClassVar = {"factor": allow.COUNT}

    def __init__(self, factor: int) -> None:
        self.factor = factor

    def _check(self, x: FloatArray) -> None:
        if x.ndim < 3:
            raise InputError(
                f"Downsample needs a stack of images, but these are flat rows of {x.shape[1]} "
                "values. Put dasksub.Reshape((height, width)) before it."
            )

    def transform_unchecked(self, x: FloatArray) -> FloatArray:
        for axis in (1, 2):
            block = np.arange(x.shape[axis]) // self.factor
            member = block == np.arange(block[-1] + 1)[:, None]
            average = (member / member.sum(axis=1, keepdims=True)).astype(x.dtype)
            x = np.moveaxis(np.tensordot(x, average, (axis, 1)), -1, axis)
        return x


class RandomProjection(ClassNamePrefixFeaturesOutMixin, Transformer):
    """Project on Gaussian directions. It is ``random_projection`` in a sweep.

    Parameters
    ----------
    rank : int
        The number of directions.
    random_state : int or numpy.random.Generator, optional
        A generator is copied, so that every fit draws the same directions.

    Attributes
    ----------
    components_ : ndarray of shape (rank, n_features)
        Their entries have variance 1 / rank, which keeps lengths on average.

    Examples
    --------
    >>> import dasksub
    >>> dasksub.RandomProjection(rank=2, random_state=0).fit_transform([[1, 2, 3]]).shape
    (1, 2)
    """

    _allowed: ClassVar = {"rank": allow.COUNT}

    def __init__(self, rank: int, random_state: int | np.random.Generator | None = None) -> None:
        self.rank, self.random_state = rank, random_state

    def _fit(self, x: FloatArray) -> None:
        stream = np.random.default_rng(copy.deepcopy(self.random_state))
        draws = stream.standard_normal((self.rank, x[0].size), np.float32)
        self.components_, self._n_features_out = draws / math.sqrt(self.rank), self.rank

    def transform_unchecked(self, x: FloatArray) -> FloatArray:
        return _flat(x) @ self.components_.T


def _flat(x: FloatArray) -> FloatArray:
    return x.reshape(len(x), -1)
