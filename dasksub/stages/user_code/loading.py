"""From what a sweep gives as ``name``, an import path or the object itself, to its `Code`."""

import inspect
import sys
import uuid
from collections.abc import Callable, Collection
from dataclasses import replace
from importlib.machinery import PathFinder
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import cloudpickle

from dasksub.stages.sklearn_objects import unfitted
from dasksub.stages.user_code import freshness, pickling
from dasksub.stages.user_code.code import UNKNOWN, Code
from dasksub.stages.user_code.fingerprint import Fingerprint
from dasksub.stages.user_code.imports import Sources, locate, reachable
from dasksub.stages.user_code.neighbours import neighbours
from dasksub.stages.user_code.releases import release_of


def is_import_path(name: Any) -> bool:
    return isinstance(name, str) and (":" in name or "." in name)


def name_of(thing: Any) -> str:
    """What the results call an object: a pipeline by its steps, an instance by its class."""
    if type(thing).__name__ == "Pipeline":
        return "+".join(name_of(one) for _, one in thing.steps if one not in (None, "passthrough"))
    named = getattr(thing, "func", thing) if type(thing).__name__ == "partial" else thing
    return str(getattr(named, "__name__", type(named).__name__)).strip("<>")


class Loader:
    """Loads the code of one sweep, each name or object once, looking in ``folder`` first."""

    def __init__(self, folder: Path, taken: Collection[str] = ()) -> None:
        self._folder, self._taken = folder, taken  # names that no object may go by
        self._tag = uuid.uuid4().hex
        self._loaded: dict[str | int, tuple[Code, Any]] = {}

    def __call__(self, given: Any) -> Code:
        key = given if isinstance(given, str) else id(given)
        if key not in self._loaded:
            with freshness.IMPORTING:
                self._loaded[key] = self._load(given), given
        return self._loaded[key][0]

    def _load(self, given: Any) -> Code:
        if not isinstance(given, str):
            name = name_of(given)
            name = f"{given.__module__}:{name}" if name in self._taken else name
            return replace(self._from_memory(name, given, self._is_beside), is_named=False)
        if given.startswith(("__main__:", "__main__.")):  # which cannot be imported again
            found = self._import(given)
            return replace(self._from_memory(given, found, self._is_beside), is_named=False)
        return self._from_files(given)

    def _from_files(self, name: str) -> Code:
        """Import ``module:name`` as its files are now."""
        # Until it is imported, only the name says what it reaches; then its bases say more.
        modules = {name.replace(".py:", ":").partition(":")[0]}
        is_retry = False
        while True:
            with neighbours(self._folder) as is_local:
                _refresh(reachable(modules), is_local)
                found = self._import(name)
                local = [module for module in sys.modules if is_local(module)]
                modules |= {base.__module__ for base in getattr(found, "__mro__", ())} | set(local)
                sources = reachable(modules)
                # Once is enough, and a module with a loader of its own would always look outdated.
                if is_retry or not _refresh(sources, is_local):
                    return self._pack(name, found, sources, local, is_local)
            is_retry = True

    def _import(self, name: str) -> Any:
        try:
            return resolve_name(name.replace(".py:", ":"))
        except Exception as error:  # importing runs the user's code
            raise ValueError(
                f'"{name}" cannot be imported ({type(error).__name__}: {error}). Write '
                f'"module:name", for an installed package or a file in {self._folder}.'
            ) from None

    def _pack(
        self,
        name: str,
        found: Any,
        sources: Sources,
        local: list[str],
        is_local: Callable[[str], bool],
    ) -> Code:
        local = [module for module in local if not freshness.is_compiled(module)]
        pickled, met_script = self._dumps(name, found, local)
        if met_script or not (inspect.isclass(found) or inspect.isfunction(found)):
            # Its files do not say all: an object may be set up from anything.
            code = self._from_memory(name, found, local.__contains__)
            return replace(code, parts=_parts(sources) | code.parts)
        sent = {"__main__", *(local if is_local(found.__module__) else ())}
        files = {module: value for module, value in sources.files.items() if module not in sent}
        optional = frozenset(filter(is_local, files))
        return Code(name, _parts(sources), pickled, replace(sources, files=files), optional)

    def _from_memory(self, name: str, thing: Any, is_sent: Callable[[str], bool]) -> Code:
        if hasattr(thing, "get_params") and not inspect.isclass(thing):
            try:
                thing = unfitted(thing)
            except Exception as error:
                raise _cannot_send(name, error) from None
        found = Fingerprint(thing, is_sent)
        sources = reachable(found.imported - {"__main__"})
        parts = _parts(sources) | {f"the definition of {name}": found.value}
        if found.doubt:
            parts[UNKNOWN] = f"{uuid.uuid4().hex} {found.doubt}"
        return Code(name, parts, self._dumps(name, thing, found.sent)[0], sources, frozenset())

    def _dumps(self, name: str, thing: Any, by_value: Collection[str]) -> tuple[bytes, bool]:
        try:
            return pickling.dumps(thing, by_value, self._tag)
        except Exception as error:
            raise _cannot_send(name, error) from None

    def _is_beside(self, name: str) -> bool:
        """Whether a loaded module lies beside the sweep or the script, or on no path at all."""
        top, file = name.partition(".")[0], getattr(sys.modules.get(name), "__file__", None)
        if top == "dasksub" or top in sys.stdlib_module_names or not str(file).endswith(".py"):
            return False
        if top in cloudpickle.list_registry_pickle_by_value():
            return True
        script = getattr(sys.modules["__main__"], "__file__", None)
        folders = [str(self._folder), *([str(Path(script).resolve().parent)] if script else [])]
        spec, near = locate(top), PathFinder.find_spec(top, folders)
        if spec is None or spec is getattr(sys.modules.get(top), "__spec__", None):
            return True  # `locate` found it only among the loaded modules
        if near is None or near.origin != (spec.origin and str(Path(spec.origin).resolve())):
            return False
        return not (spec.origin and release_of(top, Path(spec.origin)))


def _parts(sources: Sources) -> dict[str, str]:
    return sources.files | dict(one.split(" ", 1) for one in sources.libraries.values())


def _refresh(sources: Sources, is_local: Callable[[str], bool]) -> bool:
    installed = {name: value for name, value in sources.files.items() if not is_local(name)}
    installed.pop("__main__", None)
    try:
        return freshness.refresh(installed)
    except freshness.OtherCode as error:
        raise ValueError(str(error)) from None


def _cannot_send(name: str, error: Exception) -> ValueError:
    return ValueError(
        f'"{name}" cannot be sent to the workers ({error}). Create open files, locks and the like '
        "inside the method or function that uses them."
    )
