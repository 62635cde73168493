"""The results in a terminal: short enough to read, whatever the sweep's size."""

import html
from collections.abc import Sequence

from dasksub.phrases import printable
from dasksub.results.evaluations import Evaluations
from dasksub.results.tables import footnotes
from dasksub.results.tables.chosen_settings import choice_lines
from dasksub.results.tables.markup import as_html
from dasksub.results.tables.pivot import ResultTable, build_table
from dasksub.results.tables.plain_text import Drawing, terminal_width, wrapped

_MOST_ROWS = 40
_MOST_COLUMNS = 30
_MOST_PAGE_COLUMNS = 12  # in a notebook, which has no panels
_MOST_PANELS = 2
_MOST_REMARKS = 5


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
    tables = [
        build_table(results, name, rows, columns, tune=tune) for name in _metrics(results, metric)
    ]
    print(_as_text(tables, _notes(results, metric, full=full), full=full))
    for fault in footnotes.faults(results):
        print("", *wrapped(f"Failed: {fault.where}", terminal_width()), sep="\n")
        for line in (fault.traceback or fault.summary).splitlines():
            print(f"  {printable(line.expandtabs())}")


def overview(results: Evaluations, *, as_page: bool = False) -> str:
    """What Python or a notebook shows for the results: as `show`, without the tracebacks."""
    tables = [build_table(results, name) for name in _metrics(results, None)]
    failed = [f"Failed: {fault.where}: {fault.summary}" for fault in footnotes.faults(results)]
    notes = _notes(results, full=False) + _shortened(failed)
    if not as_page:
        return _as_text(tables, notes, full=False)
    grids = [
        table.upright().shortened(_MOST_ROWS, _MOST_PAGE_COLUMNS).grid()
        for table in tables
        if table.cells
    ]
    words = "<br>".join(html.escape(printable(note)) for note in notes)
    return f'{"".join(map(as_html, grids))}<p class="tex2jax_ignore mathjax_ignore">{words}</p>'


def _metrics(results: Evaluations, metric: str | None) -> list[str]:
    if metric:
        return [metric]
    return ["accuracy", "nmi"] if results.holds("nmi") else ["accuracy"]


def _notes(results: Evaluations, metric: str | None = None, *, full: bool) -> list[str]:
    notes = [
        footnotes.status_line(results),
        *(f"Warning: {c}" for c in footnotes.cautions(results)),
    ]
    skips = footnotes.skips(results, brief=not full)
    for lines in (choice_lines(results), footnotes.fitted_values(results), skips):
        notes += lines if full else _shortened(lines)
    if results.holds("reconstruction_error") and metric != "reconstruction_error":
        notes.append("Reconstruction errors are recorded: --metric reconstruction_error.")
    return notes


def _as_text(tables: list[ResultTable], notes: list[str], *, full: bool) -> str:
    width = terminal_width()
    drawn = [_drawn_to_fit(table, width, full=full) for table in tables if table.cells]
    return "\n\n".join([*drawn, "\n".join(line for note in notes for line in wrapped(note, width))])


def _drawn_to_fit(table: ResultTable, width: int, *, full: bool) -> str:
    """Methods go across, with a figure on one line, unless another layout shows more."""
    ways = [table] if table.is_pivoted else [table, table.flipped()]
    layouts = []
    for stacked in (False, True):
        for way in ways:
            part, n_panels = _screenful(way, stacked, width)
            awkwardness = (-len(part.rows) * len(part.columns), n_panels)
            layouts.append((awkwardness, way if full else part, stacked))
    _, shown, stacked = min(layouts, key=lambda layout: layout[0])
    return str(Drawing(shown.grid(stacked=stacked), width))


def _screenful(table: ResultTable, stacked: bool, width: int) -> tuple[ResultTable, int]:
    """The table, or the start of a large one, and its number of panels."""
    part = table.shortened(_MOST_ROWS, _MOST_COLUMNS)
    panels = Drawing(part.grid(stacked=stacked), width).panels
    if part is table and len(panels) <= _MOST_PANELS:
        return table, len(panels)
    panels = panels[:_MOST_PANELS]
    n_columns = sum(column >= len(table.row_axes) for panel in panels for column in panel)
    n_rows = _MOST_ROWS // len(panels) // (2 if stacked else 1)
    return table.shortened(n_rows, n_columns), len(panels)


def _shortened(lines: list[str]) -> list[str]:
    if len(lines) <= _MOST_REMARKS + 1:
        return lines
    more = len(lines) - _MOST_REMARKS
    return [*lines[:_MOST_REMARKS], f"... and {more:,} more such lines, which --full prints."]
