"""The workers that a run can use right now."""

import asyncio
import sys
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, NamedTuple

from dask.utils import format_bytes
from distributed import Client

from dasksub.compat.dask import add_survey, remove_survey
from dasksub.errors import MEMORY_ADVICE, ClusterError, InputError
from dasksub.execution import interrupts
from dasksub.execution.remote import by_value

SCHEDULER_LOST = "Lost the scheduler. Finished samples are stored; run again to go on."
PYTHON = "{}.{}".format(*sys.version_info)
STALL_SECONDS = 10.0
SILENT_SECONDS = 20.0
_REFRESH_SECONDS, _PARTING_SECONDS = 0.5, 3


class WorkerInfo(NamedTuple):
    """One worker, as the scheduler last saw it."""

    address: str
    name: str
    threads: int
    status: str  # dask's, or "silent"
    memory_limit: int
    assigned: int  # tasks
    executing: Mapping[str, float] = {}  # each running task's seconds, at the last heartbeat
    held_up: Sequence[str] = ()  # the keys of its tasks, if it has paused or is silent
    withheld: Sequence[str] = ()  # if it is silent, the results there that other workers lack
    silent_seconds: float = 0.0
    has_nanny: bool = False
    python: str = PYTHON
    activity: str = ""  # as `timing.activity` gave it at the last heartbeat

    @property
    def is_silent(self) -> bool:
        """It sends no heartbeat: it was stopped, or a task holds the interpreter's lock."""
        return self.status == "silent"


def in_background(client: Client, call: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """Start one of the client's calls on its event loop, where it blocks nothing."""

    async def called() -> Any:
        return await call(*arguments)

    loop: Any = client.loop
    return asyncio.run_coroutine_threadsafe(called(), loop.asyncio_loop)


def check_scheduler(client: Client) -> None:
    """Refuse a scheduler of another Python before any code is sent, which would crash it."""
    scheduler: Any = client.scheduler
    versions = client.sync(scheduler.versions)
    _check_python(f"The scheduler {scheduler.address}", versions["host"]["python"])


def _check_python(place: str, version: str) -> None:
    if (found := ".".join(version.split(".")[:2])) != PYTHON:
        raise InputError(
            f"{place} runs Python {found}, and this client Python {PYTHON}. Code cannot travel "
            "between the two. Start the client, the scheduler and the workers with the same one."
        )


class WorkerMonitor:
    """Polls the scheduler for its workers, in the background, since the network may be down."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.workers: list[WorkerInfo] = []
        self.threads: dict[str, int] = {}  # by address, of those that take work
        self.stalled: set[str] = set()  # paused for memory, with no task left to free any
        self.stuck: list[str] = []  # the tasks that wait on those
        self._paused: dict[str, float] = {}  # since when
        self._restarted: set[str] = set()
        self._asked = self._had_workers = time.monotonic()
        self._answer: Future[Any] | None = None
        self._has_survey, self._request = False, f"dasksub_survey_{uuid.uuid4().hex}"
        with interrupts.interruptible():
            with suppress(AttributeError, ImportError):
                client.run_on_scheduler(by_value(add_survey), self._request, client.id)
                self._has_survey = True
            try:
                self._note(self._ask())
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        """Take our request from a scheduler that may go on."""
        if not self.is_cut_off:
            call = self._client.run_on_scheduler, by_value(remove_survey), self._request
            wait([in_background(self._client, *call)], _PARTING_SECONDS)

    @property
    def seconds_without_workers(self) -> float:
        return 0.0 if self.workers else time.monotonic() - self._had_workers

    @property
    def is_cut_off(self) -> bool:
        return self._client.status != "running"

    def refresh(self) -> None:
        if self.is_cut_off:
            raise ClusterError(SCHEDULER_LOST)
        if self._answer and self._answer.done():
            answer, self._answer = self._answer, None
            self._note(answer)
        if not self._answer and time.monotonic() - self._asked >= _REFRESH_SECONDS:
            self._answer, self._asked = self._ask(), time.monotonic()

    def restart(self, address: str) -> None:
        """End a task that cannot be stopped otherwise. A worker with no nanny would not return."""
        can = any(worker.address == address and worker.has_nanny for worker in self.workers)
        if can and address not in self._restarted:
            self._restarted.add(address)
            in_background(self._client, self._client.restart_workers, [address])

    def _ask(self) -> Future[Any]:
        return in_background(self._client, self._survey, self._client.scheduler)

    async def _survey(self, scheduler: Any) -> list[WorkerInfo]:
        """Ask through our own request or, if this dask has broken that, through the public one."""
        with suppress(AttributeError, LookupError, ValueError):
            if self._has_survey:
                found = await getattr(scheduler, self._request)(patience=SILENT_SECONDS)
                return [WorkerInfo(**worker) for worker in found]
        self._has_survey = False
        return [
            WorkerInfo(address, str(w["name"]), w["nthreads"], w["status"], w["memory_limit"], 1)
            for address, w in (await scheduler.identity(n_workers=-1))["workers"].items()
        ]

    def _note(self, answer: Future[Any]) -> None:
        if answer.exception():
            return  # if the scheduler is gone, the client's status will say so
        now = time.monotonic()
        if self.workers:
            self._had_workers = now
        self.workers = workers = answer.result()
        for worker in workers:
            _check_python(f"The worker {worker.address}", worker.python)
        self.threads = {m.address: m.threads for m in workers if m.status == "running"}
        paused = [m.address for m in workers if m.status == "paused" and not m.executing]
        self._paused = {address: self._paused.get(address, now) for address in paused}
        self.stalled = {a for a, since in self._paused.items() if now - since > STALL_SECONDS}
        self.stuck = [key for m in workers if m.address in self.stalled for key in m.held_up]
        if workers and len(self.stalled) == len(workers):
            raise ClusterError(
                f"Every worker has paused for lack of memory: {workers[0].address} has "
                f"{format_bytes(workers[0].memory_limit)}. Restart them, and {MEMORY_ADVICE}"
            )
