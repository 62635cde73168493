"""Reading and setting up an estimator that follows scikit-learn's conventions, or some of them."""

from contextlib import suppress
from typing import Any

from dasksub.arrays import Array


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
