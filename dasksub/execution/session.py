"""One run on one cluster, from the first plan to the last stored block."""

import time
from collections.abc import Sequence
from contextlib import closing

from distributed import Client

from dasksub.execution.dispatch import Dispatcher
from dasksub.execution.progress import Listener, Progress
from dasksub.execution.provenance import provenance
from dasksub.store.writer import Writer
from dasksub.sweep.plan import Plan


def execute(
    plan: Plan, writer: Writer, client: Client, listeners: Sequence[Listener], *, fail_fast: bool
) -> int:
    """Store what the plan lacks, and return how many test samples that was."""
    start, due = time.monotonic(), 0.0

    def report(*, now: bool = False) -> None:
        nonlocal due
        began = time.monotonic()
        if not listeners or (began < due and not now):
            return
        current = Plan(plan.expansion, writer.ledger)
        stored, pending = map(sum, zip(*map(current.workload, ("validation", "test")), strict=True))
        computed, workers = dispatcher.computed.total(), len(dispatcher.roster.threads())
        progress = Progress(
            current,
            stored,
            stored + pending,
            computed,
            began - start,
            workers,
            client.dashboard_link,
        )
        for listener in listeners:
            listener(progress)
        due = began + max(0.5, 20 * (time.monotonic() - began))  # watching costs 5% at most

    writer.begin_run(provenance(type(client.cluster).__name__ if client.cluster else "scheduler"))
    with closing(Dispatcher(client, writer, report, fail_fast=fail_fast)) as dispatcher:
        report()
        # A second round sends the settings that validation chose to the test rows.
        while plan.jobs and not dispatcher.stopped:
            dispatcher.run(plan.jobs)
            plan = Plan(plan.expansion, writer.ledger)
        report(now=True)
    return dispatcher.computed["test"]
