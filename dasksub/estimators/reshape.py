"""Raw samples in the form that a fitted model was trained on."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from dasksub.arrays import Array
from dasksub.errors import InputError
from dasksub.phrases import listed, printable, shape_text


class Reshape(TransformerMixin, BaseEstimator):
    """Turn flat rows into images or images into flat rows, and refuse samples of another size.

    It is the first step of `Results.model`, and needs no fit.

    Parameters
    ----------
    shape : tuple of int
        The shape of one sample afterwards; ``(-1,)`` flattens samples of any size.
    dtype : str, optional
        Their type afterwards. By default it stays.
    columns : list of str, optional
        The features' names. A data frame with named columns must have these, in any order.

    Attributes
    ----------
    n_features_in_ : int

    Examples
    --------
    >>> import dasksub
    >>> dasksub.Reshape((2, 2)).transform([[1, 2, 3, 4]]).tolist()
    [[[1, 2], [3, 4]]]
    """

    def __init__(
        self, shape: Sequence[int], dtype: str | None = None, columns: Sequence[str] | None = None
    ) -> None:
        self.shape, self.dtype, self.columns = shape, dtype, columns

    @property
    def n_features_in_(self) -> int:
        if -1 in self.shape:
            raise AttributeError("it takes any number of features")
        return math.prod(self.shape)

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Do nothing.

        Parameters
        ----------
        X, y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> import dasksub
        >>> dasksub.Reshape((4,)).fit([[[1, 2], [3, 4]]])
        Reshape(shape=(4,))
        """
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Give the samples their shape and type, in a new dense array.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Flat rows, or a stack of images.

        Returns
        -------
        ndarray of shape ``(n_samples, *shape)``

        Examples
        --------
        >>> import dasksub
        >>> dasksub.Reshape((4,), "float32").transform([[[1, 2], [3, 4]]]).tolist()
        [[1.0, 2.0, 3.0, 4.0]]
        """
        x = self._in_order(X.toarray() if hasattr(X, "toarray") else X)
        # A copy, since a later step may write to its input.
        x = np.array(x, self.dtype, order="C")
        if -1 not in self.shape and not same_layout(x.shape[1:], self.shape):
            raise InputError(
                f"These samples have {described(x.shape[1:])}, and the model takes "
                f"{described(self.shape)}. Give an array of shape "
                f"(n, {', '.join(map(str, self.shape))}), even for n = 1."
            )
        return x.reshape(len(x), *self.shape)

    def _in_order(self, X: Any) -> Any:
        given = list(getattr(X, "columns", ()))
        if not (self.columns and given and all(isinstance(name, str) for name in given)):
            return X
        if absent := sorted(set(self.columns) - set(given)):
            raise InputError(
                f"The model was trained on columns that these samples lack: "
                f"{printable(listed(absent))}. Add them, or give a plain array."
            )
        return X[list(self.columns)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.three_d_array = tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def same_layout(given: Sequence[int], wanted: Sequence[int]) -> bool:
    """Whether one is the other, perhaps flattened. An image of 4x16 is not one of 8x8."""
    first, second = ([side for side in shape if side > 1] for shape in (given, wanted))
    is_flat = min(len(given), len(wanted)) <= 1
    return first == second or (is_flat and math.prod(given) == math.prod(wanted))


def described(shape: Sequence[int]) -> str:
    """A sample's size, as in "64 values (8x8)"."""
    return f"{math.prod(shape):,} values" + (f" ({shape_text(shape)})" if len(shape) > 1 else "")
