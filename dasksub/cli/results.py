"""The commands that read results: `dasksub show`, `compare`, `plot`, `report` and `export`."""

from functools import partial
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
        help="Keep only these evaluations or test samples, as in method=src, rank=5,10 or "
        "test_set=fog. May be repeated.",
    ),
    click.Option(
        ["--by"],
        multiple=True,
        metavar="COLUMN",
        help="Break the test samples down by this metadata, or by `label`; angle:12,25 cuts a "
        "number into ranges. Test sets are told apart unasked.",
    ),
    click.Option(["--pooled"], is_flag=True, help="Take all test sets as one."),
    click.Option(["--all", "every_sweep"], is_flag=True, help="Include earlier sweeps."),
)
_METRIC = click.Option(
    ["--metric"],
    metavar="NAME",
    help="accuracy (the default), balanced_accuracy, macro_f1, auc, top_K, rejection_auc, "
    "validation_accuracy, nmi, reconstruction_error or seconds_per_sample.",
)
_TABLE = (
    _METRIC,
    click.Option(["--rows"], multiple=True, metavar="AXIS", help="What goes down the table."),
    click.Option(["--columns"], multiple=True, metavar="AXIS", help="What goes across the table."),
    click.Option(["--settings"], is_flag=True, help="List every setting, not the tuned one."),
    click.Option(
        ["--spread/--no-spread"],
        default=None,
        help="Show each cell's deviation or interval [unless a breakdown gets too wide].",
    ),
)
_PLOT_AXES = {"accuracy": "X", "heatmap": "XY"} | dict.fromkeys(
    ["cost", "ranks", "roc", "confusion", "mistakes", "explain"], ""
)
_PLOTS_WITH = {
    "metric": ["accuracy", "heatmap", "ranks"],
    "count": ["mistakes"],
    "row": ["explain"],
}
_INCHES = click.FloatRange(2, 30)


@click.command(params=[*_SELECTION, *_TABLE])
@click.option("--full", is_flag=True, help="Print all of a large table.")
@click.option("--best", is_flag=True, help="Print the settings that the validation rows chose.")
@click.option(
    "--over",
    multiple=True,
    metavar="NAME",
    help="As --best, but choose among these too: method, features or features_rank, say.",
)
def show(full: bool, best: bool, over: tuple[str, ...], **options: Any) -> None:
    """Print RESULTS as a table, also while a run goes on.

    RESULTS is a results folder, or a sweep file that has been run.
    """
    from dasksub.results.tables.chosen_settings import choices_table
    from dasksub.results.tables.terminal import print_results

    best, table = best or bool(over), _take_table_arguments(options)
    if best and table:
        raise click.UsageError("--best has a table of its own. It takes --where, --by and --over.")
    results = open_selected(**options, warn=best)
    if best:
        click.echo(choices_table(results, _names(over)))
    else:
        print_results(results, full=full, **table)


@click.command(params=[*_SELECTION])
@click.argument("methods", nargs=-1, metavar="[A B]...")
def compare(methods: tuple[str, ...], **selection: Any) -> None:
    """Test whether A and B differ by more than noise.

    Each is a method, perhaps with settings: `src`, `src:alpha=0.05` or
    `nsc:rank=10,features=pca`. Three or more, or none for all, are compared in pairs and ranked.
    RESULTS is a results folder, or a sweep file that has been run.
    """
    click.echo(open_selected(**selection).compare(*methods))


@click.command(params=[*_SELECTION, _METRIC])
@click.argument("kind", type=click.Choice(list(_PLOT_AXES)), metavar="KIND")
@click.argument("axes", nargs=-1, metavar="[X [Y]]")
@click.option("--out", type=click.Path(path_type=Path), required=True, help=".pdf, .svg or .png.")
@click.option("--width", type=_INCHES, default=3.4, show_default=True, help="In inches.")
@click.option("--height", type=_INCHES, help="In inches [what the plot needs].")
@click.option("--title/--no-title", default=True, help="A paper has its caption for that.")
@click.option("--count", type=int, help="How many mistakes to show [12].")
@click.option("--row", type=int, help="The dataset row to explain [the worst mistake].")
def plot(kind: str, axes: tuple[str, ...], out: Path, **options: Any) -> None:
    """Write a plot of RESULTS as PDF, SVG or PNG, at a column's width.

    KIND is `accuracy X`, `heatmap X Y`, `cost`, `ranks`, `roc`, or for one evaluation `confusion`,
    `mistakes` or `explain`. X and Y are metadata, or axes such as corruption_fraction.
    RESULTS is a results folder, or a sweep file that has been run.
    """
    from dasksub.results.report.export import export_plot

    if len(axes) != len(wanted := _PLOT_AXES[kind]):
        usage = " ".join([kind, *wanted])
        raise click.UsageError(f"Write `{usage}`, and select evaluations with --where.")
    given = {name: value for name in _PLOTS_WITH if (value := options.pop(name)) is not None}
    for name in given:
        if kind not in _PLOTS_WITH[name]:
            raise click.UsageError(f"--{name} is for {', '.join(_PLOTS_WITH[name])}, not {kind}.")
    look = {name: options.pop(name) for name in ("width", "height", "title")}
    draw = partial(getattr(open_selected(**options).plot, kind), *axes, **given)
    export_plot(draw, out, takes_figure=kind in ("mistakes", "explain"), **look)
    click.echo(f"Wrote {out}", err=True)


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
@click.option("--caption", metavar="TEXT", help="A table's caption, in place of its title.")
@click.option("--label", metavar="KEY", help="The \\label of a LaTeX table, such as tab:digits.")
@click.option("--wide", is_flag=True, help="Let a LaTeX table span both columns of a page.")
def export(out: Path, caption: str | None, label: str | None, wide: bool, **options: Any) -> None:
    """Write RESULTS to OUT: .csv, .nc, .zarr, .tex or .md.

    The first three hold every evaluation; .tex and .md hold the table that `show` prints.
    RESULTS is a results folder, or a sweep file that has been run.
    """
    table = _take_table_arguments(options)
    open_selected(**options).export(out, caption=caption, label=label, wide=wide, **table)
    click.echo(f"Wrote {out}", err=True)


def open_selected(
    folder: str,
    where: tuple[str, ...] = (),
    every_sweep: bool = False,
    *,
    by: tuple[str, ...] = (),
    pooled: bool = False,
    warn: bool = True,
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
    return results.by(by) if by or pooled else results


def _take_table_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the table's options, and return those that were given as arguments of `table`."""
    given = {name: options.pop(name) for name in ("metric", "spread")}
    given |= {side: _names(options.pop(side)) or None for side in ("rows", "columns")}
    given["tune"] = False if options.pop("settings") else None
    return {name: value for name, value in given.items() if value is not None}


def _names(written: tuple[str, ...]) -> list[str]:
    from dasksub.results.selection import names

    return [name for one in written for name in names(one)]
