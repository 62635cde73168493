"""The protocols that score each row with a model fitted on others, and their nested tuning."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from dasksub.arrays import IntArray
from dasksub.data.dataset import Dataset
from dasksub.folds import Sizes, even_sizes
from dasksub.stages.protocols.base import Pooled, Protocol
from dasksub.stages.protocols.groups import Groups
from dasksub.stages.protocols.splits import (
    Infeasible,
    Names,
    Split,
    interleaved,
)


class _CrossValidation(Pooled):
    def _allocate(self, counts: IntArray, dataset: Dataset) -> list[IntArray]:
        total = counts.sum(axis=0)
        validation = self._tuning_rows(total, keep=1)
        return [total, validation, total - validation]

    def _split_groups(
        self, groups: Groups, dataset: Dataset, labels: IntArray, names: Names
    ) -> Split:
        tested, validation, fewest = groups, np.empty(0, int), self._require(groups)
        if self.validation:
            shares = [1 - self.validation, self.validation]
            tested, tuned = groups.deal(shares, *names, "validation", fewest=fewest, trains=True)
            validation = interleaved([tuned.rows], *names, "validation")
        folds = self._group_folds(tested, names)
        test = interleaved(folds, *names, "test")
        return Split(np.sort(groups.rows), validation, test, tuple(map(len, folds)))

    def _require(self, groups: Groups) -> int:
        """Refuse too few groups, and return how many the folds need."""
        raise NotImplementedError

    def _group_folds(self, groups: Groups, names: Names) -> list[IntArray]:
        raise NotImplementedError


class KFold(_CrossValidation):
    """Stratified folds over all rows, each scored by a model fitted on the others."""

    name = "kfold"
    folds: Annotated[int, Field(ge=2, le=1000)] = 5

    @property
    def is_random(self) -> bool:
        return True

    def _even_folds(self, n_test: int) -> Sizes:
        if n_test < self.folds:
            raise Infeasible(f"there are fewer rows than the {self.folds} folds. Use fewer folds.")
        return even_sizes(n_test, self.folds)

    def _require(self, groups: Groups) -> int:
        purpose = f"{self.folds} folds{' and the validation rows' * (self.validation > 0)} need"
        groups.require(self.folds + (self.validation > 0), purpose, "Use fewer folds.")
        return self.folds

    def _group_folds(self, groups: Groups, names: Names) -> list[IntArray]:
        return [fold.rows for fold in groups.deal([1] * self.folds, *names)]


class LeaveOneOut(_CrossValidation):
    """Each row, or each group, is scored by a model fitted on all the others."""

    name = "leave_one_out"

    @property
    def leaves_one_out(self) -> bool:
        return self.groups is None  # groups are folds

    def _require(self, groups: Groups) -> int:
        purpose = f"leaving one out{' and the validation rows' * (self.validation > 0)} need"
        groups.require(2 + (self.validation > 0), purpose, "Group by a column with more values.")
        return 2

    def _group_folds(self, groups: Groups, names: Names) -> list[IntArray]:
        return groups.shuffled(*names)


class ChoiceFold(Protocol):
    """The holdout that chooses a setting for one choice fold, without any of that fold's rows.

    The other folds' test rows train, and all the validation rows are scored.
    """

    name = "choice_fold"
    outer: Protocol
    fold: int

    @property
    def is_random(self) -> bool:
        return self.outer.is_random

    @property
    def tests_only_best(self) -> bool:
        """Only under halving, whose next round needs these fits again; test rows never do."""
        return self.outer.parameters.get("search") == "halving"

    def keyed_parameters(self) -> dict[str, Any]:
        return {"outer": self.outer.identity, "fold": self.fold}

    def split(self, dataset: Dataset, seed: int, repeat: int) -> Split:
        split = self.outer.split(dataset, seed, repeat)
        folds = self.outer._choice_folds(split.folds, len(split.test), len(split.validation))
        train = split.choosing_rows(dataset.labels(), folds, self.fold)
        return Split(train, split.validation, split.test[:0])

    def _columns(self) -> set[str]:
        return self.outer._columns()
