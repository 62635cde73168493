"""Building an object in one process of a host, for all of them.

An object is a small pickle, named after its key, and the files of its arrays, whose names are
never used again. The pickle appears last and at once, so a killed build leaves nothing to mistake
for a result. An object that has lost a file is built again.
"""

import hashlib
import math
import os
import pickle
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from dasksub.arrays import Array
from dasksub.shared import mapping
from dasksub.shared.holds import remove, remove_unless_held
from dasksub.shared.scratch import Scratch, current
from dasksub.timing import setting_up

T = TypeVar("T")
Allocate = Callable[[int | tuple[int, ...], DTypeLike], Array]

SMALL_BYTES = 2**21  # less than this is copied into each process
_QUICK_SECONDS = 0.05  # what is small and built this quickly is not written at all
_POLL_SECONDS, _PATIENCE_SECONDS = 0.01, 5.0
_ALIGNMENT = 64


def shared(key: str, build: Callable[[Allocate], T]) -> T:
    """What ``build`` returns, built by one process of this host while the others wait.

    ``build`` gets ``allocate(shape, dtype)``, which gives zeros to fill. Those arrays, and those
    of other shared objects, are never copied. In the result, which must pickle, all arrays of
    numbers are read-only. ``key`` must name everything that the result depends on.

    Outside a run this is ``build(np.zeros)``.
    """
    if not (scratch := current.get()):
        return build(np.zeros)
    with setting_up():
        entry = _Entry(scratch, hashlib.sha256(key.encode()).hexdigest()[:32])
        if found := entry.load():
            return found[0]
        with turn_to_build(scratch, entry.name):
            return found[0] if (found := entry.load()) else entry.build(build)


@contextmanager
def turn_to_build(scratch: Scratch, name: str) -> Iterator[None]:
    """Wait until no other process builds ``name``, or until the one that does has been stopped."""
    from filelock import FileLock, Timeout  # slow to import, and only runs need it

    path = scratch.folder("locks") / name
    lock, builder = FileLock(path, mode=0o600), path.with_suffix(".pid")
    try:
        with scratch.explaining():
            while not lock.is_locked:
                try:
                    lock.acquire(_PATIENCE_SECONDS, _POLL_SECONDS)
                except Timeout:
                    if _is_stopped(builder):
                        break
            builder.write_text(str(os.getpid()))
        yield
    finally:
        if lock.is_locked:
            remove(builder)
            remove(path)  # at worst, two processes then build the same thing
            lock.release()


def _is_stopped(builder: Path) -> bool:
    import psutil

    with suppress(OSError, ValueError, psutil.Error):
        return psutil.Process(int(builder.read_text())).status() == psutil.STATUS_STOPPED
    return False


class _Entry:
    """The files of one key."""

    def __init__(self, scratch: Scratch, name: str) -> None:
        self.name, self._scratch, self._folder = name, scratch, scratch.folder("arrays")
        self._pickle = self._folder / name
        self._made: list[Path] = []

    def load(self) -> tuple[Any] | None:
        with self._scratch.explaining(), suppress(FileNotFoundError):
            mapping.mark_used(self._pickle)
            return (_loads(self._pickle.read_bytes()),)
        return None

    def build(self, build: Callable[[Allocate], T]) -> T:
        try:
            start = time.perf_counter()
            built = build(self._allocate)
            is_slow = time.perf_counter() - start > _QUICK_SECONDS
            pickled, packed = self._dumps(built)
            with self._scratch.explaining(len(pickled)):
                result = _loads(pickled)
                if self._made:
                    self._publish(pickled)
                elif is_slow or len(pickled) > SMALL_BYTES:
                    with suppress(OSError):  # the others can build it too
                        self._publish(pickled)
            del built, packed  # until here they held their files
            return result
        except BaseException:
            for path in self._made:
                remove(path)
            raise

    def _allocate(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
        size = math.prod(map(int, np.atleast_1d(shape))) * np.dtype(dtype).itemsize
        if size < SMALL_BYTES or np.dtype(dtype).hasobject:
            return np.zeros(shape, dtype)
        with self._scratch.explaining(size):
            if not self._made:
                for left in self._folder.glob(f"{self.name}.*"):  # by a build that was killed
                    remove_unless_held(left)
            self._scratch.make_room(size)
            with suppress(FileNotFoundError):  # evicted in the instant before it was held
                return mapping.create(self._new_path(), size).view(dtype).reshape(shape)
        return self._allocate(shape, dtype)

    def _new_path(self) -> Path:
        self._made.append(self._pickle.with_suffix(f".{uuid.uuid4().hex}"))
        return self._made[-1]

    def _dumps(self, built: object) -> tuple[bytes, Array]:
        """The pickle, and one array into which all that were not allocated have been packed."""
        buffers: list[pickle.PickleBuffer] = []
        outline = mapping.dumps(built, self._folder, buffers.append)
        spans, end = [], 0
        for buffer in buffers:
            start = end + -end % _ALIGNMENT
            spans.append(slice(start, end := start + buffer.raw().nbytes))
        packed = self._allocate(end, np.uint8)
        for buffer, span in zip(buffers, spans, strict=True):
            packed[span] = buffer.raw()
        return mapping.dumps((outline, packed, spans), self._folder, None), packed

    def _publish(self, pickled: bytes) -> None:
        self._scratch.make_room(len(pickled))
        path = self._new_path()
        path.touch(0o600)
        path.write_bytes(pickled)
        with suppress(FileNotFoundError, PermissionError):  # it was evicted, or is being read
            path.replace(self._pickle)


def _loads(pickled: bytes) -> Any:
    outline, packed, spans = pickle.loads(pickled)
    packed.flags.writeable = False
    return pickle.loads(outline, buffers=[packed[span] for span in spans])
