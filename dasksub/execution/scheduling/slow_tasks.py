"""Which tasks take too long, and so which work a free worker should leave for last."""

import time
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

from dasksub.execution.clusters.worker_monitor import WorkerInfo, WorkerMonitor
from dasksub.execution.scheduling.job_state import Fits, JobState
from dasksub.execution.scheduling.submission import SubmittedTask
from dasksub.execution.worker import timeouts
from dasksub.stages.registry import METHODS
from dasksub.timing import COMPILING

_MOST_OVERDUE = 4  # on one worker, since each holds its memory


def slow_tasks(
    tasks: dict[Any, SubmittedTask], monitor: WorkerMonitor
) -> dict[SubmittedTask, WorkerInfo]:
    """Update each running task's age and activity, and return the slow ones with their workers."""
    slow = {}
    # A worker that sets up while another compiles is most likely waiting for that.
    is_compiling = any(one.activity == COMPILING and not one.is_silent for one in monitor.workers)
    for worker in monitor.workers:
        if worker.is_silent:
            running = _likely_running([one for key, one in tasks.items() if key in worker.held_up])
        else:
            running = [tasks[key] for key in worker.executing if key in tasks]
        for task in running:
            age = worker.executing.get(task.key, 0) + worker.silent_seconds
            task.seconds = min(age, time.monotonic() - task.sent)
            task.activity = "" if worker.is_silent else worker.activity
            if task.activity:
                task.set_up_until = task.seconds
            if task.activity and is_compiling:
                task.activity, task.compiled_until = COMPILING, task.seconds
            if task.seconds > timeouts.OVERDUE_SECONDS["block"]:
                slow[task] = worker
    return slow


def stuck_tasks(
    tasks: dict[Any, SubmittedTask], monitor: WorkerMonitor, fits: Fits
) -> list[SubmittedTask]:
    """The tasks that wait on a paused or silent worker, where dask would leave them for ever.

    That includes waiting for a fit which lies there. Such a fit may then be started again.
    """
    stuck = set(monitor.stuck)
    if monitor.threads and (silent := [one for one in monitor.workers if one.is_silent]):
        withheld = {key for worker in silent for key in worker.withheld}
        lost = fits.reissue(withheld)
        started = {key for worker in monitor.workers for key in worker.executing}
        stuck |= {key for key, task in tasks.items() if lost.intersection(task.needs)} - started
        stuck |= withheld | {key for worker in silent for key in worker.held_up}
    return [tasks[key] for key in stuck if key in tasks]


def _likely_running(waiting: list[SubmittedTask]) -> list[SubmittedTask]:
    """The tasks that may have silenced a worker, which cannot say how far it got.

    Only users' code holds Python's lock for long, so that is each such method's first in line.
    """
    methods = {one.title: one for one in reversed(waiting)}
    users = [one for one in methods.values() if one.state.is_users]
    return users or waiting[:1]


class Precedence:
    """Keeps a method that may never return from taking every worker while others have work."""

    def __init__(self) -> None:
        self.overdue: list[SubmittedTask] = []
        self._untried = Counter[str]()  # tasks in flight, of users' methods with no block done yet
        self._tried: set[str] = set()

    def sent(self, task: SubmittedTask) -> None:
        if task.state.is_users and task.title not in self._tried:
            self._untried[task.title] += 1

    def settled(self, task: SubmittedTask) -> None:
        title = task.title
        if task.outcome:
            self._tried.add(title)
        self._untried[title] -= 1
        if title in self._tried or self._untried[title] <= 0:
            del self._untried[title]

    def preferences(self, waiting: Callable[[], set[str]]) -> list[Callable[[JobState], bool]]:
        """Tests for work to take before any other: other methods, then other settings."""
        methods = {task.title for task in self.overdue} | set(self._untried)
        fitting = {task.title for task in self.overdue if task.fit}
        settings = {task.method.identity for task in self.overdue}

        def other_method(state: JobState) -> bool:
            return state.title not in methods

        def other_setting(state: JobState) -> bool:
            # Many settings of a method may all be slow to fit, and would pile up on a worker.
            return state.title not in fitting and state.job.method.identity not in settings

        tests: list[Callable[[JobState], bool]] = []
        if methods and waiting() - methods:
            tests.append(other_method)
        if any(not task.fit for task in self.overdue):
            tests.append(other_setting)
        return tests

    def holds_back_users(self, waiting: set[str], tasks: Collection[SubmittedTask]) -> bool:
        """Whether our own methods have work left, which a sole worker should finish first.

        A user's code may hold Python's lock for ever, and then nothing else runs in its process.
        """
        busy = waiting | {task.title for task in tasks}
        return bool(busy & METHODS.keys() - {task.title for task in self.overdue})

    def places_freed(self, n_tasks: int, workers: Collection[str | None]) -> Counter[str | None]:
        """For each worker, the places of the overdue tasks beside which other work may run.

        Long fits are common, so only one worker doubles up, and only if nothing else moves.
        """
        count, freed = Counter(task.worker for task in self.overdue), Counter[str | None]()
        roomy = {worker for worker in workers if count[worker] < _MOST_OVERDUE}
        is_stuck = len(self.overdue) == n_tasks
        spare = {min(roomy, key=count.__getitem__)} if roomy and is_stuck else set()
        for task in self.overdue:
            if task.worker in (spare if task.fit else roomy):
                freed[task.worker] += task.weight
        return freed
