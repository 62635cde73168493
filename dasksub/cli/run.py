"""`dasksub run`."""

import json
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from functools import reduce, wraps
from typing import TYPE_CHECKING, Any

import click

from dasksub.cli import FAILED
from dasksub.cli.results import open_selected

if TYPE_CHECKING:
    from dasksub.api import RunReport


_CLUSTER_OPTIONS = (
    click.option("--workers", type=click.IntRange(min=1), help="Local processes [as fit memory]."),
    click.option("--cluster", metavar="FILE", help="Start the cluster of this profile."),
    click.option("--scheduler", metavar="ADDRESS", help="Use a dask scheduler that already runs."),
    click.option("--tls-ca-file", metavar="FILE", help="That scheduler's certificate authority."),
    click.option("--tls-cert", metavar="FILE", help="Your certificate for it."),
    click.option("--tls-key", metavar="FILE", help="That certificate's private key."),
)


def cluster_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags that say where to compute. The command gets ``where``, for `choose_target`."""

    @wraps(command)
    def with_where(**options: Any) -> None:
        where = {name: options.pop(name) for name in ("workers", "cluster", "scheduler")}
        tls = tuple(options.pop(name) for name in ("tls_ca_file", "tls_cert", "tls_key"))
        command(where=where | {"tls": tls if any(tls) else None}, **options)

    return reduce(lambda inner, option: option(inner), reversed(_CLUSTER_OPTIONS), with_where)


@click.command("run")
@click.argument("sweep")
@cluster_options
@click.option("--fail-fast", is_flag=True, help="Stop at the first evaluation that fails.")
@click.option("--json", "as_json", is_flag=True, help="Print only the amounts of work, as JSON.")
def command(sweep: str, where: dict[str, Any], fail_fast: bool, as_json: bool) -> None:
    """Run SWEEP, computing only what its results lack."""
    from dasksub.execution import interrupts
    from dasksub.execution.clusters.fork_server import worker_source

    is_local = not (where["cluster"] or where["scheduler"])
    try:
        # The workers' imports take seconds, and so begin before ours.
        with interrupts.deferred(), worker_source() if is_local else nullcontext():
            from dasksub.api import run_sweep

            with redirect_stdout(sys.stderr):  # a user's module may print as it is imported
                report = run_sweep(sweep, fail_fast=fail_fast, **where)
            if as_json:
                amounts = {"computed": report.computed, "reused": report.reused}
                click.echo(json.dumps(amounts | {"failed": report.failed}))
            else:
                _show(report)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Finished samples are stored; run again to go on.") from None
    if report.failed:
        raise SystemExit(FAILED)


def _show(report: "RunReport") -> None:
    from dasksub.phrases import printable
    from dasksub.results.tables.terminal import print_results

    print_results(open_selected(str(report.folder), warn=False))
    failed = f" Evaluations that failed: {report.failed:,}." if report.failed else ""
    click.echo(
        f"\nComputed {report.computed:,} test samples and reused {report.reused:,}.{failed} "
        f"Results: {printable(str(report.folder))}"
    )
