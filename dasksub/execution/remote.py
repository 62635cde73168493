"""Code that travels by value, to a scheduler or worker that may lack dasksub.

Nothing here may refer to another name in this package, or in this module.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any


def by_value(function: Callable[..., Any]) -> Callable[..., Any]:
    """A copy that cannot be found by its name, and so is pickled whole."""
    return FunctionType(function.__code__, {"__builtins__": __builtins__})


def as_expression(function: Callable[..., Any]) -> str:
    """Text that ``eval`` turns into the function. Unlike bytecode, any Python can read it."""
    source = f"from __future__ import annotations\n{inspect.getsource(function)}"
    return f"(lambda names: exec({source!r}, names) or names[{function.__name__!r}])({{}})"


def enter(python: str, version: str, source: str, name: str, *arguments: Any) -> Any:
    """Run one of our tasks, provided that this worker would compute what the client expects."""
    import socket
    import sys

    from distributed import get_worker

    place = f"The worker {get_worker().address} on {socket.gethostname()}"
    if (found := "{}.{}".format(*sys.version_info)) != python:  # it joined since the last survey
        raise ImportError(f"{place} runs Python {found}. Start it with the client's, {python}.")
    try:
        import dasksub

        fault = dasksub.__version__ != version and f"has dasksub {dasksub.__version__}"
        if not fault:
            from dasksub.execution import provenance
            from dasksub.execution.worker import tasks

            if not source or source == provenance.source_digest():
                return getattr(tasks, name)(*arguments)
            fault = "has other code under the same version number"
    except ImportError as error:  # a task's own errors come wrapped
        fault = f"cannot import dasksub ({error})"
    raise ImportError(
        f"{place} {fault}, and this run needs the client's dasksub {version}. "
        f"Install that one for {sys.executable}, and run again with new workers."
    )


def add_survey(dask_scheduler: Any) -> None:
    """Add a request for each worker's `WorkerInfo`. Sending code each time would flood the log."""

    from distributed.metrics import time

    def names(tasks: Any) -> list[str]:
        return [task.key for task in tasks if isinstance(task.key, str)]

    def survey(patience: float) -> list[tuple[Any, ...]]:
        workers, now = dask_scheduler.workers.values(), time()
        silent = {worker for worker in workers if now - worker.last_seen > patience}
        others = set(workers) - silent
        return [
            (
                worker.address,
                str(worker.name),
                worker.nthreads,
                "silent" if worker in silent else worker.status.name,
                len(worker.processing),
                {str(task.key): seconds for task, seconds in worker.executing.items()},
                worker.memory_limit,
                names(worker.processing)
                if worker in silent or worker.status.name == "paused"
                else [],
                names(task for task in worker.has_what if others - task.who_has)
                if worker in silent
                else [],
                now - worker.last_seen,
                bool(worker.nanny),
                worker.versions["host"]["python"],
            )
            for worker in workers
        ]

    dask_scheduler.handlers["dasksub_survey"] = survey


def locate_pages(dask_scheduler: Any) -> tuple[str, str, int]:
    """The scheduler's host, and the address and port that its pages are bound to."""
    import socket

    return socket.gethostname(), dask_scheduler.http_server.address, dask_scheduler.http_server.port


def add_tab(content: str, dask_scheduler: Any) -> bool:
    """Serve ``content`` inside the dashboard, if there is one. This leans on dask's internals."""
    server = dask_scheduler.http_application
    prefixes = [app.prefix for app in server.applications if hasattr(app, "app_paths")]
    if not prefixes:
        return False
    from distributed.dashboard.components.scheduler import env
    from distributed.dashboard.scheduler import template_variables
    from tornado.web import RequestHandler

    variables, prefix = template_variables(dask_scheduler), prefixes[0]
    if "dasksub" in variables["pages"]:
        return True
    frame = env.get_template("simple.html")

    class Page(RequestHandler):
        def get(self) -> None:
            self.write(frame.render(variables, plot_div=content))

    class Runs(RequestHandler):
        def get(self) -> None:
            self.set_header("Content-Type", "application/json")
            runs = dask_scheduler.get_metadata(["dasksub"], default={})
            self.write(f"[{','.join(runs.values())}]")

    server.add_handlers(".*", [(f"{prefix}/dasksub", Page), (f"{prefix}/dasksub.json", Runs)])
    variables["pages"].insert(1, "dasksub")
    return True
