"""Which job a free worker should take next, and how much of it."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterator

from dasksub.execution.scheduling.job_state import FIRST_BLOCK, JobState
from dasksub.pipeline.scoring import refits_each_row
from dasksub.sweep.costs import CostModel

BLOCK_SECONDS = 3.0  # about what an interruption loses, per worker
_SHORTEST_SECONDS = 0.3  # below this, a task's overhead shows
_GROWTH = 32  # of a block over the largest measured


class JobQueue:
    """Keeps each worker on one training set and model for as long as there is work for it."""

    def __init__(self, states: list[JobState], costs: CostModel | None = None) -> None:
        groups: dict[str, dict[str, list[JobState]]] = {}
        self._unstarted = Counter(state.title for state in states)
        # Long fits start first, so that none is left to run alone at the end.
        for state in sorted(states, key=lambda state: not state.job.method.fit_as_task):
            models = groups.setdefault(state.job.spec.training_key(0), {})
            models.setdefault(state.model, []).append(state)
        # A group, the work on one training set, is untouched until a worker opens it.
        self._untouched = deque(
            deque(state for model in models.values() for state in model)
            for models in groups.values()
        )
        self._group_of = {state: group for group in self._untouched for state in group}
        self._opened: list[deque[JobState]] = []
        self._started: list[JobState] = []
        self._at: dict[
            str | None, tuple[JobState, deque[JobState]]
        ] = {}  # each worker's work and group
        self.costs = costs or CostModel()

    def __bool__(self) -> bool:
        self._tidy()
        return bool(self._untouched or self._opened or self._started)

    def add(self, states: list[JobState]) -> None:
        self._untouched.appendleft(deque(states))
        self._group_of |= dict.fromkeys(states, self._untouched[0])
        self._unstarted.update(state.title for state in states)

    def discard(self, state: JobState) -> None:
        """Take a job out of its group, where it would wait for ever if previews have ended it."""
        if (group := self._group_of.pop(state, None)) is not None:
            group.remove(state)
            self._unstarted[state.title] -= 1

    def methods(self) -> set[str]:
        """The names of the methods that have work left to hand out."""
        return set(+self._unstarted) | {one.title for one in self._started if one.left}

    def next_for(
        self, worker: str | None, fitting: set[str], suits: Callable[[JobState], bool] = bool
    ) -> JobState | None:
        """Work that suits, and does not have to wait for one of the fits under way."""

        def is_ready(state: JobState) -> bool:
            waits = any(fit.key in fitting for fit in state.fits)
            return state.left > 0 and not waits and suits(state)

        current, own = self._at.get(worker, (None, deque()))
        if current and is_ready(current):
            return current
        for group in self._groups_from(own):
            if state := next(filter(is_ready, group), None):
                self.discard(state)
                self._started.append(state)
                self._at[worker] = state, group
                return state
        self._tidy()
        if state := max(filter(is_ready, self._started), key=self._backlog, default=None):
            self._at[worker] = state, own
        return state

    def block_seconds(self, slots: int) -> float:
        """A block's target time: longer on a large cluster, and shorter as the work runs out."""
        longest = max(BLOCK_SECONDS, slots / 100)
        if self._untouched or any(self._opened):
            return longest
        left = sum(state.left * (state.cost or 0) for state in self._started)
        shortest = _SHORTEST_SECONDS * longest / BLOCK_SECONDS
        return min(longest, max(shortest, left / (3 * slots)))

    def block_size(self, state: JobState, seconds: float, slots: int) -> int:
        if timeout := state.job.method.timeout:  # which no block should meet through its size
            affordable = int(min(seconds, timeout / 4) / state.cost) if state.cost else 1
            return max(1, min(affordable, _GROWTH * state.largest))
        if state.least_block > FIRST_BLOCK:
            # Equal blocks, as many for each worker: narrow ones at the end would each cost a pass.
            turns = max(1, round(state.job.size / (slots * state.least_block)))
            least = max(FIRST_BLOCK, math.ceil(state.job.size / (slots * turns)))
            return least * max(1, int(seconds / (state.cost * least)) if state.cost else 1)
        if state.cost is not None:
            # Narrow blocks raise the cost of a sample, which would make the next ones narrower.
            least = min(state.least_block, state.left // (2 * slots))
            return max(1, least, min(int(seconds / state.cost), _GROWTH * state.largest))
        first = max(2, FIRST_BLOCK // math.isqrt(len(state.job.keys)))
        if cost := self.costs.per_sample(state.kind):
            affordable = int(BLOCK_SECONDS / 4 / (cost * len(state.job.keys)))
            return max(affordable, min(first, state.least_block))
        return 2 if refits_each_row(state.job.spec, state.job.method) else first

    def may_take_long(self, state: JobState, size: int) -> bool:
        """Whether a block might become overdue, so that no other should wait behind it."""
        if state.cost is None:
            return state.job.method.fit_as_task and not self.costs.per_sample(state.kind)
        return state.cost * size > 3 * BLOCK_SECONDS

    def measured(self, state: JobState, size: int, seconds: float) -> None:
        cost = max(seconds, 1e-4) / size
        # A small block that comes back late would overstate the cost.
        if state.cost is None or 4 * size >= state.largest or cost < state.cost:
            state.cost = cost
            self.costs.add(cost * size, size * len(state.job.keys), state.kind)
        state.largest = max(state.largest, size)

    def _groups_from(self, own: deque[JobState]) -> Iterator[deque[JobState]]:
        yield own
        while self._untouched:
            self._opened.append(self._untouched.popleft())
            yield self._opened[-1]
        yield from self._opened

    @staticmethod
    def _backlog(state: JobState) -> float:
        return state.left * (state.cost or BLOCK_SECONDS / FIRST_BLOCK) / (1 + state.in_flight)

    def _tidy(self) -> None:
        while self._untouched and not self._untouched[0]:
            self._untouched.popleft()
        self._opened = [group for group in self._opened if group]
        self._started = [state for state in self._started if state.left]
