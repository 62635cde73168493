"""A client on a cluster, and what all the clusters that we start have in common."""

import logging
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any, Self

import dask
from distributed import Client

from dasksub.errors import ClusterError
from dasksub.execution import interrupts
from dasksub.execution.clusters.worker_monitor import WorkerMonitor

LOOPBACK = "127.0.0.1"
PRIVATE_HTTP = f"{LOOPBACK}:0"
SETTINGS = {
    # A worker that pauses for memory which dask cannot spill never resumes.
    "distributed.worker.memory.pause": False,
    # The pages' secret is for watching, so leave out the proxy and the API, whatever the config.
    "distributed.scheduler.http.routes": [
        "distributed.http.scheduler.info",
        "distributed.http.scheduler.json",
        "distributed.http.scheduler.prometheus",
        "distributed.http.health",
        "distributed.http.statics",
    ],
    "distributed.deploy.lost-worker-timeout": "1 day",  # a slow restart is no reason to give up
}
_NO_WORKERS_SECONDS = 60


@dataclass(frozen=True)
class Connection:
    client: Client
    kind: str
    start_workers: Callable[[], None] = lambda: None  # asks for the first workers
    adapt: Callable[[WorkerMonitor], None] = lambda monitor: None  # called between blocks
    waiting: str = "Waiting for workers to join the scheduler."
    login: str = ""  # the scheduler's host, if ssh knows it by another name
    run: str = field(default_factory=lambda: uuid.uuid4().hex)  # names its files on each host
    messages: deque[str] = field(default_factory=deque)  # for the run to print

    def saying(self, *messages: str) -> Self:
        self.messages.extend(filter(None, messages))
        return self


def give_up_without_workers(monitor: WorkerMonitor) -> None:
    """End the run once a cluster that no new worker will join has had none for a minute."""
    if monitor.seconds_without_workers > _NO_WORKERS_SECONDS:
        raise ClusterError("All workers are gone. Finished samples are stored; run again to go on.")


async def settled(cluster: Any) -> None:
    """Start and stop workers or jobs until they match the cluster's ``worker_spec``."""
    await cluster


@contextmanager
def client_of(cluster: Any, **options: Any) -> Iterator[Client]:
    client = None
    try:
        with interrupts.interruptible() if isinstance(cluster, str) else nullcontext():
            client = Client(cluster, set_as_default=False, **options)
        yield client
    finally:
        with suppress(OSError):  # TimeoutError too: the scheduler may be out of reach
            if client:
                client.close(timeout=3)


def is_verbose() -> bool:
    return dask.config.get("dasksub.verbose", False)


@contextmanager
def quiet() -> Iterator[None]:
    """Hide dask's log, which has a page for each fault that the run tells in a sentence."""
    names = ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio")
    loggers = [logging.getLogger(name) for name in names]
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    if not is_verbose():
        for logger in loggers:
            logger.handlers, logger.propagate = [logging.NullHandler()], False
    try:
        yield
    finally:
        for logger, state in zip(loggers, before, strict=True):
            logger.handlers, logger.propagate = state
