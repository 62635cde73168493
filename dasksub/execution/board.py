"""Which job a free worker should take next, and how much of it."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterator

from dasksub.execution.work import FIRST_BLOCK, Work
from dasksub.stages.scoring import refits_each_row

BLOCK_SECONDS = 3.0  # about what an interruption loses, per worker
_SHORTEST_SECONDS = 0.3  # below this, a task's overhead shows
_GROWTH = 32  # of a block over the largest measured


class Board:
    """Keeps each worker on one training set and model for as long as there is work for it."""

    def __init__(self, works: list[Work]) -> None:
        groups: dict[str, dict[str, list[Work]]] = {}
        self._unstarted = Counter(work.job.method.title for work in works)
        # Long fits start first, so that none is left to run alone at the end.
        for work in sorted(works, key=lambda work: not work.job.method.costly):
            trial = work.job.trial
            models = groups.setdefault(trial.training_key(0), {})
            models.setdefault(trial.model_key(work.job.method), []).append(work)
        # A group, the work on one training set, is untouched until a worker opens it.
        self._untouched = deque(
            deque(work for model in models.values() for work in model) for models in groups.values()
        )
        self._opened: list[deque[Work]] = []
        self._started: list[Work] = []
        self._at: dict[str | None, tuple[Work, deque[Work]]] = {}  # each worker's work and group
        self._cost_of_kind: dict[tuple[object, ...], float] = {}

    def __bool__(self) -> bool:
        self._tidy()
        return bool(self._untouched or self._opened or self._started)

    def add(self, works: list[Work]) -> None:
        self._untouched.appendleft(deque(works))
        self._unstarted.update(work.job.method.title for work in works)

    def methods(self) -> set[str]:
        """Those that have work left to hand out."""
        return set(+self._unstarted) | {one.job.method.title for one in self._started if one.left}

    def next_for(
        self, worker: str | None, fitting: set[str], suits: Callable[[Work], bool] = bool
    ) -> Work | None:
        """Work that suits, and does not have to wait for one of the fits under way."""

        def is_ready(work: Work) -> bool:
            waits = any(fit.key in fitting for fit in work.fits)
            return work.left > 0 and not waits and suits(work)

        current, own = self._at.get(worker, (None, deque()))
        if current and is_ready(current):
            return current
        for group in self._groups_from(own):
            if work := next(filter(is_ready, group), None):
                group.remove(work)
                self._started.append(work)
                self._unstarted[work.job.method.title] -= 1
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
        shortest = _SHORTEST_SECONDS * longest / BLOCK_SECONDS
        return min(longest, max(shortest, left / (3 * slots)))

    def block_size(self, work: Work, seconds: float, slots: int) -> int:
        if timeout := work.job.method.timeout:  # which no block should meet through its size
            affordable = int(min(seconds, timeout / 4) / work.cost) if work.cost else 1
            return max(1, min(affordable, _GROWTH * work.largest))
        if work.cost is not None:
            # Narrow blocks raise the cost of a sample, which would make the next ones narrower.
            least = min(FIRST_BLOCK, work.left // (2 * slots)) if work.wants_wide_blocks else 1
            return max(1, least, min(int(seconds / work.cost), _GROWTH * work.largest))
        if cost := self._cost_of_kind.get(work.kind):
            return max(1, int(BLOCK_SECONDS / 4 / (cost * len(work.job.keys))))
        if refits_each_row(work.job.trial, work.job.method):
            return 2
        return max(2, FIRST_BLOCK // math.isqrt(len(work.job.keys)))

    def may_take_long(self, work: Work, size: int) -> bool:
        """Whether a block might become overdue, so that no other should wait behind it."""
        if work.cost is None:
            return work.job.method.costly and work.kind not in self._cost_of_kind
        return work.cost * size > 3 * BLOCK_SECONDS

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
        return work.left * (work.cost or BLOCK_SECONDS / FIRST_BLOCK) / (1 + work.in_flight)

    def _tidy(self) -> None:
        self._opened = [group for group in self._opened if group]
        self._started = [work for work in self._started if work.left]
