"""Keeping as many batch jobs as the work can use, and noticing those that vanish from the queue."""

import os
import re
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from dasksub.errors import ClusterError, InputError
from dasksub.execution import interrupts
from dasksub.execution.clusters.connection import settled
from dasksub.execution.clusters.worker_monitor import WorkerMonitor

_ADAPT_SECONDS = 1.0
_ABSENT_SECONDS = 60.0  # a nanny restarts its worker well within this
_IDLE_SECONDS = 60.0
_FALSE_STARTS = 3
_RETRY_SECONDS = 60.0
# Given the user's name, each prints a line for every unfinished job, which begins with its number.
_LISTINGS = {
    "slurm": ["squeue", "--all", "--noheader", "--format=%i", "--user"],
    "pbs": ["qselect", "-u"],
    "sge": ["qstat", "-u"],
    "lsf": ["bjobs", "-u"],
    "oar": ["oarstat", "-u"],
    "moab": ["showq", "-u"],
    "htcondor": ["condor_q", "-nobatch"],
}
_JOB_NUMBER = re.compile(r"^[ \t]*(?:[A-Za-z]+\.)?(\d+)", re.MULTILINE)  # 7, 7.head or Moab.7
_POLL_SECONDS = 30.0  # all users share the system's controller
_PATIENCE_SECONDS = 120.0


class BatchQueue:
    """Lists the batch system's jobs, on a thread as that can take long. In doubt, one stays."""

    def __init__(self, kind: str) -> None:
        self._command = [*_LISTINGS[kind], psutil.Process().username()]
        self._asking: threading.Thread | None = None
        self._due = 0.0
        self._shows_our_jobs = False  # not if they went to another cluster, say
        self._asked_about: set[str] = set()
        self._vanished: set[str] = set()

    def vanished(self, job_ids: set[str]) -> set[str]:
        """The jobs among these that the latest listing lacked."""
        now = time.monotonic()
        if job_ids and now >= self._due and not (self._asking and self._asking.is_alive()):
            self._due = now + _POLL_SECONDS
            self._asking = threading.Thread(target=self._ask, args=(job_ids,), daemon=True)
            self._asking.start()
        return job_ids & self._vanished

    def _ask(self, job_ids: set[str]) -> None:
        # squeue takes filters from these, and would then leave jobs out.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("SQUEUE_")}
        try:
            listing = subprocess.run(
                self._command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                env=environment,
                timeout=_PATIENCE_SECONDS,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return
        numbers = set(_JOB_NUMBER.findall(listing.stdout))
        listed = {job_id for job_id in job_ids if job_id.partition(".")[0] in numbers}
        self._shows_our_jobs |= bool(listed)
        if self._shows_our_jobs:
            # A new job is spared once, as a listing may come from a cache.
            self._vanished = (job_ids & self._asked_about) - listed
        self._asked_about = job_ids


class JobScaler:
    """Replaces jobs that end while there is work for them, and lets idle ones go.

    dask's own adaptivity goes by the few tasks in flight, and never replaces a lost job that held
    several workers.
    """

    def __init__(
        self, cluster: Any, queue: BatchQueue, most: int, tokens: Path, logs: Path
    ) -> None:
        self._cluster, self._queue, self._most = cluster, queue, most
        self._tokens, self._logs = tokens, logs
        self._last_seen: dict[str, float] = {}  # when each job last had a worker
        self._last_busy: dict[str, float] = {}  # and a task
        self._submitted = 0
        self._false_starts = 0  # jobs in a row that ended before a worker connected
        self._adapt_at = self._submit_at = 0.0

    def submit(self) -> None:
        """Bring the jobs up to the limit, as far as the batch system lets us."""
        cluster = self._cluster
        while len(cluster.worker_spec) < self._most and time.monotonic() >= self._submit_at:
            interrupts.check()
            job, self._submitted = f"job{self._submitted}", self._submitted + 1
            cluster.worker_spec[job] = self._spec(job)
            try:
                cluster.sync(settled, cluster)
            except RuntimeError as error:
                self._drop(job)
                self._submit_at = time.monotonic() + _RETRY_SECONDS  # it may be a limit on jobs
                if not cluster.worker_spec and not self._last_seen:
                    output, _, errors = str(error).rpartition("stderr:")
                    said = errors.strip() or output.rpartition("stdout:")[2].strip()
                    raise InputError(f"The batch system refused our job: {said}") from None

    def adapt(self, monitor: WorkerMonitor) -> None:
        now = time.monotonic()
        if now < self._adapt_at:
            return
        self._adapt_at = now + _ADAPT_SECONDS
        connected = self._note_workers(monitor, now)
        for job in self._ended(now):
            if job not in self._last_seen:
                self._false_starts += 1
            self._drop(job)
        if self._false_starts >= _FALSE_STARTS:
            if not connected:
                raise ClusterError(
                    "Jobs end before their workers connect. Unless they were cancelled, their logs "
                    f"in {self._logs} say why. Check that they find this Python and dasksub, and "
                    "that the profile's interface reaches this host."
                )
            self._submit_at, self._false_starts = now + _RETRY_SECONDS, 0
        if idle := [job for job in connected if now - self._last_busy[job] > _IDLE_SECONDS]:
            # One idle job stays: while it has nothing to do, no other would.
            for job in [*idle[1:], *self._queued()]:
                self._drop(job)
        else:
            self.submit()

    def close(self) -> None:
        self._cluster.worker_spec.clear()
        with suppress(AssertionError):  # dask's, about a job that was refused and so never ran
            self._cluster.close()

    def _spec(self, job: str) -> dict[str, Any]:
        """The job removes its token as it ends, which tells us sooner than the queue would."""
        token = self._tokens / job
        token.touch()
        spec = self._cluster.new_spec
        prologue = [f"trap 'rm -f {token}' EXIT", *spec["options"]["job_script_prologue"]]
        return spec | {"options": spec["options"] | {"job_script_prologue": prologue}}

    def _note_workers(self, monitor: WorkerMonitor, now: float) -> list[str]:
        """Note when each job last had a worker and a task, and return those with a worker."""
        tasks = Counter[str]()
        for worker in monitor.workers:
            tasks[worker.name.partition("-")[0]] += worker.assigned
        for job, count in tasks.items():
            is_new = job not in self._last_seen
            if is_new:
                self._false_starts = 0
            if is_new or count:
                self._last_busy[job] = now
            self._last_seen[job] = now
        return list(tasks)

    def _queued(self) -> list[str]:
        return [job for job in self._cluster.worker_spec if job not in self._last_seen]

    def _ended(self, now: float) -> list[str]:
        queued = {self._cluster.workers[job].job_id: job for job in self._queued()}
        cancelled = {queued[job_id] for job_id in self._queue.vanished(set(queued))}
        with_token = {file.name for file in self._tokens.iterdir()}
        return [
            job
            for job in self._cluster.worker_spec
            if job in cancelled
            or job not in with_token
            or now - self._last_seen.get(job, now) > _ABSENT_SECONDS
        ]

    def _drop(self, job: str) -> None:
        if self._cluster.worker_spec.pop(job, None):
            self._cluster.sync(settled, self._cluster)
