"""One run on one cluster, from the first plan to the last stored block."""

import time
from contextlib import closing

from dasksub.execution import interrupts
from dasksub.execution.connection import Connection
from dasksub.execution.dashboard import Dashboard
from dasksub.execution.dispatch import Dispatcher
from dasksub.execution.placement import loose_placement
from dasksub.execution.progress import Listener, Tracker
from dasksub.execution.provenance import provenance
from dasksub.execution.roster import Roster
from dasksub.execution.slow_tasks import SlowTask
from dasksub.execution.terminal import Terminal, clock
from dasksub.execution.versions import check_scheduler
from dasksub.phrases import listed
from dasksub.store.writer import Writer
from dasksub.sweep.plan import Job, Plan

_REPORT_SECONDS = 0.5
_WATCHING_SHARE = 0.05  # of the client's time, at most
_PATIENCE_SECONDS = 2.0
_MOST_SLOW = 3  # methods that are named


def execute(
    plan: Plan, writer: Writer, connection: Connection, *, fail_fast: bool, progress: bool
) -> int:
    """Store what the plan lacks, and return how many test samples that was."""
    if connection.kind != "local":
        with interrupts.welcome():
            check_scheduler(connection.client)
    writer.begin_run(provenance(connection.kind))
    with (
        closing(_Watch(plan, writer, connection, progress)) as watch,
        closing(
            Dispatcher(connection, watch.roster, writer, watch.tick, fail_fast=fail_fast)
        ) as dispatcher,
        loose_placement(connection.client, dispatcher.run_id),
    ):
        watch.tick([])
        expansion, jobs = plan.expansion, plan.jobs

        def replan() -> list[Job]:
            return Plan(expansion, writer.ledger).jobs

        # A second round sends the settings that validation chose to the test rows.
        while jobs and not dispatcher.stopped:
            dispatcher.run(jobs, replan)
            jobs = replan()
    return dispatcher.computed["test"]


class _Watch:
    """Everything that happens between blocks."""

    def __init__(self, plan: Plan, writer: Writer, connection: Connection, speaks: bool) -> None:
        self._expansion, self._ledger, self._connection = plan.expansion, writer.ledger, connection
        self._tracker = Tracker(plan.manifest)
        dashboard = Dashboard(connection, writer.folder)
        self._listeners: list[Listener] = [dashboard]
        self._terminal = Terminal()
        if speaks:
            self._listeners.append(self._terminal)
            for line in dashboard.directions():
                self._terminal.say(line)
        self._slow: list[SlowTask] = []
        connection.staff()
        self.roster = Roster(connection.client)
        self._start = self._due = time.monotonic()

    def tick(self, slow: list[SlowTask]) -> None:
        self._slow = slow
        interrupts.check()
        self.roster.refresh()
        self._connection.tend(self.roster)
        if (now := time.monotonic()) >= self._due:
            self._report(ended=False)
            self._due = now + max(_REPORT_SECONDS, (time.monotonic() - now) / _WATCHING_SHARE)

    def close(self) -> None:
        with closing(self._terminal):
            self._report(ended=True)

    def _report(self, *, ended: bool) -> None:
        plan, seconds = Plan(self._expansion, self._ledger), time.monotonic() - self._start
        workers = len(self.roster.threads)
        progress = self._tracker.measure(
            plan, seconds, workers, "" if ended else self._notice(), ended
        )
        for listener in self._listeners:
            listener(progress)

    def _notice(self) -> str:
        if self.roster.deserted_seconds > _PATIENCE_SECONDS:
            return self._connection.waiting
        notices = []
        if stalled := sorted(self.roster.stalled):
            notices.append(f"Paused for lack of memory, and left out: {listed(stalled, 3)}.")
        if silent := sorted(one.address for one in self.roster.members if one.is_silent):
            notices.append(f"Not answering, and left out: {listed(silent, 3)}.")
        oldest = {task.flight.work.job.method.title: task for task in reversed(self._slow)}
        for _, task in sorted(oldest.items())[:_MOST_SLOW]:
            name, age = self._tracker.label(task.flight.work.job.keys[0]), clock(task.seconds)
            notices.append(f"Slow: a {task.flight.kind} of {name} has run for {age}.")
        return " ".join(notices)
