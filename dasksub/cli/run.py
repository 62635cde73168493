"""`dasksub run`."""

import json

import click

from dasksub.cli import FAILED


@click.command("run")
@click.argument("sweep")
@click.option("--workers", type=click.IntRange(min=1), help="Local processes [one a core].")
@click.option("--fail-fast", is_flag=True, help="Stop at the first evaluation that fails.")
@click.option("--json", "as_json", is_flag=True, help="Print only the amounts of work, as JSON.")
def command(sweep: str, workers: int | None, fail_fast: bool, as_json: bool) -> None:
    """Run SWEEP, computing only what its results lack."""
    from dasksub.api import run_sweep

    try:
        report = run_sweep(sweep, workers=workers, fail_fast=fail_fast)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Finished samples are stored; run again to go on.") from None
    amounts = {"computed": report.computed, "reused": report.reused, "failed": report.failed}
    click.echo(json.dumps(amounts))
    if report.failed:
        raise SystemExit(FAILED)
