"""One process that imports the stack while the client does, and forks every local worker."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.machinery import ModuleSpec
from multiprocessing import forkserver, get_context, resource_tracker

from dasksub.compat.cpython import fork_server_is_free, kill_fork_server
from dasksub.execution.interrupts import SIGNALS
from dasksub.stages.threads import ONE_THREAD

WARM_UP = "dasksub.execution.clusters.local_preload"
_METHOD = ContextVar("start method", default="")


@contextmanager
def worker_source() -> Iterator[str]:
    """Start the fork server if we can, and yield the multiprocessing method that starts workers.

    A command may enter it early, to give the server a head start. The run then finds it open.
    """
    if method := _METHOD.get():
        yield method
        return
    with _new_source() as method:
        token = _METHOD.set(method)
        try:
            yield method
        finally:
            _METHOD.reset(token)


@contextmanager
def _new_source() -> Iterator[str]:
    with _worker_environment(), _main_not_rerun():
        # Forking is unsafe on other systems, and a server that already runs is the user's.
        if sys.platform != "linux" or not fork_server_is_free():
            yield "spawn"
            return
        resource_tracker.ensure_running()  # first, since it resets the signal mask
        forkserver.set_forkserver_preload([WARM_UP])
        # The mask is inherited: a signal to the whole group is for the client to act on.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        try:
            forkserver.ensure_running()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        try:
            yield "forkserver"
        finally:
            kill_fork_server()
            forkserver.set_forkserver_preload(["__main__"])


def wait_until_warm() -> None:
    """Wait for the server's imports, by having it fork a process that does nothing."""
    probe = get_context("forkserver").Process(target=int, daemon=True)
    probe.start()
    probe.join()


@contextmanager
def _worker_environment() -> Iterator[None]:
    settings = ONE_THREAD | {
        "PYTHONHASHSEED": "6640",  # as dask would set it, and leave it
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),  # the client's modules, and no others
        "PYTHONSAFEPATH": "1",
        # Workers are killed at the end, and tidying up after them is that process's very job.
        "PYTHONWARNINGS": f"{os.environ.get('PYTHONWARNINGS', '')},ignore:resource_tracker",
    }
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def _main_not_rerun() -> Iterator[None]:
    """Keep multiprocessing from running the user's script again in each worker."""
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
