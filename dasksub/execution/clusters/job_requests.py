"""What a job asks of each batch system, where dask-jobqueue's defaults fall short."""

import math
import re
from typing import Any

import dask
from dask.utils import format_time, parse_bytes

from dasksub.execution.clusters.profiles import BatchProfile, clock_seconds
from dasksub.sweep.footprint import Footprint

_LIFETIME, _STAGGER = 0.9, 0.04  # of the wall time
_SPARE_DISK = 2**32  # for copies of datasets, and shared files that are not in use
_SETS_TIME = re.compile(r"(^|\s)-[tW]\b|--time\b(?!-)|walltime|h_rt")


def option(profile: BatchProfile, name: str) -> Any:
    """An argument of dask-jobqueue as the user set it, in the profile or in dask's settings."""
    return profile.options.get(name, dask.config.get(f"jobqueue.{profile.kind}.{name}", None))


def requests(profile: BatchProfile, need: Footprint) -> dict[str, Any]:
    """The arguments that make the profile's time, cores and memory reach the job script."""
    found: dict[str, Any] = {}
    if profile.walltime and profile.kind != "htcondor":  # which has no such limit of its own
        is_in_minutes = profile.kind == "lsf"
        found["walltime"] = profile.walltime[:-3] if is_in_minutes else profile.walltime
    if profile.kind == "sge":
        directives = list(option(profile, "job_extra_directives") or [])
        if profile.cores > 1 and not any("-pe " in line for line in directives):
            directives.append(f"-pe smp {profile.cores}")
        found["job_extra_directives"] = directives
        if not re.search("mem|rss|h_data", str([option(profile, "resource_spec"), directives])):
            slot = math.ceil(parse_bytes(profile.memory) / profile.cores / 2**20)
            directives.append(f"-l mem_free={slot}M")
    if profile.kind == "htcondor" and not option(profile, "disk"):
        found["disk"] = str(_SPARE_DISK + need.shared_by(profile.cores))
    return found


def lifetime(profile: BatchProfile) -> tuple[list[str], str]:
    """The flags that make workers leave, at scattered times, before their job is killed.

    The message says what holds if the profile has no ``walltime``.
    """
    seconds, message = _wall_seconds(profile), ""
    if seconds and not (profile.walltime or "walltime" in profile.options):
        message = (
            f"The profile has no walltime, so each job asks for {format_time(seconds)}, and is "
            "then replaced. Set walltime if a single fit takes longer."
        )
    if not seconds:
        return [], message
    flags = ["--lifetime", f"{seconds * _LIFETIME:.0f}s"]
    return [*flags, "--lifetime-stagger", f"{seconds * _STAGGER:.0f}s"], message


def _wall_seconds(profile: BatchProfile) -> int | None:
    """What the job script asks for. None if the user wrote it in a form of the system's own."""
    if profile.walltime and "walltime" not in profile.options:
        return clock_seconds(profile.walltime)
    lists = (option(profile, f"job_{name}") for name in ("extra_directives", "directives_skip"))
    if any(_SETS_TIME.search(line) for lines in lists for line in lines or ()):
        return None
    written = f"{option(profile, 'walltime')}{':00' * (profile.kind == 'lsf')}"
    if not (found := re.fullmatch(r"(?:(\d+)-)?(\d+:\d+:\d+)", written)):
        return None
    return 86400 * int(found[1] or 0) + clock_seconds(found[2])


def with_reasons(job_class: Any) -> Any:
    """LSF's jobs, submitted so that bsub's reason for a refusal is kept. dask-jobqueue drops it."""

    class Job(job_class):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            if self.use_stdin:  # type: ignore[has-type]
                self.use_stdin = False
                self.submit_command = f"sh -c '{job_class.submit_command} < \"$0\"'"

    return Job
