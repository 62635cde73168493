"""From a user's files to a dataset: choose the reader, shape the samples, check the labels."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from dasksub.arrays import Array
from dasksub.data.block import SampleBlock
from dasksub.data.block_writer import write_dataset
from dasksub.data.dataset import Dataset, redact_url
from dasksub.data.importing.formats import Format, format_of
from dasksub.data.importing.job import (
    ImportJob,
    ImportOptions,
    InputSource,
    ProgressCallback,
    WrongGuess,
    no_progress,
)
from dasksub.data.layout import TEST, TRAIN, VALIDATION
from dasksub.errors import InputError
from dasksub.paths import user_path
from dasksub.phrases import shape_text

Paths = Sequence[str | Path]


def import_dataset(
    sources: Paths,
    out: str | Path,
    options: ImportOptions | None = None,
    *,
    test: Paths = (),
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


def with_parts(train: Paths, validation: Paths, test: Paths) -> list[InputSource]:
    """The sources in the order of their rows. They have parts only if some are held out."""
    groups = {TRAIN if validation or test else None: train, VALIDATION: validation, TEST: test}
    sources: dict[Path, InputSource] = {}
    for part, names in groups.items():
        for name in names:
            if "://" in str(name):
                raise InputError(f"{redact_url(str(name))} is a URL. Download it, then import it.")
            path = user_path(name)
            if path.resolve() in sources:
                raise InputError(f"{path} is given twice, which repeats its samples. Give it once.")
            sources[path.resolve()] = InputSource(path, part)
    return list(sources.values())


def read_sources(sources: list[InputSource], job: ImportJob) -> Iterator[SampleBlock]:
    """The samples of all sources, in their final shape."""
    formats = [format_of(source.path) for source in sources]
    _check_flags(sources, formats, job.options)
    order = job.options.order or ("columns" if formats[0].name == "matlab" else "rows")
    if job.options.shape:
        line = order.removesuffix("s")
        job.note(f"Samples are filled {line} by {line} (--order changes that).")
    done = 0
    for block in _checking_classes(formats[0].reader.read(sources, job)):
        yield replace(block, x=_shaped(block, job.options.shape, order))
        done += len(block.x)
        if job.n_samples:  # else the reader is still counting, and shows that itself
            job.progress("Writing", done, job.n_samples)


def _check_flags(sources: list[InputSource], formats: list[Format], options: ImportOptions) -> None:
    """Refuse a mix of formats, and any flag that does not apply to them."""
    first = f"{sources[0].path} is {formats[0].title}"
    for source, entry in zip(sources, formats, strict=True):
        if entry.family != formats[0].family:
            raise InputError(f"{first}, but {source.path} is {entry.title}. Give files of a kind.")
    known = {"shape", "order"}.union(*(entry.flags.split() for entry in formats))
    for flag in fields(options):
        if flag.name not in known and getattr(options, flag.name) != flag.default:
            raise InputError(f"{first}, to which --{flag.name} does not apply. Leave it out.")
    if options.order and not options.shape:
        raise InputError("--order says how to fill the --shape. Give both, or neither.")


def _shaped(block: SampleBlock, shape: tuple[int, ...] | None, order: str) -> Array:
    if shape is None or shape == block.x.shape[1:]:
        return block.x
    if math.prod(shape) != block.x[0].size:
        raise InputError(
            f"{block.source} has {block.x[0].size:,} features, but --shape {shape_text(shape)} "
            f"needs {math.prod(shape):,}. Correct the shape, or import without it to see what "
            "is dropped or encoded."
        )
    return np.reshape(block.x, (len(block.x), *shape), order="C" if order == "rows" else "F")


def _checking_classes(blocks: Iterable[SampleBlock]) -> Iterator[SampleBlock]:
    """Pass the blocks on, and then refuse a single class, or one for each sample."""
    classes, n_samples, source = set(), 0, ""
    for block in blocks:
        yield block
        classes.update(block.y.tolist())
        n_samples, source = n_samples + len(block.y), source or block.source
    if len(classes) == 1:
        raise InputError(
            f'{source}: every sample has the label "{classes.pop()}". '
            "Check where the labels come from; there must be two classes or more."
        )
    if len(classes) == n_samples > 0:
        raise InputError(
            f"{source}: each of the {n_samples:,} samples has a label of its own, so these are "
            "names or measurements, not classes. Check where the labels come from."
        )
