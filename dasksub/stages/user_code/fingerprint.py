"""A hash of an object as it is in memory, the same in every process that defines it alike.

It covers what a pickle would carry: code, and the globals, closures and values that the code uses.
A pickle's own bytes will not do, since they hold line numbers, file names and the order of sets.
"""

import builtins
import copy
import dis
import functools
import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from dasksub.stages.user_code.pickling import CACHED, is_importable

_SCALARS = (type(None), bool, int, float, complex, str, type(...))
# What Python adds to a class or module, some of it only once that is used or pickled.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl", "__module__"),
    *("__annotations_cache__", "__builtins__", "__cached__", "__file__", "__loader__", "__path__"),
    *("__spec__", "__warningregistry__", "__static_attributes__"),
}
_FINDS_CODE = {"eval", "exec", "globals", "__import__"}


class Fingerprint:
    """Of ``thing``. Definitions in the modules that ``is_sent`` count by value, others by name."""

    def __init__(self, thing: Any, is_sent: Callable[[str], bool]) -> None:
        self.sent: set[str] = set()  # the modules met that travel with it
        self.imported: set[str] = set()  # and those that a worker must import
        self.doubt: str | None = None  # why an equal hash may not mean equal answers
        self._is_sent, self._hash = functools.cache(is_sent), hashlib.sha256()
        self._seen: dict[int, tuple[int, Any]] = {}  # held, so that no id is used twice
        self._add(thing)
        self.value = self._hash.hexdigest()[:16]

    def _add(self, thing: Any) -> None:
        kind = type(thing)
        if kind in _SCALARS or isinstance(thing, np.dtype):
            self._hash.update(f"{thing!r},".encode(errors="backslashreplace"))
        elif kind is bytes:
            self._hash.update(hashlib.sha256(thing).digest())
        elif kind is tuple:
            self._add_all("tuple", thing)
        elif kind is CodeType:
            self._add_all("code", _code_parts(thing))
        elif kind in (set, frozenset):
            self._add_all(kind.__name__, sorted(thing, key=repr))
        elif id(thing) in self._seen:
            self._add_all("again", [self._seen[id(thing)][0]])
        else:
            self._seen[id(thing)] = len(self._seen), thing
            try:
                self._add_all(kind.__name__, self._parts(thing))
            except Exception as error:  # from its own __reduce__, or nested too deeply
                self.doubt = f"a {kind.__name__} in it cannot be compared ({type(error).__name__})"

    def _add_all(self, kind: str, parts: Iterable[Any]) -> None:
        self._hash.update(f"{kind}(".encode())
        for part in parts:
            self._add(part)
        self._hash.update(b")")

    def _parts(self, thing: Any) -> Iterable[Any]:
        kind = type(thing)
        if kind in (list, dict):
            return list(thing.items() if kind is dict else thing)
        if kind is np.ndarray:
            content = thing.tolist() if thing.dtype.hasobject else thing.tobytes()
            return thing.dtype, thing.shape, content
        if isinstance(thing, ModuleType):
            return self._module(thing)
        if isinstance(thing, FunctionType | type | CACHED):
            return self._definition(thing)
        if kind is functools.cached_property:
            return [thing.func]
        # The pickles of these two hold an address or a random name.
        if kind.__module__.startswith("numba.") and hasattr(thing, "py_func"):
            return kind, thing.py_func, thing.targetoptions
        if issubclass(kind, getattr(sys.modules.get("torch"), "Tensor", ())):
            return kind, thing.requires_grad, thing.detach().cpu().numpy()
        if kind.__module__.startswith("sklearn.") and hasattr(thing, "param_distributions"):
            return self._reduced(_without_generators(thing))
        return self._reduced(thing)

    def _module(self, module: ModuleType) -> Iterable[Any]:
        name = module.__name__
        if name == "__main__":
            self.doubt = "it uses the module __main__"
        elif sys.modules.get(name) is not module or self._travels(name):
            return name, *_members(module)
        return [name]

    def _definition(self, thing: Any) -> Iterable[Any]:
        is_builtin = isinstance(thing, type) and thing.__module__ == "builtins"
        if is_builtin or (is_importable(thing) and not self._travels(thing.__module__)):
            return thing.__module__, thing.__qualname__
        if isinstance(thing, type):
            return thing.__name__, type(thing), thing.__bases__, *_members(thing)
        if isinstance(thing, CACHED):
            return [thing.__wrapped__]
        return self._function(thing)

    def _function(self, function: FunctionType) -> Iterator[Any]:
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        yield from (vars(function), function.__annotations__, function.__closure__)
        steps = list(_instructions(function.__code__))
        names = {step.argval for step in steps if step.opcode in dis.hasname}
        used = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        for name in sorted(used):
            value = function.__globals__.get(name, vars(builtins).get(name))
            yield name, value
            self._follow_attributes(value, names)
        for name in (used & _FINDS_CODE) - function.__globals__.keys() | names & {"import_module"}:
            self.doubt = f"{function.__qualname__} finds code with {name}"
        package = function.__globals__.get("__package__")
        for module in (step.argval for step in steps if step.opname == "IMPORT_NAME"):
            if module == "__main__":
                self.doubt = "it uses the module __main__"
            for base in (module, f"{package}.{module}".rstrip(".")) if package else (module,):
                self.imported |= {base, *(f"{base}.{name}" for name in names)}

    def _follow_attributes(self, value: Any, names: set[str]) -> None:
        """``lab.solver.solve()`` reaches a module that importing ``lab`` may not."""
        if isinstance(value, ModuleType) and value.__name__ in self.imported:
            for child in {f"{value.__name__}.{name}" for name in names} & sys.modules.keys():
                self.imported.add(child)
                if sys.modules[child] is not value:
                    self._follow_attributes(sys.modules[child], names)

    def _reduced(self, thing: Any) -> Iterable[Any]:
        """What pickling would keep of any other object."""
        if reduce := cloudpickle.Pickler.dispatch_table.get(type(thing)):
            reduced = reduce(thing)
            return [reduced] if isinstance(reduced, str) else reduced[1:3]
        if isinstance(reduced := thing.__reduce_ex__(4), str):  # a name in its module
            module = getattr(thing, "__module__", None) or type(thing).__module__
            if module == "__main__" or self._travels(module):
                self.doubt = f"{reduced} is pickled only by its name"
            return module, reduced
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _travels(self, module: str) -> bool:
        is_sent = self._is_sent(module)
        (self.sent if is_sent else self.imported).add(module)
        return is_sent


def _without_generators(search: Any) -> Any:
    """A copy of a random search in which scipy's distributions all hold the same generator.

    Each holds numpy's global one, whose state differs between processes. The search never uses it,
    as it draws with its own ``random_state``.
    """
    search = copy.copy(search)
    search.param_distributions = spaces = copy.deepcopy(search.param_distributions)
    for space in spaces if isinstance(spaces, list) else [spaces]:
        for values in space.values():
            if type(values).__module__.startswith("scipy.stats"):
                values.random_state = 0
    return search


def _members(owner: Any) -> list[tuple[str, Any]]:
    members = sorted(vars(owner).items())
    return [
        (name, value)
        for name, value in members
        if name not in _BOOKKEEPING and (name != "__annotations__" or value)
    ]


def _code_parts(code: CodeType) -> tuple[Any, ...]:
    """All but where it was written."""
    arguments = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    return code.co_code, code.co_exceptiontable, code.co_consts, arguments, names


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
