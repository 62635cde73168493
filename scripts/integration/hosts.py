"""Hosts in network namespaces: partitions, unseen data, shared files, full disks. Needs root."""

import os
import re

from harness import HEAD, add_host, isolate, named, prove, sh

WORK = isolate()

from wide_study import WideStudy  # noqa: E402

from tests.execution import runs  # noqa: E402
from tests.execution.runs import SAMPLES, Study, start_scheduler, start_worker  # noqa: E402

HOSTS = [add_host(number) for number in (1, 2, 3)]
TLS = ("--tls-ca-file", f"{WORK}/cert", "--tls-cert", f"{WORK}/cert", "--tls-key", f"{WORK}/key")
# dask takes 30 s to call a silent link dead; the outcome is the same.
os.environ["DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP"] = "11s"
os.environ["DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"] = "10s"


def cut_off(host: int) -> None:
    """Packets vanish in both directions, and neither side is told."""
    sh(f"ip link set host{host + 1} nomaster")


def reconnect(host: int) -> None:
    sh(f"ip link set host{host + 1} master cluster")


def worker_on(host: int, study: Study, address: str, *within: str) -> runs.Process:
    place, entry = HOSTS[host]
    return start_worker(study, address, *TLS, host=place, within=(*entry, *within))


def partitions_lose_nothing() -> None:
    study = Study(WORK / "partition")
    _, address = start_scheduler(study, *TLS, host=HEAD)
    command = (*HOSTS[2][1], *runs.DASKSUB, "run", study.sweep, "--json", "--scheduler", address)
    run = study.start(*command, *TLS)
    workers = [worker_on(host, study, address) for host in (0, 1)]
    runs.until(lambda: len(study.workers()) == 2)
    study.advance(run)
    cut_off(2)  # the client
    run.ends(1, seconds=60)
    assert "Lost the scheduler" in run.log and "Traceback" not in run.log, run.log
    reconnect(2)

    stored, run = study.stored(), study.start(*command, *TLS)
    study.advance(run)
    assert all(worker.poll() is None for worker in workers)
    cut_off(0)  # a worker, with blocks in hand
    study.hurry()
    assert run.ends() == {"computed": SAMPLES - stored, "reused": stored, "failed": 0}
    assert study.predictions() == EXPECTED
    reconnect(0)
    study.end_processes()


def hosts_that_cannot_see_the_dataset_get_it_once() -> None:
    study = WideStudy(WORK / "unseen")
    _, address = start_scheduler(study, *TLS, host=HEAD)
    for host in (0, 0, 1):
        worker_on(host, study, address, *named(f"node{host}", study.dataset))
    run = study.run("--scheduler", address, *TLS)
    assert sorted(map(len, study.sharing(3, run))) == [1, 2]
    study.hurry()
    run.ends()
    assert sorted(re.findall(r"Sending wide.zarr .* to (\w+)", run.log)) == ["node0", "node1"]
    assert study.is_right()
    study.files_go()  # while the workers go on
    study.end_processes()


def a_full_scratch_is_named_and_kills_leave_nothing() -> None:
    study = WideStudy(WORK / "scratch", "die", "train")

    def run() -> runs.Process:
        return study.run("--workers", "1", DASK_DASKSUB__SCRATCH=str(study.scratch))

    sh(f"mount -t tmpfs -o size=2m tmpfs {study.scratch}")
    (full := run()).ends(2)
    assert "is full" in full.log and "Traceback" not in full.log, full.log

    sh(f"mount -o remount,size=200m {study.scratch}")
    killed = run()
    runs.until(lambda: list(study.scratch.glob("*/dask/*")))
    study.end_processes()
    killed.wait()
    (study.folder / "died").unlink(missing_ok=True)
    assert any(study.scratch.iterdir())
    assert run().ends()["failed"] == 0
    assert "dasksub-shared" in (study.folder / "died").read_text()  # half built, at that kill
    assert study.is_right() and not any(study.scratch.iterdir())


def a_disk_that_fills_up_keeps_what_it_has() -> None:
    study = Study(WORK / "full").hurry()
    study.results.mkdir()
    sh(f"mount -t tmpfs -o size=64k tmpfs {study.results}")
    run = study.run("--workers", "1")
    run.ends(2)
    assert "No space left on device" in run.log and "Traceback" not in run.log, run.log
    sh(f"mount -o remount,size=16m {study.results}")
    assert (stored := study.stored())
    amounts = study.run("--workers", "1").ends()
    assert amounts == {"computed": SAMPLES - stored, "reused": stored, "failed": 0}
    assert study.predictions() == EXPECTED


sh(f"openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout {WORK}/key -out {WORK}/cert")
EXPECTED = runs.undisturbed(WORK / "undisturbed")
prove(
    partitions_lose_nothing,
    hosts_that_cannot_see_the_dataset_get_it_once,
    a_full_scratch_is_named_and_kills_leave_nothing,
    a_disk_that_fills_up_keeps_what_it_has,
)
