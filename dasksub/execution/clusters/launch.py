"""From a target to a connection. Each kind imports its own libraries, and only when chosen."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from dasksub.errors import InputError
from dasksub.execution import interrupts
from dasksub.execution.clusters.fork_server import worker_source
from dasksub.execution.clusters.open_files import raise_limit
from dasksub.execution.clusters.profiles import (
    BatchProfile,
    ExistingScheduler,
    LocalProfile,
    SSHProfile,
    Target,
)
from dasksub.sweep.footprint import Footprint

if TYPE_CHECKING:
    from dasksub.execution.clusters.connection import Connection


@contextmanager
def connect(target: Target, need: Footprint | None = None) -> Iterator["Connection"]:
    """Start or join the target's cluster, and end what was started. A user's client stays.

    Where the number of workers is open, there are as many as have memory for the ``need``.
    """
    need = need or Footprint()
    with ExitStack() as stack:
        if isinstance(target, LocalProfile | BatchProfile):  # whose scheduler is in this process
            raise_limit()
        # Before all else, so that the workers' imports overlap with ours.
        start_method = (
            stack.enter_context(worker_source()) if isinstance(target, LocalProfile) else ""
        )
        from dasksub.execution.clusters.connection import Connection, quiet

        interrupts.check()
        if isinstance(target, LocalProfile):
            from dasksub.execution.clusters.local import launch_local

            started = launch_local(target, need, start_method)
        elif isinstance(target, BatchProfile):
            _require("dask_jobqueue", "jobqueue", target)
            from dasksub.execution.clusters.batch import launch_batch

            started = launch_batch(target, need)
        elif isinstance(target, SSHProfile):
            _require("asyncssh", "ssh", target)
            from dasksub.execution.clusters.ssh import launch_ssh

            started = launch_ssh(target, need)
        elif isinstance(target, ExistingScheduler):
            from dasksub.execution.clusters.existing import join

            started = join(target)
        else:
            if getattr(target, "status", None) != "running" or target.asynchronous:
                raise InputError("client must be an open, synchronous distributed.Client.")
            yield Connection(target, "client")
            return
        with quiet(), started as connection:
            yield connection


def _require(module: str, extra: str, profile: BatchProfile | SSHProfile) -> None:
    if not find_spec(module):
        raise InputError(
            f'{profile.label}: kind = "{profile.kind}" needs a further package: '
            f'pip install ".[{extra}]", in the folder of the dasksub source.'
        )
