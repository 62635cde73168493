"""A folder's evaluations at one moment, and selections from them."""

import copy
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from dasksub.arrays import Array, BoolArray, IntArray
from dasksub.errors import suggest
from dasksub.phrases import printable
from dasksub.results.data_checks import DataChecks
from dasksub.results.frame import build_frame, setting_columns, without_clashes
from dasksub.results.labels import ConfigLabels, label_column, with_labels
from dasksub.results.look_alikes import LookAlikes
from dasksub.results.metadata import Grouping, Metadata
from dasksub.results.parameter_values import column, text
from dasksub.results.selection import NoMatch, described, matching
from dasksub.store.blocks import without_impostors
from dasksub.store.manifest import DatasetInfo, Manifest
from dasksub.store.reader import StoreReader
from dasksub.store.settings import STAGES, NamedStage
from dasksub.tuning.choice import evaluation_states

_OUTCOME = ("label", "prediction", "converged", "impostor", "reconstruction_error")
_KEPT_BYTES = 2**27  # of outcomes, which a table, its tests and its plots all read


class Evaluations:
    """A frame of evaluations, with their store. Every view is built from one.

    The frame's index is a position in ``states`` and in the manifest's entries.
    """

    def __init__(self, store: StoreReader, manifest: Manifest) -> None:
        # Both were read once, so a run that goes on changes nothing here.
        self.look_alikes = LookAlikes(with_labels(list(map(without_clashes, manifest.configs))))
        manifest = replace(manifest, configs=self.look_alikes.configs)
        self.folder, self.store, self.manifest = store.folder, store, manifest
        self.checks = DataChecks(store.folder, manifest)
        self.states = evaluation_states(manifest, store)
        self.settings = setting_columns(manifest.configs)
        self.frame = build_frame(manifest, store, self.states, self.settings)
        self.datasets: dict[str, DatasetInfo] = {one.name: one for one in manifest.datasets}
        self.selection: dict[str, Any] = {}
        self.metadata = Metadata(store, manifest.datasets, {*self.settings, *self.frame})
        self.groupings: tuple[Grouping, ...] | None = None  # None until the user says
        self._subset: list[tuple[Grouping, BoolArray]] = []  # the groups that are selected
        self._names = ConfigLabels(manifest.configs)
        self._outcomes = _Outcomes()

    @property
    def breakdown(self) -> list[str]:
        """The metadata columns by which the views divide the test samples."""
        return [one.name for one in self.groupings or ()]

    @property
    def is_divided(self) -> bool:
        """Whether figures are of parts of the test samples, and so not those in the frame."""
        return bool(self.groupings or self._subset)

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
            will do. 1 matches 1.0, unless the sweep has both. A stage goes by its name or its
            label. A column of the samples' metadata, such as ``test_set``, selects test samples.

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
        frame, so_far, subset = self.frame, dict(self.selection), list(self._subset)
        for name, wanted in selection.items():
            if is_list_like(wanted) and not isinstance(wanted, dict):
                wanted = wanted.tolist() if hasattr(wanted, "tolist") else list(wanted)
            if name == "label":  # a stage's, if any has it, and otherwise a class
                name = next((s for s in STAGES if _is_label(frame, s, wanted)), name)
            if name in frame:
                also = frame.get(label_column(name)) if name in STAGES else None
                found, so_far[name] = matching(frame[name], wanted, self.look_alikes, so_far, also)
            elif name in self.metadata:
                grouping = self.metadata.exact(name)
                values = pd.Series(grouping.values, name=name, dtype=object)
                groups, _ = matching(values, wanted, self.look_alikes, {})
                subset.append((grouping, groups))
                having = [own for own, codes in grouping.codes.items() if groups[codes].any()]
                found, so_far[name] = frame["dataset"].isin(having).to_numpy(), wanted
                if not found.any():
                    raise NoMatch(f"No sample has {described(so_far)}.")
            else:
                known = [*frame, *self.metadata.names.values()]
                raise NoMatch(f'The results have no "{printable(name)}". {suggest(name, known)}')
            frame = frame[found]
        chosen = self.restricted(frame.index)
        chosen.selection, chosen._subset = so_far, subset
        return chosen

    def by(self, columns: str | Sequence[str] | None) -> Self:
        """Break every view down by the test samples' metadata.

        Each evaluation keeps its one fit, and a tuned method its one choice.

        Parameters
        ----------
        columns : str, sequence of str or None
            Columns of the metadata, or "label" for the class. ``"angle:12,25"`` cuts a number into
            ranges at those edges. Tables and plots take "test_set" unasked; ``[]`` pools the test
            sets. None changes nothing.

        Returns
        -------
        Results
            The same evaluations. Their frames, tables, comparisons and plots have a figure for
            each value, and their xarray datasets a dimension for each column.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> dict(results.by("label").summary["accuracy"].sizes)
        {'dataset': 1, 'config': 6, 'repeat': 1, 'label': 10}
        """
        chosen = copy.copy(self)
        if columns is not None:
            chosen.groupings = self.metadata.groupings(columns)
        return chosen

    def undivided(self) -> Self:
        """The same evaluations, each on all of its test samples."""
        whole = copy.copy(self)
        whole.groupings, whole._subset = (), []
        return whole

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

    def records(self, index: int, part: str = "test", *, impostors: bool = False) -> Array:
        """One evaluation's finished samples, by dataset row: of the test rows, those selected."""
        records = self.store.samples(
            self.states[index].entry.key, part, self.part_size(index, part)
        )
        if part == "test":
            records = self._selected(index, records)
        return records if impostors else without_impostors(records)

    def outcomes(self, index: int, *, whole: bool = False) -> Array:
        """Its test `records` with the impostors, in only the fields that counting needs.

        ``whole`` ignores a selection of samples.
        """
        entry = self.states[index].entry
        records = self._outcomes.get(self.store, entry.key, entry.n_test)
        return records if whole else self._selected(index, records)

    def groups(self, index: int, records: Array) -> IntArray:
        """For each of one evaluation's records, a number for its values in the `breakdown`."""
        if not self.groupings:
            return np.zeros(len(records), np.int64)
        places = [self._places(one, index, records) for one in self.groupings]
        return np.asarray(np.ravel_multi_index(places, [len(one.values) for one in self.groupings]))

    def _selected(self, index: int, records: Array) -> Array:
        for grouping, wanted in self._subset:
            if len(records):
                records = records[wanted[self._places(grouping, index, records)]]
        return records

    def _places(self, grouping: Grouping, index: int, records: Array) -> IntArray:
        dataset = self.manifest.datasets[self.states[index].entry.dataset]
        return grouping.of(dataset.name, records["row"], records["label"])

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

    def varying(self, rows: pd.DataFrame | None = None) -> dict[NamedStage, list[str]]:
        """For each stage, the parameters that vary among these evaluations, or some ``rows``."""
        return self._names.varying((self.frame if rows is None else rows)["config"].unique())

    def dataset_label(self, name: str) -> str:
        """A dataset's name as tables and plots give it."""
        return f"{name} (re-created)" if self.datasets[name].recreation else name


def _is_label(frame: pd.DataFrame, stage: str, wanted: Any) -> bool:
    labels = set(frame.get(label_column(stage), ()))
    return any(text(one) in labels for one in (wanted if isinstance(wanted, list) else [wanted]))


class _Outcomes:
    """The test outcomes that were read last, within a budget."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, int], Array] = {}
        self._bytes = 0

    def get(self, store: StoreReader, key: str, wanted: int) -> Array:
        if (key, wanted) not in self._kept:
            while self._bytes > _KEPT_BYTES:
                self._bytes -= self._kept.pop(next(iter(self._kept))).nbytes
            self._kept[key, wanted] = store.samples(key, "test", wanted, _OUTCOME)
            self._bytes += self._kept[key, wanted].nbytes
        return self._kept[key, wanted]
