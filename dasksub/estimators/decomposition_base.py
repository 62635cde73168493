"""What the eight decompositions share: their checks, and everything that follows the fit."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from dasksub.arrays import Array, FloatArray
from dasksub.errors import InputError
from dasksub.estimators import parameters as allow
from dasksub.estimators.ranks import RANK, Rank, resolve_ranks
from dasksub.solvers.decompositions.blocks import InMemory, SampleSource
from dasksub.solvers.decompositions.moments import require_finite
from dasksub.solvers.decompositions.multilinear import DecompositionFit


class Decomposition(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """Turns a stack of samples into a stack of smaller cores."""

    streams: ClassVar[bool] = False  # whether ``fit`` reads a dask or zarr array part by part
    one_sided: ClassVar[bool] = False  # whether only the width is reduced
    _stops_early: ClassVar[bool] = False  # whether reaching max_iter is the usual end
    _allowed: ClassVar = {"rank": RANK, "centring": allow.Allowed(("consistent", "slides"))}

    rank: Rank
    centring: str

    @abstractmethod
    def _solve(self, source: SampleSource, ranks: tuple[int, ...]) -> DecompositionFit: ...

    def check_parameters(self) -> None:
        """Check the parameters, without any data.

        Raises
        ------
        ValueError
            For a value that no data could make valid.

        Examples
        --------
        >>> import dasksub
        >>> dasksub.GKRSL(lam=2).check_parameters()
        """
        allow.check(self, self._allowed)

    def core_shape(self, sample_shape: Sequence[int]) -> tuple[int, ...]:
        """Give the shape of one transformed sample. This needs no fit.

        Parameters
        ----------
        sample_shape : sequence of int
            The shape of one sample.

        Returns
        -------
        tuple of int

        Examples
        --------
        >>> import dasksub
        >>> dasksub.SVD2D(rank=15).core_shape((64, 64, 3))
        (15, 15, 3)
        """
        RANK.check("rank", self.rank)
        return resolve_ranks(self.rank, tuple(sample_shape), one_sided=self.one_sided)

    def obstacle(self, sample_shape: Sequence[int]) -> str | None:
        """Say why this setting cannot work on samples of this shape.

        Parameters
        ----------
        sample_shape : sequence of int
            The shape of one sample.

        Returns
        -------
        str or None
            The reason and the fix, or None if it can work.

        Examples
        --------
        >>> import dasksub
        >>> dasksub.SVD2D(rank=9).obstacle((8, 8))
        'rank = 9 is above the size of 8 x 8 samples. Use a rank of at most 8.'
        """
        try:
            self.core_shape(sample_shape)
        except InputError as error:
            return str(error)
        return None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the mean and the factors.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width, ...)
            A stack of samples, or flat rows. It may be a dask, zarr or xarray array.
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn.datasets import load_digits
        >>> import dasksub
        >>> images = load_digits().images[:100]
        >>> model = dasksub.SVD2D(rank=3).fit(images)
        >>> [factor.shape for factor in model.factors_]
        [(8, 3), (8, 3)]
        """
        self.check_parameters()
        source = self._source(X, reset=True)
        ranks = self.core_shape(source.shape[1:])
        fit = self._solve(source, ranks)
        self._subspace, self._n_features_out = fit.subspace, prod(ranks)
        self.mean_, self.rank_ = fit.subspace.mean, ranks
        self.n_iter_, self.converged_ = fit.n_iter, bool(fit.converged)
        if not (fit.converged or self._stops_early):
            message = f"{type(self).__name__} has not converged after {fit.n_iter} iterations."
            warnings.warn(f"{message} Raise max_iter.", ConvergenceWarning, stacklevel=2)
        return self

    @property
    def factors_(self) -> tuple[FloatArray, ...]:
        """A (side, rank) matrix for each axis; the identity for an axis that is kept whole."""
        check_is_fitted(self)
        pairs = zip(self.mean_.shape, self._subspace.factors, strict=True)
        return tuple(np.eye(side) if factor is None else factor for side, factor in pairs)

    def project(self, X: Any, centre: bool) -> FloatArray:
        """Reduce samples to cores, whatever ``centring`` says.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width, ...)
            A stack of samples, or flat rows. It may be a dask, zarr or xarray array.
        centre : bool
            Whether to subtract ``mean_`` first.

        Returns
        -------
        ndarray of shape ``(n_samples, *rank_)``
            The cores.

        Examples
        --------
        >>> from sklearn.datasets import load_digits
        >>> import dasksub
        >>> images = load_digits().images[:100]
        >>> model = dasksub.SVD2D(rank=3).fit(images)
        >>> model.project(images, centre=False).shape
        (100, 3, 3)
        """
        check_is_fitted(self)
        return self._apply(partial(self._subspace.project, centre=bool(centre)), X)

    def transform(self, X: Any) -> FloatArray:
        """Reduce samples to cores. Under the slides' centring the mean is not subtracted.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width, ...)
            A stack of samples, or flat rows. It may be a dask, zarr or xarray array.

        Returns
        -------
        ndarray of shape ``(n_samples, *rank_)``
            The cores.

        Examples
        --------
        >>> from sklearn.datasets import load_digits
        >>> import dasksub
        >>> images = load_digits().images[:100]
        >>> model = dasksub.SVD2D(rank=3).fit(images)
        >>> model.transform(images[:5]).shape
        (5, 3, 3)
        """
        return self.project(X, centre=self.centring == "consistent")

    def fit_transform(self, X: Any, y: Any = None) -> FloatArray:
        """Fit, and return the training cores, which are centred under either rule.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width, ...)
            A stack of samples, or flat rows. It may be a dask, zarr or xarray array.
        y : ignored

        Returns
        -------
        ndarray of shape ``(n_samples, *rank_)``
            The cores.

        Examples
        --------
        >>> from sklearn.datasets import load_digits
        >>> import dasksub
        >>> dasksub.SVD2D(rank=(4, 2)).fit_transform(load_digits().images).shape
        (1797, 4, 2)
        """
        return self.fit(X).project(X, centre=True)

    def inverse_transform(self, X: Any) -> FloatArray:
        """Rebuild samples from their cores.

        Parameters
        ----------
        X : array-like of shape ``(n_samples, *rank_)``
            Cores from `transform`.

        Returns
        -------
        ndarray of shape (n_samples, height, width, ...)
            The samples that they stand for.

        Examples
        --------
        >>> from sklearn.datasets import load_digits
        >>> import dasksub
        >>> images = load_digits().images[:100]
        >>> model = dasksub.SVD2D(rank=3).fit(images)
        >>> model.inverse_transform(model.transform(images)).shape
        (100, 8, 8)
        """
        check_is_fitted(self)
        cores = check_array(X, allow_nd=True)
        _check_shape("cores", cores.shape[1:], self.rank_)
        return self._subspace.expand(cores, centre=self.centring == "consistent")

    def reconstruction_error(self, X: Any) -> FloatArray:
        """Measure how far samples lie from the fitted subspace through ``mean_``.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width, ...)
            A stack of samples, or flat rows. It may be a dask, zarr or xarray array.

        Returns
        -------
        ndarray of shape (n_samples,)
            Squared Frobenius distances.

        Examples
        --------
        >>> from sklearn.datasets import load_digits
        >>> import dasksub
        >>> images = load_digits().images[:100]
        >>> model = dasksub.SVD2D(rank=3).fit(images)
        >>> model.reconstruction_error([model.mean_]).tolist()
        [0.0]
        """
        check_is_fitted(self)
        return self._apply(self._subspace.residuals, X)

    def _apply(self, function: Callable[[Array], FloatArray], X: Any) -> FloatArray:
        source = self._source(X, reset=False)
        _check_shape("samples", source.shape[1:], self.mean_.shape)
        result = source.fold(function, np.concatenate)
        # Any NaN or infinity reaches the result, which is smaller and so cheaper to search.
        require_finite(np.isfinite(result).all())
        return result

    def _source(self, X: Any, *, reset: bool) -> SampleSource:
        if type(X).__module__.startswith("xarray"):
            X = X.data
        if type(X).__module__.startswith(("dask.array", "zarr")):
            from dasksub.estimators.chunked import Chunked  # dask and zarr are slow to import

            stand_in = np.zeros([min(1, X.shape[0]), *X.shape[1:]], X.dtype)
            self._validate(stand_in, reset=reset)
            return Chunked(X)
        return InMemory(self._validate(X, reset=reset))

    def _validate(self, X: Any, *, reset: bool) -> Array:
        samples = check_array(X, allow_nd=True, ensure_all_finite=False, estimator=self)
        if samples.size == 0:
            raise InputError(f"The samples have shape {samples.shape[1:]}, and so hold no values.")
        if reset or samples.ndim == self.mean_.ndim + 1 == 2:  # stacks get a plainer message
            validate_data(self, X, reset=reset, skip_check_array=True)
        return samples

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_subspace")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _check_shape(what: str, given: tuple[int, ...], fitted: tuple[int, ...]) -> None:
    if given != fitted:
        raise InputError(
            f"These {what} have shape {given}, but the fitted ones have shape {fitted}. "
            f"Pass an array of shape (n, {', '.join(map(str, fitted))}), even for n = 1."
        )
