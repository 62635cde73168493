"""Arrays on mapped files, and pickles that name such a file in place of copying it."""

import errno
import io
import mmap
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO
from weakref import WeakValueDictionary

import numpy as np

from dasksub.arrays import Array
from dasksub.shared.holds import hold

_ZEROS_BYTES = 2**22


class _MappedFile(mmap.mmap):
    """It keeps a copy of the file's descriptor, and so the hold, until its last array goes."""

    path: Path


_OPEN = WeakValueDictionary[Path, _MappedFile]()  # or a file's pages would count twice in the RSS


def is_mapped(array: Array) -> bool:
    """Whether the array's bytes lie in a mapped file, and so are not this process's own."""
    return isinstance(_owner(array), mmap.mmap)


def name_of(array: Array) -> str | None:
    """A name for a view on a shared file, the same in every process. None for other arrays."""
    return repr(_place(array, file)) if isinstance(file := _owner(array), _MappedFile) else None


def create(path: Path, size: int) -> Array:
    """Writable zero bytes in a new file. Its space is taken now, or a full disk would be SIGBUS."""
    with hold(path, "x+b") as file:
        _reserve(file, size)
        return np.ndarray(size, np.uint8, _map(file, path, mmap.ACCESS_WRITE))


def dumps(thing: object, folder: Path, buffer_callback: Callable[[Any], Any] | None) -> bytes:
    """A pickle in which the arrays on the files in ``folder`` come back as read-only views."""

    class Pickler(pickle.Pickler):
        def reducer_override(self, array: Any) -> Any:
            if type(array) is not np.ndarray or array.dtype.hasobject or not array.size:
                return NotImplemented
            file = _owner(array)
            if isinstance(file, _MappedFile) and file.path.parent == folder:
                return _view, _place(array, file)
            # numpy hands over only a contiguous array as a buffer.
            return NotImplemented if array.flags.forc else array.copy().__reduce_ex__(5)

    stream = io.BytesIO()
    Pickler(stream, 5, buffer_callback=buffer_callback).dump(thing)
    return stream.getvalue()


def mark_used(path: Path) -> None:
    """Renew a file's time, since the least recently used go first."""
    with suppress(PermissionError):  # Wine refuses while the file is mapped for writing
        os.utime(path)


def _place(array: Array, file: _MappedFile) -> tuple[Any, ...]:
    offset = array.ctypes.data - np.frombuffer(file, np.uint8).ctypes.data
    return file.path, array.shape, array.dtype, offset, array.strides


def _view(path: Path, shape: Any, dtype: Any, offset: int, strides: Any) -> Array:
    mark_used(path)
    if (mapped := _OPEN.get(path)) is None:
        with hold(path, "rb") as file:
            mapped = _OPEN[path] = _map(file, path, mmap.ACCESS_READ)
    return np.ndarray(shape, dtype, mapped, offset, strides)


def _map(file: BinaryIO, path: Path, access: int) -> _MappedFile:
    mapped = _MappedFile(file.fileno(), 0, access=access)
    mapped.path = path
    return mapped


def _owner(array: Any) -> Any:
    """The object at the end of a chain of views."""
    inner = array.obj if isinstance(array, memoryview) else getattr(array, "base", None)
    return array if inner is None else _owner(inner)


def _reserve(file: BinaryIO, size: int) -> None:
    if sys.platform == "linux":
        try:
            return os.posix_fallocate(file.fileno(), 0, size)
        except OSError as error:
            if error.errno not in (errno.EOPNOTSUPP, errno.EINVAL):
                raise
    zeros = memoryview(bytes(_ZEROS_BYTES))
    while left := size - file.tell():
        file.write(zeros[:left])
    return None
