"""Reading selections such as ``rank=5,10`` or ``src:alpha=0.05``, and matching their values."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from dasksub.arrays import Array
from dasksub.errors import InputError
from dasksub.phrases import printable
from dasksub.results.look_alikes import LookAlikes, Unquoted
from dasksub.results.parameter_values import in_order, listing, matches, scalar, text

_OUTSIDE_BRACKETS = r"(?![^\[]*\])"
_NEXT_CONDITION = re.compile(rf",\s*(?=\w+\s*=){_OUTSIDE_BRACKETS}")
_NEXT_VALUE = re.compile(rf",{_OUTSIDE_BRACKETS}")
_NEXT_NAME = re.compile(r",(?!\s*[-+]?\.?\d)")
_METHOD_AND_CONDITIONS = re.compile(r"(.+?)[: ]\s*(\w+\s*=.*)", re.DOTALL)


class NoMatch(InputError, KeyError):
    """A selection missed. It is also the error that xarray's ``sel`` raises."""

    __str__ = InputError.__str__


def conditions(written: Iterable[str]) -> dict[str, Any]:
    """The selection that these NAME=VALUE stand for. Commas join conditions, and values."""
    found: dict[str, list[str]] = {}
    for condition in (part for one in written for part in _NEXT_CONDITION.split(one)):
        name, equals, values = condition.partition("=")
        if not equals or not name.strip():
            raise InputError(f'"{printable(condition)}" is not NAME=VALUE, as in alpha=0.05.')
        own = [_value(value.strip()) for value in _NEXT_VALUE.split(values)]
        found.setdefault(name.strip(), []).extend(own)
    return {name: values[0] if len(values) == 1 else values for name, values in found.items()}


def selector(written: str) -> dict[str, Any]:
    """The selection that a method, conditions, or both stand for. A name may hold a colon."""
    if re.match(r"\w+\s*=", written):
        return conditions([written])
    if both := _METHOD_AND_CONDITIONS.fullmatch(written):
        return {"method": both[1]} | conditions([both[2]])
    return {"method": written}


def names(written: str) -> list[str]:
    """The names that commas join. Those between a range's edges, as in angle:12,25, stay."""
    return [name.strip() for name in _NEXT_NAME.split(written)]


def _value(written: str) -> str:
    return written.strip('"') if written.startswith('"') else Unquoted(written.strip('"'))


def described(selection: dict[str, Any]) -> str:
    """A selection as it would be typed."""
    return printable(", ".join(f"{name}={text(value)}" for name, value in selection.items()))


def matching(
    values: pd.Series,
    wanted: Any,
    look_alikes: LookAlikes,
    narrowed_by: dict[str, Any],
    labels: pd.Series | None = None,
) -> tuple[Array, Any]:
    """Which values are wanted, and ``wanted`` as the results spell it. Their ``labels`` do too."""
    if labels is not None:
        both = pd.concat([values, labels]).rename(values.name)
        found, wanted = matching(both, wanted, look_alikes, narrowed_by)
        return found[: len(values)] | found[len(values) :], wanted
    codes, uniques = pd.factorize(values, use_na_sentinel=False)
    name, present = str(values.name), uniques.tolist()

    def hits(one: Any) -> Array:
        if (shown := look_alikes.shown(name, one)) is not None:
            return np.array([value == shown for value in present])
        near = np.array([matches(value, scalar(one)) for value in present])
        exact = near & [text(value) == text(one) for value in present]
        return exact if exact.any() else near

    def spelt(one: Any) -> Any:
        return one if (shown := look_alikes.shown(name, one)) is None else shown

    # A list may itself be a value, as the sizes of a network's layers are.
    is_several = isinstance(wanted, list) and wanted and not hits(wanted).any()
    found = np.zeros(len(present), bool)
    for one in wanted if is_several else [wanted]:
        if not (hit := hits(one)).any():
            among = f" with {described(narrowed_by)}" if narrowed_by else ""
            known = in_order(present)
            hint = f"The values are: {listing(known, 50)}." if known else "None has it at all."
            raise NoMatch(f"No evaluation{among} has {described({name: spelt(one)})}. {hint}")
        found |= hit
    return found[codes], list(map(spelt, wanted)) if is_several else spelt(wanted)
