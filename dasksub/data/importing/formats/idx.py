"""The idx files of MNIST and its kin: one of images and one of labels for each part."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from dasksub.arrays import Array
from dasksub.data.block import SampleBlock, block_rows
from dasksub.data.importing.files import open_unpacked, reading
from dasksub.data.importing.job import ImportJob, InputSource
from dasksub.data.importing.names import part_in
from dasksub.data.importing.recognition import idx_paths
from dasksub.data.limits import check_size
from dasksub.errors import InputError
from dasksub.phrases import listed

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_QMNIST = {"writer": 2, "series": 1}  # columns of its table of labels
_ROLE_WORDS = re.compile(r"images?|labels?|idx\d?(-int)?|ubyte|\.(gz|bz2|xz)$|[-_. ]")


@dataclass(frozen=True)
class _IdxFile:
    path: Path
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @property
    def holds_labels(self) -> bool:
        """QMNIST's labels are a table, with the class in the first column."""
        is_named = "labels" in self.path.name.lower()
        is_table = self.shape[1:] == (8,) and (is_named or self.dtype == ">i4")
        return is_table or self.shape[1:] in [(), (1,)]

    @property
    def set_name(self) -> str:
        """What the names of an image file and its label file have in common."""
        return _ROLE_WORDS.sub("", self.path.name.lower())

    def blocks(self, step: int) -> Iterator[Array]:
        sample_bytes = self.dtype.itemsize * math.prod(self.shape[1:])
        with _opened(self.path) as (file, _):
            for start in range(0, self.shape[0], step):
                wanted = min(step, self.shape[0] - start) * sample_bytes
                if len(raw := file.read(wanted)) < wanted:
                    whole = start + len(raw) // sample_bytes
                    raise InputError(
                        f"{self.path} is truncated: it ends after {whole:,} "
                        f"of its {self.shape[0]:,} samples. Get a new copy."
                    )
                yield np.frombuffer(raw, self.dtype).reshape(-1, *self.shape[1:])
            if file.read(1):
                raise InputError(f"{self.path} is longer than its header says. Get a new copy.")


class _FilePair(NamedTuple):
    images: _IdxFile
    labels: _IdxFile
    part: int | None


def read(sources: list[InputSource], job: ImportJob) -> Iterator[SampleBlock]:
    """Stream every pair of files. Without parts from the user, their names give them."""
    if job.options.no_labels:
        yield from _unlabelled([source.path for source in sources], job)
        return
    pairs = [
        pair
        for part in dict.fromkeys(source.part for source in sources)
        for pair in _pairs([source.path for source in sources if source.part == part], part)
    ]
    named = [pair._replace(part=part_in(pair.images.path.name)) for pair in pairs]
    parts = {pair.part for pair in named}
    if sources[0].part is None and len(parts - {None}) > 1:
        for pair in named:
            if pair.part is None:
                raise InputError(
                    f"The name of {pair.images.path} does not say which part it is, as the others' "
                    "do. Give the test files after --test."
                )
        pairs = sorted(named, key=attrgetter("part"))
    job.n_samples = sum(pair.images.shape[0] for pair in pairs)
    dtype = np.result_type(*(pair.images.dtype.newbyteorder("=") for pair in pairs))
    for images, labels, part in pairs:
        if images.shape[0] != labels.shape[0]:
            raise InputError(
                f"{images.path} has {images.shape[0]:,} images, but {labels.path} has "
                f"{labels.shape[0]:,} labels. Give the files that belong together."
            )
        job.note(f"Images from {images.path.name}, labels from {labels.path.name}.")
        step, columns = block_rows(images.shape[1:]), _QMNIST if labels.shape[1:] == (8,) else {}
        for x, y in zip(images.blocks(step), labels.blocks(step), strict=True):
            about = {name: y[:, i].astype(np.int64) for name, i in columns.items()}
            classes = y.reshape(len(y), -1)[:, 0]
            yield SampleBlock(x.astype(dtype, copy=False), classes, str(images.path), part, about)


def _unlabelled(paths: list[Path], job: ImportJob) -> Iterator[SampleBlock]:
    files = [file for file in _files(paths, None) if not file.holds_labels]
    if not files:
        raise InputError(f"{paths[0]} holds only labels. Give the file of images.")
    job.n_samples = sum(file.shape[0] for file in files)
    dtype = np.result_type(*(file.dtype.newbyteorder("=") for file in files))
    for file in files:
        job.note(f"Images from {file.path.name}.")
        for x in file.blocks(block_rows(file.shape[1:])):
            yield SampleBlock(x.astype(dtype, copy=False), None, str(file.path))


def _files(paths: list[Path], part: int | None) -> list[_IdxFile]:
    files = []
    for path in paths:
        files += _in_folder(path, part) if path.is_dir() else [_header(path)]
    return files


def _pairs(paths: list[Path], part: int | None) -> list[_FilePair]:
    files = _files(paths, part)
    images = [file for file in files if not file.holds_labels]
    labels = [file for file in files if file.holds_labels]
    if len(paths) == len(files) == 2 and len(images) == 1:
        return [_FilePair(images[0], labels[0], part)]
    for file in labels:
        if file.set_name not in {other.set_name for other in images}:
            raise InputError(f"{file.path} holds labels, and their image file is missing. Add it.")
    return [_FilePair(file, _labels_for(file, labels), part) for file in images]


def _labels_for(images: _IdxFile, given: list[_IdxFile]) -> _IdxFile:
    folder = images.path.parent
    beside_first = sorted(given, key=lambda file: file.path.parent != folder)
    for file in beside_first or map(_header, idx_paths(folder)):
        if file.holds_labels and file.set_name == images.set_name:
            return file
    raise InputError(f"{images.path} holds images, and their label file is missing. Add it.")


def _in_folder(folder: Path, part: int | None) -> list[_IdxFile]:
    # A file often lies beside its own compressed copy; the plain one, which sorts first, wins.
    files = {(f.set_name, f.holds_labels): f for f in map(_header, idx_paths(folder)[::-1])}
    images = [file.path.name for file in files.values() if not file.holds_labels]
    if len(images) > (len(set(map(part_in, images))) if part is None else 1):
        raise InputError(
            f"{folder} holds several sets of images ({listed(sorted(images))}). "
            "Name the file for each part."
        )
    return list(files.values())


def _header(path: Path) -> _IdxFile:
    with _opened(path) as (_, header):
        return header


@contextmanager
def _opened(path: Path) -> Iterator[tuple[IO[bytes], _IdxFile]]:
    with reading(path), open_unpacked(path) as file:
        magic = file.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _DTYPES or not magic[3]:
            raise InputError(f"{path} does not start as an idx file does. Get a new copy.")
        shape = tuple(np.frombuffer(file.read(4 * magic[3]), ">u4", count=magic[3]).tolist())
        if 0 in shape:
            raise InputError(f"{path} holds no samples. Get a new copy.")
        check_size(path, shape[0], shape[1:])
        yield file, _IdxFile(path, np.dtype(_DTYPES[magic[2]]), shape)
