"""The costly fits on the cluster, each kept for as long as some job needs it."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from distributed import Future

from dasksub.execution.scheduling.job_state import FitTask, JobState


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
        """Of two tasks for one fit, the first to succeed serves."""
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
