"""One run on one cluster, from the first plan to the last stored block."""

import time
from contextlib import closing

from dasksub.execution import interrupts
from dasksub.execution.clusters.connection import Connection
from dasksub.execution.clusters.worker_monitor import WorkerMonitor, check_scheduler
from dasksub.execution.diagnostics.dashboard import Dashboard
from dasksub.execution.diagnostics.progress import Listener, ProgressTracker
from dasksub.execution.diagnostics.terminal import Terminal, clock
from dasksub.execution.provenance import provenance
from dasksub.execution.scheduling.dispatcher import Dispatcher
from dasksub.execution.scheduling.submission import SubmittedTask
from dasksub.phrases import listed
from dasksub.store.writer import StoreWriter
from dasksub.sweep.plan import Plan

_REPORT_SECONDS = 0.5
_WATCHING_SHARE = 0.05  # of the client's time, at most
_PATIENCE_SECONDS = 2.0
_MOST_SLOW = 3  # methods that are named


def execute(
    plan: Plan, writer: StoreWriter, connection: Connection, *, fail_fast: bool, progress: bool
) -> int:
    """Store what the plan lacks, and return how many test samples that was."""
    if connection.kind != "local":
        with interrupts.interruptible():
            check_scheduler(connection.client)
    writer.begin_run(provenance(connection.kind))
    with (
        closing(_Reporter(plan, writer, connection, progress)) as reporter,
        closing(
            Dispatcher(connection, reporter.monitor, writer, fail_fast=fail_fast)
        ) as dispatcher,
    ):
        reporter.tick([])
        dispatcher.run(plan, reporter.tick)
    return dispatcher.computed["test"]


class _Reporter:
    """Between blocks, follows the workers and tells the terminal and the dashboard."""

    def __init__(
        self, plan: Plan, writer: StoreWriter, connection: Connection, speaks: bool
    ) -> None:
        self._plan, self._connection = plan, connection
        self._tracker = ProgressTracker(plan.manifest)
        dashboard = Dashboard(connection, writer.folder)
        self._listeners: list[Listener] = [dashboard]
        self._terminal, self._speaks = Terminal(), speaks
        if speaks:
            self._listeners.append(self._terminal)
            for line in dashboard.directions():
                self._terminal.say(line)
        self._slow: list[SubmittedTask] = []
        self._pass_on_messages()
        connection.start_workers()
        self.monitor = WorkerMonitor(connection.client)
        self._start = self._due = time.monotonic()

    def tick(self, slow: list[SubmittedTask]) -> None:
        self._slow = slow
        interrupts.check()
        self.monitor.refresh()
        self._connection.adapt(self.monitor)
        self._pass_on_messages()
        if (now := time.monotonic()) >= self._due:
            self._report(ended=False)
            self._due = now + max(_REPORT_SECONDS, (time.monotonic() - now) / _WATCHING_SHARE)

    def close(self) -> None:
        with closing(self.monitor), closing(self._terminal):
            self._report(ended=True)

    def _pass_on_messages(self) -> None:
        while self._connection.messages:
            message = self._connection.messages.popleft()
            if self._speaks:
                self._terminal.say(message)

    def _report(self, *, ended: bool) -> None:
        seconds, workers = time.monotonic() - self._start, len(self.monitor.threads)
        notice = "" if ended else self._notice()
        progress = self._tracker.measure(self._plan.updated(), seconds, workers, notice, ended)
        for listener in self._listeners:
            listener(progress)

    def _notice(self) -> str:
        if self.monitor.seconds_without_workers > _PATIENCE_SECONDS:
            return self._connection.waiting
        notices = []
        if stalled := sorted(self.monitor.stalled):
            notices.append(f"Paused for lack of memory, and left out: {listed(stalled, 3)}.")
        if silent := sorted(one.address for one in self.monitor.workers if one.is_silent):
            notices.append(f"Not answering, and left out: {listed(silent, 3)}.")
        by_age = sorted(self._slow, key=lambda task: task.seconds)
        oldest = {task.method.title: task for task in by_age}
        for _, task in sorted(oldest.items())[:_MOST_SLOW]:
            name = self._tracker.label(task.state.job.keys[0])
            notices.append(f"Slow: a {task.kind} of {name} has run for {clock(task.seconds)}.")
        return " ".join(notices)
