"""The dataset format: its version, its parts, and the names and encoding of its chunks.

Chunks are encoded here rather than by zarr, which reads a lost chunk as fill values and gives
no access to the stored bytes that the checksums cover.
"""

import re
from typing import Any

import numpy as np
from numcodecs import Blosc, VLenUTF8

from dasksub.arrays import Array

FORMAT = 2  # adds metadata and unlabelled samples to format 1
FORMAT_KEY = "dasksub_dataset_format"
PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
TEST_SET = "test_set"  # the metadata column that names each test row's set
_TAKEN_NAMES = {"x", "y", "part", "sample", "feature", "row", "column", "channel"}
# Without byte shuffling, MNIST as floats is a third of the size; noise is an eighth larger.
CODEC = Blosc(cname="lz4", clevel=5, shuffle=Blosc.NOSHUFFLE)


def chunk_key(name: str, index: int, ndim: int) -> str:
    """The file of one chunk. Arrays are cut along samples only."""
    return f"{name}/c/{index}" + "/0" * (ndim - 1)


def metadata_array(column: str, position: int) -> str:
    """The name of a metadata column's array: its own, where any file system can hold that."""
    is_plain = re.fullmatch(r"(?!axis_)[a-z][a-z0-9_]{0,63}", column) and column not in _TAKEN_NAMES
    return column if is_plain else f"metadata-{position}"


def encode(values: Array) -> bytes:
    """The stored bytes of a chunk of numbers, or of ``str`` objects."""
    return bytes(CODEC.encode(VLenUTF8().encode(values) if values.dtype == object else values))


def decode(stored: bytes, dtype: np.dtype[Any]) -> Array:
    """The flat values of a chunk."""
    raw = CODEC.decode(stored)
    return VLenUTF8().decode(raw) if dtype.hasobject else np.frombuffer(raw, dtype)


def label_array(labels: list[Any]) -> Array:
    """Labels as int64, or as ``str`` objects, which keep every character."""
    return np.array(labels, dtype=object if labels and isinstance(labels[0], str) else np.int64)
