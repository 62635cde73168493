"""What protocols share: their parameters, sizes, keys and impostors."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator, model_validator

from dasksub.arrays import BoolArray, IntArray
from dasksub.data.dataset import Dataset
from dasksub.data.layout import TEST, TRAIN, VALIDATION
from dasksub.data.row_survey import is_repeated
from dasksub.errors import suggest
from dasksub.folds import MOST_CHOICES, Sizes, choice_numbers, even_sizes, validation_parts
from dasksub.phrases import printable
from dasksub.seeds import shuffled
from dasksub.stages.base import Count, Stage, digest
from dasksub.stages.methods import KMeans
from dasksub.stages.protocols.groups import Groups
from dasksub.stages.protocols.splits import (
    Infeasible,
    Names,
    Outline,
    Split,
    deal,
    interleaved,
    share_of,
)


class Protocol(Stage):
    """Splits a dataset into rows that train, rows that tune and rows that are scored."""

    unkeyed = frozenset({"max_test", "max_validation", "test", "tune_on", "search"})
    # Parameters that older stores lack. At its default, one is in no key, hash or column.
    optional: ClassVar[frozenset[str]] = frozenset(
        {"tune_on", "search", "impostors", "groups", "train_rows", "test_rows"}
    )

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
    def tests_only_best(self) -> bool:
        return False

    @property
    def leaves_one_out(self) -> bool:
        """Whether one set of training rows serves all test rows, each of which it must forget."""
        return False

    @property
    def scores_training_rows(self) -> bool:
        return self.leaves_one_out

    def sides(self, part: str) -> tuple[str, ...]:
        """The values of a corruption's ``on`` that touch this part."""
        return "train" if part == "train" else "test", "both"

    def obstacle(self, stage: Stage) -> str | None:
        """Why this corruption or method has no meaning under the protocol, if so."""
        if not isinstance(stage, KMeans):
            return None
        return f'{stage.title} does not classify. Use name = "clustering" in [protocol].'

    def fingerprint(self, dataset: Dataset) -> str:
        """A hash of the data as it is split: with the metadata columns used, and no others."""
        if not (used := self._columns().intersection(dataset.metadata_columns)):
            return dataset.fingerprint
        return digest(dataset.fingerprint, dataset.metadata_fingerprint(used))

    def reads_rows(self, dataset: Dataset) -> bool:
        """Whether the split's sizes depend on more than the class counts."""
        return False

    def outlines(self, dataset: Dataset, seed: int, repeats: int) -> list[Outline | str]:
        """For each repeat, its `outline`, or why there can be none."""
        found: list[Outline | str] = []
        varies = self.is_random and self.reads_rows(dataset)
        for repeat in range(repeats if varies else 1):
            try:
                found.append(self.outline(dataset, seed, repeat))
            except Infeasible as reason:
                found.append(printable(str(reason)))
        return found if varies else found * repeats

    def outline(self, dataset: Dataset, seed: int, repeat: int) -> Outline:
        """The sizes of `split`. Unless it `reads_rows`, they come from the description alone."""
        train, validation, test = sizes = self._sizes(dataset.counts, dataset)
        folds = self._even_folds(int(test.sum()))
        if choices := self._choice_folds(folds, int(test.sum()), int(validation.sum())):
            in_first = np.count_nonzero(choice_numbers(choices) == 0)
            fitted = _checked_fit(test - share_of(test, in_first / test.sum()))
        else:
            fitted = self._less_one(train - train // len(folds) if folds else train)
        held_out = sum(int(part.sum()) // len(folds) for part in sizes[1:]) if folds else 0
        return Outline(
            (int(train.sum()), *self._wanted(int(validation.sum()), [int(test.sum())])),
            tuple(fitted[fitted > 0].tolist()),
            folds,
            choices,
            int(train.sum()) - held_out - self.leaves_one_out,
            int(np.count_nonzero(test)),
        )

    def split(self, dataset: Dataset, seed: int, repeat: int) -> Split:
        return self._split(dataset, dataset.labels(), self._names(seed, repeat))

    def copied_rows(self, hashes: IntArray, split: Split, n_test: int) -> IntArray:
        """The scored test rows that have the hash of a row that their own fit trains on."""
        if self.leaves_one_out:
            tested, trained = split.test[:n_test], np.sort(hashes[split.train])
            first, end = (np.searchsorted(trained, hashes[tested], at) for at in ("left", "right"))
            return tested[end - first > np.isin(tested, split.train)]
        copied, is_shared = [np.empty(0, int)], is_repeated(hashes)
        for fold in range(len(split.folds) or 1):
            tested = split.scored("test", fold, n_test)
            if len(tested := tested[is_shared[tested]]):
                copied.append(tested[np.isin(hashes[tested], hashes[split.training_rows(fold)])])
        return np.concatenate(copied)

    def _columns(self) -> set[str]:
        """The metadata columns that shape the split, where a dataset has them."""
        return set()

    def _names(self, seed: int, repeat: int) -> Names:
        return seed, "split", repeat if self.is_random else 0

    def _is_kept(self, dataset: Dataset) -> BoolArray:
        """Whether `classes` keeps each class."""
        names = [str(label) for label in dataset.classes]
        for name in set(self.classes or ()) - set(names):
            raise Infeasible(f'there is no class "{name}". {suggest(str(name), names)}')
        return np.isin(names, self.classes) if self.classes else np.ones(len(names), bool)

    def _sizes(self, counts: IntArray, dataset: Dataset) -> IntArray:
        """(train, validation, test) x class: the rows of each role, from those of each part."""
        sizes = np.array(self._allocate(counts * self._is_kept(dataset), dataset))
        if np.count_nonzero(sizes[TRAIN]) < 2:
            raise Infeasible("fewer than two classes have training rows. Check the labels.")
        if not sizes[TEST].any():
            raise Infeasible(f"{self.name} leaves no test rows. Train and tune on fewer.")
        return sizes

    def _allocate(self, counts: IntArray, dataset: Dataset) -> list[IntArray]:
        total = counts.sum(axis=0)
        return [total, 0 * total, total]

    def _split(self, dataset: Dataset, labels: IntArray, names: Names) -> Split:
        """Every row takes part in the fits. Dealing rows by class, in turn, stratifies folds."""
        sizes, rows = self._sizes(dataset.counts, dataset), shuffled(dataset.n_samples, *names)
        validation, test = deal(rows, labels, sizes[[VALIDATION, TEST]])
        count = len(folds := self._even_folds(len(test))) or 1
        validation, test = (
            interleaved([own[fold::count] for fold in range(count)], *names, part)
            for own, part in [(validation, "validation"), (test, "test")]
        )
        return Split(np.sort(np.append(validation, test)), validation, test, folds, validation)

    def _even_folds(self, n_test: int) -> Sizes:
        return ()

    def _choice_folds(self, folds: Sizes, n_test: int, n_validation: int) -> Sizes:
        """The folds that nested tuning gathers, if test rows train and there are rows to tune."""
        if not n_validation:
            return ()
        return even_sizes(n_test, MOST_CHOICES) if self.leaves_one_out else folds

    def _less_one(self, counts: IntArray) -> IntArray:
        return counts - self.leaves_one_out * (np.arange(len(counts)) == counts.argmax())

    def _wanted(self, n_validation: int, test_sets: list[int]) -> tuple[int, int]:
        """How many validation and test rows are scored."""
        return 0, sum(test_sets)


class Supervised(Protocol):
    validation: Annotated[float, Field(ge=0, lt=1)] = 0.0
    test: Literal["all", "best"] = "all"
    max_test: Count | None = None
    max_validation: Count | None = None
    tune_on: Literal["accuracy", "balanced_accuracy", "macro_f1", "auc"] = "accuracy"
    search: Literal["grid", "halving"] = "grid"
    impostors: Annotated[float, Field(ge=0, lt=1)] = 0.0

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
        return self.validation > 0 or self.impostors > 0

    @property
    def tests_only_best(self) -> bool:
        return self.test == "best"

    def outline(self, dataset: Dataset, seed: int, repeat: int) -> Outline:
        if not self.reads_rows(dataset):
            return super().outline(dataset, seed, repeat)
        split, labels = self.split(dataset, seed, repeat), dataset.labels()
        choices = self._choice_folds(split.folds, len(split.test), len(split.validation))
        fits, untrained, trained = [], set[int](), set[int]()
        for counts, tested in split.fits(labels):
            fits.append(self._less_one(counts))
            untrained.update(tested[counts[tested] == 0].tolist())
            trained.update(tested[counts[tested] > 0].tolist())
        if not trained:
            raise Infeasible(
                "no test row's class has training rows, as when each class is a single group. "
                "Group by something that every class has several of, such as a session."
            )
        fit_rows = max(int(counts.sum()) for counts in fits)
        for fold in range(len(validation_parts(choices))):
            fits.append(np.bincount(labels[split.choosing_rows(labels, choices, fold)]))
        fitted = min(map(_checked_fit, fits), key=np.sum)
        wanted = self._wanted(len(split.validation), list(split.test_sets or [len(split.test)]))
        return Outline(
            (len(split.train), *wanted),
            tuple(fitted[fitted > 0].tolist()),
            split.folds,
            choices,
            fit_rows,
            len(trained | untrained),
            tuple(sorted(untrained)),
        )

    def split(self, dataset: Dataset, seed: int, repeat: int) -> Split:
        labels, names = dataset.labels(), self._names(seed, repeat)
        split = self._split(dataset, labels, names)
        return self._with_impostors(split, labels, names) if self.impostors else split

    def reads_rows(self, dataset: Dataset) -> bool:
        return self.impostors > 0

    def _with_impostors(self, split: Split, labels: IntArray, names: Names) -> Split:
        """The same test rows, while some classes lose their other rows. More extend fewer."""
        present = np.union1d(labels[split.train], labels[split.test])
        count = max(1, int(self.impostors * len(present) + 0.5))
        # Classes that could not train anyway come first, and those that are never tested last.
        trains, is_tested = (np.isin(present, labels[rows]) for rows in (split.train, split.test))
        order = np.lexsort((shuffled(len(present), *names, "impostors"), ~is_tested, trains))
        impostors = present[order[: max(count, np.count_nonzero(~trains))]]
        if len(present) - len(impostors) < 2 or np.isin(present[is_tested], impostors).all():
            raise Infeasible(
                f"impostors = {self.impostors:g} takes {len(impostors):,} of the {len(present):,} "
                "classes, which leaves too few to train and test. Use a smaller share."
            )
        train, validation, spared = (
            rows[~np.isin(labels[rows], impostors)]
            for rows in (split.train, split.validation, split.spared)
        )
        return replace(
            split, train=train, validation=validation, spared=spared, impostors=impostors
        )

    def _wanted(self, n_validation: int, test_sets: list[int]) -> tuple[int, int]:
        if self.tests_only_best and not n_validation:
            chooser = 'test = "best"' if self.search == "grid" else f'search = "{self.search}"'
            raise Infeasible(
                f"{chooser} chooses on validation rows, and there are none. "
                "Set a larger share, such as validation = 0.2, in [protocol]."
            )
        n_test = sum(min(size, self.max_test or size) for size in test_sets)
        return min(n_validation, self.max_validation or n_validation), n_test

    def _tuning_rows(self, counts: IntArray, keep: IntArray | int) -> IntArray:
        return np.minimum(share_of(counts, self.validation), np.maximum(counts - keep, 0))


class Pooled(Supervised):
    """Splits all rows, whichever part they are in."""

    groups: Annotated[str, Field(min_length=1)] | None = None

    def _columns(self) -> set[str]:
        return {self.groups} if self.groups else set()

    def reads_rows(self, dataset: Dataset) -> bool:
        return super().reads_rows(dataset) or self.groups is not None

    def _split(self, dataset: Dataset, labels: IntArray, names: Names) -> Split:
        if self.groups is None:
            return self._split_rows(dataset, labels, names)
        groups = Groups.read(dataset, self.groups, self._is_kept(dataset)[labels], labels)
        return self._split_groups(groups, dataset, labels, names)

    def _split_rows(self, dataset: Dataset, labels: IntArray, names: Names) -> Split:
        return super()._split(dataset, labels, names)

    def _split_groups(
        self, groups: Groups, dataset: Dataset, labels: IntArray, names: Names
    ) -> Split:
        raise NotImplementedError


def _checked_fit(class_sizes: IntArray) -> IntArray:
    if np.count_nonzero(class_sizes) < 2:
        raise Infeasible(
            "a fit would have fewer than two classes, as the rest are held out of it. "
            "Hold out fewer rows, or use more data."
        )
    return class_sizes
