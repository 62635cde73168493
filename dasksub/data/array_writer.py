"""Writing zarr arrays whose length is known only at the end, with a checksum for each chunk."""

import warnings
import zlib
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec

from dasksub.arrays import Array
from dasksub.data.layout import CODEC, chunk_key, encode

_DIMENSIONS = [[], ["feature"], ["row", "column"], ["row", "column", "channel"]]
_CHUNKS_IN_FLIGHT = 4
_FILL = {"f": np.nan, "i": -1, "u": 0, "b": False, "O": ""}


class ArrayWriter:
    """Appends rows with the shape and dtype of those in ``like``."""

    def __init__(
        self, folder: Path, name: str, like: Array, chunk_rows: int, pool: Executor
    ) -> None:
        self.name, self.sample_shape, self.dtype = name, like.shape[1:], like.dtype
        self.n_rows = 0
        self.attributes: dict[str, Any] = {}
        self._folder, self._pool = folder, pool
        self._stored: list[Future[tuple[int, int]]] = []
        self._chunk = np.empty((chunk_rows, *self.sample_shape), self.dtype)

    def append(self, rows: Array) -> None:
        while len(rows):
            start = self.n_rows % len(self._chunk)
            taken, rows = np.split(rows, [len(self._chunk) - start])
            np.copyto(self._chunk[start : start + len(taken)], taken, casting="no")
            self.n_rows += len(taken)
            if self.n_rows % len(self._chunk) == 0:
                self._store_chunk()

    def close(self, group: zarr.Group) -> None:
        """Store the last chunk and the array's metadata."""
        fill = _FILL[self.dtype.kind]
        if used := self.n_rows % len(self._chunk):
            self._chunk = self._chunk[: self.n_rows]  # a small array is one chunk of its own size
            self._chunk[used:] = fill
            self._store_chunk()
        sizes, checksums = zip(*(chunk.result() for chunk in self._stored), strict=True)
        rank = len(self.sample_shape)
        axes = _DIMENSIONS[rank] if rank < len(_DIMENSIONS) else [f"axis_{i}" for i in range(rank)]
        group.create_array(
            self.name,
            shape=(self.n_rows, *self.sample_shape),
            chunks=self._chunk.shape,
            dtype=str if self.dtype.hasobject else self.dtype,
            fill_value=fill,
            compressors=BloscCodec(cname=CODEC.cname, clevel=CODEC.clevel, shuffle="noshuffle"),
            dimension_names=["sample", *axes],
            attributes={"chunk_bytes": sizes, "chunk_crc32": checksums, **self.attributes},
        )

    def _store_chunk(self) -> None:
        path = self._folder / chunk_key(self.name, len(self._stored), self._chunk.ndim)
        self._stored.append(self._pool.submit(_store, self._chunk, path))
        self._chunk = np.empty_like(self._chunk)
        if len(self._stored) > _CHUNKS_IN_FLIGHT:
            self._stored[-1 - _CHUNKS_IN_FLIGHT].result()


def _store(chunk: Array, path: Path) -> tuple[int, int]:
    """Write one chunk, and return the file's size and checksum."""
    stored = encode(chunk)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(stored)
    return len(stored), zlib.crc32(stored)


def close_group(folder: Path, arrays: list[ArrayWriter], attributes: dict[str, Any]) -> None:
    """Finish ``arrays`` and describe them all in the group's own ``zarr.json``."""
    group = zarr.create_group(folder, zarr_format=3, attributes=attributes)
    for array in arrays:
        array.close(group)
    with warnings.catch_warnings():
        # xarray warns if a store is not consolidated; zarr warns that v3 has yet to specify it.
        warnings.filterwarnings("ignore", "Consolidated metadata")
        zarr.consolidate_metadata(folder)
