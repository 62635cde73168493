"""zarr v2 and v3 stores, read with zarr itself: in v2, xarray takes real zeros for gaps."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from dasksub.data.arrays.variable import Variable
from dasksub.data.dataset import open_dataset
from dasksub.data.job import Job, listed
from dasksub.data.layout import FORMAT_KEY


@contextmanager
def open_variables(path: Path, job: Job) -> Iterator[list[Variable]]:
    """Every array in the store. A nested one is named by its path."""
    root = zarr.open(path, mode="r")
    job.about.inherit(root.attrs)
    if FORMAT_KEY in root.attrs and not (job.options.x or job.options.y):
        open_dataset(path).verify()
    members = [(path.stem, root)] if isinstance(root, zarr.Array) else root.members(max_depth=None)
    arrays = {name: node for name, node in sorted(members) if isinstance(node, zarr.Array)}
    if gappy := [n for n, array in arrays.items() if array.nchunks_initialized < array.nchunks]:
        job.note(
            f"{path.name} lacks chunks of {listed(gappy)}, which read as the fill value. zarr "
            "omits chunks that hold nothing else, but an incomplete copy looks the same."
        )
    yield [_variable(name, array) for name, array in arrays.items()]


def _variable(name: str, array: zarr.Array) -> Variable:
    facts: dict[str, Any] = dict(array.attrs)
    dims = getattr(array.metadata, "dimension_names", None) or facts.get("_ARRAY_DIMENSIONS")
    dims = tuple(dims) if dims and all(dims) else None
    marks = [facts.get(key) for key in ("_FillValue", "missing_value")]
    gaps = [value for value in marks if isinstance(value, int | float)]
    if not (gaps or {"scale_factor", "add_offset"} & facts.keys()):
        return Variable.of(name, array, dims)
    if array.metadata.zarr_format == 2 and array.fill_value:
        gaps.append(array.fill_value)

    def unpacked(index: tuple[slice, ...]) -> Any:
        stored = np.asarray(array[index])
        values = np.where(np.isin(stored, gaps), np.nan, stored.astype(float))
        return values * facts.get("scale_factor", 1) + facts.get("add_offset", 0)

    return Variable(name, array.shape, np.dtype(float), unpacked, array.chunks, dims)
