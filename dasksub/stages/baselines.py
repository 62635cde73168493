"""scikit-learn's classifiers as methods."""

import copy
import socket
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.compat.sklearn import check_parameters
from dasksub.stages.base import Batch, constructor_defaults
from dasksub.stages.methods import FitContext, Method, Predictions, Queries
from dasksub.stages.scores import classify
from dasksub.stages.sklearn_objects import NEUTRAL, input_tag, plain, prepare
from dasksub.stages.threads import caught_warnings
from dasksub.stages.user_code.freshness import OtherCode

_DROWNS = 1e4  # its square loses half of the 16 digits


class FittedClassifier(NamedTuple):
    estimator: Any
    trained: IntArray  # the dataset's classes that it has met
    converged: bool


class Classifier(Method):
    """A method that is an estimator with ``fit`` and ``predict``."""

    fit_as_task = True
    may_write: ClassVar[bool] = True  # to its training rows

    @property
    def flattens(self) -> bool:
        """Whether it takes flat rows, and not samples in their own shape."""
        return True

    def build(self, seed: int, classes: Array | None) -> Any:
        """A new estimator. The seed serves wherever ``random_state`` is unset."""
        raise NotImplementedError

    def import_code(self) -> None:
        resolve_name("dasksub.estimators.support_vectors")

    def fit(self, training: Batch, context: FitContext, **extra: Any) -> Any:
        from sklearn.exceptions import ConvergenceWarning

        estimator = self.build(context.seed, context.classes)
        estimator = estimator.set_params(**extra) if extra else estimator
        x = training.x if self.flattens else context.shaped(training.x)
        with caught_warnings(ConvergenceWarning) as caught:
            # A copy, since the rows are shared and a stranger's code may write to them.
            estimator.fit(np.array(x) if self.may_write else x, context.classes[training.y])
        converged = not any(issubclass(kind, ConvergenceWarning) for kind in caught)
        return FittedClassifier(estimator, np.unique(training.y), converged)

    def score(self, model: Any, queries: Queries, settings: Sequence[Self]) -> list[Predictions]:
        x = queries.x if self.flattens else queries.x.reshape(-1, *queries.shape)
        found = classify(model.estimator, x, queries.classes, model.trained)
        version = {"sklearn_version": self.sklearn_version} if self.sklearn_version else {}
        converged = found.converged & model.converged
        return [replace(found, converged=converged, columns=found.columns | version)]

    def to_sklearn(self, fitted: Any) -> Any:
        return fitted.estimator


class _Baseline(Classifier):
    path: ClassVar[str]
    headline: ClassVar[tuple[str, ...]] = ()
    neutral: ClassVar[tuple[str, ...]] = NEUTRAL
    _sklearn_version: str | None = None

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        return constructor_defaults(resolve_name(cls.path))

    @model_validator(mode="after")
    def _check(self) -> Self:
        import sklearn

        check_parameters(self.build(0, None))  # now, and not after the cluster has started
        self._sklearn_version = sklearn.__version__
        return self

    @property
    def sklearn_version(self) -> str | None:
        return self._sklearn_version

    def verified(self) -> AbstractContextManager[None]:
        import sklearn

        if sklearn.__version__ != self.sklearn_version:
            raise OtherCode(
                f"A worker on {socket.gethostname()} has scikit-learn {sklearn.__version__}, and "
                f"the client {self.sklearn_version}. Install the same on both, and restart them."
            )
        return nullcontext()

    @property
    def given(self) -> dict[str, Any]:
        return self.model_extra or {}

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return plain(self.defaults()) | self.given

    def keyed_parameters(self) -> dict[str, Any]:
        return {key: v for key, v in self.parameters.items() if key not in self.neutral}

    @property
    def shown(self) -> set[str]:
        return {*self.headline, *self.given}

    @property
    def is_random(self) -> bool:
        return self.parameters.get("random_state", 0) is None

    @property
    def takes_missing_values(self) -> bool:
        return input_tag(self.build(0, None), "allow_nan")

    def build(self, seed: int, classes: Array | None) -> Any:
        estimator = resolve_name(self.path)(**copy.deepcopy(self.given))
        prepare(estimator, seed, classes)
        return estimator

    def import_code(self) -> None:
        super().import_code()
        resolve_name(self.path)


class KNN(_Baseline):
    """scikit-learn's KNeighborsClassifier."""

    name, path = "knn", "sklearn.neighbors:KNeighborsClassifier"
    headline = ("n_neighbors",)
    fit_as_task = may_write = False
    revision = 2

    def fit(self, training: Batch, context: FitContext, **extra: Any) -> FittedClassifier:
        is_default = self.parameters["algorithm"] == "auto"
        is_euclidean = self.parameters["metric"] in ("minkowski", "euclidean", "l2")
        if is_default and is_euclidean and _products_cancel(training.x):
            extra["algorithm"] = "ball_tree"  # which subtracts before it squares
        return super().fit(training, context, **extra)

    def obstacle(self, n_features: int, class_sizes: IntArray) -> str | None:
        neighbours, rows = self.parameters["n_neighbors"], class_sizes.sum()
        if neighbours <= rows:
            return None
        return f"knn has n_neighbors = {neighbours}, but only {rows} rows train. Use fewer."


class SVM(_Baseline):
    """scikit-learn's SVC."""

    name, path = "svm", "sklearn.svm:SVC"
    revision = 2
    headline = ("C", "kernel", "gamma")
    neutral = ("verbose", "probability", "random_state", "cache_size")

    @property
    def is_random(self) -> bool:
        return False  # only its probabilities are

    def keyed_parameters(self) -> dict[str, Any]:
        return super().keyed_parameters() | {"C": float(self.parameters["C"])}


class MLP(_Baseline):
    """scikit-learn's MLPClassifier, on centred data of unit overall spread."""

    name, path = "mlp", "sklearn.neural_network:MLPClassifier"
    headline = ("hidden_layer_sizes",)

    def fit(self, training: Batch, context: FitContext, **extra: Any) -> FittedClassifier:
        from sklearn.pipeline import Pipeline
        from sklearn.preprocessing import FunctionTransformer

        # On raw grey levels it learns nothing. One scale for all features keeps their proportions.
        mean, varying = training.x.mean(axis=0), np.ptp(training.x, axis=0) > 0
        spread = np.sqrt(training.x.var(axis=0)[varying].mean()) if varying.any() else 1
        scale = FunctionTransformer(_rescale, kw_args={"mean": mean, "spread": spread})
        fitted = super().fit(replace(training, x=scale.fit_transform(training.x)), context)
        return fitted._replace(estimator=Pipeline([("scale", scale), ("mlp", fitted.estimator)]))


def _rescale(x: FloatArray, mean: FloatArray, spread: float) -> FloatArray:
    return (x - mean) / spread


def _products_cancel(x: FloatArray) -> bool:
    """Whether a column, such as Unix times, drowns a typical one in distances from products."""
    low, high = x.min(axis=0).astype(float), x.max(axis=0).astype(float)
    ranges = (high - low)[high > low]
    return len(ranges) > 0 and max(-low.min(), high.max()) > _DROWNS * np.median(ranges)
