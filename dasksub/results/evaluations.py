"""A folder's evaluations at one moment, and selections from them."""

import copy
from collections.abc import Collection
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from dasksub.arrays import Array
from dasksub.errors import suggest
from dasksub.phrases import printable
from dasksub.results.data_checks import DataChecks
from dasksub.results.frame import build_frame, setting_columns, without_clashes
from dasksub.results.labels import ConfigLabels
from dasksub.results.look_alikes import LookAlikes
from dasksub.results.parameter_values import column
from dasksub.results.selection import NoMatch, matching
from dasksub.store.manifest import DatasetInfo, Manifest
from dasksub.store.reader import StoreReader
from dasksub.store.settings import NamedStage
from dasksub.tuning.choice import evaluation_states


class Evaluations:
    """A frame of evaluations, with their store. Every view is built from one.

    The frame's index is a position in ``states`` and in the manifest's entries.
    """

    def __init__(self, store: StoreReader, manifest: Manifest) -> None:
        # Both were read once, so a run that goes on changes nothing here.
        self.look_alikes = LookAlikes(list(map(without_clashes, manifest.configs)))
        manifest = replace(manifest, configs=self.look_alikes.configs)
        self.folder, self.store, self.manifest = store.folder, store, manifest
        self.checks = DataChecks(store.folder, manifest)
        self.states = evaluation_states(manifest, store)
        self.settings = setting_columns(manifest.configs)
        self.frame = build_frame(manifest, store, self.states, self.settings)
        self.datasets: dict[str, DatasetInfo] = {one.name: one for one in manifest.datasets}
        self.selection: dict[str, Any] = {}
        self._names = ConfigLabels(manifest.configs)

    @property
    def setting_names(self) -> list[str]:
        """The settings that these evaluations have, of all those in the sweep."""
        return [name for name in self.settings if name in self.frame]

    @property
    def method_parameters(self) -> set[str]:
        """The columns that are parameters of some method in the sweep."""
        return {name for config in self.manifest.configs for name in config.parameters}

    def __len__(self) -> int:
        return len(self.frame)

    def filter(self, /, **selection: Any) -> Self:
        """Select evaluations by the values of their columns, for any other view.

        Parameters
        ----------
        **selection
            Names of the frame's columns, each with a value or a collection of values, of which any
            will do. 1 matches 1.0, unless the sweep has both.

        Returns
        -------
        Results
            The evaluations that meet every condition.

        Raises
        ------
        InputError
            If a name or value does not occur. The message lists those that do.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> results.filter(method="nsc", corruption_fraction=[0.3]).to_frame()["rank"].tolist()
        [2.0, 8.0]
        """
        frame, so_far = self.frame, dict(self.selection)
        for name, wanted in selection.items():
            if name not in frame:
                raise NoMatch(f'The results have no "{printable(name)}". {suggest(name, frame)}')
            if is_list_like(wanted) and not isinstance(wanted, dict):
                wanted = wanted.tolist() if hasattr(wanted, "tolist") else list(wanted)
            found, so_far[name] = matching(frame[name], wanted, self.look_alikes, so_far)
            frame = frame[found]
        chosen = self.restricted(frame.index)
        chosen.selection = so_far
        return chosen

    def restricted(self, index: Any) -> Self:
        """The evaluations at these positions, without the columns that none of them has."""
        chosen, frame = copy.copy(self), self.frame.loc[index]
        optional = [name for name in frame if name in self.settings or name.startswith("fitted_")]
        chosen.frame = frame.drop(columns=[name for name in optional if frame[name].isna().all()])
        return chosen

    def coordinate(self, name: str, values: list[Any]) -> Array:
        """Some of a setting's values as an array, in which a look-alike's 1 never becomes 1.0."""
        return np.array(values, object) if name in self.look_alikes else column(values)

    def part_size(self, index: int, part: str) -> int:
        """How many samples of this part one evaluation scores."""
        entry = self.states[index].entry
        return entry.n_test if part == "test" else entry.n_validation

    def records(self, index: int, part: str = "test") -> Array:
        """One evaluation's finished samples, by dataset row."""
        return self.store.samples(self.states[index].entry.key, part, self.part_size(index, part))

    def classes(self, index: int) -> list[Any]:
        """The classes of one evaluation's dataset."""
        return self.manifest.datasets[self.states[index].entry.dataset].classes

    def holds(self, name: str) -> bool:
        """Whether some evaluation has a value in this column."""
        return name in self.frame and bool(self.frame[name].notna().any())

    def labels(self, rows: pd.DataFrame, without: Collection[str] = ()) -> pd.DataFrame:
        """For these rows of the frame, a label for the dataset and each stage."""
        labels = self._names.labels(without).loc[rows["config"]].set_axis(rows.index)
        return labels.assign(dataset=list(map(self.dataset_label, rows["dataset"].tolist())))

    def varying(self) -> dict[NamedStage, list[str]]:
        """For each stage, the parameters that vary among these evaluations."""
        return self._names.varying(self.frame["config"].unique())

    def dataset_label(self, name: str) -> str:
        """A dataset's name as tables and plots give it."""
        return f"{name} (re-created)" if self.datasets[name].recreation else name
