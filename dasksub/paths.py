"""Paths as users give them, as results store them, and as messages advise them."""

import json
import os
import re
import shlex
from pathlib import Path


def user_path(given: str | os.PathLike[str]) -> Path:
    """As in a shell, "~name" stays as it is if there is no such user; pathlib would raise."""
    return Path(os.path.expanduser(given))  # noqa: PTH111


def stored_path(path: str | os.PathLike[str], start: Path) -> str:
    """``path`` from ``start``, with forward slashes, which every system reads.

    On Windows no relative path leads to another drive, so that one is absolute.
    """
    try:
        place = os.path.relpath(path, start)
    except ValueError:
        place = os.path.abspath(path)  # noqa: PTH100
    return place.replace(os.sep, "/")


def shell_word(path: str | os.PathLike[str]) -> str:
    """A path as one word of a command that the user may paste into this system's shell."""
    word = os.fspath(path)
    if os.name != "nt":
        return shlex.quote(word)
    if re.search("[$`%]", word):  # PowerShell would expand it between double quotes
        return "'" + word.replace("'", "''") + "'"
    return word if re.fullmatch(r"[\w.:/\\-]+", word) else f'"{word}"'  # cmd knows only these


def is_zarr_with(folder: Path, attribute: str) -> bool:
    """Whether ``folder`` is a zarr group with our mark on it, and so may be replaced."""
    try:
        return attribute in json.loads((folder / "zarr.json").read_bytes())["attributes"]
    except (OSError, ValueError, LookupError, TypeError):
        return False
