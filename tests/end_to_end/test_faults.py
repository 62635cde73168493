"""Each fault must end in the predictions of an undisturbed run, with nothing computed twice."""

import os
import random
import signal
import sys
import time

import psutil
import pytest

import dasksub
from tests.execution.conftest import study_of  # noqa: F401
from tests.execution.runs import SAMPLES, start_scheduler, start_worker, undisturbed, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process controls")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return undisturbed(tmp_path_factory.mktemp("undisturbed"))


@pytest.fixture
def study(request):
    return request.getfixturevalue("study_of")()


@pytest.fixture
def resumes(work_of, expected):
    def check(study):
        stored = study.stored()
        assert 0 < stored < SAMPLES
        assert work_of(study.hurry().sweep) == (SAMPLES - stored, stored)
        assert study.predictions() == expected

    return check


def test_killed_workers_cost_only_time(study, expected):
    run, chance = study.run("--workers", "2"), random.Random(0)
    for victims in (1, 2, 1):
        study.advance(run)
        workers = until(lambda: len(found := study.workers()) == 2 and found)
        time.sleep(chance.random())
        for worker in chance.sample(workers, victims):
            worker.kill()
    study.hurry()
    assert run.ends() == {"computed": SAMPLES, "reused": 0, "failed": 0}
    assert study.predictions() == expected
    assert "Traceback" not in run.log
    study.assert_nothing_left()


def test_a_killed_client_takes_its_cluster_with_it(study, resumes):
    chance = random.Random(1)
    for _ in range(2):
        run = study.run("--workers", "2")
        study.advance(run)
        time.sleep(2 * chance.random())
        run.kill()
        run.wait()
        study.assert_nothing_left()
    resumes(study)


def test_a_killed_scheduler_ends_the_run_with_advice(study, resumes):
    scheduler, address = start_scheduler(study)
    run = study.run("--scheduler", address)
    run.says("Waiting for workers")
    start_worker(study, address)
    study.advance(run)
    time.sleep(random.Random(2).random())
    scheduler.kill()
    run.ends(1, seconds=25)
    assert "Lost the scheduler" in run.log and "Traceback" not in run.log
    resumes(study)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_and_leaves_quietly(study, resumes, number):
    run = study.run("--workers", "2")
    study.advance(run)
    os.killpg(run.pid, number)
    run.ends(130, seconds=20)
    study.assert_nothing_left()
    assert run.log.endswith("Interrupted. Finished samples are stored; run again to go on.\n")
    assert "Traceback" not in run.log
    resumes(study)


@pytest.mark.parametrize(("number", "n_processes"), [(signal.SIGINT, 3), (signal.SIGTERM, 4)])
def test_an_interrupt_during_start_up(study, number, n_processes):
    run = study.run("--workers", "2")
    until(lambda: len(study.processes()) >= n_processes)
    os.killpg(run.pid, number)
    run.ends(130, seconds=40)
    study.assert_nothing_left()
    assert "Traceback" not in run.log and "Warning" not in run.log


def test_a_full_disk_keeps_what_was_stored(study, resumes):
    run = study.run("--workers", "2")
    study.advance(run)
    # The kernel then cuts a write short and refuses the next, as it does on a full disk.
    size = next(study.results.glob("blocks/*.data")).stat().st_size + 3000
    psutil.Process(run.pid).rlimit(psutil.RLIMIT_FSIZE, (size, size))
    run.ends(2)
    assert "Free some space" in run.log and "Traceback" not in run.log
    study.assert_nothing_left()
    resumes(study)


@pytest.mark.parametrize("suffix", ["data", "log"])
def test_a_truncated_file_is_recomputed(study, work_of, resumes, suffix):
    work_of(study.hurry().sweep)
    file = next(study.results.glob(f"blocks/*.{suffix}"))
    os.truncate(file, file.stat().st_size - 7)
    assert "partial" in set(dasksub.open_results(study.results).to_frame()["status"])
    resumes(study)


def test_running_out_of_memory_gives_advice(request, expected):
    study = request.getfixturevalue("study_of")("Greedy", "Refused").hurry()
    profile = study.folder / "small.toml"
    profile.write_text('kind = "local"\nworkers = 2\nmemory = "1.6GB"')
    run = study.run("--cluster", profile)
    assert run.ends(1) == {"computed": SAMPLES, "reused": 0, "failed": 2}
    assert run.log.count("use fewer workers") == 2
    assert study.predictions()[:3] == expected
    study.assert_nothing_left()
