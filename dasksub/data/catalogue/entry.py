"""What the catalogue knows about a dataset."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Unpacked:
    """An original's content, whatever compresses it: one file, or a folder's files."""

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
    mirrors: tuple[str, ...]  # a folder's address, or that of a zip file with all the files
    files: tuple[OriginalFile, ...]
    test_files: tuple[OriginalFile, ...] = ()
    flags: dict[str, Any] = field(default_factory=dict)
    layout: str = "plain"  # the function in layouts.py that reads the files
    members: tuple[str, ...] = ()  # what to take out of a zip file
    metadata: tuple[str, ...] = ()  # its columns
    validation_from: int | None = None  # the first row of the training file that validates
