"""Ranges of numbers, such as ``{from = 0.01, to = 100, count = 9, scale = "log"}``."""

import decimal
import itertools
import math
import operator
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from dasksub.stages.base import Stage, refuse_unknown
from dasksub.stages.sklearn_objects import parameters_of
from dasksub.stages.user_stage import UserEstimator
from dasksub.sweep.reading import TomlTable

MAX_COUNT = 200_000
_FORM = '{from = 0.01, to = 100, count = 9, scale = "log"}'
# A float's power may differ in its last bit between machines, and so would the keys.
_WORKING, _KEPT = decimal.Context(prec=40), decimal.Context(prec=12)


class Range(NamedTuple):
    """Evenly spaced numbers, with both ends."""

    start: float
    stop: float
    size: int
    is_log: bool

    @classmethod
    def of(cls, key: str, table: TomlTable) -> "Range":
        refuse_unknown(
            f"the range of {key}",
            table,
            dict.fromkeys(["from", "to", "count", "scale"]),
            noun="key",
        )
        ends: list[Any] = [table.get("from"), table.get("to")]
        size, scale = table.get("count"), table.get("scale", "linear")
        if not all(type(end) in (int, float) and abs(end) < 1e308 for end in ends):
            raise ValueError(
                f"the range of {key} needs a number for from and for to, as in {_FORM}."
            )
        if type(size) is not int or not 2 <= size <= MAX_COUNT:
            raise ValueError(
                f"the range of {key} needs a count from 2 to {MAX_COUNT:,}, as in {_FORM}."
            )
        if scale not in ("linear", "log"):
            raise ValueError(f'the scale of {key} must be "linear" or "log".')
        if scale == "log" and min(table["from"], table["to"]) <= 0:
            raise ValueError(
                f'the range of {key} has scale = "log", so both ends must be above 0. '
                f"A list can add a value to it: {key} = [0, {_FORM}]."
            )
        return cls(table["from"], table["to"], size, scale == "log")

    @property
    def has_whole_ends(self) -> bool:
        return self.start == int(self.start) and self.stop == int(self.stop)

    @property
    def example(self) -> float:
        """One of its values, in a type that any parameter with this range takes."""
        return int(self.start) if self.has_whole_ends else float(self.start)

    def values(self, *, integers: bool) -> list[Any]:
        """Its distinct numbers, rounded to integers or to twelve digits."""
        start, stop, steps = Decimal(repr(self.start)), Decimal(repr(self.stop)), self.size - 1
        with decimal.localcontext(_WORKING):
            if self.is_log:
                ratios = itertools.repeat(((stop / start).ln() / steps).exp(), steps)
                exact = list(itertools.accumulate(ratios, operator.mul, initial=start))
            else:
                exact = [start + (stop - start) * step / steps for step in range(self.size)]
            if integers:
                return list(dict.fromkeys(math.floor(one + Decimal("0.5")) for one in exact))
        return list(dict.fromkeys(map(float, [start, *map(_KEPT.plus, exact[1:-1]), stop])))


def with_ranges(
    axes: dict[str, list[Any]], build: Callable[[TomlTable], Stage]
) -> dict[str, list[Any]]:
    """The axes, with each range replaced by its numbers. ``build`` makes a setting of the stage."""
    parsed = {
        key: [Range.of(key, v) if _is_range(v) else v for v in own] for key, own in axes.items()
    }
    first = {key: v.example if isinstance(v := own[0], Range) else v for key, own in parsed.items()}

    def spread(key: str, value: Any) -> list[Any]:
        if not isinstance(value, Range):
            return [value]
        return value.values(
            integers=value.has_whole_ends and _takes_integers(build, first, key, value)
        )

    return {
        key: [one for value in own for one in spread(key, value)] for key, own in parsed.items()
    }


def _is_range(value: Any) -> bool:
    return isinstance(value, dict) and ("from" in value or {"to", "count"} <= value.keys())


def _takes_integers(
    build: Callable[[TomlTable], Stage], setting: TomlTable, key: str, span: Range
) -> bool:
    """Whether a parameter is an integer. A stage that checks it says so by refusing a fraction."""
    try:
        stage = build(setting | {key: min(span.start, span.stop) + 0.5})
    except ValueError:
        return True
    if not stage.is_users:
        return False
    default = None
    with suppress(ValueError):  # it has none
        stage = build({name: value for name, value in setting.items() if name != key})
        nested = parameters_of(stage.build(0, None)) if isinstance(stage, UserEstimator) else {}
        default = (stage.parameters | nested).get(key)
    if float in (type(default), type(span.start), type(span.stop)):
        return False
    return type(default) is int or span.size <= abs(span.stop - span.start) + 1
