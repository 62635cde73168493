"""What the catalogue knows about a dataset."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Unpacked:
    """An original as it lies on disk after unpacking: one file, or a folder's files."""

    pattern: str
    checksum: str


@dataclass(frozen=True)
class OriginalFile:
    """A file as its publisher distributes it."""

    name: str
    checksum: str  # "algorithm:digits"; SHA-256 needs no prefix
    unpacked: Unpacked | None = None


@dataclass(frozen=True)
class CatalogueEntry:
    """A dataset's description, its files, and the flags that import them."""

    name: str
    about: str
    credit: str
    n_samples: int
    shape: tuple[int, ...]
    n_classes: int
    mirrors: tuple[str, ...]  # each is completed by a file's name
    files: tuple[OriginalFile, ...]
    test_files: tuple[OriginalFile, ...] = ()
    flags: dict[str, Any] = field(default_factory=dict)
    members: tuple[str, ...] = ()  # the training and test tables, if they share one zip file
    validation_from: int | None = None  # the first row of the training file that validates
