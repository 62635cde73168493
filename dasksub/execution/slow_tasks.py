"""Which tasks take too long, and so which work a free worker should leave for last."""

import time
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from dasksub.execution import timeouts
from dasksub.execution.courier import Flight
from dasksub.execution.roster import Roster
from dasksub.execution.work import Work

_MOST_OVERDUE = 4  # on one worker, since each holds its memory


class SlowTask(NamedTuple):
    flight: Flight
    seconds: float
    worker: str

    @property
    def is_overdue(self) -> bool:
        return self.seconds > timeouts.OVERDUE_SECONDS[self.flight.kind]


def find_slow(flights: dict[str, Flight], roster: Roster) -> list[SlowTask]:
    """The tasks that have run for longer than a block should, oldest first."""
    found = []
    for member in roster.members:
        ages = {key: age for key, age in member.executing.items() if key in flights}
        if member.is_silent:
            waiting = [flight for key, flight in flights.items() if key in member.held_up]
            ages = {key: ages.get(key, 0.0) for key in _likely_running(waiting)}
        for key, age in ages.items():
            seconds = min(age + member.silent_seconds, time.monotonic() - flights[key].sent)
            if seconds > timeouts.OVERDUE_SECONDS["block"]:
                found.append(SlowTask(flights[key], seconds, member.address))
    return sorted(found, key=lambda task: -task.seconds)


def _likely_running(waiting: list[Flight]) -> list[Any]:
    """The keys of the tasks that may have silenced a worker, which cannot say how far it got.

    Only users' code holds Python's lock for long, so that is each such method's first in line.
    """
    methods = {one.work.job.method.title: one for one in reversed(waiting)}
    users = [one for one in methods.values() if one.work.job.method.is_users]
    return [one.future.key for one in users or waiting[:1]]


class Precedence:
    """Keeps a method that may never return from taking every worker while others have work."""

    def __init__(self) -> None:
        self.overdue: list[Flight] = []
        self._untried = Counter[str]()  # tasks in flight, of users' methods with no block done yet
        self._tried: set[str] = set()

    def sent(self, flight: Flight) -> None:
        method = flight.work.job.method
        if method.is_users and method.title not in self._tried:
            self._untried[method.title] += 1

    def settled(self, flight: Flight) -> None:
        title = flight.work.job.method.title
        if flight.outcome:
            self._tried.add(title)
        self._untried[title] -= 1
        if title in self._tried or self._untried[title] <= 0:
            del self._untried[title]

    def preferences(self, waiting: Callable[[], set[str]]) -> list[Callable[[Work], bool]]:
        """Tests for work to take before any other: other methods, then other settings."""
        methods = {flight.work.job.method.title for flight in self.overdue} | set(self._untried)
        fitting = {flight.work.job.method.title for flight in self.overdue if flight.fit}
        settings = {flight.work.job.method.identity for flight in self.overdue}

        def other_method(work: Work) -> bool:
            return work.job.method.title not in methods

        def other_setting(work: Work) -> bool:
            # Many settings of a method may all be slow to fit, and would pile up on a worker.
            method = work.job.method
            return method.title not in fitting and method.identity not in settings

        tests: list[Callable[[Work], bool]] = []
        if methods and waiting() - methods:
            tests.append(other_method)
        if any(not flight.fit for flight in self.overdue):
            tests.append(other_setting)
        return tests

    def set_aside(self, n_flights: int, workers: Collection[str | None]) -> list[Flight]:
        """The overdue tasks beside which other work may run.

        Long fits are common, so only one worker doubles up, and only if nothing else moves.
        """
        count = Counter(flight.worker for flight in self.overdue)
        roomy = {worker for worker in workers if count[worker] < _MOST_OVERDUE}
        spare = min(roomy, key=count.__getitem__, default=None)
        is_stuck = len(self.overdue) == n_flights
        return [
            flight
            for flight in self.overdue
            if flight.worker in roomy and (not flight.fit or (is_stuck and flight.worker == spare))
        ]
