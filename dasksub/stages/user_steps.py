"""A user's transformer as a feature step."""

import inspect
import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.stages.base import Batch, Shape
from dasksub.stages.features import Step, flat
from dasksub.stages.threads import caught_warnings
from dasksub.stages.user_code.calls import StageError, call
from dasksub.stages.user_stage import UserEstimator


@dataclass(frozen=True)
class FittedTransformer:
    transformer: Any
    rows: IntArray  # that it was fitted on, in rising order
    features: FloatArray  # of those rows, which `fit_transform` may make unlike any later ones
    converged: bool
    lock: Any = field(default_factory=threading.Lock)  # it may not be safe under threads

    @property
    def shape(self) -> Shape:
        return self.features.shape[1:]

    def __reduce__(self) -> tuple[Any, ...]:
        return FittedTransformer, (self.transformer, self.rows, self.features, self.converged)


class UserStep(UserEstimator, Step):
    """Any transformer: a class, an object or a function that returns one."""

    needs = "transform"
    fit_as_task = True

    @property
    def takes_missing_values(self) -> bool:
        return True  # a user's imputer seldom says so

    def learn(self, training: Batch, classes: Array | None, stream: np.random.Generator) -> Any:
        return call(self, "in fit", lambda: self._fit(training, classes, stream))

    def _fit(self, training: Batch, classes: Array | None, stream: np.random.Generator) -> Any:
        from sklearn.exceptions import ConvergenceWarning

        transformer = self.build(int(stream.integers(2**31)), classes)
        if classes is None and not _fit_takes(transformer, "x"):
            raise StageError(f"{self.title} needs labels, and clustering gives it none.")
        takes_labels = _fit_takes(transformer, "x", "y")
        labels = [classes[training.y]] if classes is not None and takes_labels else []
        with caught_warnings(ConvergenceWarning) as caught:
            if _has_own_fit_transform(transformer):
                output = transformer.fit_transform(self._input(training.x), *labels)
            else:
                transformer.fit(self._input(training.x), *labels)
                output = transformer.transform(self._input(training.x))
        converged = not any(issubclass(kind, ConvergenceWarning) for kind in caught)
        features = self._checked(output, training.x)
        return FittedTransformer(transformer, training.rows, features, converged)

    def transform(self, state: Any, block: Batch, *, training: bool) -> FloatArray:
        if not training:
            return self.apply(state, block.x, training=False)
        if len(block.rows) == len(state.rows):
            return state.features
        return state.features[np.searchsorted(state.rows, block.rows)]

    def apply(self, state: Any, x: FloatArray, *, training: bool) -> FloatArray:
        from sklearn.exceptions import ConvergenceWarning

        def transform() -> FloatArray:
            with caught_warnings(ConvergenceWarning):
                output = state.transformer.transform(self._input(x))
            return self._checked(output, x)

        with state.lock:
            features = call(self, "in transform", transform)
        if features.shape[1:] != state.shape:
            raise StageError(
                f"{self.title} gave features of shape {state.shape} for the training rows, and "
                f"then {features.shape[1:]}. Choose what to keep in fit, not in transform."
            )
        return features

    def fitted_values(self, state: Any) -> dict[str, Any]:
        return {"converged": state.converged}

    def to_sklearn(self, fitted: Any) -> Any:
        return fitted.transformer

    def _input(self, x: FloatArray) -> FloatArray:
        """A copy, since the rows are shared and a stranger's code may write to them."""
        return np.array(flat(x) if self.flattens else x)

    def _checked(self, output: Any, x: FloatArray) -> FloatArray:
        try:
            features = np.asarray(output.toarray() if hasattr(output, "toarray") else output)
            if features.dtype not in (np.float32, np.float64):
                casting: Any = "unsafe" if features.dtype == object else "safe"
                features = features.astype(np.float64, casting=casting)
        except (TypeError, ValueError, RuntimeError) as error:
            raise StageError(f"{self.title} must return an array of numbers ({error}).") from None
        if features.shape[:1] != (len(x),) or not features.size:
            found = "None" if output is None else f"shape {features.shape}"
            raise StageError(
                f"{self.title} returned {found} for {len(x)} samples. Its transform must return "
                "one row of features for each sample."
            )
        # Missing values may pass through it, but not begin there.
        is_bad = np.isinf(features) if np.isnan(x).any() else ~np.isfinite(features)
        if is_bad.any():
            kind = "NaN" if np.isnan(features[is_bad]).any() else "infinite values"
            raise StageError(
                f"{self.title} returned {kind} for {flat(is_bad).any(axis=1).sum()} of {len(x)} "
                "samples. Look for a division by zero, or a root or logarithm of a negative number."
            )
        # A copy, as it may fill the same array again.
        return features.reshape(len(x), *(features.shape[1:] or [1])).copy()


def _fit_takes(transformer: Any, *arguments: str) -> bool:
    try:
        inspect.signature(transformer.fit).bind(*arguments)
    except TypeError:
        return False
    return True


def _has_own_fit_transform(transformer: Any) -> bool:
    """Whether it has one that bypasses no ``fit`` or ``transform`` of a subclass."""
    for kind in type(transformer).__mro__:
        if found := vars(kind).keys() & {"fit_transform", "fit", "transform"}:
            return "fit_transform" in found and hasattr(transformer, "fit_transform")
    return False
