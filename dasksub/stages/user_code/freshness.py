"""Making sure that the modules in this process are the very code that a key names."""

import importlib
import os
import sys
import threading
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any, ClassVar

import psutil

from dasksub.stages.user_code.imports import Sources, locate, read, source_hash
from dasksub.stages.user_code.releases import changed_at, release_of

# Python lets two threads see each other's half-imported modules, rather than deadlock.
IMPORTING = threading.RLock()
_RELEASES: dict[str, str] = {}  # of each library, when it was last checked


class OtherCode(RuntimeError):
    """This process has, or would run, other code than the run was planned with."""


class RecordingLoader(SourceFileLoader):
    """Compiles the file as it is now, and keeps the hashes that held at that moment."""

    hashes: Mapping[str, str] = {}  # its own, and those of the modules that it may import

    def get_code(self, fullname: str) -> CodeType:
        # Cached bytecode misses an edit of the same length within the same second.
        content = self.get_data(self.path)
        self.hashes = _Finder.hashes | {fullname: source_hash(content)}
        return self.source_to_code(content, self.path)


class _Finder:
    """Records every later import of a keyed module, whether a fit or the user makes it."""

    hashes: ClassVar[dict[str, str]] = {}
    _compiled: ClassVar[dict[str, str]] = {}  # a process loads each of these only once

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in cls.hashes:
            return None
        later = sys.meta_path[sys.meta_path.index(cls) + 1 :]  # type: ignore[arg-type]
        spec: Any = next(filter(None, (one.find_spec(name, path, target) for one in later)), None)
        loader: Any = spec and spec.loader
        if isinstance(loader, SourceFileLoader):
            spec.loader = RecordingLoader(name, spec.origin)
        elif isinstance(loader, ExtensionFileLoader):
            first = cls._compiled.setdefault(spec.origin, source_hash(read(spec)))
            loader.hashes = {name: first}  # type: ignore[attr-defined]
        return spec


def refresh(files: Mapping[str, str]) -> bool:
    """Forget these modules if any was imported from other source. Returns whether that was so.

    All go together, since one that has not changed may hold functions of one that has.
    """
    _Finder.hashes = _Finder.hashes | dict(files)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)  # type: ignore[arg-type]
    loaded = [name for name in files if name in sys.modules]
    edited = any_newer_than_process(files)
    _drop_outdated_kernels(files)
    stale = [name for name in loaded if _is_stale(name, files, edited)]
    for name in stale:
        if is_compiled(name) and _is_stale(name, files, any_newer_than_process([name])):
            raise OtherCode(f"{name} was built again after it was imported. Restart Python.")
    if stale:
        for name in loaded:
            if not is_compiled(name):
                _forget(name)
        if loky := sys.modules.get("joblib.externals.loky"):  # whose processes have them too
            loky.get_reusable_executor(reuse=True).shutdown(wait=False)
    return bool(stale)


def prepare(sources: Sources) -> None:
    """Before the class is imported: check the libraries, and forget outdated modules."""
    importlib.invalidate_caches()
    for name, release in sources.libraries.items():
        _verify_library(name, release)
    refresh(sources.files)


def verify(files: Mapping[str, str], optional: Collection[str]) -> None:
    """Raise unless imports here give this code. The ``optional`` modules may be absent."""
    for name, expected in files.items():
        if not ((spec := locate(name)) and spec.has_location):
            if name not in optional:
                raise OtherCode(f"it has no module {name}. Install that on the workers too.")
        elif source_hash(read(spec)) != expected:
            raise OtherCode(_other_source(str(spec.origin)))


def confirm(sources: Sources) -> None:
    """Raise if source that is not in the key has been imported since `verify`, as a fit may do."""
    for name in sources.absent & sys.modules.keys():
        if (spec := _spec(name)) and spec.has_location and not _release(name, str(spec.origin)):
            raise OtherCode(
                f"it imports {spec.origin}, which the client cannot find, and so cannot check for "
                "edits. Put that folder on PYTHONPATH, or add it to sys.path outside any function."
            )
    for name, expected in sources.files.items():
        if (_hashes(name) or {}).get(name, expected) != expected:
            raise OtherCode(_other_source(name))


def any_newer_than_process(modules: Collection[str]) -> bool:
    """Whether an import that we did not record may have read an earlier version of a file."""
    specs = [locate(name) for name in modules] + [_spec(name) for name in modules]
    started = _started(psutil.Process())
    return any(changed_at(Path(spec.origin)) > started for spec in specs if spec and spec.origin)


def _drop_outdated_kernels(modules: Collection[str]) -> None:
    """Delete numba's cache where an edit is newer. numba overlooks edits to what a kernel calls."""
    files = [Path(spec.origin) for spec in map(locate, modules) if spec and spec.origin]
    edited, elsewhere = max(map(changed_at, files), default=0), os.environ.get("NUMBA_CACHE_DIR")
    for file in files:
        cached = list((file.parent / "__pycache__").glob(f"{file.stem}.*.nb[ic]"))
        if elsewhere:
            cached += Path(elsewhere).glob(f"{file.parent.name}_*/{file.stem}.*.nb[ic]")
        if any(changed_at(one) < edited for one in cached):
            for one in cached:
                with suppress(OSError):  # another worker's doing, or another user's file
                    one.unlink()


@cache
def _release(name: str, file: str) -> str | None:
    return release_of(name, Path(file))


def _verify_library(name: str, release: str) -> None:
    spec = locate(name)
    found = spec and spec.origin and release_of(name, Path(spec.origin))
    if found != release:
        has = found or ("an edited or unreleased copy" if spec else "none")
        raise OtherCode(f"the client has {release}, and it has {has}. Install the same on both.")
    if name in sys.modules and name != "dasksub":
        version = getattr(sys.modules[name], "__version__", None)
        is_known = name in _RELEASES or release.endswith(f" {version}")
        is_upgraded = _RELEASES.get(name, release) != release or _hashes(name)
        if is_upgraded or (not is_known and any_newer_than_process([name])):
            raise OtherCode(f"it imported {name} before {release} was installed. Restart it.")
    _RELEASES[name] = release


def _is_stale(name: str, files: Mapping[str, str], edited: bool) -> bool:
    if (hashes := _hashes(name)) is not None:
        return any(hashes.get(other, expected) != expected for other, expected in files.items())
    return edited or getattr(_spec(name), "origin", None) != getattr(locate(name), "origin", None)


def _forget(name: str) -> None:
    """Drop a module, also from its package, where ``from package import module`` finds it."""
    module, (package, _, last) = sys.modules.pop(name), name.rpartition(".")
    if getattr(sys.modules.get(package), "__dict__", {}).get(last) is module:
        delattr(sys.modules[package], last)


def _spec(name: str) -> ModuleSpec | None:
    return getattr(sys.modules.get(name), "__spec__", None)


def _hashes(name: str) -> Mapping[str, str] | None:
    return getattr(getattr(_spec(name), "loader", None), "hashes", None)


def is_compiled(name: str) -> bool:
    return isinstance(getattr(_spec(name), "loader", None), ExtensionFileLoader)


def _other_source(module: str) -> str:
    return (
        f"{module} is not as the client read it. If you edited it during the run, run again; "
        "otherwise give the workers the client's copy."
    )


@cache
def _started(process: psutil.Process) -> float:
    if sys.platform != "linux":
        return process.create_time()
    # Linux counts in ticks of 10 ms, from a boot that psutil knows only to the second.
    since_boot = process.create_time() - psutil.boot_time() + 0.01
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + since_boot
