"""Which evaluations face each other in a comparison."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dasksub.errors import InputError
from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import label_column
from dasksub.results.parameter_values import listing
from dasksub.results.selection import described, selector
from dasksub.results.tables.leaders import PICKED
from dasksub.results.tables.points import AXES, Labels, contending_axis, label_tuples
from dasksub.results.tuned_rows import TUNED, reported_rows, tuned_footnote

Selector = str | Mapping[str, Any]
_Side = dict[Labels, dict[str, dict[int, int]]]  # situation -> contender -> repeat -> evaluation
_MOST_PAIRS = 5000


class Pair(NamedTuple):
    """Two contenders that meet on the same dataset, protocol, corruption and features."""

    conditions: Labels
    a: str
    b: str
    repeats: dict[int, tuple[int, int]]  # the two evaluations of each distinct repeat


class Pairing:
    """The pairs that some selectors ask for.

    Evaluations meet where they agree in all but the method and the stages that all selectors
    name. A ``picked`` method has one setting under each condition, picked by test accuracy.
    """

    def __init__(
        self, results: Evaluations, selectors: Sequence[Selector], picked: Collection[str] = ()
    ) -> None:
        self._results, self._picked = results, picked
        wanted = _selections(results, selectors)
        self._named_stages = [
            axis for axis in AXES[1:-1] if all(_names_stage(one, axis) for one in wanted)
        ]
        self.axes = tuple(axis for axis in AXES[:-1] if axis not in self._named_stages)
        self.unfinished = 0
        self.footnotes: dict[str, None] = {}  # on tuning, in order
        self.at_edge: set[int] = set()  # the tuned evaluations whose grid may be too narrow
        self._sides = [self._side(one) for one in wanted]

    def pairs(self) -> list[Pair]:
        """Every pair. It refuses if there are none, or too many to read."""
        found = list(itertools.islice(self._pairs(), _MOST_PAIRS + 1))
        if len(found) > _MOST_PAIRS:
            raise InputError(
                f"That would be over {_MOST_PAIRS:,} comparisons. Name one setting of each "
                "method, as in src:alpha=0.05, or run with validation rows to choose it."
            )
        if not found:
            names = dict.fromkeys(n for side in self._sides for own in side.values() for n in own)
            is_tuned = any(TUNED in name for name in names)
            hint = " A method's own settings meet if you name them, as in nsc:rank=5 nsc:rank=9."
            raise InputError(
                "There is nothing to compare: that takes two different settings, both finished, on "
                "the same dataset, protocol, corruption and features. "
                f"Finished: {listing(names) or 'none'}.{hint * is_tuned}"
            )
        return found

    def _pairs(self) -> Iterator[Pair]:
        for conditions in dict.fromkeys(key for side in self._sides for key in side):
            sides = [list(side.get(conditions, {}).items()) for side in self._sides]
            if len(sides) == 1:
                sides = [[contender] for contender in sides[0]]
            met: set[tuple[str, str]] = set()
            for one, other in itertools.combinations(sides, 2):
                for (a, of_a), (b, of_b) in itertools.product(one, other):
                    if a != b and {(a, b), (b, a)}.isdisjoint(met):
                        met.add((a, b))
                        if repeats := self._distinct_repeats(of_a, of_b):
                            yield Pair(conditions, a, b, repeats)

    def _distinct_repeats(self, a: dict[int, int], b: dict[int, int]) -> dict[int, tuple[int, int]]:
        first: dict[tuple[str, ...], int] = {}
        for repeat in sorted(a.keys() & b.keys()):
            keys = tuple(self._results.states[side[repeat]].entry.key for side in (a, b))
            first.setdefault(keys, repeat)
        return {repeat: (a[repeat], b[repeat]) for repeat in first.values()}

    def _side(self, wanted: dict[str, Any]) -> _Side:
        results = self._results
        selected = results.filter(**wanted)
        if of_samples := [n for n in selected.selection if n in wanted and n in results.metadata]:
            raise InputError(
                f"Both sides must meet the same samples, so select {listing(of_samples)} for the "
                "whole comparison, with --where or filter()."
            )
        points = reported_rows(selected, tune=True)
        self.unfinished += int((points["status"] != "complete").sum())
        points = points[points["status"] == "complete"]
        if points["tuned"].any():
            self.footnotes[tuned_footnote(results)] = None
        self.at_edge.update(points.index[points["at_edge"] != ""])
        labels = results.labels(points).assign(dataset=points["dataset"])
        fixed = {
            name: selected.selection[name]
            for name in wanted
            if name not in ("repeat", "label") and name.partition("_")[0] not in AXES
        }
        tuned = labels["family"] + (f" {described(fixed)} {TUNED}" if fixed else f" {TUNED}")
        names = labels["method"].mask(points["tuned"], tuned)
        names = names.mask(labels["family"].isin(self._picked), labels["family"] + PICKED)
        for axis in self._named_stages:
            names += ", " + labels[axis].replace("none", f"no {axis}")
        side: _Side = defaultdict(lambda: defaultdict(dict))
        met = label_tuples(labels, self.axes)
        places = zip(met, names, points["repeat"], points.index, strict=True)
        for conditions, name, repeat, index in places:
            side[conditions][name][repeat] = index
        return side


def _selections(results: Evaluations, selectors: Sequence[Selector]) -> list[dict[str, Any]]:
    """Each selector as a selection; with none, one for each contender.

    A bare name is a method's, or else a feature step's.
    """
    frame = results.frame
    if not selectors:
        axis = contending_axis(results)
        column = label_column(axis) if label_column(axis) in frame else axis
        return [{column: name} for name in frame[column].unique()]
    wanted = [selector(one) if isinstance(one, str) else dict(one) for one in selectors]
    methods, steps = ({*frame[s], *frame.get(label_column(s), ())} for s in ("method", "features"))
    for one in wanted:
        if one.get("method") in list(steps - methods):
            one["features"] = one.pop("method")
    return wanted


def _names_stage(conditions: Mapping[str, Any], axis: str) -> bool:
    """Whether a condition is on this stage or on one of its parameters."""
    return any(name.partition("_")[0] == axis for name in conditions)
