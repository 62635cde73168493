"""Tasks that never return, and workers that stop answering."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import dasksub
from dasksub.api import run_sweep
from dasksub.execution.clusters import worker_monitor
from dasksub.execution.worker import timeouts
from tests.execution.runs import N_TEST, SAMPLES, until

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process controls")


@pytest.fixture
def study(study_of, monkeypatch):
    monkeypatch.chdir((made := study_of()).folder)
    yield made
    (made.folder / "release").touch()


def sweep(study, *methods, **protocol):
    hanging, *others = methods
    first = {"name": "subjects:Hanging", "folder": str(study.folder)} | hanging
    keys = {"results": "results", "datasets": ["digits.zarr"], "protocol": protocol}
    return keys | {"methods": [first, *others]}


def statuses(study):
    return dasksub.open_results(study.results).to_frame().status.tolist() if study.stored() else []


@pytest.mark.parametrize(
    ("hanging", "protocol", "expected"),
    [
        ({}, {}, ["partial"]),
        ({"grace": 1}, {}, ["partial"]),
        ({"stage": "fit"}, {"name": "kfold"}, ["partial"]),
        ({"stage": ["predict", "neither"]}, {}, ["partial", "complete"]),
        ({}, {"validation": 0.2, "test": "best"}, ["partial"]),
    ],
)
def test_other_work_ends_while_a_task_hangs_and_is_named(
    study, client, monkeypatch, capsys, hanging, protocol, expected
):
    monkeypatch.setattr(timeouts, "OVERDUE_SECONDS", {"block": 1, "fit": 1})
    plan, said = sweep(study, hanging, {"name": ["nsc", "knn"]}, **protocol), []
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_sweep, plan, client=client)
        try:
            until(lambda: statuses(study) == [*expected, "complete", "complete"], 60)
            slow = r"Slow: a (block|fit) of subjects:Hanging .*on digits has run for 0:00:\d\d"
            until(lambda: said.append(capsys.readouterr().err) or re.search(slow, "".join(said)))
        finally:
            (study.folder / "release").touch()
        assert running.result(60).failed == 0
    assert set(statuses(study)) == {"complete"}


@pytest.mark.parametrize(("stage", "kind"), [("predict", "block"), ("fit", "fit")])
def test_a_timeout_fails_its_own_evaluation_and_is_in_no_key(study, run, work_of, stage, kind):
    methods = [{"stage": [stage, "neither"], "timeout": "1s"}, {"name": "knn", "timeout": 600}]
    results = run(sweep(study, *methods, name="kfold", max_test=100))
    frame = results.to_frame()
    assert frame.status.tolist() == ["failed", "complete", "complete"]
    assert f"a {kind} took longer than its timeout of 1.00 s" in frame.reason[0]
    assert re.search(r'subjects.py", line \d+, in _hang', results.states[0].failure.traceback)
    assert "timeout" not in frame
    untimed = sweep(study, {"stage": "neither"}, {"name": "knn"}, name="kfold", max_test=100)
    assert work_of(untimed) == (0, 200)


@pytest.mark.parametrize(
    ("timeout", "seconds"),
    [("30s", 30), ("10min", 600), ("2h", 7200), ("1.5 hours", 5400), ("5m", 300), (2.5, 2.5)],
)
def test_a_timeout_is_read_as_people_write_it(sweep_of, timeout, seconds):
    (job,) = dasksub.plan(sweep_of(methods=[{"name": "nsc", "timeout": timeout}])).jobs
    assert job.method.timeout == seconds


@pytest.mark.parametrize(
    "timeout", ["soon", "min", "", "10", 0, -1, True, ["1s", "2s"], "5 ages", 1e99]
)
def test_a_bad_timeout_is_refused(sweep_of, timeout):
    with pytest.raises(dasksub.InputError, match=r'methods\[0\]: timeout must .* "10min"'):
        dasksub.plan(sweep_of(methods=[{"name": "nsc", "timeout": timeout}]))


def test_a_class_keeps_a_timeout_parameter_of_its_own(study):
    source = "from subjects import Centroids\nclass Own(Centroids):\n"
    (study.folder / "own.py").write_text(source + "    def __init__(self, timeout=1): pass")
    own = sweep(study, {}) | {"methods": [{"name": "own:Own", "timeout": [5, 6]}]}
    assert [one.columns["timeout"] for one in dasksub.plan(own).manifest.configs] == [5, 6]


@on_linux
@pytest.mark.parametrize("how", ["blocks", "holds the lock"])
def test_a_timeout_ends_code_that_cannot_be_interrupted(study, monkeypatch, how):
    monkeypatch.setattr(worker_monitor, "SILENT_SECONDS", 4)
    monkeypatch.setattr(timeouts, "OVERDUE_SECONDS", {"block": 1, "fit": 1})
    plan = sweep(study, {"how": how, "timeout": "3s"}, {"name": "knn"})
    frame = dasksub.run(plan, workers=1, progress=False).to_frame()
    assert frame.status.tolist() == ["failed", "complete"]
    assert "longer than its timeout" in frame.reason[0] and frame.n_done[1] == N_TEST


@on_linux
def test_on_one_worker_our_methods_end_before_a_users_can_hold_the_lock(study):
    hanging = f'name = "subjects:Hanging"\nhow = "holds the lock"\nfolder = "{study.folder}"'
    methods = f'[[methods]]\n{hanging}\n[[methods]]\nname = ["svm", "knn"]'
    study.sweep.write_text(f'results = "results"\ndatasets = ["digits.zarr"]\n{methods}')
    study.run("--workers", "1")
    until(study.workers)
    until(lambda: statuses(study) == ["partial", "complete", "complete"], 10)


@on_linux
def test_a_stopped_workers_blocks_go_to_others(study):
    run = study.run("--workers", "2")
    stopped, _ = until(lambda: len(found := study.workers()) == 2 and found)
    stopped.suspend()
    study.hurry()
    assert run.ends() == {"computed": SAMPLES, "reused": 0, "failed": 0}  # dask's limit is 5 min
    study.assert_nothing_left()
