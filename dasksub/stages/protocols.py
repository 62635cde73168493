"""Protocols: which rows train, which tune and which are scored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from dasksub.arrays import IntArray
from dasksub.data.dataset import Dataset
from dasksub.data.layout import TEST, TRAIN, VALIDATION
from dasksub.data.row_survey import is_repeated
from dasksub.errors import suggest
from dasksub.seeds import shuffled
from dasksub.stages.base import Count, OpenShare, Stage
from dasksub.stages.methods import KMeans, Method


class Infeasible(Exception):
    """The protocol cannot split this dataset; the message says what to change."""


@dataclass(frozen=True)
class Split:
    """Rows by role. The scored ones stand in a seeded order, of which a sweep takes a prefix."""

    train: IntArray  # ascending
    validation: IntArray
    test: IntArray
    folds: int = 1  # a scored row is in fold `position % folds`

    def scored(self, part: str) -> IntArray:
        return self.test if part == "test" else self.validation

    def training_rows(self, fold: int) -> IntArray:
        if self.folds == 1:
            return self.train
        held_out = np.concatenate(
            [self.validation[fold :: self.folds], self.test[fold :: self.folds]]
        )
        return np.setdiff1d(self.train, held_out, assume_unique=True)


class Protocol(Stage):
    """Splits a dataset. Sizes follow from the class counts alone, so planning reads no data."""

    unkeyed = frozenset({"max_test", "max_validation", "test", "tune_on", "search"})
    # Parameters that older stores lack. At its default, one is in no key, hash or column.
    optional: ClassVar[frozenset[str]] = frozenset({"tune_on", "search"})
    scores_training_rows: ClassVar[bool] = False
    leaves_one_out: ClassVar[bool] = False

    classes: Annotated[list[int | float | str], Field(min_length=2)] | None = None

    @field_validator("classes")
    @classmethod
    def _as_a_set(cls, classes: list[object] | None) -> list[str] | None:
        return classes and sorted(set(map(str, classes)))  # type: ignore[return-value]

    @cached_property
    def parameters(self) -> dict[str, Any]:
        defaults, given = self.defaults(), self.model_dump(mode="json")
        return {k: v for k, v in given.items() if k not in self.optional or v != defaults[k]}

    def unkeyed_values(self) -> list[Any]:
        absent = self.optional - self.parameters.keys()
        return [self.parameters.get(name) for name in sorted(self.unkeyed - absent)]

    @property
    def n_folds(self) -> int:
        return 1

    @property
    def tests_only_best(self) -> bool:
        return False

    def sides(self, part: str) -> tuple[str, ...]:
        """The values of a corruption's ``on`` that touch this part."""
        return "train" if part == "train" else "test", "both"

    def obstacle(self, stage: Stage) -> str | None:
        """Why this corruption or method has no meaning under the protocol, if so."""
        if not isinstance(stage, KMeans):
            return None
        return f'{stage.title} does not classify. Use name = "clustering" in [protocol].'

    def count_copies(self, hashes: IntArray, split: Split, n_test: int) -> int:
        """How many scored test rows have the hash of a row that their own fit trains on."""
        return sum(
            int(np.isin(hashes[tested], hashes[split.training_rows(fold)]).sum())
            for fold in range(split.folds)
            if len(tested := split.test[fold : n_test : split.folds])
        )

    def sizes(self, dataset: Dataset) -> IntArray:
        """(train, validation, test) x class: how many rows each role gets."""
        counts = dataset.counts
        if self.classes:
            names = [str(label) for label in dataset.classes]
            for name in set(self.classes) - set(names):
                raise Infeasible(f'there is no class "{name}". {suggest(str(name), names)}')
            counts = counts * np.isin(names, self.classes)
        sizes = np.array(self._allocate(counts, dataset))
        if np.count_nonzero(sizes[TRAIN]) < 2:
            raise Infeasible("fewer than two classes have training rows. Check the labels.")
        if not sizes[TEST].any():
            raise Infeasible(f"{self.name} leaves no test rows. Train and tune on fewer.")
        return sizes

    def wanted(self, sizes: IntArray) -> tuple[int, int]:
        """How many validation and test rows are scored."""
        return 0, int(sizes[TEST].sum())

    def fitted_sizes(self, sizes: IntArray) -> IntArray:
        """The training rows of each class that one fit sees."""
        return sizes[TRAIN]

    def split(self, dataset: Dataset, seed: int, repeat: int) -> Split:
        names = (seed, "split", repeat if self.is_random else 0)
        labels = dataset.labels()
        rows = shuffled(dataset.n_samples, *names)
        train, validation, test = self._draw(rows, labels, self.sizes(dataset), dataset)
        return Split(
            np.sort(train),
            self._arrange(validation, (*names, "validation")),
            self._arrange(test, (*names, "test")),
            self.n_folds,
        )

    def _allocate(self, counts: IntArray, dataset: Dataset) -> list[IntArray]:
        raise NotImplementedError

    def _draw(
        self, rows: IntArray, labels: IntArray, sizes: IntArray, dataset: Dataset
    ) -> list[IntArray]:
        """Train, validation and test rows, each grouped by class."""
        validation, test = _deal(rows, labels, sizes[[VALIDATION, TEST]])
        return [np.concatenate([validation, test]), validation, test]

    def _arrange(self, rows: IntArray, names: tuple[object, ...]) -> IntArray:
        """Shuffle within folds. Dealing rows grouped by class in turn stratifies the folds."""
        arranged = np.empty_like(rows)
        for fold in range(self.n_folds):
            own = np.sort(rows[fold :: self.n_folds])
            arranged[fold :: self.n_folds] = own[shuffled(len(own), *names, fold)]
        return arranged


class _Supervised(Protocol):
    validation: Annotated[float, Field(ge=0, lt=1)] = 0.0
    test: Literal["all", "best"] = "all"
    max_test: Count | None = None
    max_validation: Count | None = None
    tune_on: Literal["accuracy", "balanced_accuracy", "macro_f1", "auc"] = "accuracy"
    search: Literal["grid", "halving"] = "grid"

    @model_validator(mode="before")
    @classmethod
    def _halving_tests_the_best(cls, given: dict[str, object]) -> dict[str, object]:
        if given.get("search") != "halving":
            return given
        if given.get("test") == "all":
            raise ValueError(
                'search = "halving" stops the losing settings early, so it cannot have '
                'test = "all". Remove one of the two.'
            )
        return {"test": "best"} | given

    @property
    def is_random(self) -> bool:
        return self.validation > 0

    @property
    def tests_only_best(self) -> bool:
        return self.test == "best"

    def wanted(self, sizes: IntArray) -> tuple[int, int]:
        validation, test = int(sizes[VALIDATION].sum()), int(sizes[TEST].sum())
        if self.tests_only_best and not validation:
            chooser = 'test = "best"' if self.search == "grid" else f'search = "{self.search}"'
            raise Infeasible(
                f"{chooser} chooses on validation rows, and there are none. "
                "Set a larger share, such as validation = 0.2, in [protocol]."
            )
        return min(validation, self.max_validation or validation), min(test, self.max_test or test)

    def _tuning_rows(self, counts: IntArray, keep: IntArray | int) -> IntArray:
        return np.minimum(_share(counts, self.validation), np.maximum(counts - keep, 0))


class Predefined(_Supervised):
    """The dataset's own train, validation and test parts."""

    name = "predefined"
    train_per_class: Count | Literal["all"] = "all"

    @property
    def is_random(self) -> bool:
        return super().is_random or self.train_per_class != "all"

    def _allocate(self, counts: IntArray, dataset: Dataset) -> list[IntArray]:
        train, validation, test = counts
        if not dataset.counts[TEST].any():
            raise Infeasible(
                'the dataset has no test part. Use name = "holdout" in [protocol], '
                "or import it with --test."
            )
        if test.any() and not test[train > 0].any():
            tested, trained = (dataset.classes[counts.argmax()] for counts in (test, train))
            raise Infeasible(
                f'no class of the test part has training rows: it has labels such as "{tested}", '
                f'and the train part "{trained}". Import both with the same labels.'
            )
        if not dataset.counts[VALIDATION].any():
            validation = self._tuning_rows(train, keep=1)
            train = train - validation
        if self.train_per_class != "all":
            train = _exactly(self.train_per_class, train, dataset)
        return [train, validation, test]

    def _draw(
        self, rows: IntArray, labels: IntArray, sizes: IntArray, dataset: Dataset
    ) -> list[IntArray]:
        parts = dataset.parts()[rows]
        (test,) = _deal(rows[parts == TEST], labels, sizes[[TEST]])
        if dataset.counts[VALIDATION].any():
            (validation,) = _deal(rows[parts == VALIDATION], labels, sizes[[VALIDATION]])
            (train,) = _deal(rows[parts == TRAIN], labels, sizes[[TRAIN]])
        else:
            validation, train = _deal(rows[parts == TRAIN], labels, sizes[[VALIDATION, TRAIN]])
        return [train, validation, test]


class Holdout(_Supervised):
    """A stratified random split of all rows; by default half of each class trains."""

    name = "holdout"
    train_fraction: OpenShare | None = None
    train_per_class: Count | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_size(cls, given: dict[str, object]) -> dict[str, object]:
        if given.get("train_per_class") is None:
            return {"train_fraction": 0.5} | given
        if given.get("train_fraction") is not None:
            raise ValueError("give train_fraction or train_per_class, not both.")
        return given

    @model_validator(mode="after")
    def _leaves_test_rows(self) -> Self:
        if (self.train_fraction or 0) + self.validation >= 1:
            raise ValueError("train_fraction and validation leave no test rows. Lower one.")
        return self

    @property
    def is_random(self) -> bool:
        return True

    def _allocate(self, counts: IntArray, dataset: Dataset) -> list[IntArray]:
        total = counts.sum(axis=0)
        if self.train_fraction:
            train = np.minimum(_share(total, self.train_fraction), total - 1)
            train = np.maximum(train, total > 0)
        else:
            train = _exactly(self.train_per_class or 0, total, dataset)
        validation = self._tuning_rows(total, keep=train + 1)
        return [train, validation, total - train - validation]

    def _draw(
        self, rows: IntArray, labels: IntArray, sizes: IntArray, dataset: Dataset
    ) -> list[IntArray]:
        validation, train, test = _deal(rows, labels, sizes[[VALIDATION, TRAIN, TEST]])
        return [train, validation, test]


class _CrossValidation(_Supervised):
    def _allocate(self, counts: IntArray, dataset: Dataset) -> list[IntArray]:
        total = counts.sum(axis=0)
        validation = self._tuning_rows(total, keep=1)
        return [total, validation, total - validation]


class KFold(_CrossValidation):
    """Stratified folds over all rows, each scored by a model fitted on the others."""

    name = "kfold"
    folds: Annotated[int, Field(ge=2, le=1000)] = 5

    @property
    def is_random(self) -> bool:
        return True

    @property
    def n_folds(self) -> int:
        return self.folds

    def fitted_sizes(self, sizes: IntArray) -> IntArray:
        if sizes[TEST].sum() < self.folds:
            raise Infeasible(f"there are fewer rows than the {self.folds} folds. Use fewer folds.")
        return sizes[TRAIN] - sizes[TRAIN] // self.folds


class LeaveOneOut(_CrossValidation):
    """Each row is scored by a model fitted on all the others."""

    name = "leave_one_out"
    scores_training_rows = leaves_one_out = True

    def count_copies(self, hashes: IntArray, split: Split, n_test: int) -> int:
        copied = split.train[is_repeated(hashes[split.train])]
        return int(np.isin(split.test[:n_test], copied).sum())

    def fitted_sizes(self, sizes: IntArray) -> IntArray:
        return sizes[TRAIN] - (np.arange(sizes.shape[1]) == sizes[TRAIN].argmax())


class Clustering(Protocol):
    """All rows are clustered without their labels, which only score the clusters."""

    name = "clustering"
    scores_training_rows = True

    def sides(self, part: str) -> tuple[str, ...]:
        return "train", "test", "both"  # the rows that it fits are those that it scores

    def obstacle(self, stage: Stage) -> str | None:
        if stage.name == "label_noise":
            return "clustering uses no labels to fit, so label_noise has no meaning. Remove it."
        if isinstance(stage, Method) and not isinstance(stage, KMeans):
            return f'{stage.title} is a classifier. The clustering protocol takes "kmeans".'
        return None

    def count_copies(self, hashes: IntArray, split: Split, n_test: int) -> int:
        return 0  # no label can leak

    def _allocate(self, counts: IntArray, dataset: Dataset) -> list[IntArray]:
        total = counts.sum(axis=0)
        return [total, 0 * total, total]


def _share(counts: IntArray, share: float) -> IntArray:
    """That share of each class, rounded so that the sum is right too."""
    return np.diff(np.floor(np.cumsum(counts) * share + 0.5).astype(int), prepend=0)


def _exactly(per_class: int, available: IntArray, dataset: Dataset) -> IntArray:
    for label in np.flatnonzero((available > 0) & (available < per_class)):
        raise Infeasible(
            f'train_per_class = {per_class}, but class "{dataset.classes[label]}" has only '
            f"{available[label]} rows to train on. Lower it, or leave the class out with `classes`."
        )
    return per_class * (available > 0)


def _deal(rows: IntArray, labels: IntArray, sizes: IntArray) -> list[IntArray]:
    """Hand out each class's rows in their given order: ``sizes[i, c]`` of class c to hand i."""
    grouped = rows[np.argsort(labels[rows], kind="stable")]
    available = np.bincount(labels[rows], minlength=sizes.shape[1])
    starts = np.cumsum(available) - available + np.cumsum(sizes, axis=0) - sizes
    return [
        np.concatenate([grouped[start : start + size] for start, size in zip(*hand, strict=True)])
        for hand in zip(starts, sizes, strict=True)
    ]
