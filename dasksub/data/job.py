"""What an import is asked to do, and what every reader needs to do it."""

import bz2
import gzip
import io
import lzma
import pickle
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from unlzw3 import unlzw

from dasksub.data.limits import MAX_LINE
from dasksub.data.writer import Description
from dasksub.errors import InputError

Progress = Callable[[str, int, int | None], None]  # stage, samples so far, samples in all

_BATCH_CHARACTERS = 2**20
_UNPACK: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".z": lambda path: io.BytesIO(unlzw(path.read_bytes())),
}


@dataclass(frozen=True)
class Options:
    """The flags of ``dasksub data import``, under the same names."""

    shape: tuple[int, ...] | None = None
    order: str | None = None
    label: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    header: bool | None = None
    skip: tuple[int, ...] = ()
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    x: str | None = None
    y: str | None = None
    samples: str | None = None
    glob: str | None = None
    resize: tuple[int, ...] | None = None
    grey: bool | None = None


@dataclass(frozen=True)
class Source:
    """A file or folder, with its part if the user gave one."""

    path: Path
    part: int | None = None


class WrongGuess(Exception):
    """The blocks so far rest on a guess that later rows have refuted."""


def no_progress(stage: str, done: int, total: int | None) -> None:
    """Show nothing."""


@dataclass
class Job:
    """One import under way."""

    options: Options
    scratch: Path  # on the output's disk, since the temporary folder may live in memory
    progress: Progress = no_progress
    about: Description = field(default_factory=Description)
    n_samples: int | None = None  # once a reader knows
    may_guess: bool = True

    def note(self, text: str) -> None:
        """Tell the user what was understood. The note is stored with the dataset."""
        if text not in self.about.notes:
            self.about.notes.append(text)


class Spill:
    """Parsed blocks that wait on disk until all files have been seen."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._count = file, 0

    def add(self, block: Any) -> None:
        pickle.dump(block, self._file, protocol=5)
        self._count += 1

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))


@contextmanager
def spilling(job: Job) -> Iterator[Spill]:
    """A spill in a private file that has no name and so outlives nothing."""
    with tempfile.TemporaryFile(dir=job.scratch) as file:
        yield Spill(file)


def open_unpacked(path: Path) -> IO[bytes]:
    """The bytes of a plain or compressed file."""
    if _is_zipped_table(path):
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if not n.startswith("__MACOSX") and n[-1] != "/"]
            if len(names) != 1:
                raise InputError(f"{path} holds {len(names)} files. Unpack it, and import those.")
            return archive.open(names[0])
    unpack = _UNPACK.get(path.suffix.lower())
    return unpack(path) if unpack else path.open("rb")


def open_text(path: Path, options: Options) -> IO[str]:
    """The text of a plain or compressed file, with any kind of line end."""
    return io.TextIOWrapper(open_unpacked(path), encoding=options.encoding or "utf-8")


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
    """Unlike ``splitlines``, this does not break at form feeds and the like."""
    return batch.split("\n")[:-1]


def inner_suffix(path: Path) -> str:
    """``.csv`` for ``a.CSV`` and for ``a.csv.gz``."""
    packed = path.suffix.lower() in _UNPACK or _is_zipped_table(path)
    return (path.with_suffix("") if packed else path).suffix.lower()


def _is_zipped_table(path: Path) -> bool:
    return path.name.lower().endswith((".csv.zip", ".tsv.zip", ".txt.zip", ".arff.zip"))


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
            f"Cannot read {path}: {cause}. Check that it is complete and of the kind that its "
            "name says, or get a new copy."
        ) from error


def listed(items: Sequence[object], most: int = 8) -> str:
    """The first few items, and how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more
