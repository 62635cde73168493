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


class Farewell:
    """Unpickles as a function that takes a worker out of a run. As text, any Python can read it."""

    def __init__(self, run: str) -> None:
        self._run = run

    def __reduce__(self) -> tuple[Any, ...]:
        leave = "__import__('pkgutil').resolve_name('dasksub.execution.worker.runs:leave')"
        return eval, (f"__import__('functools').partial({leave}, {self._run!r})",)


def enter(python: str, version: str, source: str, *arguments: Any) -> Any:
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
            from dasksub.execution.worker import runs

            if not source or source == provenance.source_digest():
                return runs.call(*arguments)
            fault = "has other code under the same version number"
    except ImportError as error:  # a task's own errors come wrapped
        fault = f"cannot import dasksub ({error})"
    raise ImportError(
        f"{place} {fault}, and this run needs the client's dasksub {version}. "
        f"Install that one for {sys.executable}, and run again with new workers."
    )
