"""Converting to and from Arrow, whose own converters import pandas and double the start-up."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from dasksub.arrays import Array, BoolArray


def to_arrow(values: Array) -> pa.Array:
    """A flat array of numbers or booleans."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(data)])


def to_numpy(values: pa.Array) -> Array:
    """Numbers without nulls."""
    return np.from_dlpack(values)


def is_true(values: pa.Array) -> BoolArray:
    """Booleans without nulls."""
    return to_numpy(values.cast(pa.uint8())).view(bool)


def strings(words: Iterable[str]) -> pa.Array:
    """A few strings, of any length."""
    encoded = [word.encode() for word in words]
    offsets = pa.py_buffer(np.cumsum([0, *map(len, encoded)], dtype=np.int32))
    return pa.StringArray.from_buffers(len(encoded), offsets, pa.py_buffer(b"".join(encoded)))
