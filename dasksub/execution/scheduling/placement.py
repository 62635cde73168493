"""A scheduler plugin that keeps a preferred worker from becoming a required one."""

from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any

from distributed import Client, SchedulerPlugin

from dasksub.execution.clusters.worker_monitor import in_background


@contextmanager
def loose_placement(client: Client, run: str) -> Iterator[None]:
    """For the tasks whose keys end in ``run``.

    dask parks a task while no worker runs, and then wakes it only for the worker that it names,
    even with ``allow_other_workers``. If that one is dead, the task would wait for ever.
    """

    # Defined here so that it is pickled by value: the scheduler may lack this package.
    class Unpin(SchedulerPlugin):
        name = f"dasksub-placement-{run}"

        def start(self, scheduler: Any) -> None:  # type: ignore[override]
            self.tasks = scheduler.tasks

        def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
            if finish == "no-worker" and str(key).endswith(run):
                self.tasks[key].worker_restrictions = None

    client.register_plugin(Unpin())
    try:
        yield
    finally:
        if client.status == "running":  # even so, the scheduler may be out of reach
            wait([in_background(client, client.unregister_scheduler_plugin, Unpin.name)], timeout=1)
