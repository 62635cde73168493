"""Sending a job's next fit or block to a worker."""

import operator
import pickle
import time
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from dask.task_spec import Task
from distributed import Future

from dasksub import __version__
from dasksub.arrays import IntArray
from dasksub.compat.dask import farewell_plugin, unpinning_plugin
from dasksub.data.dataset import Dataset
from dasksub.execution.clusters.connection import Connection
from dasksub.execution.clusters.worker_monitor import PYTHON, in_background
from dasksub.execution.provenance import source_digest
from dasksub.execution.remote import Farewell, as_expression, enter
from dasksub.execution.scheduling.dataset_sender import DatasetSender
from dasksub.execution.scheduling.job_state import FitTask, JobState
from dasksub.execution.worker import timeouts
from dasksub.execution.worker.runs import Run
from dasksub.execution.worker.tasks import BlockResults, fit_stage, score_block
from dasksub.stages.methods import Method

# Only the worker evaluates this: the scheduler needs no dasksub, and a worker without it is named.
_ENTER = Task(None, eval, as_expression(enter))
_PARTING_SECONDS = 3


@dataclass(eq=False)
class SubmittedTask:
    """A fit or block on the cluster, and what is known of it so far."""

    state: JobState
    worker: str | None  # the one that was asked for
    future: Future
    needs: list[Any]  # the keys of the fits that come with it
    fit: FitTask | None = None
    positions: IntArray = field(default_factory=lambda: np.empty(0, int))
    weight: int = 1  # the places in its worker's queue that it takes
    sent: float = field(default_factory=time.monotonic)
    seconds: float = 0.0  # that it has been running
    busy: float = 0.0  # seconds of its worker's time, by the client's clock and without compiling
    activity: str = ""  # its worker's, from `timing.activity`
    set_up_until: float = 0.0  # its age when its worker was last seen setting up
    compiled_until: float = 0.0  # likewise, compiling
    is_preview: bool = False
    outcome: BlockResults | None = None
    error: BaseException | None = None

    @property
    def key(self) -> Any:
        return self.future.key

    @property
    def method(self) -> Method:
        return self.state.job.method

    @property
    def title(self) -> str:
        return self.state.title

    @property
    def evaluation(self) -> str:
        """The key of its first."""
        return self.state.job.keys[0]

    @property
    def kind(self) -> str:
        return "fit" if self.fit else "block"

    @property
    def is_overdue(self) -> bool:
        return self.seconds > timeouts.OVERDUE_SECONDS[self.kind]


class Submitter:
    """Submits one run's tasks. Each prefers a worker, and goes to another if that one is lost."""

    def __init__(self, connection: Connection, datasets: Iterable[Dataset]) -> None:
        self._client, self._run = connection.client, connection.run[:8]
        self._sender = DatasetSender(connection, datasets)
        # Local workers have the very modules that we do, and their files go with them.
        is_local = connection.kind == "local"
        run = pickle.dumps(Run(connection.run, self._sender.offered))
        self._common = PYTHON, __version__, "" if is_local else source_digest(), run
        self._farewell = None if is_local else Farewell(connection.run)
        self._plugins = {f"dasksub-placement-{self._run}": unpinning_plugin(self._run)}
        if self._farewell:
            name, farewell = f"dasksub-farewell-{self._run}", pickle.dumps(self._farewell)
            self._plugins[name] = farewell_plugin([*self._plugins, name], self._client.id, farewell)
        for name, plugin in self._plugins.items():
            self._client.register_plugin(plugin, name=name)

    def close(self) -> None:
        """Take our plugins from the scheduler, and the run's files from the hosts."""
        client = self._client
        self._sender.close()
        if client.status == "running":  # even so, the scheduler may be out of reach
            calls = [partial(client.unregister_scheduler_plugin, name) for name in self._plugins]
            if self._farewell:
                calls.append(partial(client.run, self._farewell, on_error="ignore"))
            wait([in_background(client, call) for call in calls], _PARTING_SECONDS)

    def fit(
        self, state: JobState, fit: FitTask, needs: list[Future], worker: str | None
    ) -> SubmittedTask:
        stage = state.job.method if fit.step is None else state.job.spec.steps[fit.step]
        given = state.payload, fit.step, *needs
        future = self.submit(f"fit_{stage.title}", worker, fit_stage, *given)
        return SubmittedTask(state, worker, future, [need.key for need in needs], fit)

    def block(
        self, state: JobState, size: int, needs: list[Future], worker: str | None
    ) -> SubmittedTask:
        positions = state.take(size)
        given = state.payload, pickle.dumps(positions), *needs
        future = self.submit(state.job.method.title, worker, score_block, *given)
        return SubmittedTask(state, worker, future, [need.key for need in needs], None, positions)

    def submit(self, name: str, worker: str | None, task: Callable[..., Any], *given: Any) -> Any:
        """Submit ``task(run, *given)``. Give plain values, as the scheduler may lack dasksub."""
        # The dashboard draws a bar for each prefix, and cuts a prefix at a hyphen.
        prefix = "".join(c if c.isalnum() else "_" for c in name.rpartition(":")[2])
        place: Any = {"workers": [worker], "allow_other_workers": True} if worker else {}
        key = f"{prefix}-{uuid.uuid4().hex[8:]}{self._run}"
        call = _ENTER, *self._common, f"{task.__module__}:{task.__name__}", *given
        return self._client.submit(operator.call, *call, key=key, **place)
