"""The table that a paper would print, before it is drawn in any format."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from operator import getitem
from typing import Self

import pandas as pd

from dasksub.errors import InputError
from dasksub.results.evaluations import Evaluations
from dasksub.results.metrics import Metric, find_metric
from dasksub.results.parameter_titles import parameter_title
from dasksub.results.tables.cells import Cell, brief_legend, legend, summarise
from dasksub.results.tables.leaders import standings, tie_test
from dasksub.results.tables.points import (
    AXES,
    IS_MEAN,
    MEAN_FOOTNOTE,
    Labels,
    arranged,
    axes_of,
    contenders,
    first_few,
    group_label,
    in_axis_order,
    label_tuples,
    labelled_points,
    parameter_label,
    title,
    why_absent,
)
from dasksub.results.tables.text_table import BEST, TIED, TextTable, label_phrase
from dasksub.results.tuned_rows import (
    TUNED,
    mixed_footnotes,
    tuned_footnote,
    tuned_metrics,
    why_unchosen,
)

_PAGE_WIDTH = 80  # characters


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
    how_tuned: str = ""  # the footnote for tuned methods
    spread: bool | None = True  # whether cells show theirs; None: if the table then fits a page
    meanings: dict[str, str] = field(default_factory=dict)  # as in `TextTable`
    headings: Mapping[str, str] = field(default_factory=dict)  # the stages' parameters, in words
    metadata: Sequence[str] = ()  # the axes that are columns of the metadata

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

    def for_print(self) -> TextTable:
        """The table for a paper, where a value under its parameter's heading needs no name."""
        table = self.fitted_to_page()
        text = table.as_text()
        for place, axis in enumerate(table.row_axes):
            for row in text.rows if axis in self.headings else ():
                row[place] = row[place].partition("=")[2]
        return text

    def as_text(self, *, stacked: bool = False) -> TextTable:
        """The cells as text, with a legend. ``stacked`` puts an interval on a line of its own."""
        if self.spread is None:
            whole = replace(self, spread=True).as_text()
            fits = len(whole.layout(_PAGE_WIDTH).panels) == 1
            return replace(self, spread=fits).as_text(stacked=stacked)
        header = [self.headings.get(axis, axis) for axis in self.row_axes]
        header += [label_phrase(key, self.column_axes) for key in self.columns]
        # The last label always stands under its heading, which names it.
        named = f"{self.row_axes[-1]}=" * (self.row_axes[-1] in self.metadata)
        rows, shown, emphasis, blank = [], [], dict[tuple[int, int], str](), Cell()
        for number, row in enumerate(self.rows):
            cells = [self.cells.get((row, column), blank) for column in self.columns]
            words = [
                c.brief if not self.spread else c.stacked if stacked else str(c) for c in cells
            ]
            rows.append([*row[:-1], row[-1].removeprefix(named), *words])
            placed = enumerate(cells, len(row))
            emphasis |= {(number, place): cell.emphasis for place, cell in placed if cell.emphasis}
            shown += cells
        footnotes = [*(legend if self.spread else brief_legend)(shown), *self.footnotes]
        if any(TUNED in label for label in chain([self.title], header, *self.rows)):
            footnotes.append(self.how_tuned)
        if self.cut_from:
            footnotes.append(
                f"These are {len(self.rows):,} of {self.cut_from[0]:,} rows and "
                f"{len(self.columns):,} of {self.cut_from[1]:,} columns, in the sweep's order. "
                "`dasksub show` has --where NAME=VALUE to narrow them, and --full for all."
            )
        n_labels = len(self.row_axes)
        return TextTable(self.title, header, rows, n_labels, footnotes, emphasis, self.meanings)

    def shortened(self, n_rows: int, n_columns: int) -> Self:
        """The start of the table, with every method still in it, and its best settings."""
        if len(self.rows) <= n_rows and len(self.columns) <= n_columns:
            return self
        rows = first_few(self.rows, self.row_axes, n_rows, self._leads(self.columns))
        leads = self.flipped()._leads(rows)
        return replace(
            self,
            rows=rows,
            columns=first_few(self.columns, self.column_axes, n_columns, leads),
            cut_from=(len(self.rows), len(self.columns)),
        )

    def _leads(self, columns: list[Labels]) -> Counter[Labels]:
        """If the rows are the methods alone, in how many of these columns each is the best."""
        among = set(columns) if self.row_axes == ("method",) else set()
        best = (place for place, cell in self.cells.items() if cell.emphasis == BEST)
        return Counter(row for row, column in best if column in among)


def build_table(
    results: Evaluations,
    metric: str = "accuracy",
    rows: str | Sequence[str] = (),
    columns: str | Sequence[str] = (),
    *,
    tune: bool = True,
    spread: bool | None = None,
) -> PivotTable:
    """The table of `Results.table`.

    Whatever varies and is not named goes to the open side, so that only repeats are averaged.
    """
    rows, columns = ([side] if isinstance(side, str) else side for side in (rows, columns))
    measure = find_metric(metric)
    results, named = arranged(results, measure, [*rows, *columns])
    rows, columns = named[: len(rows)], named[len(rows) :]
    points, labels = labelled_points(results, measure, named, tune=tune)
    varies = [axis for axis in axes_of(results) if labels[axis].nunique() > 1 and axis not in named]
    if not named:
        columns = [contenders(labels)]
        rows = [axis for axis in varies if axis not in columns] or ["dataset"]
    elif columns:
        rows = [*rows, *varies] or [_spare_axis(named)]
    else:
        columns = varies or [_spare_axis(named)]
    row_keys, column_keys = label_tuples(labels, rows), label_tuples(labels, columns)
    keys = list(zip(row_keys, column_keys, strict=True))
    cells = summarise(points, keys, measure)
    rivals = _rival_axes(results, labels, named)
    conditions = label_tuples(labels, [axis for axis in (*rows, *columns) if axis not in rivals])
    places = zip(conditions, keys, strict=True)
    found = standings(results, points, measure, cells, places).values()
    for ranked, best, tied in found:
        for kind, own in ((BEST, best), (TIED, tied or [])) if len(ranked) > 1 else ():
            cells |= {key: replace(cells[key], emphasis=kind) for key in own}
    return PivotTable(
        title(results, measure, labels, [*rows, *columns]),
        tuple(rows),
        tuple(columns),
        in_table_order(results, row_keys, rows, points),
        in_table_order(results, column_keys, columns, points),
        cells,
        bool(named),
        footnotes=[
            *why_absent(results, points, measure),
            *why_unchosen(results),
            *(mixed_footnotes(points) if measure.part == "test" else []),
            *([MEAN_FOOTNOTE] if points[IS_MEAN].any() else []),
        ],
        how_tuned=tuned_footnote(results),
        spread=True if spread is None and not results.breakdown else spread,
        meanings=_meanings(measure, all(own.is_tested for own in found)),
        metadata=results.breakdown,
        headings={n: words for n in named if (words := parameter_title(results, n))},
    )


def _meanings(metric: Metric, is_tested: bool) -> dict[str, str]:
    test = f"{tie_test(metric)}, Holm's p of 0.05 or more"
    return {
        BEST: "the best under its condition" + ("" if is_tested else "; ties were not tested"),
        TIED: f"a paired test cannot tell it from the best ({test})",
    }


def main_metrics(results: Evaluations) -> list[str]:
    """The metrics whose tables are shown unasked: accuracy, and those that the sweep is about."""
    metrics = ["accuracy", *tuned_metrics(results)]
    metrics += ["nmi"] if results.holds("nmi") and not results.is_divided else []
    return metrics + (["rejection_auc"] if results.holds("protocol_impostors") else [])


def _rival_axes(results: Evaluations, labels: pd.DataFrame, named: Sequence[str]) -> set[str]:
    """The axes along which cells compete. Along the others, the conditions differ."""
    stage = contenders(labels)
    own = {name for name in named if name in results.settings and name.startswith(f"{stage}_")}
    return {stage, *own, *results.method_parameters}


def _spare_axis(named: Sequence[str]) -> str:
    """One for a side of the table along which nothing varies."""
    for axis in ("method", *AXES):
        if axis not in named:
            return axis
    raise InputError("Every axis is on one side of the table. Leave one for the other side.")


def in_table_order(
    results: Evaluations, keys: list[Labels], axes: Sequence[str], points: pd.DataFrame
) -> list[Labels]:
    """Names keep the sweep's order, a parameter's values ascend, and metadata has its own order."""
    ranks = []
    for place, axis in enumerate(axes):
        order = [key[place] for key in keys]
        if axis not in AXES:
            values = in_axis_order(results, axis, points[axis].tolist())
            if axis in results.breakdown:
                order = [*(group_label(axis, value) for value in values), *order]
            else:
                order = [parameter_label(axis, value) for value in (None, *values)]
        ranks.append({label: rank for rank, label in enumerate(dict.fromkeys(order))})
    return sorted(set(keys), key=lambda key: list(map(getitem, ranks, key)))
