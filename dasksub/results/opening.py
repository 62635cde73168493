"""From what the user names, a results folder or a sweep file, to its records and its manifest."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from dasksub.data import catalogue
from dasksub.data.dataset import open_dataset
from dasksub.errors import InputError
from dasksub.paths import shell_word, stored_path, user_path
from dasksub.results.data_checks import location_of
from dasksub.results.frame import without_clashes
from dasksub.store.layout import MARKER
from dasksub.store.manifest import Config, DatasetInfo, Entry, Manifest
from dasksub.store.reader import StoreReader
from dasksub.sweep.origin import origin_of
from dasksub.tuning.choice import as_older, group_key, tests_only_best


def read_results(path: Path, every_sweep: bool) -> tuple[StoreReader, Manifest]:
    """A folder gives its latest sweep, and a sweep file its own."""
    if path.suffix.lower() != ".toml" or path.is_dir():
        store = StoreReader(path.resolve())
        return store, merged(store.manifests(latest_only=not every_sweep))
    file = _SweepFile(path)
    run = f"dasksub run {shell_word(path)}"
    if not (file.results / MARKER).exists():
        raise InputError(f"{path} has no results at {file.results} yet. Run: {run}")
    store = StoreReader(file.results)
    if every_sweep:
        return store, merged(store.manifests(latest_only=False))
    if manifest := file.own_manifest(store):
        return store, manifest
    raise InputError(
        f"{path} has not been run as it stands now. Run: {run}\nFor the sweep that ran last, "
        f"give the folder in its place: {shell_word(file.results)}"
    )


class _SweepFile:
    """Unlike `load_sweep`, this builds no stage, and so imports no solver and no user code."""

    def __init__(self, path: Path) -> None:
        from dasksub.sweep.reading import as_stored, dataset_paths, read_toml

        written = read_toml(path, "sweep file", if_absent="Check the path.")
        if not isinstance(written.get("results"), str):
            raise InputError(f"{path} names no `results` folder. Give a sweep file, or the folder.")
        self._folder = path.resolve().parent
        self.results = (self._folder / user_path(written["results"])).resolve()
        names = dataset_paths(written)
        self._text = _exactly(as_stored(written))
        self._origin = origin_of(written, self._folder, self.results)
        paths = {place: _dataset_path(name, self._folder) for place, name in enumerate(names)}
        self._paths = {place: path for place, path in paths.items() if path}
        self._fingerprints = {place: _fingerprint(path) for place, path in self._paths.items()}

    def own_manifest(self, store: StoreReader) -> Manifest | None:
        """The sweep of this text, data and code; or else the one that ran from this folder.

        Files in several folders may have the same text and share their results.
        """
        for latest_only in (True, False):
            stored = store.manifests(latest_only=latest_only)
            possible = [m for m in stored if _exactly(m.sweep) == self._text and self._may_be(m)]
            best = max(possible, key=self._likeness, default=None)  # of equals, the newest
            if best and all(self._likeness(best)):
                break
        if not best or not self._is_certain(best, possible):
            return None
        datasets = [
            replace(one, location=stored_path(self._paths[place], self.results))
            if place in self._paths
            else one
            for place, one in enumerate(best.datasets)
        ]
        return replace(best, datasets=datasets)

    def _likeness(self, manifest: Manifest) -> tuple[bool, bool]:
        return self._agrees(manifest), self._ran_here(manifest)

    def _agrees(self, manifest: Manifest) -> bool:
        """Whether the code beside this file, and the data that is there, are the sweep's."""
        return self._code(manifest) == self._origin.code and all(
            fingerprint in (None, manifest.datasets[place].fingerprint)
            for place, fingerprint in self._fingerprints.items()
        )

    def _ran_here(self, manifest: Manifest) -> bool:
        """Without an origin, only the places of its datasets tell."""
        if manifest.origin:
            return manifest.origin.folder == self._origin.folder
        return all(
            location_of(manifest.datasets[place], self.results) == str(path.resolve())
            for place, path in self._paths.items()
        )

    def _may_be(self, manifest: Manifest) -> bool:
        if self._ran_here(manifest):
            return True
        places = [manifest.datasets[place].location for place in self._paths]
        places = [manifest.origin.folder] if manifest.origin else places
        has_moved = not all((self.results / place).exists() for place in places)
        return self._agrees(manifest) and (has_moved or all(self._fingerprints.values()))

    def _is_certain(self, best: Manifest, possible: list[Manifest]) -> bool:
        """A guess among sweeps of different data or code could give another's figures."""
        if self._agrees(best) and all(self._fingerprints.values()):
            return True
        if self._ran_here(best) and (best.origin or self.results.is_relative_to(self._folder)):
            return True
        # Those that ran here on other data are this file's own past.
        data = {tuple(one.fingerprint for one in manifest.datasets) for manifest in possible}
        same_code = all(self._code(one) == self._code(best) for one in possible)
        return same_code and (self._ran_here(best) or len(data) == 1)

    def _code(self, manifest: Manifest) -> dict[str, Any]:
        if manifest.origin:
            return manifest.origin.code
        sources = {one.columns["method"]: one.columns.get("source") for one in manifest.configs}
        return {name: sources.get(name) for name in self._origin.code}


def _exactly(written: dict[str, Any]) -> str:
    """As text, since Python takes 1, 1.0 and true for equal."""
    return json.dumps(written, sort_keys=True, default=str)


def _dataset_path(name: str, folder: Path) -> Path | None:
    """None for a URL or a name in the catalogue, which mean the same from every folder."""
    return None if "://" in name or catalogue.is_name(name, folder) else folder / user_path(name)


def _fingerprint(path: Path) -> str | None:
    try:
        return open_dataset(path).fingerprint
    except InputError:
        return None


def merged(manifests: Sequence[Manifest]) -> Manifest:
    """Several sweeps as one manifest: the newest, then whatever each earlier one adds to it."""
    latest = manifests[0]
    whole = replace(
        latest,
        datasets=[*latest.datasets],
        configs=[*latest.configs],
        entries=[*latest.entries],
        splits={name: check for one in manifests[::-1] for name, check in one.splits.items()},
    )
    for age, earlier in enumerate(manifests[1:], 1):
        _add(whole, earlier, age)
    return whole


def _add(whole: Manifest, earlier: Manifest, age: int) -> None:
    """Add the evaluations of an earlier sweep that ``whole`` does not cover."""
    datasets = [_place(whole.datasets, dataset) for dataset in earlier.datasets]
    places = {config.identity: place for place, config in enumerate(whole.configs)}
    looks = {_appearance(config) for config in whole.configs}
    listed = {(entry.dataset, entry.config, entry.repeat) for entry in whole.entries}
    by_size = sorted(whole.entries, key=attrgetter("n_test"))
    most_tested = {_evaluation(entry): entry.n_test for entry in by_size}
    entries = [entry._replace(dataset=datasets[entry.dataset]) for entry in earlier.entries]
    adding = {
        _merge_unit(entry, earlier)
        for entry in entries
        if entry.n_test > most_tested.get(_evaluation(entry), -1)
    }
    for entry in entries:
        config = earlier.configs[entry.config]
        is_listed = (entry.dataset, places.get(config.identity), entry.repeat) in listed
        if is_listed or _merge_unit(entry, earlier) not in adding:
            continue
        if config.identity not in places:
            if _appearance(config) in looks:  # the same settings, under an earlier revision
                config = as_older(config, age)
            places[config.identity] = len(whole.configs)
            whole.configs.append(config)
        whole.entries.append(entry._replace(config=places[config.identity]))


def _place(known: list[DatasetInfo], dataset: DatasetInfo) -> int:
    """The dataset's position among the known ones, to which it is added if it is new.

    Renamed data is the same dataset, and other data under a known name is not.
    """
    same = [place for place, one in enumerate(known) if one.fingerprint == dataset.fingerprint]
    if same:
        return min(same, key=lambda place: known[place].name != dataset.name)
    if any(one.name == dataset.name for one in known):
        dataset = replace(dataset, name=f"{dataset.name}@{dataset.fingerprint[:8]}")
    known.append(dataset)
    return len(known) - 1


def _evaluation(entry: Entry) -> tuple[int, str, int]:
    return entry.dataset, entry.key, entry.repeat


def _merge_unit(entry: Entry, manifest: Manifest) -> Hashable:
    """What is kept or dropped together: a config, or all that a choice was made among."""
    config = manifest.configs[entry.config]
    if entry.n_validation or tests_only_best(config):
        return group_key(entry, config)
    return entry.dataset, config.identity, entry.repeat


def _appearance(config: Config) -> str:
    return repr((sorted(without_clashes(config).columns.items()), sorted(config.labels.items())))
