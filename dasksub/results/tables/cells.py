"""One figure from an evaluation's repeats, with its spread and its marks."""

import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dasksub.errors import InputError
from dasksub.intervals import wilson
from dasksub.phrases import printable
from dasksub.results.metrics import Metric

_MARKS = {
    "*": "some repeats have no result",
    "!": "a repeat or a candidate setting failed",
    "~": "a solver or decomposition did not converge",
    "^": "the chosen setting is at the edge of its grid, so a wider grid may do better",
    "?": "for some samples no class was singled out, which counts as wrong",
}
_NEEDED = [
    *("key", "repeat", "status", "value", "n_done", "n_test", "n_validation"),
    *("rival_failed", "n_unconverged", "n_undecided", "fitted_features_converged", "at_edge"),
]


@dataclass(frozen=True)
class Cell:
    """What a table shows for one setting. Numbers are in the metric's shown unit."""

    mean: float = math.nan
    repeats: int = 0  # that differ from each other
    deviation: float | None = None
    interval: tuple[float, float] | None = None  # of a single run
    marks: str = ""
    placeholder: str = "-"  # shown when there is no figure
    digits: str = ".1f"
    emphasis: str = ""  # as in `TextTable.emphasis`

    @property
    def band(self) -> tuple[float, float]:
        """The ends of the spread, for a plot."""
        reach = self.deviation or 0
        return self.interval or (self.mean - reach, self.mean + reach)

    @property
    def figure(self) -> str:
        """The mean with its deviation, or why there is none."""
        if not self.repeats:
            return self.placeholder
        if self.deviation is None:
            return self.number(self.mean)
        deviation = float(f"{self.deviation:.2g}") if "g" in self.digits else self.deviation
        return f"{self.number(self.mean)} ± {self.number(deviation)}"

    @property
    def brief(self) -> str:
        """The mean and the marks alone."""
        return self.number(self.mean) + self.marks if self.repeats else self.placeholder

    @property
    def bounds(self) -> str:
        """The interval in brackets, if there is one."""
        return "[{}, {}]".format(*map(self.number, self.interval)) if self.interval else ""

    @property
    def stacked(self) -> str:
        """The whole cell, with the interval on a line of its own."""
        return f"{self.figure}{self.marks}\n{self.bounds}".strip()

    def __str__(self) -> str:
        return f"{self.figure} {self.bounds}".strip() + self.marks

    def number(self, value: float) -> str:
        """A value in the cell's digits."""
        written = format(denoised(value), self.digits)
        return f"{value:.0f}" if "e+0" in written else written


def denoised(value: float) -> float:
    """The value without its last bits, by which two sums of the same repeats may round apart."""
    return float(f"{value:.12g}")


def signed(points: float) -> str:
    """A difference to a tenth, or to its first digit if that would show it as zero."""
    points = round(points, 9)
    if 0 < abs(points) < 0.05:
        return f"{points:+.{-math.floor(math.log10(abs(points)))}f}"
    return f"{points:+.1f}" if points else "0.0"


def summarise(rows: pd.DataFrame, keys: Iterable[Any], metric: Metric) -> dict[Any, Cell]:
    """A cell for each key. ``rows`` come from `reported_rows`, with the metric as ``value``."""
    groups: defaultdict[Hashable, dict[str, Any]] = defaultdict(dict)
    owners: dict[Hashable, Hashable] = {}
    for key, row in zip(keys, rows.reindex(columns=_NEEDED).itertuples(), strict=True):
        # A cell has one setting in each repeat, so that nothing but repeats can be averaged.
        if owners.setdefault((key, row.repeat), row.key) != row.key:
            raise InputError(
                f"Different datasets or settings would share the label {printable(str(key))}. "
                "Rename one, or select one of them."
            )
        groups[key][row.key] = row  # repeats with one key are one measurement
    return {key: _cell(list(repeats.values()), metric) for key, repeats in groups.items()}


def legend(cells: Collection[Cell]) -> list[str]:
    """Footnotes that explain the spreads and marks of these cells."""
    footnotes = []
    if counts := sorted({cell.repeats for cell in cells if cell.deviation is not None}):
        span = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
        footnotes.append(f"Mean ± standard deviation over {span} repeats.")
        if any(cell.repeats == 1 and not cell.interval for cell in cells):
            footnotes.append("A figure without ± is from a single run.")
    if any(cell.interval for cell in cells):
        footnotes.append("In brackets: the 95% Wilson interval of a single run.")
    return footnotes + mark_footnotes(cells)


def brief_legend(cells: Collection[Cell]) -> list[str]:
    """The footnotes for cells that are shown without their spreads."""
    widest = []
    if repeated := [cell for cell in cells if cell.deviation is not None]:
        cell = max(repeated, key=lambda cell: cell.deviation or 0)
        widest.append(
            f"Means over up to {max(cell.repeats for cell in repeated)} repeats, with standard "
            f"deviations of at most {cell.number(cell.deviation or 0)}."
        )
    if reaches := [(abs(end - c.mean), c) for c in cells for end in c.interval or ()]:
        reach, cell = max(reaches, key=lambda pair: pair[0])
        widest.append(
            f"The 95% interval of a single run reaches at most {cell.number(reach)} away."
        )
    return widest + mark_footnotes(cells)


def mark_footnotes(cells: Iterable[Cell]) -> list[str]:
    """What each mark in these cells means."""
    used = {mark for cell in cells for mark in cell.marks}
    return [f"Marked {mark}: {meaning}." for mark, meaning in _MARKS.items() if mark in used]


def _cell(repeats: list[Any], metric: Metric) -> Cell:
    finished = [row for row in repeats if not math.isnan(row.value)]
    if not finished:
        return Cell(placeholder=_why_no_figure(repeats))
    flags = {
        "*": len(finished) < len(repeats),
        "!": any(row.status == "failed" or row.rival_failed for row in repeats),
        "~": any(row.n_unconverged or row.fitted_features_converged == 0 for row in finished),
        "^": any(isinstance(row.at_edge, str) and row.at_edge for row in finished),
        "?": any(row.n_undecided for row in finished),
    }
    values = [row.value * metric.scale for row in finished]
    mean, deviation, interval = statistics.fmean(values), None, None
    if len(values) > 1:
        deviation = math.sqrt(sum((value - mean) ** 2 for value in values) / (len(values) - 1))
    elif metric.n_column and (n := getattr(finished[0], metric.n_column)) > 0:
        low, high = wilson(finished[0].value, n)
        interval = (low * metric.scale, high * metric.scale)
    marks = "".join(mark for mark, applies in flags.items() if applies)
    return Cell(mean, len(values), deviation, interval, marks, digits=metric.digits)


def _why_no_figure(repeats: list[Any]) -> str:
    statuses = {row.status for row in repeats}
    if "failed" in statuses:
        return "failed"
    if "partial" in statuses:
        done, wanted = sum(row.n_done for row in repeats), sum(row.n_test for row in repeats)
        return f"partial {done * 100 // max(wanted, 1)}%"
    if "complete" in statuses:
        return "-"
    return "stopped" if "stopped" in statuses else "not chosen"
