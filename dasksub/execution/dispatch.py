"""The run loop: keep every worker busy, and store what comes back."""

import operator
import pickle
import uuid
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from dask.task_spec import Task
from distributed import KilledWorker

from dasksub import __version__
from dasksub.errors import ClusterError, InputError
from dasksub.execution.board import Board
from dasksub.execution.connection import Connection
from dasksub.execution.courier import Courier, Flight
from dasksub.execution.fits import Fits
from dasksub.execution.provenance import source_digest
from dasksub.execution.roster import MEMORY_ADVICE, SCHEDULER_LOST, Roster
from dasksub.execution.slow_tasks import Precedence, SlowTask, find_slow
from dasksub.execution.standalone import as_expression, enter
from dasksub.execution.tasks import Outcome, TaskError, fit_stage, score_block, timeout_summary
from dasksub.execution.versions import PYTHON
from dasksub.execution.work import Work
from dasksub.store.ledger import Failure
from dasksub.store.writer import Writer
from dasksub.sweep.plan import Job

_DEPTH = 2  # tasks per worker thread: one runs while the next one's answer travels
_TICK_SECONDS = 0.25
_KILLED = (
    "it killed its worker, also with nothing else running. The usual cause is memory: "
    + MEMORY_ADVICE
)
# Only the worker evaluates this: the scheduler needs no dasksub, and a worker without it is named.
_ENTRY = Task(None, eval, as_expression(enter))


class Dispatcher:
    """Places tasks itself: dask would pile them on whichever worker holds their fit."""

    def __init__(
        self,
        connection: Connection,
        roster: Roster,
        writer: Writer,
        on_tick: Callable[[list[SlowTask]], None],
        *,
        fail_fast: bool,
    ) -> None:
        self.run_id = uuid.uuid4().hex[:8]
        self.computed = Counter[str]()  # samples, by part
        self.stopped = False
        self._client, self._roster, self._writer = connection.client, roster, writer
        self._on_tick, self._fail_fast = on_tick, fail_fast
        # Local workers have the very modules that we do.
        self._source = "" if connection.kind == "local" else source_digest()
        self._owns_workers = connection.kind not in ("client", "scheduler")
        self._precedence = Precedence()
        self._posted: set[tuple[str, str]] = set()  # each key and part
        self._planned_at = -1  # how much had been computed
        self._board, self._fits, self._courier = Board([]), Fits(), Courier(self._client)
        self._flights: dict[Any, Flight] = {}  # by task key
        self._load = Counter[str | None]()  # by worker
        self._suspects: list[Work] = []  # near a worker's death; each is run alone at the end
        self._candidates: list[Work] = []  # the winner's fit is needed again for the test rows

    def run(self, jobs: Iterable[Job], replan: Callable[[], list[Job]]) -> None:
        """Compute and store the jobs, or record why not. ``replan`` gives those now pending."""
        self._post([Work(job) for job in jobs])
        while not self.stopped and (self._board or self._flights or self._suspects):
            if self._suspects and not (self._board or self._flights):
                self._try_a_suspect()
            self._fill()
            self._collect()
            slow = find_slow(self._flights, self._roster)
            self._withdraw(slow)
            slow = [task for task in slow if task.flight.future.key in self._flights]
            self._precedence.overdue = [task.flight for task in slow if task.is_overdue]
            if slow and len(self._precedence.overdue) == len(self._flights):
                self._look_ahead(replan)
            self._on_tick(slow)

    def close(self) -> None:
        """Leave nothing of ours on a cluster that goes on."""
        for flight in self._flights.values():
            flight.future.release()
        for future in self._fits.futures.values():
            future.release()

    def _post(self, works: list[Work]) -> None:
        self._board = Board(works)
        self._posted = {(key, work.job.part) for work in works for key in work.job.keys}
        self._fits.hold(works)
        for work in self._candidates:
            self._fits.release(work)
        self._candidates = [
            work
            for work in works
            if work.job.part == "validation" and work.job.trial.protocol.tests_only_best
        ]
        self._fits.hold(self._candidates)

    def _repost(self, works: list[Work]) -> None:
        self._fits.hold(works)
        self._board.add(works)

    def _look_ahead(self, replan: Callable[[], list[Job]]) -> None:
        """Start the test rows of the methods that are tuned, while another method is overdue."""
        if self._planned_at != (done := self.computed.total()):
            self._planned_at = done
            jobs = [job for job in replan() if (job.keys[0], job.part) not in self._posted]
            self._posted |= {(key, job.part) for job in jobs for key in job.keys}
            self._repost([Work(job) for job in jobs])

    def _try_a_suspect(self) -> None:
        while self._suspects and not self._board:
            work = self._suspects.pop()
            if work.job.keys[0] in self._writer.ledger.failures:  # in another block or fold
                self._fits.release(work)
            else:
                self._board.add([work])

    def _fill(self) -> None:
        # With no workers yet, a few waiting tasks tell an adaptive cluster to start some.
        threads: dict[Any, int] = self._roster.threads or {None: 1}
        slots = sum(threads.values())
        seconds = self._board.block_seconds(slots)
        aside = Counter[str | None]()
        for flight in self._precedence.set_aside(len(self._flights), threads):
            aside[flight.worker] += flight.weight
        for level in range(1, _DEPTH * max(threads.values()) + 1):
            for worker, count in threads.items():
                room = min(level, _DEPTH * count) - self._load[worker]
                if room + aside[worker] <= 0:
                    continue
                work = self._next_for(worker, takes_any=room > 0)
                if work is None and room <= 0:
                    continue
                if work is None or (work.alone and self._flights):
                    return
                self._launch(work, worker, seconds, slots)

    def _next_for(self, worker: str | None, *, takes_any: bool) -> Work | None:
        tests = self._precedence.preferences(self._board.methods)
        for suits in [*tests, bool] if takes_any else tests:
            while work := self._board.next_for(worker, self._fits.under_way, suits):
                if not all(key in self._writer.ledger.failures for key in work.job.keys):
                    return work
                work.abandon()  # it failed in another block or fold, and might time out again
                self._release_if_done(work)
        return None

    def _launch(self, work: Work, worker: str | None, seconds: float, slots: int) -> None:
        fit, needs = self._fits.first_missing(work)
        if fit:
            stage = work.job.method if fit.step is None else work.job.trial.steps[fit.step]
            arguments: tuple[Any, ...] = (work.order, fit.step, *needs)
            future = self._submit(f"fit_{stage.title}", worker, fit_stage, *arguments)
            flight = Flight(work, worker, future, fit)
            self._fits.started(fit, future)
        else:
            positions = work.take(self._board.block_size(work, seconds, slots))
            arguments = (work.order, pickle.dumps(positions), *needs)
            future = self._submit(work.job.method.title, worker, score_block, *arguments)
            flight = Flight(work, worker, future, positions=positions)
        flight.needs = tuple(need.key for need in needs)
        if fit or self._board.may_take_long(work, len(flight.positions)):
            flight.weight = _DEPTH  # nothing should wait behind a task of unknown length
        self._flights[future.key] = flight
        self._load[worker] += flight.weight
        self._precedence.sent(flight)
        work.in_flight += 1
        self._courier.follow(flight)

    def _submit(self, name: str, worker: str | None, task: Callable[..., Any], *given: Any) -> Any:
        # The dashboard draws a bar for each prefix, and cuts a prefix at a hyphen.
        prefix = "".join(c if c.isalnum() else "_" for c in name.rpartition(":")[2])
        place: Any = {"workers": [worker], "allow_other_workers": True} if worker else {}
        call = (_ENTRY, PYTHON, __version__, self._source, task.__name__, *given)
        key = f"{prefix}-{uuid.uuid4().hex[8:]}{self.run_id}"
        try:
            return self._client.submit(operator.call, *call, key=key, **place)
        except Exception:
            self._roster.refresh()  # says so, if the scheduler is gone
            raise

    def _collect(self) -> None:
        arrivals = self._courier.landed(_TICK_SECONDS)
        landed = [flight for flight in arrivals if self._flights.pop(flight.future.key, None)]
        self._store([(flight, flight.outcome) for flight in landed if flight.outcome])
        for flight in landed:
            if flight.lost:
                raise ClusterError(SCHEDULER_LOST)
            if flight.error and not flight.outcome:
                self._blame(flight, flight.error)
            self._settle(flight)
            if flight.fit and not flight.error:
                for twin in [one for one in self._flights.values() if one.fit == flight.fit]:
                    self._take_back(twin)

    def _withdraw(self, slow: list[SlowTask]) -> None:
        """Take back what waits on a stalled or silent worker, where dask would leave it."""
        silent = [member for member in self._roster.members if member.is_silent]
        held_up = {key for member in silent for key in member.held_up}
        running = [task for task in slow if task.flight.future.key in held_up]
        for task in running:
            self._give_up_on(task)
        stuck = set(self._roster.stuck)
        if silent and self._roster.threads:
            withheld = {key for member in silent for key in member.withheld}
            lost = self._fits.reissue(withheld)
            stuck |= withheld | held_up
            started = {key for member in self._roster.members for key in member.executing}
            stuck |= {k for k, one in self._flights.items() if lost & set(one.needs)} - started
            stuck -= {task.flight.future.key for task in running}
        for key in stuck & self._flights.keys():
            self._take_back(self._flights[key])

    def _give_up_on(self, task: SlowTask) -> None:
        """Try a silent worker's task elsewhere, once: a second silence is the task's own doing."""
        flight, work = task.flight, task.flight.work
        method = work.job.method
        if method.timeout and task.seconds > method.timeout:
            self._roster.restart(task.worker)
            if work.reissued:
                self._take_back(flight, TaskError(timeout_summary(flight.kind, method), "", False))
            else:
                work.reissued = True
                self._take_back(flight)
        elif self._roster.threads and flight.fit:
            self._fits.reissue([flight.future.key])  # it goes on too, and the first to end serves
        elif self._roster.threads and not work.reissued:
            work.reissued = True
            self._take_back(flight)

    def _take_back(self, flight: Flight, error: TaskError | None = None) -> None:
        """Withdraw a task, to be blamed for ``error`` or else to be sent again."""
        del self._flights[flight.future.key]
        if flight.fit:
            self._fits.forget(flight.fit, flight.future)
        if error:
            self._blame(flight, error)
        elif not flight.fit:
            job = replace(flight.work.job, missing=flight.positions.astype(int))
            self._repost([Work(job, reissued=flight.work.reissued)])
        self._settle(flight, withdrawn=True)
        flight.future.release()

    def _store(self, outcomes: list[tuple[Flight, Outcome]]) -> None:
        self._writer.add([block for _, outcome in outcomes for block in outcome.blocks])
        for flight, outcome in outcomes:
            self._board.measured(flight.work, len(flight.positions), outcome.seconds)
            self.computed[flight.work.job.part] += len(flight.positions) * len(outcome.blocks)
            flight.work.alone = False  # cleared, until it is near another death

    def _blame(self, flight: Flight, error: BaseException) -> None:
        work, killed = flight.work, isinstance(error, KilledWorker)
        if isinstance(error, TaskError) and error.ends_run:
            raise InputError(error.summary)
        if isinstance(error, TaskError) and error.runs_on and self._owns_workers:
            self._roster.restart(error.runs_on)
        if isinstance(error, ImportError):  # from `enter`
            raise InputError(str(error))
        if killed:  # a fit that raised stays, and so fails its other users at once
            self._fits.forget_failed(work)
        undone = np.concatenate([flight.positions, work.abandon()]).astype(int)
        if killed and not work.alone:
            # dask blames every task on a worker that died, the innocent too.
            suspects = work.each_setting(undone, alone=True)
            self._fits.hold(suspects)
            self._suspects += suspects
        elif len(work.job.keys) > 1 and not flight.fit:
            self._repost(work.each_setting(undone, alone=False))
        else:
            self._fail(work.job.keys, _failure(error))

    def _fail(self, keys: Iterable[str], failure: Failure) -> None:
        for key in keys:
            if key not in self._writer.ledger.failures:
                self._writer.fail(key, failure)
        self.stopped |= self._fail_fast

    def _settle(self, flight: Flight, *, withdrawn: bool = False) -> None:
        self._load[flight.worker] -= flight.weight
        self._precedence.settled(flight)
        flight.work.in_flight -= 1
        if flight.fit:
            succeeded = not (withdrawn or flight.error)
            self._fits.settled(flight.fit, flight.future, succeeded=succeeded)
        self._release_if_done(flight.work)

    def _release_if_done(self, work: Work) -> None:
        if not work.left and not work.in_flight:
            self._fits.release(work)


def _failure(error: BaseException) -> Failure:
    if isinstance(error, TaskError):
        return Failure(error.summary, error.details)
    if isinstance(error, KilledWorker):
        return Failure(_KILLED, str(error))
    return Failure(f"{type(error).__name__}: {error}", "")
