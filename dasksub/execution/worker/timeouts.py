"""Running a fit or block that may never return, so that the worker is not lost with it."""

import contextvars
import math
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from types import FrameType
from typing import TypeVar

from distributed import secede

from dasksub.compat.cpython import frame_of, raise_in
from dasksub.stages.base import Stage
from dasksub.stages.threads import serial_thread
from dasksub.stages.user_code.calls import overdue_stage, working_thread

T = TypeVar("T")

# After this long a task is overdue, and gives its place in the worker's thread pool to others.
OVERDUE_SECONDS = {"block": 15.0, "fit": 60.0}
_WATCH_SECONDS, _STOPPING_SECONDS = 0.1, 1.0


class TimedOut(Exception):
    def __init__(self, stack: str, still_runs: bool, stage: Stage | None) -> None:
        super().__init__(stack, still_runs)
        self.stack, self.still_runs = stack, still_runs
        self.stage = stage  # the user's step or corruption, if it was that one's timeout


class _Stop(BaseException):
    """Raised inside the call. Its own ``except Exception`` does not catch this."""


def supervised(
    call: Callable[[], T], kind: str, timeout: float | None, prepare: Callable[[], object]
) -> T:
    """Run ``prepare`` and then ``call`` on a thread, and raise `TimedOut` if that takes too long.

    ``timeout`` is for ``call`` alone. Users' steps and corruptions have their own, in both.
    """
    outcome, deadline = Future[T](), math.inf

    def run() -> None:
        nonlocal deadline
        try:
            with serial_thread():
                prepare()
                deadline = time.monotonic() + (timeout or math.inf)
                outcome.set_result(call())
        except BaseException as error:
            if not outcome.done():
                outcome.set_exception(error)

    # The task's context is how get_worker finds the worker.
    thread = threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True)
    thread.start()
    overdue = time.monotonic() + OVERDUE_SECONDS[kind]
    while not wait([outcome], _WATCH_SECONDS).done:
        if (stage := overdue_stage(thread)) or time.monotonic() > deadline:
            raise _stop(thread, stage)
        if time.monotonic() > overdue:
            secede()
            overdue = math.inf
    return outcome.result()


def file_of(frame: FrameType) -> str:
    """The frame's file. Pickling strips its name from a user's code, but not from the globals."""
    name = frame.f_code.co_filename
    return frame.f_globals.get("__file__", name) if name.startswith("<") else name


def _stop(thread: threading.Thread, stage: Stage | None) -> TimedOut:
    """Interrupt the thread, which works once it runs Python code, and say where it was."""
    working = working_thread(thread)
    frames = list(traceback.walk_stack(frame)) if (frame := frame_of(working)) else []
    places = [(file_of(frame), line, frame.f_code.co_name, None) for frame, line in frames[::-1]]
    stack = "".join(traceback.format_list(places))
    for one in filter(threading.Thread.is_alive, dict.fromkeys([thread, working])):
        raise_in(one, _Stop)
        one.join(_STOPPING_SECONDS)
    return TimedOut(f"It was at:\n{stack}", working.is_alive() or thread.is_alive(), stage)
