"""A `DataSpec`'s rows: read from the dataset, split and corrupted."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import DTypeLike

from dasksub.arrays import BoolArray, FloatArray, IntArray
from dasksub.data.dataset import open_dataset, redact_url
from dasksub.errors import InputError
from dasksub.pipeline.cache import Cache
from dasksub.pipeline.data_spec import DataSpec
from dasksub.stages.base import Batch
from dasksub.stages.corruptions import CorruptionContext
from dasksub.stages.protocols import Split
from dasksub.timing import built_once

PIECE_VALUES = 2**22  # read and corrupted at a time
_SPLITS = Cache(16 * 2**20)  # one serves every fold and corruption


class DatasetError(InputError):
    """The data cannot be read. Unlike one method's failure, this ends the run."""


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise DatasetError(str(error)) from error


class SplitLoader:
    def __init__(self, spec: DataSpec) -> None:
        self._spec = spec
        with _reading():
            self.dataset = open_dataset(spec.location)
            if spec.protocol.fingerprint(self.dataset) != spec.fingerprint:
                raise InputError(
                    f"{redact_url(spec.location)} holds other data than when the run was planned. "
                    "Make sure that every host sees the same dataset there, and run again."
                )
            key = spec.fingerprint, spec.protocol.identity, spec.seed, spec.repeat
            self._labels, self.split = _SPLITS.get(key, self._split)
        self.dtype = np.result_type(self.dataset.dtype, np.float32)
        self._real_rows = self.split.training_rows(spec.fold)
        self._classes = np.flatnonzero(np.bincount(self._labels[self._real_rows]))
        added = sum(corruption.n_added for corruption in spec.corruptions)
        self.training_rows = np.append(self._real_rows, self.dataset.n_samples + np.arange(added))

    def _split(self) -> tuple[IntArray, Split]:
        spec = self._spec
        return self.dataset.labels(), spec.protocol.split(self.dataset, spec.seed, spec.repeat)

    def are_impostors(self, rows: IntArray) -> BoolArray:
        return np.isin(self._labels[rows], self.split.impostors)

    def pieces(self, rows: IntArray) -> list[IntArray]:
        step = max(1, PIECE_VALUES // math.prod(self.dataset.sample_shape))
        return [rows[start : start + step] for start in range(0, len(rows), step)]

    def clean(self, rows: IntArray, dtype: DTypeLike | None = None) -> Batch:
        """Read these rows. Added ones come last, blank until their corruption fills them."""
        real = rows[rows < self.dataset.n_samples]
        x = np.zeros(
            (len(rows), *self.dataset.sample_shape), self.dtype if dtype is None else dtype
        )
        y = np.full(len(rows), self._classes[0])
        with _reading():
            x[: len(real)], y[: len(real)] = self.dataset.read(real), self._labels[real]
        return Batch(x, y, rows)

    def corrupted(self, rows: IntArray, part: str) -> Batch:
        """``rows`` as the "train", "validation" or "test" part sees them."""
        spec, block = self._spec, self.clean(rows)
        training = "train" in spec.protocol.sides(part)
        population = self._real_rows if training else self.split.scored(part)
        first_added = self.dataset.n_samples
        for corruption, number in spec.corruptions_on(part):
            added = range(first_added, first_added + corruption.n_added)
            names = (spec.seed, "corruption", corruption.name, number, spec.repeat)
            corruption.apply(
                block, CorruptionContext(names, *self._range, self._classes, population, added)
            )
            first_added = added.stop
        return block

    @built_once
    def _range(self) -> tuple[FloatArray, FloatArray]:
        """The range of the clean training rows: overall for images, per feature for tables."""
        axis = None if len(self.dataset.sample_shape) > 1 else 0
        extremes = []
        for rows in self.pieces(self._real_rows):
            with _reading():
                x = self.dataset.read(rows)
            extremes += [np.fmin.reduce(x, axis), np.fmax.reduce(x, axis)]
        both = np.array(extremes, self.dtype)
        return np.fmin.reduce(both), np.fmax.reduce(both)
