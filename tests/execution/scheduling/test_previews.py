"""The order of work and the time left, on simulated workers whose tasks take known times."""

import heapq
from itertools import count
from types import SimpleNamespace

import pytest

import dasksub
from dasksub.execution.clusters.worker_monitor import WorkerInfo
from dasksub.execution.scheduling import dispatcher, forecast, previews
from dasksub.execution.scheduling.submission import SubmittedTask
from dasksub.execution.worker.tasks import BlockResults

SAMPLE_SECONDS = {"nsc": 0.01, "knn": 0.03, "svm": 0.05, "src": 0.2}


class Simulation:
    """Two workers that each keep only their last model, and stand in for all that a run touches."""

    def __init__(self, monkeypatch, plan, set_up, fit_seconds):
        self.now, self.first_seen, self.forecasts = 0.0, {}, []
        self._set_up, self._fit_seconds = set_up, fit_seconds
        self._free, self._model, self._ends, self._numbers = {}, {}, [], count()
        clock = SimpleNamespace(monotonic=lambda: self.now)
        for module in forecast, previews:
            monkeypatch.setattr(module, "time", clock)
        monkeypatch.setattr(dispatcher, "Submitter", lambda *given: self)
        monkeypatch.setattr(dispatcher, "ResultCollector", lambda client: self)
        workers = [WorkerInfo(name, name, 1, "running", 0, 0) for name in "ab"]
        monitor = SimpleNamespace(
            workers=workers, threads={"a": 1, "b": 1}, stuck=[], is_cut_off=False
        )
        writer = SimpleNamespace(store=plan.store, add=lambda blocks: None)
        connection = SimpleNamespace(kind="local", client=None)
        run = self.dispatcher = dispatcher.Dispatcher(connection, monitor, writer, fail_fast=False)
        monkeypatch.setattr(plan, "updated", lambda: SimpleNamespace(jobs=[]))
        run.run(plan, lambda: self.forecasts.append((self.now, run.work_left().on(2))))

    def fit(self, state, fit, needs, worker):
        return self._queued(SubmittedTask(state, worker, Handle(), [], fit), self._fit_seconds)

    def block(self, state, size, needs, worker):
        task = SubmittedTask(state, worker, Handle(), [], None, state.take(size))
        seconds = len(task.positions) * SAMPLE_SECONDS[state.title]
        task.outcome = BlockResults([], seconds)
        seconds += self._set_up * (self._model.get(worker) != state.model)
        self._model[worker] = state.model
        return self._queued(task, seconds)

    def _queued(self, task, seconds):
        self._free[task.worker] = max(self.now, self._free.get(task.worker, 0)) + seconds
        heapq.heappush(self._ends, (self._free[task.worker], next(self._numbers), task))
        return task

    def completed(self, seconds):
        if self._ends[0][0] > self.now + 1:
            self.now += 1
            return []
        self.now, _, task = heapq.heappop(self._ends)
        for row in () if task.fit else task.state.rows:
            self.first_seen.setdefault(row, self.now)
        return [task]

    def follow(self, task):
        pass

    def close(self):
        pass


class Handle:
    def __init__(self):
        self.key, self.status = self, "finished"


@pytest.fixture
def simulate(sweep_of, monkeypatch):
    corruptions = [{"name": "pixels", "fraction": [0.1, 0.2, 0.3]}]
    methods = [{"name": list(SAMPLE_SECONDS)}]
    sweep = sweep_of(protocol={"name": "holdout"}, corruptions=corruptions, methods=methods)
    return lambda set_up, fit_seconds: Simulation(
        monkeypatch, dasksub.plan(sweep | {"repeats": 8}), set_up, fit_seconds
    )


@pytest.mark.parametrize(("set_up", "fit_seconds"), [(0, 0), (1, 2), (0.5, 40)])
def test_every_row_starts_early_and_the_time_left_is_then_right(simulate, set_up, fit_seconds):
    run = simulate(set_up, fit_seconds)
    assert len(run.first_seen) == 12 and max(run.first_seen.values()) < run.now / 8
    for now, left in run.forecasts:
        if 0.125 < now / run.now < 0.9:
            assert left == pytest.approx(run.now - now, rel=0.3)


@pytest.mark.parametrize("set_up", [1, 30])
def test_previews_cost_at_most_a_twentieth(simulate, monkeypatch, set_up):
    early = simulate(set_up, 2)
    monkeypatch.setattr(previews.Previews, "next_for", lambda *given: None)
    plain = simulate(set_up, 2)
    assert early.now < 1.05 * plain.now


def test_fits_that_wait_for_their_jobs_are_few(sweep_of, monkeypatch):
    held = []
    monkeypatch.setattr(previews, "_HELD_FITS", 2)
    monkeypatch.setattr(
        Simulation, "follow", lambda self, task: held.append(len(self.dispatcher._fits.futures))
    )
    plan = dasksub.plan(sweep_of(methods=[{"name": "svm", "C": list(range(1, 21))}]))
    Simulation(monkeypatch, plan, 0, 1)
    assert max(held) <= 2 * 2 + 4  # and those of the jobs in flight
