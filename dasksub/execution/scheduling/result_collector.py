"""Fetching the answers of submitted tasks without blocking the run loop."""

import asyncio
import queue
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from distributed import Client

from dasksub.compat.dask import gather_apart
from dasksub.execution.scheduling.submission import SubmittedTask

_LINGER_SECONDS = 0.1  # for a fuller batch; less with few tasks in flight
_OVERDUE_SECONDS = 2.0


class ResultCollector:
    """Gathers answers in batches, on the client's event loop.

    Under ``as_completed``, an answer on a stopped worker would hold up those of the others.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._completed: queue.SimpleQueue[SubmittedTask] = queue.SimpleQueue()
        self._ready: list[SubmittedTask] = []
        self._gathering = False
        self._coroutines: set[asyncio.Task[None]] = set()  # asyncio itself holds them only weakly

    def follow(self, task: SubmittedTask) -> None:
        loop: Any = self._client.loop
        loop.add_callback(lambda: self._spawn(self._watch(task)))

    def completed(self, seconds: float) -> list[SubmittedTask]:
        """Wait this long at most. A task may be returned twice."""
        found, until = [], time.monotonic() + seconds
        try:
            found.append(self._completed.get(timeout=seconds))
            while time.monotonic() < until:
                found.append(self._completed.get_nowait())
        except queue.Empty:
            pass
        return found

    async def _watch(self, task: SubmittedTask) -> None:
        task.error = await task.future.exception()
        if task.error or task.future.status == "cancelled" or task.fit:
            self._completed.put(task)
            return
        self._ready.append(task)
        if not self._gathering:
            self._gathering = True
            self._spawn(self._gather())

    async def _gather(self) -> None:
        while self._ready:
            await asyncio.sleep(min(_LINGER_SECONDS, len(self._coroutines) / 5000))
            batch, self._ready = self._ready, []
            fetching = self._spawn(self._fetch(batch))
            _, late = await asyncio.wait([fetching], timeout=_OVERDUE_SECONDS)
            # One answer on a dead or stopped worker holds up the batch, so ask for each apart.
            for task in batch if late else ():
                self._spawn(self._fetch_apart(task))
        self._gathering = False

    async def _fetch(self, batch: list[SubmittedTask]) -> None:
        try:
            outcomes = await self._client.gather(
                {index: task.future for index, task in enumerate(batch)}, errors="skip"
            )
        except OSError:  # a broken link, which may mend; if not, the futures get cancelled
            outcomes = {}
            await asyncio.sleep(_OVERDUE_SECONDS)
        except Exception as error:  # an answer that we cannot read, or a closed client
            for task in batch:
                task.error = error
                self._completed.put(task)
            return
        for index, task in enumerate(batch):
            if outcome := outcomes.get(index):
                task.outcome = outcome
                self._completed.put(task)
            elif not task.outcome:
                self._spawn(self._watch(task))

    async def _fetch_apart(self, task: SubmittedTask) -> None:
        with suppress(Exception):  # its batch goes on, and reports any fault
            if outcome := await gather_apart(self._client, task.key):
                task.outcome = outcome
                self._completed.put(task)

    def _spawn(self, call: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        coroutine = asyncio.create_task(call)
        self._coroutines.add(coroutine)
        coroutine.add_done_callback(self._coroutines.discard)
        return coroutine
