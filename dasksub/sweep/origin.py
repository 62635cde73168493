"""What tells apart two sweep files of the same text: their folder, and the code that lies in it."""

import os
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

from dasksub.paths import stored_path
from dasksub.store.manifest import Origin


def origin_of(written: dict[str, Any], folder: Path, results: Path) -> Origin:
    """Of a sweep in ``folder``. This runs none of the user's code."""
    names = _import_paths([written.get(key) for key in ("methods", "features", "corruptions")])
    hashes = {name: _code_hash(name, folder) for name in names}
    place = stored_path(folder.resolve(), results.resolve())
    return Origin(place, {name: code for name, code in hashes.items() if code})


def _import_paths(blocks: Any) -> list[str]:
    if isinstance(blocks, list):
        return [name for block in blocks for name in _import_paths(block)]
    if not isinstance(blocks, dict):
        return []
    names = given if isinstance(given := blocks.get("name"), list) else [given]
    own = [name for name in map(str, names) if ":" in name or "." in name]
    return own + _import_paths(blocks.get("steps"))


def _code_hash(name: str, folder: Path) -> str | None:
    """Of the class's module and the neighbours that it imports; None if it lies elsewhere.

    A manifest without an origin has the same hash in its ``source`` column.
    """
    from dasksub.stages.base import digest

    module = name.replace(".py:", ":").partition(":")[0] if ":" in name else name.rpartition(".")[0]
    top = module.partition(".")[0]
    if not top.isidentifier() or not ((folder / top).is_dir() or (folder / f"{top}.py").exists()):
        return None
    finder = ModuleFinder([str(folder)])
    try:
        finder.import_hook(module)
        files = [Path(file) for one in finder.modules.values() if (file := vars(one)["__file__"])]
    except Exception:  # ModuleFinder has no error of its own for code that it cannot follow
        files = [*folder.glob("*.py"), *folder.glob("*/*.py")]
    readable = [file for file in files if file.is_file() and os.access(file, os.R_OK)]
    texts = [file.read_bytes().replace(b"\r\n", b"\n") for file in readable]
    return digest(sorted(digest(text.hex()) for text in texts))[:8]
