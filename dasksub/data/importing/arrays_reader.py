"""Blocks of samples from NumPy, MATLAB, netCDF, HDF5 and zarr files."""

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
    sample_axis,
)
from dasksub.data.importing.arrays.variable import SampleReader, Variable
from dasksub.data.importing.files import reading
from dasksub.data.importing.formats import format_of
from dasksub.data.importing.job import ImportJob, InputSource
from dasksub.data.importing.names import PART_WORDS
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
        found: list[_LabelledArray] = []
        for group in _groups(sources):
            variables: list[Variable] = []
            for path in (source.path for source in group):
                with reading(path):
                    opened = format_of(path).module.open_variables(path, job)
                    variables += open_files.enter_context(opened)
            with reading(group[0].path):
                found += (_unlabelled if job.options.no_labels else _labelled)(
                    variables, group[0], job
                )
        job.n_samples = sum(item.x.shape[0] for item in found)
        dtype = np.result_type(*(item.dtype for item in found))
        for item in found:
            yield from array_blocks(item.x, item.y, item.source, dtype, item.part, item.metadata)


def _groups(sources: list[InputSource]) -> list[list[InputSource]]:
    """Each file stands alone, but a part's files of one array each belong together."""
    groups: dict[object, list[InputSource]] = {}
    for source in sources:
        alone = source.path.suffix.lower() != ".npy"
        groups.setdefault(source if alone else source.part, []).append(source)
    return list(groups.values())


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
    name, found = str(source.path), []
    beside = MetadataVariables(variables, name, job.options)
    chosen = choose_samples(beside.others, name, job.options, source.path.suffix.lower() == ".npy")
    for variable in chosen:
        axis = len(variable.shape) - 1 if job.options.samples == "columns" else 0
        x = SampleReader(variable, _axis_order(variable, axis, job), name)
        job.note(f"Samples from {variable}, along axis {axis + 1} (--samples changes that).")
        found.append(
            _LabelledArray(x, variable.dtype, None, name, None, beside.columns(x.shape[0]))
        )
    if unused := [one for one in beside.others if all(one is not x for x in chosen)]:
        job.note(f"Not used: {listed(unused)}.")
    return found


def _axis_order(x: Variable, samples: int, job: ImportJob) -> list[int]:
    others = [axis for axis in range(len(x.shape)) if axis != samples]
    if len(others) == 3 and x.shape[others[0]] in (1, 3) and x.shape[others[2]] > 4:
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
            f"{source.path} holds {listed(variables)}. For labels in an array of their own, use "
            "--y NAME, or give both .npy files. For labels in a column of a matrix, use --label "
            "with its number or last, and --x NAME if there are several matrices. For samples "
            "without labels, use --no-labels."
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
