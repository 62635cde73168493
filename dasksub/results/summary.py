"""The frame as xarray datasets: the summary, one method's cube and one dataset's metrics."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dasksub import __version__
from dasksub.arrays import Array
from dasksub.errors import InputError
from dasksub.results.breakdown import frame_of, group_values, in_groups
from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import STRENGTHS, label_column
from dasksub.results.metrics import METRICS, find_metric
from dasksub.results.parameter_values import column, in_order, listing
from dasksub.store.settings import STAGES
from dasksub.tuning.metrics import recall

_MOST_CELLS = 5_000_000
_COORDINATES = {"dataset", "config", "repeat", "recreation"}


def summary(results: Evaluations) -> xr.Dataset:
    """The dataset of `Results.summary`."""
    frame = frame_of(results)
    axes = {
        "dataset": frame["dataset"].unique().tolist(),
        "config": np.unique(frame["config"]),
        "repeat": np.unique(frame["repeat"]),
    } | _breakdown_axes(results, frame)
    coordinates = config_coordinates(results, axes["config"])
    return _as_dataset(results, frame, axes).assign_coords(coordinates)


def config_coordinates(results: Evaluations, configs: Array) -> dict[str, Any]:
    """Each setting's values along the ``config`` dimension."""
    return {
        name: ("config", results.coordinate(name, results.settings[name][configs].tolist()))
        for name in results.setting_names
    }


def cube(results: Evaluations) -> xr.Dataset:
    """The dataset of `Results.cube`, from one method's evaluations."""
    frame = _with_clean_as_zero(frame_of(results))
    settings = frame.drop_duplicates("config")[results.setting_names]
    dimensions = _dimensions(settings)
    axes = {"dataset": frame["dataset"].unique().tolist()}
    for name in dimensions:
        absent = [math.nan] if settings[name].isna().any() else []
        axes[name] = results.coordinate(name, in_order(settings[name].tolist()) + absent)
    axes |= {"repeat": np.unique(frame["repeat"])} | _breakdown_axes(results, frame)
    if (cells := math.prod(map(len, axes.values()))) > _MOST_CELLS:
        raise InputError(
            f"A cube over {listing(axes)} would have {cells:,} cells, nearly all empty. "
            "Narrow it first, as in results.filter(features=...).cube(...)."
        )
    spread = _as_dataset(results, frame, axes)
    for name in settings.columns.difference(dimensions, sort=False):
        if len(present := in_order(settings[name].tolist())) == 1:
            spread.coords[name] = present[0]
        else:
            along = next((one for one in dimensions if _determines(settings, [one], name)), None)
            if along is None:  # a label that follows from several dimensions together
                continue
            values = settings.drop_duplicates(along).set_index(along)[name].reindex(axes[along])
            spread.coords[name] = (along, values.to_numpy(object))
            spread = spread.set_xindex(name)
    return spread


def sample_metrics(results: Evaluations, most_k: int) -> xr.Dataset:
    """The dataset of `Results.metrics`, from the evaluations on one dataset."""
    if "class" in results.breakdown:
        raise InputError('These metrics have a dimension "class" already. Break down by "label".')
    frame = results.frame
    found = summary(results).isel(dataset=0)[["status", "accuracy", "seconds_per_sample"]]
    classes = results.classes(frame.index[0])
    ks = np.arange(1, min(most_k, len(classes)) + 1)
    wanted = [one for one in METRICS.values() if one.formula and one.part == "test"]
    wanted = [one for one in wanted if one.name != "rejection_auc" or "n_impostors" in frame]
    tops = [find_metric(f"top_{k}") for k in ks.tolist()]
    sides, shape = found["accuracy"].dims, found["accuracy"].shape
    values = {one.name: np.full(shape, np.nan) for one in wanted}
    notes: dict[str, dict[str, str]] = {one.name: {} for one in wanted}
    recalls, top_k = (np.full((*shape, len(side)), np.nan) for side in (classes, ks))
    complete = frame[frame["status"] == "complete"]
    for index, config, repeat in complete[["config", "repeat"]].itertuples():
        groups = in_groups(results, index)
        own = found.indexes["config"].get_loc(config), found.indexes["repeat"].get_loc(repeat)
        columns = group_values(results, np.array(list(groups), np.int64))
        further = [found.indexes[name].get_indexer(one) for name, one in columns.items()]
        for records, *rest in zip(groups.values(), *further, strict=True):
            place = (*own, *rest)
            for metric in wanted:
                values[metric.name][place], reason = metric.outcome(results, index, records)
                if reason:
                    notes[metric.name]["note"] = reason
            recalls[place] = recall(records, len(classes))
            top_k[place] = [top.of_records(results, index, records) for top in tops]
    return (
        found.assign(
            {name: (sides, own, notes[name]) for name, own in values.items()},
        )
        .assign(
            recall=((*sides, "class"), recalls),
            top_k=((*sides, "top"), top_k),
        )
        .assign_coords({"class": classes, "top": ks})
    )


def _breakdown_axes(results: Evaluations, frame: pd.DataFrame) -> dict[str, Array]:
    """The values that occur in each column of the breakdown; NaN stands for none."""
    axes = {}
    for grouping in results.groupings or ():
        present = set(frame[grouping.name].dropna().tolist())
        absent = [math.nan] if frame[grouping.name].isna().any() else []
        axes[grouping.name] = column([one for one in grouping.values if one in present] + absent)
    return axes


def _with_clean_as_zero(frame: pd.DataFrame) -> pd.DataFrame:
    """No corruption is a corruption of strength 0, unless the sweep lists that strength itself."""
    clean = frame["corruption"] == "none"
    names = [name for name in STRENGTHS & set(frame) if not (frame[name] == 0).any()]
    return frame.assign(**{name: frame[name].mask(clean, 0) for name in names})


def _dimensions(settings: pd.DataFrame) -> list[str]:
    """What varies, less the names that follow from a parameter, as "none" does from 0."""
    labels = set(map(label_column, STAGES))
    several = [name for name in settings if settings[name].nunique() > 1 and name not in labels]
    parameters = [name for name in several if name not in STAGES]
    dimensions = [
        name
        for name in several
        if name in parameters or not any(_determines(settings, [p], name) for p in parameters)
    ]
    for name in settings:  # some settings differ only in having a parameter at all
        if not _determines(settings, dimensions, name):
            dimensions.append(name)
    return dimensions


def _determines(settings: pd.DataFrame, causes: list[str], effect: str) -> bool:
    """Whether settings that agree in these columns agree in that one too."""
    n_distinct = len(settings.drop_duplicates(causes)) if causes else 1
    return len(settings.drop_duplicates([*causes, effect])) == n_distinct


def _as_dataset(results: Evaluations, frame: pd.DataFrame, axes: dict[str, Any]) -> xr.Dataset:
    """The frame's outcomes as variables over these axes, which are columns of the frame."""
    places = tuple(pd.Index(axis).get_indexer(frame[name]) for name, axis in axes.items())
    shape = tuple(map(len, axes.values()))
    variables = {
        name: (list(axes), _filled(frame[name], places, shape))
        for name in frame
        if name not in results.settings and name not in _COORDINATES and name not in axes
    }
    recreation = [results.datasets[name].recreation for name in axes["dataset"]]
    coordinates = axes | {"recreation": ("dataset", recreation)}
    return xr.Dataset(variables, coordinates, {"dasksub_version": __version__})


def _filled(values: pd.Series, places: Sequence[Array], shape: tuple[int, ...]) -> Array:
    """A column as an array. Where no sweep asked for a value it has "absent", 0 or NaN."""
    held, name = values.to_numpy(), str(values.name)
    if len(held) == math.prod(shape):
        filled = np.empty(shape, held.dtype)
    elif name.startswith("n_"):
        filled = np.zeros(shape, held.dtype)
    else:
        blank = {"status": "absent", "reason": "", "key": "", "at_edge": ""}.get(name, np.nan)
        filled = np.full(shape, blank, float if held.dtype.kind in "if" else object)
    filled[tuple(places)] = held
    return filled
