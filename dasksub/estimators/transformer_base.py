"""What the feature steps share as scikit-learn transformers: the checks of their input."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from dasksub.arrays import FloatArray
from dasksub.errors import InputError
from dasksub.estimators import parameters as allow
from dasksub.phrases import shape_text


class Transformer(TransformerMixin, BaseEstimator, ABC):
    """Takes flat rows or stacks of images. A sweep checks its own data, and skips these checks."""

    _allowed: ClassVar[dict[str, allow.Allowed]] = {}
    _takes_missing_values: ClassVar[bool] = False

    def _check(self, x: FloatArray) -> None:
        """Refuse training rows on which this setting cannot work."""

    def _fit(self, x: FloatArray) -> None:
        """Set the fitted attributes, if it has any of its own."""

    @abstractmethod
    def transform_unchecked(self, x: FloatArray) -> FloatArray:
        """`transform`, for floats of the fitted shape. ``x`` is left as it is."""

    def fit_unchecked(self, x: FloatArray) -> Self:
        """`fit`, for floats and valid parameters."""
        self._fit(x)
        self.sample_shape_, self.n_features_in_ = x.shape[1:], math.prod(x.shape[1:])
        return self

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn from the training rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Flat rows, or a stack of images.
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> import dasksub
        >>> dasksub.MinMax().fit([[1, 10], [3, 50]]).scale_.tolist()
        [2.0, 40.0]
        """
        allow.check(self, self._allowed)
        x = self._floats(X)
        validate_data(self, X, skip_check_array=True)
        self._check(x)
        return self.fit_unchecked(x)

    def transform(self, X: ArrayLike) -> FloatArray:
        """Transform samples. Single precision stays, and integers of up to 16 bits take it too.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Samples of the shape that it was fitted on.

        Returns
        -------
        ndarray of shape (n_samples, ...)

        Examples
        --------
        >>> import dasksub
        >>> dasksub.MinMax().fit([[1, 10], [3, 50]]).transform([[2, 20]]).tolist()
        [[0.5, 0.25]]
        """
        check_is_fitted(self)
        x = self._floats(X)
        if x.ndim == 2 and len(self.sample_shape_) == 1:
            validate_data(self, X, reset=False, skip_check_array=True)
        elif x.shape[1:] != self.sample_shape_:
            raise InputError(
                f"These samples are {shape_text(x.shape[1:])}, but {type(self).__name__} was "
                f"fitted on {shape_text(self.sample_shape_)}. Give them in that shape."
            )
        return self.transform_unchecked(x)

    def _floats(self, X: Any) -> FloatArray:
        finite = "allow-nan" if self._takes_missing_values else True
        x = check_array(X, allow_nd=True, ensure_all_finite=finite, estimator=self)
        return x.astype(np.result_type(x.dtype, np.float32), copy=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = self._takes_missing_values
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
