"""Pickling a user's classes and models, so that no name in them can lead to other code."""

import functools
import io
import sys
from collections.abc import Collection
from contextlib import ExitStack
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from dasksub.compat.cloudpickle import as_separate_class

CACHED = type(functools.cache(len))


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, by_value: Collection[str], tag: str) -> None:
        super().__init__(file)
        self._by_value, self._tag = by_value, tag
        self.met_script = False

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, ModuleType) and thing.__name__ in self._by_value:
            # Under its own name, a later pickle would refer to any module that a worker calls so.
            name = f"<sent {thing.__name__}>"
            contents = {key: value for key, value in vars(thing).items() if key != "__builtins__"}
            return ModuleType, (name,), contents | {"__name__": name}
        if isinstance(thing, CACHED) and not self._is_installed(thing):
            return functools.lru_cache(**thing.cache_parameters()), (thing.__wrapped__,)
        if type(thing) is functools.cached_property:  # which holds a lock in Python 3.11
            return functools.cached_property, (thing.func,), {"attrname": thing.attrname}
        if isinstance(thing, FunctionType | type) and thing.__module__ == "__main__":
            self.met_script = True
        reduced = super().reducer_override(thing)
        return as_separate_class(reduced, self._tag) if isinstance(thing, type) else reduced

    def _is_installed(self, function: Any) -> bool:
        return is_importable(function) and function.__module__ not in self._by_value


def is_importable(definition: Any) -> bool:
    """Whether its module and name lead to this very function or class."""
    found: Any = sys.modules.get(definition.__module__)
    for name in definition.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is definition and definition.__module__ != "__main__"


def dumps(thing: Any, by_value: Collection[str] = (), tag: str = "") -> tuple[bytes, bool]:
    """The pickle, holding the modules ``by_value`` whole, and whether it has any of the script.

    With a ``tag``, loading it leaves the classes that were pickled alone.
    """
    with ExitStack() as stack, io.BytesIO() as file:
        for name in set(by_value) - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        (pickler := _Pickler(file, by_value, tag)).dump(thing)
        return file.getvalue(), pickler.met_script
