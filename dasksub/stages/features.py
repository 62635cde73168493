"""Feature steps: fitted on training rows, then applied to every row."""

import math
from collections.abc import Iterable
from importlib import import_module
from typing import Any, ClassVar, Literal, Self

import numpy as np

from dasksub.arrays import Array, FloatArray
from dasksub.stages.base import Batch, Count, Shape, Size, Stage, needs_images

_HOME = "dasksub.estimators.features"


class Step(Stage):
    """A step holds only parameters; what `fit` learns is handed back to `apply`."""

    learns: ClassVar[bool] = True  # whether `fit` looks at the training values
    fit_as_task: ClassVar[bool] = False  # fitted once, and sent to the workers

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

    def to_sklearn(self, state: Any) -> Any:
        """The fitted transformer that does what `apply` does to test rows."""
        raise NotImplementedError


class _OwnStep(Step):
    """A step whose state is one of our transformers, which are slow to import."""

    transformer: ClassVar[str]  # its class

    def import_code(self) -> None:
        import_module(_HOME)

    def _unfitted(self, **extra: Any) -> Any:
        return getattr(import_module(_HOME), self.transformer)(**self.parameters, **extra)

    def fit(self, x: FloatArray, stream: np.random.Generator) -> Any:
        return self._unfitted().fit_unchecked(x)

    def apply(self, state: Any, x: FloatArray, *, training: bool) -> FloatArray:
        return self.to_sklearn(state).transform_unchecked(x)

    def to_sklearn(self, state: Any) -> Any:
        return state


class Impute(_OwnStep):
    """Fill each missing value with its feature's mean or median."""

    name, transformer = "impute", "Impute"
    strategy: Literal["mean", "median"] = "mean"


class Standardise(_OwnStep):
    """Give each feature mean 0 and deviation 1. Follow it with `constant` for subspace methods."""

    name, transformer, revision = "standardise", "Standardise", 2


class MinMax(_OwnStep):
    """Map each feature's training range to [0, 1]."""

    name, transformer, revision = "minmax", "MinMax", 2


class Constant(_OwnStep):
    """Append a constant, by default √features, so that a subspace can tell x from -x."""

    name, transformer = "constant", "Constant"
    learns = False
    value: Size | Literal["auto"] = "auto"

    def output_shape(self, shape: Shape) -> Shape:
        return (math.prod(shape) + 1,)

    def fitted_values(self, state: Any) -> dict[str, Any]:
        return {"value": state.value_} if self.value == "auto" else {}


class UnitLength(_OwnStep):
    """Scale each sample to length 1."""

    name, transformer = "unit_length", "UnitLength"
    learns = False


class PCA(_OwnStep):
    """Project on the leading principal directions (eigenfaces); `centre` subtracts the mean."""

    name, transformer = "pca", "PCA"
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

    def to_sklearn(self, state: Any) -> Any:
        return state.narrowed(self.rank, self.centre)

    def reconstruction_error(self, state: Any, x: FloatArray) -> FloatArray:
        return self.to_sklearn(state).squared_errors(x)


class Downsample(_OwnStep):
    """Average blocks of `factor` x `factor` pixels; those at the far edges may be smaller."""

    name, transformer = "downsample", "Downsample"
    learns = False
    factor: Count

    def output_shape(self, shape: Shape) -> Shape:
        return (*(math.ceil(side / self.factor) for side in shape[:2]), *shape[2:])

    def obstacle(self, shape: Shape, n_train: int) -> str | None:
        return needs_images(self.name, shape)


class RandomProjection(_OwnStep):
    """Project on `rank` Gaussian directions."""

    name, transformer = "random_projection", "RandomProjection"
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

    def fit(self, x: FloatArray, stream: np.random.Generator) -> Any:
        return self._unfitted(random_state=stream).fit_unchecked(x)


def flat(x: FloatArray) -> FloatArray:
    return x.reshape(len(x), -1)
