"""Private parts of CPython: multiprocessing's fork server, and other threads' stacks."""

import ctypes
import os
import signal
import sys
import threading
from multiprocessing import forkserver
from types import FrameType
from typing import Any


def fork_server_is_free() -> bool:
    """Whether we can start the fork server and end it again. If not, workers are spawned."""
    server = getattr(forkserver, "_forkserver", None)
    return hasattr(server, "_stop") and getattr(server, "_forkserver_pid", "unknown") is None


def kill_fork_server() -> None:
    """End the server at once, so that the next one starts afresh. No public call does."""
    server: Any = forkserver._forkserver
    os.kill(server._forkserver_pid, signal.SIGKILL)
    server._stop()


def frame_of(thread: threading.Thread) -> FrameType | None:
    """Where the thread is, if that can be known."""
    frames: Any = getattr(sys, "_current_frames", dict)()
    return frames.get(thread.ident)


def raise_in(thread: threading.Thread, error: type[BaseException]) -> None:
    """Raise ``error`` in the thread, as soon as it runs Python code."""
    ident = ctypes.c_ulong(thread.ident or 0)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(error))
