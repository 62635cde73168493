"""Ctrl-C, delivered only where it is safe to stop.

Raised just anywhere, it can be swallowed by a destructor, turned into an ImportError, or leave a
cluster half built.
"""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

SIGNALS = (signal.SIGINT, signal.SIGTERM)
_INSISTING_SECONDS = 3.0  # `timeout` and batch systems send one signal twice in a row


@dataclass
class _State(threading.local):
    arrived: float | None = None
    interruptible: bool = False


_state = _State()


@contextmanager
def deferred() -> Iterator[None]:
    """Hold interrupts until the next `check`, or the end. One that is repeated later gets by."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    ours = [s for s in SIGNALS if signal.getsignal(s) is signal.default_int_handler]
    if not (in_main_thread and ours):
        yield
        return
    for number in ours:
        signal.signal(number, _note)
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.default_int_handler)
        arrived, _state.arrived = _state.arrived, None
        if arrived is not None:
            raise KeyboardInterrupt from None  # whatever else went wrong followed from it


@contextmanager
def interruptible() -> Iterator[None]:
    """Let Ctrl-C stop long work that leaves nothing behind. If swallowed, it comes again."""
    _state.interruptible = True
    try:
        check()
        yield
    finally:
        _state.interruptible = False
    check()


def check() -> None:
    if _state.arrived is not None:
        raise KeyboardInterrupt


def _note(number: int, frame: object) -> None:
    now = time.monotonic()
    _state.arrived = _state.arrived or now
    if _state.interruptible or now - _state.arrived > _INSISTING_SECONDS:
        _state.interruptible = False
        raise KeyboardInterrupt
