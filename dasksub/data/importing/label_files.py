"""Labels in a file of their own, one for each sample of a table or an array."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from dasksub.arrays import Array
from dasksub.data.block import SampleBlock
from dasksub.data.importing.files import open_text, reading, split_lines, text_batches
from dasksub.data.importing.formats import format_of
from dasksub.data.importing.job import ImportJob, ImportOptions, InputSource
from dasksub.data.importing.names import to_nfc
from dasksub.data.importing.tables.numerals import MissingMarks
from dasksub.data.labels import typed_labels
from dasksub.errors import InputError

_ONE_VALUE = re.compile(r'"[^"]*"|[^\s,;|]+|[^\d,;|\t]*')
_HEAD_LINES = 50


def holds_only_labels(path: Path, options: ImportOptions) -> bool:
    """Whether a file is text with one value a line, or one vector."""
    kind = format_of(path)
    with reading(path):
        if kind.family == "arrays":
            with kind.module.open_variables(path, ImportJob(options, path.parent)) as variables:
                return len(variables) == 1 and variables[0].is_vector
        head = list(islice(_lines(path, options), _HEAD_LINES)) if kind.name == "text" else []
    if options.delimiter and any(options.delimiter in line for line in head):
        return False
    return any(head) and all(map(_ONE_VALUE.fullmatch, head))


def with_labels(
    blocks: Iterable[SampleBlock], sources: list[InputSource], job: ImportJob
) -> Iterator[SampleBlock]:
    """Give the blocks of each source the labels in its file of them, by position."""
    labels = {str(s.path): _labels(s.labels, job) for s in sources if s.labels}
    n_rows: Counter[str] = Counter()
    for block in blocks:
        start, n_rows[block.source] = n_rows[block.source], n_rows[block.source] + len(block.x)
        if len(y := labels[block.source][start : start + len(block.x)]) == len(block.x):
            yield replace(block, y=y)
    for source in sources:
        if (n_samples := n_rows[str(source.path)]) != (n_labels := len(labels[str(source.path)])):
            raise InputError(
                f"{source.path} has {n_samples:,} samples, but {source.labels} has {n_labels:,} "
                "labels. Give one label for each sample, and no header above them."
            )


def _labels(path: Path, job: ImportJob) -> Array:
    job.note(f"Labels from {path.name}, in their order.")
    with reading(path):
        if (kind := format_of(path)).family == "arrays":
            with kind.module.open_variables(path, job) as variables:
                return np.array(variables[0].whole()).ravel()
        words = [to_nfc(",".join(cells)) for cells in csv.reader(_lines(path, job.options))]
    while not words[-1]:
        words.pop()
    sizes, missing = Counter(words), MissingMarks(job.options.missing)
    if sizes[words[0]] == 1 < len(words):  # if that was a sample, the count will show it
        job.note(f'"{words[0]}" is taken for the header of {path.name}.')
        del sizes[words.pop(0)]
    present = [word for word in sizes if word not in missing]
    typed = dict(zip(present, typed_labels(present), strict=True))
    return np.array([typed.get(word) for word in words], object)


def _lines(path: Path, options: ImportOptions) -> Iterator[str]:
    with open_text(path, options.encoding) as file:
        for batch in text_batches(file, path):
            yield from map(str.strip, split_lines(batch))
