"""The options that `show`, `compare`, `report` and `export` share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from dasksub.results.views import Results

Command = Callable[..., None]


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(function: Command) -> Command:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


selecting = _together(
    click.argument("folder", metavar="RESULTS"),
    click.option(
        "--where",
        multiple=True,
        metavar="NAME=VALUE",
        help="Keep only these evaluations, as in method=src or rank=5,10. May be repeated.",
    ),
    click.option("--all", "every_sweep", is_flag=True, help="Include earlier sweeps."),
)
shaping = _together(
    click.option(
        "--metric",
        metavar="NAME",
        help="accuracy (the default), balanced_accuracy, top_K, validation_accuracy, nmi, "
        "reconstruction_error or seconds_per_sample.",
    ),
    click.option("--rows", multiple=True, metavar="AXIS", help="What goes down the table."),
    click.option("--columns", multiple=True, metavar="AXIS", help="What goes across the table."),
    click.option("--settings", is_flag=True, help="List every setting, not the tuned one."),
)


def selected(
    folder: str, where: tuple[str, ...] = (), every_sweep: bool = False, *, warn: bool = True
) -> "Results":
    """Open and select. ``warn`` is for output that has no room for the cautions itself."""
    from dasksub.paths import user_path
    from dasksub.results.opening import read_results
    from dasksub.results.selectors import conditions
    from dasksub.results.tables.footnotes import data_warnings
    from dasksub.results.views import Results

    results = Results(*read_results(user_path(folder), every_sweep)).filter(**conditions(where))
    for line in data_warnings(results) if warn else []:
        click.echo(f"Warning: {line}", err=True)
    return results


def table_options(
    metric: str | None, rows: tuple[str, ...], columns: tuple[str, ...], settings: bool
) -> dict[str, Any]:
    """The table's options that were given."""
    sides = {"rows": rows, "columns": columns}
    given: dict[str, Any] = {
        side: [axis.strip() for axis in ",".join(axes).split(",")]
        for side, axes in sides.items()
        if axes
    }
    return given | ({"metric": metric} if metric else {}) | ({"tune": False} if settings else {})
