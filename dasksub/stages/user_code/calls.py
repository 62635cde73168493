"""Calling a user's feature step or corruption, so that an error or a hang is laid at its door."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from dasksub.stages.base import Stage

_DEADLINES: dict[threading.Thread, tuple[float, Stage]] = {}


class StageError(ValueError):
    """A user's stage raised, or gave something unusable. The message names it and the cause."""


@contextmanager
def calling(stage: Stage, doing: str) -> Iterator[None]:
    """Run the stage's own code inside. Its timeout counts from here."""
    thread = threading.current_thread()
    if stage.timeout:
        _DEADLINES[thread] = time.monotonic() + stage.timeout, stage
    try:
        yield
    except (StageError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise StageError(f"{stage.title} raised {type(error).__name__} {doing}: {error}") from error
    finally:
        _DEADLINES.pop(thread, None)


def overdue_stage(thread: threading.Thread) -> Stage | None:
    """The stage that the thread has been inside for longer than that stage's timeout."""
    deadline, stage = _DEADLINES.get(thread, (0.0, None))
    return stage if time.monotonic() > deadline else None
