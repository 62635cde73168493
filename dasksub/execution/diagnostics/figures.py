"""The tab's figures. They come from the code behind `show`, so that the two cannot differ."""

import math
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import pandas as pd

from dasksub.execution.diagnostics.candidates import candidates
from dasksub.execution.diagnostics.curves import curves, phrase
from dasksub.intervals import wilson
from dasksub.results.breakdown import POSITION
from dasksub.results.evaluations import Evaluations
from dasksub.results.metrics import METRICS, Metric
from dasksub.results.parameter_values import text
from dasksub.results.tables import footnotes
from dasksub.results.tables.cells import Cell, legend, summarise
from dasksub.results.tables.chosen_settings import tally
from dasksub.results.tables.leaders import standings
from dasksub.results.tables.pivot import main_metrics
from dasksub.results.tables.points import (
    IS_MEAN,
    MEAN_FOOTNOTE,
    arranged,
    axes_of,
    contenders,
    label_tuples,
    labelled_points,
    why_absent,
)
from dasksub.results.tuned_rows import chosen_settings, tuned_footnote, why_unchosen
from dasksub.store.manifest import Manifest
from dasksub.sweep.plan import Plan
from dasksub.tuning.choice import group_key
from dasksub.tuning.states import EvaluationState

_ACCURACY = METRICS["accuracy"]
_MOST_SKIPS = 5  # beyond which those that are alike are joined


def figures(plan: Plan, manifest: Manifest, *, live: bool) -> dict[str, Any]:
    """What the page draws, as JSON. While ``live``, unfinished rows have their accuracy so far.

    ``manifest`` is the stored one, which knows the datasets' test sets.
    """
    results = Evaluations(plan.store, manifest)
    results.checks.changes = {}  # the run has checked its datasets, which means reading them
    skips = footnotes.skips(results)
    return {
        "tables": [
            _Table(plan, results, METRICS[name], live=live).as_json()
            for name in main_metrics(results)
        ],
        "failures": footnotes.failures(results),
        "remarks": [
            footnotes.status_line(results),
            *(footnotes.skips(results, brief=True) if len(skips) > _MOST_SKIPS else skips),
        ],
        "warnings": footnotes.data_warnings(results),
        "terms": _terms(results),
    }


class _Table:
    """One metric: a row for each cell of `show`'s table, grouped by condition."""

    def __init__(self, plan: Plan, results: Evaluations, metric: Metric, *, live: bool) -> None:
        self._plan, self._metric, self._live = plan, metric, live
        self._results, _ = arranged(results, metric)
        self._counts_so_far = live and metric is _ACCURACY
        shown = self._results
        if self._counts_so_far and shown.is_divided:
            shown = _as_if_complete(shown)
        self._points, self._labels = labelled_points(shown, metric, [], tune=True)
        self._rivals = contenders(self._labels)
        axes = [axis for axis in axes_of(self._results) if axis != self._rivals]
        self._axes = [a for a in axes if a == "dataset" or self._labels[a].nunique() > 1]
        self._conditions = label_tuples(self._labels, self._axes)
        self._keys = list(zip(self._conditions, self._labels[self._rivals].tolist(), strict=True))
        self._cells = summarise(self._points, self._keys, metric)

        self._groups: dict[Hashable, list[EvaluationState]] = defaultdict(list)
        for state in results.states[: len(results.manifest.entries)]:
            if not state.entry.skipped:
                self._groups[group_key(state.entry, state.config)].append(state)
        every = pd.DataFrame({"config": range(len(results.manifest.configs))})
        names = results.labels(every.assign(dataset=results.manifest.datasets[0].name))
        self._settings = names["setting"].tolist()
        whole = self._points.drop_duplicates(POSITION).set_index(POSITION, drop=False)
        self._chosen = chosen_settings(self._results, whole).to_dict()

    def as_json(self) -> dict[str, Any]:
        points, members = self._points, defaultdict(list)
        names = [POSITION, "tuned", "value", "n_done", IS_MEAN]
        facts = points[names].set_axis(["position", "tuned", "value", "n", "is_mean"], axis=1)
        for key, point in zip(self._keys, facts.itertuples(), strict=True):
            members[key].append(point)
        families = dict(zip(self._keys, self._labels[self._family].tolist(), strict=True))
        ties = set() if self._live else self._ties()
        numbers = {one: number for number, one in enumerate(dict.fromkeys(self._conditions))}
        rows = [
            {"condition": numbers[key[0]], "name": key[1], "family": families[key]}
            | {"tied": key in ties}
            | self._row(self._cells[key], own)
            for key, own in members.items()
        ]
        notes = legend(
            [self._cells[key] for key, row in zip(members, rows, strict=True) if not row["open"]]
        )
        notes += [tuned_footnote(self._results)] if points["tuned"].any() else []
        notes += [MEAN_FOOTNOTE] if points[IS_MEAN].any() else []
        notes += why_absent(self._results, points, self._metric) + why_unchosen(self._results)
        places = [numbers[condition] for condition in self._conditions]
        return {
            "title": self._metric.title,
            "conditions": [phrase(condition, self._axes) for condition in numbers],
            "rows": rows,
            "curves": curves(self._results, points, self._labels, self._axes, places),
            "notes": notes,
        }

    @property
    def _family(self) -> str:
        return "family" if self._rivals == "method" else self._rivals

    def _ties(self) -> set[Any]:
        places = zip(self._conditions, self._keys, strict=True)
        found = standings(self._results, self._points, self._metric, self._cells, places)
        return {key for standing in found.values() for key in standing.tied or ()}

    def _row(self, cell: Cell, points: list[Any]) -> dict[str, Any]:
        """A cell's figure and progress, and for a tuned method its choice and its candidates."""
        states = [self._results.states[point.position] for point in points]
        is_tuned = points[0].tuned
        groups = [self._groups[group_key(one.entry, one.config)] for one in states]
        working = [one for group in groups for one in group] if is_tuned else states
        done, pending = self._plan.whole_workload(working)
        is_open = self._live and any(one.status == "partial" for one in (*states, *working))
        if is_open:
            cell = self._so_far(cell, points, states)
        row = {
            "text": str(cell) if cell.repeats or not is_open else "",
            "figure": [cell.mean, *cell.band] if cell.repeats else None,
            "open": is_open,
            "done": done / max(1, done + pending),
            "configs": sorted({one.entry.config for one in working}),
        }
        if is_tuned:
            chosen = [self._chosen[point.position] for point in points]
            row |= candidates(working, self._settings) | {
                "chosen": tally(filter(None, (one for own in chosen for one in own)), 4),
                "choices": [sum(map(bool, chosen)), len(chosen)],
            }
        return row

    def _so_far(self, cell: Cell, points: list[Any], states: list[EvaluationState]) -> Cell:
        """The repeats' samples pooled, since one that has just begun should count for little."""
        if not self._counts_so_far:
            return cell
        if points[0].is_mean or _clusters(states[0]):  # a mean might still lack whole test sets
            return Cell()
        scored = {}
        for point, state in zip(points, states, strict=True):
            accuracy = point.value if self._results.is_divided else state.test.accuracy
            if point.n and not math.isnan(accuracy):
                scored[state.entry.key] = accuracy, point.n
        if not scored:
            return Cell()
        sizes = [n for _, n in scored.values()]
        mean = sum(accuracy * n for accuracy, n in scored.values()) / sum(sizes)
        low, high = wilson(mean, max(sizes))  # repeats may score the same rows again
        return Cell(100 * mean, 1, interval=(100 * low, 100 * high))


def _clusters(state: EvaluationState) -> bool:
    """A cluster's number is not a class until all rows are in and have been matched."""
    return bool(state.config.columns["protocol"] == "clustering")


def _as_if_complete(results: Evaluations) -> Evaluations:
    """The results with each begun evaluation as complete, so that its samples are broken down."""
    shown = results.restricted(results.frame.index)
    states = [results.states[index] for index in shown.frame.index]
    begun = [
        one.status == "partial" and bool(one.meets_test_rows and one.test.done) for one in states
    ]
    shown.frame = shown.frame.assign(status=shown.frame["status"].mask(begun, "complete"))
    return shown


def _terms(results: Evaluations) -> list[list[str]]:
    """For each config, the words that a filter may match besides those that the page shows."""
    return [
        [f"{name}={text(value)}" for name, value in config.columns.items()]
        for config in results.manifest.configs
    ]
