"""Predicting a plan's wall time and memory from a few samples, timed as a worker would run them."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
from joblib.externals.loky import BrokenProcessPool, get_reusable_executor
from threadpoolctl import threadpool_limits

from dasksub.pipeline.fitting import Pipeline
from dasksub.pipeline.scoring import refits_each_row, score
from dasksub.pipeline.split_loader import DatasetError
from dasksub.seeds import shuffled
from dasksub.stages.base import Batch, verified
from dasksub.stages.features import flat
from dasksub.stages.methods import Queries
from dasksub.sweep.costs import CostModel
from dasksub.sweep.plan import Job, Plan

_PROBING_SECONDS = 30  # after this, only methods and datasets not yet seen are timed
_START_SECONDS = 5.0  # of a local cluster
_JOB_SECONDS = 0.03  # of scheduling
_WORKER_BYTES = 60 * 2**20  # dask's own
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
    stages = *job.spec.corruptions, *job.spec.steps, job.method
    with verified(stages), threadpool_limits(1), _watching_memory() as sizes:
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
        return _timed(lambda: score(pipeline, job.keyed_settings, job.part, block, job.wanted))[0]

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
        scoring, _ = _timed(
            method.score, model, Queries(sample, pipeline.fit_context.classes), job.settings
        )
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
    """Sample this process's memory, since the system's own peak starts from the parent's."""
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


@dataclass(frozen=True)
class Estimate:
    seconds: float
    memory: int  # bytes, per worker
    work: dict[tuple[str, str], float]  # one core's seconds, by data fingerprint and method
    failures: dict[str, str]  # by method; these are left out of the time


def estimate(plan: Plan, workers: int) -> Estimate:
    """Time a few samples of each kind of job, and assume workers as fast as this machine."""
    jobs = plan.foreseen_jobs()
    timings, failures = _probe_kinds(jobs)
    costs, relatives = CostModel(), dict[Hashable, Timing]()
    for kind, (job, timing) in timings.items():
        costs.add(timing.per_sample / len(job.keys), 1, kind, _family(job))
        relatives[kind] = timing
        relatives.setdefault(_family(job), timing)

    work: defaultdict[tuple[str, str], float] = defaultdict(float)
    loads, fits, longest = dict[str, float](), dict[str, float](), 0.0
    for job in jobs:
        if _family(job) not in relatives:
            continue
        timing = relatives.get(kind := _kind(job), relatives[_family(job)])
        samples = job.size * len(job.keys)
        # The probes share their caches as a worker does, so only the first pays in full.
        training = job.spec.training_key(len(job.spec.steps))
        loads[training] = max(loads.get(training, 0), timing.loading)
        if (model := job.spec.model_key(job.method)) not in fits:
            fits[model] = timing.fitting
            work[_family(job)] += timing.fitting
        work[_family(job)] += samples * costs.per_sample(kind, _family(job)) + _JOB_SECONDS
        longest = max(longest, timing.fitting)

    loading = sum(loads.values()) / max(1, min(workers, len(loads)))
    seconds = _START_SECONDS + loading + max(longest, sum(work.values()) / workers) if jobs else 0
    memory = max((timing.memory for _, timing in timings.values()), default=0) + _WORKER_BYTES
    return Estimate(seconds, memory, dict(work), failures)


def _family(job: Job) -> tuple[str, str]:
    return job.spec.fingerprint, job.method.title


def _kind(job: Job) -> Hashable:
    """Jobs that differ only in repeat, fold or part cost the same per sample."""
    stages = (job.spec.protocol, *job.spec.corruptions, *job.spec.steps, *job.settings)
    return job.spec.fingerprint, *(stage.identity for stage in stages)


def _probe_kinds(jobs: list[Job]) -> tuple[dict[Hashable, tuple[Job, Timing]], dict[str, str]]:
    largest = {_kind(job): job for job in sorted(jobs, key=lambda job: job.size)}
    kinds = list(largest.values())
    timings, failures, tried = {}, {}, set()
    deadline = time.monotonic() + _PROBING_SECONDS
    for job in (kinds[index] for index in shuffled(len(kinds), "probes")):
        if _family(job) in tried and time.monotonic() > deadline:
            continue
        tried.add(_family(job))
        # In a process of its own, whose memory is a worker's and whose death is not ours.
        try:
            timings[_kind(job)] = job, get_reusable_executor(1).submit(probe, job).result()
        except DatasetError:
            raise
        except BrokenProcessPool:
            failures[job.method.title] = "its process died, perhaps for lack of memory"
        except Exception as error:
            failures[job.method.title] = f"{type(error).__name__}: {error}"
    if kinds:
        get_reusable_executor(1).shutdown()
    return timings, failures
