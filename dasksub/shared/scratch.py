"""One run's folder on one host: where it lies, who holds it, and how large it may grow."""

import errno
import os
import shutil
import socket
import sys
import tempfile
import threading
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from dasksub.errors import InputError
from dasksub.paths import user_path
from dasksub.shared.holds import hold, remove, remove_unless_held

SPARE_BYTES = 2**26  # of the disk, left to others
_BUDGET, _BUDGET_IN_MEMORY = 2**32, 2**28
_MOST_FILES = 512
_MARKER = "held"
_ELSEWHERE = "Set DASK_DASKSUB__SCRATCH to a folder on a local disk with room, and run again."

current: ContextVar["Scratch | None"] = ContextVar("scratch", default=None)


class ScratchError(InputError):
    """The scratch disk is full, missing or unusable. This ends the run."""


class Scratch:
    """This process's hold on the folder of the run named ``run``, which is made on first use.

    ``root`` is by default the temporary folder. Files that nobody uses go once all together take
    more than ``budget`` bytes.
    """

    def __init__(self, run: str, root: str | None = None, budget: int | None = None) -> None:
        self.run = run
        self.root = user_path(root).absolute() if root else default_root()
        # Locks may hold only within a host, so hosts keep apart even where they share the root.
        self._prefix = f"dasksub-shared-{zlib.crc32(socket.gethostname().encode()):08x}-"
        self._folder, self._budget = self.root / f"{self._prefix}{run}", budget
        self._marker: BinaryIO | None = None
        self._closed, self._lock = False, threading.Lock()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Make this the folder of `shared`, in this thread."""
        token = current.set(self)
        try:
            yield
        finally:
            current.reset(token)

    def folder(self, name: str) -> Path:
        """A subfolder, made if need be."""
        with self._lock, self.explaining():
            if self._closed:
                raise ScratchError("The run has ended.")
            while not self._marker:
                self._folder.mkdir(mode=0o700, exist_ok=True)
                with suppress(FileNotFoundError):  # it looked abandoned, and has just been removed
                    if not _is_mine(self._folder):
                        raise PermissionError(errno.EACCES, f"{self._folder} is not this user's")
                    self._marker = hold(self._folder / _MARKER, "a+b")
            (self._folder / name).mkdir(mode=0o700, exist_ok=True)
            return self._folder / name

    def make_room(self, size: int) -> None:
        """Remove the least recently used files until ``size`` further bytes fit, or raise."""
        files = []
        for entry in os.scandir(self.folder("arrays")):
            with suppress(FileNotFoundError):
                files.append((entry.stat().st_mtime, entry.stat().st_size, Path(entry)))
        count, total = len(files), sum(length for _, length, _ in files)
        free = shutil.disk_usage(self.root).free - SPARE_BYTES
        if self._budget is None:
            self._budget = _BUDGET_IN_MEMORY if is_in_memory(self.root) else _BUDGET
        budget = min(self._budget, (total + free) // 2)
        arrays = Counter(path.stem for _, _, path in files if path.suffix)
        for _, length, path in sorted(files):
            is_over = total + size > budget or count >= _MOST_FILES
            # An object's pickle, which has no suffix, stays as long as any of its arrays.
            if is_over and (path.suffix or not arrays[path.stem]) and remove_unless_held(path):
                count, total = count - 1, total - length
                arrays[path.stem] -= 1
        if size > shutil.disk_usage(self.root).free - SPARE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    @contextmanager
    def explaining(self, size: int = 0) -> Iterator[None]:
        """Turn the system's error, in making a file of this size, into a `ScratchError`."""
        try:
            yield
        except OSError as error:
            if error.errno == errno.ENOMEM:
                raise MemoryError(f"Cannot map {size / 1e6:,.0f} MB") from None
            place = f"The scratch folder {self.root} on {socket.gethostname()}"
            fault = f"cannot be used ({error.strerror or error})"
            if not self.root.is_dir():
                fault = "does not exist"
            elif error.errno == errno.ENOSPC and size:
                need, free = size + SPARE_BYTES, shutil.disk_usage(self.root).free
                fault = (
                    f"is full: the workers' shared files need {need / 1e6:,.0f} MB more, "
                    f"and {free / 1e6:,.0f} MB are free"
                )
            raise ScratchError(f"{place} {fault}. {_ELSEWHERE}") from None

    def clear_abandoned(self) -> None:
        """Remove this user's folders that no process holds: those of runs that were killed."""
        with suppress(OSError):
            for folder in self.root.glob(f"{self._prefix}*"):
                with suppress(FileNotFoundError):
                    if folder != self._folder and _is_mine(folder):
                        remove_unless_held(folder, folder / _MARKER)

    def close(self, *, run_ended: bool = True) -> None:
        """Let go of the folder. It is removed if the run has ended, or if no one else holds it."""
        with self._lock, suppress(OSError):
            self._closed = True
            if self._marker:
                self._marker.close()
            if _is_mine(self._folder) and run_ended:
                remove(self._folder)
            elif _is_mine(self._folder):
                remove_unless_held(self._folder, self._folder / _MARKER)


def default_root() -> Path:
    """The temporary folder; or /var/tmp, if the former lies in memory and nobody chose it."""
    root, on_disk = Path(tempfile.gettempdir()), Path("/var/tmp")
    if root == Path("/tmp") and "TMPDIR" not in os.environ and is_in_memory(root):
        return on_disk if os.access(on_disk, os.W_OK) and not is_in_memory(on_disk) else root
    return root


def is_in_memory(folder: Path) -> bool:
    """Whether the folder's files take memory that the system cannot reclaim, as on tmpfs."""
    if sys.platform != "linux":
        return False
    import psutil

    kinds = {Path(one.mountpoint): one.fstype for one in psutil.disk_partitions(all=True)}
    real = folder.resolve()
    return next((kinds[at] for at in (real, *real.parents) if at in kinds), "") in (
        "tmpfs",
        "ramfs",
    )


def _is_mine(folder: Path) -> bool:
    """Whether it is a real folder of this user's. Its pickles are trusted."""
    owner = folder.lstat().st_uid
    return not folder.is_symlink() and (sys.platform == "win32" or owner == os.geteuid())
