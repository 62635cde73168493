"""The datasets that a sweep names."""

from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from dasksub.data import catalogue
from dasksub.data.dataset import Dataset, open_dataset, redact_url
from dasksub.errors import InputError, suggest
from dasksub.paths import shell_word, stored_path, user_path
from dasksub.store.manifest import DatasetInfo
from dasksub.sweep.file import Sweep


@dataclass(frozen=True)
class NamedDataset:
    name: str
    dataset: Dataset

    def describe(self, results: Path) -> DatasetInfo:
        dataset, location = self.dataset, self.dataset.location
        results = results.resolve()  # as readers do, who would else miss it beyond a link
        trained, _, tested = dataset.counts > 0
        return DatasetInfo(
            self.name,
            dataset.fingerprint,
            redact_url(location) if "://" in location else stored_path(location, results),
            dataset.classes.tolist(),
            list(dataset.sample_shape),
            dataset.recreation,
            dataset.credit,
            dataset.classes[tested & ~trained].tolist(),
        )


def open_sources(sweep: Sweep) -> list[NamedDataset]:
    sources: dict[str, NamedDataset] = {}
    for index, given in enumerate(sweep.datasets):
        try:
            source = _open(given, sweep.folder)
            source.dataset.require_labels()
            source = replace(source, name=sweep.dataset_labels[index] or source.name)
            if source.name in sources:
                raise InputError(
                    f'two datasets would be labelled "{source.name}". Rename one, or write '
                    '{name = "its path", label = "..."}.'
                )
        except InputError as error:
            raise InputError(f"{sweep.label}, datasets[{index}]: {error}") from None
        sources[source.name] = source
    return list(sources.values())


def _open(given: str, folder: Path) -> NamedDataset:
    if "://" in given:
        return NamedDataset(PurePosixPath(redact_url(given)).stem, open_dataset(given))
    path = folder / user_path(given)
    if path.is_file():
        out = shell_word(f"{path.stem}.zarr")
        command = f"dasksub data import {shell_word(given)} --out {out}"
        raise InputError(f"{given} is a file, and a sweep reads datasets. Make one with: {command}")
    if given == path.stem and not (path / "zarr.json").exists():
        if given not in catalogue.NAMES:
            raise InputError(
                f'"{given}" is neither a dataset in {folder} nor a name in the catalogue. '
                + suggest(given, [*catalogue.NAMES, *(z.name for z in folder.glob("*.zarr"))])
            )
        return NamedDataset(given, open_dataset(catalogue.fetch(given)))
    return NamedDataset(path.stem, open_dataset(path))
