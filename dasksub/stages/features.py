"""Feature steps: fitted on training rows, then applied to every row."""

import math
from collections.abc import Iterable
from typing import Any, ClassVar, Literal, Self

import numpy as np

from dasksub.arrays import Array, FloatArray
from dasksub.solvers.principal import principal_directions
from dasksub.stages.base import Batch, Count, Shape, Size, Stage, needs_images


class Step(Stage):
    """A step holds only parameters; what `fit` learns is handed back to `apply`."""

    learns: ClassVar[bool] = True  # whether `fit` looks at the training values
    fit_as_task: ClassVar[bool] = (
        False  # fitted once, in a task of its own, and sent to the workers
    )

    @property
    def streams(self) -> bool:
        """Whether `fit` takes a dask array."""
        return False

    def output_shape(self, shape: Shape) -> Shape:
        return shape

    def obstacle(self, shape: Shape, n_train: int) -> str | None:
        return None

    def fit_form(self, siblings: Iterable[Self]) -> Self:
        """The setting whose fit serves this one, given the sweep's others of the same step."""
        return self

    def fit(self, x: FloatArray, stream: np.random.Generator) -> Any:
        return None

    def apply(self, state: Any, x: FloatArray, *, training: bool) -> FloatArray:
        raise NotImplementedError

    def learn(self, training: Batch, classes: Array | None, stream: np.random.Generator) -> Any:
        """`fit`, for a step that may use the labels. Under clustering there are no ``classes``."""
        return self.fit(training.x, stream)

    def transform(self, state: Any, block: Batch, *, training: bool) -> FloatArray:
        """`apply`, for a step that must know which rows it is given."""
        return self.apply(state, block.x, training=training)

    def fitted_values(self, state: Any) -> dict[str, Any]:
        """What each "auto" parameter became."""
        return {}

    def reconstruction_error(self, state: Any, x: FloatArray) -> FloatArray | None:
        return None


class Impute(Step):
    """Fill each missing value with its feature's mean or median."""

    name = "impute"
    strategy: Literal["mean", "median"] = "mean"

    def fit(self, x: FloatArray, stream: np.random.Generator) -> FloatArray:
        known = np.where(np.isnan(x).all(axis=0), 0, x)  # a feature never seen becomes 0
        fill = (np.nanmean if self.strategy == "mean" else np.nanmedian)(known, axis=0)
        # A long sum's rounding must not give a constant feature a spread.
        return np.clip(fill, np.nanmin(known, axis=0), np.nanmax(known, axis=0))

    def apply(self, state: FloatArray, x: FloatArray, *, training: bool) -> FloatArray:
        return np.where(np.isnan(x), state, x)


class _Rescale(Step):
    """Shift and scale each feature. One that is constant up to rounding is only shifted."""

    def fit(self, x: FloatArray, stream: np.random.Generator) -> tuple[FloatArray, ...]:
        low, high = x.min(axis=0), x.max(axis=0)
        # The last tenth of the digits is rounding: 5 eps in single precision, and 37 in double.
        rounding = np.maximum(abs(low), abs(high)) * np.finfo(x.dtype).eps ** 0.9
        constant = high - low <= rounding
        offset, spread = self._offset_and_spread(x, low, np.where(constant, 1, high - low))
        return offset, np.where(constant, 1, spread), np.where(constant, rounding, 0)

    def apply(self, state: tuple[FloatArray, ...], x: FloatArray, *, training: bool) -> FloatArray:
        offset, spread, rounding = state
        shifted = x - offset
        if rounding.any():  # a large constant's rounding would outweigh the scaled features
            shifted[abs(shifted) <= rounding] = 0
        return shifted / spread

    def _offset_and_spread(
        self, x: FloatArray, low: FloatArray, span: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        raise NotImplementedError


class Standardise(_Rescale):
    """Give each feature mean 0 and deviation 1. Follow it with `constant` for subspace methods."""

    name, revision = "standardise", 2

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
    """Map each feature's training range to [0, 1]."""

    name, revision = "minmax", 2

    def _offset_and_spread(
        self, x: FloatArray, low: FloatArray, span: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        return low, span


class Constant(Step):
    """Append a constant, by default √features, so that a subspace can tell x from -x."""

    name = "constant"
    learns = False
    value: Size | Literal["auto"] = "auto"

    def output_shape(self, shape: Shape) -> Shape:
        return (math.prod(shape) + 1,)

    def fit(self, x: FloatArray, stream: np.random.Generator) -> float:
        return math.sqrt(x[0].size) if self.value == "auto" else self.value

    def apply(self, state: float, x: FloatArray, *, training: bool) -> FloatArray:
        return np.hstack([flat(x), np.full((len(x), 1), state, x.dtype)])

    def fitted_values(self, state: float) -> dict[str, Any]:
        return {"value": state} if self.value == "auto" else {}


class UnitLength(Step):
    """Scale each sample to length 1."""

    name = "unit_length"
    learns = False

    def apply(self, state: None, x: FloatArray, *, training: bool) -> FloatArray:
        length = np.linalg.norm(flat(x), axis=1, keepdims=True)
        return (flat(x) / np.where(length > 0, length, 1)).reshape(x.shape)


class PCA(Step):
    """Project on the leading principal directions (eigenfaces); `centre` subtracts the mean."""

    name = "pca"
    fit_as_task = True
    rank: Count
    centre: bool = False

    def output_shape(self, shape: Shape) -> Shape:
        return (self.rank,)

    def obstacle(self, shape: Shape, n_train: int) -> str | None:
        most = min(math.prod(shape), n_train - 1)
        if self.rank <= most:
            return None
        return (
            f"pca has rank = {self.rank}, but {n_train} training rows of {math.prod(shape)} "
            f"features have only {most} principal directions. Use a rank of at most {most}."
        )

    def fit_form(self, siblings: Iterable[Self]) -> Self:
        return self.replace(rank=max(other.rank for other in siblings), centre=False)

    def fit(self, x: FloatArray, stream: np.random.Generator) -> tuple[FloatArray, ...]:
        return principal_directions(flat(x), self.rank)

    def apply(self, state: tuple[FloatArray, ...], x: FloatArray, *, training: bool) -> FloatArray:
        mean, directions = state
        return (flat(x) - mean if self.centre else flat(x)) @ directions[: self.rank].T

    def reconstruction_error(self, state: tuple[FloatArray, ...], x: FloatArray) -> FloatArray:
        mean, directions = state
        centred = flat(x) - mean
        kept = centred @ directions[: self.rank].T
        total, explained = (np.einsum("ij,ij->i", v, v, dtype=np.float64) for v in (centred, kept))
        return np.maximum(total - explained, 0)


class Downsample(Step):
    """Average blocks of `factor` x `factor` pixels; those at the far edges may be smaller."""

    name = "downsample"
    learns = False
    factor: Count

    def output_shape(self, shape: Shape) -> Shape:
        return (*(math.ceil(side / self.factor) for side in shape[:2]), *shape[2:])

    def obstacle(self, shape: Shape, n_train: int) -> str | None:
        return needs_images(self.name, shape)

    def apply(self, state: None, x: FloatArray, *, training: bool) -> FloatArray:
        for axis in (1, 2):
            block = np.arange(x.shape[axis]) // self.factor
            member = block == np.arange(block[-1] + 1)[:, None]
            average = (member / member.sum(axis=1, keepdims=True)).astype(x.dtype)
            x = np.moveaxis(np.tensordot(x, average, (axis, 1)), -1, axis)
        return x


class RandomProjection(Step):
    """Project on `rank` Gaussian directions."""

    name = "random_projection"
    learns = False
    rank: Count

    @property
    def is_random(self) -> bool:
        return True

    def output_shape(self, shape: Shape) -> Shape:
        return (self.rank,)

    def obstacle(self, shape: Shape, n_train: int) -> str | None:
        if self.rank <= math.prod(shape):
            return None
        return f"random_projection has rank = {self.rank}. Use at most {math.prod(shape)}."

    def fit(self, x: FloatArray, stream: np.random.Generator) -> FloatArray:
        return stream.standard_normal((self.rank, x[0].size), np.float32) / math.sqrt(self.rank)

    def apply(self, state: FloatArray, x: FloatArray, *, training: bool) -> FloatArray:
        return flat(x) @ state.T


def flat(x: FloatArray) -> FloatArray:
    return x.reshape(len(x), -1)
