"""What the datasets say about stored figures: whether they have changed, and how they split."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from dasksub.data.dataset import Unreachable, open_dataset
from dasksub.data.integrity import check_unchanged
from dasksub.errors import InputError
from dasksub.store.manifest import DatasetInfo, Entry, Manifest
from dasksub.sweep.split_checks import SplitCheck, check_splits, one_for_each_split, split_name


class ChangedDataWarning(UserWarning):
    """A dataset no longer holds the data that these results were computed on."""


def location_of(dataset: DatasetInfo, results: Path) -> str:
    """A dataset's URL or absolute path, given the results folder."""
    location = dataset.location
    return location if "://" in location else str((results / location).resolve())


class DataChecks:
    """The checks of a sweep's datasets, each made once for all selections from its results."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._folder, self._manifest = folder, manifest

    @cached_property
    def changes(self) -> dict[str, str]:
        """For each dataset that is there but not as it was, what became of it."""
        found, seen = {}, set()
        for info in self._manifest.datasets:
            location = location_of(info, self._folder)
            if location in seen:  # an earlier sweep's data, already listed as name@fingerprint
                continue
            seen.add(location)
            try:
                dataset = open_dataset(location)
                if dataset.fingerprint != info.fingerprint:
                    found[info.name] = f"{location} now holds other data. Run the sweep again."
                elif not dataset.is_emptied():
                    check_unchanged(dataset)
            except Unreachable:
                pass
            except InputError as error:
                found[info.name] = str(error)
        return found

    def split(self, entry: Entry) -> SplitCheck | None:
        """The check of an evaluation's split; None if none is stored and the dataset is away."""
        return self._splits.get(split_name(self._manifest, entry))

    @cached_property
    def _splits(self) -> dict[str, SplitCheck]:
        manifest, checks = self._manifest, dict(self._manifest.splits)
        every = one_for_each_split(manifest, manifest.entries)
        for number, info in enumerate(manifest.datasets):
            lacking = {n: e for n, e in every.items() if e.dataset == number and n not in checks}
            if lacking:
                with suppress(InputError):  # which `changes` tells
                    dataset = open_dataset(location_of(info, self._folder))
                    if dataset.fingerprint == info.fingerprint:
                        checks |= check_splits(dataset, manifest, lacking)
        return checks
