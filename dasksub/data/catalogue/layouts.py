"""How each kind of entry turns its original files into samples.

Each function takes the entry, its files as sources, a folder to unpack into, and the import.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from dasksub.data.block import SampleBlock
from dasksub.data.catalogue.entry import CatalogueEntry
from dasksub.data.catalogue.originals import extract
from dasksub.data.distortions import DISTORTIONS
from dasksub.data.importing.importer import read_sources
from dasksub.data.importing.job import ImportJob, InputSource
from dasksub.data.importing.sources import with_parts
from dasksub.data.layout import TRAIN, VALIDATION

Sources = list[InputSource]
Blocks = Iterator[SampleBlock]
_SUBSET_ENDS = (12, 25, 52, 78)  # the highest angle in each of Yale B's subsets but the fifth


def plain(entry: CatalogueEntry, sources: Sources, scratch: Path, job: ImportJob) -> Blocks:
    """As ``data import`` reads them."""
    return read_sources(sources, job)


def lit_faces(entry: CatalogueEntry, sources: Sources, scratch: Path, job: ImportJob) -> Blocks:
    """Yale B, with the angle between the light and the camera's axis, and the subset."""
    for block in read_sources(sources, job):
        azimuth, elevation = (np.radians(block.metadata[name]) for name in ("azimuth", "elevation"))
        # Rounded, or a light at 25 degrees might be at 25.000000000000004.
        angle = np.degrees(np.arccos(np.cos(azimuth) * np.cos(elevation))).round(2)
        subset = 1 + np.searchsorted(_SUBSET_ENDS, angle)
        yield replace(block, metadata={**block.metadata, "angle": angle, "subset": subset})


def variation(entry: CatalogueEntry, sources: Sources, scratch: Path, job: ImportJob) -> Blocks:
    """Two tables in a zip file. The last rows of the first are for validation."""
    train, test = extract(sources[0].path, list(entry.members), scratch)
    done = 0
    for block in read_sources(with_parts([train], [], [test]), job):
        rows = np.arange(done, done + len(block.x))
        late = (rows >= (entry.validation_from or 0)) & (block.part == TRAIN)
        yield replace(block, part=np.where(late, VALIDATION, block.part or TRAIN))
        done += len(rows)


def emnist(entry: CatalogueEntry, sources: Sources, scratch: Path, job: ImportJob) -> Blocks:
    """Four idx files in a zip file, whose images are stored transposed."""
    files = extract(sources[0].path, list(entry.members), scratch)
    job.note("The images were transposed, to stand upright.")
    for block in read_sources(with_parts(files[:2], [], files[2:]), job):
        yield replace(block, x=block.x.swapaxes(1, 2))


def mnist_c(entry: CatalogueEntry, sources: Sources, scratch: Path, job: ImportJob) -> Blocks:
    """The clean training digits, and the test digits under each corruption."""

    def pair(name: str, part: str) -> list[Path]:
        members = [f"{name}/{part}_{kind}.npy" for kind in ("images", "labels")]
        return extract(sources[0].path, members, scratch)

    test = [(name, path) for name in DISTORTIONS for path in pair(name, "test")]
    return read_sources(with_parts(pair("identity", "train"), [], test), job)
