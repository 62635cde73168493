"""Planning and running a sweep."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dasksub.errors import InputError
from dasksub.store.ledger import Ledger
from dasksub.store.writer import Writer, writing
from dasksub.sweep.expansion import expand
from dasksub.sweep.file import SweepLike, load_sweep
from dasksub.sweep.plan import Plan, retrying

if TYPE_CHECKING:
    from distributed import Client

    from dasksub.results.views import Results


@dataclass(frozen=True)
class RunReport:
    folder: Path
    computed: int  # test samples, summed over evaluations
    reused: int
    failed: int  # evaluations


def plan(sweep: SweepLike) -> Plan:
    """What a run would do. This computes nothing and writes no results."""
    expansion = expand(load_sweep(sweep))
    return Plan(expansion, Ledger(expansion.sweep.results))


def run(
    sweep: SweepLike,
    *,
    client: "Client | None" = None,
    workers: int | None = None,
    fail_fast: bool = False,
    progress: bool = True,
) -> "Results":
    """Compute whatever the sweep's results folder lacks, and open it.

    ``sweep`` is a TOML file or a dict of the same form. A ``client`` is used and left open;
    without one, a local cluster of ``workers`` processes lasts for this call.
    """
    from dasksub.results.views import open_results

    report = run_sweep(
        sweep, client=client, workers=workers, fail_fast=fail_fast, progress=progress
    )
    return open_results(report.folder)


def run_sweep(
    sweep: SweepLike,
    *,
    client: "Client | None" = None,
    workers: int | None = None,
    fail_fast: bool = False,
    progress: bool = True,
) -> RunReport:
    """As `run`, but return only the amounts of work."""
    if client is not None and workers is not None:
        raise InputError("Give a client or a number of workers, not both.")
    expansion = expand(load_sweep(sweep))
    with writing(expansion.sweep.results) as writer:
        now, computed = retrying(expansion, writer.ledger), 0
        needed = {job.trial.location for job in now.jobs}
        for source in expansion.sources:
            if source.dataset.location in needed:
                source.dataset.check_files()
        writer.declare(expansion.manifest)
        if now.jobs:
            computed = _compute(now, writer, client, workers, fail_fast, progress)
            now = Plan(expansion, writer.ledger)
    held = sum(standing.test.done for standing in now.standings if standing.meets_test_rows)
    return RunReport(writer.folder, computed, held - computed, now.statuses["failed"])


def _compute(
    plan: Plan,
    writer: Writer,
    client: "Client | None",
    workers: int | None,
    fail_fast: bool,
    progress: bool,
) -> int:
    # Imported here, since a finished sweep needs none of it.
    from contextlib import nullcontext

    from dasksub.execution.local import local_client
    from dasksub.execution.session import execute
    from dasksub.execution.terminal import Terminal

    with nullcontext(client) if client else local_client(workers) as connected:
        listeners = [Terminal()] if progress else []
        return execute(plan, writer, connected, listeners, fail_fast=fail_fast)
