"""LIBSVM text: a label, then ``index:value`` for each feature that is not zero."""

import io
import math
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from sklearn.datasets import load_svmlight_file

from dasksub.arrays import FloatArray
from dasksub.data.block import SampleBlock, array_blocks
from dasksub.data.importing.files import open_text, reading, split_lines, text_batches
from dasksub.data.importing.job import ImportJob, InputSource
from dasksub.data.importing.spill import Spill
from dasksub.data.limits import check_columns, check_size
from dasksub.errors import InputError

_COUNTS_FROM_ZERO = "# Column indices are zero-based"  # as scikit-learn writes above a comment


def read(sources: list[InputSource], job: ImportJob) -> Iterator[SampleBlock]:
    """Read all files. All files get one width, that of the highest index in any of them."""
    first, end, n_samples = 1, 0, 0
    with closing(Spill(job.scratch)) as spill:
        for source in sources:
            before = n_samples
            for x, y in _batches(source.path, job):
                first, end = int(x.indices.min(initial=first)), max(end, x.shape[1])
                n_samples += len(y)
                check_columns(source.path, end - first)
                check_size(source.path, n_samples, (end - first,))
                spill.add((source, x, y))
                job.progress("Reading", n_samples, None)
            if n_samples == before:
                raise InputError(f"{source.path} holds no samples. Check the file.")
        first = _first_index(first, end, sources[0].path, job)
        if job.options.shape:  # an image's last pixels may be zero in every sample
            end = max(end, first + math.prod(job.options.shape))
        job.n_samples = n_samples
        job.note(f"LIBSVM format, with features numbered from {first}; those left out are 0.")
        for source, x, y in spill:
            x.resize(len(y), end)
            labels = None if job.options.no_labels else y
            yield from array_blocks(x[:, first:], labels, str(source.path), x.dtype, source.part)


def _first_index(lowest: int, end: int, path: Path, job: ImportJob) -> int:
    """0 or 1. A file without the index 0 may yet count from it, as scikit-learn's do."""
    given, shape = job.options.first_index, job.options.shape
    if given is not None:
        if given > lowest:
            raise InputError(f"{path} has features numbered from 0. Leave out --first-index 1.")
        return given
    if lowest and shape and end <= math.prod(shape):
        with reading(path), open_text(path, job.options.encoding) as file:
            if _COUNTS_FROM_ZERO in file.read(4096):
                return 0
        job.assume(
            "Neither feature 0 nor the last one occurs. If they are numbered from 0, as by "
            "scikit-learn, the images are a pixel off: add --first-index 0."
        )
    return lowest


def _batches(path: Path, job: ImportJob) -> Iterator[tuple[Any, FloatArray]]:
    with reading(path), open_text(path, job.options.encoding) as file:
        start = 1
        for lines in map(split_lines, text_batches(file, path)):
            x, y = _parse(path, lines, start)
            start += len(lines)
            if len(y):
                yield x, y


def _parse(path: Path, lines: list[str], start: int) -> tuple[Any, FloatArray]:
    try:
        return load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        if len(lines) == 1:
            raise InputError(
                f"{path}, line {start}: {str(error).rstrip('.')}. A LIBSVM line is one numeric "
                "label and then index:value pairs with rising indices."
            ) from None
        # The parser does not say where it failed, so halve the lines until one is left.
        half = len(lines) // 2
        _parse(path, lines[:half], start)
        _parse(path, lines[half:], start + half)
        raise
