"""Joining the results folders of several people or machines."""

import json
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from dasksub.data.dataset import open_dataset
from dasksub.errors import InputError
from dasksub.paths import stored_path, user_path
from dasksub.results.data_checks import location_of
from dasksub.results.evaluations import Evaluations
from dasksub.results.opening import read_results
from dasksub.results.titles import evaluation_titles
from dasksub.store import layout
from dasksub.store.copying import copy_samples
from dasksub.store.manifest import DatasetInfo, Manifest
from dasksub.store.reader import StoreReader
from dasksub.store.writer import StoreWriter, writing

PathLikeOrText = str | PathLike[str]


@dataclass(frozen=True)
class MergeReport:
    """What `merge` did. Samples are summed over evaluations, validation rows included.

    Attributes
    ----------
    folder : pathlib.Path
        The joined results.
    copied : int
        The samples that were added to it.
    overlap : int
        The samples that it held already, with the same predictions.
    conflicts : list of str
        A line for each evaluation that a source answers otherwise than the folder.

    Examples
    --------
    >>> import dasksub
    >>> report = dasksub.merge(["results/digits"], "all")
    >>> report.overlap, report.conflicts
    (0, [])
    """

    folder: Path
    copied: int
    overlap: int
    conflicts: list[str]


def merge(sources: Iterable[PathLikeOrText], out: PathLikeOrText) -> MergeReport:
    """Join results folders into one. Nothing is computed again, and the sources are only read.

    The folder then shows the latest sweep of each source together. Overlap is kept once. Where
    two differ under one key, the first one's evaluation is kept, and nothing of the other's.
    If a merge is killed, call it again.

    Parameters
    ----------
    sources : iterable of str or path
        Results folders, or sweep files that have been run.
    out : str or path
        A new folder, or a results folder to add to. Its own results count as the first.

    Returns
    -------
    MergeReport

    Warns
    -----
    UserWarning
        Naming each conflict.

    Examples
    --------
    >>> import shutil, dasksub
    >>> _ = shutil.copytree("results/digits", "results/colleague")
    >>> report = dasksub.merge(["results/digits", "results/colleague"], "results/all")
    >>> report.copied == report.overlap, len(dasksub.open_results("results/all"))
    (True, 6)
    """
    report = merge_folders(sources, out)
    for conflict in report.conflicts:
        warnings.warn(conflict, stacklevel=2)
    return report


def merge_folders(sources: Iterable[PathLikeOrText], out: PathLikeOrText) -> MergeReport:
    """As `merge`, without the warnings."""
    folder = user_path(out).resolve()
    given = [sources] if isinstance(sources, str | PathLike) else sources
    opened = [_open(user_path(source), folder) for source in given]
    if not opened:
        raise InputError("There is nothing to merge. Name one or more results folders.")
    stores = [store for store, _ in opened]
    with writing(folder) as writer:
        before = StoreReader(folder)
        _declare(writer, opened)
        copies = [copy_samples(store, writer) for store in stores]
        _copy_failures([before, *stores], writer)
    conflicts = [
        (key, f"{how} in {store.folder}")
        for store, copied in zip(stores, copies, strict=True)
        for key, how in copied.conflicts.items()
    ]
    new, overlap = sum(one.new for one in copies), sum(one.overlap for one in copies)
    return MergeReport(folder, new, overlap, _named(conflicts, folder))


def _open(path: Path, out: Path) -> tuple[StoreReader, list[Manifest]]:
    """A source, and the sweeps that it shows."""
    store, shown = read_results(path, every_sweep=False)
    if out.is_relative_to(store.folder):
        raise InputError(
            f"{out} is in the source {path}, which a merge leaves untouched. Choose another "
            "folder; or, to add the others to this one, leave it out of the sources."
        )
    return store, store.manifests(latest_only=True) if path.is_dir() else [shown]


def _declare(writer: StoreWriter, opened: list[tuple[StoreReader, list[Manifest]]]) -> None:
    """List the sources' sweeps first, so that an unfinished merge shows what it lacks."""
    shown = [(store, one) for store, latest in opened for one in latest]
    every = [(store, one) for store, _ in opened for one in store.manifests(latest_only=False)]
    found = _find_datasets(every)
    for store, manifest in every:
        _copy_metadata(manifest, store, writer)
    latest, earlier = (
        _by_text(_moved(one, store.folder, writer.folder, found) for store, one in group)
        for group in (shown, every)
    )
    if layout.numbered(writer.folder / layout.SWEEPS, ".json"):
        # Those that a source has since replaced give way to its latest.
        own = _by_text(writer.store.manifests(latest_only=True))
        latest |= {text: manifest for text, manifest in own.items() if text not in earlier}
    writer.declare_merge(
        list(latest.values()), [one for text, one in earlier.items() if text not in latest]
    )


def _by_text(manifests: Iterable[Manifest]) -> dict[str, Manifest]:
    return {json.dumps(manifest.to_json()): manifest for manifest in manifests}


def _content(dataset: DatasetInfo) -> tuple[str, str | None]:
    return dataset.fingerprint, dataset.metadata


def _find_datasets(sweeps: list[tuple[StoreReader, Manifest]]) -> dict[object, str]:
    """Where each dataset lies on this machine. A colleague's path seldom leads anywhere here."""
    places = {(_content(one), location_of(one, s.folder)) for s, m in sweeps for one in m.datasets}
    found: dict[object, str] = {}
    for content, location in sorted(places, key=lambda place: place[1]):
        with suppress(InputError):
            if "://" not in location and open_dataset(location).fingerprint == content[0]:
                found.setdefault(content, location)
    return found


def _moved(manifest: Manifest, old: Path, new: Path, found: dict[object, str]) -> Manifest:
    """The manifest with its paths relative to another results folder."""

    def moved(dataset: DatasetInfo) -> DatasetInfo:
        location = location_of(dataset, old)
        if "://" in location:
            return dataset
        if not Path(location).exists():
            location = found.get(_content(dataset), location)
        return replace(dataset, location=stored_path(location, new))

    origin = manifest.origin
    if origin:
        origin = origin._replace(folder=stored_path((old / origin.folder).resolve(), new))
    return replace(manifest, datasets=list(map(moved, manifest.datasets)), origin=origin)


def _copy_metadata(manifest: Manifest, source: StoreReader, writer: StoreWriter) -> None:
    for name in filter(None, (dataset.metadata for dataset in manifest.datasets)):
        file = layout.metadata_file(source.folder, name)
        if file.exists() and not layout.metadata_file(writer.folder, name).exists():
            writer.keep_metadata(name, file.read_bytes())


def _copy_failures(stores: Sequence[StoreReader], writer: StoreWriter) -> None:
    """A failure stands unless one of the stores computed that evaluation without one."""
    failures = {key: failure for store in stores for key, failure in store.failures.items()}
    standing = StoreReader(writer.folder).failures if failures else {}
    for key, failure in failures.items():
        is_mended = any(store.holds(key) and key not in store.failures for store in stores)
        if not is_mended and key not in standing:
            writer.fail(key, failure)


def _named(conflicts: list[tuple[str, str]], folder: Path) -> list[str]:
    if not conflicts:
        return []
    results = Evaluations(*read_results(folder, every_sweep=True))
    rows = results.frame[results.frame["key"].isin(dict(conflicts))]
    titles = dict(zip(rows["key"], evaluation_titles(results, rows), strict=True))
    return [f"{titles.get(key, 'An evaluation')} (key={key}): {how}." for key, how in conflicts]
