"""Opening a user's plain or compressed file, and naming the fault if that fails."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from unlzw3 import unlzw

from dasksub.data.limits import MAX_LINE
from dasksub.errors import InputError

FROM_PYTHON = 'dasksub.save_dataset("data.zarr", x, y)'
_BATCH_CHARACTERS = 2**20
_UNPACK: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x1f\x9d": lambda path: io.BytesIO(unlzw(path.read_bytes())),
}


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Report a library's failure on a file as bad input. Each has its own error types."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not {error.encoding} text. Save it as UTF-8, or name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except Exception as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise InputError(
            f"Cannot read {path}: {cause}. Check that it is complete, or get a new copy."
        ) from error


def first_bytes(path: Path) -> bytes:
    """Enough of a file, as it is stored, to hold any signature."""
    with path.open("rb") as file:
        return file.read(32)


def zip_members(path: Path) -> list[str]:
    """The files in a zip archive, without those that macOS adds. Empty for any other file."""
    if not first_bytes(path).startswith(b"PK\3\4"):
        return []
    with zipfile.ZipFile(path) as archive:
        return [n for n in archive.namelist() if not n.startswith("__MACOSX") and n[-1] != "/"]


def open_unpacked(path: Path) -> IO[bytes]:
    """The bytes of a plain or compressed file, or of the one file in a zip archive."""
    if len(members := zip_members(path)) == 1:
        with zipfile.ZipFile(path) as archive:
            return archive.open(members[0])
    start = first_bytes(path)
    unpack = next((how for signature, how in _UNPACK.items() if re.match(signature, start)), None)
    return unpack(path) if unpack else path.open("rb")


def open_text(path: Path, encoding: str | None) -> IO[str]:
    """The text of a plain or compressed file, with any kind of line end."""
    return io.TextIOWrapper(open_unpacked(path), encoding=encoding or "utf-8")


def text_batches(file: IO[str], path: Path, scale: int = 1) -> Iterator[str]:
    """Whole lines, ``scale`` megabytes at a time. Each batch ends in a line feed."""
    text = file.read(scale * _BATCH_CHARACTERS).removeprefix("\ufeff")
    while text:
        if len(rest := file.readline(MAX_LINE)) == MAX_LINE:
            raise InputError(
                f"{path} has a line of over {MAX_LINE:,} characters, which is the limit. "
                "Put each sample on a line of its own."
            )
        text += rest
        yield text if text.endswith("\n") else text + "\n"
        text = file.read(scale * _BATCH_CHARACTERS)


def split_lines(batch: str) -> list[str]:
    """A batch's lines. Unlike ``splitlines``, this does not break at form feeds and the like."""
    return batch.split("\n")[:-1]


def inner_suffix(path: Path) -> str:
    """``.csv`` for ``a.CSV`` and for ``a.csv.gz``."""
    packed = path.suffix.lower() in (".gz", ".bz2", ".xz", ".z", ".zip")
    return (path.with_suffix("") if packed else path).suffix.lower()
