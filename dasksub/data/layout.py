"""The dataset format: its version, its parts, and the names and encoding of its chunks.

Chunks are encoded here rather than by zarr, which reads a lost chunk as fill values and gives
no access to the stored bytes that the checksums cover.
"""

from typing import Any

import numpy as np
from numcodecs import Blosc, VLenUTF8

from dasksub.arrays import Array

FORMAT = 1
FORMAT_KEY = "dasksub_dataset_format"
PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
# Without byte shuffling, MNIST as floats is a third of the size; noise is an eighth larger.
CODEC = Blosc(cname="lz4", clevel=5, shuffle=Blosc.NOSHUFFLE)


def chunk_key(name: str, index: int, ndim: int) -> str:
    """The file of one chunk. Arrays are cut along samples only."""
    return f"{name}/c/{index}" + "/0" * (ndim - 1)


def encode(values: Array) -> bytes:
    """The stored bytes of a chunk of numbers, or of ``str`` objects."""
    return bytes(CODEC.encode(VLenUTF8().encode(values) if values.dtype == object else values))


def decode(stored: bytes, dtype: np.dtype[Any]) -> Array:
    """The flat values of a chunk."""
    raw = CODEC.decode(stored)
    return VLenUTF8().decode(raw) if dtype.hasobject else np.frombuffer(raw, dtype)


def label_array(labels: list[Any]) -> Array:
    """Labels as int64, or as ``str`` objects, which keep every character."""
    return np.array(labels, dtype=object if isinstance(labels[0], str) else np.int64)
