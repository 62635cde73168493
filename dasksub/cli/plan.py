"""`dasksub plan`."""

import uuid
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

import click

from dasksub.phrases import counted, printable_lines

if TYPE_CHECKING:
    from dasksub.sweep.plan import Plan

_MOST_REASONS = 20


@click.command("plan")
@click.argument("sweep")
@click.option("--estimate", is_flag=True, help="Time a few samples; predict time and memory.")
@click.option("--workers", type=click.IntRange(min=1), help="To estimate for [as fit memory].")
def command(sweep: str, estimate: bool, workers: int | None) -> None:
    """List what is stored, pending or impossible in SWEEP."""
    from dasksub import api

    plan = api.plan(sweep)
    _print_work(plan)
    _print_reasons(plan)
    if estimate and plan.jobs:
        _print_estimate(plan, workers)


def _print_work(plan: "Plan") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    groups = defaultdict(list)
    for state in plan.states:
        dataset = plan.manifest.datasets[state.entry.dataset]
        name = dataset.name + " (re-creation)" * dataset.recreation
        groups[name, state.config.columns["method"]].append(state)
    names = [Column(name, overflow="fold") for name in ("dataset", "method")]
    amounts = ["evaluations", "skipped", "samples stored", "samples pending"]
    table = Table(*names, *(Column(name, justify="right") for name in amounts), box=box.SIMPLE_HEAD)
    for labels, own in groups.items():
        skipped = sum(one.status == "skipped" for one in own)
        counts = (len(own), skipped, *plan.whole_workload(own))
        table.add_row(*map(printable_lines, labels), *(f"{count:,}" for count in counts))
    Console(markup=False, emoji=False, highlight=False).print(table)

    statuses = plan.statuses
    stopped = f", {statuses['stopped']:,} stopped early" if statuses["stopped"] else ""
    click.echo(
        f"{len(plan.states):,} evaluations: {statuses['complete']:,} complete, "
        f"{statuses['partial']:,} pending, {statuses['skipped']:,} skipped{stopped}."
    )
    test, validation = plan.workload("test").pending, plan.workload("validation").pending
    tuning = f" and {validation:,} validation samples" if validation else ""
    if (most := plan.most_validation) > validation:
        tuning = (
            f" and about {validation:,} validation samples "
            f"(halving; more where settings tie, up to {most:,})"
        )
    click.echo(
        f"To compute: {test:,} test samples{tuning}." if plan.jobs else "Nothing to compute."
    )


def _print_reasons(plan: "Plan") -> None:
    from dasksub.sweep.changes import reasons_to_recompute

    skips = Counter(entry.skipped for entry in plan.manifest.entries if entry.skipped)
    for heading, reasons in ("Computed again", reasons_to_recompute(plan)), ("Skipped", skips):
        for reason, count in reasons.most_common(_MOST_REASONS):
            click.echo(f"{heading} ({count:,}): {printable_lines(reason)}")
        if len(reasons) > _MOST_REASONS:
            click.echo(f"... and {len(reasons) - _MOST_REASONS:,} more reasons.")


def _print_estimate(plan: "Plan", workers: int | None) -> None:
    from dask.utils import format_bytes, format_time

    from dasksub.execution.clusters.sizing import remote_host, this_machine
    from dasksub.execution.scratch_settings import scratch_of
    from dasksub.sweep.estimate import estimate
    from dasksub.sweep.footprint import footprint

    click.echo("Timing a few samples...", err=True)
    here = this_machine()
    workers = workers or here.most_workers(footprint(plan))
    found = estimate(plan, workers, lambda: scratch_of(uuid.uuid4().hex))
    names = {dataset.fingerprint: dataset.name for dataset in plan.manifest.datasets}
    for (fingerprint, method), seconds in found.work.items():
        label = printable_lines(f"{names[fingerprint]}, {method}")
        click.echo(f"  {label}: {format_time(seconds)} of one core")
    for method, cause in found.failures.items():
        click.echo(printable_lines(f"  {method} failed when timed: {cause}"))
    need, count = found.memory, counted(workers, "worker")
    kept, there = need.kept_by(workers), remote_host(workers, here.memory)
    click.echo(
        f"Estimate: {format_time(found.seconds)} of wall time on {count}, with "
        f"{format_bytes(here.worker_bytes(need))} of memory per worker, shared files aside.\n"
        f"Memory: about {format_bytes(here.total(need, workers) + kept)} here, where "
        f"{here.memory.source} {format_bytes(here.memory.limit)}; or "
        f"{format_bytes(there.total(need, workers) + kept)} on each other host with {count}.\n"
        f"Of that, {format_bytes(need.shared_by(workers) + kept)} is files in the scratch folder"
        + (f", and the system may drop {format_bytes(kept)} of those." if kept else ".")
    )
