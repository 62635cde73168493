"""A folder's evaluations at one moment, and selections from them."""

import copy
from collections.abc import Collection
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from dasksub.arrays import Array
from dasksub.errors import InputError, suggest
from dasksub.phrases import printable
from dasksub.results.data_checks import DataChecks
from dasksub.results.frame import build_frame, setting_columns, without_clashes
from dasksub.results.labels import ConfigLabels
from dasksub.results.look_alikes import LookAlikes
from dasksub.results.parameter_values import column, in_order, listed_values, matches, scalar, text
from dasksub.store.manifest import DatasetInfo, Manifest
from dasksub.store.reader import StoreReader
from dasksub.store.settings import NamedStage
from dasksub.tuning.choice import evaluation_states


class NoMatch(InputError, KeyError):
    """A selection missed. It is also the error that xarray's ``sel`` raises."""

    __str__ = InputError.__str__


class Evaluations:
    """What every view is built from. The frame's index is a position in ``states``."""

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
        return {name for config in self.manifest.configs for name in config.parameters}

    def __len__(self) -> int:
        return len(self.frame)

    def filter(self, /, **selection: Any) -> Self:
        """The evaluations with these values. A list means any of its values."""
        frame, so_far = self.frame, dict(self.selection)
        for name, wanted in selection.items():
            if name not in frame:
                raise NoMatch(f'The results have no "{printable(name)}". {suggest(name, frame)}')
            if is_list_like(wanted) and not isinstance(wanted, dict):
                wanted = wanted.tolist() if hasattr(wanted, "tolist") else list(wanted)
            found, so_far[name] = _matching(frame[name], wanted, self.look_alikes, so_far)
            frame = frame[found]
        chosen = self.restricted(frame.index)
        chosen.selection = so_far
        return chosen

    def restricted(self, index: Any) -> Self:
        chosen, frame = copy.copy(self), self.frame.loc[index]
        unused = [name for name in frame if self._is_optional(name) and frame[name].isna().all()]
        chosen.frame = frame.drop(columns=unused)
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
        """Those of one evaluation's dataset."""
        return self.manifest.datasets[self.states[index].entry.dataset].classes

    def holds(self, name: str) -> bool:
        return name in self.frame and bool(self.frame[name].notna().any())

    def labels(self, rows: pd.DataFrame, without: Collection[str] = ()) -> pd.DataFrame:
        """For these rows of the frame, a label for the dataset and each stage."""
        labels = self._names.labels(without).loc[rows["config"]].set_axis(rows.index)
        return labels.assign(dataset=list(map(self.dataset_label, rows["dataset"].tolist())))

    def varying(self) -> dict[NamedStage, list[str]]:
        return self._names.varying(self.frame["config"].unique())

    def dataset_label(self, name: str) -> str:
        return f"{name} (re-created)" if self.datasets[name].recreation else name

    def _is_optional(self, name: str) -> bool:
        return name in self.settings or name.startswith("fitted_")


def described(selection: dict[str, Any]) -> str:
    return printable(", ".join(f"{name}={text(value)}" for name, value in selection.items()))


def _matching(
    values: pd.Series, wanted: Any, look_alikes: LookAlikes, narrowed_by: dict[str, Any]
) -> tuple[Array, Any]:
    """Which values are wanted, and ``wanted`` as the results spell it."""
    codes, uniques = pd.factorize(values, use_na_sentinel=False)
    name, present = str(values.name), uniques.tolist()

    def hits(one: Any) -> Array:
        if (shown := look_alikes.shown(name, one)) is not None:
            return np.array([value == shown for value in present])
        near = np.array([matches(value, scalar(one)) for value in present])
        exact = near & [text(value) == text(one) for value in present]
        return exact if exact.any() else near

    def spelt(one: Any) -> Any:
        return one if (shown := look_alikes.shown(name, one)) is None else shown

    # A list may itself be a value, as the sizes of a network's layers are.
    is_several = isinstance(wanted, list) and wanted and not hits(wanted).any()
    found = np.zeros(len(present), bool)
    for one in wanted if is_several else [wanted]:
        if not (hit := hits(one)).any():
            among = f" with {described(narrowed_by)}" if narrowed_by else ""
            known = in_order(present)
            raise NoMatch(
                f"No evaluation{among} has {described({name: spelt(one)})}. "
                + (
                    f"The values are: {listed_values(known, 50)}."
                    if known
                    else "None has it at all."
                )
            )
        found |= hit
    return found[codes], list(map(spelt, wanted)) if is_several else spelt(wanted)
