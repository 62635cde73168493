"""From a user's files to a dataset: choose the reader, shape the samples, check the labels."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from dasksub.data.block import SampleBlock
from dasksub.data.block_writer import Description, write_dataset
from dasksub.data.dataset import Dataset
from dasksub.data.feature_names import feature_matcher
from dasksub.data.importing.conforming import CommonForm, unflattened
from dasksub.data.importing.job import (
    ImportJob,
    ImportOptions,
    InputSource,
    ProgressCallback,
    WrongGuess,
    no_progress,
)
from dasksub.data.importing.sources import Paths, SourceGroup, TestPaths, grouped, with_parts
from dasksub.data.layout import TEST_SET, TRAIN
from dasksub.errors import InputError
from dasksub.paths import user_path


def import_dataset(
    sources: Paths,
    out: str | Path,
    options: ImportOptions | None = None,
    *,
    test: TestPaths = (),
    validation: Paths = (),
    overwrite: bool = False,
    progress: ProgressCallback = no_progress,
) -> Dataset:
    """Do what ``dasksub data import`` does."""
    job = ImportJob(options or ImportOptions(), user_path(out).resolve().parent, progress)
    all_sources = with_parts(sources, validation, test)
    return write_blocks(out, lambda: read_sources(all_sources, job), job, overwrite)


def write_blocks(
    out: str | Path, blocks: Callable[[], Iterable[SampleBlock]], job: ImportJob, overwrite: bool
) -> Dataset:
    """Write what ``blocks`` reads, starting again if the reader has guessed wrongly."""
    with suppress(WrongGuess):
        return write_dataset(out, blocks(), job.description, overwrite=overwrite)
    job.may_guess, job.description = False, replace(job.description, notes=[], feature_names=[])
    return write_dataset(out, blocks(), job.description, overwrite=overwrite)


def read_sources(sources: list[InputSource], job: ImportJob) -> Iterator[SampleBlock]:
    """The samples of all sources in their final form, and in the order of the sources."""
    readers = [_GroupReader(group, job) for group in grouped(sources, job.options)]
    for reader in readers:
        job.description.inherit(reader.job.description.credit, reader.job.description.recreation)
    shape_all = all(reader.first.x.ndim > 2 for reader in readers)
    form = CommonForm([reader.shaped(reader.first, shape_all) for reader in readers], job)
    if len(form.shape) == 1:
        job.description.feature_names = readers[0].job.description.feature_names
    position = {source.path: i for i, source in enumerate(sources)}

    def finished(index: int, reader: _GroupReader) -> Iterator[tuple[int, SampleBlock]]:
        names = reader.job.description.feature_names, job.description.feature_names
        match = feature_matcher(*names, reader.first.source, sources[0].path)
        for block in reader.blocks:
            source = reader.source_of(block)
            block = reader.shaped(replace(block, x=match(block.x)), shape_all)
            for piece in form.of(_placed(block, source, bool(sources[-1].part)), index):
                yield position[source.path], piece

    merged = heapq.merge(*map(finished, range(len(readers)), readers), key=lambda pair: pair[0])
    done = 0
    for block in _checking_classes(block for _, block in merged):
        yield block
        done += len(block.x)
        sizes = [reader.job.n_samples or 0 for reader in readers]
        if all(sizes):  # else a reader is still counting, and shows that itself
            job.progress("Writing", done, sum(sizes))


class _GroupReader:
    """The blocks of a group of sources. The first is read at once, to show their form."""

    def __init__(self, group: SourceGroup, job: ImportJob) -> None:
        own = Description(notes=job.description.notes)
        self._group, self.job = group, replace(job, options=group.options, description=own)
        blocks: Iterator[SampleBlock] = group.format.reader.read(group.sources, self.job)
        self.first = next(blocks)
        self.blocks = chain([self.first], blocks)
        self._sources = {str(source.path): source for source in group.sources}

    def source_of(self, block: SampleBlock) -> InputSource:
        """Only the groups whose blocks are named by their file span several test sets."""
        return self._sources.get(block.source, self._group.sources[0])

    def shaped(self, block: SampleBlock, even_images: bool) -> SampleBlock:
        """Apply ``--shape``, which is for the flat samples if there are any."""
        options = self.job.options
        if not options.shape or (block.x.ndim > 2 and not even_images):
            return block
        order = options.order or ("columns" if self._group.format.name == "matlab" else "rows")
        line = order.removesuffix("s")
        self.job.note(f"Samples are filled {line} by {line} (--order changes that).")
        return unflattened(block, options.shape, order)


def _placed(block: SampleBlock, source: InputSource, needs_part: bool) -> SampleBlock:
    """The block in its part and test set. A source's own test sets become ``name/own``."""
    if block.part is None and needs_part:
        return replace(block, part=TRAIN)
    if source.test_set is None:
        return block
    own = block.metadata.get(TEST_SET, np.full(len(block.x), None)).tolist()
    names = [source.test_set if one is None else f"{source.test_set}/{one}" for one in own]
    return replace(block, metadata={**block.metadata, TEST_SET: np.array(names, object)})


def _checking_classes(blocks: Iterable[SampleBlock]) -> Iterator[SampleBlock]:
    """Pass the blocks on, and then refuse a single class, or one for each sample."""
    classes, n_samples, source = set(), 0, ""
    for block in blocks:
        yield block
        if block.y is not None:
            classes.update(block.y.tolist())
            n_samples, source = n_samples + len(block.y), source or block.source
    if len(classes) == 1:
        raise InputError(
            f'{source}: every sample has the label "{classes.pop()}". '
            "Check where the labels come from; there must be two classes or more. "
            "For samples without labels, add --no-labels."
        )
    if len(classes) == n_samples > 0:
        raise InputError(
            f"{source}: each of the {n_samples:,} samples has a label of its own, so these are "
            "names or measurements, not classes. Check where the labels come from."
        )
