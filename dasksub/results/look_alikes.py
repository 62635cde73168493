"""Settings that Python or a table would take for one another, spelt so that none can."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from dasksub.results.parameter_values import is_number, scalar, text
from dasksub.store.manifest import Config

_WORDS = {"true": True, "false": False, "none": None, "null": None}


class Unquoted(str):
    """A value typed without quotes, which may stand for a number, true, false or None."""


class LookAlikes:
    """A sweep's configs, with columns that differ wherever the configs do.

    Where a parameter has look-alikes, such as 1, 1.0, true and "1", all but the integer become
    text, as a sweep file spells them. Every view is built from these columns.
    """

    def __init__(self, configs: Sequence[Config]) -> None:
        self._shown: dict[str, dict[str, Any]] = {}  # column -> repr of a value -> as it is shown
        values: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for config in configs:
            for name, value in config.columns.items():
                values[name][repr(value)] = value
        for name, distinct in values.items():
            groups = defaultdict(list)
            for value in distinct.values():
                groups[_likeness(value)].append(value)
            for alike in groups.values():
                if len(alike) > 1 and _are_different_settings(name, alike, configs):
                    shown = {repr(value): _spelt(value, alike) for value in alike}
                    self._shown.setdefault(name, {}).update(shown)
        self.configs = _numbered(list(map(self._respelt, configs) if self._shown else configs))

    def __contains__(self, name: str) -> bool:
        return name in self._shown

    def shown(self, name: str, wanted: Any) -> Any:
        """The one look-alike in this column that ``wanted`` means; None if it means none."""
        shown = self._shown.get(name, {})
        value = _parsed(wanted) if isinstance(wanted, Unquoted) else wanted
        for one in (value, wanted):
            key = repr(one.item() if isinstance(one, np.generic) else one)
            if key in shown:
                return shown[key]
        return wanted if isinstance(wanted, str) and wanted in shown.values() else None

    def _respelt(self, config: Config) -> Config:
        columns = {
            name: self._shown[name].get(repr(value), value) if name in self else value
            for name, value in config.columns.items()
        }
        return replace(config, columns=columns)


def _parsed(words: str) -> Any:
    for parse in (int, float, json.loads):
        with suppress(ValueError):
            return parse(words)
    return _WORDS.get(words.lower(), str(words))


def _likeness(value: Any) -> Hashable:
    """Equal for values that are equal, or that read the same."""
    return scalar(_parsed(value) if isinstance(value, str) else value)  # type: ignore[no-any-return]


def _are_different_settings(name: str, alike: list[Any], configs: Sequence[Config]) -> bool:
    """1 and 1.0 are one number to different methods, and to ours unless the sweep lists both."""
    if not all(map(is_number, alike)):
        return True
    kinds = defaultdict(set)
    for config in configs:
        if name in config.columns and (value := config.columns[name]) in alike:
            method = config.columns["method"]
            is_imported = ":" in method or "." in method
            kinds[method if is_imported else _reading(config)].add(repr(value))
    return any(len(found) > 1 for found in kinds.values())


def _spelt(value: Any, alike: list[Any]) -> Any:
    if isinstance(value, bool):
        return text(value) if any(map(is_number, alike)) else value
    if isinstance(value, int):
        return value
    return json.dumps(value, ensure_ascii=False)


def _reading(config: Config) -> frozenset[tuple[str, str]]:
    """The columns as a table would print them."""
    return frozenset((name, text(scalar(value))) for name, value in config.columns.items())


def _numbered(configs: list[Config]) -> list[Config]:
    """Configs that still read the same, for whatever reason, get a number each."""
    readings = list(map(_reading, configs))
    counts, seen = Counter(readings), Counter[Hashable]()
    for place, reading in enumerate(readings):
        if counts[reading] > 1:
            seen[reading] += 1
            columns = configs[place].columns | {"method_variant": seen[reading]}
            configs[place] = replace(configs[place], columns=columns)
    return configs
