"""Private parts of dask's scheduler, workers and dashboard.

The functions that take ``dask_scheduler`` travel by value, to a scheduler that may lack dasksub,
so they refer to no other name in this module. The same holds for the plugins.
"""

from __future__ import annotations

import asyncio
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from ssl import SSLContext
from typing import Any

from distributed import Scheduler, SchedulerPlugin
from distributed.node import ServerNode

from dasksub.memory import own_memory


def add_survey(name: str, client_id: str, dask_scheduler: Any) -> None:
    """Add a request for each worker's `WorkerInfo`. Sending code each time would flood the log.

    The public ``identity`` serves if this fails, but does not tell which tasks run or wait.
    The request goes with `remove_survey`, or else with the client.
    """
    from distributed import SchedulerPlugin
    from distributed.metrics import time

    def keys(tasks: Any) -> list[str]:
        return [task.key for task in tasks if isinstance(task.key, str)]

    def describe(worker: Any, answering: set[Any]) -> dict[str, Any]:
        status = worker.status.name if worker in answering else "silent"
        withheld = (task for task in worker.has_what if answering - task.who_has)
        return {
            "address": worker.address,
            "name": str(worker.name),
            "threads": worker.nthreads,
            "status": status,
            "memory_limit": worker.memory_limit,
            "assigned": len(worker.processing),
            "executing": {str(task.key): seconds for task, seconds in worker.executing.items()},
            "held_up": keys(worker.processing) if status in ("silent", "paused") else [],
            "withheld": keys(withheld) if status == "silent" else [],
            "silent_seconds": time() - worker.last_seen,
            "activity": worker.metrics.get("dasksub", {}).get("activity", ""),
            "has_nanny": bool(worker.nanny),
            "python": worker.versions["host"]["python"],
        }

    def survey(patience: float) -> list[dict[str, Any]]:
        workers = dask_scheduler.workers.values()
        answering = {worker for worker in workers if time() - worker.last_seen <= patience}
        return [describe(worker, answering) for worker in workers]

    class Removal(SchedulerPlugin):
        def remove_client(self, scheduler: Any, client: str) -> None:
            if client == client_id:
                self.remove()

        def remove(self) -> None:
            dask_scheduler.handlers.pop(name)
            dask_scheduler.remove_plugin(name)

    dask_scheduler.handlers[name] = survey
    dask_scheduler.add_plugin(Removal(), name=name)


def remove_survey(name: str, dask_scheduler: Any) -> None:
    if plugin := dask_scheduler.plugins.get(name):
        plugin.remove()


def locate_pages(dask_scheduler: Any) -> tuple[str, str, int, str] | None:
    """The scheduler's host, and its dashboard's address, port and token. None if it has none."""
    import socket

    if not any(hasattr(app, "app_paths") for app in dask_scheduler.http_application.applications):
        return None
    server, token = dask_scheduler.http_server, getattr(dask_scheduler, "dasksub_token", "")
    return socket.gethostname(), server.address, server.port, token


def add_tab(
    content: str, make_relay: Callable[..., Any], request: str, client_id: str, dask_scheduler: Any
) -> bool:
    """Serve ``content`` and the relay's routes inside the dashboard, if there is one.

    The tab stays. The ``request`` by which a run reports goes with its last report, or its client.
    """
    server = dask_scheduler.http_application
    prefixes = [app.prefix for app in server.applications if hasattr(app, "app_paths")]
    if not prefixes:
        return False
    from distributed import SchedulerPlugin
    from distributed.dashboard.components.scheduler import env
    from distributed.dashboard.scheduler import template_variables
    from tornado.web import RequestHandler

    variables, frame = template_variables(dask_scheduler), env.get_template("simple.html")

    class Page(RequestHandler):
        def get(self) -> None:
            self.write(frame.render(variables, plot_div=content))

    class Reports(SchedulerPlugin):
        async def take(self, is_last: bool, **report: str) -> Any:
            if is_last:
                self.remove_client(dask_scheduler, client_id)
            return await dask_scheduler.dasksub_relay(**report, sender=client_id, is_last=is_last)

        def remove_client(self, scheduler: Any, client: str) -> None:
            if client == client_id and scheduler.handlers.pop(request, None):
                scheduler.remove_plugin(request)

    if "dasksub" not in variables["pages"]:
        dask_scheduler.dasksub_relay, routes = make_relay(lambda one: one in dask_scheduler.clients)
        routes = {"dasksub": Page} | routes
        server.add_handlers(".*", [(f"{prefixes[0]}/{path}", one) for path, one in routes.items()])
        variables["pages"].insert(1, "dasksub")
    if not hasattr(dask_scheduler, "dasksub_relay"):  # the tab is an older dasksub's
        return False
    dask_scheduler.add_plugin(reports := Reports(), name=request)
    dask_scheduler.handlers[request] = reports.take
    return True


def guard_pages(preload: str, guard: Callable[[Any], Any]) -> None:
    """From now on, close the pages of servers that name this preload.

    A scheduler's routes go behind ``guard(routes)``, which has a ``token``; a worker serves none.
    """
    start_open_server = ServerNode.start_http_server

    def start_http_server(self: Any, *args: Any, **kwargs: Any) -> None:
        start_open_server(self, *args, **kwargs)  # it answers nobody until the event loop goes on
        if all(one.name != preload for one in getattr(self, "preloads", ())):
            return
        if isinstance(self, Scheduler):
            self.http_server.request_callback = guarded = guard(self.http_application)
            vars(self)["dasksub_token"] = guarded.token
        else:
            self.services.pop("dashboard").stop()

    ServerNode.start_http_server = start_http_server  # type: ignore[method-assign]


def unpinning_plugin(run: str) -> SchedulerPlugin:
    """A plugin that frees a parked task from its preferred worker, if its key ends in ``run``.

    dask parks a task while no worker runs, and then wakes it only for the worker that it names,
    even with ``allow_other_workers``. If that one is dead, the task would wait for ever.
    """

    class Unpin(SchedulerPlugin):  # defined here so that it is pickled by value
        def start(self, scheduler: Any) -> None:  # type: ignore[override]
            self.tasks = scheduler.tasks

        def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
            if finish == "no-worker" and str(key).endswith(run):
                self.tasks[key].worker_restrictions = None

    return Unpin()


def farewell_plugin(names: list[str], client_id: str, farewell: bytes) -> SchedulerPlugin:
    """A plugin that has every worker run the pickled ``farewell`` if this client is killed.

    It then removes the plugins in ``names``, of which it is one.
    """

    class Farewell(SchedulerPlugin):
        def remove_client(self, scheduler: Any, client: str) -> None:
            if client == client_id:
                for name in set(names) & set(scheduler.plugins):
                    scheduler.remove_plugin(name)
                order = {"op": "run", "function": farewell}
                scheduler.loop.add_callback(scheduler.broadcast, msg=order, on_error="ignore")

    return Farewell()


async def count_own_memory(worker: Any, is_on: bool) -> None:
    """Have a worker and its nanny leave mapped files out of its memory, or count them again.

    dask counts the resident size, and so a host's one copy of a file against each worker's limit.
    """
    with suppress(AttributeError, TypeError, OSError):  # TimeoutError too
        vars(worker.monitor).pop("get_process_memory", None)
        if is_on:
            worker.monitor.get_process_memory = lambda: own_memory(os.getpid())
        if worker.nanny and worker.memory_manager.memory_limit:
            order = {"function": pickle.dumps(_nanny_counts_own), "args": pickle.dumps((is_on,))}
            await asyncio.wait_for(worker.rpc(worker.nanny).run(**order), 5)


def _nanny_counts_own(is_on: bool, dask_worker: Any) -> None:
    nanny, manager = dask_worker, dask_worker.memory_manager

    def monitor() -> None:
        limit = manager.memory_limit * manager.memory_terminate_fraction
        if not is_on or (nanny.pid and own_memory(nanny.pid) > limit):
            manager.memory_monitor(nanny)

    if watch := nanny.periodic_callbacks.get("memory_monitor"):
        watch.callback = monitor


async def gather_apart(client: Any, key: Any) -> Any:
    """One result, or None if it is lost. ``Client.gather`` joins requests, which wait as one."""
    return (await client.scheduler.gather(keys=[key])).get("data", {}).get(key)


def tls_contexts(server: Any) -> Iterator[SSLContext | None]:
    """Those that a scheduler, nanny or worker has built, for its connections and its listeners."""
    yield server.connection_args["ssl_context"]
    yield from (listener.server_args.get("ssl_options") for listener in server.listeners)
