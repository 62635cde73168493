"""A worker's memory of what it has built, keyed by content and bounded in size."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
_MOST_ENTRIES = 16


class Cache:
    """Holds at most ``budget`` bytes, plus the entry that was built last."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = threading.RLock()

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._entries:
                self._make_room()
                self._entries[key] = build()
            self._entries.move_to_end(key)
            return self._entries[key]

    def _make_room(self) -> None:
        # Measured now, not on entry, since a model may grow as it is used.
        sizes = [_array_bytes(entry, set()) for entry in self._entries.values()]
        while len(sizes) >= _MOST_ENTRIES or sum(sizes) > self._budget:
            sizes.pop(0)
            self._entries.popitem(last=False)


def _array_bytes(thing: Any, seen: set[int], depth: int = 6) -> int:
    if id(thing) in seen or not depth:
        return 0
    seen.add(id(thing))
    if isinstance(thing, np.ndarray | bytes):
        return len(thing) if isinstance(thing, bytes) else thing.nbytes
    inside = thing if isinstance(thing, dict | list | tuple) else getattr(thing, "__dict__", ())
    members = inside.values() if isinstance(inside, dict) else inside
    return sum(_array_bytes(member, seen, depth - 1) for member in members)
