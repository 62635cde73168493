"""`dasksub show`."""

from typing import Any

import click

from dasksub.cli.results_options import selected, selecting, shaping, table_options


@click.command("show")
@selecting
@shaping
@click.option("--full", is_flag=True, help="Print all of a large table.")
@click.option("--best", is_flag=True, help="Print the settings that the validation rows chose.")
def command(
    folder: str, where: tuple[str, ...], every_sweep: bool, full: bool, best: bool, **table: Any
) -> None:
    """Print RESULTS as a table, also while a run goes on.

    RESULTS is a results folder, or a sweep file that has been run.
    """
    from dasksub.results.tables.chosen_settings import choices_table
    from dasksub.results.tables.terminal import show

    if best and table_options(**table):
        raise click.UsageError("--best has a table of its own. Of the others it takes --where.")
    results = selected(folder, where, every_sweep, warn=best)
    if best:
        click.echo(choices_table(results))
    else:
        show(results, full=full, **table_options(**table))
