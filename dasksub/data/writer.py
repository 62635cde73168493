"""Making a dataset from arrays in memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dasksub.arrays import Array
from dasksub.data.block import array_blocks, as_numbers
from dasksub.data.block_writer import Description, write_dataset
from dasksub.data.dataset import Dataset
from dasksub.data.layout import TEST, TEST_SET, TRAIN, VALIDATION
from dasksub.data.metadata import as_columns
from dasksub.errors import InputError


def save_dataset(
    path: str | Path,
    x: Any,
    y: Any = None,
    *,
    test: tuple[Any, ...] | Mapping[str, tuple[Any, ...]] | None = None,
    validation: tuple[Any, ...] | None = None,
    metadata: Any = None,
    overwrite: bool = False,
) -> Dataset:
    """Store samples as a dataset that a sweep can read.

    Parameters
    ----------
    path : str or Path
        The local folder to write, such as ``"digits.zarr"``. It appears whole or not at all.
    x : array-like or sparse matrix of shape (n_samples, ...)
        Numbers, kept in their own shape and dtype. NaN and masked values are missing.
    y : array-like of shape (n_samples,), optional
        The labels: integers or text. Samples without them serve only for ``dasksub predict``.
    test, validation : tuple of (x, y), optional
        Samples for these parts. With either, ``x`` and ``y`` are the training part.
        ``test`` may be a dict of such pairs, which are then named test sets. A third item in a
        tuple is the metadata of its samples.
    metadata : dict or DataFrame, optional
        Columns of numbers or text, which are never features. None, NaN and "" are missing.
        A column has a value for every sample (training, validation, then test), or for those
        of ``x`` alone.
    overwrite : bool, default=False
        Whether to replace a dataset at ``path``. No other folder is ever replaced.

    Returns
    -------
    Dataset
        The stored dataset.

    Raises
    ------
    InputError
        If a label is missing, a value is infinite, shapes disagree, or ``path`` is taken.

    Examples
    --------
    >>> import dasksub
    >>> x, y = [[0.1, 2.0], [0.2, 1.5], [3.0, 0.5]], ["cat", "cat", "dog"]
    >>> dataset = dasksub.save_dataset("pets.zarr", x, y, test=([[2.5, 0.4]], ["dog"]))
    >>> dataset.n_samples, dataset.classes.tolist()
    (4, ['cat', 'dog'])
    >>> test = {"near": ([[2.5, 0.4]], ["dog"]), "far": ([[9.0, 0.1]], ["dog"])}
    >>> dataset = dasksub.save_dataset("d.zarr", x, y, test=test, metadata={"age": [3, 1, 4, 1, 5]})
    >>> dataset.test_sets, dataset.metadata_columns
    (['near', 'far'], ['age', 'test_set'])
    """
    sets = [_SampleSet("The train data", TRAIN, as_numbers(x, "The train data"), y, {})]
    if validation is not None:
        sets.append(_held_out("The validation data", VALIDATION, validation))
    if isinstance(test, Mapping):
        sets += [_test_set(name, given) for name, given in test.items()]
    elif test is not None:
        sets.append(_held_out("The test data", TEST, test))
    if len(sets) > 1 and any(one.y is None for one in sets):
        raise InputError("Parts need labels. Give them, or save the unlabelled samples alone.")
    if metadata is not None:
        _share_out(as_columns(metadata, "The metadata"), sets)
    dtype = np.result_type(*(one.x.dtype for one in sets))
    blocks = (
        block
        for one in sets
        for block in array_blocks(
            one.x, one.y, one.title, dtype, one.part if len(sets) > 1 else None, one.metadata
        )
    )
    return write_dataset(path, blocks, Description(), overwrite=overwrite)


@dataclass(frozen=True)
class _SampleSet:
    """A part, or one of several test sets."""

    title: str
    part: int
    x: Any
    y: Any
    metadata: dict[str, Array]

    def __len__(self) -> int:
        return self.x.shape[0] if self.x.shape else 0

    def add(self, name: str, column: Array) -> None:
        if name in self.metadata:
            raise InputError(f'{self.title} is given the metadata "{name}" twice. Give it once.')
        if len(column) != len(self):
            raise InputError(
                f'{self.title} has {len(self):,} samples, but its metadata "{name}" has '
                f"{len(column):,} values. Give one for each sample."
            )
        self.metadata[name] = column


def _held_out(title: str, part: int, given: Any) -> _SampleSet:
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        raise InputError(f"{title} must be a pair (x, y), or a triple (x, y, metadata).")
    found = _SampleSet(title, part, as_numbers(given[0], title), given[1], {})
    for table in given[2:]:
        for name, column in as_columns(table, f"{title}'s metadata").items():
            found.add(name, column)
    return found


def _test_set(name: object, given: Any) -> _SampleSet:
    if not isinstance(name, str | int | float | np.number) or not str(name).strip():
        raise InputError(f"A test set is named {name!r}. Give each a name, as text.")
    found = _held_out(f'The test set "{name}"', TEST, given)
    found.add(TEST_SET, np.full(len(found), str(name), object))
    return found


def _share_out(columns: dict[str, Array], sets: list[_SampleSet]) -> None:
    """Give each set its rows of columns that cover all samples, or only the training ones."""
    ends = np.cumsum([len(one) for one in sets])
    for name, column in columns.items():
        if len(sets) == 1 or len(column) == ends[0]:
            sets[0].add(name, column)
        elif len(column) == ends[-1]:
            for one, own in zip(sets, np.split(column, ends[:-1]), strict=True):
                one.add(name, own)
        else:
            raise InputError(
                f'The metadata "{name}" has {len(column):,} values. Give one for each of the '
                f"{ends[-1]:,} samples (training, validation, then test), or for each of the "
                f"{ends[0]:,} training samples."
            )
