"""What a report opens with: which method wins under each condition, and whether clearly."""

from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from dasksub.phrases import listed
from dasksub.results.breakdown import POSITION
from dasksub.results.evaluations import Evaluations
from dasksub.results.metrics import METRICS, Metric
from dasksub.results.tables.cells import denoised, mark_footnotes, signed, summarise
from dasksub.results.tables.leaders import Standing, best_settings, standings, tie_test
from dasksub.results.tables.pivot import in_table_order
from dasksub.results.tables.points import (
    IS_MEAN,
    MEAN_FOOTNOTE,
    Labels,
    arranged,
    axes_of,
    contenders,
    label_tuples,
    labelled_points,
    title,
)
from dasksub.results.tables.text_table import TextTable
from dasksub.results.tuned_rows import chosen_settings, tuned_footnote

_Key = tuple[Labels, str]  # a condition and a contender
_MOST_NAMED, _MOST_METHODS = 4, 20
_PICKED = "†"
_PICKED_FOOTNOTE = (
    f"Marked {_PICKED}: for lack of validation rows this setting was picked by its test {{}}, "
    "which flatters it. Add validation = 0.2 to [protocol] for a fair choice."
)
_FEATURES_FOOTNOTE = (
    "The features' settings compete as they stand, so the winner's was picked on the test rows, "
    "which flatters it. `dasksub show --over features` chooses it on validation rows."
)


class Answer:
    """The standing of the contenders under each condition.

    Each method enters with one setting: the tuned one, or else its best on the test rows. A lone
    method's settings compete with each other.
    """

    def __init__(self, results: Evaluations, metric: Metric = METRICS["accuracy"]) -> None:
        self._results = results = arranged(results, metric)[0]
        points, labels = labelled_points(results, metric, [], tune=True)
        self._metric, self._rivals = metric, contenders(labels)
        self.noun = metric.noun or "accuracy"
        axes = [axis for axis in axes_of(results) if axis != self._rivals]
        self._axes = [axis for axis in axes if labels[axis].nunique() > 1] or ["dataset"]
        names = labels[self._rivals]
        self._by_family = self._rivals == "method" and labels["family"].nunique() > 1
        if self._by_family:
            points, picked = best_settings(results, points, labels)
            labels = labels.loc[points.index]
            is_picked = picked["method"] != labels["method"]
            names = labels["method"].mask(is_picked, labels["method"] + f" {_PICKED}")
        else:
            is_picked = (labels["setting"] != "") & ~points["tuned"]
            is_picked &= self._rivals == "method" and names.nunique() > 1
            names = names.mask(is_picked, names + f" {_PICKED}")
        self._points, self._labels, self._has_picked = points, labels, is_picked.any()
        conditions = label_tuples(labels, self._axes)
        self._keys: list[_Key] = list(zip(conditions, names, strict=True))
        self._cells = summarise(points, self._keys, metric)
        places = zip(conditions, self._keys, strict=True)
        self._standings = standings(results, points, metric, self._cells, places)

    def table(self) -> TextTable | None:
        """A row for each condition that has a figure."""
        if not self._standings:
            return None
        order = in_table_order(self._results, list(self._standings), self._axes, self._points)
        rows = [[*condition, *self._row(self._standings[condition])] for condition in order]
        header = [*self._axes, "winner", self.noun, "margin", "tied with it"]
        if self._rivals == "method":
            chosen = self._chosen()
            if any(settings := [chosen.get(self._standings[one].best[0], "") for one in order]):
                header.append("its setting")
                rows = [[*row, own] for row, own in zip(rows, settings, strict=True)]
        # A winner means less where a rival has no figure.
        absent: dict[Labels, list[str]] = {condition: [] for condition in order}
        for (condition, name), cell in self._cells.items():
            if not cell.repeats and condition in absent:
                why = "" if cell.placeholder == "-" else f" ({cell.placeholder})"
                absent[condition].append(name + why)
        if any(absent.values()):
            header.append("no figure")
            for row, names in zip(rows, absent.values(), strict=True):
                row.append(listed(names, _MOST_NAMED))
        heading = title(self._results, self._metric, self._labels, [*self._axes, self._rivals])
        return TextTable(heading, header, rows, len(self._axes), self._footnotes())

    def sentence(self) -> str:
        """How often each contender leads, and how often no other is tied with it."""
        column = "family" if self._by_family else self._rivals
        called = dict(zip(self._keys, self._labels[column], strict=True))
        is_mean = zip(self._keys, self._points[IS_MEAN], strict=True)
        means = {condition for (condition, _), own in is_mean if own}
        contests = [s for c, s in self._standings.items() if c not in means and s.ranked[1:]]
        words = [_verdict(contests, called)] if contests else []
        if overall := [s for c, s in self._standings.items() if c in means and s.ranked[1:]]:
            words.append(f"In the mean over the test sets: {_verdict(overall, called)}")
        return " ".join(words)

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

    def _chosen(self) -> dict[_Key, str]:
        """The settings that validation rows chose for each tuned contender, the commonest first."""
        points = self._points.set_index(POSITION)
        choices = chosen_settings(self._results, points[~points.index.duplicated()])
        counts = defaultdict[_Key, Counter[str]](Counter)
        for key, position in zip(self._keys, points.index, strict=True):
            counts[key].update(filter(None, choices[position]))
        return {
            key: listed([one for one, _ in own.most_common()], 2) for key, own in counts.items()
        }

    def _row(self, standing: Standing) -> list[str]:
        winner, *rest = standing.ranked
        leader = self._cells[winner]
        if not rest:
            return [winner[1], leader.brief, "-", "no rival"]
        margin = signed(denoised(leader.mean) - denoised(self._cells[rest[0]].mean))
        names = [key[1] + self._cells[key].marks for key in standing.others]
        others = listed(names, _MOST_METHODS if self._by_family else _MOST_NAMED)
        nobody = "none" if standing.is_tested else "untested"
        return [winner[1], leader.brief, margin, others or nobody]

    def _footnotes(self) -> list[str]:
        named = [key for own in self._standings.values() for key in (own.best[0], *own.others)]
        swept = [stage for (stage, _), names in self._results.varying().items() if names]
        return [
            "The margin is over the next best, in points. Tied: a paired test cannot tell these "
            f"from the winner ({tie_test(self._metric)}, with Holm's correction within the row, at "
            "0.05).",
            *mark_footnotes(self._cells[key] for key in named),
            *([_PICKED_FOOTNOTE.format(self.noun)] if self._has_picked else []),
            *([_FEATURES_FOOTNOTE] if self._rivals == "features" and "features" in swept else []),
            *([tuned_footnote(self._results)] if self._points["tuned"].any() else []),
            *([MEAN_FOOTNOTE] if self._points[IS_MEAN].any() else []),
        ]


def _verdict(contests: list[Standing], called: dict[_Key, str]) -> str:
    is_tested = all(one.is_tested for one in contests)
    if len(contests) == 1:
        winner, *others = (called[key] for key in (contests[0].best[0], *contests[0].others))
        if others:
            return f"{winner} comes first, but cannot be told from {listed(others, _MOST_NAMED)}."
        return f"{winner} leads{' by more than noise' * is_tested}."
    leads = Counter(called[one.best[0]] for one in contests if not one.best[1:])
    clear = Counter(called[one.best[0]] for one in contests if not one.others)
    shared = len(contests) - leads.total()
    parts = [_tally(leads)] if leads else []
    parts += [f"the lead is shared in {shared:,}"] if shared else []
    if not is_tested:
        noise = "They are too many to test; --where narrows them."
    else:
        noise = f"By more than noise, {_tally(clear)}." if clear else "No lead is more than noise."
    return f"Of {len(contests):,} conditions, {'; '.join(parts)}. {noise}"


def _tally(leads: Counter[str]) -> str:
    """As in "src leads in 3, nsc in 1"."""
    (name, count), *others = leads.most_common()
    words = [f"{name} leads in {count:,}", *(f"{n} in {own:,}" for n, own in others)]
    if rest := sum(own for _, own in others[_MOST_NAMED - 1 :]):
        words[_MOST_NAMED:] = [f"others in {rest:,}"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
