"""zarr v2 and v3 stores, read with zarr itself: in v2, xarray takes real zeros for gaps."""

from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr

from dasksub.arrays import Array
from dasksub.data.importing.arrays.variable import Variable
from dasksub.data.importing.job import ImportJob
from dasksub.phrases import listed

_PACKING = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")


@contextmanager
def open_variables(path: Path, job: ImportJob) -> Iterator[list[Variable]]:
    """Every array in the store. A nested one is named by its path."""
    root: zarr.Array | zarr.Group = zarr.open(path, mode="r")
    if isinstance(root, zarr.Group):  # consolidated metadata is not renewed when an array grows
        root = zarr.open_group(path, mode="r", use_consolidated=False)
    job.inherit(root.attrs)
    members = [(path.stem, root)] if isinstance(root, zarr.Array) else root.members(max_depth=None)
    arrays = {name: node for name, node in sorted(members) if isinstance(node, zarr.Array)}
    if gappy := [n for n, array in arrays.items() if array.nchunks_initialized < array.nchunks]:
        job.note(
            f"{path.name} lacks chunks of {listed(gappy)}, which read as the fill value. zarr "
            "omits chunks that hold nothing else, but an incomplete copy looks the same."
        )
    yield [_variable(name, array) for name, array in arrays.items()]


def _variable(name: str, array: zarr.Array) -> Variable:
    dims: Any = getattr(array.metadata, "dimension_names", None)
    dims = dims or array.attrs.get("_ARRAY_DIMENSIONS")
    dims = tuple(dims) if dims and all(dims) else None
    packing = _packing(array, has_dims=bool(dims)) if array.dtype.kind in "iuf" else {}
    if not packing:
        return Variable.of(name, array, dims)

    def unpacked(index: tuple[slice, ...]) -> Array:
        stored = np.asarray(array[index])
        flat = xr.Dataset({"values": ("cell", stored.ravel(), packing)})
        return xr.decode_cf(flat)["values"].to_numpy().reshape(stored.shape)

    dtype = unpacked((slice(1),) * array.ndim).dtype
    return Variable(name, array.shape, dtype, unpacked, array.chunks, dims)


def _packing(array: zarr.Array, has_dims: bool) -> dict[str, Any]:
    """The array's attributes for scaling and gaps, as netCDF would state them."""
    packing: dict[str, Any] = {key: array.attrs[key] for key in _PACKING if key in array.attrs}
    if isinstance(packing.get("_FillValue"), str):  # xarray's form for a float in v3
        packing["_FillValue"] = np.frombuffer(b64decode(packing["_FillValue"]), "<f8")[0]
    # In v2 the mark is zarr's own fill value, which is 0 also where nobody chose it.
    is_chosen = "scale_factor" in packing or (array.fill_value and (has_dims or packing))
    if array.metadata.zarr_format == 2 and array.fill_value is not None and is_chosen:
        packing.setdefault("_FillValue", array.fill_value)
    return packing
