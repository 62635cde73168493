"""Arrays into and out of Arrow. Its own converters import pandas, which doubles the start-up."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from dasksub.arrays import Array, BoolArray, FloatArray, IntArray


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
    """A few strings."""
    encoded = [word.encode() for word in words]
    return pieces(b"".join(encoded), np.cumsum([len(word) for word in encoded]))


def pieces(text: bytes, ends: IntArray) -> pa.Array:
    """``text`` cut at each of ``ends``, without a copy."""
    offsets = np.append(0, ends).astype(np.int32)
    return pa.StringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(text))


def spans(text: bytes, starts: IntArray, ends: IntArray) -> pa.Array:
    """The strings ``text[start:end]``, which must be in order and not overlap."""
    every_other = to_arrow(np.arange(0, 2 * starts.size, 2, dtype=np.int32))
    return _interleaved(text, starts, ends, None).take(every_other)


def span_floats(text: bytes, starts: IntArray, ends: IntArray) -> FloatArray:
    """Parse those strings where they lie, without copying them. May raise ``ArrowInvalid``."""
    gaps_are_null = pa.py_buffer(bytes([0b01010101]) * (starts.size // 4 + 1))
    parsed = _interleaved(text, starts, ends, gaps_are_null).cast(pa.float64())
    return np.frombuffer(parsed.buffers()[1], float, len(parsed))[::2].reshape(starts.shape).copy()


def _interleaved(
    text: bytes, starts: IntArray, ends: IntArray, valid: pa.Buffer | None
) -> pa.Array:
    """Arrow's strings must touch, so what lies between two spans is a string too."""
    offsets = np.stack([starts, ends], axis=-1, dtype=np.int32)
    buffers = pa.py_buffer(offsets), pa.py_buffer(text), valid
    return pa.StringArray.from_buffers(offsets.size - 1, *buffers)
