"""Where a decomposition's samples come from, and the blocks in which it works through them."""

from collections.abc import Callable, Iterable, Iterator
from math import prod
from typing import Any, Protocol, TypeVar

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray

Summary = TypeVar("Summary")

_BLOCK_VALUES = 2**16  # a block and its projections stay in the processor's cache


class SampleSource(Protocol):
    """A stack of samples that can be read many times, part by part.

    Every part starts at a multiple of ``block_length``. The blocks are then the same however the
    stack is stored, and so is their rounding.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def fold(
        self, summarise: Callable[[Array], Summary], merge: Callable[[list[Summary]], Summary]
    ) -> Summary:
        """Summarise each part and merge the summaries, in the samples' order."""

    def take(self, rows: IntArray) -> Array:
        """The samples at ``rows``, which are sorted."""


class InMemory:
    """The source whose only part is an array."""

    def __init__(self, samples: Array) -> None:
        self.samples, self.shape, self.dtype = samples, samples.shape, samples.dtype

    def fold(
        self, summarise: Callable[[Array], Summary], merge: Callable[[list[Summary]], Summary]
    ) -> Summary:
        return summarise(self.samples)

    def take(self, rows: IntArray) -> Array:
        return self.samples[rows]


def working_precision(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Single precision where it holds every value of ``dtype``, and double otherwise."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def block_length(sample_shape: Iterable[int]) -> int:
    """Samples in a block. Long rows get longer blocks, to pay for adding up their scatter."""
    sides = tuple(sample_shape)
    values = max(_BLOCK_VALUES, min(16 * max(sides) ** 2, 64 * _BLOCK_VALUES))
    return max(1, values // prod(sides))


def block_slices(samples: Array) -> Iterator[slice]:
    length = block_length(samples.shape[1:])
    return (slice(start, start + length) for start in range(0, len(samples), length))


def centred_blocks(samples: Array, mean: FloatArray, precision: Any) -> Iterator[FloatArray]:
    """Each block minus ``mean``, in a buffer that the caller may overwrite and the next reuses."""
    centre = mean.astype(precision)
    buffer = np.empty((min(len(samples), block_length(mean.shape)), *mean.shape), precision)
    for rows in block_slices(samples):
        block = samples[rows]
        yield np.subtract(block, centre, out=buffer[: len(block)], dtype=precision)
