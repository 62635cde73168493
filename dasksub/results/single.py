"""One evaluation, and the metrics that its samples give."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from dasksub.errors import InputError
from dasksub.results import metrics
from dasksub.results.evaluations import Evaluations
from dasksub.results.labelled import summary
from dasksub.results.tables import AXES
from dasksub.results.tuning import reported
from dasksub.results.values import in_order, listing, text

NO_CLASS = "(none)"


class Single(NamedTuple):
    position: int  # in the frame's index
    title: str


def single(results: Evaluations) -> Single:
    """The one setting that the selection leaves, in its first finished repeat.

    Validation rows choose among a method's settings if there are any.
    """
    points = reported(results, tune=True)
    points = points[points["status"] == "complete"]
    if points.empty:
        raise InputError("No evaluation in this selection is complete. `show` says why.")
    points = points[points["repeat"] == points["repeat"].min()]
    if len(points) > 1:
        left = results.restricted(points.index)
        names = [*AXES, *(name for own in left.varying().values() for name in own)]
        several = [name for name in dict.fromkeys(names) if points[name].nunique(dropna=False) > 1]
        choices = [f"{name} ({listing(in_order(points[name].tolist()), 8)})" for name in several]
        raise InputError(f"This takes one evaluation. Select by {'; '.join(choices)}.")
    facts = [*results.labels(points).iloc[0][["dataset", "method", "corruption", "features"]]]
    if any(entry.repeat for entry in results.manifest.entries):
        facts.append(f"repeat {points['repeat'].iloc[0]}")
    return Single(points.index[0], ", ".join(fact for fact in facts if fact != "none"))


def classes_of(results: Evaluations, position: int) -> list[object]:
    return results.manifest.datasets[results.standings[position].entry.dataset].classes


def confusion(results: Evaluations, position: int) -> pd.DataFrame:
    classes = classes_of(results, position)
    counts = metrics.confusion(results.records(position), len(classes))
    predictions = [*classes, NO_CLASS] if counts[:, -1].any() else classes
    return pd.DataFrame(
        counts[:, : len(predictions)],
        pd.Index(classes, name="label"),
        pd.Index(predictions, name="prediction"),
    )


def class_name(classes: list[object], index: int) -> str:
    return NO_CLASS if index < 0 else text(classes[index])


def sample_metrics(results: Evaluations, most_k: int) -> xr.Dataset:
    """Of one dataset's evaluations."""
    frame = results.frame
    found = summary(results).isel(dataset=0)[["status", "accuracy", "seconds_per_sample"]]
    classes = classes_of(results, frame.index[0])
    ks = np.arange(1, min(most_k, len(classes)) + 1)
    shape = found["accuracy"].shape
    balanced = np.full(shape, np.nan)
    recall, top_k = (np.full((*shape, len(side)), np.nan) for side in (classes, ks))
    for row in frame[frame["status"] == "complete"][["config", "repeat"]].itertuples():
        place = tuple(
            found.indexes[name].get_loc(getattr(row, name)) for name in ("config", "repeat")
        )
        records = results.records(row.Index)
        balanced[place] = metrics.balanced_accuracy(records)
        recall[place] = metrics.recall(records, len(classes))
        top_k[place] = [metrics.top_k(records, k) for k in ks.tolist()]
    return found.assign(
        balanced_accuracy=(("config", "repeat"), balanced),
        recall=(("config", "repeat", "class"), recall),
        top_k=(("config", "repeat", "top"), top_k),
    ).assign_coords({"class": classes, "top": ks})
