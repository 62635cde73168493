"""An early first block for each row of the results, so that a run soon shows where it is going."""

import time
from collections.abc import Callable, Hashable
from functools import partial

from dasksub.execution.scheduling.forecast import Forecast
from dasksub.execution.scheduling.job_queue import JobQueue
from dasksub.execution.scheduling.job_state import JobState
from dasksub.execution.scheduling.submission import SubmittedTask

PREVIEW_SECONDS = 1.0
_LOST_SHARE = 0.03  # of the run's foreseen work
_LOST_SECONDS = 2.0  # for each slot, however short the run seems so far
_HELD_FITS = 8  # for each slot; a fit stays on the cluster until its jobs are done
_TELLING_SECONDS = 0.5  # a shorter block says little about the cost of a long one


class Previews:
    """Goes round one job of each row before the regular order, while that loses little time.

    What it loses is set-up, which a worker may have to repeat when it comes back to a model.
    """

    def __init__(self, forecast: Forecast) -> None:
        self._forecast, self._queue = forecast, JobQueue([])
        self._seen: set[Hashable] = set()  # rows
        self._met: set[Hashable] = set()  # kinds that have had a block
        self._pending: set[JobState] = set()
        self._unfitted: set[JobState] = set()  # whose method needs no task to fit it
        self._holding: set[JobState] = set()  # left unfinished, with a fitted method
        self._needed_again: set[str] = set()  # models of jobs that get no preview
        self._visitors: dict[str, set[str | None]] = {}  # the workers that each model has had
        self._lost = self._affordable = self._priced_at = 0.0

    def begin_round(self, states: list[JobState]) -> None:
        chosen, self._needed_again = [], set()
        for state in states:
            if self._seen.issuperset(rows := state.rows):
                self._needed_again.add(state.model)
            else:
                self._seen.update(rows)
                chosen.append(state)
        self._queue, self._pending = JobQueue(chosen), set(chosen)
        self._unfitted = {state for state in chosen if not state.job.method.fit_as_task}

    def next_for(
        self, worker: str | None, fitting: set[str], suits: Callable[[JobState], bool], slots: int
    ) -> JobState | None:
        """As `JobQueue.next_for`.

        While other rows wait, fits take half of the slots at most, and a model has one worker.
        """
        if not self._pending or not self._can_afford(slots):
            return None
        held = {state.model for state in self._holding}

        def is_due(spares_workers: bool, joins: bool, state: JobState) -> bool:
            if state not in self._pending or not suits(state):
                return False
            if state.job.method.fit_as_task and state.model not in held:
                return not spares_workers and len(held) < _HELD_FITS * slots
            visitors = self._visitors.get(state.model, {worker})
            return worker in visitors or (joins and self._is_cheap(state))

        is_fitting = len(fitting) >= slots // 2 and not self._pending.isdisjoint(self._unfitted)
        for terms in dict.fromkeys([(is_fitting, False), (False, False), (False, True)]):
            if state := self._queue.next_for(worker, fitting, partial(is_due, *terms)):
                return state
        return None

    def sent(self, task: SubmittedTask) -> None:
        state = task.state
        if task.is_preview and state.job.method.fit_as_task:
            self._holding.add(state)
        if not task.fit:
            self._pending.discard(state)
            if task.is_preview:
                self._visitors.setdefault(state.model, set()).add(task.worker)
                state.set_aside()

    def discard(self, state: JobState) -> None:
        """Forget a job that has nothing left."""
        self._pending.discard(state)
        self._unfitted.discard(state)
        self._holding.discard(state)
        self._queue.discard(state)

    def measured(self, task: SubmittedTask, scoring: float, set_up: float) -> None:
        """Note a block's seconds. One that was too short to time its job by is followed up.

        Call it before `JobQueue.measured`.
        """
        state = task.state
        self._met.add(state.kind)
        if task.is_preview:
            if state.left or state.model in self._needed_again:
                self._lost += set_up
            if scoring < _TELLING_SECONDS and state.left and len(task.positions) > state.largest:
                self._pending.add(state)

    def _is_cheap(self, state: JobState) -> bool:
        """Whether a further worker is known to set the job's model up in little time."""
        return state.kind in self._met and self._forecast.set_up(state) < PREVIEW_SECONDS

    def _can_afford(self, slots: int) -> bool:
        if self._lost > _LOST_SECONDS * slots and time.monotonic() > self._priced_at + 1:
            self._affordable = _LOST_SHARE * (self._forecast.spent + self._forecast.left(()).total)
            self._priced_at = time.monotonic()
        return self._lost <= max(_LOST_SECONDS * slots, self._affordable)
