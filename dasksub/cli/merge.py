"""`dasksub merge`."""

import click

from dasksub.cli import FAILED


@click.command("merge")
@click.argument("sources", nargs=-1, required=True, metavar="RESULTS...")
@click.option("--out", required=True, metavar="FOLDER", help="New, or results to add to.")
def command(sources: tuple[str, ...], out: str) -> None:
    """Join results folders into one, computing nothing.

    The sources are only read. Overlap is kept once. Where two differ under one key, the first
    one's evaluation is kept, the conflict is named, and the exit status is 1.
    """
    from dasksub.phrases import counted, printable
    from dasksub.results.merging import merge_folders

    try:
        report = merge_folders(sources, out)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Nothing is lost; merge again to go on.") from None
    click.echo(
        f"Copied {counted(report.copied, 'sample')}; {report.overlap:,} more overlap, and are kept "
        f"once. Results: {printable(str(report.folder))}"
    )
    for conflict in report.conflicts:
        click.echo(f"Conflict: {printable(conflict)}", err=True)
    if report.conflicts:
        click.echo(
            f"{counted(len(report.conflicts), 'conflict')}: the earlier folder's answers are kept. "
            "To have one computed anew, use `dasksub forget` with --where key=KEY.",
            err=True,
        )
        raise SystemExit(FAILED)
