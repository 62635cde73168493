"""A user's class, loaded so that it reaches the workers and is keyed by its source."""

import ast
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path
from pkgutil import resolve_name
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from dasksub.stages.base import constructor_defaults, digest


@dataclass(frozen=True)
class Code:
    name: str  # as the sweep gives it
    qualname: str
    source: str  # a hash of the files that define it
    pickled: bytes  # by value if its module lies beside the sweep, else by reference

    @property
    def factory(self) -> Any:
        return _unpickled(self.pickled)

    @property
    def defaults(self) -> dict[str, Any]:
        return constructor_defaults(self.factory)

    @property
    def takes_any_keyword(self) -> bool:
        parameters = inspect.signature(self.factory).parameters.values()
        return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


@lru_cache(maxsize=32)
def _unpickled(pickled: bytes) -> Any:
    return cloudpickle.loads(pickled)


def load_class(name: str, folder: Path) -> Code:
    """Import ``module:Class``, looking in ``folder`` first."""
    with _fresh_imports(folder) as local:
        try:
            found = resolve_name(name.replace(".py:", ":"))
        except Exception as error:  # importing runs the user's code
            raise ValueError(
                f'"{name}" cannot be imported ({type(error).__name__}: {error}). Name a class as '
                f'"module:Class", in an installed package or a file in {folder}.'
            ) from None
        if not (inspect.isclass(found) and hasattr(found, "fit") and hasattr(found, "predict")):
            raise ValueError(f'"{name}" is not a class with fit and predict methods.')
        homes = {sys.modules[base.__module__] for base in found.__mro__} | set(local)
        source = digest(
            sorted(_source(module, name) for module in homes if _is_keyed(module, found))
        )
        with ExitStack() as stack:
            for module in local:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                return Code(name, found.__qualname__, source, cloudpickle.dumps(found))
            except Exception as error:
                raise ValueError(
                    f'"{name}" cannot be sent to the workers ({error}). Create open files, locks '
                    "and the like inside fit, not at the top of the module."
                ) from None


def _is_keyed(module: ModuleType, found: type) -> bool:
    library = module.__name__.partition(".")[0] in {"sklearn", *sys.stdlib_module_names}
    return module.__name__ in (found.__module__, "__main__") or not library


def _source(module: ModuleType, name: str) -> str:
    if file := getattr(module, "__file__", None):
        return digest(Path(file).read_bytes().replace(b"\r\n", b"\n").hex())
    if module.__name__ == "__main__":
        raise ValueError(
            f'"{name}" has no source file, so an edit to it could not be noticed. '
            "Put the class in a file beside the sweep."
        )
    return ""  # a namespace package


def _refuse_late_imports(file: str, is_local: Callable[[str], bool]) -> None:
    """A neighbour imported inside a function would be neither keyed nor sent to the workers."""
    tree = ast.parse(Path(file).read_bytes(), file)
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    for node in (inner for function in functions for inner in ast.walk(function)):
        if isinstance(node, ast.ImportFrom):
            late = node.level > 0 or is_local(node.module or "")
        else:
            late = isinstance(node, ast.Import) and any(is_local(a.name) for a in node.names)
        if late:
            raise ImportError(f'move "{ast.unparse(node)}" to the top of {file}')


@contextmanager
def _fresh_imports(folder: Path) -> Iterator[list[ModuleType]]:
    """Import from ``folder`` as its files are now, and leave ``sys.modules`` as it was."""
    loaded: list[ModuleType] = []

    class Loader(SourceFileLoader):
        def get_code(self, fullname: str) -> CodeType:
            _refuse_late_imports(self.path, is_local)
            # Cached bytecode misses an edit of the same length within the same second.
            return self.source_to_code(self.get_data(self.path), self.path)

        def exec_module(self, module: ModuleType) -> None:
            loaded.append(module)
            super().exec_module(module)

    class Finder:
        @staticmethod
        def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
            *packages, _ = name.split(".")
            if not is_local(name):
                return None
            return FileFinder(str(folder.joinpath(*packages)), (Loader, [".py"])).find_spec(name)

    def is_local(name: str) -> bool:
        return name.partition(".")[0] in tops

    tops = {file.stem for file in folder.glob("*.py")}
    tops |= {file.parent.name for file in folder.glob("*/__init__.py")}
    tops -= {"dasksub", "__main__", *sys.stdlib_module_names}
    hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if is_local(name)}
    importlib.invalidate_caches()
    sys.meta_path.insert(0, Finder)
    try:
        yield loaded
    finally:
        sys.meta_path.remove(Finder)
        for module in loaded:
            sys.modules.pop(module.__name__, None)
        sys.modules.update(hidden)
