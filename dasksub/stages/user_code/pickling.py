"""Pickling a user's classes and models, so that no name in them can lead to other code."""

import dis
import functools
import io
import sys
import uuid
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

_CACHED = type(functools.cache(len))


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, by_value: Collection[str]) -> None:
        super().__init__(file)
        self._by_value = by_value
        self.from_script: list[Any] = []  # the functions and classes of __main__ that it met

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, ModuleType) and thing.__name__ in self._by_value:
            # Under its own name, a later pickle would refer to any module that a worker calls so.
            name = f"<sent {thing.__name__}>"
            contents = {key: value for key, value in vars(thing).items() if key != "__builtins__"}
            return ModuleType, (name,), contents | {"__name__": name}
        if isinstance(thing, _CACHED) and not self._is_installed(thing):
            return functools.lru_cache(**thing.cache_parameters()), (thing.__wrapped__,)
        if isinstance(thing, FunctionType | type) and thing.__module__ == "__main__":
            self.from_script.append(thing)
        return super().reducer_override(thing)

    def _is_installed(self, function: Any) -> bool:
        module = function.__module__
        found = getattr(sys.modules.get(module), function.__name__, None)
        return found is function and module not in (*self._by_value, "__main__")


def dumps(thing: Any, by_value: Collection[str] = ()) -> tuple[bytes, list[Any]]:
    """The pickle, holding the modules ``by_value`` whole, and what it took from the script."""
    with ExitStack() as stack, io.BytesIO() as file:
        for module in map(sys.modules.__getitem__, by_value):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        (pickler := _Pickler(file, by_value)).dump(thing)
        return file.getvalue(), pickler.from_script


def values_hash(definitions: list[Any]) -> str:
    """A hash of the values that a script's functions and classes use, such as its arguments."""
    import joblib

    try:
        values = [value for definition in definitions for value in _values(definition)]
        return joblib.hash([_name_or_value(value) for value in values])
    except Exception:  # they cannot be compared, so they count as changed
        return uuid.uuid4().hex


def _values(definition: Any) -> Iterator[Any]:
    if isinstance(definition, type):
        members = vars(definition).items()
        yield from (v for k, v in members if k != "_abc_impl" and not k.startswith("__"))
        return
    yield from (*(definition.__defaults__ or ()), *(definition.__kwdefaults__ or {}).values())
    yield from (cell.cell_contents for cell in definition.__closure__ or ())
    yield from map(definition.__globals__.get, sorted(_global_names(definition.__code__)))


def _global_names(code: CodeType) -> set[str]:
    used = {one.argval for one in dis.get_instructions(code) if one.opname == "LOAD_GLOBAL"}
    return used.union(*(_global_names(one) for one in code.co_consts if isinstance(one, CodeType)))


def _name_or_value(value: Any) -> Any:
    """Code goes by its name and line, since its source is in the key already."""
    value = getattr(value, "fget", None) or getattr(value, "__wrapped__", value)
    if isinstance(value, FunctionType):
        return value.__module__, value.__qualname__, value.__code__.co_firstlineno
    return value.__name__ if isinstance(value, ModuleType) else value
