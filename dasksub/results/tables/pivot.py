"""The table that a paper would print, before it is drawn in any format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import getitem
from typing import Self

import pandas as pd

from dasksub.errors import InputError
from dasksub.results.evaluations import Evaluations
from dasksub.results.metrics import find_metric, why_missing
from dasksub.results.parameter_values import in_order
from dasksub.results.tables.cells import Cell, legend, summarise
from dasksub.results.tables.points import (
    AXES,
    Labels,
    contenders,
    first_few,
    label_tuples,
    labelled_points,
    parameter_label,
    title,
)
from dasksub.results.tables.text_table import TextTable, label_phrase
from dasksub.results.tuned_rows import TUNED, TUNED_FOOTNOTE


@dataclass(frozen=True)
class PivotTable:
    """Cells by row and column, each of which has a label along every axis of its side."""

    title: str
    row_axes: Labels
    column_axes: Labels
    rows: list[Labels]
    columns: list[Labels]
    cells: dict[tuple[Labels, Labels], Cell]
    is_pivoted: bool = False  # the user chose its sides
    cut_from: tuple[int, int] | None = None  # how many rows and columns it had
    footnotes: Sequence[str] = ()

    def flipped(self) -> Self:
        """The table with its rows as columns."""
        return replace(
            self,
            row_axes=self.column_axes,
            column_axes=self.row_axes,
            rows=self.columns,
            columns=self.rows,
            cells={(column, row): cell for (row, column), cell in self.cells.items()},
        )

    def fitted_to_page(self) -> Self:
        """The table, flipped if it is too wide for a page and would then be narrower."""
        is_wide = len(self.columns) > max(5, len(self.rows))
        return self.flipped() if is_wide and not self.is_pivoted else self

    def as_text(self, *, stacked: bool = False) -> TextTable:
        """The cells as text, with a legend. ``stacked`` puts an interval on a line of its own."""
        header = [*self.row_axes, *(label_phrase(key, self.column_axes) for key in self.columns)]
        rows, shown, blank = [], [], Cell()
        for row in self.rows:
            cells = [self.cells.get((row, column), blank) for column in self.columns]
            rows.append([*row, *(cell.stacked if stacked else str(cell) for cell in cells)])
            shown += cells
        footnotes = [*legend(shown), *self.footnotes]
        if any(TUNED in label for label in chain([self.title], header, *self.rows)):
            footnotes.append(TUNED_FOOTNOTE)
        if self.cut_from:
            footnotes.append(
                f"These are {len(self.rows):,} of {self.cut_from[0]:,} rows and "
                f"{len(self.columns):,} of {self.cut_from[1]:,} columns, in the sweep's order. "
                "`dasksub show` has --where NAME=VALUE to narrow them, and --full for all."
            )
        return TextTable(self.title, header, rows, len(self.row_axes), footnotes)

    def shortened(self, n_rows: int, n_columns: int) -> Self:
        """The start of the table, with every method still in it."""
        if len(self.rows) <= n_rows and len(self.columns) <= n_columns:
            return self
        return replace(
            self,
            rows=first_few(self.rows, self.row_axes, n_rows),
            columns=first_few(self.columns, self.column_axes, n_columns),
            cut_from=(len(self.rows), len(self.columns)),
        )


def build_table(
    results: Evaluations,
    metric: str = "accuracy",
    rows: str | Sequence[str] = (),
    columns: str | Sequence[str] = (),
    *,
    tune: bool = True,
) -> PivotTable:
    """The table of `Results.table`.

    Whatever varies and is not named goes to the open side, so that only repeats are averaged.
    """
    rows, columns = ([side] if isinstance(side, str) else side for side in (rows, columns))
    measure, named = find_metric(metric), [*rows, *columns]
    points, labels = labelled_points(results, measure, named, tune=tune)
    varies = [axis for axis in AXES if labels[axis].nunique() > 1 and axis not in named]
    if not named:
        columns = [contenders(labels)]
        rows = [axis for axis in varies if axis not in columns] or ["dataset"]
    elif columns:
        rows = [*rows, *varies] or [_spare_axis(named)]
    else:
        columns = varies or [_spare_axis(named)]
    row_keys, column_keys = label_tuples(labels, rows), label_tuples(labels, columns)
    return PivotTable(
        title(results, measure, labels, [*rows, *columns]),
        tuple(rows),
        tuple(columns),
        _sorted(row_keys, rows, points),
        _sorted(column_keys, columns, points),
        summarise(points, zip(row_keys, column_keys, strict=True), measure),
        bool(named),
        footnotes=why_missing(points, measure),
    )


def _spare_axis(named: Sequence[str]) -> str:
    """One for a side of the table along which nothing varies."""
    for axis in ("method", *AXES):
        if axis not in named:
            return axis
    raise InputError("Every axis is on one side of the table. Leave one for the other side.")


def _sorted(keys: list[Labels], axes: Sequence[str], points: pd.DataFrame) -> list[Labels]:
    """Names keep the sweep's order, and a parameter's values ascend."""
    ranks = []
    for place, axis in enumerate(axes):
        order = [key[place] for key in keys]
        if axis not in AXES:
            values = [None, *in_order(points[axis].tolist())]
            order = [parameter_label(axis, value) for value in values]
        ranks.append({label: rank for rank, label in enumerate(dict.fromkeys(order))})
    return sorted(set(keys), key=lambda key: list(map(getitem, ranks, key)))
