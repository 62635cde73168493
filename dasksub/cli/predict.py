"""`dasksub predict`."""

import sys
import warnings
from contextlib import redirect_stdout
from typing import Any

import click

from dasksub.cli.results import open_selected
from dasksub.cli.run import cluster_options
from dasksub.phrases import printable_lines


@click.command("predict")
@click.argument("folder", metavar="RESULTS")
@click.argument("data")
@click.option(
    "--where",
    "selection",
    multiple=True,
    metavar="NAME=VALUE",
    help="Select the model, as in method=src. May be repeated.",
)
@click.option("--all", "every_sweep", is_flag=True, help="Include earlier sweeps.")
@click.option("--out", default="predictions.csv", show_default=True, metavar="FILE")
@cluster_options
def command(
    folder: str,
    data: str,
    selection: tuple[str, ...],
    every_sweep: bool,
    out: str,
    where: dict[str, Any],
) -> None:
    """Label the samples of DATA with a model from RESULTS.

    The model is the tuned one, unless --where names a setting. DATA is a dataset, such as
    `dasksub data import --no-labels` makes. The file gives each sample's row, its file name or id,
    the prediction and a confidence from 0 to 1.
    """
    from dasksub.prediction import predict
    from dasksub.results.selection import conditions

    results = open_selected(folder, (), every_sweep, warn=False)
    try:
        # A user's module may print as it is imported.
        with redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.showwarning = _show
            predict(results, data, out, where=conditions(selection), **where)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("No predictions were written.") from None


def _show(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {printable_lines(str(message))}", err=True)
