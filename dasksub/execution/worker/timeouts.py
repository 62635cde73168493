"""Running a fit or block that may never return, so that the worker is not lost with it."""

import contextvars
import math
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from types import FrameType
from typing import TypeVar

from distributed import secede

from dasksub.compat.cpython import frame_of, raise_in
from dasksub.stages.threads import serial_thread

T = TypeVar("T")

# After this long a task is overdue, and gives its place in the worker's thread pool to others.
OVERDUE_SECONDS = {"block": 15.0, "fit": 60.0}
_STOPPING_SECONDS = 1.0


class TimedOut(Exception):
    def __init__(self, stack: str, still_runs: bool) -> None:
        super().__init__(stack, still_runs)
        self.stack, self.still_runs = stack, still_runs


class _Stop(BaseException):
    """Raised inside the call. Its own ``except Exception`` does not catch this."""


def supervised(call: Callable[[], T], kind: str, timeout: float | None) -> T:
    """Run ``call`` on a thread of its own, and raise `TimedOut` if it takes too long."""
    outcome = Future[T]()

    def run() -> None:
        try:
            with serial_thread():
                outcome.set_result(call())
        except BaseException as error:
            if not outcome.done():
                outcome.set_exception(error)

    # The task's context is how get_worker finds the worker.
    thread = threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True)
    thread.start()
    patience = min(OVERDUE_SECONDS[kind], timeout or math.inf)
    thread.join(patience)
    if thread.is_alive() and patience != timeout:
        secede()
        thread.join(timeout and timeout - patience)
    if not outcome.done():
        raise _stop(thread)
    return outcome.result()


def file_of(frame: FrameType) -> str:
    """The frame's file. Pickling strips its name from a user's code, but not from the globals."""
    name = frame.f_code.co_filename
    return frame.f_globals.get("__file__", name) if name.startswith("<") else name


def _stop(thread: threading.Thread) -> TimedOut:
    """Interrupt the thread, which works once it runs Python code, and say where it was."""
    frames = list(traceback.walk_stack(frame)) if (frame := frame_of(thread)) else []
    places = [(file_of(frame), line, frame.f_code.co_name, None) for frame, line in frames[::-1]]
    stack = "".join(traceback.format_list(places))
    raise_in(thread, _Stop)
    thread.join(_STOPPING_SECONDS)
    return TimedOut(f"It was at:\n{stack}", thread.is_alive())
