"""Importing a catalogue entry from its original files, downloaded or found, and always verified."""

import hashlib
import logging
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pooch

from dasksub.data.block import SampleBlock
from dasksub.data.block_writer import Description
from dasksub.data.catalogue.entry import CatalogueEntry, OriginalFile, Unpacked
from dasksub.data.importing.files import reading
from dasksub.data.importing.importer import read_sources, with_parts, write_blocks
from dasksub.data.importing.job import ImportJob, ImportOptions, ProgressCallback, no_progress
from dasksub.data.layout import TRAIN, VALIDATION
from dasksub.errors import InputError
from dasksub.paths import user_path

_SECONDS_OF_SILENCE = 30
_SEARCH_DEPTH = 3


def build(
    entry: CatalogueEntry,
    folder: Path | None,
    downloads: Path,
    out: str | Path,
    overwrite: bool,
    progress: ProgressCallback | None,
) -> None:
    """Write the dataset to ``out``, from the files in ``folder`` or else from downloads."""
    scratch = user_path(out).resolve().parent
    job = ImportJob(
        ImportOptions(**entry.flags), scratch, progress or no_progress, Description(entry.credit)
    )
    write_blocks(out, lambda: _blocks(entry, folder, downloads, job), job, overwrite)


def _blocks(
    entry: CatalogueEntry, folder: Path | None, downloads: Path, job: ImportJob
) -> Iterator[SampleBlock]:
    def obtain(file: OriginalFile) -> Path:
        if folder:
            return _find(entry, file, folder)
        return _download(entry, file, downloads, job.progress)

    train, test = [list(map(obtain, files)) for files in (entry.files, entry.test_files)]
    with tempfile.TemporaryDirectory(dir=job.scratch, prefix=".unpacked-") as unpacked:
        if entry.members:
            with reading(train[0]), zipfile.ZipFile(train[0]) as archive:
                by_name = {Path(member).name: member for member in archive.namelist()}
                train, test = [[Path(archive.extract(by_name[m], unpacked))] for m in entry.members]
        blocks = read_sources(with_parts(train, [], test), job)
        if entry.validation_from:
            blocks = _with_validation_part(blocks, entry.validation_from)
        yield from blocks


def _with_validation_part(blocks: Iterable[SampleBlock], first_row: int) -> Iterator[SampleBlock]:
    done = 0
    for block in blocks:
        rows = np.arange(done, done + len(block.x))
        late = (rows >= first_row) & (block.part == TRAIN)
        yield replace(block, part=np.where(late, VALIDATION, block.part or TRAIN))
        done += len(rows)


def _download(
    entry: CatalogueEntry, file: OriginalFile, folder: Path, progress: ProgressCallback
) -> Path:
    """Try each mirror in turn. A file appears in ``folder`` only whole and verified."""
    pooch.get_logger().setLevel(logging.WARNING)
    faults = []
    for url in (mirror + file.name for mirror in entry.mirrors):
        bar = _DownloadProgress(f"Downloading {file.name}, kB", progress)
        get = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16, timeout=_SECONDS_OF_SILENCE)
        try:
            return Path(pooch.retrieve(url, file.checksum, file.name, folder, downloader=get))
        except OSError as error:  # which includes every error of requests
            faults.append(f"{url}: {_cause(error)}")
        except ValueError:
            faults.append(f"{url}: the file has the wrong checksum")
    raise InputError(
        f"Cannot download {file.name} for {entry.name}.\n  " + "\n  ".join(faults) + "\n"
        f"Try again, or get the file yourself and run: dasksub data fetch {entry.name} --from DIR"
    )


def _find(entry: CatalogueEntry, file: OriginalFile, folder: Path) -> Path:
    """Look in and below ``folder`` for the file, or for what unpacking it leaves."""
    altered = None
    for place in _places(folder):
        for path, is_intact in _candidates(place, file):
            if is_intact:
                return path
            altered = altered or path
    if altered:
        raise InputError(
            f"{altered} is not the published {file.name} of {entry.name}: its checksum differs. "
            "Get a new copy, or take this one as it is with dasksub data import."
        )
    raise InputError(
        f"{folder} does not hold {file.name}, which {entry.name} needs. "
        f"It is published at {entry.mirrors[0]}{file.name}"
    )


def _places(folder: Path) -> Iterator[Path]:
    for depth in range(_SEARCH_DEPTH + 1):
        yield from sorted(folder.glob("[!.]*/" * depth)) if depth else [folder]


def _candidates(place: Path, file: OriginalFile) -> Iterator[tuple[Path, bool]]:
    if (place / file.name).is_file():
        yield place / file.name, _matches(place / file.name, file.checksum)
    if not (unpacked := file.unpacked):
        return
    found = sorted(path for path in place.glob(unpacked.pattern) if path.is_file())
    if found and "/" in unpacked.pattern:
        yield place, _folder_matches(place, found, unpacked)
    elif found:
        yield found[0], _matches(found[0], unpacked.checksum)


def _matches(path: Path, checksum: str) -> bool:
    algorithm, _, digits = checksum.rpartition(":")
    return bool(pooch.file_hash(path, algorithm or "sha256") == digits)


def _folder_matches(folder: Path, files: list[Path], unpacked: Unpacked) -> bool:
    """A folder's checksum is the SHA-256 of each file's relative name and content, in order."""
    digest = hashlib.sha256()
    for name in sorted(file.relative_to(folder).as_posix() for file in files):
        digest.update(name.encode() + (folder / name).read_bytes())
    return digest.hexdigest() == unpacked.checksum


def _cause(error: OSError) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    causes = {"ChunkedEncodingError": "the transfer broke off", "ConnectionError": "no connection"}
    return causes.get(type(error).__name__, str(error))


class _DownloadProgress:
    """The part of tqdm's interface that pooch drives."""

    def __init__(self, stage: str, progress: ProgressCallback) -> None:
        self._stage, self._progress, self._done, self.total = stage, progress, 0, 0

    def update(self, n_bytes: int) -> None:
        self._done += n_bytes
        self._progress(self._stage, self._done // 1000, self.total // 1000 or None)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        pass
