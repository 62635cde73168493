"""The results in a terminal: short enough to read, whatever the sweep's size."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from dasksub.results import remarks
from dasksub.results.drawing import Drawing, terminal_width, wrapped
from dasksub.results.evaluations import Evaluations
from dasksub.results.tables import Key, Table, build_table
from dasksub.results.values import printable

_MOST_ROWS, _MOST_COLUMNS, _MOST_PANELS, _MOST_REMARKS = 40, 30, 2, 5


def show(
    results: Evaluations,
    metric: str | None = None,
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
    *,
    tune: bool = True,
    full: bool = False,
) -> None:
    """Print the table, what was skipped, and each distinct failure with its traceback."""
    print(overview(results, metric, rows, columns, tune=tune, full=full))
    width = terminal_width()
    for fault in remarks.faults(results):
        print("", *wrapped(f"Failed: {fault.where}", width), sep="\n")
        for line in (fault.traceback or fault.summary).splitlines():
            print(f"  {printable(line.expandtabs())}")


def overview(
    results: Evaluations,
    metric: str | None = None,
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
    *,
    tune: bool = True,
    full: bool = False,
) -> str:
    width, parts = terminal_width(), []
    for name in [metric] if metric else ["accuracy", *({"nmi"} & set(results.frame))]:
        table = build_table(results, name, rows, columns, tune=tune)
        if table.cells:
            parts.append(fitted_to(table, width, full=full))
    notes = [remarks.status_line(results)]
    for lines in (remarks.fitted_values(results), remarks.skips(results, brief=not full)):
        notes += lines if full else _shortened(lines)
    if not metric and "reconstruction_error" in results.frame:
        notes.append("Also recorded: `dasksub show --metric reconstruction_error`.")
    return "\n\n".join([*parts, "\n".join(line for n in notes for line in wrapped(n, width))])


def fitted_to(table: Table, width: int, *, full: bool) -> str:
    """Methods go across, with a figure on one line, unless another layout shows more."""
    ways = [table] if table.is_pivoted else [table, table.flipped()]
    layouts = [_Layout.of(way, stacked, width) for stacked in (False, True) for way in ways]
    whole, shown, stacked, _ = min(layouts, key=_Layout.awkwardness)
    grid = (whole if full else shown).grid(stacked=stacked)
    if not full and (shown.rows, shown.columns) != (whole.rows, whole.columns):
        grid.notes.append(
            f"These are {len(shown.rows):,} of {len(whole.rows):,} rows and {len(shown.columns):,} "
            f"of {len(whole.columns):,} columns, in the sweep's order. `dasksub show` has "
            "--where NAME=VALUE to narrow them, and --full for all."
        )
    return str(Drawing(grid, width))


class _Layout(NamedTuple):
    whole: Table
    shown: Table  # as much as a screen or so can hold
    stacked: bool
    n_panels: int

    @classmethod
    def of(cls, table: Table, stacked: bool, width: int) -> "_Layout":
        def part(n_rows: int, n_columns: int) -> Table:
            rows = _first(table.rows, table.row_axes, n_rows)
            return replace(table, rows=rows, columns=_first(across, table.column_axes, n_columns))

        across = _first(table.columns, table.column_axes, _MOST_COLUMNS)
        panels = Drawing(part(_MOST_ROWS, len(across)).grid(stacked=stacked), width).panels
        if (
            len(table.rows) <= _MOST_ROWS
            and len(panels) <= _MOST_PANELS
            and across == table.columns
        ):
            return cls(table, table, stacked, len(panels))
        panels = panels[:_MOST_PANELS]
        n_columns = sum(column >= len(table.row_axes) for panel in panels for column in panel)
        n_rows = _MOST_ROWS // len(panels) // (2 if stacked else 1)
        return cls(table, part(n_rows, n_columns), stacked, len(panels))

    def awkwardness(self) -> tuple[int, int]:
        return -len(self.shown.rows) * len(self.shown.columns), self.n_panels


def _first(keys: list[Key], axes: Key, most: int) -> list[Key]:
    """The first few, shared evenly among the methods, so that no method drops out of sight."""
    if "method" not in axes or len(keys) <= most:
        return keys[:most]
    place, seen, turns = axes.index("method"), Counter[str](), {}
    for key in keys:
        seen[name := key[place].split()[0]] += 1
        turns[key] = seen[name]
    kept = set(sorted(keys, key=turns.__getitem__)[:most])
    return [key for key in keys if key in kept]


def _shortened(lines: list[str]) -> list[str]:
    if len(lines) <= _MOST_REMARKS + 1:
        return lines
    more = len(lines) - _MOST_REMARKS
    return [*lines[:_MOST_REMARKS], f"... and {more:,} more such lines, which --full prints."]
