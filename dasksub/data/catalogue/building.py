"""Importing a catalogue entry from its original files."""

import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from dasksub.data.block import SampleBlock
from dasksub.data.catalogue.entry import CatalogueEntry, OriginalFile
from dasksub.data.catalogue.originals import download, find
from dasksub.data.importing.files import reading
from dasksub.data.importing.importer import read_sources, with_parts, write_blocks
from dasksub.data.importing.job import ImportJob, ImportOptions, ProgressCallback, no_progress
from dasksub.data.layout import TRAIN, VALIDATION
from dasksub.data.writer import Description
from dasksub.paths import user_path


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
            return find(entry, file, folder)
        return download(entry, file, downloads, job.progress)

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
