"""Reading and setting up an estimator that follows scikit-learn's conventions, or some of them."""

import copy
from contextlib import suppress
from typing import Any

from dasksub.arrays import Array
from dasksub.stages.base import constructor_defaults

NEUTRAL = ("n_jobs", "verbose")  # parameters that change no prediction


def parameters_of(estimator: Any) -> dict[str, Any]:
    """Its parameters, nested ones too; none if it does not tell."""
    with suppress(AttributeError, TypeError):  # as when __init__ keeps one under another name
        return dict(estimator.get_params(deep=True))
    return {}


def input_tag(estimator: Any, name: str) -> bool:
    """One of its ``input_tags``. For a pipeline, the first step's count too."""
    steps = getattr(estimator, "steps", None)
    with suppress(AttributeError, TypeError, LookupError):
        if steps and input_tag(steps[0][1], name):
            return True
    with suppress(AttributeError):
        return bool(getattr(estimator.__sklearn_tags__().input_tags, name))
    return False


def prepare(estimator: Any, seed: int, classes: Array | None) -> None:
    """Seed each unset ``random_state``, and key each ``class_weight`` by the dataset's labels."""
    changes: dict[str, Any] = {}
    for name, value in parameters_of(estimator).items():
        own = name.rpartition("__")[2]
        if own == "random_state" and value is None:
            changes[name] = seed
        elif own == "class_weight" and isinstance(value, dict) and classes is not None:
            changes[name] = by_label(value, classes)
    if changes and hasattr(estimator, "set_params"):
        estimator.set_params(**changes)


def by_label(weights: dict[Any, Any], classes: Array) -> dict[Any, Any]:
    """The weights under the dataset's own labels, since TOML's keys are always text."""
    labels = classes.tolist()
    known = {str(label).removesuffix(".0").lower(): label for label in labels}
    known |= {spelling: label for label in labels for spelling in (str(label), label)}
    for key in weights.keys() - known.keys():
        raise ValueError(f'class_weight names the class "{key}", which the dataset does not have')
    return {known[key]: weight for key, weight in weights.items()}


def unfitted(estimator: Any) -> Any:
    """A copy with nothing learnt; a plain copy if it does not keep scikit-learn's rules."""
    from sklearn.base import clone

    with suppress(AttributeError, RuntimeError, TypeError):
        return clone(estimator)
    return copy.deepcopy(estimator)


def changed_parameters(estimator: Any) -> set[str]:
    """The parameters, nested ones too, that differ from their constructors' defaults."""
    parameters, changed = parameters_of(estimator), set()
    for name, value in parameters.items():
        owner, _, own = name.rpartition("__")
        defaults = constructor_defaults(type(parameters.get(owner, estimator)))
        if own in defaults and repr(value) != repr(defaults[own]):
            changed.add(name)
    return changed


def plain(parameters: dict[str, Any]) -> dict[str, Any]:
    """Those that JSON can hold."""
    lists = {key: list(v) if isinstance(v, tuple) else v for key, v in parameters.items()}
    return {key: value for key, value in lists.items() if is_plain(value)}


def is_plain(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(is_plain, value))
    if isinstance(value, dict):
        return all(isinstance(key, str) and is_plain(item) for key, item in value.items())
    return value is None or isinstance(value, str | int | float)
