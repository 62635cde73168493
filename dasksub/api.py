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
from dasksub.sweep.footprint import footprint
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
    """Work out what a run would compute, without computing it or writing any results.

    Parameters
    ----------
    sweep : path or dict
        A sweep file, or a dict of the same form whose paths are relative to the working folder.

    Returns
    -------
    Plan
        It prints as the numbers of complete, pending and skipped evaluations.

    Examples
    --------
    >>> import dasksub
    >>> from sklearn.datasets import load_wine
    >>> _ = dasksub.save_dataset("wine.zarr", *load_wine(return_X_y=True))
    >>> sweep = {"results": "out", "datasets": ["wine.zarr"], "protocol": {"name": "kfold"}}
    >>> dasksub.plan(sweep | {"methods": [{"name": "knn", "n_neighbors": [1, 3]}]})
    <Plan: 2 pending; 356 test samples to compute>
    """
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

    Give at most one of ``workers``, ``client``, ``scheduler`` and ``cluster``.

    Parameters
    ----------
    sweep : path or dict
        A sweep file, or a dict of the same form whose paths are relative to the working folder.
    client : distributed.Client, optional
        Run on this client's cluster, and leave it open.
    workers : int, optional
        Run on this many local processes, which last for the call. By default, one a core, or as
        many as fit in memory.
    scheduler : str, optional
        Run on the dask scheduler at this address.
    tls : tuple of three paths, optional
        That scheduler's certificate authority, your certificate and its key.
    cluster : path or dict, optional
        Start the local, batch or SSH cluster that this profile describes.
    fail_fast : bool, default=False
        Stop at the first evaluation that fails. Otherwise it is recorded, and the rest go on.
    progress : bool, default=True
        Print the dashboard's address and the progress to standard error.

    Returns
    -------
    Results
        The sweep's evaluations, those of earlier runs included.

    Raises
    ------
    InputError
        If the sweep, a dataset or the cluster's description is at fault.

    Examples
    --------
    >>> import dasksub
    >>> from sklearn.datasets import load_iris
    >>> _ = dasksub.save_dataset("iris.zarr", *load_iris(return_X_y=True))
    >>> sweep = {"results": "out", "datasets": ["iris.zarr"], "protocol": {"name": "kfold"}}
    >>> results = dasksub.run(sweep | {"methods": [{"name": "knn"}]}, workers=1, progress=False)
    >>> results.to_frame()[["method", "status", "n_test"]]
      method    status  n_test
    0    knn  complete     150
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
        writer.declare(manifest, [source.dataset for source in expansion.sources])
        if now.jobs:
            with connect(target, footprint(now)) as connection:
                from dasksub.execution.run import execute  # a finished sweep needs no dask

                computed = execute(now, writer, connection, fail_fast=fail_fast, progress=progress)
            now = now.updated()
    held = sum(state.test.done for state in now.states if state.meets_test_rows)
    return RunReport(writer.folder, computed, held - computed, now.statuses["failed"])
