"""numba's cache of compiled kernels, made safe for many processes at once.

numba keeps one index for all of a kernel's signatures and processors, and takes no lock. Two that
save at once may pick the same data file, and every later process then loads the wrong code.
"""

import hashlib
from contextlib import ExitStack, suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from dasksub.locks import file_lock

_PATIENCE_SECONDS = 120  # for another process's compiling


def guard_cache(kernel: Any) -> Any:
    """Give a ``njit(cache=True)`` function `_Entries`. If numba has changed, it keeps its own."""
    with suppress(AttributeError, ImportError, TypeError):
        entries, compile_now = _Entries(kernel._cache), kernel.compile

        def compile_in_turn(signature: Any) -> Any:
            with entries.compiler_lock, entries.turn:
                return compile_now(signature)

        kernel._cache._cache_file, kernel.compile = entries, compile_in_turn
    return kernel


class _Entries:
    """An index for each entry, so that no two can collide, also where locks do not hold.

    The lock only saves work: one process compiles an entry, while the others wait and load it.
    """

    def __init__(self, cache: Any) -> None:
        from numba.core.compiler_lock import global_compiler_lock

        self._folder, self._base = cache.cache_path, cache._impl.filename_base
        self._kind, self._stamp = type(cache._cache_file), cache._impl.locator.get_source_stamp()
        self.flush = self._kind(self._folder, self._base, self._stamp).flush
        self.compiler_lock, self.turn = global_compiler_lock, ExitStack()

    def load(self, key: Any) -> Any:
        if (found := self._read(key)) is not None:
            return found
        with suppress(OSError):  # its Timeout too
            lock = file_lock(Path(self._folder, f"{self._name(key)}.lock"))
            self.turn.enter_context(lock.acquire(_PATIENCE_SECONDS))
        return self._read(key)

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):  # with a full quota, the next process compiles it again
            self._file(key).save(key, data)

    def _read(self, key: Any) -> Any:
        with suppress(OSError, EOFError, UnpicklingError):  # a crash can leave an empty file
            return self._file(key).load(key)
        with suppress(OSError):
            self._file(key).flush()
        return None

    def _file(self, key: Any) -> Any:
        return self._kind(self._folder, self._name(key), self._stamp)

    def _name(self, key: Any) -> str:
        return f"{self._base}.{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"
