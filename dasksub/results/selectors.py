"""Selections as they are typed: ``alpha=0.05``, ``rank=5,10`` and ``src:alpha=0.05``."""

import re
from collections.abc import Iterable
from typing import Any

from dasksub.errors import InputError
from dasksub.phrases import printable

_OUTSIDE_BRACKETS = r"(?![^\[]*\])"
_NEXT_CONDITION = re.compile(rf",\s*(?=\w+\s*=){_OUTSIDE_BRACKETS}")
_NEXT_VALUE = re.compile(rf",{_OUTSIDE_BRACKETS}")
_METHOD_AND_CONDITIONS = re.compile(r"(.+?)[: ]\s*(\w+\s*=.*)", re.DOTALL)


class Unquoted(str):
    """A value typed without quotes, which may stand for a number, true, false or None."""


def conditions(written: Iterable[str]) -> dict[str, Any]:
    """Each is NAME=VALUE, or several joined by commas. Several values mean any of them."""
    found: dict[str, list[str]] = {}
    for condition in (part for one in written for part in _NEXT_CONDITION.split(one)):
        name, equals, values = condition.partition("=")
        if not equals or not name.strip():
            raise InputError(f'"{printable(condition)}" is not NAME=VALUE, as in alpha=0.05.')
        own = [_value(value.strip()) for value in _NEXT_VALUE.split(values)]
        found.setdefault(name.strip(), []).extend(own)
    return {name: values[0] if len(values) == 1 else values for name, values in found.items()}


def selector(written: str) -> dict[str, Any]:
    """A method, conditions, or both. A method's own name may hold a colon."""
    if re.match(r"\w+\s*=", written):
        return conditions([written])
    if both := _METHOD_AND_CONDITIONS.fullmatch(written):
        return {"method": both[1]} | conditions([both[2]])
    return {"method": written}


def _value(written: str) -> str:
    return written.strip('"') if written.startswith('"') else Unquoted(written.strip('"'))
