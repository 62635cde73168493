"""`dasksub report`."""

from pathlib import Path

import click

from dasksub.cli.results_options import selected, selecting


@click.command("report")
@selecting
@click.option("--out", type=click.Path(path_type=Path), default="report.html", show_default=True)
@click.option("--samples/--no-samples", help="Add pictures of misclassified samples [left out].")
def command(
    folder: str, where: tuple[str, ...], every_sweep: bool, out: Path, samples: bool
) -> None:
    """Write RESULTS as one self-contained HTML file.

    RESULTS is a results folder, or a sweep file that has been run.
    """
    selected(folder, where, every_sweep).report(out, samples=samples)
    click.echo(f"Wrote {out}", err=True)
