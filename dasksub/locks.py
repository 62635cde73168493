"""Locks that the system drops when their process dies, on any file system."""

import errno
import hashlib
import os
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import BaseFileLock

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def file_lock(path: Path) -> "BaseFileLock":
    """A lock named ``path``, in a folder that exists.

    Where the folder has no ``flock``, as on some Lustre mounts, it holds only within this host.
    filelock would raise there, or leave a marker that outlives a killed job and blocks the next.
    """
    from filelock import FileLock  # slow to import

    if not _has_locks(path.parent):
        name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]
        path = Path(tempfile.gettempdir(), f"dasksub-{os.getuid()}-{name}.lock")
    return FileLock(path)


def _has_locks(folder: Path) -> bool:
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in _NO_LOCKS
    return True
