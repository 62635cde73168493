"""Timing a few samples of one job, as a worker would run them."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from dasksub.seeds import shuffled
from dasksub.stages.base import Examples
from dasksub.stages.features import flat
from dasksub.stages.pipeline import Pipeline
from dasksub.stages.scoring import refits_each_row, score
from dasksub.sweep.plan import Job

_BLOCK_SECONDS = 0.4
_FIT_SECONDS = 1.5  # a longer fit is extrapolated from subsets
_SMALLEST_SUBSET = 1000


@dataclass(frozen=True)
class Timing:
    loading: float  # seconds to read, corrupt and transform the training rows
    fitting: float
    per_sample: float  # under all the job's settings
    memory: int  # the process's peak so far, in bytes


def probe(job: Job) -> Timing:
    with threadpool_limits(1):
        pipeline, fitting = Pipeline(job.trial), 0.0
        if refits_each_row(job.trial, job.method):
            loading, _ = _timed(lambda: pipeline.training(0))
            return Timing(loading, fitting, _per_sample(pipeline, job), _peak_memory())
        loading, training = _timed(lambda: pipeline.training(pipeline.depth))
        if job.method.costly and not job.method.clusters and len(training.y) > 4 * _SMALLEST_SUBSET:
            fitting, per_sample = _extrapolate(pipeline, job, training)
        else:
            fitting, _ = _timed(lambda: pipeline.model(job.method))
            per_sample = _per_sample(pipeline, job)
        return Timing(loading, fitting, per_sample, _peak_memory())


def _per_sample(pipeline: Pipeline, job: Job) -> float:
    rows, positions = pipeline.draw.split.scored(job.part), job.positions()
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


def _extrapolate(pipeline: Pipeline, job: Job, training: Examples) -> tuple[float, float]:
    """Fit on doubling subsets, and continue the power law of the last two."""
    total, method = len(training.y), job.method
    order, sizes, times = shuffled(total, "probe"), list[int](), list[tuple[float, float]]()
    sample = flat(training.x)[order[-256:]]
    while len(sizes) < 2 or (times[-1][0] < _FIT_SECONDS and sizes[-1] < total):
        sizes.append(min(total, 2 * sizes[-1] if sizes else _SMALLEST_SUBSET))
        rows = np.sort(order[: sizes[-1]])
        subset = Examples(flat(training.x)[rows], training.y[rows], training.rows[rows])
        fitting, model = _timed(method.fit, subset, pipeline.task)
        scoring, _ = _timed(method.score, model, sample, job.settings, None, pipeline.task)
        times.append((fitting, scoring / len(sample)))
    powers = np.log(np.divide(times[-1], times[-2])) / math.log(sizes[-1] / sizes[-2])
    fitting, per_sample = times[-1] * (total / sizes[-1]) ** np.clip(powers, (0.5, 0), (2.5, 1))
    return fitting, per_sample


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def _peak_memory() -> int:
    if psutil.WINDOWS:
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024)
