"""One run on one cluster, from the first plan to the last stored block."""

import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Self

from dasksub.execution import interrupts
from dasksub.execution.clusters.connection import Connection
from dasksub.execution.clusters.worker_monitor import WorkerMonitor, check_scheduler
from dasksub.execution.diagnostics.dashboard import Dashboard
from dasksub.execution.diagnostics.notices import FIRST_COMPILE, task_notices
from dasksub.execution.diagnostics.pacing import Pace
from dasksub.execution.diagnostics.progress import Progress, ProgressTracker, State
from dasksub.execution.diagnostics.terminal import Terminal
from dasksub.execution.provenance import provenance
from dasksub.execution.scheduling.dispatcher import Dispatcher
from dasksub.phrases import listed
from dasksub.store.writer import StoreWriter
from dasksub.sweep.plan import Plan
from dasksub.timing import COMPILING

_REPORT_SECONDS = 0.5
_PATIENCE_SECONDS = 2.0
_SILENT_SECONDS, _STARTING_SECONDS = 8.0, 120.0  # after which the page doubts that the run goes on


def execute(
    plan: Plan, writer: StoreWriter, connection: Connection, *, fail_fast: bool, progress: bool
) -> int:
    """Store what the plan lacks, and return how many test samples that was."""
    if connection.kind != "local":
        with interrupts.interruptible():
            check_scheduler(connection.client)
    writer.begin_run(provenance(connection.kind))
    with _Reporter(plan, writer, connection, progress) as reporter:
        connection.start_workers()
        with (
            closing(WorkerMonitor(connection.client)) as monitor,
            closing(Dispatcher(connection, monitor, writer, fail_fast=fail_fast)) as dispatcher,
        ):
            tick = partial(reporter.tick, monitor, dispatcher)
            tick()
            dispatcher.run(plan, tick)
    return dispatcher.computed["test"]


class _Reporter:
    """Between blocks, follows the workers and tells the terminal and the dashboard."""

    def __init__(
        self, plan: Plan, writer: StoreWriter, connection: Connection, speaks: bool
    ) -> None:
        self._plan, self._connection = plan, connection
        self._tracker = ProgressTracker(plan.manifest)
        self._dashboard = Dashboard(connection, writer.folder, announced=speaks)
        self._terminal = Terminal() if speaks else None
        self._start: float | None = None
        self._pace, self._workers, self._has_compiled = Pace(_REPORT_SECONDS), 0, False

    def __enter__(self) -> Self:
        progress = self._tracker.measure(self._plan, 0, 0)
        self._dashboard.update(replace(progress, state="starting"), self._plan, _STARTING_SECONDS)
        self._say(self._dashboard.directions() if self._terminal else [])
        return self

    def tick(self, monitor: WorkerMonitor, dispatcher: Dispatcher) -> None:
        interrupts.check()
        monitor.refresh()
        self._connection.adapt(monitor)
        if not self._has_compiled and any(one.activity == COMPILING for one in monitor.workers):
            self._has_compiled = True
            self._say([FIRST_COMPILE])
        self._say([])
        if self._pace.is_due:
            self._start, self._workers = self._start or time.monotonic(), len(monitor.threads)
            with self._pace.timing():
                plan, progress = self._measure()
                left, slots = dispatcher.work_left(), sum(monitor.threads.values())
            activities, slow = task_notices(dispatcher.tasks, self._tracker)
            progress = replace(
                progress,
                seconds_left=left.on(slots) if slots and left.total else None,
                is_lower_bound=not left.is_whole,
                notice=" ".join([*self._worker_notices(monitor), *slow]),
                activities=activities,
            )
            self._tell(plan, progress, patience=_SILENT_SECONDS + 2 * self._pace.pause)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            plan, progress = self._measure()
            state, notice = _ending(plan, error)
            self._tell(plan, replace(progress, state=state, notice=notice), patience=0)
        finally:
            if self._terminal:
                self._terminal.close()

    def _measure(self) -> tuple[Plan, Progress]:
        plan, seconds = self._plan.updated(), time.monotonic() - self._start if self._start else 0
        return plan, self._tracker.measure(plan, seconds, self._workers)

    def _tell(self, plan: Plan, progress: Progress, patience: float) -> None:
        self._dashboard.update(progress, plan, patience)
        if self._terminal and self._start:
            self._terminal(progress)

    def _say(self, lines: list[str]) -> None:
        """Print these, and whatever the cluster has to say."""
        messages = self._connection.messages
        for line in [*lines, *(messages.popleft() for _ in range(len(messages)))]:
            if self._terminal:
                self._terminal.say(line)

    def _worker_notices(self, monitor: WorkerMonitor) -> list[str]:
        if monitor.seconds_without_workers > _PATIENCE_SECONDS:
            return [self._connection.waiting]
        notices = []
        if stalled := sorted(monitor.stalled):
            notices.append(f"Paused for lack of memory, and left out: {listed(stalled, 3)}.")
        if silent := sorted(one.address for one in monitor.workers if one.is_silent):
            notices.append(f"Not answering, and left out: {listed(silent, 3)}.")
        return notices


def _ending(plan: Plan, error: BaseException | None) -> tuple[State, str]:
    """How the run has ended, and why if that was too soon."""
    if isinstance(error, KeyboardInterrupt):
        return "interrupted", ""
    if error:
        return "stopped", str(error) or type(error).__name__
    if plan.jobs:
        return "stopped", "It stopped at the first failure, as asked."
    return "finished with failures" if plan.statuses["failed"] else "finished", ""
