"""`dasksub forget`."""

import click

_MOST_LISTED = 50


@click.command("forget")
@click.argument("folder", metavar="RESULTS")
@click.option(
    "--where",
    multiple=True,
    metavar="NAME=VALUE",
    help="Forget these evaluations, as in method=src or rank=5,10. May be repeated.",
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def command(folder: str, where: tuple[str, ...], yes: bool) -> None:
    """Remove results, so that the next run computes them.

    It lists what the selection matches, and asks. RESULTS is a results folder, to select among
    all its sweeps, or a sweep file that has been run, to select among its own.
    """
    from dasksub.paths import user_path
    from dasksub.phrases import counted, printable
    from dasksub.results.forgetting import Forgetting
    from dasksub.results.selection import conditions

    chosen = Forgetting.of(user_path(folder), conditions(where))
    if not chosen.keys:
        chosen.carry_out()
        click.echo("Nothing of that is stored, so there is nothing to forget.")
        return
    lines = list(map("{}: {}".format, chosen.titles, chosen.rows["status"]))
    for line in lines[:_MOST_LISTED]:
        click.echo(f"  {line}")
    if len(lines) > _MOST_LISTED:
        methods = chosen.rows["method"].iloc[_MOST_LISTED:].value_counts(sort=False)
        for method, count in methods.items():
            click.echo(f"  and {count:,} more of {printable(str(method))}")
    amount = f"{counted(len(lines), 'evaluation')} ({counted(chosen.n_samples, 'sample')})"
    if not yes:
        click.confirm(f"Forget {amount}?", abort=True)
    chosen.carry_out()
    click.echo(f"Forgot {amount}. The next run computes them.")
