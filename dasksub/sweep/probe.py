"""Measuring a few samples of one job, in a process that stands for a worker."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from dasksub.memory import own_memory
from dasksub.pipeline.fitting import Pipeline
from dasksub.pipeline.scoring import refits_each_row, score
from dasksub.pipeline.warm_up import warm_up
from dasksub.seeds import shuffled
from dasksub.shared import Scratch
from dasksub.stages.base import Batch, verified
from dasksub.stages.features import flat
from dasksub.stages.methods import Queries
from dasksub.sweep.plan import Job

_BLOCK_SECONDS = 0.4
_FIT_SECONDS = 1.5  # a longer fit is extrapolated from subsets
_SMALLEST_SUBSET = 1000


class Cost(NamedTuple):
    seconds: float
    memory: int  # the peak of the process's own bytes, above those that it had when idle


@dataclass(frozen=True)
class Probe:
    loading: Cost  # to read, corrupt and transform the training rows
    fitting: Cost
    per_sample: Cost  # under all the job's settings; the memory is a block's
    files: dict[str, int]  # the sizes of the shared files, those of earlier probes too
    compiled: bool  # whether kernels were compiled, which spoils the figures


def probe(job: Job, run: str, root: Path) -> Probe:
    """``run`` and ``root`` name the `Scratch`, which the caller holds."""
    from numba.core.event import install_recorder

    _idle_bytes()
    stages, scratch = (*job.spec.corruptions, *job.spec.steps, job.method), Scratch(run, str(root))
    with (
        verified(stages),
        threadpool_limits(1),
        scratch.in_use(),
        install_recorder("numba:compile") as compiles,
    ):
        costs = _measure_stages(Pipeline(job.spec), job)
    files = {file.name: file.stat().st_size for file in scratch.folder("arrays").iterdir()}
    modules = {event.data["dispatcher"].py_func.__module__ for _, event in compiles.buffer}
    return Probe(*costs, files, any(str(name).startswith("dasksub.") for name in modules))


@cache
def _idle_bytes() -> int:
    warm_up()
    return own_memory(os.getpid())


def _measure_stages(pipeline: Pipeline, job: Job) -> tuple[Cost, Cost, Cost]:
    if refits_each_row(job.spec, job.method):
        return _measured(pipeline.training, 0)[0], Cost(0, 0), _per_sample(pipeline, job)[1]
    loading, training = _measured(pipeline.training_for, job.method)
    is_large = job.method.fit_as_task and len(training.y) > 4 * _SMALLEST_SUBSET
    if is_large and not job.spec.protocol.scores_training_rows:
        return loading, *_extrapolate(pipeline, job, training)
    fit, (first, per_sample) = _measured(pipeline.model, job.method)[0], _per_sample(pipeline, job)
    return loading, Cost(fit.seconds + first.seconds, max(fit.memory, first.memory)), per_sample


def _per_sample(pipeline: Pipeline, job: Job) -> tuple[Cost, Cost]:
    """That of the very first, which builds what the model lacks; and that of any other."""
    rows, positions = pipeline.loader.split.scored(job.part), job.positions()
    by_row = positions[np.argsort(rows[positions])]

    def cost(size: int) -> Cost:
        # Neighbouring rows, as in a real block, from the middle of the part.
        block = by_row[(len(by_row) - size) // 2 :][:size]
        return _measured(score, pipeline, job.keyed_settings, job.part, block, job.wanted)[0]

    first, size = cost(1), min(2, len(by_row))
    while (spent := cost(size)).seconds < _BLOCK_SECONDS and size < min(len(by_row), 4096):
        size = min(len(by_row), 4 * size)
    return first, Cost(spent.seconds / size, spent.memory)


def _extrapolate(pipeline: Pipeline, job: Job, training: Batch) -> tuple[Cost, Cost]:
    """Fit on doubling subsets. From the last two, time follows a power law and memory a line."""
    total, method, context = len(training.y), job.method, pipeline.fit_context
    order, sizes, costs = shuffled(total, "probe"), list[int](), list[tuple[Cost, Cost]]()
    sample = Queries(flat(training.x)[order[-256:]], context.classes, shape=training.x.shape[1:])

    def fit_and_score(rows: Any) -> tuple[Cost, Cost]:
        subset = Batch(flat(training.x)[rows], training.y[rows], training.rows[rows])
        fitting, model = _measured(method.fit, subset, replace(context, shape=sample.shape))
        scoring, _ = _measured(method.score, model, sample, job.settings)
        copy = subset.x.nbytes  # which a run does not make
        return (
            Cost(fitting.seconds, fitting.memory - copy),
            Cost(scoring.seconds / len(sample.x), scoring.memory - copy),
        )

    while len(sizes) < 2 or (costs[-1][0].seconds < _FIT_SECONDS and sizes[-1] < total):
        sizes.append(min(total, 2 * sizes[-1] if sizes else _SMALLEST_SUBSET))
        costs.append(fit_and_score(np.sort(order[: sizes[-1]])))
    (before, last), (earlier, held) = np.transpose(costs[-2:], (2, 0, 1))
    powers = np.log(last / before) / math.log(sizes[-1] / sizes[-2])
    seconds = last * (total / sizes[-1]) ** np.clip(powers, (0.5, 0), (2.5, 1))
    memory = held + np.maximum(held - earlier, 0) * (total - sizes[-1]) / (sizes[-1] - sizes[-2])
    return Cost(seconds[0], int(memory[0])), Cost(seconds[1], int(memory[1]))


def _measured(function: Callable[..., Any], *arguments: Any) -> tuple[Cost, Any]:
    with _watching_memory() as sizes:
        start = time.perf_counter()
        result = function(*arguments)
        seconds = time.perf_counter() - start
    return Cost(seconds, max(0, max(sizes) - _idle_bytes())), result


@contextmanager
def _watching_memory() -> Iterator[list[int]]:
    """Sample this process's memory, since the system's own peak counts mapped files too."""
    done, sizes = threading.Event(), list[int]()

    def watch() -> None:
        while not done.wait(0.01):
            sizes.append(own_memory(os.getpid()))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield sizes
    finally:
        done.set()
        sizes.append(own_memory(os.getpid()))
