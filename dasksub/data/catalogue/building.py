"""Importing a catalogue entry from its original files."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from dasksub.data.block import SampleBlock
from dasksub.data.block_writer import Description
from dasksub.data.catalogue import layouts, originals
from dasksub.data.catalogue.entry import CatalogueEntry, OriginalFile
from dasksub.data.importing.importer import write_blocks
from dasksub.data.importing.job import ImportJob, ImportOptions, ProgressCallback, no_progress
from dasksub.data.importing.sources import with_parts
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
    with tempfile.TemporaryDirectory(dir=job.scratch, prefix=".unpacked-") as scratch:

        def obtain(file: OriginalFile) -> Path:
            if folder:
                return originals.find(entry, file, folder, Path(scratch))
            return originals.download(entry, file, downloads, job.progress)

        train, test = [list(map(obtain, files)) for files in (entry.files, entry.test_files)]
        read = getattr(layouts, entry.layout)
        yield from read(entry, with_parts(train, [], test), Path(scratch), job)
