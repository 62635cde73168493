"""Workers as jobs of a batch system, through dask-jobqueue."""

import shlex
import shutil
import socket
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
import dask_jobqueue

from dasksub.errors import InputError
from dasksub.execution import private_pages, tls
from dasksub.execution.clusters.connection import PRIVATE_HTTP, SETTINGS, Connection, client_of
from dasksub.execution.clusters.job_scaler import BatchQueue, JobScaler
from dasksub.execution.clusters.profiles import BATCH_SYSTEMS, BatchProfile
from dasksub.execution.tls import Security, key_settings, store_keys
from dasksub.paths import user_path

_LIFETIME, _STAGGER = 0.9, 0.04  # of the wall time


@contextmanager
def launch_batch(profile: BatchProfile) -> Iterator[Connection]:
    folder = user_path(profile.folder).absolute()
    if shlex.quote(str(folder)) != str(folder):  # dask-jobqueue writes it into scripts unquoted
        raise InputError(
            f"{profile.label}: job scripts cannot name {folder}. Set folder to a shared path "
            "of plain letters and digits, without spaces."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with (
        dask.config.set(SETTINGS),
        TemporaryDirectory(prefix=".keys-", dir=folder, ignore_cleanup_errors=True) as private,
    ):
        keys = Security.temporary()
        store_keys(Path(private), keys.tls_ca_file, keys.tls_worker_key)
        cluster = _start(profile, folder, private)
        scaler = JobScaler(cluster, BatchQueue(profile.kind), profile.jobs, Path(private), folder)
        try:
            with client_of(cluster) as client:
                waiting = f"Waiting for jobs to leave the queue. Their logs go to {folder}."
                yield Connection(client, profile.kind, scaler.submit, scaler.adapt, waiting)
        finally:
            scaler.close()


def cluster_options(profile: BatchProfile, folder: Path, private: str) -> dict[str, Any]:
    """The arguments for dask-jobqueue. The profile's win; our job lines and flags come first."""
    given, interface = profile.options, profile.scheduler_interface or profile.interface
    preload = "--preload-nanny" if given.get("nanny", True) else "--preload"
    flags = [preload, tls.__name__, "--no-dashboard", "--dashboard-address", PRIVATE_HTTP]
    for name in private_pages.preloads("worker"):
        flags += ["--preload", shlex.quote(name)]
    options: dict[str, Any] = {
        "cores": profile.cores,
        "processes": profile.cores,  # one thread each
        "memory": profile.memory,
        "interface": profile.interface,
        "job_name": "dasksub",
        "log_directory": str(folder),
        "security": Security(**key_settings(private)),
        "protocol": "tls",  # with "tls://", a worker would announce the wrong network
    }
    if seconds := profile.wall_seconds:
        # Workers hand back their tasks and leave, at scattered times, before they are killed.
        flags += ["--lifetime", f"{seconds * _LIFETIME:.0f}s"]
        flags += ["--lifetime-stagger", f"{seconds * _STAGGER:.0f}s"]
        if profile.kind != "htcondor":  # which has no such limit of its own
            walltime = str(profile.walltime)
            options["walltime"] = walltime.rpartition(":")[0] if profile.kind == "lsf" else walltime

    def theirs(name: str) -> Any:
        return given.get(name, dask.config.get(f"jobqueue.{profile.kind}.{name}", None))

    scheduler = {"dashboard_address": PRIVATE_HTTP} | (theirs("scheduler_options") or {})
    scheduler["preload"] = private_pages.preloads("scheduler", scheduler.get("preload"))
    if not scheduler.keys() & {"host", "interface"}:
        scheduler |= {"interface": interface} if interface else {"host": socket.gethostname()}
    no_pause = "export DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE=False"
    return (options | given) | {
        "worker_extra_args": [*flags, *(theirs("worker_extra_args") or [])],
        "job_script_prologue": [no_pause, *(theirs("job_script_prologue") or [])],
        "scheduler_options": scheduler,
    }


def _start(profile: BatchProfile, folder: Path, private: str) -> Any:
    factory = getattr(dask_jobqueue, BATCH_SYSTEMS[profile.kind])
    command = factory.job_cls.submit_command.split()[0]
    if not shutil.which(command):
        raise InputError(
            f"{profile.label}: this machine has no {command} command. Run on a login node of "
            "the cluster, or check the profile's kind."
        )
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return factory(**cluster_options(profile, folder, private))
    except (ValueError, TypeError, RuntimeError) as error:
        cause = str(error).partition(". Very likely")[0]  # the rest quotes every option
        raise InputError(f"{profile.label}: {cause.rstrip('.')}. Correct the profile.") from None
