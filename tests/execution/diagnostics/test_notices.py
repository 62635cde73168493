from types import SimpleNamespace

import numba
import pytest

import dasksub
from dasksub import timing
from dasksub.api import run_sweep
from dasksub.execution import run
from dasksub.execution.clusters.worker_monitor import WorkerInfo
from dasksub.execution.diagnostics.notices import task_notices
from dasksub.execution.diagnostics.progress import ProgressTracker
from dasksub.execution.scheduling.job_state import FitTask, JobState
from dasksub.execution.scheduling.slow_tasks import slow_tasks
from dasksub.execution.scheduling.submission import SubmittedTask
from dasksub.stages.baselines import KNN
from dasksub.timing import COMPILING, SETTING_UP
from tests.execution.runs import until

FIT = FitTask("key", None)


@pytest.mark.parametrize(
    ("fit", "history", "brief", "logged"),
    [
        (None, [(90, COMPILING, "")], ["Compiling kernels for Mine: 0:01:30."], []),
        (None, [(90, SETTING_UP, COMPILING)], ["Compiling kernels for Mine: 0:01:30."], []),
        (None, [(90, COMPILING, ""), (95, "", "")], [], []),
        (
            None,
            [(90, COMPILING, ""), (95, SETTING_UP, "")],
            ["Fitting Mine on digits: 0:01:35."],
            [],
        ),
        (None, [(20, "", COMPILING)], [], ["Slow: a block of Mine on digits has run for 0:00:20."]),
        (FIT, [(2, "", "")], ["Fitting Mine on digits: 0:00:02."], []),
        (FIT, [(20, "", "")], [], ["Fitting Mine on digits: 0:00:20."]),
        (FIT, [(70, "", "")], [], ["Slow: a fit of Mine on digits has run for 0:01:10."]),
    ],
)
def test_only_what_is_slow_is_called_so(sweep_of, fit, history, brief, logged):
    plan = dasksub.plan(sweep_of(methods=[{"name": "knn", "label": "Mine"}]))
    task = SubmittedTask(
        JobState(plan.jobs[0]), "a", SimpleNamespace(key="task"), [], fit, sent=-1000
    )
    for age, own, other in history:
        workers = [
            WorkerInfo("a", "a", 1, "running", 0, 1, {"task": age}, activity=own),
            WorkerInfo("b", "b", 1, "running", 0, 1, activity=other),
        ]
        slow_tasks({"task": task}, SimpleNamespace(workers=workers))
    assert task_notices([task], ProgressTracker(plan.manifest)) == (brief, logged)


def test_a_process_knows_when_numba_compiles():
    seen = [timing.activity()]

    def probe():
        pass

    @numba.extending.overload(probe)
    def while_compiling():
        seen.append(timing.activity())
        return lambda: None

    numba.njit(lambda: probe())()
    assert [*seen[:2], timing.activity()] == ["", COMPILING, ""]


def test_a_workers_set_up_reaches_the_client(sweep_of, client, monkeypatch):
    told, fit = [], KNN.fit

    def slow_fit(self, training, context):
        until(lambda: any(told), 30)
        return fit(self, training, context)

    def listen(tasks, names):
        told.extend(task.activity == SETTING_UP for task in tasks)
        return [], []

    monkeypatch.setattr(KNN, "fit", slow_fit)
    monkeypatch.setattr(run, "task_notices", listen)
    report = run_sweep(sweep_of(methods=[{"name": "knn"}], seed=715), client=client)
    assert any(told) and not report.failed
