"""Hosts in network namespaces: partitions, a missing dataset and a full disk. Needs root."""

import os

from harness import HEAD, add_host, isolate, prove, sh

WORK = isolate()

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


def a_host_that_cannot_see_the_dataset_is_named() -> None:
    study = Study(WORK / "unseen").hurry()
    _, address = start_scheduler(study, *TLS, host=HEAD)
    hide = f'mount -t tmpfs tmpfs {study.folder}/digits.zarr && exec "$@"'
    worker_on(0, study, address, "sh", "-c", hide, "sh")  # `ip netns exec` has its own mounts
    run = study.run("--scheduler", address, *TLS)
    run.ends(2)
    assert f"worker tls://{HOSTS[0][0]}:" in run.log and "shared file system" in run.log, run.log
    assert not study.stored()
    study.end_processes()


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
    a_host_that_cannot_see_the_dataset_is_named,
    a_disk_that_fills_up_keeps_what_it_has,
)
