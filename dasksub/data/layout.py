"""How a dataset lies on disk: what its writer and its reader must agree on.

Chunks are encoded here rather than by zarr, which reads a lost chunk as fill values and gives
no access to the stored bytes that the checksums cover.
"""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numcodecs import Blosc, VLenUTF8

from dasksub.arrays import Array

FORMAT = 1
FORMAT_KEY = "dasksub_dataset_format"
PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
IMAGE_SUFFIXES = {
    *(".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"),
    *(".pbm", ".pgm", ".pnm", ".ppm"),
}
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


def natural_key(name: object) -> tuple[list[Any], str]:
    """Sort key that puts ``s2`` before ``s10``."""
    pieces = re.split(r"([0-9]{1,99})", str(name))
    return [int(p) if i % 2 else p.casefold() for i, p in enumerate(pieces)], str(name)


def natural_order(labels: Iterable[Any]) -> list[Any]:
    """Integers by value, text by ``natural_key``."""
    labels = list(labels)
    return sorted(labels, key=None if all(isinstance(v, int) for v in labels) else natural_key)


def label_array(labels: list[Any]) -> Array:
    """Labels as int64, or as ``str`` objects, which keep every character."""
    return np.array(labels, dtype=object if isinstance(labels[0], str) else np.int64)


def shape_text(shape: Iterable[int]) -> str:
    """A shape as users type it: ``28x28``."""
    return "x".join(map(str, shape))
