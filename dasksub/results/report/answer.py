"""What a report opens with: which method wins under each condition, and whether clearly."""

from collections import Counter
from typing import Any

import pandas as pd

from dasksub.phrases import counted, listed
from dasksub.results.breakdown import POSITION
from dasksub.results.evaluations import Evaluations
from dasksub.results.metrics import METRICS
from dasksub.results.tables.cells import denoised, mark_footnotes, summarise
from dasksub.results.tables.leaders import Standing, best_settings, standings
from dasksub.results.tables.pivot import in_table_order
from dasksub.results.tables.points import (
    IS_MEAN,
    MEAN_FOOTNOTE,
    arranged,
    axes_of,
    contenders,
    label_tuples,
    labelled_points,
    title,
)
from dasksub.results.tables.text_table import TextTable
from dasksub.results.tuned_rows import tuned_footnote

_ACCURACY = METRICS["accuracy"]
_PICKED = "†"
_PICKED_FOOTNOTE = (
    f"Marked {_PICKED}: for lack of validation rows this setting was picked by its test accuracy, "
    "which flatters it. Add validation = 0.2 to [protocol] for a fair choice."
)


class Answer:
    """The standing of the contenders under each condition.

    Each method enters with one setting: the tuned one, or else its best on the test rows. A lone
    method's settings compete with each other.
    """

    def __init__(self, results: Evaluations) -> None:
        self._results = results = arranged(results, _ACCURACY)[0]
        points, labels = labelled_points(results, _ACCURACY, [], tune=True)
        self._rivals = rivals = contenders(labels)
        axes = [axis for axis in axes_of(results) if axis != rivals]
        self._axes = [axis for axis in axes if axis == "dataset" or labels[axis].nunique() > 1]
        names = labels[rivals]
        self.is_lone = rivals == "method" and labels["family"].nunique() == 1
        if rivals == "method" and not self.is_lone:
            points, picked = best_settings(results, points, labels)
            labels = labels.loc[points.index]
            names = labels["method"].mask(
                picked["method"] != labels["method"], labels["method"] + f" {_PICKED}"
            )
        self._points, self._labels = points, labels
        self._conditions = label_tuples(labels, self._axes)
        self._keys = list(zip(self._conditions, names, strict=True))
        self._cells = summarise(points, self._keys, _ACCURACY)
        places = zip(self._conditions, self._keys, strict=True)
        self._standings = standings(results, points, _ACCURACY, self._cells, places)

    def table(self) -> TextTable | None:
        """A row for each condition that has a figure."""
        if not self._standings:
            return None
        order = in_table_order(self._results, list(self._standings), self._axes, self._points)
        rows = [[*condition, *self._row(self._standings[condition])] for condition in order]
        notes = [
            "The margin is over the next best, in points. Tied: a paired test cannot tell these "
            "from the winner (McNemar, with Holm's correction within the row, at 0.05).",
            *mark_footnotes(self._cells[own.best[0]] for own in self._standings.values()),
        ]
        if any(name.endswith(_PICKED) for _, name in self._keys):
            notes.append(_PICKED_FOOTNOTE)
        elif self.is_lone and self._labels["method"].nunique() > 1:
            notes.append(_PICKED_FOOTNOTE.replace(f"Marked {_PICKED}: for", "For"))
        notes += [tuned_footnote(self._results)] if self._points["tuned"].any() else []
        notes += [MEAN_FOOTNOTE] if self._points[IS_MEAN].any() else []
        if count := sum(not cell.repeats for cell in self._cells.values()):
            notes.append(f"Left out, as unfinished or failed: {counted(count, 'contender')}.")
        heading = title(self._results, _ACCURACY, self._labels, [*self._axes, self._rivals])
        header = [*self._axes, "winner", "accuracy", "margin", "tied with it"]
        return TextTable(heading, header, rows, len(self._axes), notes)

    def sentence(self) -> str:
        """How often each contender wins, and how often no other is tied with it."""
        by_family = self._rivals == "method" and not self.is_lone
        called = dict(
            zip(self._keys, self._labels["family" if by_family else self._rivals], strict=True)
        )
        means = {
            key[0]
            for key, is_mean in zip(self._keys, self._points[IS_MEAN], strict=True)
            if is_mean
        }
        contests = [s for c, s in self._standings.items() if c not in means and s.ranked[1:]]
        wins = Counter(called[key] for one in contests for key in one.best)
        clear = Counter(
            called[one.best[0]] for one in contests if one.tied == [] and not one.best[1:]
        )
        if not wins:
            return ""
        if len(contests) == 1:
            (one,) = contests
            others = [called[key] for key in (*one.best[1:], *(one.tied or ()))]
            how = f"but cannot be told from {listed(others, 4)}" if others else "by more than noise"
            return f"{called[one.best[0]]} leads, {how}."
        leads = [
            f"{name} in {count} ({clear[name]} by more than noise)"
            for name, count in wins.most_common()
        ]
        return f"Of {len(contests):,} conditions, the lead goes to {listed(leads, 4)}."

    def hardest(self, most: int) -> list[tuple[int, dict[str, Any]]]:
        """The leaders where the winner does worst: each an evaluation and its metadata's values.

        Several datasets each give their hardest condition's winner, and a single one its best few.
        """
        done = self._points.assign(place=self._keys)
        done = done[done["value"].notna() & ~done[IS_MEAN]].sort_values("repeat", kind="stable")
        first = {row["place"]: row for row in reversed(done.to_dict("records"))}
        found = [own for own in self._standings.values() if own.best[0] in first]
        by_dataset: dict[str, Standing] = {}
        for own in sorted(found, key=lambda own: self._cells[own.best[0]].mean):
            by_dataset.setdefault(first[own.best[0]]["dataset"], own)
        each = max(1, most // max(1, len(by_dataset)))
        rows = [first[key] for own in by_dataset.values() for key in own.ranked[:each]][:most]
        names = self._results.breakdown
        return [(row[POSITION], {n: row[n] for n in names if pd.notna(row[n])}) for row in rows]

    def _row(self, standing: Standing) -> list[str]:
        ranked, best, tied = standing
        leader = self._cells[best[0]]
        if not ranked[1:]:
            return [best[0][1], leader.brief, "-", "no rival"]
        margin = denoised(leader.mean - self._cells[ranked[1]].mean)
        others = listed([name for _, name in (*best[1:], *(tied or ()))], 5)
        return [
            best[0][1],
            leader.brief,
            f"{margin:+.1f}",
            others or ("none" if tied == [] else "untested"),
        ]
