"""The run loop: keep every worker busy, and store what comes back."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from distributed import KilledWorker

from dasksub.errors import MEMORY_ADVICE, ClusterError, InputError
from dasksub.execution.clusters.connection import Connection
from dasksub.execution.clusters.worker_monitor import SCHEDULER_LOST, WorkerMonitor
from dasksub.execution.scheduling.forecast import Forecast, WorkLeft
from dasksub.execution.scheduling.job_queue import JobQueue
from dasksub.execution.scheduling.job_state import Fits, JobState
from dasksub.execution.scheduling.previews import PREVIEW_SECONDS, Previews
from dasksub.execution.scheduling.result_collector import ResultCollector
from dasksub.execution.scheduling.slow_tasks import Precedence, slow_tasks, stuck_tasks
from dasksub.execution.scheduling.submission import SubmittedTask, Submitter
from dasksub.execution.worker.tasks import TaskError
from dasksub.store.reader import Failure
from dasksub.store.writer import StoreWriter
from dasksub.sweep.plan import Job, Plan

_DEPTH = 2  # tasks per worker thread: one runs while the next one's answer travels
_TICK_SECONDS = 0.25
_KILLED = (
    "it killed its worker, also with nothing else running. The usual cause is memory: "
    + MEMORY_ADVICE
)


class Dispatcher:
    """Chooses each task's worker, since dask would pile them on whichever holds their fit."""

    def __init__(
        self,
        connection: Connection,
        monitor: WorkerMonitor,
        writer: StoreWriter,
        *,
        fail_fast: bool,
    ) -> None:
        self.computed = Counter[str]()  # samples, by part
        self._monitor, self._writer = monitor, writer
        self._fail_fast, self._stopped = fail_fast, False
        self._owns_workers = connection.kind not in ("client", "scheduler")
        self._connection, self._collector = connection, ResultCollector(connection.client)
        self._submitter: Submitter
        self._queue, self._fits, self._precedence = JobQueue([]), Fits(), Precedence()
        self._forecast = Forecast()
        self._previews = Previews(self._forecast)
        self._tasks: dict[Any, SubmittedTask] = {}  # by key
        self._load = Counter[str | None]()  # by worker
        self._suspects: list[JobState] = []  # near a worker's death; each is run alone at the end
        self._candidates: list[JobState] = []  # the winner's fit is needed again for the test rows
        self._queued: set[tuple[str, str]] = set()  # each key and part of this round
        self._planned_at = -1  # the samples computed when we last looked for further jobs

    @property
    def tasks(self) -> list[SubmittedTask]:
        """Those in flight, oldest first."""
        return list(self._tasks.values())

    def work_left(self) -> WorkLeft:
        return self._forecast.left(self._tasks.values())

    def run(self, plan: Plan, on_tick: Callable[[], None]) -> None:
        """Compute and store the plan's jobs, or record why not."""
        datasets = [source.dataset for source in plan.expansion.sources]
        with closing(Submitter(self._connection, datasets)) as self._submitter:
            self._run_rounds(plan, on_tick)

    def _run_rounds(self, plan: Plan, on_tick: Callable[[], None]) -> None:
        # A second round sends the settings that validation chose to the test rows.
        while plan.jobs and not self._stopped:
            self._begin_round(plan)
            while not self._stopped and (self._queue or self._tasks or self._suspects):
                self._try_a_suspect()
                self._fill()
                self._collect()
                slow = self._handle_slow_tasks()
                if slow and len(self._precedence.overdue) == len(self._tasks):
                    self._look_ahead(plan)
                on_tick()
            plan = plan.updated()

    def close(self) -> None:
        """Leave nothing of ours on a cluster that goes on."""
        for future in *(task.future for task in self._tasks.values()), *self._fits.futures.values():
            future.release()

    def _begin_round(self, plan: Plan) -> None:
        states = [JobState(job) for job in plan.jobs]
        self._forecast.begin_round(plan, states)
        self._previews.begin_round(states)
        self._queue = JobQueue(states, self._queue.costs)
        self._queued = _parts([state.job for state in states])
        self._fits.hold(states)
        for state in self._candidates:
            self._fits.release(state)
        self._candidates = [
            state
            for state in states
            if state.job.part != "test" and state.job.spec.protocol.tests_only_best
        ]
        self._fits.hold(self._candidates)

    def _enqueue(self, states: list[JobState]) -> None:
        self._fits.hold(states)
        self._forecast.add(states)
        self._queue.add(states)

    def _look_ahead(self, plan: Plan) -> None:
        """Start the test rows of the methods that are tuned, while another method is overdue."""
        if self._planned_at != (done := self.computed.total()):
            self._planned_at = done
            jobs = [job for job in plan.updated().jobs if not _parts([job]) & self._queued]
            self._queued |= _parts(jobs)
            self._enqueue([JobState(job) for job in jobs])

    def _try_a_suspect(self) -> None:
        if self._suspects and not (self._queue or self._tasks):
            self._queue.add([self._suspects.pop()])

    def _fill(self) -> None:
        # With no workers yet, a few waiting tasks tell an adaptive cluster to start some.
        threads: dict[Any, int] = self._monitor.threads or {None: 1}
        slots = sum(threads.values())
        seconds = self._queue.block_seconds(slots)
        freed = self._precedence.places_freed(len(self._tasks), threads)
        for level in range(1, _DEPTH * max(threads.values()) + 1):
            for worker, count in threads.items():
                room = min(level, _DEPTH * count) - self._load[worker]
                if room + freed[worker] <= 0:
                    continue
                state, is_preview = self._next_for(worker, slots, takes_any=room > 0)
                if state is None and room <= 0:
                    continue
                if state is None or (state.alone and self._tasks):
                    return
                target = min(seconds, PREVIEW_SECONDS) if is_preview else seconds
                size = self._queue.block_size(state, target, slots)
                self._launch(state, worker, size, is_preview=is_preview)

    def _next_for(
        self, worker: str | None, slots: int, *, takes_any: bool
    ) -> tuple[JobState | None, bool]:
        """The worker's next job, and whether that is for a preview."""
        tests = self._precedence.preferences(self._queue.methods)
        tests += [bool] * takes_any
        is_sole = len(self._monitor.threads) <= 1
        if is_sole and self._precedence.holds_back_users(
            self._queue.methods(), self._tasks.values()
        ):
            tests = [partial(_is_ours_and, test) for test in tests]
        for suits in tests:
            wanted = worker, self._fits.under_way, suits
            while True:
                early = self._previews.next_for(*wanted, slots)
                if not (state := early or self._queue.next_for(*wanted)):
                    break
                if not all(key in self._writer.store.failures for key in state.job.keys):
                    return state, bool(early)
                state.abandon()  # it failed in another block or fold, and might time out again
                self._release_if_done(state)
        return None, False

    def _launch(self, state: JobState, worker: str | None, size: int, *, is_preview: bool) -> None:
        fit, needs = self._fits.first_missing(state)
        try:
            if fit:
                task = self._submitter.fit(state, fit, needs, worker)
                self._fits.started(fit, task.future)
            else:
                task = self._submitter.block(state, size, needs, worker)
        except Exception:
            self._monitor.refresh()  # says so, if the scheduler is gone
            raise
        if fit or self._queue.may_take_long(state, len(task.positions)):
            task.weight = _DEPTH  # nothing should wait behind a task of unknown length
        task.is_preview = is_preview
        self._tasks[task.key] = task
        self._load[worker] += task.weight
        state.in_flight += 1
        self._precedence.sent(task)
        self._previews.sent(task)
        self._discard_if_empty(state)
        self._collector.follow(task)

    def _collect(self) -> None:
        arrivals = self._collector.completed(_TICK_SECONDS)
        self._forecast.tick(self._tasks.values(), self._monitor.workers)
        completed = [task for task in arrivals if self._tasks.pop(task.key, None)]
        scored = [(task, task.outcome) for task in completed if task.outcome]
        self._writer.add([block for _, outcome in scored for block in outcome.blocks])
        for task, outcome in scored:
            self._previews.measured(task, outcome.seconds, self._forecast.completed(task))
            self._queue.measured(task.state, len(task.positions), outcome.seconds)
            self.computed[task.state.job.part] += len(task.positions) * len(outcome.blocks)
            task.state.alone = False  # cleared, until it is near another death
        for task in completed:
            if not task.outcome and (task.future.status == "cancelled" or self._monitor.is_cut_off):
                raise ClusterError(SCHEDULER_LOST)
            if task.error and not task.outcome:
                self._blame(task, task.error)
            self._settle(task, succeeded=not task.error)
            if task.fit and not task.error:
                self._forecast.completed(task)
                for twin in [one for one in self._tasks.values() if one.fit == task.fit]:
                    self._withdraw(twin)

    def _handle_slow_tasks(self) -> list[SubmittedTask]:
        """Withdraw what a paused or silent worker holds up, and return the slow tasks that stay."""
        slow = slow_tasks(self._tasks, self._monitor)
        silenced = [task for task, worker in slow.items() if worker.is_silent]
        for task in silenced:
            self._retry_elsewhere(task, slow[task].address)
        for task in stuck_tasks(self._tasks, self._monitor, self._fits):
            if task not in silenced:
                self._withdraw(task)
        running = [task for task in slow if task.key in self._tasks]
        self._precedence.overdue = [task for task in running if task.is_overdue]
        return running

    def _retry_elsewhere(self, task: SubmittedTask, address: str) -> None:
        """Move a silent worker's task, once: a second silence is the task's own doing."""
        was_moved, timeout = task.state.reissued, task.state.timeout
        if timeout and task.seconds > timeout:
            self._monitor.restart(address)
            task.state.reissued = True
            self._withdraw(
                task, TaskError.timed_out(f"a {task.kind}", timeout) if was_moved else None
            )
        elif self._monitor.threads and task.fit:
            self._fits.reissue([task.key])  # it goes on too, and the first to end serves
        elif self._monitor.threads and not was_moved:
            task.state.reissued = True
            self._withdraw(task)

    def _withdraw(self, task: SubmittedTask, error: TaskError | None = None) -> None:
        """Take a task back, to be blamed for ``error`` or else to be sent again."""
        del self._tasks[task.key]
        if task.fit:
            self._fits.forget(task.fit, task.future)
        if error:
            self._blame(task, error)
        elif not task.fit:
            job = replace(task.state.job, missing=task.positions.astype(int))
            self._enqueue([JobState(job, reissued=task.state.reissued)])
        self._settle(task, succeeded=False)
        task.future.release()

    def _blame(self, task: SubmittedTask, error: BaseException) -> None:
        """Record the failure, or first run the task's settings apart to find the one at fault."""
        state, killed = task.state, isinstance(error, KilledWorker)
        if isinstance(error, TaskError) and error.ends_run:
            raise InputError(error.summary)
        if isinstance(error, ImportError):  # from `enter`
            raise InputError(str(error))
        if isinstance(error, TaskError) and error.runs_on and self._owns_workers:
            self._monitor.restart(error.runs_on)
        if killed:  # a fit that raised stays, and so fails its other users at once
            self._fits.forget_failed(state)
        undone = np.concatenate([task.positions, state.abandon()]).astype(int)
        if killed and not state.alone:
            # dask blames every task on a worker that died, the innocent too.
            suspects = state.each_setting(undone, alone=True)
            self._fits.hold(suspects)
            self._suspects += suspects
        elif len(state.job.keys) > 1 and not task.fit:
            self._enqueue(state.each_setting(undone, alone=False))
        else:
            for key in state.job.keys:
                if key not in self._writer.store.failures:
                    self._writer.fail(key, _failure(error))
            self._stopped |= self._fail_fast

    def _settle(self, task: SubmittedTask, *, succeeded: bool) -> None:
        self._load[task.worker] -= task.weight
        task.state.in_flight -= 1
        self._precedence.settled(task)
        if task.fit:
            self._fits.settled(task.fit, task.future, succeeded=succeeded)
        self._release_if_done(task.state)

    def _release_if_done(self, state: JobState) -> None:
        self._discard_if_empty(state)
        self._fits.release_if_done(state)

    def _discard_if_empty(self, state: JobState) -> None:
        if not state.left:
            self._queue.discard(state)
            self._previews.discard(state)


def _is_ours_and(test: Callable[[JobState], bool], state: JobState) -> bool:
    return not state.is_users and test(state)


def _parts(jobs: list[Job]) -> set[tuple[str, str]]:
    return {(key, job.part) for job in jobs for key in job.keys}


def _failure(error: BaseException) -> Failure:
    if isinstance(error, TaskError):
        return Failure(error.summary, error.details)
    if isinstance(error, KilledWorker):
        return Failure(_KILLED, str(error))
    return Failure(f"{type(error).__name__}: {error}", "")
