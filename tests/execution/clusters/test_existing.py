"""Schedulers that someone else started, with workers that are unfit in some way."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import pytest
from distributed import Client, LocalCluster, Status

import dasksub
from dasksub.api import run_sweep
from dasksub.errors import ClusterError, InputError
from dasksub.execution.clusters import worker_monitor
from dasksub.execution.scheduling import submission
from tests.execution.runs import SAMPLES, start_scheduler, start_worker, until


def stand_in(folder, source):
    """An environment in which `import dasksub` runs this source."""
    (folder / "dasksub").mkdir(parents=True)
    (folder / "dasksub/__init__.py").write_text(source)
    return {"PYTHONPATH": str(folder)}


def test_unfit_workers_are_named_and_the_scheduler_needs_no_dasksub(study_of, tmp_path, capsys):
    study = study_of().hurry()
    absent = stand_in(tmp_path / "absent", "raise ModuleNotFoundError('No module named dasksub')")
    older = stand_in(tmp_path / "older", "__version__ = '0.0.1'")
    edited = tmp_path / "edited/dasksub"
    shutil.copytree(Path(dasksub.__file__).parent, edited, ignore=lambda *_: ["__pycache__"])
    (edited / "solvers/better.py").write_text("TOLERANCE = 1")
    _, address = start_scheduler(study, **absent)
    for environment, fault in (
        (absent, "cannot import dasksub"),
        (older, "has dasksub 0.0.1"),
        ({"PYTHONPATH": str(edited.parent)}, "has other code under the same version number"),
    ):
        worker = start_worker(study, address, **environment)
        place = worker.says(r"Start worker at: +(\S+)")[1]
        with pytest.raises(InputError, match=f"{re.escape(place)} on .* {fault}.* Install that"):
            run_sweep(study.sweep, scheduler=address)
        worker.kill()
        worker.wait()
    assert not study.stored()
    start_worker(study, address)
    assert run_sweep(study.sweep, scheduler=address).computed == SAMPLES
    assert "/dasksub\n" in capsys.readouterr().err


def test_a_scheduler_that_cannot_be_joined_is_bad_input(study_of):
    study = study_of()
    with pytest.raises(InputError, match="needs the right TLS files"):
        dasksub.run(study.sweep, scheduler="tls://127.0.0.1:1")
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}),
        pytest.raises(InputError, match=r"Cannot join the scheduler at tcp://127\.0\.0\.1:1: "),
    ):
        dasksub.run(study.sweep, scheduler="tcp://127.0.0.1:1")


@pytest.fixture
def own_cluster(monkeypatch):
    monkeypatch.setattr(worker_monitor, "STALL_SECONDS", 0.5)
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    options |= {"threads_per_worker": 1, "processes": False, "memory_limit": 0}
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield cluster, client


@pytest.mark.parametrize("n_paused", [1, 2])
def test_workers_that_pause_for_memory_never_hang_a_run(study_of, own_cluster, n_paused):
    (cluster, client), study = own_cluster, study_of()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_sweep, study.sweep, client=client, progress=False)
        study.advance()
        for worker in list(cluster.workers.values())[:n_paused]:
            until(lambda worker=worker: worker.state.ready)
            cluster.loop.add_callback(setattr, worker, "status", Status.paused)
            until(lambda worker=worker: worker.status == Status.paused)
        study.hurry()
        if n_paused == 1:
            assert running.result(120).computed == study.stored() == SAMPLES
        else:
            with pytest.raises(ClusterError, match=r"paused for lack of memory.*fewer workers"):
                running.result(120)
    until(lambda: not cluster.scheduler.tasks)
    assert client.status == "running"


def test_another_python_is_refused_before_any_code_is_sent(study_of, own_cluster, monkeypatch):
    (cluster, client), study = own_cluster, study_of().hurry()
    other = {"host": {"python": "3.99.1.final.0"}, "packages": {}}
    with monkeypatch.context() as patch:
        patch.setitem(cluster.scheduler.handlers, "versions", lambda: other)
        patch.delitem(cluster.scheduler.handlers, "run_function")
        with pytest.raises(InputError, match=r"The scheduler \S+ runs Python 3\.99, and this"):
            run_sweep(study.sweep, client=client, progress=False)
    worker = next(iter(cluster.scheduler.workers.values()))
    worker.versions = other
    with pytest.raises(InputError, match=rf"{worker.address} runs Python 3\.99, and this"):
        run_sweep(study.sweep, client=client, progress=False)
    assert not cluster.scheduler.n_tasks


def test_a_worker_that_joins_later_checks_its_python_itself(study_of, own_cluster, monkeypatch):
    monkeypatch.setattr(submission, "PYTHON", "3.99")
    with pytest.raises(InputError, match=r"The worker .* Start it with the client's, 3\.99"):
        run_sweep(study_of().sweep, client=own_cluster[1], progress=False)
