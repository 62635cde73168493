"""Reading a zarr or dask array of samples, without holding it in memory."""

import math
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from dasksub.arrays import Array

_SLAB_VALUES = 2**23


def is_chunked(samples: Any) -> bool:
    """Whether it is a zarr or dask array. Neither is imported to find out."""
    modules = map(sys.modules.get, ("zarr", "dask.array"))
    return any(isinstance(samples, getattr(module, "Array", ())) for module in modules)


def slabs(samples: Any) -> Iterator[Array]:
    """A zarr or dask array's samples in order, some whole chunks at a time."""
    if hasattr(samples, "blocks") and hasattr(samples, "dask"):
        size = samples.chunksize[0]  # NaN where a lazy mask picked the rows
        step = 1 if math.isnan(size) else _chunks_in_slab(size, samples.shape)
        parts = (samples.blocks[i : i + step] for i in range(0, samples.numblocks[0], step))
    else:
        step = samples.chunks[0] * _chunks_in_slab(samples.chunks[0], samples.shape)
        parts = (samples[first : first + step] for first in range(0, samples.shape[0], step))
    return (slab for slab in map(np.asarray, parts) if len(slab))


def mapped_copy(samples: Any) -> Array:
    """A zarr or dask array on a temporary file, which the system pages in and later removes."""
    if samples.dtype.kind not in "biuf" or samples.size <= _SLAB_VALUES:
        return np.asarray(samples[...])
    with tempfile.TemporaryFile() as file:
        for slab in slabs(samples):
            file.write(np.ascontiguousarray(slab, samples.dtype).data)
        file.flush()
        return np.memmap(file, samples.dtype, "r").reshape(-1, *samples.shape[1:])


def _chunks_in_slab(chunk_rows: int, shape: tuple[int, ...]) -> int:
    return max(1, _SLAB_VALUES // max(1, chunk_rows * math.prod(shape[1:])))
