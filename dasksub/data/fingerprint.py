"""The hash of a dataset's samples, labels and parts, under which its results are stored."""

import hashlib
import json

import numpy as np

from dasksub.arrays import Array, IntArray


class Fingerprint:
    """Takes the samples block by block. How they are cut does not matter."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        self._form: list[object] = []

    def add(self, x: Array) -> None:
        self._hash.update(np.ascontiguousarray(x).data)
        self._form = [x.dtype.name, x.shape[1:]]

    def finish(self, classes: Array, labels: IntArray, parts: IntArray | None) -> str:
        """``labels`` are positions in ``classes``; both are empty for unlabelled samples."""
        n_arrays = 1 + bool(len(classes)) + (parts is not None)
        self._hash.update(labels.astype(np.int32, copy=False).data)
        self._hash.update(bytes(len(labels)) if parts is None else parts.astype(np.int8).data)
        self._hash.update(json.dumps([*self._form, classes.tolist(), n_arrays]).encode())
        return self._hash.hexdigest()
