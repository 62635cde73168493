"""Which of a table's conditions lie along one curve."""

from collections import defaultdict
from typing import Any

import pandas as pd

from dasksub.data.layout import TEST_SET
from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import STRENGTHS
from dasksub.results.parameter_values import is_absent, is_number, text
from dasksub.results.tables.points import UNDIVIDED, Labels, label_tuples

Stops = dict[int, tuple[float, str]]  # for each condition, its place on the axis and its tick


def phrase(labels: Labels, axes: list[str]) -> str:
    """A condition in words."""
    words = [f"no {a}" if one == "none" else one for a, one in zip(axes, labels, strict=True)]
    return ", ".join(word for word in words if word != UNDIVIDED)


def curves(
    results: Evaluations,
    points: pd.DataFrame,
    labels: pd.DataFrame,
    axes: list[str],
    conditions: list[int],
) -> list[dict[str, Any]]:
    """A panel for each corruption with a swept number; or else one along corruptions or test sets.

    ``axes`` tell the conditions apart, and ``conditions`` has each point's, as a number.
    """
    firsts = ~pd.Index(conditions).duplicated()
    points, labels = points[firsts], labels[firsts]
    numbers = pd.Series(conditions)[firsts].tolist()
    panels = _along_numbers(results, points, labels, axes, numbers) if "corruption" in axes else {}
    named = next((axis for axis in ("corruption", TEST_SET) if axis in axes), None)
    if named and not panels:
        others = [axis for axis in axes if axis != named]
        for number, rest, tick in zip(
            numbers, label_tuples(labels, others), labels[named], strict=True
        ):
            stops = panels.setdefault((phrase(rest, others), ""), {})
            stops[number] = len(stops), tick
    return [
        {"title": title, "axis": axis, "stops": sorted((*stop, n) for n, stop in stops.items())}
        for (title, axis), stops in panels.items()
        if len(stops) > 1
    ]


def _along_numbers(
    results: Evaluations,
    points: pd.DataFrame,
    labels: pd.DataFrame,
    axes: list[str],
    numbers: list[int],
) -> dict[tuple[str, str], Stops]:
    """By title and axis. Clean data starts each curve along a strength, at 0."""
    others = [axis for axis in axes if axis != "corruption"]
    rests = label_tuples(labels, others)
    is_clean = (points["corruption"] == "none").tolist()
    clean = {rest: n for rest, n, own in zip(rests, numbers, is_clean, strict=True) if own}
    panels: dict[tuple[str, str], Stops] = defaultdict(dict)
    for corruption, own in points.groupby("corruption", sort=False):
        if not (x := _swept(own)):
            continue
        names = results.labels(points, without=[x])["corruption"]
        for number, rest, kind, name, value in zip(
            numbers, rests, points["corruption"], names, points[x].tolist(), strict=True
        ):
            if kind == corruption and not is_absent(value):
                title = f"{phrase(rest, others)}, {name}"
                stops = panels[title, x.removeprefix("corruption_")]
                stops[number] = value, text(value)
                if x in STRENGTHS and rest in clean and own[x].min() > 0:
                    stops[clean[rest]] = 0, "0"
    # A single strength of each corruption compares better side by side.
    return panels if any(len(stops) > 1 + bool(clean) for stops in panels.values()) else {}


def _swept(points: pd.DataFrame) -> str | None:
    """One corruption's number with the most values; of equals, a strength."""
    counts = {
        name: (len(values), name in STRENGTHS)
        for name in points.filter(regex="^corruption_")
        if (values := set(points[name].dropna().tolist())) and all(map(is_number, values))
    }
    return max(counts, key=counts.__getitem__, default=None)
