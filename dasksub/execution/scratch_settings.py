"""Where dask's settings put a run's shared files on this host."""

import os
import tempfile
from pathlib import Path
from typing import Any

import dask
from dask.utils import parse_bytes

from dasksub.errors import InputError
from dasksub.shared import Scratch


def scratch_of(run: str, worker: Any = None) -> Scratch:
    """The run's folder: in ``dasksub.scratch``, or else wherever dask was told to keep files."""
    root = dask.config.get("dasksub.scratch", None)
    if not root and worker:
        given = Path(worker.local_directory).parents[1]  # above dask-scratch-space
        root = given if given != Path(tempfile.gettempdir()) else None
    root = root or dask.config.get("temporary-directory", None)
    size = dask.config.get("dasksub.scratch-size", None)
    try:
        budget = None if size is None else parse_bytes(size)
    except (ValueError, OverflowError):
        raise InputError(f'DASK_DASKSUB__SCRATCH_SIZE is "{size}". Write it as "8GB".') from None
    return Scratch(run, os.path.expandvars(str(root)) if root else None, budget)
