"""The one evaluation that a selection leaves, and its confusion matrix."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dasksub.data.layout import TEST_SET
from dasksub.errors import InputError
from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import label_column
from dasksub.results.parameter_titles import protocols_in_words
from dasksub.results.parameter_values import in_order, listing, text
from dasksub.results.selection import described
from dasksub.results.tables.points import AXES
from dasksub.results.tuned_rows import TUNED, reported_rows

NO_CLASS = "(none)"


class SingleEvaluation(NamedTuple):
    """An evaluation that a plot shows by itself."""

    position: int  # in the frame's index
    title: str


def one_evaluation(results: Evaluations, position: int | None = None) -> SingleEvaluation:
    """The one setting that the selection leaves, in its first finished repeat.

    Validation rows choose among a method's settings if there are any. A ``position`` names the
    evaluation outright.
    """
    points = reported_rows(results, tune=True)
    points = points if position is None else points.loc[[position]]
    points = points[points["status"] == "complete"]
    if points.empty:
        raise InputError("No evaluation in this selection is complete. `show` says why.")
    points = points[points["repeat"] == points["repeat"].min()]
    if len(points) > 1:
        names = [*AXES, *(name for own in results.varying(points).values() for name in own)]
        values = {name: points.get(label_column(name), points[name]) for name in names}
        choices = [
            f"{name} ({listing(in_order(own.tolist()), 8)})"
            for name, own in values.items()
            if own.nunique(dropna=False) > 1
        ]
        raise InputError(f"This takes one evaluation. Select by {'; '.join(choices)}.")
    labels = results.labels(points).iloc[0].to_dict()
    if points["tuned"].iloc[0] and results.states[points.index[0]].entry.folds:
        labels["method"] = f"{labels['family']} {TUNED}"  # each fold has a setting of its own
    facts = [labels[axis] for axis in ("dataset", "method", "corruption", "features")]
    if len({repr(one.stages["protocol"]) for one in results.manifest.configs}) > 1:
        facts.append(protocols_in_words(pd.Series([labels["protocol"]])).item())
    if any(entry.repeat for entry in results.manifest.entries):
        facts.append(f"repeat {points['repeat'].iloc[0]}")
    if of_samples := {n: v for n, v in results.selection.items() if n in results.metadata}:
        facts.append(described(of_samples))
    if results.datasets[points["dataset"].iloc[0]].test_sets[1:] and TEST_SET not in of_samples:
        facts.append("all test sets")
    return SingleEvaluation(points.index[0], ", ".join(fact for fact in facts if fact != "none"))


def confusion(results: Evaluations, position: int) -> pd.DataFrame:
    """Labels by predictions, with a last column for samples with no class. Impostors are out."""
    classes, records = results.classes(position), results.records(position)
    counts = np.zeros((len(classes), len(classes) + 1), np.int64)
    np.add.at(counts, (records["label"], records["prediction"]), 1)
    outcomes = results.outcomes(position, whole=True)
    if "impostor" in (outcomes.dtype.names or ()):
        enrolled = np.setdiff1d(range(len(classes)), outcomes["label"][outcomes["impostor"]])
        classes, counts = [classes[one] for one in enrolled], counts[enrolled][:, [*enrolled, -1]]
    predictions = [*classes, NO_CLASS] if counts[:, -1].any() else classes
    return pd.DataFrame(
        counts[:, : len(predictions)],
        pd.Index(classes, name="label"),
        pd.Index(predictions, name="prediction"),
    )


def class_name(classes: list[object], index: int) -> str:
    """A class as text, from its index in a sample's record."""
    return NO_CLASS if index < 0 else text(classes[index])
