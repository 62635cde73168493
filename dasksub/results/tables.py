"""The table that a paper would print, before it is drawn in any format."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd

from dasksub.errors import InputError, suggest
from dasksub.results.cells import MARKS, Cell, summarise
from dasksub.results.evaluations import Evaluations, described
from dasksub.results.metrics import Metric, find_metric, measured
from dasksub.results.tuning import reported
from dasksub.results.values import in_order, is_absent, printable, text

AXES = ("dataset", "protocol", "corruption", "features", "seed", "method")
TUNED = "(tuned)"
TUNED_NOTE = "Tuned: the setting was chosen on validation rows, in each repeat."
_OF_FEATURES = "reconstruction_error"  # the one metric in which the method plays no part
Key = tuple[str, ...]


@dataclass(frozen=True)
class Grid:
    """Text in rows and columns. The first ``n_labels`` columns name the rows."""

    title: str
    header: list[str]
    rows: list[list[str]]
    n_labels: int = 1
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        from dasksub.results.drawing import Drawing, terminal_width

        return str(Drawing(self, terminal_width()))

    def _repr_html_(self) -> str:
        from dasksub.results.markup import as_html

        return as_html(self)


@dataclass(frozen=True)
class Table:
    title: str
    row_axes: Key
    column_axes: Key
    rows: list[Key]
    columns: list[Key]
    cells: dict[tuple[Key, Key], Cell]
    is_pivoted: bool = False  # the user chose its sides
    cut_from: tuple[int, int] | None = None  # how many rows and columns it had

    def flipped(self) -> Self:
        return replace(
            self,
            row_axes=self.column_axes,
            column_axes=self.row_axes,
            rows=self.columns,
            columns=self.rows,
            cells={(column, row): cell for (row, column), cell in self.cells.items()},
        )

    def upright(self) -> Self:
        """Flipped if it is too wide for a page, and would then be narrower."""
        is_wide = len(self.columns) > max(5, len(self.rows))
        return self.flipped() if is_wide and not self.is_pivoted else self

    def grid(self, *, stacked: bool = False) -> Grid:
        """With ``stacked``, an interval stands on a line of its own."""
        header = [*self.row_axes, *(spelled(key, self.column_axes) for key in self.columns)]
        rows, shown, blank = [], [], Cell()
        for row in self.rows:
            cells = [self.cells.get((row, column), blank) for column in self.columns]
            words = [
                f"{c.figure}{c.marks}\n{c.bounds}".strip() if stacked else str(c) for c in cells
            ]
            rows.append([*row, *words])
            shown += cells
        is_tuned = any(
            TUNED in words for key in [*self.rows, header, [self.title]] for words in key
        )
        notes = legend(shown) + [TUNED_NOTE] * is_tuned
        if self.cut_from:
            notes.append(
                f"These are {len(self.rows):,} of {self.cut_from[0]:,} rows and "
                f"{len(self.columns):,} of {self.cut_from[1]:,} columns, in the sweep's order. "
                "`dasksub show` has --where NAME=VALUE to narrow them, and --full for all."
            )
        return Grid(self.title, header, rows, len(self.row_axes), notes)

    def shortened(self, n_rows: int, n_columns: int) -> Self:
        if len(self.rows) <= n_rows and len(self.columns) <= n_columns:
            return self
        return replace(
            self,
            rows=first_few(self.rows, self.row_axes, n_rows),
            columns=first_few(self.columns, self.column_axes, n_columns),
            cut_from=(len(self.rows), len(self.columns)),
        )


def legend(cells: Collection[Cell]) -> list[str]:
    notes = []
    if counts := sorted({cell.repeats for cell in cells if cell.deviation is not None}):
        span = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
        notes.append(f"Mean ± standard deviation over {span} repeats.")
    if any(cell.interval for cell in cells):
        notes.append("In brackets: the 95% Wilson interval of a single run.")
    used = {mark for cell in cells for mark in cell.marks}
    return notes + [f"Marked {mark}: {meaning}." for mark, meaning in MARKS.items() if mark in used]


def first_few(keys: list[Key], axes: Key, most: int) -> list[Key]:
    """Shared evenly among the methods, so that no method drops out of sight."""
    if "method" not in axes or len(keys) <= most:
        return keys[:most]
    place, seen, turns = axes.index("method"), Counter[str](), {}
    for key in keys:
        seen[name := key[place].split()[0]] += 1
        turns[key] = seen[name]
    kept = set(sorted(keys, key=turns.__getitem__)[:most])
    return [key for key in keys if key in kept]


def build_table(
    results: Evaluations,
    metric: str = "accuracy",
    rows: str | Sequence[str] = (),
    columns: str | Sequence[str] = (),
    *,
    tune: bool = True,
) -> Table:
    """Whatever varies and is not named goes to the open side, so that only repeats are averaged."""
    rows, columns = ([side] if isinstance(side, str) else side for side in (rows, columns))
    measure, named = find_metric(metric), [*rows, *columns]
    points, labels = labelled_points(results, measure, named, tune=tune)
    varies = [axis for axis in AXES if labels[axis].nunique() > 1 and axis not in named]
    if not named:
        columns = [contenders(labels)]
        rows = [axis for axis in varies if axis not in columns] or ["dataset"]
    elif columns:
        rows = [*rows, *varies] or [next(axis for axis in ("method", *AXES) if axis not in named)]
    else:
        columns = varies or [next(axis for axis in ("method", *AXES) if axis not in named)]
    row_keys, column_keys = keys_of(labels, rows), keys_of(labels, columns)
    return Table(
        title(results, measure, labels, [*rows, *columns]),
        tuple(rows),
        tuple(columns),
        _sorted(row_keys, rows, points),
        _sorted(column_keys, columns, points),
        summarise(points, zip(row_keys, column_keys, strict=True), measure),
        bool(named),
    )


def labelled_points(
    results: Evaluations, metric: Metric, named: Sequence[str], *, tune: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The reported rows with the metric as ``value``, and their labels along every axis."""
    known = [*AXES, "repeat", *(name for name in results.settings if name in results.frame)]
    for place, name in enumerate(named):
        if name not in known:
            raise InputError(
                f'The results have no axis "{printable(name)}". {suggest(name, known)}'
            )
        if name in named[:place]:
            raise InputError(f'"{name}" is named twice. Give each axis once.')
    own = {name for config in results.manifest.configs for name in config.parameters}
    tune = tune and metric.name != "validation_accuracy" and own.isdisjoint(named)
    points = reported(results, tune=tune and metric.name != _OF_FEATURES)
    points = points.assign(value=measured(results, points, metric))
    if metric.name == _OF_FEATURES:
        points = _without_methods(points)
    labels = results.labels(points, without=named)
    labels["method"] = labels["method"].mask(points["tuned"], labels["family"] + f" {TUNED}")
    if metric.name == _OF_FEATURES:
        labels["method"] = "none"
    for name in set(named) - set(AXES):
        labels[name] = [_parameter_label(name, value) for value in points[name].tolist()]
    return points, labels


def _without_methods(points: pd.DataFrame) -> pd.DataFrame:
    """Every method repeats its features' error, which must count once."""
    points = points[points["value"].notna()].assign(n_unconverged=0, n_undecided=0)
    stages = points.filter(regex=f"^({'|'.join(AXES[:-1])})").columns
    # Where only the method is random, the repeats are one measurement too.
    points = points.assign(key=[f"{value:.6g}" for value in points["value"]])
    return points.drop_duplicates([*stages, "repeat"])


def contenders(labels: pd.DataFrame) -> str:
    """The axis of what competes: the methods, or the features if one method judges them."""
    method, features = labels["method"], labels["features"]
    by_features = (method == "none").all() or method.nunique() == 1 < features.nunique()
    return "features" if by_features else "method"


def title(results: Evaluations, metric: Metric, labels: pd.DataFrame, shown: Sequence[str]) -> str:
    """The metric, and whatever is the same throughout."""
    same = [a for a in AXES if a not in (*shown, "seed") and labels[a].nunique() == 1]
    facts = [labels[axis].iloc[0] for axis in same if labels[axis].iloc[0] != "none"]
    # Labels spell out the settings, except those of a tuned method.
    spelt = AXES if labels["method"].str.endswith(TUNED).any() else ("dataset", *results.settings)
    selection = {name: value for name, value in results.selection.items() if name not in spelt}
    facts += [described(selection)] if selection else []
    return f"{metric.title}: {', '.join(facts)}" if facts else metric.title


def spelled(key: Sequence[str], axes: Sequence[str]) -> str:
    """Labels in one phrase, for a place where their axes are not named."""
    named = list(zip(axes, key, strict=True))
    used = [label for axis, label in named if label != "none" or axis == "dataset"]
    return ", ".join(used or [f"no {axis}" for axis in axes])


def keys_of(labels: pd.DataFrame, axes: Sequence[str]) -> list[Key]:
    if not axes:
        return [()] * len(labels)
    return list(zip(*(labels[axis].tolist() for axis in axes), strict=True))


def _parameter_label(name: str, value: object) -> str:
    stage, _, short = name.partition("_")
    return (
        f"{short if stage in AXES and short else name}={'-' if is_absent(value) else text(value)}"
    )


def _sorted(keys: list[Key], axes: Sequence[str], points: pd.DataFrame) -> list[Key]:
    """Names keep the sweep's order, and a parameter's values ascend."""
    ranks = []
    for place, axis in enumerate(axes):
        order = [key[place] for key in keys]
        if axis not in AXES:
            values = [None, *in_order(points[axis].tolist())]
            order = [_parameter_label(axis, value) for value in values]
        ranks.append({label: rank for rank, label in enumerate(dict.fromkeys(order))})
    return sorted(set(keys), key=lambda key: [r[k] for r, k in zip(ranks, key, strict=True)])
