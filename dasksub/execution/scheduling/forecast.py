"""How long a run's remaining work will take, from what its tasks have taken so far."""

import math
import time
from collections import Counter
from collections.abc import Collection, Hashable
from typing import NamedTuple

from dasksub.execution.clusters.worker_monitor import WorkerInfo
from dasksub.execution.scheduling.job_queue import BLOCK_SECONDS
from dasksub.execution.scheduling.job_state import FitTask, JobState
from dasksub.execution.scheduling.submission import SubmittedTask
from dasksub.sweep.costs import CostModel
from dasksub.sweep.plan import Plan
from dasksub.timing import COMPILING

_LONGEST_TICK = 10.0  # beyond this the client was suspended, and the workers idle
_START_SECONDS = 1.0  # of a method's first task on a worker, for imports and kernels


class WorkLeft(NamedTuple):
    """Seconds of one worker thread."""

    total: float
    longest: float  # of a fit, which further workers cannot shorten
    is_whole: bool  # False while some method has not been timed, and so counts as nothing

    def on(self, slots: int) -> float:
        return max(self.total / slots, self.longest)


class Forecast:
    """Prices each unfinished job's fits, set-up and samples by the likest ones that were timed."""

    def __init__(self) -> None:
        self.spent = 0.0
        self._scoring, self._overhead = CostModel(), CostModel()
        self._loading, self._fitting = CostModel(), CostModel()
        self._fitted: set[str] = set()
        self._loaded: dict[str, set[str | None]] = {}  # the workers that have had each model
        self._warm: set[tuple[str | None, str]] = set()  # workers, with the methods that they ran
        self._now: list[JobState] = []
        self._later: list[JobState] = []
        self._ticked = time.monotonic()

    def begin_round(self, plan: Plan, states: list[JobState]) -> None:
        """Take this round's jobs, and foresee those that wait for a choice among them."""
        self._now, self._later, self._loaded = list(states), [], {}
        if any(state.job.spec.protocol.tests_only_best for state in states):
            now = {
                (key, state.job.part, state.job.spec.fold): state.left
                for state in states
                for key in state.job.keys
            }
            for job in plan.foreseen_jobs():
                self._later.append(state := JobState(job))
                state.left = max(0, job.size - now.get((job.keys[0], job.part, job.spec.fold), 0))

    def add(self, states: list[JobState]) -> None:
        self._now += states

    def tick(self, tasks: Collection[SubmittedTask], workers: Collection[WorkerInfo]) -> None:
        """Charge the time since the last tick to each worker's oldest tasks, but not compiling."""
        now = time.monotonic()
        seconds, self._ticked = min(now - self._ticked, _LONGEST_TICK), now
        free = Counter[str | None]({one.address: one.threads for one in workers})
        for task in tasks:
            if free[task.worker]:
                free[task.worker] -= 1
                if task.activity != COMPILING:
                    task.busy += seconds
                    self.spent += seconds

    def completed(self, task: SubmittedTask) -> float:
        """Learn from a task that succeeded. Gives the seconds that a block spent on set-up."""
        state, scoring = task.state, task.outcome.seconds if task.outcome else 0.0
        extra = task.busy - scoring  # may fall below 0, as answers arrive in batches
        if (task.worker, task.title) not in self._warm:
            self._warm.add((task.worker, task.title))
            extra = max(0.0, extra - _START_SECONDS)
        if task.fit:
            self._fitted.add(task.fit.key)
            self._fitting.add(extra, 1, *_like_fits(state, task.fit))
            return 0.0
        size = len(task.positions)  # wide blocks count for more, being like those to come
        self._scoring.add(size * scoring / _weight(state), size**2, *state.likenesses)
        workers = self._loaded.setdefault(state.model, set())
        if task.worker in workers:
            self._overhead.add(extra, 1, state.kind, None)
            return extra if extra > _START_SECONDS else 0.0  # so long that its model had gone
        self._loading.add(extra, 1, *state.likenesses)
        workers.add(task.worker)
        return extra

    def left(self, tasks: Collection[SubmittedTask]) -> WorkLeft:
        """The work that is under way, waiting or foreseen."""
        self._now = [state for state in self._now if state.left]
        total, is_whole, fits = 0.0, True, dict[str, float]()
        for states, loaded in (self._now, set(self._loaded)), (self._later, set()):
            for state in (one for one in states if one.left):
                scoring = self._scoring_seconds(state, state.left)
                is_whole &= scoring > 0
                blocks = math.ceil(scoring / BLOCK_SECONDS)
                if state.model not in loaded:
                    loaded.add(state.model)
                    blocks = max(0, blocks - 1)
                    total += self.set_up(state)
                total += scoring + blocks * max(0.0, self._overhead.per_sample(state.kind, None))
                for fit in state.fits:
                    if fit.key not in self._fitted and fit.key not in fits:
                        fits[fit.key] = self._fitting.per_sample(*_like_fits(state, fit))
        for task in tasks:
            if not task.fit:
                scoring = self._scoring_seconds(task.state, len(task.positions))
                is_whole &= scoring > 0
                total += max(0.0, scoring - task.busy)
            elif task.fit.key in fits:
                fits[task.fit.key] = max(0.0, fits[task.fit.key] - task.busy)
        return WorkLeft(total + sum(fits.values()), max(fits.values(), default=0.0), is_whole)

    def set_up(self, state: JobState) -> float:
        """The seconds that a worker needs before it can score with the job's model."""
        return max(0.0, self._loading.per_sample(*state.likenesses))

    def _scoring_seconds(self, state: JobState, samples: int) -> float:
        return samples * _weight(state) * self._scoring.per_sample(*state.likenesses)


def _weight(state: JobState) -> float:
    """Settings that are solved together share some of their work, but seldom all."""
    return math.sqrt(len(state.job.keys))


def _like_fits(state: JobState, fit: FitTask) -> tuple[Hashable, ...]:
    """Ever wider groups of fits that may take as long as this one."""
    job, data = state.job, state.kind[:2]
    stages = (*job.spec.steps, job.method)[: None if fit.step is None else fit.step + 1]
    title = stages[-1].title
    return (data, *(stage.identity for stage in stages)), (data, title), title
