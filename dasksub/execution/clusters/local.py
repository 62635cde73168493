"""A cluster on this machine that nobody else on it can use."""

import asyncio
import logging
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

import dask
import psutil
from distributed import LocalCluster, Nanny

from dasksub.errors import ClusterError
from dasksub.execution import interrupts, private_pages
from dasksub.execution.clusters.connection import (
    LOOPBACK,
    PRIVATE_HTTP,
    SETTINGS,
    Connection,
    client_of,
    give_up_without_workers,
    is_verbose,
    settled,
)
from dasksub.execution.clusters.fork_server import WARM_UP, wait_until_warm
from dasksub.execution.clusters.profiles import LocalProfile
from dasksub.execution.clusters.sizing import size_local
from dasksub.execution.scratch_settings import scratch_of
from dasksub.execution.tls import Security
from dasksub.sweep.footprint import Footprint


@contextmanager
def launch_local(profile: LocalProfile, need: Footprint, start_method: str) -> Iterator[Connection]:
    """Single-threaded processes. Loopback is shared on a login node, hence TLS."""
    workers, memory_limit, message = size_local(profile, need)
    scratch = scratch_of(run := uuid.uuid4().hex)
    scratch.clear_abandoned()
    settings = SETTINGS | {
        "dasksub.scratch": str(scratch.root),
        "distributed.scheduler.allowed-failures": 1,
        "distributed.worker.multiprocessing-method": start_method,
        "distributed.nanny.pre-spawn-environ": {},  # it would stay in the user's process
    }
    with dask.config.set(settings), closing(scratch):
        interrupts.check()
        cluster = LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host=LOOPBACK,
            protocol="tls://",
            security=Security.temporary(),
            dashboard_address=PRIVATE_HTTP,
            local_directory=str(scratch.folder("dask")),
            scheduler_kwargs={"preload": private_pages.preloads("scheduler")},
            preload=[private_pages.__name__, WARM_UP],
            silence_logs=False if is_verbose() else logging.CRITICAL,
        )
        try:
            with client_of(cluster) as client:
                start_workers = partial(_start_workers, cluster, workers, start_method)
                waiting = "Workers are restarting."
                adapt = give_up_without_workers
                connection = Connection(client, "local", start_workers, adapt, waiting, run=run)
                yield connection.saying(message)
        finally:
            if cluster.workers:
                cluster.sync(_end_workers, list(cluster.workers.values()))
            with suppress(AssertionError):  # dask's, about a worker that failed to start
                cluster.close()


def _start_workers(cluster: LocalCluster, count: int, start_method: str) -> None:
    try:
        if start_method == "forkserver":
            with interrupts.interruptible():
                wait_until_warm()
        for _ in range(count):
            cluster.worker_spec.update(cluster.new_worker_spec())
        cluster.sync(settled, cluster)
    except (OSError, EOFError, RuntimeError) as error:
        raise ClusterError(
            f"Cannot start {count} local workers ({error}). Try fewer, with --workers."
        ) from None


async def _end_workers(nannies: list[Nanny]) -> None:
    """Kill the workers. They hold nothing of value, and a polite stop waits for their tasks."""
    for nanny in nannies:
        nanny.close_gracefully()  # so that it starts no other
        with suppress(psutil.Error):
            if nanny.pid:
                psutil.Process(nanny.pid).kill()
    await asyncio.wait([asyncio.create_task(nanny.finished()) for nanny in nannies], timeout=2)
