"""How often a run may stop to tell of itself."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_SHARE = 0.05  # of the client's time, at most


class Pace:
    """Spaces out a recurring job by what it costs, and by at least ``least`` seconds."""

    def __init__(self, least: float) -> None:
        self._least, self.pause, self._due = least, least, 0.0
        self._last_cost = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    @contextmanager
    def timing(self) -> Iterator[None]:
        wall, processor = time.monotonic(), time.thread_time()
        try:
            yield
        finally:
            # Waiting for a disk counts, but a process that was suspended meanwhile owes no pause.
            cost = min(time.monotonic() - wall, 2 * (time.thread_time() - processor))
            # Nor does one slow turn, with its imports or a garbage collection.
            self.pause = max(self._least, min(cost, self._last_cost) / _SHARE)
            self._last_cost = cost
            self._due = time.monotonic() + self.pause
