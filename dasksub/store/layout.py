"""Where things lie in a results folder, and the checked lines of its logs.

store.json          the format version
sweeps/N.json       a distinct sweep's manifest, or those of one merge; the highest is the latest
blocks/N.data       .npy blocks, end to end; each run appends to files of its own
blocks/N.log        a line for each block, failure and run: checksum, space, JSON
metadata/H.parquet  a dataset's metadata, named by its hash
forgetting.json     while a forget is unfinished, its keys, which already count as gone

Format 1 is a part of format 2, so a folder is upgraded by raising its version at the first write.
"""

import json
import secrets
import time
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from dasksub.errors import InputError

FORMAT = 2
FORMAT_KEY = "dasksub_results"
MARKER, LOCK, SWEEPS, BLOCKS = "store.json", ".lock", "sweeps", "blocks"
METADATA, FORGETTING = "metadata", "forgetting.json"
_RANDOM = 10**6


def numbered(folder: Path, suffix: str) -> list[Path]:
    files = [file for file in folder.glob(f"*{suffix}") if file.stem.isdecimal()]
    return sorted(files, key=lambda file: int(file.stem))


def next_stem(folder: Path) -> str:
    """A number above the folder's others: the time in microseconds, then six random digits.

    No other store has it, so one folder can be copied over another and lose nothing.
    """
    latest = max((int(file.stem) for file in numbered(folder, "")), default=0) // _RANDOM
    return str(max(time.time_ns() // 1000, latest + 1) * _RANDOM + secrets.randbelow(_RANDOM))


def log_line(entry: list[Any]) -> bytes:
    text = json.dumps(entry, separators=(",", ":")).encode()
    return b"%08x %s\n" % (zlib.crc32(text), text)


def read_log(file: Path) -> list[list[Any]]:
    """The lines that are whole. A torn or altered one was never written, as far as we care."""
    lines = file.read_bytes().split(b"\n")
    whole = [line[9:] for line in lines if line[:9] == b"%08x " % zlib.crc32(line[9:])]
    return json.loads(b"[%s]" % b",".join(filter(None, whole)))


def being_forgotten(folder: Path) -> frozenset[str]:
    """The keys of a forget that is under way, or was killed."""
    try:
        return frozenset(json.loads((folder / FORGETTING).read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return frozenset()
    except (ValueError, TypeError):
        raise damaged(folder / FORGETTING) from None


def without_keys(entries: list[list[Any]], keys: Collection[str]) -> list[list[Any]]:
    """A log's entries, less the blocks and failures of these keys."""
    return [one for one in entries if one[0] == "run" or one[1] not in keys] if keys else entries


def damaged(file: Path) -> InputError:
    """For a file that a run writes anew."""
    return InputError(
        f"{file} is damaged. Delete that file and run the sweep again; finished work is kept."
    )


def check_format(folder: Path) -> int:
    """The folder's format version. One that we cannot read is refused."""
    marker = folder / MARKER
    try:
        version = json.loads(marker.read_bytes())[FORMAT_KEY]
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(
            f"There are no results at {folder}. Give the folder that `results` names in the "
            "sweep file, after `dasksub run` has started."
        ) from None
    except (ValueError, LookupError, TypeError):
        raise damaged(marker) from None
    if version not in range(1, FORMAT + 1):
        raise InputError(
            f"{folder} has result format {version}, and this dasksub reads up to {FORMAT}. "
            "Upgrade dasksub."
        )
    return version


def metadata_file(folder: Path, name: str) -> Path:
    if not name.isalnum():
        raise InputError(f"A manifest in {folder / SWEEPS} is damaged: it names no metadata table.")
    return folder / METADATA / f"{name}.parquet"
