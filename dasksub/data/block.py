"""Blocks of samples, in which a reader hands its data to the writer."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dasksub.arrays import Array, BoolArray, IntArray
from dasksub.data.limits import check_size
from dasksub.errors import InputError

BLOCK_CELLS = 2**20  # how much a reader hands over at a time
_MOST_ROWS = 2**16
MIXED_PARTS = (
    "Some sources have train and test parts and some have none. "
    "Give each source its part with --test or --validation."
)


@dataclass(frozen=True)
class SampleBlock:
    """Consecutive samples of one source. All blocks of a dataset share a shape and dtype."""

    x: Array
    y: Array | None
    source: str  # for messages
    part: int | IntArray | None = None  # position in PARTS, for the block or for each row
    metadata: Mapping[str, Array] = field(default_factory=dict)

    def take(self, rows: slice | BoolArray) -> "SampleBlock":
        return SampleBlock(
            self.x[rows],
            None if self.y is None else self.y[rows],
            self.source,
            self.part[rows] if isinstance(self.part, np.ndarray) else self.part,
            {name: column[rows] for name, column in self.metadata.items()},
        )


def block_rows(sample_shape: Iterable[int]) -> int:
    """How many samples of this shape make a block."""
    return min(max(1, BLOCK_CELLS // math.prod(sample_shape)), _MOST_ROWS)


def array_blocks(
    x: Any,
    y: Any,
    source: str,
    dtype: np.dtype[Any],
    part: int | IntArray | None = None,
    metadata: Mapping[str, Array] | None = None,
) -> Iterator[SampleBlock]:
    """Cut an array into blocks. It may be sparse, or lazy like those of zarr and HDF5."""
    if len(x.shape) < 2 or 0 in x.shape:
        raise InputError(
            f"{source} has the shape {tuple(x.shape)}. It needs one or more samples along the "
            "first axis, and their features along the others."
        )
    labels = None if y is None else _one_label_each(y, x.shape[0], source)
    check_size(source, x.shape[0], x.shape[1:])
    step = block_rows(x.shape[1:])
    whole = SampleBlock(x, labels, source, part, metadata or {})
    for start in range(0, x.shape[0], step):
        block = whole.take(slice(start, start + step))
        samples = block.x.toarray() if hasattr(block.x, "toarray") else block.x
        yield replace(block, x=as_numbers(samples.astype(dtype, copy=False), source))


def _one_label_each(y: Any, n_samples: int, source: str) -> Array:
    labels = y if isinstance(y, np.ndarray) else np.asarray(y, dtype=object)
    if labels.size != n_samples or labels.size not in labels.shape:
        raise InputError(
            f"{source} has {n_samples:,} samples, but its labels have the shape {labels.shape}. "
            "Give one label for each sample."
        )
    return labels.reshape(-1)


def as_numbers(x: Any, source: str) -> Any:
    """An array of a dtype that can be stored, with NaN for masked values. Sparse stays sparse."""
    if hasattr(x, "tocsr"):
        return x.tocsr()
    try:
        x = x.astype(float).filled(np.nan) if np.ma.is_masked(x) else np.asarray(x)
        x = x.astype(float) if x.dtype == object else x
    except (TypeError, ValueError) as error:
        raise InputError(f"{source} is not an array of numbers of one shape: {error}") from None
    if x.dtype.kind not in "biuf" or x.dtype.itemsize > 8:
        raise InputError(f"{source} holds {x.dtype} values. Convert them to integers or floats.")
    return x.astype(np.uint8 if x.dtype == bool else x.dtype.newbyteorder("<"), copy=False)
