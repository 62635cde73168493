"""The run loop: keep every worker busy, and store what comes back."""

import operator
import pickle
import uuid
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from dask.task_spec import Task
from distributed import KilledWorker

from dasksub import __version__
from dasksub.errors import MEMORY_ADVICE, ClusterError, InputError
from dasksub.execution.clusters.connection import Connection
from dasksub.execution.clusters.python_version import PYTHON
from dasksub.execution.clusters.worker_monitor import SCHEDULER_LOST, WorkerMonitor
from dasksub.execution.provenance import source_digest
from dasksub.execution.remote import as_expression, enter
from dasksub.execution.scheduling.fits import Fits
from dasksub.execution.scheduling.job_queue import JobQueue
from dasksub.execution.scheduling.job_state import JobState
from dasksub.execution.scheduling.result_collector import ResultCollector, SubmittedTask
from dasksub.execution.scheduling.slow_tasks import Precedence, SlowTask, find_slow
from dasksub.execution.worker.tasks import (
    BlockResults,
    TaskError,
    fit_stage,
    score_block,
    timeout_summary,
)
from dasksub.store.reader import Failure
from dasksub.store.writer import StoreWriter
from dasksub.sweep.plan import Job

_DEPTH = 2  # tasks per worker thread: one runs while the next one's answer travels
_TICK_SECONDS = 0.25
_KILLED = (
    "it killed its worker, also with nothing else running. The usual cause is memory: "
    + MEMORY_ADVICE
)
# Only the worker evaluates this: the scheduler needs no dasksub, and a worker without it is named.
_ENTRY = Task(None, eval, as_expression(enter))


class Dispatcher:
    """Places tasks itself: dask would pile them on whichever worker holds their fit."""

    def __init__(
        self,
        connection: Connection,
        monitor: WorkerMonitor,
        writer: StoreWriter,
        on_tick: Callable[[list[SlowTask]], None],
        *,
        fail_fast: bool,
    ) -> None:
        self.run_id = uuid.uuid4().hex[:8]
        self.computed = Counter[str]()  # samples, by part
        self.stopped = False
        self._client, self._monitor, self._writer = connection.client, monitor, writer
        self._on_tick, self._fail_fast = on_tick, fail_fast
        # Local workers have the very modules that we do.
        self._source = "" if connection.kind == "local" else source_digest()
        self._owns_workers = connection.kind not in ("client", "scheduler")
        self._precedence = Precedence()
        self._posted: set[tuple[str, str]] = set()  # each key and part
        self._planned_at = -1  # how much had been computed
        self._queue, self._fits, self._collector = (
            JobQueue([]),
            Fits(),
            ResultCollector(self._client),
        )
        self._tasks: dict[Any, SubmittedTask] = {}  # by task key
        self._load = Counter[str | None]()  # by worker
        self._suspects: list[JobState] = []  # near a worker's death; each is run alone at the end
        self._candidates: list[JobState] = []  # the winner's fit is needed again for the test rows

    def run(self, jobs: Iterable[Job], replan: Callable[[], list[Job]]) -> None:
        """Compute and store the jobs, or record why not. ``replan`` gives those now pending."""
        self._post([JobState(job) for job in jobs])
        while not self.stopped and (self._queue or self._tasks or self._suspects):
            if self._suspects and not (self._queue or self._tasks):
                self._try_a_suspect()
            self._fill()
            self._collect()
            slow = find_slow(self._tasks, self._monitor)
            self._withdraw(slow)
            slow = [slow_task for slow_task in slow if slow_task.task.future.key in self._tasks]
            self._precedence.overdue = [
                slow_task.task for slow_task in slow if slow_task.is_overdue
            ]
            if slow and len(self._precedence.overdue) == len(self._tasks):
                self._look_ahead(replan)
            self._on_tick(slow)

    def close(self) -> None:
        """Leave nothing of ours on a cluster that goes on."""
        for task in self._tasks.values():
            task.future.release()
        for future in self._fits.futures.values():
            future.release()

    def _post(self, states: list[JobState]) -> None:
        self._queue = JobQueue(states)
        self._posted = {(key, state.job.part) for state in states for key in state.job.keys}
        self._fits.hold(states)
        for state in self._candidates:
            self._fits.release(state)
        self._candidates = [
            state
            for state in states
            if state.job.part == "validation" and state.job.spec.protocol.tests_only_best
        ]
        self._fits.hold(self._candidates)

    def _repost(self, states: list[JobState]) -> None:
        self._fits.hold(states)
        self._queue.add(states)

    def _look_ahead(self, replan: Callable[[], list[Job]]) -> None:
        """Start the test rows of the methods that are tuned, while another method is overdue."""
        if self._planned_at != (done := self.computed.total()):
            self._planned_at = done
            jobs = [job for job in replan() if (job.keys[0], job.part) not in self._posted]
            self._posted |= {(key, job.part) for job in jobs for key in job.keys}
            self._repost([JobState(job) for job in jobs])

    def _try_a_suspect(self) -> None:
        while self._suspects and not self._queue:
            state = self._suspects.pop()
            if state.job.keys[0] in self._writer.store.failures:  # in another block or fold
                self._fits.release(state)
            else:
                self._queue.add([state])

    def _fill(self) -> None:
        # With no workers yet, a few waiting tasks tell an adaptive cluster to start some.
        threads: dict[Any, int] = self._monitor.threads or {None: 1}
        slots = sum(threads.values())
        seconds = self._queue.block_seconds(slots)
        aside = Counter[str | None]()
        for task in self._precedence.set_aside(len(self._tasks), threads):
            aside[task.worker] += task.weight
        for level in range(1, _DEPTH * max(threads.values()) + 1):
            for worker, count in threads.items():
                room = min(level, _DEPTH * count) - self._load[worker]
                if room + aside[worker] <= 0:
                    continue
                state = self._next_for(worker, takes_any=room > 0)
                if state is None and room <= 0:
                    continue
                if state is None or (state.alone and self._tasks):
                    return
                self._launch(state, worker, seconds, slots)

    def _next_for(self, worker: str | None, *, takes_any: bool) -> JobState | None:
        tests = self._precedence.preferences(self._queue.methods)
        for suits in [*tests, bool] if takes_any else tests:
            while state := self._queue.next_for(worker, self._fits.under_way, suits):
                if not all(key in self._writer.store.failures for key in state.job.keys):
                    return state
                state.abandon()  # it failed in another block or fold, and might time out again
                self._release_if_done(state)
        return None

    def _launch(self, state: JobState, worker: str | None, seconds: float, slots: int) -> None:
        fit, needs = self._fits.first_missing(state)
        if fit:
            stage = state.job.method if fit.step is None else state.job.spec.steps[fit.step]
            arguments: tuple[Any, ...] = (state.payload, fit.step, *needs)
            future = self._submit(f"fit_{stage.title}", worker, fit_stage, *arguments)
            task = SubmittedTask(state, worker, future, fit)
            self._fits.started(fit, future)
        else:
            positions = state.take(self._queue.block_size(state, seconds, slots))
            arguments = (state.payload, pickle.dumps(positions), *needs)
            future = self._submit(state.job.method.title, worker, score_block, *arguments)
            task = SubmittedTask(state, worker, future, positions=positions)
        task.needs = tuple(need.key for need in needs)
        if fit or self._queue.may_take_long(state, len(task.positions)):
            task.weight = _DEPTH  # nothing should wait behind a task of unknown length
        self._tasks[future.key] = task
        self._load[worker] += task.weight
        self._precedence.sent(task)
        state.in_flight += 1
        self._collector.follow(task)

    def _submit(
        self, name: str, worker: str | None, slow_task: Callable[..., Any], *given: Any
    ) -> Any:
        # The dashboard draws a bar for each prefix, and cuts a prefix at a hyphen.
        prefix = "".join(c if c.isalnum() else "_" for c in name.rpartition(":")[2])
        place: Any = {"workers": [worker], "allow_other_workers": True} if worker else {}
        call = (_ENTRY, PYTHON, __version__, self._source, slow_task.__name__, *given)
        key = f"{prefix}-{uuid.uuid4().hex[8:]}{self.run_id}"
        try:
            return self._client.submit(operator.call, *call, key=key, **place)
        except Exception:
            self._monitor.refresh()  # says so, if the scheduler is gone
            raise

    def _collect(self) -> None:
        arrivals = self._collector.completed(_TICK_SECONDS)
        completed = [task for task in arrivals if self._tasks.pop(task.future.key, None)]
        self._store([(task, task.outcome) for task in completed if task.outcome])
        for task in completed:
            if task.lost:
                raise ClusterError(SCHEDULER_LOST)
            if task.error and not task.outcome:
                self._blame(task, task.error)
            self._settle(task)
            if task.fit and not task.error:
                for twin in [one for one in self._tasks.values() if one.fit == task.fit]:
                    self._take_back(twin)

    def _withdraw(self, slow: list[SlowTask]) -> None:
        """Take back what waits on a stalled or silent worker, where dask would leave it."""
        silent = [worker for worker in self._monitor.workers if worker.is_silent]
        held_up = {key for worker in silent for key in worker.held_up}
        running = [slow_task for slow_task in slow if slow_task.task.future.key in held_up]
        for slow_task in running:
            self._give_up_on(slow_task)
        stuck = set(self._monitor.stuck)
        if silent and self._monitor.threads:
            withheld = {key for worker in silent for key in worker.withheld}
            lost = self._fits.reissue(withheld)
            stuck |= withheld | held_up
            started = {key for worker in self._monitor.workers for key in worker.executing}
            stuck |= {k for k, one in self._tasks.items() if lost & set(one.needs)} - started
            stuck -= {slow_task.task.future.key for slow_task in running}
        for key in stuck & self._tasks.keys():
            self._take_back(self._tasks[key])

    def _give_up_on(self, slow_task: SlowTask) -> None:
        """Try a silent worker's task elsewhere, once: a second silence is the task's own doing."""
        task, state = slow_task.task, slow_task.task.state
        method = state.job.method
        if method.timeout and slow_task.seconds > method.timeout:
            self._monitor.restart(slow_task.worker)
            if state.reissued:
                self._take_back(task, TaskError(timeout_summary(task.kind, method), "", False))
            else:
                state.reissued = True
                self._take_back(task)
        elif self._monitor.threads and task.fit:
            self._fits.reissue([task.future.key])  # it goes on too, and the first to end serves
        elif self._monitor.threads and not state.reissued:
            state.reissued = True
            self._take_back(task)

    def _take_back(self, task: SubmittedTask, error: TaskError | None = None) -> None:
        """Withdraw a task, to be blamed for ``error`` or else to be sent again."""
        del self._tasks[task.future.key]
        if task.fit:
            self._fits.forget(task.fit, task.future)
        if error:
            self._blame(task, error)
        elif not task.fit:
            job = replace(task.state.job, missing=task.positions.astype(int))
            self._repost([JobState(job, reissued=task.state.reissued)])
        self._settle(task, withdrawn=True)
        task.future.release()

    def _store(self, outcomes: list[tuple[SubmittedTask, BlockResults]]) -> None:
        self._writer.add([block for _, outcome in outcomes for block in outcome.blocks])
        for task, outcome in outcomes:
            self._queue.measured(task.state, len(task.positions), outcome.seconds)
            self.computed[task.state.job.part] += len(task.positions) * len(outcome.blocks)
            task.state.alone = False  # cleared, until it is near another death

    def _blame(self, task: SubmittedTask, error: BaseException) -> None:
        state, killed = task.state, isinstance(error, KilledWorker)
        if isinstance(error, TaskError) and error.ends_run:
            raise InputError(error.summary)
        if isinstance(error, TaskError) and error.runs_on and self._owns_workers:
            self._monitor.restart(error.runs_on)
        if isinstance(error, ImportError):  # from `enter`
            raise InputError(str(error))
        if killed:  # a fit that raised stays, and so fails its other users at once
            self._fits.forget_failed(state)
        undone = np.concatenate([task.positions, state.abandon()]).astype(int)
        if killed and not state.alone:
            # dask blames every task on a worker that died, the innocent too.
            suspects = state.each_setting(undone, alone=True)
            self._fits.hold(suspects)
            self._suspects += suspects
        elif len(state.job.keys) > 1 and not task.fit:
            self._repost(state.each_setting(undone, alone=False))
        else:
            self._fail(state.job.keys, _failure(error))

    def _fail(self, keys: Iterable[str], failure: Failure) -> None:
        for key in keys:
            if key not in self._writer.store.failures:
                self._writer.fail(key, failure)
        self.stopped |= self._fail_fast

    def _settle(self, task: SubmittedTask, *, withdrawn: bool = False) -> None:
        self._load[task.worker] -= task.weight
        self._precedence.settled(task)
        task.state.in_flight -= 1
        if task.fit:
            succeeded = not (withdrawn or task.error)
            self._fits.settled(task.fit, task.future, succeeded=succeeded)
        self._release_if_done(task.state)

    def _release_if_done(self, state: JobState) -> None:
        if not state.left and not state.in_flight:
            self._fits.release(state)


def _failure(error: BaseException) -> Failure:
    if isinstance(error, TaskError):
        return Failure(error.summary, error.details)
    if isinstance(error, KilledWorker):
        return Failure(_KILLED, str(error))
    return Failure(f"{type(error).__name__}: {error}", "")
