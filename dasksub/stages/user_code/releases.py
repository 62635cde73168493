"""Telling a released library, whose version names its code, from code that may change any time."""

import base64
import csv
import hashlib
import json
import site
import zlib
from functools import cache
from importlib.metadata import Distribution, distributions
from pathlib import Path

from dasksub.stages.base import digest

CODE_SUFFIXES = (".py", ".so", ".pyd")


def release_of(module: str, file: Path) -> str | None:
    """The library and version that ``file`` belongs to; None if these do not vouch for it."""
    if module == "dasksub":
        return f"dasksub {_estimators_digest()}"
    root = file.parents[module.count(".") + file.name.startswith("__init__.")]
    for library in distributions(path=[str(root)]):
        if _holds(library, root, file, module):
            is_conda = (library.read_text("INSTALLER") or "").strip() == "conda"  # which patches
            if is_conda or not (_is_from_source(library) or _is_edited(library, root)):
                return f"{library.name} {library.version}"
    return None


def changed_at(file: Path) -> float:
    """When the file was last written or replaced, also by a copy that keeps its date."""
    try:
        status = file.stat()
    except OSError:  # in an archive, or left out by the installer
        return 0.0
    return max(status.st_mtime, status.st_ctime)


def _holds(library: Distribution, root: Path, file: Path, module: str) -> bool:
    if record := library.read_text("RECORD"):
        return f"\n{file.relative_to(root).as_posix()}," in f"\n{record}"
    # System packages list no files. Nor does the egg-info in a checkout, which lies elsewhere.
    names = (library.read_text("top_level.txt") or "").split()
    return module in names and str(root) in site.getsitepackages()


def _is_from_source(library: Distribution) -> bool:
    """Installed from a folder, a local file or a repository (PEP 610), not from an index."""
    origin = json.loads(library.read_text("direct_url.json") or "{}")
    return "vcs_info" in origin or origin.get("url", "").startswith("file:")


def _is_edited(library: Distribution, root: Path) -> bool:
    """Whether code differs from its hash in RECORD. Only files newer than that list are read."""
    rows = [row for row in csv.reader((library.read_text("RECORD") or "").splitlines()) if row]
    lists = [name for name, *_ in rows if name.endswith(".dist-info/RECORD")]
    installed = changed_at(root / lists[0]) if lists else 0.0
    return any(
        not _has_hash(root / name, recorded)
        for name, recorded, *_ in rows
        if name.endswith(CODE_SUFFIXES) and ".." not in name and changed_at(root / name) > installed
    )


def _has_hash(file: Path, recorded: str) -> bool:
    algorithm, _, expected = recorded.partition("=")
    found = hashlib.new(algorithm or "sha256", file.read_bytes()).digest()
    return base64.urlsafe_b64encode(found).rstrip(b"=").decode() == expected


@cache
def _estimators_digest() -> str:
    """A hash of our estimators and solvers, since two checkouts share a version number."""
    package = Path(__file__).parents[2]
    files = [file for part in ("estimators", "solvers") for file in (package / part).rglob("*.py")]
    return digest(sorted(zlib.crc32(file.read_text("utf-8").encode()) for file in files))[:8]
