"""Timing a few samples of one job, as a worker would run them."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from dasksub.pipeline.fitting import Pipeline
from dasksub.pipeline.scoring import refits_each_row, score
from dasksub.seeds import shuffled
from dasksub.stages.base import Batch
from dasksub.stages.features import flat
from dasksub.sweep.plan import Job

_BLOCK_SECONDS = 0.4
_FIT_SECONDS = 1.5  # a longer fit is extrapolated from subsets
_SMALLEST_SUBSET = 1000


@dataclass(frozen=True)
class Timing:
    loading: float  # seconds to read, corrupt and transform the training rows
    fitting: float
    per_sample: float  # under all the job's settings
    memory: int  # the process's peak, in bytes


def probe(job: Job) -> Timing:
    with job.method.verified(), threadpool_limits(1), _watching_memory() as sizes:
        seconds = _time_stages(Pipeline(job.spec), job)
    return Timing(*seconds, memory=max(sizes))


def _time_stages(pipeline: Pipeline, job: Job) -> tuple[float, float, float]:
    if refits_each_row(job.spec, job.method):
        return _timed(pipeline.training, 0)[0], 0.0, _per_sample(pipeline, job)
    loading, training = _timed(pipeline.training, pipeline.depth)
    is_large = job.method.fit_as_task and len(training.y) > 4 * _SMALLEST_SUBSET
    if is_large and not job.spec.protocol.scores_training_rows:
        return loading, *_extrapolate(pipeline, job, training)
    return loading, _timed(pipeline.model, job.method)[0], _per_sample(pipeline, job)


def _per_sample(pipeline: Pipeline, job: Job) -> float:
    rows, positions = pipeline.loader.split.scored(job.part), job.positions()
    by_row = positions[np.argsort(rows[positions])]

    def seconds(size: int) -> float:
        # Neighbouring rows, as in a real block, from the middle of the part.
        block = by_row[(len(by_row) - size) // 2 :][:size]
        return _timed(lambda: score(pipeline, job.settings, job.part, block, job.wanted))[0]

    seconds(1)  # loads the kernels, and whatever the model builds on first use
    size = min(2, len(by_row))
    while (spent := seconds(size)) < _BLOCK_SECONDS and size < min(len(by_row), 4096):
        size = min(len(by_row), 4 * size)
    return spent / size


def _extrapolate(pipeline: Pipeline, job: Job, training: Batch) -> tuple[float, float]:
    """Fit on doubling subsets, and continue the power law of the last two."""
    total, method = len(training.y), job.method
    order, sizes, times = shuffled(total, "probe"), list[int](), list[tuple[float, float]]()
    sample = flat(training.x)[order[-256:]]
    while len(sizes) < 2 or (times[-1][0] < _FIT_SECONDS and sizes[-1] < total):
        sizes.append(min(total, 2 * sizes[-1] if sizes else _SMALLEST_SUBSET))
        rows = np.sort(order[: sizes[-1]])
        subset = Batch(flat(training.x)[rows], training.y[rows], training.rows[rows])
        fitting, model = _timed(method.fit, subset, pipeline.fit_context)
        scoring, _ = _timed(method.score, model, sample, job.settings, None, pipeline.fit_context)
        times.append((fitting, scoring / len(sample)))
    powers = np.log(np.divide(times[-1], times[-2])) / math.log(sizes[-1] / sizes[-2])
    fitting, per_sample = times[-1] * (total / sizes[-1]) ** np.clip(powers, (0.5, 0), (2.5, 1))
    return fitting, per_sample


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


@contextmanager
def _watching_memory() -> Iterator[list[int]]:
    """Sampled, since the system's own peak starts from that of the parent process."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.01):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield sizes
    finally:
        done.set()
