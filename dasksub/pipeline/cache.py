"""A worker's memory of what it has built, keyed by content and bounded in size."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakSet

import numpy as np

from dasksub.shared import is_mapped
from dasksub.timing import setting_up

T = TypeVar("T")
_MOST_ENTRIES = 16
_MAPPED_DISCOUNT = 4  # a shared file is not this process's memory, but stays while any has it


class Cache:
    """Holds at most ``budget`` bytes, plus the entry that was built last."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()
        self._building: dict[Hashable, threading.Event] = {}
        self._lock = threading.Lock()
        _ALL.add(self)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        """The entry, which one thread builds while those that want the same one wait.

        No lock is held meanwhile, since a build may take long, and may use other caches.
        """
        mine = threading.Event()
        try:
            while True:
                with self._lock:
                    if key in self._entries:
                        self._entries.move_to_end(key)
                        return self._entries[key]
                    if (built := self._building.setdefault(key, mine)) is mine:
                        self._make_room()
                        break
                with setting_up():
                    built.wait()
            with setting_up():
                entry = build()
            with self._lock:
                self._entries[key] = entry
            return entry
        finally:
            with self._lock:
                if self._building.get(key) is mine:
                    del self._building[key]
            mine.set()

    def _make_room(self) -> None:
        # Measured now, not on entry, since a model may grow as it is used.
        sizes = [array_bytes(entry) for entry in self._entries.values()]
        while len(sizes) >= _MOST_ENTRIES or sum(sizes) > self._budget:
            sizes.pop(0)
            self._entries.popitem(last=False)


_ALL = WeakSet[Cache]()


def clear_caches() -> None:
    """Forget all that this process has built, as when its run has ended."""
    for cache in list(_ALL):
        cache.clear()


def array_bytes(thing: Any) -> int:
    """The memory that its arrays take from this process."""
    return _array_bytes(thing, set())


def _array_bytes(thing: Any, seen: set[int], depth: int = 6) -> int:
    if id(thing) in seen or not depth:
        return 0
    seen.add(id(thing))
    if isinstance(thing, np.ndarray):
        return thing.nbytes // (_MAPPED_DISCOUNT if is_mapped(thing) else 1)
    if isinstance(thing, bytes):
        return len(thing)
    inside = thing if isinstance(thing, dict | list | tuple) else getattr(thing, "__dict__", ())
    members = list(inside.values() if isinstance(inside, dict) else inside)  # a thread may add one
    return sum(_array_bytes(member, seen, depth - 1) for member in members)
