"""Labelling a stream of samples, in order and in bounded memory, on a cluster."""

import pickle
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from typing import NamedTuple

import cloudpickle
from distributed import Future, KilledWorker

from dasksub.arrays import Array
from dasksub.errors import MEMORY_ADVICE, ClusterError, InputError
from dasksub.execution import interrupts
from dasksub.execution.clusters.connection import Connection
from dasksub.execution.clusters.worker_monitor import WorkerMonitor, check_scheduler
from dasksub.execution.scheduling.submission import Submitter
from dasksub.execution.worker.labelling import hold_model, label_block
from dasksub.execution.worker.tasks import TaskError
from dasksub.pipeline.streaming import Labelled, SampleStream
from dasksub.pipeline.trained import TrainedModel
from dasksub.stages.user_code import pickling

_DEPTH = 3  # blocks in flight for each worker thread
_TICK_SECONDS = 0.25
_PATIENCE_SECONDS = 2.0


class _Block(NamedTuple):
    future: Future
    worker: str | None


def label_on_cluster(
    model: TrainedModel, samples: SampleStream, connection: Connection, say: Callable[[str], None]
) -> Iterator[Labelled]:
    """The rest of the stream. The client sends the samples, so the workers need see no dataset."""
    if connection.kind != "local":
        with interrupts.interruptible():
            check_scheduler(connection.client)
    connection.start_workers()
    with closing(_Labeller(model, connection, say)) as labeller:
        while samples.left or labeller.in_flight:
            while samples.left and labeller.has_room:
                labeller.submit(samples.take(labeller.slots))
            if labelled := labeller.oldest():
                samples.note(labelled)
                yield labelled


class _Labeller:
    """The blocks in flight, oldest first."""

    def __init__(
        self, model: TrainedModel, connection: Connection, say: Callable[[str], None]
    ) -> None:
        self.in_flight = deque[_Block]()
        self._connection, self._say, self._has_waited = connection, say, False
        self._title, self._stages = model.method.title, cloudpickle.dumps(model.stages)
        pickled = pickling.dumps(model)[0]
        self._monitor, self._submitter = WorkerMonitor(connection.client), Submitter(connection, [])
        with warnings.catch_warnings():
            # Scattering, which dask advises, would lose the model with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            self._model = self._submitter.submit("model", None, hold_model, pickled)

    @property
    def slots(self) -> int:
        return sum(self._monitor.threads.values()) or 1

    @property
    def has_room(self) -> bool:
        return len(self.in_flight) < _DEPTH * self.slots

    def submit(self, samples: Array) -> None:
        # dask would pile the blocks on whichever worker holds the model.
        threads, load = self._monitor.threads, Counter(block.worker for block in self.in_flight)
        worker = min(threads, key=lambda address: load[address] / threads[address], default=None)
        given = self._stages, self._model, pickle.dumps(samples)
        future = self._submitter.submit(self._title, worker, label_block, *given)
        self.in_flight.append(_Block(future, worker))

    def oldest(self) -> Labelled | None:
        """The answer for the oldest block, if it comes within a moment."""
        self._watch()
        future = self.in_flight[0].future
        with suppress(TimeoutError):
            future.exception(_TICK_SECONDS)
        if not future.done():
            return None
        self.in_flight.popleft()
        try:
            with interrupts.interruptible():
                return future.result()
        except TaskError as error:
            raise InputError(f"{self._title} cannot label the samples: {error.summary}") from None
        except ImportError as error:  # which names the worker that lacks our code
            raise InputError(str(error)) from None
        except KilledWorker:
            raise ClusterError(
                f"{self._title} killed its worker. The usual cause is memory: {MEMORY_ADVICE}"
            ) from None
        except (CancelledError, OSError):
            raise ClusterError("Lost the scheduler.") from None

    def close(self) -> None:
        self._submitter.close()
        self._monitor.close()
        for future in self._model, *(block.future for block in self.in_flight):
            future.release()

    def _watch(self) -> None:
        interrupts.check()
        self._monitor.refresh()
        self._connection.adapt(self._monitor)
        while self._connection.messages:
            self._say(self._connection.messages.popleft())
        is_waiting = self._monitor.seconds_without_workers > _PATIENCE_SECONDS
        if is_waiting and not self._has_waited:
            self._say(self._connection.waiting)
        self._has_waited = is_waiting
