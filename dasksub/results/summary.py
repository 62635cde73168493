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
from dasksub.results import metrics
from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import STRENGTHS
from dasksub.results.parameter_values import in_order, listing
from dasksub.store.settings import STAGES

_MOST_CELLS = 5_000_000
_COORDINATES = {"dataset", "config", "repeat", "recreation"}


def summary(results: Evaluations) -> xr.Dataset:
    """The dataset of `Results.summary`."""
    frame = results.frame
    axes = {
        "dataset": frame["dataset"].unique().tolist(),
        "config": np.unique(frame["config"]),
        "repeat": np.unique(frame["repeat"]),
    }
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
    frame = _with_clean_as_zero(results.frame)
    settings = frame.drop_duplicates("config")[results.setting_names]
    dimensions = _dimensions(settings)
    axes = {"dataset": frame["dataset"].unique().tolist()}
    for name in dimensions:
        absent = [math.nan] if settings[name].isna().any() else []
        axes[name] = results.coordinate(name, in_order(settings[name].tolist()) + absent)
    axes["repeat"] = np.unique(frame["repeat"])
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
            along = next(other for other in dimensions if _determines(settings, [other], name))
            values = settings.drop_duplicates(along).set_index(along)[name].reindex(axes[along])
            spread.coords[name] = (along, values.to_numpy(object))
            spread = spread.set_xindex(name)
    return spread


def sample_metrics(results: Evaluations, most_k: int) -> xr.Dataset:
    """The dataset of `Results.metrics`, from the evaluations on one dataset."""
    frame = results.frame
    found = summary(results).isel(dataset=0)[["status", "accuracy", "seconds_per_sample"]]
    classes = results.classes(frame.index[0])
    ks = np.arange(1, min(most_k, len(classes)) + 1)
    shape = found["accuracy"].shape
    balanced = np.full(shape, np.nan)
    recall, top_k = (np.full((*shape, len(side)), np.nan) for side in (classes, ks))
    complete = frame[frame["status"] == "complete"]
    for index, config, repeat in complete[["config", "repeat"]].itertuples():
        place = found.indexes["config"].get_loc(config), found.indexes["repeat"].get_loc(repeat)
        records = results.records(index)
        balanced[place] = metrics.balanced_accuracy(results, index, records)
        recall[place] = metrics.recall(records, len(classes))
        top_k[place] = [metrics.top_k(records, k) for k in ks.tolist()]
    lacks_some = np.isfinite(balanced).sum() < len(complete)
    why = {"note": metrics.METRICS["balanced_accuracy"].why_absent} if lacks_some else {}
    return found.assign(
        balanced_accuracy=(("config", "repeat"), balanced, why),
        recall=(("config", "repeat", "class"), recall),
        top_k=(("config", "repeat", "top"), top_k),
    ).assign_coords({"class": classes, "top": ks})


def _with_clean_as_zero(frame: pd.DataFrame) -> pd.DataFrame:
    """No corruption is a corruption of strength 0, unless the sweep lists that strength itself."""
    clean = frame["corruption"] == "none"
    names = [name for name in STRENGTHS & set(frame) if not (frame[name] == 0).any()]
    return frame.assign(**{name: frame[name].mask(clean, 0) for name in names})


def _dimensions(settings: pd.DataFrame) -> list[str]:
    """What varies, less the names that follow from a parameter, as "none" does from 0."""
    several = [name for name in settings if settings[name].nunique() > 1]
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
        if name not in results.settings and name not in _COORDINATES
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
        blank = {"status": "absent", "reason": "", "key": ""}.get(name, np.nan)
        filled = np.full(shape, blank, float if held.dtype.kind in "if" else object)
    filled[tuple(places)] = held
    return filled
