"""The modules that some code can reach, found by reading it. Nothing here runs that code."""

import ast
import hashlib
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name, spec_from_file_location
from pathlib import Path
from typing import Any

from dasksub.stages.user_code.releases import CODE_SUFFIXES, release_of

_IMPORTERS = {"import_module", "__import__"}
_LOADERS = {*_IMPORTERS, "resolve_name", "spec_from_file_location", "run_path", "run_module"}
_IDLE = re.compile(r"(\w+\.)?TYPE_CHECKING|__name__ == '__main__'")  # false in an import


@dataclass(frozen=True)
class Sources:
    """The code that a class can reach, by module name."""

    files: dict[str, str] = field(default_factory=dict)  # the hash of each unreleased module
    libraries: dict[str, str] = field(default_factory=dict)  # as `release_of` names them
    absent: set[str] = field(default_factory=set)  # imported somewhere, but not found


def reachable(modules: Iterable[str]) -> Sources:
    """Follow every import, also those inside functions, as far as the released libraries."""
    sources, pending, seen = Sources(), list(modules), set[str]()
    while pending:
        for name in _lineage(pending.pop()):
            if name not in seen:
                seen.add(name)
                if (spec := locate(name)) and spec.has_location:
                    in_source = not sources.files.keys().isdisjoint(_lineage(name))
                    if not in_source and (release := release_of(name, Path(str(spec.origin)))):
                        sources.libraries[name] = release
                    else:
                        sources.files[name] = source_hash(content := read(spec))
                        pending += _imported_by(name, spec, content)
                elif not spec and "." not in name and name not in sys.stdlib_module_names:
                    sources.absent.add(name)
            if name in sources.libraries:
                break
    return sources


def locate(name: str) -> ModuleSpec | None:
    """Where an import would find the module now. Unlike ``find_spec``, this imports no parent."""
    package, _, last = name.rpartition(".")
    module = sys.modules.get(name)
    if name == "__main__":
        file = getattr(module, "__file__", None)
        return spec_from_file_location(name, file) if file else None
    if name.partition(".")[0] in sys.stdlib_module_names:
        return None
    if package:
        folders = getattr(locate(package), "submodule_search_locations", None)
        specs: Iterable[Any] = [PathFinder.find_spec(last, list(folders))] if folders else []
    else:
        specs = (finder.find_spec(name, None) for finder in sys.meta_path)
    return next(filter(None, specs), None) or getattr(module, "__spec__", None)


def read(spec: ModuleSpec) -> bytes:
    with suppress(NotADirectoryError):
        return Path(str(spec.origin)).read_bytes()
    return spec.loader.get_data(spec.origin)  # type: ignore[union-attr]  # in a zip file


def source_hash(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _lineage(name: str) -> list[str]:
    """The modules that importing this one runs: ``a``, ``a.b`` and ``a.b.c``."""
    parts = name.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts) + 1) if all(parts[:count])]


def _imported_by(name: str, spec: ModuleSpec, content: bytes) -> Iterator[str]:
    """Names that may be modules. Those that are not cost only a look-up."""
    try:
        nodes = list(_nodes_that_run(ast.parse(content), is_script=name == "__main__"))
    except (SyntaxError, ValueError):  # compiled, or broken and so not imported
        return
    package = name if spec.submodule_search_locations is not None else name.rpartition(".")[0]
    computes_names = False
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # beyond the top of its package
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)
                if node.names[0].name == "*":  # its __all__ may list submodules
                    yield from _modules_under(base)
        elif isinstance(node, ast.Call) and _called(node) in _LOADERS:
            first = node.args[0] if node.args else None
            target = str(first.value) if isinstance(first, ast.Constant) else ""
            if _called(node) in _IMPORTERS and all(map(str.isidentifier, target.split("."))):
                yield target
            else:
                computes_names = True
    if computes_names:
        yield from _any_in_reach(name, spec, nodes)


def _nodes_that_run(tree: ast.AST, *, is_script: bool) -> Iterator[ast.AST]:
    pending = [tree]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ast.If) and not is_script and _IDLE.fullmatch(ast.unparse(node.test)):
            pending += node.orelse
        else:
            pending += ast.iter_child_nodes(node)


def _called(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _any_in_reach(name: str, spec: ModuleSpec, nodes: list[ast.AST]) -> Iterator[str]:
    """For a file that computes what to import: its package or folder, and whatever it mentions."""
    if "." not in name and spec.submodule_search_locations is None:
        yield from (file.stem for file in Path(str(spec.origin)).parent.glob("*.py"))
    texts = [node.value for node in nodes if isinstance(node, ast.Constant)]
    for top in {re.split("[.:]", text)[0] for text in [name, *texts] if isinstance(text, str)}:
        if top.isidentifier():
            yield top
            yield from _modules_under(top)


def _modules_under(package: str) -> Iterator[str]:
    for folder in getattr(locate(package), "submodule_search_locations", None) or ():
        for file in Path(folder).rglob("*"):
            *between, last = file.relative_to(folder).parts
            if file.suffix in CODE_SUFFIXES and not last.startswith("__"):
                yield ".".join([package, *between, last.partition(".")[0]])
            elif last == "__init__.py":
                yield ".".join([package, *between])
