"""A classifier's fitted state: the training rows, and what is derived from them on first use."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.estimators.class_penalties import ClassPenalties
from dasksub.estimators.profile import TrainingSums
from dasksub.solvers.dictionary import Dictionary
from dasksub.solvers.l2.ridge import JointRidge, SeparateRidge
from dasksub.solvers.l2.subspace import Span, span
from dasksub.timing import built_once, setting_up

_MOST_COMPRESSED = 2048  # atoms; beyond that the decomposition costs more than it saves


class TrainingSet:
    """Atoms with the index of each one's class."""

    def __init__(self, dictionary: Dictionary, labels: IntArray) -> None:
        self.dictionary = dictionary
        self.labels = np.array(labels, np.int64)
        self.class_sizes = np.bincount(self.labels)
        self._separate: tuple[int, SeparateRidge] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.dictionary, self.labels)

    @property
    def atoms(self) -> FloatArray:
        return self.dictionary.atoms

    @built_once
    def sums(self) -> TrainingSums:
        return TrainingSums(self.atoms, self.labels)

    @built_once
    def rescaled(self) -> Dictionary:
        """The atoms over the length of the longest."""
        return Dictionary(self.atoms / self.sums.unit)

    @built_once
    def subspaces(self) -> list[Span]:
        """The span of each class."""
        return [span(self.atoms[self.labels == label]) for label in range(len(self.class_sizes))]

    def subspaces_without(self, rows: IntArray, rank: int) -> Iterator[tuple[int, int, Span]]:
        """For each of ``rows``: its place among them, its class, and that class's span less it."""
        for label in np.unique(self.labels[rows]):
            members = np.flatnonzero(self.labels == label)
            atoms = self.atoms[members]
            for place in np.flatnonzero(self.labels[rows] == label).tolist():
                index = int(np.searchsorted(members, rows[place]))
                yield place, label, self.subspaces[label].without(atoms, index, rank)

    @built_once
    def class_penalties(self) -> ClassPenalties:
        return ClassPenalties(self.sums, self.subspaces)

    def separate_ridge(self, rank: int) -> SeparateRidge:
        """The classes' leading directions; only the latest rank's are kept."""
        kept = self._separate
        if kept is None or kept[0] != rank:
            with setting_up():
                ridge = SeparateRidge([subspace.leading(rank) for subspace in self.subspaces])
            kept = self._separate = rank, ridge
        return kept[1]

    @built_once
    def _whole(self) -> Span:
        return span(self.atoms)

    @built_once
    def joint_ridge(self) -> JointRidge:
        return JointRidge(self._whole, self.subspaces)

    @built_once
    def balanced_ridge(self) -> JointRidge:
        """The same with each class's penalty multiplied by its size."""
        whole = span(self.atoms / np.sqrt(self.class_sizes)[self.labels, None])
        return JointRidge(whole, self.subspaces, self.class_sizes)

    @built_once
    def _compressed(self) -> Dictionary:
        return Dictionary(np.pad(self.atoms @ self._whole.directions.T, ((0, 0), (0, 1))))

    def compress(self, samples: FloatArray) -> tuple[Dictionary, FloatArray]:
        """Atoms and samples with the same l2 geometry, in fewer features if atoms are few.

        The features are the coordinates in the atoms' span, and the distance from it.
        """
        if len(self.atoms) > min(self.atoms.shape[1] // 2, _MOST_COMPRESSED):
            return self.dictionary, samples
        inside = samples @ self._whole.directions.T
        outside = np.vecdot(samples, samples) - np.vecdot(inside, inside)
        return self._compressed, np.column_stack([inside, np.sqrt(np.maximum(outside, 0.0))])
