"""The protocol of one random split."""

from typing import Self

import numpy as np
from pydantic import model_validator

from dasksub.arrays import IntArray
from dasksub.data.dataset import Dataset
from dasksub.data.layout import TEST, TRAIN, VALIDATION
from dasksub.phrases import counted
from dasksub.seeds import shuffled
from dasksub.stages.base import Count, OpenShare
from dasksub.stages.protocols.base import Pooled
from dasksub.stages.protocols.groups import Groups
from dasksub.stages.protocols.splits import (
    Infeasible,
    Names,
    Split,
    deal,
    exactly,
    share_of,
)


class Holdout(Pooled):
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
            train = np.minimum(share_of(total, self.train_fraction), total - 1)
            train = np.maximum(train, total > 0)
        else:
            train = exactly(self.train_per_class or 0, total, dataset)
        validation = self._tuning_rows(total, keep=train + 1)
        return [train, validation, total - train - validation]

    def _split_rows(self, dataset: Dataset, labels: IntArray, names: Names) -> Split:
        sizes, rows = self._sizes(dataset.counts, dataset), shuffled(dataset.n_samples, *names)
        validation, train, test = deal(rows, labels, sizes[[VALIDATION, TRAIN, TEST]])
        return Split.of(train, validation, [test], names)

    def _split_groups(
        self, groups: Groups, dataset: Dataset, labels: IntArray, names: Names
    ) -> Split:
        tuning = [self.validation] if self.validation else []
        purpose = "training, tuning and testing need" if tuning else "training and testing need"
        groups.require(2 + len(tuning), purpose, "Group by a column with more values.")
        if self.train_fraction:
            shares = [self.train_fraction, 1 - self.train_fraction - self.validation, *tuning]
            trained, tested, *tuned = groups.deal(shares, *names, trains=True)
            train = trained.rows
        else:
            sizes = self._sizes(dataset.counts, dataset)
            trained, others = groups.covering(self.train_per_class or 0, *names)
            if len(others) < 1 + len(tuning):
                raise Infeasible(
                    f"train_per_class = {self.train_per_class} leaves "
                    f"{counted(len(others), 'group')}, too few to score. Train on fewer rows."
                )
            rest = len(others.rows) / len(groups.rows) - self.validation
            tested, *tuned = others.deal([max(rest, 1e-9), *tuning], *names)
            rows = trained.rows[shuffled(len(trained.rows), *names, "train")]
            (train,) = deal(rows, labels, sizes[[TRAIN]])
        return Split.of(train, tuned[0].rows if tuned else train[:0], [tested.rows], names)
