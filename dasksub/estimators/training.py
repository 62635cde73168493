"""A classifier's fitted state: the training rows, and what is derived from them on first use."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.estimators.class_penalties import ClassPenalties
from dasksub.estimators.profile import Moments, TrainingSums
from dasksub.shared import Allocate
from dasksub.solvers.atoms import Atoms
from dasksub.solvers.dictionary import Dictionary
from dasksub.solvers.l2.ridge import JointRidge, SeparateRidge
from dasksub.solvers.l2.subspace import Span, span_of
from dasksub.timing import built_once, setting_up

T = TypeVar("T")
_MOST_COMPRESSED = 2048  # atoms; beyond that the decomposition costs more than it saves


class TrainingSet:
    """Atoms with the index of each one's class."""

    def __init__(self, dictionary: Dictionary, labels: IntArray) -> None:
        self.dictionary = dictionary
        self.labels = np.array(labels, np.int64)
        self.class_sizes = np.bincount(self.labels)
        self._latest: dict[str, tuple[Any, Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.dictionary, self.labels)

    @property
    def atoms(self) -> Atoms:
        return self.dictionary.atoms

    def derive(self, label: str, build: Callable[[Allocate], T]) -> T:
        """`Dictionary.derive`, for what depends on the classes too."""
        return self.dictionary.derive(f"{self._classes_hash} {label}", build)

    def latest(self, kind: str, key: Any, build: Callable[[], T]) -> T:
        """What ``build`` derives, kept until its ``kind`` is asked for with another key."""
        kept = self._latest.get(kind)
        if kept is None or kept[0] != key:
            with setting_up():
                kept = self._latest[kind] = key, self.derive(f"{kind} {key}", lambda _: build())
        return kept[1]

    @cached_property
    def _classes_hash(self) -> str:
        return hashlib.sha256(self.labels.data).hexdigest() if self.dictionary.name else ""

    @built_once
    def sums(self) -> TrainingSums:
        moments = self.derive("moments", lambda _: Moments.of(self.atoms, self.labels))
        return TrainingSums(self.atoms, self.labels, moments)

    @built_once
    def rescaled(self) -> Dictionary:
        """The atoms over the length of the longest."""
        atoms, unit = self.atoms, self.sums.unit
        smaller = atoms.over(unit) if atoms.is_scaled else Atoms(atoms.values / unit)
        return self.dictionary.variant("rescaled", smaller)

    @built_once
    def subspaces(self) -> list[Span]:
        """The span of each class."""
        members = map(self._members, range(len(self.class_sizes)))
        return self.derive("subspaces", lambda _: [span_of(self.atoms, one) for one in members])

    def _members(self, label: int) -> IntArray:
        return np.flatnonzero(self.labels == label)

    def subspaces_without(self, rows: IntArray, rank: int) -> Iterator[tuple[int, int, Span]]:
        """For each of ``rows``: its place among them, its class, and that class's span less it."""
        for place, row in enumerate(rows.tolist()):
            label = int(self.labels[row])
            whole = self.subspaces[label]
            if (rest := whole.without(self.atoms[row], rank)) is None:
                members = self._members(label)
                rest = span_of(self.atoms, members[members != row], whole.directions).leading(rank)
            yield place, label, rest

    @built_once
    def class_penalties(self) -> ClassPenalties:
        return ClassPenalties(self.sums, self.subspaces)

    def separate_ridge(self, rank: int) -> SeparateRidge:
        """The classes' leading directions; only the latest rank's are kept."""
        return self.latest(
            "separate", rank, lambda: SeparateRidge([one.leading(rank) for one in self.subspaces])
        )

    @built_once
    def _whole(self) -> Span:
        return self.derive("span", lambda _: span_of(self.atoms, np.arange(len(self.atoms))))

    @built_once
    def joint_ridge(self) -> JointRidge:
        return self.derive("joint", lambda _: JointRidge(self._whole, self.subspaces))

    @built_once
    def balanced_ridge(self) -> JointRidge:
        """The same with each class's penalty multiplied by its size."""

        def build(_: Allocate) -> JointRidge:
            atoms = self.atoms.over(np.sqrt(self.class_sizes)[self.labels])
            whole = span_of(atoms, np.arange(len(atoms)))
            return JointRidge(whole, self.subspaces, self.class_sizes)

        return self.derive("balanced", build)

    @built_once
    def _compressed(self) -> Dictionary:
        def build(_: Allocate) -> Atoms:
            inside = self.atoms.correlate(self._whole.directions).T
            return Atoms(np.pad(inside, ((0, 0), (0, 1))))

        return self.dictionary.variant("compressed", self.derive("compressed", build))

    def compress(self, samples: FloatArray) -> tuple[Dictionary, FloatArray]:
        """Atoms and samples with the same l2 geometry, in fewer features if atoms are few.

        The features are the coordinates in the atoms' span, and the distance from it.
        """
        if len(self.atoms) > min(self.atoms.shape[1] // 2, _MOST_COMPRESSED):
            return self.dictionary, samples
        inside = samples @ self._whole.directions.T
        outside = np.vecdot(samples, samples) - np.vecdot(inside, inside)
        return self._compressed, np.column_stack([inside, np.sqrt(np.maximum(outside, 0.0))])
