"""A dataset's rows by role, and the ways to deal them out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from dasksub.arrays import Array, IntArray
from dasksub.data.dataset import Dataset
from dasksub.folds import Sizes, by_number, choice_numbers, fold_numbers
from dasksub.seeds import shuffled

Names = tuple[object, ...]  # of a random stream


class Infeasible(Exception):
    """The protocol cannot split this dataset; the message says what to change."""


def _none() -> IntArray:
    return np.empty(0, int)


@dataclass(frozen=True)
class Split:
    """Rows by role. The scored ones stand in a seeded order, of which a sweep takes a prefix."""

    train: IntArray  # ascending; under cross-validation, the rows of all fits together
    validation: IntArray
    test: IntArray
    folds: Sizes = ()  # the test rows of each fit, if there are several fits
    spared: IntArray = field(default_factory=_none)  # untested rows that take turns to sit out
    impostors: IntArray = field(default_factory=_none)  # classes
    test_sets: Sizes = ()  # the rows of each, which take turns in the order

    @classmethod
    def of(cls, train: IntArray, validation: IntArray, tests: list[IntArray], names: Names) -> Self:
        """The split of a single fit, with these test sets."""
        validation, test = (
            in_turns([validation], *names, "validation"),
            in_turns(tests, *names, "test"),
        )
        return cls(np.sort(train), validation, test, test_sets=tuple(map(len, tests)))

    def scored(self, part: str, fold: int | None = None, wanted: int | None = None) -> IntArray:
        """The first ``wanted`` rows of the part, or those of them that one fold's fit scores."""
        if part != "test":
            return self.validation[:wanted]
        if fold is None or not self.folds:
            return self.test[:wanted]
        return self.test[:wanted][fold_numbers(self.folds)[:wanted] == fold]

    def training_rows(self, fold: int) -> IntArray:
        """The rows of one fold's fit; or with a negative fold, those of all fits together."""
        if fold < 0 or not self.folds:
            return self.train
        held_out = np.append(self.spared[fold :: len(self.folds)], self.scored("test", fold))
        return np.setdiff1d(self.train, held_out, assume_unique=True)

    def choosing_rows(self, labels: IntArray, folds: Sizes, choice: int) -> IntArray:
        """The rows that train the models among which one choice fold chooses."""
        others = self.test[choice_numbers(folds) != choice]
        return np.sort(others[~np.isin(labels[others], self.impostors)])

    def fits(self, labels: IntArray) -> Iterator[tuple[IntArray, IntArray]]:
        """For each fit: its class sizes, and the enrolled classes that it scores."""
        counts = np.bincount(labels[self.train], minlength=labels.max() + 1)
        folds = by_number(self.test, fold_numbers(self.folds)) if self.folds else [self.test]
        for fold, rows in enumerate(folds):
            tested = labels[rows][~np.isin(labels[rows], self.impostors)]
            held_out = np.append(tested, labels[self.spared[fold :: len(folds)]])
            lost = np.bincount(held_out, minlength=len(counts)) if self.folds else 0
            yield counts - lost, np.unique(tested)


@dataclass(frozen=True)
class Outline:
    """The sizes of a split: all that planning needs."""

    sizes: tuple[int, int, int]  # the rows of all fits together; validation and test rows scored
    class_sizes: tuple[int, ...]  # the training rows of each class that the smallest fit has
    folds: Sizes  # as in `Split`
    choice_folds: Sizes  # under nested tuning: the test rows of each fold, for `folds.py`
    fit_rows: int  # of the largest fit
    test_classes: int  # in all the test rows, scored or not, less impostors
    untrained: tuple[int, ...] | None = (
        None  # classes that a fit scores and lacks, if rows were read
    )


def share_of(counts: IntArray, share: float) -> IntArray:
    """That share of each class, rounded so that the sum is right too."""
    return np.diff(np.floor(np.cumsum(counts) * share + 0.5).astype(int), prepend=0)


def deal(rows: IntArray, labels: IntArray, sizes: IntArray) -> list[IntArray]:
    """Hand out each class's rows in their given order: ``sizes[i, c]`` of class c to hand i."""
    grouped = rows[np.argsort(labels[rows], kind="stable")]
    available = np.bincount(labels[rows], minlength=sizes.shape[1])
    starts = np.cumsum(available) - available + np.cumsum(sizes, axis=0) - sizes
    return [
        np.concatenate([grouped[start : start + size] for start, size in zip(*hand, strict=True)])
        for hand in zip(starts, sizes, strict=True)
    ]


def seeded_order(rows: IntArray, *names: object) -> IntArray:
    """The rows in an order that follows from ``names``, whichever order they come in."""
    return np.sort(rows)[shuffled(len(rows), *names)]


def interleaved(folds: Sequence[IntArray], *names: object) -> IntArray:
    """The folds' rows in one seeded order, each fold in its places of `fold_numbers`."""
    rows = np.concatenate([seeded_order(own, *names, fold) for fold, own in enumerate(folds)])
    if len(folds) == 1:
        return rows
    ordered = np.empty_like(rows)
    ordered[np.argsort(fold_numbers(tuple(map(len, folds))), kind="stable")] = rows
    return ordered


def in_turns(sets: Sequence[IntArray], *names: object) -> IntArray:
    """One row of each set in turn, so that some prefix holds the first n of each, for any n.

    Sets of one size get one order: those made from the same samples are scored on the same ones.
    """
    rows = np.concatenate([seeded_order(own, *names, 0) for own in sets])
    if len(sets) == 1:
        return rows
    return rows[np.argsort(np.concatenate([np.arange(len(own)) for own in sets]), kind="stable")]


def numbered(values: Array) -> IntArray:
    """A number for each distinct value, in the order of first appearance."""
    numbers: dict[object, int] = {}
    return np.fromiter((numbers.setdefault(v, len(numbers)) for v in values.tolist()), int)


def exactly(per_class: int, available: IntArray, dataset: Dataset) -> IntArray:
    for label in np.flatnonzero((available > 0) & (available < per_class)):
        raise Infeasible(
            f'train_per_class = {per_class}, but class "{dataset.classes[label]}" has only '
            f"{available[label]} rows to train on. Lower it, or leave the class out with `classes`."
        )
    return per_class * (available > 0)
