"""Which job a free worker should take next, and how much of it."""

import math
import pickle
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dasksub.arrays import IntArray
from dasksub.execution.tasks import Order
from dasksub.seeds import shuffled
from dasksub.stages.pipeline import Pipeline
from dasksub.stages.scoring import refits_each_row
from dasksub.sweep.plan import Job

BLOCK_SECONDS = 3.0  # the most that an interruption loses, per worker
_SHORTEST_SECONDS = 0.3  # below this, a task's overhead shows
_FIRST_BLOCK = 32
_GROWTH = 32
_BLOCK_VALUES = 2**21


class Fit(NamedTuple):
    """A costly fit: a task of its own, whose result goes to every block that needs it."""

    key: str
    step: int | None  # None for the method


@dataclass(eq=False)
class Work:
    """A job under way."""

    job: Job
    in_flight: int = 0
    alone: bool = False  # suspected of killing workers, so run with nothing beside it
    cost: float | None = None  # seconds a sample, as last measured
    largest: int = 0  # block measured

    def __post_init__(self) -> None:
        job = self.job
        self.left = job.size
        self.fits: list[Fit] = []
        if not refits_each_row(job.trial, job.method):
            steps = [index for index, step in enumerate(job.trial.steps) if step.costly]
            self.fits = [Fit(job.trial.step_key(index), index) for index in steps]
            if job.method.costly:
                self.fits.append(Fit(job.trial.model_key(job.method), None))

    @cached_property
    def order(self) -> bytes:
        job, keys = self.job, tuple(fit.key for fit in self.fits)
        return pickle.dumps(Order(job.trial, job.part, job.wanted, job.settings, job.keys, keys))

    @property
    def kind(self) -> tuple[object, ...]:
        """Jobs of one kind cost about the same."""
        trial = self.job.trial
        return trial.fingerprint, trial.protocol.identity, len(trial.steps), self.job.method.title

    @cached_property
    def _queue(self) -> tuple[IntArray, int]:
        """The positions in the order of their blocks, and the size of the largest block.

        A block keeps to one stretch of rows, so that it reads few chunks. Stretches come in a
        random order, so that the accuracy so far is a fair one even on data sorted by class.
        """
        draw, positions = Pipeline(self.job.trial).draw, self.job.positions()
        dataset, n_features = draw.dataset, math.prod(draw.dataset.sample_shape)
        stretch = draw.split.scored(self.job.part)[positions] // max(1, _BLOCK_VALUES // n_features)
        turn = shuffled(int(stretch.max()) + 1, "stretches")[stretch]
        ordered = positions[np.argsort(turn, kind="stable")]
        largest = _BLOCK_VALUES // (n_features + len(dataset.classes) * len(self.job.keys))
        return ordered.astype(np.min_scalar_type(self.job.wanted)), max(_FIRST_BLOCK, largest)

    def take(self, size: int) -> IntArray:
        positions, most = self._queue
        size = min(size, most)
        size = math.ceil(self.left / max(1, round(self.left / size)))  # no crumb at the end
        start = len(positions) - self.left
        self.left -= size
        return positions[start : start + size]

    def abandon(self) -> IntArray:
        """Stop handing out blocks, and return the positions that were not."""
        left, self.left = self.left, 0
        return self._queue[0][self.job.size - left :]

    def each_setting(self, positions: IntArray, *, alone: bool) -> list["Work"]:
        """The same positions as a job for each setting, to find out which one is at fault."""
        pairs = zip(self.job.settings, self.job.keys, strict=True)
        jobs = [replace(self.job, settings=(s,), keys=(k,), missing=positions) for s, k in pairs]
        return [Work(job, alone=alone) for job in jobs]


class Board:
    """Keeps each worker on one training set and model for as long as there is work for it."""

    def __init__(self, works: Iterable[Work]) -> None:
        groups: dict[str, dict[str, list[Work]]] = {}
        # Long fits start first, so that none is left to run alone at the end.
        for work in sorted(works, key=lambda work: not work.job.method.costly):
            trial = work.job.trial
            models = groups.setdefault(trial.training_key(0), {})
            models.setdefault(trial.model_key(work.job.method), []).append(work)
        self._untouched = deque(
            deque(work for model in models.values() for work in model) for models in groups.values()
        )
        self._opened: list[deque[Work]] = []
        self._started: list[Work] = []
        self._at: dict[str | None, tuple[Work, deque[Work]]] = {}
        self._cost_of_kind: dict[tuple[object, ...], float] = {}

    def __bool__(self) -> bool:
        self._tidy()
        return bool(self._untouched or self._opened or self._started)

    def add(self, works: list[Work]) -> None:
        self._untouched.appendleft(deque(works))

    def next_for(self, worker: str | None, fitting: set[str]) -> Work | None:
        """Work that does not have to wait for one of the fits under way."""

        def is_ready(work: Work) -> bool:
            return work.left > 0 and not any(fit.key in fitting for fit in work.fits)

        current, own = self._at.get(worker, (None, deque()))
        if current and is_ready(current):
            return current
        for group in self._groups_from(own):
            if work := next(filter(is_ready, group), None):
                group.remove(work)
                self._started.append(work)
                self._at[worker] = work, group
                return work
        if work := max(filter(is_ready, self._started), key=self._backlog, default=None):
            self._at[worker] = work, own
        return work

    def block_seconds(self, slots: int) -> float:
        """Longer on a large cluster, to spare the client; shorter at the end, to end together."""
        longest = max(BLOCK_SECONDS, slots / 100)
        if self._untouched or any(self._opened):
            return longest
        left = sum(work.left * (work.cost or 0) for work in self._started)
        return min(longest, max(_SHORTEST_SECONDS * longest / BLOCK_SECONDS, left / (3 * slots)))

    def block_size(self, work: Work, seconds: float) -> int:
        if work.cost is not None:
            return max(1, min(int(seconds / work.cost), _GROWTH * work.largest))
        if cost := self._cost_of_kind.get(work.kind):
            return max(1, int(BLOCK_SECONDS / 4 / (cost * len(work.job.keys))))
        if refits_each_row(work.job.trial, work.job.method):
            return 2
        return max(2, _FIRST_BLOCK // math.isqrt(len(work.job.keys)))

    def measured(self, work: Work, size: int, seconds: float) -> None:
        cost = max(seconds, 1e-4) / size
        # A small block that comes back late would overstate the cost.
        if work.cost is None or 4 * size >= work.largest or cost < work.cost:
            work.cost = cost
            self._cost_of_kind[work.kind] = cost / len(work.job.keys)
        work.largest = max(work.largest, size)

    def _groups_from(self, own: deque[Work]) -> Iterator[deque[Work]]:
        yield own
        while self._untouched:
            self._opened.append(self._untouched.popleft())
            yield self._opened[-1]
        yield from self._opened

    @staticmethod
    def _backlog(work: Work) -> float:
        return work.left * (work.cost or BLOCK_SECONDS / _FIRST_BLOCK) / (1 + work.in_flight)

    def _tidy(self) -> None:
        self._opened = [group for group in self._opened if group]
        self._started = [work for work in self._started if work.left]
