"""Timing the work on samples, without what is done only once: lazy set-up and compiling."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar

T = TypeVar("T")
COMPILING, SETTING_UP = "compiling", "setting up"
_setting_up: set[int] = set()  # threads
_compiling: set[int] = set()  # functions, by id
_REGISTERING = threading.Lock()


class _SetUpClock(threading.local):
    """Runs while this thread is setting up. One set-up may start another."""

    depth, seconds, refitting = 0, 0.0, False

    def start(self) -> None:
        self.depth += 1
        if self.depth == 1:
            self.seconds -= time.perf_counter()
            _setting_up.add(threading.get_ident())

    def stop(self) -> None:
        self.depth -= 1
        if not self.depth:
            self.seconds += time.perf_counter()
            _setting_up.discard(threading.get_ident())


_clock = _SetUpClock()


@dataclass
class Elapsed:
    seconds: float = 0.0


@contextmanager
def stopwatch() -> Iterator[Elapsed]:
    """The seconds that this thread spends inside, other than in setting up."""
    _follow_numba()
    elapsed, start = Elapsed(), time.perf_counter() - _clock.seconds
    yield elapsed
    elapsed.seconds = time.perf_counter() - _clock.seconds - start


def activity() -> str:
    """What holds up this process's work on samples right now, if anything does."""
    _follow_numba()
    return COMPILING if _compiling else SETTING_UP if _setting_up else ""


@contextmanager
def setting_up() -> Iterator[None]:
    """Mark work that later samples will not need again."""
    if _clock.refitting:
        yield
        return
    _clock.start()
    try:
        yield
    finally:
        _clock.stop()


@contextmanager
def refitting() -> Iterator[None]:
    """Mark the use of a model that serves one sample, whose set-up therefore counts as work."""
    _clock.refitting = True
    try:
        yield
    finally:
        _clock.refitting = False


class built_once(cached_property[T]):
    """A cached property whose building, or the wait for another thread's, counts as set-up."""

    def __get__(self, instance: Any, owner: Any = None) -> T:  # type: ignore[override]
        with setting_up():
            return super().__get__(instance, owner)


def _follow_numba() -> None:
    if hasattr(events := sys.modules.get("numba.core.event"), "register"):  # importing takes long
        with _REGISTERING:
            _listen_to(events)


@cache
def _listen_to(events: Any) -> None:
    class Compiler(events.Listener):
        def on_start(self, event: Any) -> None:
            _compiling.add(id(event.data["dispatcher"]))

        def on_end(self, event: Any) -> None:
            _compiling.discard(id(event.data["dispatcher"]))

    class Lock(events.Listener):
        """numba holds its lock to compile a kernel, or to load one from its cache."""

        def on_start(self, event: Any) -> None:
            _clock.start()

        def on_end(self, event: Any) -> None:
            if _clock.depth:  # it may have begun before we listened
                _clock.stop()

    events.register("numba:compile", Compiler())
    events.register("numba:compiler_lock", Lock())
