"""The commands that read results: `dasksub show`, `compare`, `report` and `export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from dasksub.results.views import Results

_SELECTION = (
    click.Argument(["folder"], metavar="RESULTS"),
    click.Option(
        ["--where"],
        multiple=True,
        metavar="NAME=VALUE",
        help="Keep only these evaluations, as in method=src or rank=5,10. May be repeated.",
    ),
    click.Option(["--all", "every_sweep"], is_flag=True, help="Include earlier sweeps."),
)
_TABLE = (
    click.Option(
        ["--metric"],
        metavar="NAME",
        help="accuracy (the default), balanced_accuracy, top_K, validation_accuracy, nmi, "
        "reconstruction_error or seconds_per_sample.",
    ),
    click.Option(["--rows"], multiple=True, metavar="AXIS", help="What goes down the table."),
    click.Option(["--columns"], multiple=True, metavar="AXIS", help="What goes across the table."),
    click.Option(["--settings"], is_flag=True, help="List every setting, not the tuned one."),
)


@click.command(params=[*_SELECTION, *_TABLE])
@click.option("--full", is_flag=True, help="Print all of a large table.")
@click.option("--best", is_flag=True, help="Print the settings that the validation rows chose.")
def show(
    folder: str, where: tuple[str, ...], every_sweep: bool, full: bool, best: bool, **table: Any
) -> None:
    """Print RESULTS as a table, also while a run goes on.

    RESULTS is a results folder, or a sweep file that has been run.
    """
    from dasksub.results.tables.chosen_settings import choices_table
    from dasksub.results.tables.terminal import print_results

    if best and _table_arguments(**table):
        raise click.UsageError("--best has a table of its own. Of the others it takes --where.")
    results = open_selected(folder, where, every_sweep, warn=best)
    if best:
        click.echo(choices_table(results))
    else:
        print_results(results, full=full, **_table_arguments(**table))


@click.command(params=[*_SELECTION])
@click.argument("methods", nargs=-1, metavar="[A B]...")
def compare(methods: tuple[str, ...], **selection: Any) -> None:
    """Test whether A and B differ by more than noise.

    Each is a method, perhaps with settings: `src`, `src:alpha=0.05` or
    `nsc:rank=10,features=pca`. Three or more, or none for all, are compared in pairs and ranked.
    RESULTS is a results folder, or a sweep file that has been run.
    """
    click.echo(open_selected(**selection).compare(*methods))


@click.command(params=[*_SELECTION])
@click.option("--out", type=click.Path(path_type=Path), default="report.html", show_default=True)
@click.option("--samples/--no-samples", help="Add pictures of misclassified samples [left out].")
def report(out: Path, samples: bool, **selection: Any) -> None:
    """Write RESULTS as one self-contained HTML file.

    RESULTS is a results folder, or a sweep file that has been run.
    """
    open_selected(**selection).report(out, samples=samples)
    click.echo(f"Wrote {out}", err=True)


@click.command(params=[*_SELECTION, *_TABLE])
@click.argument("out", type=click.Path(path_type=Path))
def export(folder: str, where: tuple[str, ...], every_sweep: bool, out: Path, **table: Any) -> None:
    """Write RESULTS to OUT: .csv, .nc, .zarr, .tex or .md.

    The first three hold every evaluation; .tex and .md hold the table that `show` prints.
    RESULTS is a results folder, or a sweep file that has been run.
    """
    open_selected(folder, where, every_sweep).export(out, **_table_arguments(**table))
    click.echo(f"Wrote {out}", err=True)


def open_selected(
    folder: str, where: tuple[str, ...] = (), every_sweep: bool = False, *, warn: bool = True
) -> "Results":
    """The results that the options select. ``warn`` prints their warnings on standard error."""
    from dasksub.paths import user_path
    from dasksub.results.opening import read_results
    from dasksub.results.selection import conditions
    from dasksub.results.tables.footnotes import data_warnings
    from dasksub.results.views import Results

    results = Results(*read_results(user_path(folder), every_sweep)).filter(**conditions(where))
    for line in data_warnings(results) if warn else []:
        click.echo(f"Warning: {line}", err=True)
    return results


def _table_arguments(
    metric: str | None, rows: tuple[str, ...], columns: tuple[str, ...], settings: bool
) -> dict[str, Any]:
    """The table's options that were given, as arguments of `Results.table`."""
    sides = {"rows": rows, "columns": columns}
    given: dict[str, Any] = {
        side: [axis.strip() for axis in ",".join(axes).split(",")]
        for side, axes in sides.items()
        if axes
    }
    return given | ({"metric": metric} if metric else {}) | ({"tune": False} if settings else {})
