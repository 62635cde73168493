"""The metrics that tables and plots can show, with nothing computed again."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from dasksub.arrays import Array
from dasksub.errors import InputError, suggest
from dasksub.phrases import printable
from dasksub.results.evaluations import Evaluations
from dasksub.results.parameter_values import listing
from dasksub.store.blocks import without_impostors
from dasksub.tuning import metrics
from dasksub.tuning.metrics import ONE_CLASS, Undefined

_UNSCORED_CLASS = "max_test leaves a class of the test rows unscored. Raise max_test, or remove it."


class Metric(NamedTuple):
    """A quantity that tables and plots can show, and how they show it."""

    name: str
    title: str
    scale: float = 100  # from the frame's unit to the title's
    digits: str = ".1f"
    n_column: str | None = None  # if it is a share of samples, the column that counts them
    formula: Callable[[Array], float] | None = None  # of samples, if the frame does not hold it
    noun: str = ""  # its name in a sentence
    over_classes: bool = False  # a mean over them, which misleads if max_test leaves one out

    @property
    def part(self) -> str:
        """The rows that it is taken over."""
        return "validation" if self.name.startswith("validation_") else "test"

    def outcome(
        self, results: Evaluations, index: int, records: Array | None = None
    ) -> tuple[float, str]:
        """One evaluation's value, or NaN and the reason. ``records`` may be some of its samples."""
        assert self.formula
        if self.over_classes and not _has_every_class(results, index):
            return math.nan, _UNSCORED_CLASS
        own = results.records(index, self.part, impostors=True) if records is None else records
        try:
            return self.formula(own), ""
        except Undefined as reason:
            return math.nan, str(reason)

    def of_records(self, results: Evaluations, index: int, records: Array) -> float:
        """The value on these samples of one evaluation, impostors among them; or NaN."""
        if self.over_classes and len(np.unique(without_impostors(records)["label"])) < 2:
            return math.nan  # one class's rows hold none of the false alarms that its F1 needs
        return self.outcome(results, index, records)[0]


def _has_every_class(results: Evaluations, index: int) -> bool:
    """Whether every class of the test rows was scored, despite max_test."""
    entry, columns = results.states[index].entry, results.states[index].config.columns
    if entry.n_test < columns.get("protocol_max_test", math.inf):
        return True
    n_scored = len(np.unique(without_impostors(results.outcomes(index, whole=True))["label"]))
    if n_scored == len(columns.get("protocol_classes") or results.classes(index)):
        return True
    check = results.checks.split(entry)
    return check is not None and n_scored >= check["test_classes"]


def _on_both_parts(name: str, title: str, noun: str) -> list[Metric]:
    """A metric that can be tuned on. ``title`` has a place for the part."""
    own = partial(Metric, formula=metrics.TUNABLE[name], noun=noun)
    return [
        own(name, title.format("test"), over_classes=True),
        own(f"validation_{name}", title.format("validation")),
    ]


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "Test accuracy (%)", n_column="n_test"),
        Metric("validation_accuracy", "Validation accuracy (%)", n_column="n_validation"),
        *_on_both_parts("balanced_accuracy", "Balanced {} accuracy (%)", "balanced accuracy"),
        *_on_both_parts("macro_f1", "Macro F1 on {} rows (%)", "macro F1"),
        *_on_both_parts("auc", "AUC on {} rows (%)", "AUC"),
        Metric(
            "rejection_auc",
            "AUC of rejecting impostors (%)",
            formula=metrics.rejection_auc,
            noun="rejection AUC",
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
        formula, title = partial(metrics.top_k, k=k), f"Top-{k} test accuracy (%)"
        return Metric(name, title, n_column="n_test", formula=formula, noun=f"top-{k} accuracy")
    if name not in METRICS:
        known = [*METRICS, "top_2", "top_5"]
        raise InputError(f'There is no metric "{printable(name)}". {suggest(name, known)}')
    return METRICS[name]


def measured(results: Evaluations, rows: pd.DataFrame, metric: Metric) -> pd.Series:
    """The metric for each of these rows of the frame; NaN where the work is not finished."""
    finished = _finished(rows, metric)
    if metric.formula:
        keys = rows.index[finished]
        values = [metric.outcome(results, index)[0] for index in keys]
        return pd.Series(values, keys, float).reindex(rows.index)
    if metric.name not in rows:
        source = (
            "the clustering protocol" if metric.name == "nmi" else "a pca or decomposition step"
        )
        raise InputError(f"These results hold no {metric.name}. It comes from {source}.")
    return rows[metric.name].where(finished)


def why_missing(points: pd.DataFrame, metric: Metric, results: Evaluations) -> list[str]:
    """A sentence for each reason why a finished evaluation has no ``value``."""
    if not metric.formula:
        return []
    lacking, methods = points[_finished(points, metric) & points["value"].isna()], defaultdict(list)
    for index, method in dict(
        zip(lacking.index, results.labels(lacking)["family"], strict=True)
    ).items():
        # Where all of its samples have a value, a breakdown has left too few.
        too_few = "the rows lack impostors or others." if "reject" in metric.name else ONE_CLASS
        methods[metric.outcome(results, index)[1] or too_few].append(method)
    return [
        f"There is no {metric.noun} for {listing(dict.fromkeys(own), 4)}: {reason}"
        for reason, own in methods.items()
    ]


def _finished(rows: pd.DataFrame, metric: Metric) -> pd.Series:
    if metric.part == "validation":
        return rows["validation_accuracy"].notna()
    return rows["status"] == "complete"


def has_residuals(records: Array) -> bool:
    """Whether these records have class residuals, as only the subspace classifiers' do."""
    return "residuals" in (records.dtype.names or ())
