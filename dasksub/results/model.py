"""The model behind an evaluation, fitted again as it was for scoring."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dasksub.data.dataset import Dataset, Unreachable, open_dataset
from dasksub.errors import InputError
from dasksub.phrases import printable
from dasksub.pipeline.cache import clear_caches
from dasksub.pipeline.data_spec import DataSpec
from dasksub.pipeline.fitting import Pipeline
from dasksub.pipeline.trained import TrainedModel
from dasksub.results.data_checks import location_of
from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import label_column
from dasksub.results.parameter_values import in_order, listing
from dasksub.results.tables.points import AXES
from dasksub.results.titles import evaluation_titles
from dasksub.results.tuned_rows import reported_rows
from dasksub.stages.base import digest, verified
from dasksub.stages.features import Impute
from dasksub.stages.methods import Method
from dasksub.stages.protocols import Protocol
from dasksub.stages.threads import task_settings
from dasksub.stages.user_code.freshness import OtherCode
from dasksub.store.manifest import Config, DatasetInfo, Entry, Manifest
from dasksub.sweep.rebuild import stages_of
from dasksub.tuning.states import EvaluationState

ALL_ROWS = -1  # the fold that holds none out
_CHECKED = 32  # stored predictions that the new fit must give again


class ScoredModel:
    """The one model that a selection leaves, checked against its key but not yet fitted."""

    def __init__(self, results: Evaluations, fold: Any = None, /, **selection: Any) -> None:
        self._results = results = results.filter(**selection).undivided()
        if fold is not None and not str(fold).isdecimal():
            raise InputError(f"fold is a whole number from 0, not {printable(str(fold))}.")
        row, state = _one_model(results, None if fold is None else int(fold))
        (self.title,) = evaluation_titles(results, row.assign(config=state.entry.config))
        if state.config.columns["protocol"] == "clustering":
            raise InputError("Clustering leaves no model that could label new samples.")
        info = results.manifest.datasets[state.entry.dataset]
        self.dataset = _training_data(info, results)
        manifest, config, self._entry = _as_stored(results, info, state.config, state.entry.repeat)
        protocol, corruptions, steps, self._method = stages_of(manifest, config, results.folder)
        seed, repeat = config.columns["seed"], state.entry.repeat
        spec = DataSpec.of(self.dataset, protocol, corruptions, steps, steps, seed, repeat)
        _check_key(spec, self._method, self._entry, info, self.dataset, results)
        self._spec = replace(spec, fold=_fold_number(fold, spec))

    @property
    def takes_missing_values(self) -> bool:
        first = (*self._spec.steps, self._method)[0]
        return isinstance(first, Impute) or first.takes_missing_values

    def fit(self) -> TrainedModel:
        """Fit it in this process, on one thread as a worker does, so that it rounds alike."""
        spec = self._spec
        with _as_a_worker(), verified([*spec.corruptions, *spec.steps, self._method]):
            pipeline = Pipeline(spec)
            trained = TrainedModel.fit(pipeline, self._method)
            differing, compared = self._compare(trained, pipeline)
        if differing:
            warnings.warn(
                f"Fitted again, {self.title} gives other predictions than the stored ones, for "
                f"{differing} of {compared} test samples tried. A stage may draw unseeded random "
                "numbers (give it a random_state parameter), or a library may have changed.",
                stacklevel=3,
            )
        return trained

    def _compare(self, trained: TrainedModel, pipeline: Pipeline) -> tuple[int, int]:
        """How many of the first test samples get another prediction than the stored one."""
        spec, split = self._spec, pipeline.loader.split
        if spec.protocol.scores_training_rows or (split.folds and spec.fold == ALL_ROWS):
            return 0, 0  # no sample was scored by this fit
        wanted = min(self._entry.n_test, _CHECKED * max(1, len(split.folds)))
        stored = self._results.store.samples(self._entry.key, "test", wanted, ["prediction"])
        stored = stored[np.isin(stored["row"], split.scored("test", spec.fold, wanted))]
        if not len(stored):
            return 0, 0
        found = trained.predict(pipeline.loader.corrupted(stored["row"], "test").x).prediction
        return int(np.count_nonzero(found != stored["prediction"])), len(stored)


@contextmanager
def _as_a_worker() -> Iterator[None]:
    try:
        with task_settings():
            yield
    except OtherCode as error:
        raise InputError(str(error)) from None
    finally:
        clear_caches()  # the fits are the caller's to change, and the training rows are large


def _one_model(results: Evaluations, fold: int | None) -> tuple[pd.DataFrame, EvaluationState]:
    """The row and state of the tuned setting, or the only one, in its first finished repeat."""
    points = reported_rows(results, tune=True)
    if points.empty:
        reason = results.frame["reason"].iloc[0]
        raise InputError(f"This selection has no model, since {printable(reason)}")
    # A setting that lost on the validation rows was scored too.
    is_scored = points["status"].isin(["complete", "skipped", "stopped"])
    repeats = points["repeat"][is_scored] if is_scored.any() else points["repeat"]
    points = points[points["repeat"] == repeats.min()]
    states = {place: results.states[place] for place in points.index}
    if fold is not None:  # which may have chosen a setting for itself
        states = {at: one.contenders[fold % len(one.contenders)] for at, one in states.items()}
    if len(set(map(_what_is_fitted, states.values()))) > 1:
        raise _ambiguous(results, points, list(states.values()))
    if not is_scored[points.index].any():
        status, reason = points[["status", "reason"]].iloc[0]
        why = f"it failed: {printable(reason)}" if status == "failed" else "its run is unfinished."
        raise InputError(f"This selection has no model yet, as {why} Run the sweep again.")
    row = points[is_scored[points.index]].iloc[:1]
    return row, states[row.index[0]]


def _what_is_fitted(state: EvaluationState) -> tuple[str, str]:
    """Hashes of the training rows and of the method. Test rows shape neither."""
    stages = dict(state.config.stages)
    method, source = stages.pop("method"), state.config.columns.get("source")
    stages["protocol"] = {k: v for k, v in stages["protocol"].items() if k not in Protocol.unkeyed}
    stages["corruptions"] = [c for c in stages["corruptions"] if c.get("on", "test") != "test"]
    training = digest(state.entry.dataset, stages, state.config.columns.get("seed"))
    return training, digest(method, source)


def _ambiguous(
    results: Evaluations, points: pd.DataFrame, states: list[EvaluationState]
) -> InputError:
    """Name the columns that tell the models apart, but not those that follow from the others."""
    varying = [name for own in results.varying(points).values() for name in own]
    varying.sort(key=results.method_parameters.__contains__)  # a tuned one follows from the rest
    fits = list(map(_what_is_fitted, states))
    models = pd.Series(list(map("".join, fits)), points.index)
    names, mixed = list[str](), models.nunique()
    labelled = {label_column(axis): axis for axis in AXES}  # a selection takes label or name
    axes = [name for pair in labelled.items() for name in pair]
    for name in filter(points.__contains__, dict.fromkeys([*axes, *varying, "seed", "config"])):
        groups = models.groupby([points[one].map(str) for one in (*names, name)])
        if (left := groups.transform("nunique").mean()) < mixed:
            names, mixed = [*names, name], left
    choices = [
        f"{labelled.get(name, name)} ({listing(in_order(points[name].tolist()), 8)})"
        for name in names
    ]
    is_alike = len({training for training, _ in fits}) == points["method"].nunique() == 1
    why = ", as tuning chose other settings under other conditions"
    return InputError(
        f"This selection has {models.nunique()} models{why * (is_alike and all(points['tuned']))}. "
        f"Select one by {'; '.join(choices)}."
    )


def _training_data(info: DatasetInfo, results: Evaluations) -> Dataset:
    start = f'The model is fitted again on "{printable(info.name)}"'
    try:
        dataset = open_dataset(location := location_of(info, results.folder))
    except Unreachable as error:
        raise InputError(
            f"{start}, which must be here. If it has moved, run the sweep on its new path, which "
            f"computes nothing. {error}"
        ) from None
    if dataset.fingerprint != info.fingerprint:
        raise InputError(
            f"{start}, but {location} has changed since it was scored. Put the old data back, or "
            "run the sweep again."
        )
    return dataset


def _as_stored(
    results: Evaluations, info: DatasetInfo, config: Config, repeat: int
) -> tuple[Manifest, Config, Entry]:
    """The evaluation in the sweep that ran it, which alone knows where its code lies."""
    for latest_only in True, False:
        for manifest in results.store.manifests(latest_only=latest_only):
            for entry in manifest.entries:
                own, dataset = manifest.configs[entry.config], manifest.datasets[entry.dataset]
                found = own.identity, dataset.fingerprint, entry.repeat
                if found == (config.identity, info.fingerprint, repeat):
                    return manifest, own, entry
    raise InputError(f"{results.folder} has changed since it was opened. Open it again.")


def _check_key(
    spec: DataSpec,
    method: Method,
    entry: Entry,
    info: DatasetInfo,
    dataset: Dataset,
    results: Evaluations,
) -> None:
    key, versions = spec.evaluation_key(method), results.store.sklearn_versions(entry.key)
    if entry.key in (key, *(digest(key, version) for version in versions)):
        return
    if info.metadata not in (None, dataset.metadata_fingerprint()):
        cause = f'the metadata of "{printable(info.name)}" has changed since'
    elif hasattr(method, "code"):
        cause = f"the code of {printable(method.title)}, or of dasksub, has changed since"
    else:
        cause = "this version of dasksub computes one of its stages differently"
    raise InputError(f"The model cannot be fitted as it was scored: {cause}. Run the sweep again.")


def _fold_number(fold: Any, spec: DataSpec) -> int:
    count = len(Pipeline(spec).loader.split.folds)
    if fold is None:
        return ALL_ROWS if count else 0
    if not count:
        raise InputError(f"Here {spec.protocol.name} has no fit for each fold. Leave out `fold`.")
    if int(fold) >= count:
        raise InputError(f"There is no fold {fold}. They go from 0 to {count - 1}.")
    return int(fold)
