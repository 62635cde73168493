"""The state of the jobs under way: their samples, cut into blocks, and the fits that they share."""

import math
import pickle
from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from distributed import Future

from dasksub.arrays import IntArray
from dasksub.execution.worker.tasks import TaskPayload
from dasksub.pipeline.fitting import Pipeline
from dasksub.pipeline.scoring import refits_each_row
from dasksub.seeds import shuffled
from dasksub.stages.protocols import ChoiceFold
from dasksub.sweep.plan import Job

FIRST_BLOCK = 32  # samples, before any cost is known
_BLOCK_VALUES = 2**21
_KEPT_POSITIONS = 2**16  # of a job that waits


class FitTask(NamedTuple):
    """A costly fit: a task of its own, whose result goes to every block that needs it."""

    key: str
    step: int | None  # None for the method


@dataclass(eq=False)
class JobState:
    job: Job
    in_flight: int = 0
    alone: bool = False  # suspected of killing workers, so run with nothing beside it
    reissued: bool = False  # taken from a worker that fell silent while running it
    cost: float | None = None  # seconds a sample, as last measured
    largest: int = 0  # block measured

    def __post_init__(self) -> None:
        job = self.job
        self.left = job.size
        stages = *job.spec.corruptions, *job.spec.steps, job.method
        users = [stage.title for stage in stages if stage.is_users]
        self.is_users = bool(users)  # so it may never return
        self.title = " + ".join(users) or job.method.title  # of the code to blame if it is slow
        self.timeout = max((stage.timeout for stage in stages if stage.timeout), default=None)
        self.fits: list[FitTask] = []
        if not refits_each_row(job.spec, job.method):
            steps = [index for index, step in enumerate(job.spec.steps) if step.fit_as_task]
            self.fits = [FitTask(job.spec.step_key(index), index) for index in steps]
            if job.method.fit_as_task:
                self.fits.append(FitTask(self.model, None))

    @cached_property
    def payload(self) -> bytes:
        job, keys = self.job, tuple(fit.key for fit in self.fits)
        return pickle.dumps(TaskPayload(job.spec, job.part, job.wanted, job.keyed_settings, keys))

    @cached_property
    def least_block(self) -> int:
        """The samples that a block needs, to share the method's passes over the training rows."""
        job = self.job
        together = all(setting.scores_together for setting in job.settings)
        if not together or refits_each_row(job.spec, job.method):
            return 1
        return job.method.least_block(len(Pipeline(job.spec).loader.training_rows))

    @cached_property
    def model(self) -> str:
        return self.job.spec.model_key(self.job.method)

    @cached_property
    def kind(self) -> tuple[Hashable, ...]:
        """Jobs of one kind cost about the same."""
        spec = self.job.spec
        protocol = spec.protocol.outer if isinstance(spec.protocol, ChoiceFold) else spec.protocol
        return spec.fingerprint, protocol.identity, len(spec.steps), self.job.method.title

    @cached_property
    def likenesses(self) -> tuple[Hashable, ...]:
        """Ever wider groups of jobs. Those in the first differ only in repeat, fold or part."""
        job, spec = self.job, self.job.spec
        features = self.kind, *(step.identity for step in spec.steps)
        condition = features, *(corruption.identity for corruption in spec.corruptions)
        settings = frozenset(setting.identity for setting in job.settings)
        closest = (condition, settings), (features, settings), (condition, job.method.fit_identity)
        return *closest, self.kind, job.method.title

    @property
    def rows(self) -> set[Hashable]:
        """The figures that it adds to: each setting's, on validation or test rows."""
        condition, is_test = self.likenesses[2], self.job.part == "test"
        return {(condition, is_test, setting.identity) for setting in self.job.settings}

    @cached_property
    def _ordered(self) -> tuple[IntArray, int]:
        """The positions in the order of their blocks, and the size of the largest block.

        A block keeps to one stretch of rows, so that it reads few chunks. Stretches come in a
        random order, so that the accuracy so far is a fair one even on data sorted by class.
        """
        loader, positions = Pipeline(self.job.spec).loader, self.job.positions()
        dataset, n_features = loader.dataset, math.prod(loader.dataset.sample_shape)
        stretch = loader.split.scored(self.job.part)[positions] // max(
            1, _BLOCK_VALUES // n_features
        )
        turn = shuffled(int(stretch.max()) + 1, "stretches")[stretch]
        ordered = positions[np.argsort(turn, kind="stable")]
        largest = _BLOCK_VALUES // (n_features + len(dataset.classes) * len(self.job.keys))
        return ordered.astype(np.min_scalar_type(self.job.wanted)), max(FIRST_BLOCK, largest)

    def take(self, size: int) -> IntArray:
        positions, most = self._ordered
        size = min(size, most)
        size = math.ceil(self.left / max(1, round(self.left / size)))  # no crumb at the end
        start = len(positions) - self.left
        self.left -= size
        return positions[start : start + size]

    def set_aside(self) -> None:
        """Free a large job's order of positions, which is made again when its turn comes."""
        if self.job.size > _KEPT_POSITIONS:
            vars(self).pop("_ordered", None)

    def abandon(self) -> IntArray:
        """Stop handing out blocks, and return the positions that were not."""
        left, self.left = self.left, 0
        return self._ordered[0][self.job.size - left :]

    def each_setting(self, positions: IntArray, *, alone: bool) -> list["JobState"]:
        """The same positions as a job for each setting, to find out which one is at fault."""
        if not len(positions):
            return []  # no worker would ever take an empty job off the queue
        return [
            JobState(
                replace(self.job, settings=(setting,), keys=(key,), missing=positions),
                alone=alone,
                reissued=self.reissued,
            )
            for setting, key in zip(self.job.settings, self.job.keys, strict=True)
        ]


class Fits:
    def __init__(self) -> None:
        self.futures: dict[str, Future] = {}  # dask frees a fit once its future is dropped
        self.under_way: set[str] = set()
        self._users = Counter[str]()
        self._reissued: set[str] = set()

    def hold(self, states: list[JobState]) -> None:
        self._users.update(fit.key for state in states for fit in state.fits)

    def release(self, state: JobState) -> None:
        for fit in state.fits:
            self._users[fit.key] -= 1
            if not self._users[fit.key]:
                self.futures.pop(fit.key, None)

    def release_if_done(self, state: JobState) -> None:
        if not state.left and not state.in_flight:
            self.release(state)

    def first_missing(self, state: JobState) -> tuple[FitTask | None, list[Future]]:
        """The job's next fit to start, if there is one, and the fits that come before it."""
        earlier: list[Future] = []
        for fit in state.fits:
            if fit.key not in self.futures:
                return fit, earlier
            earlier.append(self.futures[fit.key])
        return None, earlier

    def started(self, fit: FitTask, future: Future) -> None:
        self.futures[fit.key] = future
        self.under_way.add(fit.key)

    def settled(self, fit: FitTask, future: Future, *, succeeded: bool) -> None:
        """Note that a fit's task has ended. Of two for one fit, the first to succeed serves."""
        if succeeded and self._users[fit.key]:
            self.futures[fit.key] = future
        if self.futures.get(fit.key, future) is future:
            self.under_way.discard(fit.key)

    def reissue(self, task_keys: Collection[Any]) -> set[Any]:
        """Let these tasks' fits be started again, and return the keys of those that will be.

        That happens once for each, since a fit may itself be what silences its worker.
        """
        lost = {key: future.key for key, future in self.futures.items() if future.key in task_keys}
        lost = {key: task for key, task in lost.items() if key not in self._reissued}
        for key in lost:
            del self.futures[key]
        self.under_way -= lost.keys()
        self._reissued |= lost.keys()
        return set(lost.values())

    def forget(self, fit: FitTask, future: Future) -> None:
        if self.futures.get(fit.key) is future:
            del self.futures[fit.key]

    def forget_failed(self, state: JobState) -> None:
        """Drop this job's failed fits, so that they are fitted again."""
        for fit in state.fits:
            if fit.key in self.futures and self.futures[fit.key].status == "error":
                del self.futures[fit.key]
