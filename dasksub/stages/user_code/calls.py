"""Calling a user's feature step or corruption, so that an error or a hang is laid at its door."""

import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import NamedTuple, TypeVar

from dasksub.stages.base import Stage
from dasksub.stages.threads import serial_thread

T = TypeVar("T")


class _TimedCall(NamedTuple):
    stage: Stage
    deadline: float
    thread: threading.Thread


_TIMED: dict[threading.Thread, _TimedCall] = {}  # by the thread that waits for it


class StageError(ValueError):
    """A user's stage raised, or gave something unusable. The message names it and the cause."""


def call(stage: Stage, doing: str, function: Callable[[], T]) -> T:
    """Run the stage's own code. Its timeout counts from here."""
    try:
        return _apart(stage, stage.timeout, function) if stage.timeout else function()
    except (StageError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise StageError(f"{stage.title} raised {type(error).__name__} {doing}: {error}") from error


def overdue_stage(thread: threading.Thread) -> Stage | None:
    """The stage that the thread has been waiting on for longer than that stage's timeout."""
    timed = _TIMED.get(thread)
    return timed.stage if timed and time.monotonic() > timed.deadline else None


def working_thread(thread: threading.Thread) -> threading.Thread:
    """The thread that runs a user's code for this one, or else this one."""
    return timed.thread if (timed := _TIMED.get(thread)) else thread


def _apart(stage: Stage, timeout: float, function: Callable[[], T]) -> T:
    """On another thread, so that this one can always be stopped, and let go of its locks."""
    outcome, waiting = Future[T](), threading.current_thread()

    def run() -> None:
        try:
            with serial_thread():
                outcome.set_result(function())
        except BaseException as error:
            if not outcome.done():
                outcome.set_exception(error)

    thread = threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True)
    _TIMED[waiting] = _TimedCall(stage, time.monotonic() + timeout, thread)
    try:
        thread.start()
        while not wait([outcome], 0.1).done:
            pass  # a thread is stopped only while it runs Python code
    finally:
        del _TIMED[waiting]
    return outcome.result()
