"""Asking a batch system which jobs it still has, since a queued one can vanish without a word."""

import os
import re
import subprocess
import threading
import time

import psutil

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
    """Asks on a thread, as a busy controller may take long. In doubt, a job is still there."""

    def __init__(self, kind: str) -> None:
        self._command = [*_LISTINGS[kind], psutil.Process().username()]
        self._asking: threading.Thread | None = None
        self._due = 0.0
        self._shows_our_jobs = False  # not if they went to another cluster, say
        self._asked_about: set[str] = set()
        self._vanished: set[str] = set()

    def vanished(self, job_ids: set[str]) -> set[str]:
        """Those of these jobs that the latest listing lacked."""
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
