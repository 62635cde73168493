"""The two tasks: a fit, or a block of samples."""

import pickle
import socket
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, wraps
from importlib import import_module
from typing import Any, ParamSpec, Self, TypeVar

import dask
from dask.utils import format_time, parse_bytes
from distributed import get_worker, worker_client

from dasksub.data.dataset import ReadFailed
from dasksub.errors import MEMORY_ADVICE
from dasksub.execution.worker.runs import Run
from dasksub.execution.worker.timeouts import TimedOut, file_of, supervised
from dasksub.pipeline.data_spec import DataSpec
from dasksub.pipeline.fitting import TRAINING_MEMORY, Pipeline
from dasksub.pipeline.scoring import score
from dasksub.pipeline.split_loader import DatasetError
from dasksub.shared import ScratchError
from dasksub.stages.base import Stage, verified
from dasksub.stages.methods import Method
from dasksub.stages.threads import task_settings
from dasksub.stages.user_code import pickling
from dasksub.stages.user_code.calls import StageError
from dasksub.stages.user_code.freshness import IMPORTING, OtherCode
from dasksub.store.blocks import ResultBlock
from dasksub.timing import stopwatch

P = ParamSpec("P")
T = TypeVar("T")
_PAUSES = (1, 2, 4, 8, 15, 30)  # seconds


class TaskError(Exception):
    """A failure as text, since a stranger's exception may not survive pickling."""

    def __init__(self, summary: str, details: str, ends_run: bool, runs_on: str = "") -> None:
        super().__init__(summary, details, ends_run, runs_on)
        self.summary, self.details, self.ends_run = summary, details, ends_run
        self.runs_on = runs_on  # the worker where it timed out, if it could not be stopped

    @classmethod
    def timed_out(cls, what: str, seconds: float, stack: str = "", runs_on: str = "") -> Self:
        summary = (
            f"{what} took longer than its timeout of {format_time(seconds)}. "
            "Raise `timeout` in its block, or find out where it hangs."
        )
        return cls(summary, stack, False, runs_on)


@dataclass(frozen=True)
class TaskPayload:
    """What a job's tasks have in common. It travels pickled, so the scheduler never opens it."""

    spec: DataSpec
    part: str
    wanted: int
    settings: dict[str, Method]  # by key
    fit_keys: tuple[str, ...]  # of the fits that come with a task, in order

    @property
    def method(self) -> Method:
        return next(iter(self.settings.values()))


@dataclass(frozen=True)
class BlockResults:
    """The blocks that one task computed. A class, as dask would serialise a list item by item."""

    blocks: list[ResultBlock]  # one for each setting
    seconds: float  # what a like block would take again


def _patient(task: Callable[P, T]) -> Callable[P, T]:
    """The task, explained, and tried again for a minute while its dataset cannot be read."""

    @wraps(task)
    def retrying(*arguments: P.args, **options: P.kwargs) -> T:
        with explaining():
            for seconds in _PAUSES:
                try:
                    return task(*arguments, **options)
                except DatasetError as error:
                    if not isinstance(error.__cause__, ReadFailed):
                        raise
                time.sleep(seconds)
            return task(*arguments, **options)

    return retrying


@_patient
def fit_stage(run: Run, pickled_payload: bytes, step: int | None, *fits: bytes) -> bytes:
    """Fit one feature step, or with ``step=None`` the method. As bytes, dask knows its size."""
    payload = _unpickled(pickled_payload)
    spec, method = payload.spec, payload.method
    stages = [corruption for corruption, _ in spec.corruptions_on("train")]
    fitted = [*spec.steps, method] if step is None else spec.steps[: step + 1]
    with _working(run, payload, [*stages, *fitted], fits) as (pipeline, watched):
        if step is None:
            read = partial(pipeline.training, pipeline.depth)  # which is not the method's time
            fit = watched(partial(pipeline.fit_model, method), "fit", method.timeout, read)
        elif pipeline.spreads_fit(step):
            with _on_cluster():
                fit = pipeline.fit_step(step)
        else:
            fit = watched(partial(pipeline.fit_step, step), "fit", None)
        return pickling.dumps(fit)[0]


@_patient
def score_block(run: Run, pickled_payload: bytes, positions: bytes, *fits: bytes) -> BlockResults:
    payload = _unpickled(pickled_payload)
    stages = [*payload.spec.corruptions, *payload.spec.steps, payload.method]
    request = payload.settings, payload.part, pickle.loads(positions), payload.wanted
    with _working(run, payload, stages, fits) as (pipeline, watched):

        def timed() -> BlockResults:
            with stopwatch() as elapsed:
                blocks = score(pipeline, *request)
            return BlockResults(blocks, elapsed.seconds)

        return watched(timed, "block", payload.method.timeout)


def _unpickled(pickled_payload: bytes) -> TaskPayload:
    with IMPORTING:
        payload: TaskPayload = pickle.loads(pickled_payload)
        import_module("sklearn.base")
        for stage in (*payload.spec.corruptions, *payload.spec.steps, payload.method):
            stage.import_code()
    return payload


@contextmanager
def _working(
    run: Run, payload: TaskPayload, stages: list[Stage], fits: tuple[bytes, ...]
) -> Iterator[tuple[Pipeline, Callable[..., Any]]]:
    """The pipeline of a task that runs these stages, and `_watched` for them."""
    spec = payload.spec
    if spec.location in run.offered:
        spec = replace(spec, location=run.locate(spec.location))
    with task_settings(), verified(stages):
        given = dict(zip(payload.fit_keys, fits, strict=False))
        yield Pipeline(spec, given, _training_memory()), partial(_watched, stages)


def _watched(
    stages: list[Stage],
    call: Callable[[], T],
    kind: str,
    timeout: float | None,
    prepare: Callable[[], object] = lambda: None,
) -> T:
    is_long = isinstance(stages[-1], Method) and stages[-1].fit_as_task
    if not (is_long or timeout or any(stage.is_users for stage in stages)):
        return call()  # our solvers end at max_iter, and dask's profiler sees only this thread
    try:
        return supervised(call, kind, timeout, prepare)
    except TimedOut as late:
        runs_on = get_worker().address if late.still_runs else ""
        what, seconds = f"a {kind}", timeout
        if late.stage:
            what, seconds = late.stage.title, late.stage.timeout
        raise TaskError.timed_out(what, seconds or 0, late.stack, runs_on) from None


@contextmanager
def explaining() -> Iterator[None]:
    """Turn whatever a task raises into a `TaskError`."""
    try:
        yield
    except TaskError:
        raise
    except OtherCode as error:
        raise TaskError(str(error), "", False) from None
    except StageError as error:
        raise TaskError(str(error), _traceback(error.__cause__ or error), False) from None
    except ScratchError as error:
        raise TaskError(str(error), "", True) from None
    except DatasetError as error:
        place = f"The worker {get_worker().address} on {socket.gethostname()}"
        raise TaskError(f"{place} cannot use the dataset. {error}", "", True) from None
    except (Exception, SystemExit) as error:
        summary = traceback.format_exception_only(error)[-1].strip()
        if isinstance(error, MemoryError):
            summary = f"{summary.rstrip('.')}. The worker ran out of memory: {MEMORY_ADVICE}"
        raise TaskError(summary, _traceback(error), False) from None


def _traceback(error: BaseException) -> str:
    """The traceback as text, with the names of users' files."""
    report = traceback.TracebackException.from_exception(error, lookup_lines=False)
    frames = traceback.walk_tb(error.__traceback__)
    for shown, (frame, _) in zip(report.stack, frames, strict=False):
        shown.filename = file_of(frame)
    return "".join(report.format())


def _training_memory() -> int:
    if configured := dask.config.get("dasksub.training-memory", None):
        return parse_bytes(configured)
    limit = get_worker().memory_manager.memory_limit
    return min(TRAINING_MEMORY, limit // 4) if limit else TRAINING_MEMORY


@contextmanager
def _on_cluster() -> Iterator[None]:
    """Let this task hand out tasks of its own, and give up its thread while it waits."""
    with worker_client() as client, client.as_current():
        yield
