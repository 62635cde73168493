"""The samples' metadata, as the groups into which a view can break an evaluation down."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from dasksub.arrays import Array, IntArray
from dasksub.data.layout import TEST_SET
from dasksub.errors import InputError, suggest
from dasksub.phrases import printable
from dasksub.results.frame import OWN_NAMES
from dasksub.results.parameter_values import in_order, is_number, text
from dasksub.results.selection import names
from dasksub.store.manifest import DatasetInfo
from dasksub.store.reader import StoreReader

CLASS = ("label", "class")  # either names a sample's class, which every record holds
# Besides the frame's: the columns of labels, and of a comparison's frames and tables.
_TAKEN = {
    *("family", "setting", "rival_failed", "content", "a", "b", "p", "p_holm", "low"),
    *("high", "difference", "repeats", "accuracy_a", "accuracy_b", "only_a", "only_b", "wins"),
    *("ties", "losses", "datasets", "rank_lead", "average_rank", "exact", "A", "B"),
    *("state index", "group number", "is mean", "test_sets"),
}
_MOST_FRACTIONS, _RANGES = 100, 10  # a column of more fractions is cut into this many ranges


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups of one column, over all of a sweep's datasets."""

    name: str
    values: list[Any]  # in order; the last is NaN, for samples without a value
    codes: dict[str, IntArray]  # for each dataset that has the column: places in ``values``

    def of(self, dataset: str, rows: IntArray, labels: IntArray) -> IntArray:
        """The place in ``values`` of each sample, given its dataset row and its class's index."""
        if dataset not in self.codes:
            return np.full(len(rows), len(self.values) - 1)
        return self.codes[dataset][labels if self.name in CLASS else rows]


class Metadata:
    """The metadata that a results folder holds of a sweep's datasets. It is read when needed.

    A column that has the name of a setting or an outcome is called ``metadata_NAME``.
    """

    def __init__(
        self, store: StoreReader, datasets: Sequence[DatasetInfo], settings: Collection[str]
    ) -> None:
        self._store, self._datasets = store, datasets
        self._groupings: dict[str, Grouping] = {}
        columns = dict.fromkeys(column for one in datasets for column in one.metadata_columns)
        taken = {*OWN_NAMES, *_TAKEN, *settings}
        self.names: dict[str, str] = {}  # each column, as the views call it
        for column in columns:
            name = column
            while name in taken or name.startswith("fitted_") or column != name in columns:
                name = f"metadata_{name}"
            self.names[column] = name

    def __contains__(self, name: str) -> bool:
        return name in CLASS or name in self.names.values()

    def knows(self, written: str) -> bool:
        """Whether this names a column, or ranges of one."""
        return bool(self._name(written) or self._name(written.rpartition(":")[0]))

    def table(self, dataset: DatasetInfo) -> pd.DataFrame:
        """A dataset's columns under the views' names, indexed by dataset row."""
        if not dataset.metadata:
            return pd.DataFrame()
        return self._store.metadata(dataset).rename(columns=self.names)

    def groupings(self, by: str | Sequence[str]) -> tuple[Grouping, ...]:
        """The groups that ``by`` asks for: columns, or ranges of one as in ``angle:12,25``."""
        found: dict[str, Grouping] = {}
        for written in [by] if isinstance(by, str) else by:
            for one in [written] if self._name(written) else names(written):
                grouping = self._grouping(one)
                if found.setdefault(grouping.name, grouping) is not grouping:
                    raise InputError(f'"{printable(grouping.name)}" is named twice. Give it once.')
        return tuple(found.values())

    def exact(self, name: str) -> Grouping:
        """A group for each value of the column that the views call ``name``."""
        if name not in self._groupings:
            self._groupings[name] = _grouped(name, *self._columns(name))
        return self._groupings[name]

    def _name(self, written: str) -> str | None:
        return self.names.get(written) or (written if written in self else None)

    def _grouping(self, written: str) -> Grouping:
        if name := self._name(written):
            exact = self.exact(name)
            return _in_ranges(exact, _deciles(exact)) if _is_continuous(exact) else exact
        column, _, edges = written.rpartition(":")
        if name := self._name(column):
            return _in_ranges(self.exact(name), _edges(edges, written))
        hint = suggest(column or written, [*self.names, CLASS[0]])
        raise InputError(
            f'The samples have no metadata "{printable(column or written)}". {hint} A sweep\'s own '
            "axes go in a table's rows and columns. If a dataset has gained the column since the "
            "run, run the sweep again, which computes nothing twice."
        )

    def _columns(self, name: str) -> tuple[dict[str, pd.Series], list[Any]]:
        """The column in each dataset that has it, and the order of its values if it has one."""
        if name in CLASS:
            classes = {one.name: pd.Series(one.classes) for one in self._datasets}
            return classes, [label for one in self._datasets for label in one.classes]
        column = next(column for column, called in self.names.items() if called == name)
        columns = {
            one.name: self._store.metadata(one, [column])[column]
            for one in self._datasets
            if column in one.metadata_columns
        }
        is_named = name == TEST_SET
        return columns, [known for one in self._datasets for known in one.test_sets if is_named]


def _grouped(name: str, columns: dict[str, pd.Series], first: list[Any]) -> Grouping:
    factors = {dataset: pd.factorize(column) for dataset, column in columns.items()}
    found = [value for _, distinct in factors.values() for value in distinct.tolist()]
    values = in_order([*first, *sorted(found, key=_natural)])
    places = {value: place for place, value in enumerate(values)}
    codes = {  # a missing value has the factor -1, which leads to the last place
        dataset: np.array([*map(places.get, distinct.tolist()), len(values)], np.int32)[own]
        for dataset, (own, distinct) in factors.items()
    }
    return Grouping(name, [*values, math.nan], codes)


def _natural(value: Any) -> list[Any]:
    """A key that puts "s2" before "s10". Numbers are left to `in_order`."""
    pieces = [] if is_number(value) else re.split(r"([0-9]{1,18})", str(value))
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]


def _is_continuous(exact: Grouping) -> bool:
    """Whether it is a measurement of many values. Whole numbers may be names, and stay apart."""
    values = exact.values[:-1]
    is_long = len(values) > _MOST_FRACTIONS and all(map(is_number, values))
    return is_long and exact.name not in CLASS and not all(value % 1 == 0 for value in values)


def _deciles(exact: Grouping) -> list[float]:
    """Edges that share the rows evenly, with no more digits than it takes to keep them apart."""
    numbers = np.array(exact.values)[np.concatenate(list(exact.codes.values()))]
    edges = np.unique(np.quantile(numbers[np.isfinite(numbers)], np.arange(1, _RANGES) / _RANGES))
    reach = np.diff(edges).min(initial=np.inf) / 10
    rounded = (np.array([float(f"{edge:.{n}g}") for edge in edges]) for n in range(3, 18))
    return next(one for one in rounded if np.abs(one - edges).max() <= reach).tolist()


def _edges(numbers: str, written: str) -> list[float]:
    try:
        edges = list(map(float, numbers.split(",")))
    except ValueError:
        edges = [math.nan]
    if not np.isfinite(edges).all() or edges != sorted(set(edges)):
        raise InputError(f'"{printable(written)}": give ascending edges, as in angle:12,25,50.')
    return edges


def _in_ranges(exact: Grouping, edges: list[float]) -> Grouping:
    """Ranges that each include their upper edge."""
    if not all(map(is_number, exact.values)):
        raise InputError(f'"{printable(exact.name)}" does not hold numbers, so it has no ranges.')
    name, ends = exact.name, list(map(text, edges))
    inner = [f"{low} < {name} <= {high}" for low, high in pairwise(ends)]
    values = [f"{name} <= {ends[0]}", *inner, f"{name} > {ends[-1]}", math.nan]
    places: Array = np.append(np.searchsorted(edges, exact.values[:-1]), len(values) - 1)
    return Grouping(name, values, {dataset: places[own] for dataset, own in exact.codes.items()})
