"""A cluster on this machine that nobody else on it can use."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from tempfile import TemporaryDirectory

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

LOOPBACK = "127.0.0.1"


@contextmanager
def local_client(workers: int | None) -> Iterator[Client]:
    """One single-threaded process a core. Loopback is shared on a login node, hence TLS."""
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        _main_not_rerun(),
        TemporaryDirectory(prefix="dasksub-", ignore_cleanup_errors=True) as scratch,
        LocalCluster(
            n_workers=workers or CPU_COUNT,
            threads_per_worker=1,
            host=LOOPBACK,
            protocol="tls://",
            security=True,
            dashboard_address=f"{LOOPBACK}:0",
            local_directory=scratch,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def _main_not_rerun() -> Iterator[None]:
    """multiprocessing runs the user's script again in each worker, unless its spec says not to."""
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
