"""A dasksub dataset as a source, which keeps its labels, parts and metadata."""

from collections.abc import Iterator

import numpy as np

from dasksub.arrays import BoolArray
from dasksub.data.block import SampleBlock
from dasksub.data.dataset import Dataset, open_dataset
from dasksub.data.importing.job import ImportJob, InputSource
from dasksub.data.layout import PARTS
from dasksub.errors import InputError


def read(sources: list[InputSource], job: ImportJob) -> Iterator[SampleBlock]:
    """The rows of one dataset, through checked reads."""
    (source,) = sources
    dataset = open_dataset(source.path)
    dataset.check_shapes()
    labels = None if job.options.no_labels else dataset.classes[dataset.labels()]
    parts = dataset.parts() if dataset.has_parts and labels is not None else None
    wanted, columns = _wanted_rows(dataset, source, job), dataset.metadata_arrays()
    job.n_samples = int(wanted.sum())
    job.description.inherit(dataset.credit, dataset.recreation)
    job.description.feature_names = list(dataset.feature_names)
    start = 0
    for x in dataset.blocks():
        rows = start + np.flatnonzero(wanted[start : start + len(x)])
        if len(rows):
            yield SampleBlock(
                x[rows - start],
                None if labels is None else labels[rows],
                str(source.path),
                source.part or (None if parts is None else parts[rows]),
                {name: column[rows] for name, column in columns.items()},
            )
        start += len(x)


def _wanted_rows(dataset: Dataset, source: InputSource, job: ImportJob) -> BoolArray:
    """All rows; but as a held-out source, a dataset with parts gives only that part."""
    sizes = dataset.counts.sum(axis=1)
    if not source.part or np.count_nonzero(sizes) < 2:
        return np.ones(dataset.n_samples, bool)
    part = PARTS[source.part]
    if not sizes[source.part]:
        raise InputError(f"{source.path} has parts, but no {part} part. Give another for --{part}.")
    job.note(f"Of {source.path.name}, only the {part} part is taken.")
    return dataset.parts() == source.part
