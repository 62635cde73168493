"""`dasksub export`."""

from pathlib import Path
from typing import Any

import click

from dasksub.cli.show import selected, selecting, shape, shaping


@click.command("export")
@selecting
@click.argument("out", type=click.Path(path_type=Path))
@shaping
def command(
    folder: str, where: tuple[str, ...], every_sweep: bool, out: Path, **table: Any
) -> None:
    """Write RESULTS to OUT: .csv, .nc, .zarr, .tex or .md.

    The first three hold every evaluation; .tex and .md hold the table that `show` prints.
    """
    selected(folder, where, every_sweep).export(out, **shape(**table))
    click.echo(f"Wrote {out}", err=True)
