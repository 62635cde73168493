"""Evaluations broken down by their test samples' metadata.

Only test samples are divided. A fit, a time and a choice on validation rows belong to the whole.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dasksub.arrays import Array, IntArray
from dasksub.data.layout import TEST_SET
from dasksub.errors import InputError
from dasksub.phrases import listed, printable
from dasksub.results.evaluations import Evaluations
from dasksub.results.metrics import METRICS, Metric, measured

# The columns that lead from a row to its evaluation, and to its number from `Evaluations.groups`.
POSITION, GROUP = "state index", "group number"
_COUNTS = ["n_test", "n_done", "n_unconverged", "n_undecided", "n_impostors"]
_MOST_ROWS = 1_000_000


def is_of_samples(metric: Metric) -> bool:
    """Whether a part of the test samples has this metric."""
    return metric.part == "test" and metric.name not in ("nmi", "seconds_per_sample")


def by_test_set(results: Evaluations, metric: Metric = METRICS["accuracy"]) -> Evaluations:
    """The results as tables and plots take them: by test set, unless the user chose otherwise.

    Other protocols than ``predefined`` pool the parts and also score the training part, which a
    mean over the test sets would leave out.
    """
    frame = results.frame
    keeps_parts = frame["protocol"] == "predefined"
    datasets = [results.datasets[name] for name in frame["dataset"][keeps_parts].unique()]
    is_unasked = results.groupings is None and is_of_samples(metric)
    has_sets = any(TEST_SET in one.metadata_columns for one in datasets)
    return results.by(TEST_SET) if is_unasked and has_sets else results


def frame_of(
    results: Evaluations, rows: pd.DataFrame | None = None, metrics: Sequence[Metric] = ()
) -> pd.DataFrame:
    """The frame, or these of its rows, as users get it, with a column for each further metric."""
    rows = results.frame if rows is None else rows
    frame = broken_down(results, rows)
    for metric in metrics:
        frame[metric.name] = values_of(results, frame, rows, metric)
    if results.is_divided:  # how an unfinished evaluation's samples divide is not known yet
        frame.loc[frame["status"] != "complete", frame.columns.intersection(_COUNTS)] = 0
    return frame.drop(columns=[POSITION, GROUP], errors="ignore").reset_index(drop=True)


def values_of(
    results: Evaluations, divided: pd.DataFrame, rows: pd.DataFrame, metric: Metric
) -> Array:
    """A metric for ``divided``, which is ``rows`` broken down. It may be one of the whole."""
    if is_of_samples(metric):
        return broken_down(results, rows, metric)["value"].to_numpy()
    return measured(results, rows, metric).loc[divided[POSITION]].to_numpy()


def broken_down(
    results: Evaluations, rows: pd.DataFrame, metric: Metric | None = None
) -> pd.DataFrame:
    """A row for each of these evaluations and each group of its test samples.

    The ``metric`` becomes the column ``value``. An unfinished evaluation keeps its own counts, and
    is listed under each group that the finished ones on its dataset and protocol have.
    """
    rows = rows.assign(**{POSITION: rows.index})
    if not results.is_divided or rows.empty:
        return rows.assign(value=measured(results, rows, metric)) if metric else rows
    if metric and not is_of_samples(metric):
        raise InputError(
            f"{metric.name} belongs to a whole evaluation, so it cannot be given for a part of the "
            "test samples. Choose another metric, or leave the metadata out."
        )
    parts = _parts(results, rows, metric if metric and metric.formula else None)
    sizes = [len(part["group"]) for part in parts]
    divided = rows.iloc[np.repeat(np.arange(len(rows)), sizes)].reset_index(drop=True)
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    joined[GROUP] = joined.pop("group")
    for place, (name, values) in enumerate(group_values(results, joined[GROUP]).items(), 1):
        divided.insert(place, name, values)
    divided = divided.assign(**joined)
    if metric and not metric.formula:
        divided["value"] = measured(results, divided, metric)
    return divided


def group_values(results: Evaluations, groups: IntArray) -> dict[str, Array]:
    """For these numbers from `Evaluations.groups`, the value of each column."""
    if not (groupings := results.groupings):
        return {}
    places = np.unravel_index(groups, [len(one.values) for one in groupings])
    return {
        one.name: pd.Series(np.array(one.values, object)[own]).infer_objects().to_numpy()
        for one, own in zip(groupings, places, strict=True)
    }


def in_groups(results: Evaluations, index: int) -> dict[int, Array]:
    """One evaluation's test records, with the impostors, for each group that has any."""
    records = results.records(index, impostors=True)
    groups = results.groups(index, records)
    order = np.argsort(groups, kind="stable")
    numbers, starts = np.unique(groups[order], return_index=True)
    return dict(zip(numbers.tolist(), np.split(records[order], starts)[1:], strict=True))


def _parts(results: Evaluations, rows: pd.DataFrame, metric: Metric | None) -> list[dict[str, Any]]:
    """For each row, its groups and their outcomes, as columns."""
    names = [name for name in (*_COUNTS, "accuracy", "reconstruction_error") if name in rows]
    names += ["value"] if metric else []
    finished, met, total = {}, defaultdict[Hashable, set[int]](set), 0
    for index in rows.index[rows["status"] == "complete"]:
        finished[index] = part = _tally(results, index, metric)
        met[_split(results, index)].update(part["group"].tolist())
        _check_size(results, total := total + len(part["group"]))
    ungrouped = math.prod(len(one.values) for one in results.groupings or ()) - 1
    parts = []
    for index, *whole in rows.reindex(columns=names).itertuples():
        if not len((part := finished.get(index, {})).get("group", ())):
            groups = np.array(sorted(met[_split(results, index)]) or [ungrouped])
            _check_size(results, total := total + len(groups))
            part = {"group": groups}
            for name, value in zip(names, whole, strict=True):
                blank = 0 if name in _COUNTS else math.nan  # it has none of the selected samples
                part[name] = np.full(len(groups), blank if index in finished else value)
        parts.append({name: part[name] for name in ("group", *names)})
    return parts


def _split(results: Evaluations, index: int) -> Hashable:
    state = results.states[index]
    return state.entry.dataset, repr(state.config.stages["protocol"])


def _check_size(results: Evaluations, n_rows: int) -> None:
    if n_rows > _MOST_ROWS:
        raise InputError(
            f"A breakdown by {printable(listed(results.breakdown))} would have over "
            f"{_MOST_ROWS:,} rows. Select fewer evaluations, or ask for ranges, as in angle:12,25."
        )


def _tally(results: Evaluations, index: int, metric: Metric | None) -> dict[str, Any]:
    records = results.outcomes(index)
    fields = records.dtype.names or ()
    places, groups = pd.factorize(results.groups(index, records), sort=True)
    known = ~records["impostor"] if "impostor" in fields else np.ones(len(records), bool)

    def total(weights: Array) -> Array:
        return np.bincount(places, weights, len(groups))

    n_test = total(known).astype(np.int64)
    has_error = "reconstruction_error" in fields
    errors = records["reconstruction_error"] if has_error else math.nan
    with np.errstate(invalid="ignore"):
        part = {
            "group": groups,
            "accuracy": total(known & (records["prediction"] == records["label"])) / n_test,
            "reconstruction_error": total(known * errors) / n_test,
            "n_test": n_test,
            "n_done": n_test,
            "n_unconverged": total(known & ~records["converged"]).astype(np.int64),
            "n_undecided": total(known & (records["prediction"] < 0)).astype(np.int64),
            "n_impostors": total(~known).astype(np.int64),
        }
    if metric:
        each = in_groups(results, index).values()
        part["value"] = np.array([metric.of_records(results, index, own) for own in each])
    return part
