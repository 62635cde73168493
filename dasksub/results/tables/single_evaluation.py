"""The one evaluation that a selection leaves, and its confusion matrix."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dasksub.errors import InputError
from dasksub.results.evaluations import Evaluations
from dasksub.results.parameter_values import in_order, listing, text
from dasksub.results.tables.points import AXES
from dasksub.results.tuned_rows import reported_rows

NO_CLASS = "(none)"


class SingleEvaluation(NamedTuple):
    """An evaluation that a plot shows by itself."""

    position: int  # in the frame's index
    title: str


def one_evaluation(results: Evaluations) -> SingleEvaluation:
    """The one setting that the selection leaves, in its first finished repeat.

    Validation rows choose among a method's settings if there are any.
    """
    points = reported_rows(results, tune=True)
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
    return SingleEvaluation(points.index[0], ", ".join(fact for fact in facts if fact != "none"))


def confusion(results: Evaluations, position: int) -> pd.DataFrame:
    """Labels by predictions, with a last column if for some samples no class was singled out."""
    classes, records = results.classes(position), results.records(position)
    counts = np.zeros((len(classes), len(classes) + 1), np.int64)
    np.add.at(counts, (records["label"], records["prediction"]), 1)
    predictions = [*classes, NO_CLASS] if counts[:, -1].any() else classes
    return pd.DataFrame(
        counts[:, : len(predictions)],
        pd.Index(classes, name="label"),
        pd.Index(predictions, name="prediction"),
    )


def class_name(classes: list[object], index: int) -> str:
    """A class as text, from its index in a sample's record."""
    return NO_CLASS if index < 0 else text(classes[index])
