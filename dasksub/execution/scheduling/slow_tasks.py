"""Which tasks take too long, and so which work a free worker should leave for last."""

import time
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from dasksub.execution.clusters.worker_monitor import WorkerMonitor
from dasksub.execution.scheduling.job_state import JobState
from dasksub.execution.scheduling.result_collector import SubmittedTask
from dasksub.execution.worker import timeouts

_MOST_OVERDUE = 4  # on one worker, since each holds its memory


class SlowTask(NamedTuple):
    task: SubmittedTask
    seconds: float
    worker: str

    @property
    def is_overdue(self) -> bool:
        return self.seconds > timeouts.OVERDUE_SECONDS[self.task.kind]


def find_slow(tasks: dict[str, SubmittedTask], monitor: WorkerMonitor) -> list[SlowTask]:
    """The tasks that have run for longer than a block should, oldest first."""
    found = []
    for worker in monitor.workers:
        ages = {key: age for key, age in worker.executing.items() if key in tasks}
        if worker.is_silent:
            waiting = [task for key, task in tasks.items() if key in worker.held_up]
            ages = {key: ages.get(key, 0.0) for key in _likely_running(waiting)}
        for key, age in ages.items():
            seconds = min(age + worker.silent_seconds, time.monotonic() - tasks[key].sent)
            if seconds > timeouts.OVERDUE_SECONDS["block"]:
                found.append(SlowTask(tasks[key], seconds, worker.address))
    return sorted(found, key=lambda slow_task: -slow_task.seconds)


def _likely_running(waiting: list[SubmittedTask]) -> list[Any]:
    """The keys of the tasks that may have silenced a worker, which cannot say how far it got.

    Only users' code holds Python's lock for long, so that is each such method's first in line.
    """
    methods = {one.state.job.method.title: one for one in reversed(waiting)}
    users = [one for one in methods.values() if one.state.job.method.is_users]
    return [one.future.key for one in users or waiting[:1]]


class Precedence:
    """Keeps a method that may never return from taking every worker while others have work."""

    def __init__(self) -> None:
        self.overdue: list[SubmittedTask] = []
        self._untried = Counter[str]()  # tasks in flight, of users' methods with no block done yet
        self._tried: set[str] = set()

    def sent(self, task: SubmittedTask) -> None:
        method = task.state.job.method
        if method.is_users and method.title not in self._tried:
            self._untried[method.title] += 1

    def settled(self, task: SubmittedTask) -> None:
        title = task.state.job.method.title
        if task.outcome:
            self._tried.add(title)
        self._untried[title] -= 1
        if title in self._tried or self._untried[title] <= 0:
            del self._untried[title]

    def preferences(self, waiting: Callable[[], set[str]]) -> list[Callable[[JobState], bool]]:
        """Tests for work to take before any other: other methods, then other settings."""
        methods = {task.state.job.method.title for task in self.overdue} | set(self._untried)
        fitting = {task.state.job.method.title for task in self.overdue if task.fit}
        settings = {task.state.job.method.identity for task in self.overdue}

        def other_method(state: JobState) -> bool:
            return state.job.method.title not in methods

        def other_setting(state: JobState) -> bool:
            # Many settings of a method may all be slow to fit, and would pile up on a worker.
            method = state.job.method
            return method.title not in fitting and method.identity not in settings

        tests: list[Callable[[JobState], bool]] = []
        if methods and waiting() - methods:
            tests.append(other_method)
        if any(not task.fit for task in self.overdue):
            tests.append(other_setting)
        return tests

    def set_aside(self, n_tasks: int, workers: Collection[str | None]) -> list[SubmittedTask]:
        """The overdue tasks beside which other work may run.

        Long fits are common, so only one worker doubles up, and only if nothing else moves.
        """
        count = Counter(task.worker for task in self.overdue)
        roomy = {worker for worker in workers if count[worker] < _MOST_OVERDUE}
        spare = min(roomy, key=count.__getitem__, default=None)
        is_stuck = len(self.overdue) == n_tasks
        return [
            task
            for task in self.overdue
            if task.worker in roomy and (not task.fit or (is_stuck and task.worker == spare))
        ]
