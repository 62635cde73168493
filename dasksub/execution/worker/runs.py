"""A worker's part in a run: it joins with its first task, and leaves when the run or it ends."""

import pickle
import threading
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from distributed import WorkerPlugin, get_worker
from distributed.utils import sync

from dasksub.compat.dask import count_own_memory
from dasksub.execution.scratch_settings import scratch_of
from dasksub.execution.worker.dataset_copies import DatasetFinder
from dasksub.pipeline.cache import clear_caches
from dasksub.shared import ScratchError
from dasksub.timing import activity

_JOINING = threading.Lock()
_ENDED: set[str] = set()


@dataclass(frozen=True)
class Run:
    """What every task knows of its run."""

    name: str
    offered: dict[str, str]  # the identity of each dataset that the client can send, by location

    def locate(self, location: str) -> str:
        """Where this worker can open the client's dataset, which is fetched if need be."""
        if not (identity := self.offered.get(location)):
            return location
        found = _Location(_join(self.name).datasets.locate(location, identity))
        found.run, found.on_client = self, location
        return found


class _Location(str):
    """A dataset's path on this host. A task that hands it on gives the path on the other's host."""

    run: Run
    on_client: str

    def __reduce__(self) -> tuple[Any, ...]:
        return self.run.locate, (self.on_client,)


def call(pickled_run: bytes, path: str, *arguments: Any) -> Any:
    """Call the task at ``path`` with the `Run` and these arguments, among the run's files."""
    run, task = pickle.loads(pickled_run), resolve_name(path)
    with _join(run.name).scratch.in_use():
        return task(run, *arguments)


async def leave(run: str, dask_worker: Any) -> None:
    """Remove the run's files from this host, and let no late task make new ones."""
    _ENDED.add(run)
    if _plugin_name(run) in dask_worker.plugins:
        await dask_worker.plugin_remove(_plugin_name(run))
    scratch_of(run, dask_worker).close()  # an earlier process of this worker may have made it


def deliver(run: str, request: str, answer: Any, dask_worker: Any) -> None:
    """Hand the client's answer to the task that asked for a part of a dataset."""
    if member := dask_worker.plugins.get(_plugin_name(run)):
        member.datasets.deliver(request, answer)


class _Membership(WorkerPlugin):
    """One worker's hold on one run. As a plugin, it is told when the worker closes."""

    def __init__(self, run: str, worker: Any) -> None:
        self.scratch = scratch_of(run, worker)
        self.datasets = DatasetFinder(run, self.scratch, worker)

    async def setup(self, worker: Any) -> None:  # type: ignore[override]
        worker.metrics["dasksub"] = lambda worker: {"activity": activity()}  # for each heartbeat
        await count_own_memory(worker, True)

    async def teardown(self, worker: Any) -> None:  # type: ignore[override]
        self.datasets.close()
        self.scratch.close(run_ended=False)
        clear_caches()  # a file keeps its space for as long as it is mapped
        if not any(isinstance(one, _Membership) for one in worker.plugins.values()):
            worker.metrics.pop("dasksub", None)
            await count_own_memory(worker, False)


def _join(run: str) -> _Membership:
    worker: Any = get_worker()
    name = _plugin_name(run)

    async def add(member: _Membership) -> None:
        if run not in _ENDED:
            await worker.plugin_add(member, name)

    with _JOINING:
        if name not in worker.plugins:
            member = _Membership(run, worker)
            member.scratch.clear_abandoned()
            sync(worker.loop, add, member)
    if not (member := worker.plugins.get(name)):
        raise ScratchError("The run has ended.")
    return member


def _plugin_name(run: str) -> str:
    return f"dasksub-{run}"
