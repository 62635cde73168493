"""Planning and running a sweep."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dasksub.execution import interrupts
from dasksub.execution.clusters.launch import connect
from dasksub.execution.clusters.profiles import ProfileLike, TLSPaths, choose_target
from dasksub.store.reader import StoreReader
from dasksub.store.writer import writing
from dasksub.sweep.expansion import expand
from dasksub.sweep.file import SweepLike, load_sweep
from dasksub.sweep.plan import Plan, retrying
from dasksub.sweep.split_checks import with_split_checks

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
    planned = retrying(expansion, StoreReader(expansion.sweep.results))
    planned.check_datasets()
    return planned


def run(
    sweep: SweepLike,
    *,
    client: "Client | None" = None,
    workers: int | None = None,
    scheduler: str | None = None,
    tls: TLSPaths | None = None,
    cluster: ProfileLike | None = None,
    fail_fast: bool = False,
    progress: bool = True,
) -> "Results":
    """Compute whatever the sweep's results folder lacks, and open it.

    ``sweep`` is a TOML file or a dict of the same form. It runs on one of these:

    - ``workers`` local processes that last for this call; by default, one a core;
    - a ``client``, which is left open;
    - the ``scheduler`` at an address, with ``tls=(ca_file, cert, key)`` if it needs them;
    - the ``cluster`` that a profile describes, as a file or a dict.
    """
    report = run_sweep(
        sweep,
        client=client,
        workers=workers,
        scheduler=scheduler,
        tls=tls,
        cluster=cluster,
        fail_fast=fail_fast,
        progress=progress,
    )
    from dasksub.results.views import open_results  # not before, or the workers would start later

    return open_results(report.folder)


def run_sweep(
    sweep: SweepLike, *, fail_fast: bool = False, progress: bool = True, **where: Any
) -> RunReport:
    """As `run`, but return only the amounts of work. ``where`` is for `choose_target`."""
    target = choose_target(**where)
    with interrupts.deferred(), interrupts.interruptible():
        expansion = expand(load_sweep(sweep))
    with interrupts.deferred(), writing(expansion.sweep.results) as writer:
        with interrupts.interruptible():
            now, computed = retrying(expansion, writer.store), 0
            now.check_datasets()
            manifest = with_split_checks(now.expansion)
        writer.declare(manifest)
        if now.jobs:
            with connect(target) as connection:
                from dasksub.execution.run import execute  # a finished sweep needs no dask

                computed = execute(now, writer, connection, fail_fast=fail_fast, progress=progress)
            now = Plan(now.expansion, writer.store)
    held = sum(state.test.done for state in now.states if state.meets_test_rows)
    return RunReport(writer.folder, computed, held - computed, now.statuses["failed"])
