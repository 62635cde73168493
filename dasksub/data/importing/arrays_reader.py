"""Blocks of samples from NumPy, MATLAB, netCDF, HDF5 and zarr files."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dasksub.arrays import Array, IntArray
from dasksub.data.block import SampleBlock, array_blocks
from dasksub.data.importing.arrays.choice import (
    MetadataVariables,
    VariablePair,
    choose_pairs,
    choose_samples,
    is_complete,
    sample_axis,
)
from dasksub.data.importing.arrays.variable import SampleReader, Variable
from dasksub.data.importing.files import reading
from dasksub.data.importing.formats import FORMATS, format_of
from dasksub.data.importing.job import ImportJob, ImportOptions, InputSource
from dasksub.data.importing.names import PART_WORDS
from dasksub.data.importing.unflattening import has_leading_channels
from dasksub.data.layout import PARTS
from dasksub.errors import InputError
from dasksub.phrases import listed


@dataclass(frozen=True)
class _LabelledArray:
    x: Any
    dtype: np.dtype[Any]
    y: Array | None
    source: str
    part: int | IntArray | None
    metadata: dict[str, Array] = field(default_factory=dict)


def read(sources: list[InputSource], job: ImportJob) -> Iterator[SampleBlock]:
    """The samples of every source, in one dtype that holds them all."""
    with ExitStack() as open_files:
        files = {}
        for source in sources:
            kind = format_of(source.path)
            kind = FORMATS["zarr_store"] if kind.name == "dataset" else kind  # under --x or --y
            with reading(source.path):
                opened = kind.module.open_variables(source.path, job)
                files[source] = open_files.enter_context(opened)
        found: list[_LabelledArray] = []
        for source, variables in _groups(files, job.options):
            with reading(source.path):
                found += (_unlabelled if job.options.no_labels else _labelled)(
                    variables, source, job
                )
        job.n_samples = sum(item.x.shape[0] for item in found)
        dtype = np.result_type(*(item.dtype for item in found))
        for item in found:
            yield from array_blocks(item.x, item.y, item.source, dtype, item.part, item.metadata)


def _groups(
    files: dict[InputSource, list[Variable]], options: ImportOptions
) -> Iterator[tuple[InputSource, list[Variable]]]:
    """The variables that belong together, each time with the file that holds the samples.

    A file without both samples and labels is joined with the others of its part.
    """
    groups: list[list[InputSource]] = []
    joined: dict[int | None, list[InputSource]] = {}
    for source, variables in files.items():
        has_samples = any(len(one.shape) > 1 and not one.is_vector for one in variables)
        if not options.no_labels and is_complete(variables, options):
            groups.append([source])
        elif source.part in joined and not (options.no_labels and has_samples):
            joined[source.part].append(source)
        else:
            groups.append([source])
            joined[source.part] = groups[-1]
    for group in groups:
        names = Counter(variable.name for source in group for variable in files[source])
        variables = [
            replace(one, name=f"{source.path.stem}/{one.name}") if names[one.name] > 1 else one
            for source in group
            for one in files[source]
        ]
        most = (max((math.prod(one.shape) for one in files[s]), default=0) for s in group)
        yield max(zip(most, group, strict=True), key=lambda pair: pair[0])[1], variables


def _labelled(
    variables: list[Variable], source: InputSource, job: ImportJob
) -> list[_LabelledArray]:
    name = str(source.path)
    beside = MetadataVariables(variables, name, job.options)
    variables = beside.others
    if job.options.label or (len(variables) == 1 and not job.options.y):
        item = _split_matrix(variables, source, job)
        return [replace(item, metadata=beside.columns(len(item.x)))]
    pairs = choose_pairs(variables, name, job.options)
    used = {variable.name for pair in pairs.values() for variable in (pair.x, pair.y)}
    if len(pairs) > 1 and source.part is not None:
        raise InputError(
            f"{name} has parts of its own. Import it alone, or choose one with --x and --y."
        )
    rows_are_usual = format_of(source.path).name != "matlab"
    found = []
    for part, pair in pairs.items():
        axis = sample_axis(pair, name, job.options, rows_are_usual)
        x = SampleReader(pair.x, _axis_order(pair.x, axis, job), name)
        where = "" if axis == 0 else f", along axis {axis + 1}"
        role = "Samples" if part is None else f"{PARTS[part].capitalize()} samples"
        job.note(f"{role} from {pair.x}{where}; labels from {pair.y}.")
        parts: int | IntArray | None = source.part if part is None else part
        if parts is None:
            parts = _parts_by_row(variables, x.shape[0], used, job)
        labels = _labels(pair, x.shape[0], name, job)
        title, metadata = f"{name} ({pair.x.name})", beside.columns(x.shape[0], part)
        found.append(_LabelledArray(x, pair.x.dtype, labels, title, parts, metadata))
    if unused := [variable for variable in variables if variable.name not in used]:
        job.note(f"Not used: {listed(unused)}.")
    return found


def _unlabelled(
    variables: list[Variable], source: InputSource, job: ImportJob
) -> list[_LabelledArray]:
    name = str(source.path)
    beside = MetadataVariables(variables, name, job.options)
    chosen = choose_samples(beside.others, name, job.options)
    axis = len(chosen.shape) - 1 if job.options.samples == "columns" else 0
    x = SampleReader(chosen, _axis_order(chosen, axis, job), name)
    job.note(f"Samples from {chosen}, along axis {axis + 1} (--samples changes that).")
    if unused := [one for one in beside.others if one is not chosen]:
        job.note(f"Not used: {listed(unused)}.")
    return [_LabelledArray(x, chosen.dtype, None, name, source.part, beside.columns(x.shape[0]))]


def _axis_order(x: Variable, samples: int, job: ImportJob) -> list[int]:
    others = [axis for axis in range(len(x.shape)) if axis != samples]
    if has_leading_channels(tuple(x.shape[axis] for axis in others)):
        job.note(f"The channels of {x.name} were moved from the first axis to the last.")
        others = [*others[1:], others[0]]
    return [samples, *others]


def _labels(pair: VariablePair, n_samples: int, source: str, job: ImportJob) -> Array:
    labels = pair.y.whole()
    if pair.y.is_vector:
        return labels.reshape(-1)
    rows = labels if len(labels) == n_samples else labels.T
    if not ((rows == 1).sum(axis=1) == 1).all() or not np.isin(rows, (-1, 0, 1)).all():
        raise InputError(
            f"{source}: {pair.y} holds neither one label nor one one-hot row for each sample. "
            "Choose the labels with --y NAME."
        )
    job.note(f"{pair.y.name} is one-hot; its classes are numbered from 0.")
    return rows.argmax(axis=1)


def _parts_by_row(
    variables: list[Variable], n_samples: int, used: set[str], job: ImportJob
) -> IntArray | None:
    for variable in variables:
        if variable.name in {"part", "split"} - used and variable.shape == (n_samples,):
            words = [str(word).lower() for word in variable.whole().tolist()]
            if set(words) <= PART_WORDS.keys():
                job.note(f"Parts from {variable}.")
                used.add(variable.name)
                return np.array([PART_WORDS[word] for word in words])
    return None


def _split_matrix(variables: list[Variable], source: InputSource, job: ImportJob) -> _LabelledArray:
    """A matrix that has its labels in one of its columns."""
    column = job.options.label or ""
    matrices = [v for v in variables if len(v.shape) == 2 and job.options.x in (None, v.name)]
    if len(matrices) != 1 or not column or job.options.y:
        raise InputError(
            f"{source.path} holds {listed(variables)}. For labels in another variable, use --y "
            "NAME. For labels in another file, give it next: one array, or one label a line. For "
            "labels in a column of a matrix, use --label with its number or last, and --x NAME if "
            "there are several matrices. For samples without labels, use --no-labels."
        )
    matrix = matrices[0].whole().T if job.options.samples == "columns" else matrices[0].whole()
    width = matrix.shape[1]
    if column != "last" and not (column.isdecimal() and 1 <= int(column) <= width):
        raise InputError(f"{source.path}: --label must be last or from 1 to {width}.")
    number = width if column == "last" else int(column)
    job.note(f"Samples from {matrices[0]}; labels from its column {number}.")
    x = np.delete(matrix, number - 1, axis=1)
    if len(x) > 4 and (np.diff(x[:, :1], axis=0) == 1).all():
        job.note("Its first feature only numbers the rows. If that is an id, remove it first.")
    return _LabelledArray(x, x.dtype, matrix[:, number - 1], str(source.path), source.part)
