"""Holding a file against removal, for as long as it is open or mapped, and never past a kill.

On Unix a hold is a shared ``flock``, which filelock does not offer. Windows refuses by itself to
rename an open file, or a folder with one inside.
"""

import os
import shutil
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl


def hold(path: Path, mode: str) -> BinaryIO:
    """Open and hold a file. Raises `FileNotFoundError` if it is being removed."""
    file = open(path, mode, buffering=0, opener=_private)  # noqa: SIM115
    try:
        if sys.platform != "win32":
            fcntl.flock(file, fcntl.LOCK_SH)
            if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                raise FileNotFoundError(path)
    except BaseException:
        file.close()
        raise
    return file  # type: ignore[return-value]


def remove_unless_held(path: Path, marker: Path | None = None) -> bool:
    """Remove a file, or a folder whose holders hold ``marker``, and say whether it went."""
    try:
        if sys.platform == "win32":
            return remove(path)
        with open(marker or path, "a+b" if marker else "r+b", opener=_private) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return remove(path)
    except OSError:
        return False


def remove(path: Path) -> bool:
    """Remove a file or folder. A folder is renamed first, so that nobody sees it half gone."""
    with suppress(OSError):
        if path.is_dir():
            gone = path.rename(path.with_suffix(f".{uuid.uuid4().hex[:8]}"))
            shutil.rmtree(gone, ignore_errors=True)
        else:
            path.unlink()
        return True
    return False


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
