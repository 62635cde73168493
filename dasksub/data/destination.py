"""Putting a finished dataset in its place, all at once and over nothing else."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dasksub.data.dataset import redact_url
from dasksub.data.layout import FORMAT_KEY
from dasksub.errors import InputError
from dasksub.paths import is_zarr_with, user_path

_OURS = {"zarr.json", "x", "y", "part", ".DS_Store"}


@contextmanager
def staged(path: str | Path, overwrite: bool) -> Iterator[Path]:
    """A hidden folder beside ``path`` that becomes ``path`` if the block ends well."""
    if "://" in str(path):
        raise InputError(
            f"Cannot write to {redact_url(str(path))}: give a local folder, then copy it there."
        )
    target = user_path(path).resolve()
    _check_free(target, overwrite)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    former = draft.with_suffix(".replaced")
    try:
        draft.mkdir(parents=True)
        yield draft
        _check_free(target, overwrite)
        if target.exists():
            target.rename(former)
        draft.rename(target)
    finally:
        if former.exists() and not target.exists():
            former.rename(target)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(former, ignore_errors=True)


def _check_free(target: Path, overwrite: bool) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    if not is_zarr_with(target, FORMAT_KEY):
        raise InputError(
            f"{target} exists and is not a dasksub dataset, so it is never replaced. "
            "Choose another name."
        )
    if not overwrite:
        raise InputError(
            f"{target} already exists. Choose another name, or replace it with --overwrite "
            "(overwrite=True in Python)."
        )
    if others := sorted({entry.name for entry in target.iterdir()} - _OURS):
        raise InputError(
            f'{target} also holds "{others[0]}", which replacing it would delete. '
            "Move that out, or choose another name."
        )
