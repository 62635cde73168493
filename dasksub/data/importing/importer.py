"""From a user's files to a dataset: choose the reader, shape the samples, check the labels."""

import heapq
from collections import Counter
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
from dasksub.data.importing.conforming import CommonForm
from dasksub.data.importing.job import (
    ImportJob,
    ImportOptions,
    InputSource,
    ProgressCallback,
    WrongGuess,
    no_progress,
)
from dasksub.data.importing.label_files import with_labels
from dasksub.data.importing.sources import Paths, SourceGroup, TestPaths, grouped, with_parts
from dasksub.data.importing.unflattening import assume_upright, unflattened
from dasksub.data.labels import is_missing
from dasksub.data.layout import TEST_SET, TRAIN
from dasksub.errors import InputError
from dasksub.paths import user_path
from dasksub.phrases import counted


def import_dataset(
    sources: Paths,
    out: str | Path,
    options: ImportOptions | None = None,
    *,
    test: TestPaths = (),
    validation: Paths = (),
    overwrite: bool = False,
    progress: ProgressCallback = no_progress,
    on_assumption: Callable[[str], object] = str,
) -> Dataset:
    """Do what ``dasksub data import`` does.

    ``on_assumption`` gets the remedy for each thing that was assumed of the images' layout.
    """
    job = ImportJob(options or ImportOptions(), user_path(out).resolve().parent, progress)
    all_sources = with_parts(sources, validation, test)
    dataset = write_blocks(out, lambda: read_sources(all_sources, job), job, overwrite)
    for remedy in job.assumptions:
        on_assumption(remedy)
    return dataset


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
    blocks: Iterable[SampleBlock] = (block for _, block in merged)
    done = 0
    for block in _checking_classes(_labelled_only(blocks, job)):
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
        if group.sources[0].labels:
            blocks = with_labels(blocks, group.sources, self.job)
        self.first = next(blocks)
        self.blocks = chain([self.first], blocks)
        self._sources = {str(source.path): source for source in group.sources}

    def source_of(self, block: SampleBlock) -> InputSource:
        """Only the groups whose blocks are named by their file span several test sets."""
        return self._sources.get(block.source, self._group.sources[0])

    def shaped(self, block: SampleBlock, even_images: bool) -> SampleBlock:
        """Apply ``--shape``, which is for the flat samples if there are any."""
        shape, kind = self.job.options.shape, self._group.format
        stored = "columns" if kind.name == "matlab" else "rows"
        if shape and (block.x.ndim == 2 or even_images):
            return unflattened(block, shape, stored, self.job)
        if not shape and kind.family in ("arrays", "idx"):
            assume_upright(block, stored, self.job)
        return block


def _placed(block: SampleBlock, source: InputSource, needs_part: bool) -> SampleBlock:
    """The block in its part and test set. A source's own test sets become ``name/own``."""
    if block.part is None and needs_part:
        return replace(block, part=TRAIN)
    if source.test_set is None:
        return block
    own = block.metadata.get(TEST_SET, np.full(len(block.x), None)).tolist()
    names = [source.test_set if one is None else f"{source.test_set}/{one}" for one in own]
    return replace(block, metadata={**block.metadata, TEST_SET: np.array(names, object)})


def _labelled_only(blocks: Iterable[SampleBlock], job: ImportJob) -> Iterator[SampleBlock]:
    """Leave out the samples without a label if that is asked for, and else refuse the first."""
    n_rows: Counter[str] = Counter()
    n_dropped = 0
    for block in blocks:
        start, n_rows[block.source] = n_rows[block.source], n_rows[block.source] + len(block.x)
        if block.y is None or not (gaps := is_missing(block.y)).any():
            yield block
        elif not job.options.drop_unlabelled:
            raise InputError(
                f"{block.source}, sample {start + gaps.argmax() + 1}: the label is missing. "
                "Fill it in, or leave out all such samples with --drop-unlabelled."
            )
        else:
            n_dropped += int(gaps.sum())
            yield from [] if gaps.all() else [block.take(~gaps)]
    if n_dropped:
        job.note(f"Dropped {counted(n_dropped, 'sample')} without a label.")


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
