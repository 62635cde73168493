"""A user's class, loaded so that it reaches the workers and is keyed by the code that it runs."""

import inspect
import socket
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import cloudpickle

from dasksub.stages.base import constructor_defaults, digest
from dasksub.stages.user_code import freshness, pickling
from dasksub.stages.user_code.imports import Sources, reachable, source_hash
from dasksub.stages.user_code.neighbours import neighbours

_verified: set[str] = set()  # the loads that this process has checked


@dataclass(frozen=True)
class Code:
    name: str  # as the sweep gives it
    parts: dict[str, str]  # the hash of each module that it reaches, and each library's version
    pickled: bytes  # by value if its module lies beside the sweep, else by reference
    imported: Sources  # those of the parts that a worker imports for itself
    optional: frozenset[str]  # neighbours that were not sent, and which a worker may lack
    load: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def path(self) -> str:
        """The name in one spelling. Two classes may share their source and their own name."""
        return self.name.replace(".py:", ":").replace(":", ".")

    @property
    def source(self) -> str:
        return digest(self.parts)

    @property
    def factory(self) -> Any:
        return _unpickled(self.pickled, self.load)

    @property
    def defaults(self) -> dict[str, Any]:
        return constructor_defaults(self.factory)

    @property
    def takes_any_keyword(self) -> bool:
        parameters = inspect.signature(self.factory).parameters.values()
        return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)

    @contextmanager
    def verified(self) -> Iterator[None]:
        """Raise unless this very code runs inside. An edit after its import changes nothing."""
        try:
            with freshness.IMPORTING:
                if self.load not in _verified:
                    freshness.prepare(self.imported)
                    _unpickled(self.pickled, self.load)  # which imports it, and may extend sys.path
                    freshness.verify(self.imported.files, self.optional)
                    _verified.add(self.load)
            try:
                yield
            finally:  # other code may also be why it failed
                freshness.confirm(self.imported)
        except freshness.OtherCode as error:
            place = f"A worker on {socket.gethostname()} cannot run {self.name}"
            raise freshness.OtherCode(f"{place}: {error}") from None


@lru_cache(maxsize=32)
def _unpickled(pickled: bytes, load: str) -> Any:
    return cloudpickle.loads(pickled)


def load_class(name: str, folder: Path) -> Code:
    """Import ``module:Class`` as its files are now, looking in ``folder`` first."""
    with freshness.IMPORTING:
        # Until it is imported, only the name says what it reaches; then its bases say more.
        modules = {name.replace(".py:", ":").partition(":")[0]}
        is_retry = False
        while True:
            with neighbours(folder) as is_local:
                _refresh(reachable(modules), is_local)
                found = _import(name, folder)
                local = [module for module in sys.modules if is_local(module)]
                modules |= {base.__module__ for base in found.__mro__} | set(local)
                sources = reachable(modules)
                # Once is enough, and a module with a loader of its own would always look outdated.
                if is_retry or not _refresh(sources, is_local):
                    return _pack(name, found, sources, local, is_local)
            is_retry = True


def _refresh(sources: Sources, is_local: Callable[[str], bool]) -> bool:
    installed = {name: value for name, value in sources.files.items() if not is_local(name)}
    installed.pop("__main__", None)
    try:
        return freshness.refresh(installed)
    except freshness.OtherCode as error:
        raise ValueError(str(error)) from None


def _import(name: str, folder: Path) -> type:
    try:
        found = resolve_name(name.replace(".py:", ":"))
    except Exception as error:  # importing runs the user's code
        raise ValueError(
            f'"{name}" cannot be imported ({type(error).__name__}: {error}). Name a class as '
            f'"module:Class", in an installed package or a file in {folder}.'
        ) from None
    if not (inspect.isclass(found) and hasattr(found, "fit") and hasattr(found, "predict")):
        raise ValueError(f'"{name}" is not a class with fit and predict methods.')
    homes = [sys.modules.get(base.__module__) for base in found.__mro__]
    if sys.modules["__main__"] in homes and not hasattr(sys.modules["__main__"], "__file__"):
        raise ValueError(
            f'"{name}" has no source file, so an edit to it could not be noticed. '
            "Put the class in a file beside the sweep."
        )
    return found


def _pack(
    name: str, found: type, sources: Sources, local: list[str], is_local: Callable[[str], bool]
) -> Code:
    local = [module for module in local if not freshness.is_compiled(module)]
    try:
        pickled, from_script = pickling.dumps(found, local)
    except Exception as error:
        raise _cannot_send(name, error) from None
    parts = sources.files | dict(one.split(" ", 1) for one in sources.libraries.values())
    if "__main__" in sources.files and freshness.any_newer_than_process(sources.files):
        # A running script cannot be imported again, so its file no longer says what runs.
        parts["__main__"] = source_hash(pickled)
    if from_script:
        parts["the script's values"] = pickling.values_hash(from_script)
    sent = {"__main__", *(local if is_local(found.__module__) else ())}
    files = {module: value for module, value in sources.files.items() if module not in sent}
    optional = frozenset(filter(is_local, files))
    return Code(name, parts, pickled, replace(sources, files=files), optional)


def _cannot_send(name: str, error: Exception) -> ValueError:
    return ValueError(
        f'"{name}" cannot be sent to the workers ({error}). Create open files, locks and the like '
        "inside fit, not at the top of the module."
    )
