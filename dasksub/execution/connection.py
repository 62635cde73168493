"""A client on a cluster, and what all the clusters that we start have in common."""

import logging
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import dask
from distributed import Client

from dasksub.errors import ClusterError, InputError
from dasksub.execution import interrupts
from dasksub.execution.roster import Roster
from dasksub.execution.targets import Running
from dasksub.execution.tls import Security

LOOPBACK = "127.0.0.1"
PRIVATE_HTTP = f"{LOOPBACK}:0"
SETTINGS = {
    # A worker that pauses for memory which dask cannot spill never resumes.
    "distributed.worker.memory.pause": False,
    # The pages have no password, so leave out the proxy and the API, whatever the user's config.
    "distributed.scheduler.http.routes": [
        "distributed.http.scheduler.info",
        "distributed.http.scheduler.json",
        "distributed.http.scheduler.prometheus",
        "distributed.http.health",
        "distributed.http.statics",
    ],
    "distributed.deploy.lost-worker-timeout": "1 day",  # a slow restart is no reason to give up
}
_DESERTED_SECONDS = 60


@dataclass(frozen=True)
class Connection:
    client: Client
    kind: str
    staff: Callable[[], None] = lambda: None  # asks for the first workers
    tend: Callable[[Roster], None] = lambda roster: None  # called between blocks
    waiting: str = "Waiting for workers to join the scheduler."
    login: str = ""  # the scheduler's host, if ssh knows it by another name


def give_up_if_deserted(roster: Roster) -> None:
    """For a cluster that no new worker will join."""
    if roster.deserted_seconds > _DESERTED_SECONDS:
        raise ClusterError("All workers are gone. Finished samples are stored; run again to go on.")


async def settled(cluster: Any) -> None:
    """Start and stop workers or jobs until they match the cluster's ``worker_spec``."""
    await cluster


@contextmanager
def client_of(cluster: Any, **options: Any) -> Iterator[Client]:
    client = None
    try:
        with interrupts.welcome() if isinstance(cluster, str) else nullcontext():
            client = Client(cluster, set_as_default=False, **options)
        yield client
    finally:
        with suppress(OSError):  # TimeoutError too: the scheduler may be out of reach
            if client:
                client.close(timeout=3)


@contextmanager
def quiet() -> Iterator[None]:
    """dask logs a page for each fault; the run says what matters in a sentence."""
    names = ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio")
    loggers = [logging.getLogger(name) for name in names]
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    if not dask.config.get("dasksub.verbose", False):
        for logger in loggers:
            logger.handlers, logger.propagate = [logging.NullHandler()], False
    try:
        yield
    finally:
        for logger, state in zip(loggers, before, strict=True):
            logger.handlers, logger.propagate = state


@contextmanager
def join(target: Running) -> Iterator[Connection]:
    address, security, joined = target.address, None, False
    if target.tls:
        ca_file, cert, key = target.tls
        security = Security(tls_ca_file=ca_file, tls_client_cert=cert, tls_client_key=key)
        address = address if "://" in address else f"tls://{address}"
    try:
        with client_of(address, security=security) as client:
            joined = True
            yield Connection(client, "scheduler")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        if joined:
            raise
        raise InputError(f"Cannot join the scheduler at {address}: {_advice(error)}") from None


def _advice(error: Exception) -> str:
    cause = error.__cause__ or error
    if isinstance(cause, ssl.SSLError) or any(word in str(error) for word in ("TLS", "ssl")):
        return "it needs the right TLS files. Give --tls-ca-file, --tls-cert and --tls-key."
    return (
        f"{str(error).rstrip('.')}. Check that it runs, that this host can reach it, and that "
        "the address is like tls://host:8786 (with its TLS files) or tcp://host:8786."
    )
