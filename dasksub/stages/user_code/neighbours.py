"""Importing the files beside a sweep, which are sent to the workers rather than installed."""

import ast
import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import FileFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from dasksub.stages.user_code.freshness import RecordingLoader
from dasksub.stages.user_code.imports import locate


@contextmanager
def neighbours(folder: Path) -> Iterator[Callable[[str], bool]]:
    """Import from ``folder`` as its files are now, and then put ``sys.modules`` back.

    Yields a test of whether a module's name lies in the folder.
    """
    tops = _top_level_names(folder)

    def is_local(name: str) -> bool:
        return name.partition(".")[0] in tops

    class Loader(RecordingLoader):
        def exec_module(self, module: ModuleType) -> None:
            _refuse_late_imports(self.path, is_local)
            super().exec_module(module)

    class Finder:
        @staticmethod
        def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
            *packages, _ = name.split(".")
            if not is_local(name):
                return None
            return FileFinder(str(folder.joinpath(*packages)), (Loader, [".py"])).find_spec(name)

    def take_out() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if is_local(name)}

    hidden = take_out()
    importlib.invalidate_caches()
    sys.meta_path.insert(0, Finder)
    try:
        yield is_local
    finally:
        sys.meta_path.remove(Finder)
        take_out()
        sys.modules.update(hidden)


def _top_level_names(folder: Path) -> set[str]:
    """The names that the folder offers. One without ``__init__.py`` hides nothing installed."""
    files = {file.stem for file in folder.glob("*.py")}
    files |= {file.parent.name for file in folder.glob("*/__init__.py")}
    plain = {path.name for path in folder.glob("*/") if path.name.isidentifier()} - files
    reserved = {"dasksub", "__main__", *sys.stdlib_module_names}
    return (
        files | {name for name in plain - reserved if not _is_installed(name, folder)}
    ) - reserved


def _is_installed(name: str, folder: Path) -> bool:
    spec = locate(name)
    return bool(spec and (spec.origin or not any((folder / name).glob("*.py"))))


def _refuse_late_imports(file: str, is_local: Callable[[str], bool]) -> None:
    """Refuse a neighbour that is imported inside a function, since it would not be sent."""
    tree = ast.parse(Path(file).read_bytes(), file)
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    for node in (inner for function in functions for inner in ast.walk(function)):
        if isinstance(node, ast.ImportFrom):
            late = node.level > 0 or is_local(node.module or "")
        else:
            late = isinstance(node, ast.Import) and any(is_local(a.name) for a in node.names)
        if late:
            raise ImportError(f'move "{ast.unparse(node)}" to the top of {file}')
