"""How much memory a process takes, and how much it may take."""

import itertools
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# By the controller's name, which version 2 leaves out: the limits, and the use that must stay.
_CGROUP_FILES = {
    "": (["memory.max", "memory.high"], ["anon", "shmem"]),
    "memory": (["memory.limit_in_bytes"], ["total_rss", "total_shmem"]),
}


class Allowance(NamedTuple):
    """The bytes that this process and its children may use."""

    limit: int
    free: int  # of that, what other programs have left
    source: str  # of the limit, for messages


def allowance() -> Allowance:
    """The machine's memory, or less where a cgroup says so, as in a container or a batch job."""
    machine, own = psutil.virtual_memory(), own_memory(os.getpid())
    found = [Allowance(machine.total, machine.available, "this machine has"), *_cgroup_limits()]
    limit, _, source = min(found)
    return Allowance(limit, min(limit, own + min(one.free for one in found)), source)


def _cgroup_limits() -> Iterator[Allowance]:
    """Those of our group and all above it. dask looks only at the root, as a container sees it."""
    lines = _MEMBERSHIP.read_text().splitlines() if os.access(_MEMBERSHIP, os.R_OK) else []
    for _, controller, path in (line.split(":", 2) for line in lines):
        limits, uses = _CGROUP_FILES.get(controller, ([], []))
        group = Path(path.lstrip("/"))
        for folder, name in itertools.product([group, *group.parents], limits):
            with suppress(OSError, ValueError):  # "max" means none
                limit, used = int((_CGROUPS / controller / folder / name).read_text()), 0
                with suppress(OSError):
                    counts = (_CGROUPS / controller / folder / "memory.stat").read_text()
                    used = sum(
                        int(n) for use, n in map(str.split, counts.splitlines()) if use in uses
                    )
                yield Allowance(limit, limit - used, "its cgroup allows")


def own_memory(pid: int) -> int:
    """A process's resident bytes without mapped files, which the system can drop. 0 if it ended."""
    with suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        sizes = process.memory_info()
        if sys.platform == "linux":
            return sizes.rss - sizes.shared
        if sys.platform == "win32":
            return min(sizes.rss, sizes.private)
        # macOS does not tell the two apart, but each of our mapped files is also open.
        files = [Path(file.path) for file in process.open_files() if "dasksub-shared-" in file.path]
        return max(0, sizes.rss - sum(file.stat().st_size for file in files))
    return 0
