"""A user's classifier as a method. A subclass of ours keeps all the speed that it safely can."""

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

from dasksub.arrays import IntArray
from dasksub.stages.base import Batch, OwnEstimator, digest
from dasksub.stages.baselines import Classifier
from dasksub.stages.methods import FitContext, Method, Predictions, Queries
from dasksub.stages.scores import SCORERS, places_of
from dasksub.stages.sklearn_objects import is_plain
from dasksub.stages.user_code.code import Code
from dasksub.stages.user_stage import UserEstimator

# Neither fit nor predict goes through these. Python and scikit-learn give each class some anew.
_HARMLESS = {
    *("__init__", "__doc__", "__module__", "__repr__", "__str__", "__dict__", "__weakref__"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "__static_attributes__"),
    *("__firstlineno__", "__abstractmethods__", "_abc_impl", "__slotnames__", "__sklearn_tags__"),
    *("explain", "score", "get_params", "set_params"),
}


class UserMethod(UserEstimator, Classifier):
    """Any classifier: a class, an estimator or a function that returns one."""

    needs = "predict"

    @property
    def takes_missing_values(self) -> bool:
        return self._takes_gaps

    def score(self, model: Any, queries: Queries, settings: Sequence[Self]) -> list[Predictions]:
        estimator = model.estimator
        if not _our_base(estimator) or _overridden(estimator) & {"predict", *SCORERS}:
            return super().score(model, queries, settings)
        # Its predict is ours, which says less than the verdict behind it.
        x = queries.x if self.flattens else queries.x.reshape(-1, *queries.shape)
        places = places_of(estimator.classes_, queries.classes)
        found = Predictions.of(estimator.classify(x.copy()), places, len(queries.classes))
        return [replace(found, converged=found.converged & model.converged)]


class InheritedMethod(UserMethod):
    """A subclass of one of our classifiers that changes at most its parameters.

    Our own stage then gives the same answers, with its shared grids and fast leave-one-out.
    """

    is_users = False  # none of the user's code runs in a fit or block
    _own: Method

    @property
    def fit_as_task(self) -> bool:  # type: ignore[override]
        return self._own.fit_as_task

    @property
    def supports_leave_out(self) -> bool:  # type: ignore[override]
        return self._own.supports_leave_out

    @property
    def takes_stored_type(self) -> bool:
        return self._own.takes_stored_type

    @property
    def for_images(self) -> bool:
        return self._own.for_images

    @property
    def scores_together(self) -> bool:
        return self._own.scores_together

    @property
    def is_random(self) -> bool:
        return self._own.is_random

    @property
    def takes_missing_values(self) -> bool:
        return self._own.takes_missing_values

    @property
    def fit_identity(self) -> str:
        return digest(self._code.path, self._code.source, self._own.fit_identity)

    def keyed_parameters(self) -> dict[str, Any]:
        return super().keyed_parameters() | {"computed as": self._own.identity}

    def least_block(self, n_training: int) -> int:
        return self._own.least_block(n_training)

    def obstacle(self, n_features: int, class_sizes: IntArray) -> str | None:
        return self._own.obstacle(n_features, class_sizes)

    def import_code(self) -> None:
        self._own.import_code()

    def fit(self, training: Batch, context: FitContext, **extra: Any) -> Any:
        return self._own.fit(training, context), context.classes

    def score(self, model: Any, queries: Queries, settings: Sequence[Self]) -> list[Predictions]:
        return self._own.score(model[0], queries, [one._own for one in settings])

    def to_sklearn(self, fitted: Any) -> Any:
        (ours, classes), estimator = fitted, self.build(0, None)
        learnt = {name: value for name, value in vars(ours).items() if name.endswith("_")}
        vars(estimator).update(learnt, classes_=classes[ours.classes_])
        return estimator


def user_method(code: Code, given: dict[str, Any], ours: Iterable[type[Method]]) -> UserMethod:
    """The setting, computed by one of the stages ``ours`` if that gives the same answers."""
    method = UserMethod.of(code, given)
    estimator = method.build(0, None)
    if (base := _our_base(estimator)) is None or _overridden(estimator):
        return method
    for stage in ours:
        if issubclass(stage, OwnEstimator) and stage.path.endswith(f":{base.__name__}"):
            setting = {name: vars(estimator).get(name, ...) for name in stage.defaults()}
            if is_plain(setting):
                inherited = InheritedMethod.of(code, given)
                inherited._own = stage(**setting)
                return inherited
    return method


def _our_base(estimator: Any) -> type | None:
    ours = (one for one in type(estimator).__mro__ if one.__module__.startswith("dasksub."))
    return next((one for one in ours if hasattr(one, "classify_grid")), None)


def _overridden(estimator: Any) -> set[str]:
    """The members of our classifier that a subclass, a mixin or the object itself replaces."""
    base = _our_base(estimator)
    return {
        name
        for name in set(dir(base)) - _HARMLESS
        if not name.endswith("_request")
        and inspect.getattr_static(estimator, name, None) is not inspect.getattr_static(base, name)
    }
