"""Published datasets by name, each fetched once into the user's cache."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from dasksub.data.catalogue.entry import CatalogueEntry
from dasksub.data.catalogue.image_sets import IMAGE_SETS
from dasksub.data.catalogue.uci import UCI_SETS
from dasksub.errors import InputError, suggest
from dasksub.locks import file_lock
from dasksub.paths import is_zarr_with, user_path

if TYPE_CHECKING:
    from dasksub.data.importing.job import ProgressCallback

ENTRIES = {entry.name: entry for entry in (*IMAGE_SETS, *UCI_SETS)}
NAMES = tuple(ENTRIES)
VARIATIONS = ("basic", "rot", "bg-rand", "bg-img", "bg-img-rot", "c")


def entry_for(name: str) -> CatalogueEntry:
    """The catalogue's entry of that name."""
    if name not in ENTRIES:
        raise InputError(f'The catalogue has no dataset "{name}". {suggest(name, NAMES)}')
    return ENTRIES[name]


def is_name(text: str, folder: Path = Path()) -> bool:
    """Whether ``text`` names a dataset of the catalogue, and none at that path from ``folder``."""
    return text in NAMES and not (folder / text / "zarr.json").exists()


def cache_folder() -> Path:
    """``DASKSUB_CACHE``, or the platform's usual place."""
    chosen = os.environ.get("DASKSUB_CACHE") or user_cache_path("dasksub")
    return user_path(chosen).absolute()


def cached(name: str) -> Path:
    """Where the dataset is once it has been fetched."""
    return cache_folder() / f"{entry_for(name).name}.zarr"


def lacks_metadata(name: str) -> bool:
    """Whether the cache holds a copy from before the entry had its metadata."""
    return bool(entry_for(name).metadata) and (
        is_zarr_with(cached(name), "classes") and not is_zarr_with(cached(name), "metadata")
    )


def fetch(
    name: str,
    folder: str | Path | None = None,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    progress: "ProgressCallback | None" = None,
) -> Path:
    """The dataset's path, importing it only if it is not in the cache yet.

    The original files come from ``folder`` if one is given, and are downloaded otherwise.
    With ``out``, the dataset is written there instead. A cached copy that lacks its metadata is
    imported again if that needs no download.
    """
    path, entry = cached(name), entry_for(name)
    # EMNIST's splits share one large file.
    downloads = cache_folder() / "downloads" / ("emnist" if entry.layout == "emnist" else name)
    if not out and (folder or any(downloads.glob("[!.]*"))) and lacks_metadata(name):
        overwrite = True
    if path.exists() and not (out or overwrite):
        return path
    from dasksub.data.catalogue.building import build

    originals = user_path(folder) if folder else None
    if out:
        build(entry, originals, downloads, out, overwrite, progress)
        return user_path(out)
    path.parent.mkdir(parents=True, exist_ok=True)
    with file_lock(path.with_name(f".{name}.lock")):  # two sweeps may want it at the same time
        if overwrite or not path.exists():
            build(entry, originals, downloads, path, overwrite, progress)
    return path
