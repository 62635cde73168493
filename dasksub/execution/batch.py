"""Workers as jobs of a batch system, through dask-jobqueue."""

import shlex
import shutil
import socket
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
import dask_jobqueue

from dasksub.errors import ClusterError, InputError
from dasksub.execution import interrupts
from dasksub.execution.connection import PRIVATE_HTTP, SETTINGS, Connection, client_of, settled
from dasksub.execution.keys import key_settings, store_keys
from dasksub.execution.roster import Roster
from dasksub.execution.targets import BATCH_SYSTEMS, Batch
from dasksub.execution.tls import Security

_LIFETIME, _STAGGER = 0.9, 0.04  # of the wall time
_TEND_SECONDS = 1.0
_ABSENT_SECONDS = 60.0  # a nanny restarts its worker well within this
_IDLE_SECONDS = 60.0
_FALSE_STARTS = 3
_RETRY_SECONDS = 60.0


@contextmanager
def launch_batch(profile: Batch) -> Iterator[Connection]:
    folder = Path(profile.folder).expanduser().absolute()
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
        keeper = Keeper(cluster, profile.jobs, Path(private), folder)
        try:
            with client_of(cluster) as client:
                waiting = f"Waiting for jobs to leave the queue. Their logs go to {folder}."
                yield Connection(client, profile.kind, keeper.submit, keeper.tend, waiting)
        finally:
            keeper.close()


def cluster_options(profile: Batch, folder: Path, private: str) -> dict[str, Any]:
    """The profile's own options win, except that our job lines and flags come before them."""
    given, interface = profile.options, profile.scheduler_interface or profile.interface
    flags = ["--no-dashboard", "--dashboard-address", PRIVATE_HTTP]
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
    if not scheduler.keys() & {"host", "interface"}:
        scheduler |= {"interface": interface} if interface else {"host": socket.gethostname()}
    no_pause = "export DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE=False"
    return (options | given) | {
        "worker_extra_args": [*flags, *(theirs("worker_extra_args") or [])],
        "job_script_prologue": [no_pause, *(theirs("job_script_prologue") or [])],
        "scheduler_options": scheduler,
    }


def _start(profile: Batch, folder: Path, private: str) -> Any:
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


class Keeper:
    """Replaces jobs that end while there is work for them, and lets idle ones go.

    dask's own adaptivity goes by the few tasks in flight, and never replaces a lost job that held
    several workers.
    """

    def __init__(self, cluster: Any, most: int, private: Path, logs: Path) -> None:
        self._cluster, self._most, self._private, self._logs = cluster, most, private, logs
        self._seen: dict[str, float] = {}  # when each job last had a worker, and a task
        self._busy: dict[str, float] = {}
        self._submitted = self._false_starts = 0
        self._due = self._retry = 0.0

    def submit(self) -> None:
        """Bring the jobs up to the limit, as far as the batch system lets us."""
        cluster = self._cluster
        while len(cluster.worker_spec) < self._most and time.monotonic() >= self._retry:
            interrupts.check()
            name, self._submitted = f"job{self._submitted}", self._submitted + 1
            # The job removes this file as it ends, or one that never connected would look queued.
            (token := self._private / name).touch()
            farewell = f"trap 'rm -f {token}' EXIT"
            options = cluster.new_spec["options"]
            options = options | {"job_script_prologue": [farewell, *options["job_script_prologue"]]}
            cluster.worker_spec[name] = cluster.new_spec | {"options": options}
            try:
                cluster.sync(settled, cluster)
            except RuntimeError as error:
                self._drop(name)
                self._retry = time.monotonic() + _RETRY_SECONDS  # it may be a limit on jobs
                if not cluster.worker_spec and not self._seen:
                    said = str(error).rpartition("stderr:")[2].strip()
                    raise InputError(f"The batch system refused our job: {said}") from None

    def tend(self, roster: Roster) -> None:
        now = time.monotonic()
        if now < self._due:
            return
        self._due = now + _TEND_SECONDS
        load = Counter[str]()
        for member in roster.members:
            load[member.name.partition("-")[0]] += member.assigned
        for job, tasks in load.items():
            self._false_starts *= job in self._seen
            self._seen[job] = now
            self._busy[job] = now if tasks else self._busy.get(job, now)
        living = {file.name for file in self._private.iterdir()}
        for job in list(self._cluster.worker_spec):
            if job not in living or now - self._seen.get(job, now) > _ABSENT_SECONDS:
                self._false_starts += job not in self._seen
                self._drop(job)
        if self._false_starts >= _FALSE_STARTS and not load:
            raise ClusterError(
                f"Jobs end before their workers connect. Their logs in {self._logs} say why. Check "
                "that they find this Python, and that the profile's interface reaches this host."
            )
        # One idle job stays: while it has nothing to do, no other would.
        idle = [job for job in load if now - self._busy[job] > _IDLE_SECONDS]
        queued = [job for job in self._cluster.worker_spec if job not in self._seen]
        for job in [*idle[1:], *queued] if idle else []:
            self._drop(job)
        if self._false_starts >= _FALSE_STARTS:
            self._retry, self._false_starts = now + _RETRY_SECONDS, 0
        if not idle:
            self.submit()

    def close(self) -> None:
        self._cluster.worker_spec.clear()
        with suppress(AssertionError):  # dask's, about a job that was refused and so never ran
            self._cluster.close()

    def _drop(self, job: str) -> None:
        if self._cluster.worker_spec.pop(job, None):
            self._cluster.sync(settled, self._cluster)
