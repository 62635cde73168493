"""Parameter values, which may be numbers, text, lists or absent, as columns and as text."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dasksub.arrays import Array
from dasksub.phrases import listed, printable


def scalar(value: Any) -> Any:
    """The value in a form that can be a label: lists, tables and None become text."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False)
    return "None" if value is None else value


def column(values: Sequence[Any]) -> Array:
    """The plainest array that holds these scalars, with NaN where a value is absent."""
    kinds = set(map(type, values))
    if kinds == {bool} or kinds <= {int, float}:
        return np.array(values)
    return np.array(values, object)


def is_absent(value: Any) -> bool:
    """Whether this stands for a parameter that a stage does not have."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def text(value: Any) -> str:
    """The value as a sweep file spells it, with every digit."""
    value = "" if is_absent(value) else scalar(value)
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def matches(value: Any, wanted: Any) -> bool:
    """Whether ``wanted``, perhaps typed on a command line or computed in floats, means this."""
    if is_absent(value):
        return wanted == "None" or is_absent(wanted)
    if is_number(value) and not isinstance(wanted, bool):
        try:
            return math.isclose(value, float(wanted), rel_tol=1e-12)
        except ValueError:
            return False
    if isinstance(value, bool):
        return text(value) == text(wanted).lower()
    if isinstance(value, str) and value.startswith(("[", "{")):
        return value.replace(" ", "") == text(wanted).replace(" ", "")
    return value == text(wanted)


def in_order(values: Iterable[Any]) -> list[Any]:
    """The distinct values: numbers ascending, then the others as they came."""
    distinct = dict.fromkeys(value for value in values if not is_absent(value))
    return sorted(distinct, key=lambda value: value if is_number(value) else math.inf)


def listing(things: Iterable[Any], most: int = 20) -> str:
    """The first few values as printable text, and how many more there are."""
    return printable(listed([text(thing) for thing in things], most))
