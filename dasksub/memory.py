"""How much memory a process takes."""

import sys
from contextlib import suppress
from pathlib import Path

import psutil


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
