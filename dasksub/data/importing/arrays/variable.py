"""A named array that has not been read yet."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dasksub.arrays import Array
from dasksub.data.importing.files import reading
from dasksub.phrases import shape_text

_MOST_CELLS_HELD = 2**25


@dataclass(frozen=True)
class Variable:
    """``read`` takes a slice for each axis. The last two fields are known to some formats."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[tuple[slice, ...]], Any]
    chunks: tuple[int, ...] | None = None
    dims: tuple[Any, ...] | None = None

    @classmethod
    def of(cls, name: str, array: Any, dims: tuple[Any, ...] | None = None) -> "Variable":
        """Wrap anything that is sliced as numpy arrays are."""
        return cls(
            name, array.shape, array.dtype, array.__getitem__, getattr(array, "chunks", None), dims
        )

    @property
    def is_vector(self) -> bool:
        return sum(length != 1 for length in self.shape) == 1

    def whole(self) -> Array:
        return _dense(self.read((slice(None),) * len(self.shape)))

    def __str__(self) -> str:
        return f"{self.name} ({shape_text(self.shape) or 'one value'})"


class SampleReader:
    """A variable with its axes in the order of ``axes``, read along the first from end to end."""

    def __init__(self, variable: Variable, axes: list[int], source: str) -> None:
        self.shape = tuple(variable.shape[axis] for axis in axes)
        self._variable, self._axes, self._source = variable, axes, source
        self._start, self._held = 0, np.empty(0)

    def __getitem__(self, rows: slice) -> Array:
        stop = min(rows.stop, self.shape[0])
        if not self._start <= rows.start <= stop <= self._start + len(self._held):
            self._start, self._held = rows.start, self._read(rows.start, stop)
        return self._held[rows.start - self._start : stop - self._start]

    def _read(self, start: int, stop: int) -> Array:
        if self._variable.chunks:  # read ahead, or each block would unpack the same chunk again
            chunk = self._variable.chunks[self._axes[0]]
            most = _MOST_CELLS_HELD // math.prod(self.shape[1:])
            stop = max(stop, min(math.ceil(stop / chunk) * chunk, start + most))
        index = [slice(None)] * len(self.shape)
        index[self._axes[0]] = slice(start, min(stop, self.shape[0]))
        with reading(self._source):
            return _dense(self._variable.read(tuple(index))).transpose(self._axes)


def _dense(values: Any) -> Array:
    return values.toarray() if hasattr(values, "toarray") else np.asarray(values)
