"""Measures that follow from the stored predictions, with nothing computed again."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from dasksub.arrays import Array, FloatArray
from dasksub.errors import InputError, suggest
from dasksub.phrases import printable
from dasksub.results.evaluations import Evaluations


class Metric(NamedTuple):
    """A quantity that tables and plots can show, and how they show it."""

    name: str
    title: str
    scale: float = 100  # from the frame's unit to the title's
    digits: str = ".1f"
    n_column: str | None = None  # if it is a share of samples, the column that counts them
    # If the frame does not hold it: from the results, a position in them and its records.
    of_records: Callable[[Evaluations, int, Array], float] | None = None
    why_absent: str = ""  # from a complete evaluation


def has_residuals(records: Array) -> bool:
    """Whether these records have class residuals, as only the subspace classifiers' do."""
    return "residuals" in (records.dtype.names or ())


def balanced_accuracy(results: Evaluations, index: int, records: Array) -> float:
    """The mean recall over the classes of all test rows; NaN unless each of them was scored."""
    recalls = recall(records, records["label"].max() + 1)
    recalls = recalls[~np.isnan(recalls)]
    is_defined = len(recalls) > 1 and _has_every_class(results, index, len(recalls))
    return float(recalls.mean()) if is_defined else math.nan


def _has_every_class(results: Evaluations, index: int, n_scored: int) -> bool:
    """Whether the ``n_scored`` classes are all those of the test rows, despite max_test."""
    entry, columns = results.states[index].entry, results.states[index].config.columns
    if entry.n_test != columns.get("protocol_max_test"):
        return True
    if n_scored == len(columns.get("protocol_classes") or results.classes(index)):
        return True
    check = results.checks.split(entry)
    return check is not None and n_scored == check["test_classes"]


def recall(records: Array, n_classes: int) -> FloatArray:
    """The share of each class's samples that were right; NaN for a class with none."""
    labels = records["label"]
    right = np.bincount(labels[labels == records["prediction"]], minlength=n_classes)
    with np.errstate(invalid="ignore"):
        return right / np.bincount(labels, minlength=n_classes)


def top_k(records: Array, k: int) -> float:
    """The share whose class has one of the k least residuals. A tie counts against it."""
    if not has_residuals(records):
        return math.nan
    residuals, labels, prediction = records["residuals"], records["label"], records["prediction"]
    own = np.take_along_axis(residuals, labels[:, None], axis=1)
    # The stored residuals are rounded, so the prediction settles the first place.
    place = np.where(prediction == labels, 1, np.maximum((residuals <= own).sum(axis=1), 2))
    return float(np.mean((place <= k) & (prediction >= 0) & np.isfinite(own[:, 0])))


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "Test accuracy (%)", n_column="n_test"),
        Metric("validation_accuracy", "Validation accuracy (%)", n_column="n_validation"),
        Metric(
            "balanced_accuracy",
            "Balanced test accuracy (%)",
            of_records=balanced_accuracy,
            why_absent="There is no balanced accuracy where max_test leaves a class of the test "
            "rows unscored, or where they hold only one. Raise max_test, or remove it.",
        ),
        Metric("nmi", "Normalised mutual information (%)"),
        Metric("reconstruction_error", "Squared error per clean test sample", 1, ".4g"),
        Metric("seconds_per_sample", "Time per test sample (ms)", 1000, ".3g"),
    )
}


def find_metric(name: str) -> Metric:
    """One of `METRICS`, or top_k for any k."""
    if found := re.fullmatch(r"top_([1-9]\d{0,8})", name):
        k = int(found[1])
        title = f"Top-{k} test accuracy (%)"
        return Metric(name, title, n_column="n_test", of_records=lambda _, __, own: top_k(own, k))
    if name not in METRICS:
        known = [*METRICS, "top_2", "top_5"]
        raise InputError(f'There is no metric "{printable(name)}". {suggest(name, known)}')
    return METRICS[name]


def measured(results: Evaluations, rows: pd.DataFrame, metric: Metric) -> pd.Series:
    """The metric for each of these rows of the frame; NaN where the work is not finished."""
    complete = rows["status"] == "complete"
    if metric.of_records:
        keys = rows[complete].index
        values = [metric.of_records(results, index, results.records(index)) for index in keys]
        return pd.Series(values, keys, float).reindex(rows.index)
    if metric.name not in rows:
        source = (
            "the clustering protocol" if metric.name == "nmi" else "a pca or decomposition step"
        )
        raise InputError(f"These results hold no {metric.name}. It comes from {source}.")
    return rows[metric.name].where(complete | (metric.name == "validation_accuracy"))


def why_missing(points: pd.DataFrame, metric: Metric) -> list[str]:
    """Why some complete evaluation has no ``value``."""
    lacks_some = points["value"][points["status"] == "complete"].isna().any()
    return [metric.why_absent] if lacks_some and metric.why_absent else []
