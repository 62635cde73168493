"""A local run, seen from outside."""

import os
import re
import ssl
import subprocess
import sys

import psutil
import pytest
from distributed import Client, Security

import dasksub
from tests.execution.runs import (
    ADDRESS,
    SAMPLES,
    Visitor,
    assert_hidden,
    assert_pages_need,
    listening,
    until,
)

SECRET = "a-secret-in-the-environment"


def test_a_local_run_is_private_and_reports_on_standard_error(study_of):
    study = study_of("Broken")
    risky = "['distributed.http.scheduler.api', 'distributed.http.proxy']"
    run = study.run("--workers", "2", TOKEN=SECRET, DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES=risky)
    base, token = run.says(f"^{ADDRESS}").groups()
    study.advance(run)
    assert_pages_need(token, base)
    assert_hidden(token, study.folder, study.processes())

    first = until(lambda: len(workers := study.workers()) == 2 and workers)
    first[0].kill()
    until(lambda: set(study.workers()) - set(first))
    assert [len(listening([worker])) for worker in study.workers()] == [1, 1]  # dask's own, by TLS

    sockets = listening(study.processes())
    assert len(sockets) == 6  # the scheduler, its pages, and each worker and its nanny
    assert {socket.ip for socket in sockets} == {"127.0.0.1"}

    visitor = Visitor()
    overview = visitor.read(f"{base}/info/main/workers.html?token={token}")
    address = re.search(r"Scheduler (tls://127.0.0.1:\d+)", overview)[1]
    with pytest.raises((OSError, ssl.SSLError)):
        Client(address.replace("tls", "tcp"), timeout=1, set_as_default=False)
    with pytest.raises((OSError, ssl.SSLError)):
        Client(address, security=Security.temporary(), timeout=1, set_as_default=False)

    for page in (
        "api/v1/get_workers",
        "jupyter/lab",
        f"proxy/{base.rpartition(':')[2]}/127.0.0.1/",
    ):
        assert visitor.status(f"{base}/{page}") == 404
    logs = re.findall(r'href="\.\./(logs/[^"]+)"', overview)
    assert len(logs) == 2
    for page in ("main/logs.html", "main/exceptions.html", *logs):
        text = visitor.read(f"{base}/info/{page}")
        assert SECRET not in text and "PRIVATE KEY" not in text

    study.hurry()
    assert run.ends(1) == {"computed": SAMPLES, "reused": 0, "failed": 1}
    assert re.search(r'subjects.py", line \d+, in predict\n +raise ZeroDivisionError', run.log)
    assert "an estimator that chatters" in run.log and "\x1b" not in run.log
    assert "4,200 of 5,600 samples (75%)" in run.log
    assert_hidden(token, study.folder, [])
    study.assert_nothing_left()


def test_a_finished_sweep_shows_its_table_without_dask(study_of, work_of):
    study = study_of().hurry()
    work_of(study.sweep)
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    command = [sys.executable, "-c", f"{report}; import dasksub.cli as cli; cli.main()"]
    command += ["run", study.sweep]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert {"dasksub.api", "distributed"} & set(done.stderr.split()) == {"dasksub.api"}
    assert "knn" in done.stdout and "Computed 0 test samples and reused 4,200." in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only there")
def test_a_run_from_python_leaves_the_process_as_it_was(sweep_of, capsys):
    def children():
        every = [c for c in psutil.Process().children(recursive=True) if c.status() != "zombie"]
        return {child for child in every if "resource_tracker" not in " ".join(child.cmdline())}

    before = dict(os.environ), children()
    results = dasksub.run(sweep_of(methods=[{"name": "knn"}]), workers=1, progress=False)
    assert list(results.to_frame()["status"]) == ["complete"]
    assert set(os.environ.items() ^ before[0].items()) <= {("__DASK_PARENT_PID", str(os.getpid()))}
    assert children() <= before[1]
    assert capsys.readouterr() == ("", "")
