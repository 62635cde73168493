"""The workers that a run can use right now."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

from dask.utils import format_bytes
from distributed import Client

from dasksub.errors import ClusterError
from dasksub.execution import interrupts
from dasksub.execution.standalone import add_survey, by_value
from dasksub.execution.versions import check_python

SCHEDULER_LOST = "Lost the scheduler. Finished samples are stored; run again to go on."
STALL_SECONDS = 10.0
SILENT_SECONDS = 20.0
_REFRESH_SECONDS = 0.5
MEMORY_ADVICE = (
    "use fewer workers, give each more, or train on fewer rows; `dasksub plan --estimate` "
    "tells the need."
)


class Member(NamedTuple):
    address: str
    name: str
    threads: int
    status: str  # dask's, or "silent"
    assigned: int  # tasks
    executing: dict[str, float]  # each running task's seconds, at the last heartbeat
    memory_limit: int
    held_up: list[str]  # the keys of its tasks, if it has paused or is silent
    withheld: list[str]  # if it is silent, the results there that other workers lack
    silent_seconds: float
    has_nanny: bool
    python: str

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


class Roster:
    """Never waits for the scheduler after the first answer, since the network may be down."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.members: list[Member] = []
        self.threads: dict[str, int] = {}  # by address, of those that take work
        self.stalled: set[str] = set()  # paused for memory, with no task left to free any
        self.stuck: list[str] = []  # the tasks that wait on those
        self._paused: dict[str, float] = {}  # since when
        self._restarted: set[str] = set()
        self._asked = self._staffed = time.monotonic()
        self._answer: Future[Any] | None = None
        with interrupts.welcome():
            client.run_on_scheduler(by_value(add_survey))
            self._note(self._ask())

    @property
    def deserted_seconds(self) -> float:
        return 0.0 if self.members else time.monotonic() - self._staffed

    def refresh(self) -> None:
        if self._client.status != "running":
            raise ClusterError(SCHEDULER_LOST)
        if self._answer and self._answer.done():
            answer, self._answer = self._answer, None
            self._note(answer)
        if not self._answer and time.monotonic() - self._asked >= _REFRESH_SECONDS:
            self._answer, self._asked = self._ask(), time.monotonic()

    def restart(self, address: str) -> None:
        """End a task that cannot be stopped otherwise. A worker with no nanny would not return."""
        can = any(member.address == address and member.has_nanny for member in self.members)
        if can and address not in self._restarted:
            self._restarted.add(address)
            in_background(self._client, self._client.restart_workers, [address])

    def _ask(self) -> Future[Any]:
        survey = partial(self._client.scheduler.dasksub_survey, patience=SILENT_SECONDS)
        return in_background(self._client, survey)

    def _note(self, answer: Future[Any]) -> None:
        if answer.exception():
            return  # if the scheduler is gone, the client's status will say so
        now = time.monotonic()
        if self.members:
            self._staffed = now
        self.members = members = [Member(*fields) for fields in answer.result()]
        for member in members:
            check_python(f"The worker {member.address}", member.python)
        self.threads = {m.address: m.threads for m in members if m.status == "running"}
        paused = [m.address for m in members if m.status == "paused" and not m.executing]
        self._paused = {address: self._paused.get(address, now) for address in paused}
        self.stalled = {a for a, since in self._paused.items() if now - since > STALL_SECONDS}
        self.stuck = [key for m in members if m.address in self.stalled for key in m.held_up]
        if members and len(self.stalled) == len(members):
            raise ClusterError(
                f"Every worker has paused for lack of memory: {members[0].address} has "
                f"{format_bytes(members[0].memory_limit)}. Restart them, and {MEMORY_ADVICE}"
            )
