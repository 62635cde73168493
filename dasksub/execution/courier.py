"""Tasks in flight, and the fetching of their answers without blocking the run loop."""

import asyncio
import queue
import time
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from distributed import Client, Future

from dasksub.arrays import IntArray
from dasksub.execution.tasks import Outcome
from dasksub.execution.work import Fit, Work

_LINGER_SECONDS = 0.1  # for a fuller batch; less with few tasks in flight
_OVERDUE_SECONDS = 2.0


@dataclass
class Flight:
    work: Work
    worker: str | None
    future: Future
    fit: Fit | None = None
    positions: IntArray = field(default_factory=lambda: np.empty(0, int))
    outcome: Outcome | None = None
    error: BaseException | None = None
    lost: bool = False  # with the scheduler
    weight: int = 1  # the places in its worker's queue that it takes
    needs: tuple[Any, ...] = ()  # the keys of the fits that come with it
    sent: float = field(default_factory=time.monotonic)

    @property
    def kind(self) -> str:
        return "fit" if self.fit else "block"


class Courier:
    """Works on the client's event loop, and gathers in batches, as each request is costly."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._landed: queue.SimpleQueue[Flight] = queue.SimpleQueue()
        self._ready: list[Flight] = []
        self._gathering = False
        self._tasks: set[asyncio.Task[None]] = set()  # asyncio itself holds them only weakly

    def follow(self, flight: Flight) -> None:
        loop: Any = self._client.loop
        loop.add_callback(lambda: self._spawn(self._watch(flight)))

    def landed(self, seconds: float) -> list[Flight]:
        """Wait this long at most. A flight may land twice."""
        found, until = [], time.monotonic() + seconds
        try:
            found.append(self._landed.get(timeout=seconds))
            while time.monotonic() < until:
                found.append(self._landed.get_nowait())
        except queue.Empty:
            pass
        return found

    async def _watch(self, flight: Flight) -> None:
        flight.error = await flight.future.exception()
        flight.lost = flight.future.status == "cancelled"
        if flight.error or flight.lost or flight.fit:
            self._landed.put(flight)
            return
        self._ready.append(flight)
        if not self._gathering:
            self._gathering = True
            self._spawn(self._gather())

    async def _gather(self) -> None:
        while self._ready:
            await asyncio.sleep(min(_LINGER_SECONDS, len(self._tasks) / 5000))
            batch, self._ready = self._ready, []
            fetching = self._spawn(self._fetch(batch))
            _, late = await asyncio.wait([fetching], timeout=_OVERDUE_SECONDS)
            # An answer that died with its worker is computed again; the others need not wait.
            if late and len(batch) > 1:
                for flight in batch:
                    self._spawn(self._fetch([flight]))
        self._gathering = False

    async def _fetch(self, batch: list[Flight]) -> None:
        try:
            outcomes = await self._client.gather(
                {index: flight.future for index, flight in enumerate(batch)}, errors="skip"
            )
        except OSError:  # a broken link, which may mend; if not, the futures get cancelled
            outcomes = {}
            await asyncio.sleep(_OVERDUE_SECONDS)
        except Exception as error:  # an answer that we cannot read, or a closed client
            for flight in batch:
                flight.error, flight.lost = error, self._client.status != "running"
                self._landed.put(flight)
            return
        for index, flight in enumerate(batch):
            if outcome := outcomes.get(index):
                flight.outcome = outcome
                self._landed.put(flight)
            elif not flight.outcome:
                self._spawn(self._watch(flight))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
