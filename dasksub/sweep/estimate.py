"""Predicting a plan's wall time and memory from a few samples of each kind of job."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import closing
from dataclasses import dataclass

from joblib.externals.loky import BrokenProcessPool, get_reusable_executor

from dasksub.pipeline.split_loader import DatasetError
from dasksub.seeds import shuffled
from dasksub.shared import Scratch, ScratchError
from dasksub.stages.threads import ONE_THREAD
from dasksub.sweep.costs import CostModel
from dasksub.sweep.footprint import Footprint, footprint
from dasksub.sweep.plan import Job, Plan
from dasksub.sweep.probe import Probe, probe

_PROBING_SECONDS = 30  # after this, only methods and datasets not yet seen are timed
_START_SECONDS = 4.0  # of a local cluster
_JOB_SECONDS = 0.03  # of scheduling

_Probes = dict[Hashable, tuple[Job, Probe]]  # by kind


@dataclass(frozen=True)
class Estimate:
    seconds: float
    memory: Footprint
    work: dict[tuple[str, str], float]  # one core's seconds, by data fingerprint and method
    failures: dict[str, str]  # by method; these are left out of the time


def estimate(plan: Plan, workers: int, new_scratch: Callable[[], Scratch]) -> Estimate:
    """Time a few samples of each kind of job, and assume workers as fast as this machine."""
    jobs = plan.foreseen_jobs()
    probes, failures = _probe_kinds(jobs, new_scratch())
    if any(found.compiled for _, found in probes.values()):
        probes, failures = _probe_kinds(jobs, new_scratch())
    costs, relatives = CostModel(), dict[Hashable, Probe]()
    for kind, (job, found) in probes.items():
        costs.add(found.per_sample.seconds / len(job.keys), 1, kind, _family(job))
        relatives[kind] = found
        relatives.setdefault(_family(job), found)

    work: defaultdict[tuple[str, str], float] = defaultdict(float)
    loads, fits, longest = dict[str, float](), dict[str, int](), 0.0
    for job in jobs:
        if _family(job) not in relatives:
            continue
        found = relatives.get(kind := _kind(job), relatives[_family(job)])
        samples = job.size * len(job.keys)
        # The probes share their caches as a worker does, so only the first pays in full.
        training = job.spec.training_key(len(job.spec.steps))
        loads[training] = max(loads.get(training, 0), found.loading.seconds)
        if (model := job.spec.model_key(job.method)) not in fits:
            fits[model] = max(found.loading.memory, found.fitting.memory)
            work[_family(job)] += found.fitting.seconds
        work[_family(job)] += samples * costs.per_sample(kind, _family(job)) + _JOB_SECONDS
        longest = max(longest, found.fitting.seconds)

    loading = sum(loads.values()) / max(1, min(workers, len(loads)))
    seconds = _START_SECONDS + loading + max(longest, sum(work.values()) / workers) if jobs else 0
    return Estimate(seconds, _memory(plan, jobs, probes, fits), dict(work), failures)


def _memory(plan: Plan, jobs: list[Job], probes: _Probes, fits: dict[str, int]) -> Footprint:
    """What was measured. The shared files are the `footprint`'s, scaled to those of the probes."""
    expected = footprint(plan, jobs)
    if not probes:
        return expected
    files = {name: size for _, found in probes.values() for name, size in found.files.items()}
    scale = sum(files.values()) / sum(footprint(plan, [job for job, _ in probes.values()]).shared)
    private = max(found.per_sample.memory for _, found in probes.values())
    shared = tuple(int(size * scale) for size in expected.shared)
    return Footprint(shared, private, tuple(fits.values()), expected.largest)


def _family(job: Job) -> tuple[str, str]:
    return job.spec.fingerprint, job.method.title


def _kind(job: Job) -> Hashable:
    """Jobs that differ only in repeat, fold or part cost the same per sample."""
    stages = (job.spec.protocol, *job.spec.corruptions, *job.spec.steps, *job.settings)
    return job.spec.fingerprint, *(stage.identity for stage in stages)


def _probe_kinds(jobs: list[Job], scratch: Scratch) -> tuple[_Probes, dict[str, str]]:
    largest = {_kind(job): job for job in sorted(jobs, key=lambda job: job.size)}
    kinds = list(largest.values())
    probes, failures, tried = {}, {}, set()
    deadline = time.monotonic() + _PROBING_SECONDS
    with closing(scratch):
        scratch.clear_abandoned()
        scratch.folder("arrays")
        for job in (kinds[index] for index in shuffled(len(kinds), "probes")):
            if _family(job) in tried and time.monotonic() > deadline:
                continue
            tried.add(_family(job))
            # In a process of its own, whose memory is a worker's and whose death is not ours.
            running = get_reusable_executor(1, env=ONE_THREAD)
            try:
                found = running.submit(probe, job, scratch.run, scratch.root).result()
                probes[_kind(job)] = job, found
            except (DatasetError, ScratchError):
                raise
            except BrokenProcessPool:
                failures[job.method.title] = "its process died, perhaps for lack of memory"
            except Exception as error:
                failures[job.method.title] = f"{type(error).__name__}: {error}"
        if kinds:
            running.shutdown()
    return probes, failures
