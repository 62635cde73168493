"""Settings of the whole process, such as warning filters, that a worker's threads must share."""

import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# For a new process's environment. threadpoolctl cannot limit macOS's Accelerate, which has VECLIB.
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "MKL", "OPENBLAS", "NUMBA")} | {
    "VECLIB_MAXIMUM_THREADS": "1"
}
_collecting = threading.local()


class _Shared:
    """A context that the first thread in enters, and the last one out leaves.

    If each entered it for itself, one that left would undo it for the others.
    """

    def __init__(self, context: Callable[[], AbstractContextManager[Any]]) -> None:
        self._context, self._stack = context, ExitStack()
        self._users, self._lock = 0, threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._stack.enter_context(self._context())
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._stack.close()


@cache
def _thread_pools(*libraries: str) -> ThreadpoolController:
    import sklearn.base  # noqa: F401  # loads both BLAS libraries and OpenMP, so all are found

    return ThreadpoolController().select(internal_api=list(libraries))


@contextmanager
def _serial_blas() -> Iterator[None]:
    """threadpoolctl lets only one living thread set OpenBLAS's limit, so passing threads do."""
    with ThreadPoolExecutor(1) as passing:
        pools = _thread_pools("openblas", "blis", "flexiblas", "mkl")
        limit = passing.submit(pools.limit, limits=1).result()
    try:
        yield
    finally:
        with ThreadPoolExecutor(1) as passing:
            passing.submit(limit.restore_original_limits)


@contextmanager
def _routing_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        show = warnings.showwarning

        def route(message: Any, category: type[Warning], *place: Any) -> None:
            if (caught := getattr(_collecting, "caught", None)) is None:
                show(message, category, *place)
            else:
                caught.add(category)

        warnings.showwarning = route  # type: ignore[assignment]
        yield


_ROUTED_WARNINGS = _Shared(_routing_warnings)
_SERIAL_BLAS = _Shared(_serial_blas)


@contextmanager
def task_settings() -> Iterator[None]:
    """One core a task. Warnings are routed throughout, as libraries save and restore the route."""
    with _SERIAL_BLAS, _ROUTED_WARNINGS, serial_thread():
        yield


def serial_thread() -> AbstractContextManager[Any]:
    """Limit to one core the libraries that keep a limit for each calling thread."""
    return _thread_pools("openmp", "mkl").limit(limits=1)


@contextmanager
def caught_warnings(category: type[Warning]) -> Iterator[set[type[Warning]]]:
    """Collect the kinds of warning that this thread gives. Those of ``category`` always count."""
    with _ROUTED_WARNINGS:
        warnings.simplefilter("always", category)
        _collecting.caught = set()
        try:
            yield _collecting.caught
        finally:
            _collecting.caught = None
