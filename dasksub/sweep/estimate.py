"""Predicting a plan's wall time and memory from a few timed samples."""

import time
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from joblib.externals.loky import BrokenProcessPool, get_reusable_executor

from dasksub.pipeline.split_loader import DatasetError
from dasksub.seeds import shuffled
from dasksub.sweep.costs import CostModel
from dasksub.sweep.plan import Job, Plan
from dasksub.sweep.probe import Timing, probe
from dasksub.tuning.choice import awaiting_choice

_PROBING_SECONDS = 30  # after this, only methods and datasets not yet seen are timed
_START_SECONDS = 5.0  # of a local cluster
_JOB_SECONDS = 0.03  # of scheduling
_WORKER_BYTES = 60 * 2**20  # dask's own


@dataclass(frozen=True)
class Estimate:
    seconds: float
    memory: int  # bytes, per worker
    work: dict[tuple[str, str], float]  # one core's seconds, by data fingerprint and method
    failures: dict[str, str]  # by method; these are left out of the time


def estimate(plan: Plan, workers: int) -> Estimate:
    """Time a few samples of each kind of job, and assume workers as fast as this machine."""
    jobs = plan.jobs + _after_tuning(plan)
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


def _after_tuning(plan: Plan) -> list[Job]:
    """Test rows for the settings that validation has yet to choose; a middle one stands in."""
    jobs = []
    for group in awaiting_choice(plan.states):
        index = group.candidates[len(group.candidates) // 2]
        entry, (spec, method) = plan.states[index].entry, plan.expansion.evaluations[index]
        jobs += Job(spec, "test", entry.n_test, (method,), (entry.key,), None).by_fold()
    return jobs
