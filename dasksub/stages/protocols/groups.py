"""Dealing out whole groups of rows, so that each hand gets its share of the rows of each class."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from dasksub.arrays import BoolArray, FloatArray, IntArray
from dasksub.data.dataset import Dataset
from dasksub.errors import suggest
from dasksub.folds import by_number
from dasksub.phrases import counted
from dasksub.seeds import random_keys, shuffled
from dasksub.stages.protocols.row_queries import is_missing
from dasksub.stages.protocols.splits import Infeasible, numbered

_LIKE_SIZE = 1.25  # groups within this factor of each other are dealt in a random order


class Groups:
    """Some rows of a dataset, by the value of a metadata column."""

    def __init__(self, column: str, members: list[IntArray], labels: IntArray) -> None:
        self.column, self.members, self._labels = column, members, labels

    @classmethod
    def read(cls, dataset: Dataset, column: str, is_kept: BoolArray, labels: IntArray) -> Self:
        if column not in dataset.metadata_columns:
            raise Infeasible(
                f'groups = "{column}", but there is no such metadata column. '
                + (
                    suggest(column, dataset.metadata_columns)
                    if dataset.metadata_columns
                    else "Import the data with --metadata or --pattern."
                )
            )
        rows = np.flatnonzero(is_kept)
        values = dataset.metadata_arrays([column])[column][rows]
        if (missing := is_missing(values)).any():
            raise Infeasible(
                f'groups = "{column}", but it is missing for {counted(missing.sum(), "row")}, '
                f"such as sample {rows[missing][0] + 1}, which may belong to any group. "
                "Give each row a value, or import the data without those rows."
            )
        return cls(column, by_number(rows, numbered(values)), labels)

    def __len__(self) -> int:
        return len(self.members)

    @property
    def rows(self) -> IntArray:
        return np.concatenate([np.empty(0, int), *self.members])

    def require(self, count: int, purpose: str, fix: str) -> None:
        """Refuse fewer than ``count`` groups."""
        if len(self) < count:
            raise Infeasible(
                f'groups = "{self.column}" gives {counted(len(self), "group")}, and {purpose} '
                f"{count}. {fix}"
            )

    def shuffled(self, *names: object) -> list[IntArray]:
        return [self.members[group] for group in shuffled(len(self), *names)]

    def covering(self, per_class: int, *names: object) -> tuple[Self, Self]:
        """Random groups, taken while some class of theirs has too few rows; and the others."""
        held, taken = np.zeros(self._labels.max() + 1, int), np.zeros(len(self), int)
        for group in shuffled(len(self), *names):
            if (held[labels := self._labels[self.members[group]]] < per_class).any():
                np.add.at(held, labels, 1)
                taken[group] = 1
        others, chosen = self._hands(taken, 2)
        return chosen, others

    def deal(
        self, shares: Sequence[float], *names: object, fewest: int = 1, trains: bool = False
    ) -> list[Self]:
        """A hand for each share, none of them empty. The first gets ``fewest`` groups or more.

        The large groups come first, and each goes to the hand that is least full, of rows and of
        the group's classes. If the first hand ``trains``, it gets a group of every class.
        """
        contents: list[tuple[IntArray, IntArray]] = [
            np.unique(self._labels[own], return_counts=True) for own in self.members
        ]
        totals, quota = np.bincount(self._labels[self.rows]), np.divide(shares, sum(shares))
        held, filled = np.zeros((len(quota), len(totals))), np.zeros(len(quota))
        left, hands, n_rows = totals.copy(), np.empty(len(self), int), totals.sum()
        lacking = np.array([fewest] + [1] * (len(quota) - 1))
        luck = _uniform(len(self) * len(quota), *names, "luck").reshape(len(self), -1)
        # Among unequal shares, the largest group would go to the largest in every repeat but for
        # luck; and classes of a few groups would give none to the smallest but for the weight.
        luck, weight = (luck, 3) if np.ptp(quota) else (0.5 + luck * 1e-9, 1)
        for turn, group in enumerate(self._order(contents, *names)):
            (classes, counts), size = contents[group], len(self.members[group])
            of_classes = (held[:, classes] + counts / 2) / totals[classes] @ counts / size
            of_rows = (filled + luck[group] * size) / n_rows
            fullness = (of_classes + weight * of_rows) / quota
            left[classes] -= counts
            if trains and not (left[classes] + held[0, classes]).all():
                fullness[0] = -1
            if lacking.sum() >= len(self) - turn:
                fullness[lacking == 0] = np.inf
            hand = hands[group] = fullness.argmin()
            held[hand, classes] += counts
            filled[hand] += size
            lacking[hand] = max(0, lacking[hand] - 1)
        return self._hands(hands, len(quota))

    def _order(self, contents: list[tuple[IntArray, IntArray]], *names: object) -> IntArray:
        """Falling sizes; and like sizes class by class, as dealing in turn then stratifies."""
        draws, sizes = _uniform(len(self) + 1, *names), np.array(list(map(len, self.members)))
        steps = np.floor(np.log(sizes) / np.log(_LIKE_SIZE) + draws[-1])
        chief = [classes[counts.argmax()] for classes, counts in contents]
        return np.lexsort((draws[:-1], shuffled(max(chief) + 1, *names, "classes")[chief], -steps))

    def _hands(self, hands: IntArray, count: int) -> list[Self]:
        return [
            type(self)(self.column, [self.members[group] for group in own], self._labels)
            for own in by_number(np.arange(len(self)), hands, count)
        ]


def _uniform(count: int, *names: object) -> FloatArray:
    return random_keys(count, *names) / 2.0**64
