"""The results in a terminal: short enough to read, whatever the sweep's size."""

from dataclasses import replace
from itertools import product
from typing import Any

from dasksub.phrases import printable
from dasksub.results.evaluations import Evaluations
from dasksub.results.tables import footnotes
from dasksub.results.tables.chosen_settings import choice_lines
from dasksub.results.tables.pivot import PivotTable, build_table, main_metrics
from dasksub.results.tables.text_table import (
    NOT_MATHEMATICS,
    TextTable,
    escaped,
    terminal_width,
    wrapped,
)

_MOST_ROWS = 40
_MOST_COLUMNS = 30
_MOST_PAGE_COLUMNS = 12  # in a notebook, which has no panels
_MOST_PANELS = 2
_MOST_FOOTNOTES = 5


def print_results(
    results: Evaluations, metric: str | None = None, *, full: bool = False, **table: Any
) -> None:
    """Print the table, what was skipped, and each distinct failure with its traceback.

    ``table`` holds further arguments of `build_table`.
    """
    tables = [build_table(results, name, **table) for name in _metrics(results, metric)]
    print(_plain_text(tables, _footnote_lines(results, metric, full=full), full=full))
    for failure in footnotes.failures(results):
        print("", *wrapped([f"Failed: {failure.where}"], terminal_width()), sep="\n")
        for line in (*failure.summary.splitlines(), *failure.traceback.splitlines()):
            print(f"  {printable(line.expandtabs())}")


def overview(results: Evaluations, *, as_page: bool = False) -> str:
    """What Python or a notebook shows for the results: as `print_results`, less the tracebacks."""
    tables = [build_table(results, name) for name in _metrics(results, None)]
    failed = [f"Failed: {one.where}: {one.summary}" for one in footnotes.failures(results)]
    lines = _footnote_lines(results, full=False) + _shortened(failed)
    if not as_page:
        return _plain_text(tables, lines, full=False)
    shown = "".join(
        table.fitted_to_page().shortened(_MOST_ROWS, _MOST_PAGE_COLUMNS).as_text()._repr_html_()
        for table in tables
        if table.cells
    )
    return f'{shown}<p class="{NOT_MATHEMATICS}">{"<br>".join(map(escaped, lines))}</p>'


def _metrics(results: Evaluations, metric: str | None) -> list[str]:
    return [metric] if metric else main_metrics(results)


def _footnote_lines(results: Evaluations, metric: str | None = None, *, full: bool) -> list[str]:
    lines = [footnotes.status_line(results)]
    lines += [f"Warning: {warning}" for warning in footnotes.data_warnings(results)]
    skips = footnotes.skips(results, brief=not full)
    choices = [] if metric == "reconstruction_error" else choice_lines(results)
    for more in (choices, footnotes.fitted_values(results), skips):
        lines += more if full else _shortened(more)
    if results.holds("reconstruction_error") and metric != "reconstruction_error":
        lines.append("Reconstruction errors are recorded: --metric reconstruction_error.")
    return lines


def _plain_text(tables: list[PivotTable], lines: list[str], *, full: bool) -> str:
    drawn = [repr(_best_layout(table, full=full)) for table in tables if table.cells]
    return "\n\n".join([*drawn, "\n".join(wrapped(lines, terminal_width()))])


def _best_layout(table: PivotTable, *, full: bool) -> TextTable:
    """Methods go across, with a figure on one line, unless another layout shows more."""
    if full and table.spread is None:
        table = replace(table, spread=True)
    ways = [table] if table.is_pivoted else [table, table.flipped()]
    layouts = []
    for stacked, way in product((False, True), ways):
        part, n_panels = _part_that_fits(way, stacked)
        cost = (-len(part.rows) * len(part.columns), n_panels)
        layouts.append((cost, way if full else part, stacked))
    _, shown, stacked = min(layouts, key=lambda layout: layout[0])
    return shown.as_text(stacked=stacked)


def _part_that_fits(table: PivotTable, stacked: bool) -> tuple[PivotTable, int]:
    """The table, or the start of a large one, and its number of panels."""
    part = table.shortened(_MOST_ROWS, _MOST_COLUMNS)
    panels = part.as_text(stacked=stacked).layout().panels
    if part is table and len(panels) <= _MOST_PANELS:
        return table, len(panels)
    panels = panels[:_MOST_PANELS]
    n_columns = sum(column >= len(table.row_axes) for panel in panels for column in panel)
    n_rows = _MOST_ROWS // len(panels) // (2 if stacked else 1)
    return table.shortened(n_rows, n_columns), len(panels)


def _shortened(lines: list[str]) -> list[str]:
    if len(lines) <= _MOST_FOOTNOTES + 1:
        return lines
    more = len(lines) - _MOST_FOOTNOTES
    return [*lines[:_MOST_FOOTNOTES], f"... and {more:,} more such lines, which --full prints."]
