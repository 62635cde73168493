"""Workers as jobs of a batch system, through dask-jobqueue."""

import shlex
import shutil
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
from dasksub.execution.clusters.addresses import own_address
from dasksub.execution.clusters.connection import PRIVATE_HTTP, SETTINGS, Connection, client_of
from dasksub.execution.clusters.job_requests import lifetime, option, requests, with_reasons
from dasksub.execution.clusters.job_scaler import BatchQueue, JobScaler
from dasksub.execution.clusters.profiles import BATCH_SYSTEMS, BatchProfile
from dasksub.execution.clusters.sizing import size_job
from dasksub.execution.tls import Security, key_settings, store_keys
from dasksub.paths import user_path
from dasksub.sweep.footprint import Footprint


@contextmanager
def launch_batch(profile: BatchProfile, need: Footprint) -> Iterator[Connection]:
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
        cluster, messages = _start(profile, need, folder, private)
        scaler = JobScaler(cluster, BatchQueue(profile.kind), profile.jobs, Path(private), folder)
        try:
            with client_of(cluster) as client:
                waiting = f"Waiting for jobs to leave the queue. Their logs go to {folder}."
                connection = Connection(client, profile.kind, scaler.submit, scaler.adapt, waiting)
                yield connection.saying(*messages)
        finally:
            scaler.close()


def cluster_options(
    profile: BatchProfile, need: Footprint, folder: Path, private: str
) -> tuple[dict[str, Any], list[str]]:
    """The arguments for dask-jobqueue, and what to tell the user of them.

    The profile's options win; our job lines and flags come before its own.
    """
    given, sizing = profile.options, size_job(profile, need)
    (flags, on_time), on_address = lifetime(profile), ""
    if "processes" not in given and sizing.workers < profile.cores:
        flags += ["--nthreads", "1"]  # dask-jobqueue would share out the spare cores
    preload = "--preload-nanny" if given.get("nanny", True) else "--preload"
    flags += [preload, tls.__name__, "--no-dashboard", "--dashboard-address", PRIVATE_HTTP]
    for name in private_pages.preloads("worker"):
        flags += ["--preload", shlex.quote(name)]
    options: dict[str, Any] = {
        "cores": profile.cores,
        "processes": sizing.workers,
        "memory": profile.memory,
        "interface": profile.interface or option(profile, "interface"),
        "job_name": "dasksub",
        "log_directory": str(folder),
        "security": Security(**key_settings(private)),
        "protocol": "tls",  # with "tls://", a worker would announce the wrong network
    }
    if profile.kind == "lsf":
        options["job_cls"] = with_reasons(dask_jobqueue.LSFCluster.job_cls)

    scheduler = {"dashboard_address": PRIVATE_HTTP} | (option(profile, "scheduler_options") or {})
    scheduler["preload"] = private_pages.preloads("scheduler", scheduler.get("preload"))
    if not scheduler.keys() & {"host", "interface"}:
        if interface := profile.scheduler_interface or options["interface"]:
            scheduler["interface"] = interface
        else:
            scheduler["host"], on_address = own_address()
    asked = requests(profile, need)
    no_pause = "export DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE=False"
    joined = {
        "worker_extra_args": [*flags, *(option(profile, "worker_extra_args") or [])],
        "job_script_prologue": [no_pause, *(option(profile, "job_script_prologue") or [])],
        "scheduler_options": scheduler,
    }
    if "job_extra_directives" in asked:  # which include the user's
        joined["job_extra_directives"] = asked["job_extra_directives"]
    return options | asked | given | joined, [sizing.message, on_time, on_address]


def _start(profile: BatchProfile, need: Footprint, folder: Path, private: str) -> Any:
    """The cluster, and the messages of `cluster_options`."""
    factory = getattr(dask_jobqueue, BATCH_SYSTEMS[profile.kind])
    command = factory.job_cls.submit_command.split()[0]
    if not shutil.which(command):
        raise InputError(
            f"{profile.label}: this machine has no {command} command. Run on a login node of "
            "the cluster, or check the profile's kind."
        )
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            options, messages = cluster_options(profile, need, folder, private)
            return factory(**options), messages
    except (ValueError, TypeError, RuntimeError) as error:
        cause = str(error).partition(". Very likely")[0]  # the rest quotes every option
        advice = "" if isinstance(error, InputError) else " Correct the profile."
        raise InputError(f"{profile.label}: {cause.rstrip('.')}.{advice}") from None
