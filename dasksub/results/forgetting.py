"""Removing evaluations from a results folder, so that the next run computes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from dasksub.errors import InputError
from dasksub.paths import user_path
from dasksub.results.evaluations import Evaluations
from dasksub.results.opening import read_results
from dasksub.results.titles import evaluation_titles
from dasksub.store.layout import being_forgotten
from dasksub.store.manifest import Manifest
from dasksub.store.writer import writing


def forget(folder: str | PathLike[str], /, **selection: Any) -> pd.DataFrame:
    """Remove the stored samples of some evaluations, so that the next run computes them again.

    It does not ask. If it is killed, either all of them are gone or none, and nothing else is.

    Parameters
    ----------
    folder : str or path
        A results folder, to select among all its sweeps; or a sweep file, among its own.
    **selection
        As for `Results.filter`. At least one condition is needed.

    Returns
    -------
    pandas.DataFrame
        The rows of `Results.to_frame` that lost their samples, as they were. They include any
        evaluation that shares its samples with a selected one, as repeats do if nothing is random.

    Examples
    --------
    >>> import dasksub
    >>> len(dasksub.forget("results/digits", method="knn"))
    2
    >>> dasksub.open_results("results/digits").filter(method="knn").to_frame()["status"].tolist()
    ['partial', 'partial']
    """
    chosen = Forgetting.of(user_path(folder), selection)
    chosen.carry_out()
    return chosen.rows.reset_index(drop=True)


@dataclass(frozen=True)
class Forgetting:
    """What a selection would remove. Finding that changes nothing."""

    everything: Evaluations
    keys: set[str]
    rows: pd.DataFrame

    @classmethod
    def of(cls, path: Path, selection: dict[str, Any]) -> "Forgetting":
        if not selection:
            raise InputError(
                "Say what to forget, as in method=src. To start afresh, delete the results folder."
            )
        everything = Evaluations(*read_results(path, every_sweep=True))
        among = everything if path.is_dir() else Evaluations(*read_results(path, every_sweep=False))
        store, selected = everything.store, among.filter(**selection)
        if selected.is_divided:
            raise InputError(
                "Evaluations are forgotten whole, so select them by their settings, and not by "
                "their samples' metadata or class."
            )

        # Under another version of scikit-learn the same evaluation has another key, which a run
        # would fall back on.
        listed = list(_evaluations(among.manifest))
        chosen = dict(listed[place] for place in selected.frame.index)
        sweeps = store.manifests(latest_only=False)
        keys = {key for one in sweeps for same, key in _evaluations(one) if same in chosen}
        keys = {key for key in keys if store.holds(key) or key in store.failures}
        rows = everything.frame.index[everything.frame["key"].isin(keys)]
        return cls(everything, keys, everything.restricted(rows).frame)

    @property
    def titles(self) -> list[str]:
        return evaluation_titles(self.everything, self.everything.frame.loc[self.rows.index])

    @property
    def n_samples(self) -> int:
        """Validation and test samples, summed over evaluations."""
        parts = (part for key in self.keys for part in self.everything.store.parts(key).values())
        return sum(record.counts.done for records in parts for record in records)

    def carry_out(self) -> None:
        """Remove them, and free the space that a killed forget has left."""
        if self.keys or being_forgotten(self.everything.folder):
            with writing(self.everything.folder) as writer:
                writer.forget(self.keys)


def _evaluations(manifest: Manifest) -> Iterator[tuple[tuple[str, str, int], str]]:
    """For each entry, what it evaluates, and its key."""
    for entry in manifest.entries:
        dataset, config = manifest.datasets[entry.dataset], manifest.configs[entry.config]
        yield (dataset.fingerprint, config.identity, entry.repeat), entry.key
