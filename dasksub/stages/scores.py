"""Any fitted classifier's predictions, scores and confidence, with its work done once.

The prediction is always what ``predict`` says. A scorer that cannot be used costs only the scores.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.stages.methods import Predictions

SCORERS = ("residuals", "decision_function", "predict_proba")  # the first that works is used
_TINY = 1e-30  # probabilities are stored as float32, which ends at 1e-38


def classify(estimator: Any, x: FloatArray, classes: Array, trained: IntArray) -> Predictions:
    """Classify ``x`` with an estimator that was fitted on ``classes[trained]``."""
    from dasksub.estimators import support_vectors

    count = len(x)
    estimator, x = _last_step(estimator, x.copy())
    kind = type(estimator).__name__ if type(estimator).__module__.startswith("sklearn.") else ""
    is_dense = isinstance(x, np.ndarray) and np.isfinite(x).all() if kind == "SVC" else False
    if is_dense and (found := support_vectors.classify(estimator, x)):
        labels, scores, leads = found
        places = places_of(estimator.classes_, classes)
        return _with_scores(places_of(labels, classes), scores, _squashed(leads), places, classes)
    if kind in ("KNeighborsClassifier", "MLPClassifier") and len(trained) > 1:
        scores, places = estimator.predict_proba(x), places_of(estimator.classes_, classes)
        return _with_scores(places[scores.argmax(1)], scores, scores.max(1), places, classes)

    # Threads may share one of scikit-learn's, and remembering writes to it.
    estimator = copy.copy(estimator) if kind else estimator
    with _remembering(estimator, x) as called:
        labels = np.asarray(estimator.predict(copy.deepcopy(x)))
        if labels.shape != (count,):
            raise ValueError(
                f"predict returned shape {labels.shape} for {count} samples; "
                f"it must return one label each, shape ({count},)"
            )
        prediction, problems = places_of(labels, classes, "predict returned"), []
        is_scored = bool(called)
        for name in _scorers(estimator):
            try:
                if not is_scored:
                    _check_inherited(estimator, name, x, labels)
                return _scored(estimator, name, x, prediction, classes, trained)
            except MemoryError:
                raise
            except Exception as error:  # the name may mean something else in this class
                problems.append(f"{name} gives no scores ({type(error).__name__}: {error})")
    return Predictions(prediction, columns={"no_scores": problems[0]} if problems else {})


def places_of(labels: Any, classes: Array, source: str = "classes_ holds") -> IntArray:
    """Each label's index among the dataset's classes."""
    index = {label: place for place, label in enumerate(classes.tolist())}
    labels = np.asarray(labels).tolist()
    for label in set(labels) - index.keys():
        raise ValueError(f"{source} {label!r}, which is none of the dataset's labels")
    return np.array([index[label] for label in labels])


def _last_step(estimator: Any, x: Any) -> tuple[Any, Any]:
    """What a pipeline or a search hands on to, and the samples as they reach that."""
    while type(estimator).__module__.startswith("sklearn."):
        if hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        elif type(estimator).__name__ == "Pipeline":
            *steps, estimator = (step for _, step in estimator.steps)
            for step in steps:
                x = x if step is None or isinstance(step, str) else step.transform(x)
        else:
            break
    return estimator, x


def _scorers(estimator: Any) -> list[str]:
    """Those that it has. Any that a subclass of ours defines come before those it inherits."""
    names = [name for name in SCORERS if callable(getattr(estimator, name, None))]
    return sorted(names, key=lambda name: _is_ours(getattr(type(estimator), name, None)))


def _is_ours(method: Any) -> bool:
    return str(getattr(method, "__module__", "")).startswith("dasksub.")


def _check_inherited(estimator: Any, name: str, x: Any, labels: Array) -> None:
    """Refuse a parent's scorer if the subclass's ``predict`` works on other samples or rules."""
    kind = type(estimator)
    parent = next((one for one in kind.__mro__ if name in vars(one)), kind)
    inherited, own = getattr(parent, "predict", None), getattr(kind, "predict", None)
    if inherited is own or str(getattr(own, "__module__", "")).startswith("sklearn."):
        return
    if inherited and not np.array_equal(inherited(estimator, copy.deepcopy(x)), labels):
        raise ValueError(f"it is {parent.__name__}'s, whose predictions differ; override it too")


@contextmanager
def _remembering(estimator: Any, x: Any) -> Iterator[dict[str, Any]]:
    """Make its scorers compute their answer for ``x`` once, as ``predict`` mostly calls one.

    Gives the answers so far, by name.
    """
    held, answers = getattr(estimator, "__dict__", {}), dict[str, Any]()
    names = [name for name in (*SCORERS, "classify") if callable(getattr(estimator, name, None))]
    before = {name: held[name] for name in names if name in held}
    held.update({name: _once_for(x, estimator, name, answers) for name in names})
    try:
        yield answers
    finally:
        for name in names:
            held.pop(name, None)
        held.update(before)


def _once_for(x: Any, estimator: Any, name: str, answers: dict[str, Any]) -> Callable[..., Any]:
    method = getattr(estimator, name)

    @wraps(method)
    def remembered(*given: Any, **options: Any) -> Any:
        if options or len(given) != 1 or not _are_equal(given[0], x):
            return method(*given, **options)
        if name not in answers:
            answers[name] = method(*given)
        answer = answers[name]  # which the caller may write to
        return answer.copy() if isinstance(answer, np.ndarray) else answer

    return remembered


def _are_equal(a: Any, b: Any) -> bool:
    are_numbers = all(isinstance(one, np.ndarray) and one.dtype.kind in "fiub" for one in (a, b))
    return are_numbers and (np.array_equal(a, b) or np.array_equal(a, b, equal_nan=True))


def _scored(
    estimator: Any, name: str, x: Any, prediction: IntArray, classes: Array, trained: IntArray
) -> Predictions:
    from dasksub.estimators.support_vectors import tally

    is_ordered = hasattr(estimator, "classes_")
    places = places_of(estimator.classes_, classes) if is_ordered else trained
    values: FloatArray = np.array(getattr(estimator, name)(copy.deepcopy(x)), np.float64)
    rows, count, leads = len(prediction), len(places), None
    if count == 2 and name != "residuals" and values.shape in ((rows,), (rows, 1)):
        values = np.column_stack([(name == "predict_proba") - values.ravel(), values.ravel()])
    elif name == "decision_function" and _is_pairwise(estimator, values.shape, count):
        _, values, leads = tally(values, count)
    if values.shape != (rows, count):
        raise ValueError(f"its shape is {values.shape[1:]} a sample, and not ({count},)")
    scores = np.where(np.isnan(values), -np.inf, -values if name == "residuals" else values)
    if name == "predict_proba":
        scores = _with_ordered_tail(scores, estimator, x)

    is_chosen = places == prediction[:, None]
    own = scores.max(axis=1, where=is_chosen, initial=-np.inf)
    rival = scores.max(axis=1, where=~is_chosen, initial=-np.inf)
    if not is_ordered and (own < rival).any():
        raise ValueError("its columns are not the sorted labels; name them in classes_")
    with np.errstate(invalid="ignore", divide="ignore"):
        if name == "predict_proba":
            confidence = own
        elif name == "residuals":  # the ratio, as ours, unless they can be negative
            confidence = np.where(own <= 0, 1 - own / rival, _squashed(own - rival))
        else:
            confidence = _squashed(own - rival if leads is None else leads)
    return _with_scores(prediction, scores, confidence, places, classes)


def _with_ordered_tail(probabilities: FloatArray, estimator: Any, x: Any) -> FloatArray:
    """The same within 1e-30, but in order where they underflow, as naive Bayes's mostly do."""
    is_tiny = (probabilities >= 0) & (probabilities < _TINY)
    if not is_tiny.any():
        return probabilities
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(probabilities)
        if hasattr(estimator, "predict_log_proba") and not probabilities.all():
            exact = np.asarray(estimator.predict_log_proba(copy.deepcopy(x)), np.float64)
            logs = exact if exact.shape == logs.shape else logs
        depth = np.log1p(np.maximum(np.log(_TINY) - logs, 0))
    return np.where(is_tiny, _TINY / (1 + depth), probabilities)


def _is_pairwise(estimator: Any, shape: tuple[int, ...], count: int) -> bool:
    """Whether the columns are pairs of classes. Three classes have three, so an SVC must say."""
    if count < 3 or shape[1:] != (count * (count - 1) // 2,):
        return False
    parts = [estimator, *getattr(estimator, "__dict__", {}).values()]
    parts = [one.steps[-1][1] if type(one).__name__ == "Pipeline" else one for one in parts]
    return count > 3 or any(
        getattr(one, "decision_function_shape", None) == "ovo" and hasattr(one, "classes_")
        for one in parts
    )


def _squashed(leads: FloatArray) -> FloatArray:
    """Leads in the same order, from 0 to 1. The logarithm keeps those of unscaled data apart."""
    return 1 - 1 / (1 + np.log1p(np.maximum(leads, 0)))


def _with_scores(
    prediction: IntArray, own: FloatArray, confidence: FloatArray, places: IntArray, classes: Array
) -> Predictions:
    scores = np.full((len(prediction), len(classes)), -np.inf, np.float32)
    with np.errstate(over="ignore"):
        scores[:, places] = own
    return Predictions(prediction, scores=scores, confidence=np.nan_to_num(confidence).clip(0, 1))
