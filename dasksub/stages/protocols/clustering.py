"""The protocol that hides the labels."""

from dasksub.arrays import IntArray
from dasksub.stages.base import Stage
from dasksub.stages.methods import KMeans, Method
from dasksub.stages.protocols.base import Protocol
from dasksub.stages.protocols.splits import (
    Split,
)


class Clustering(Protocol):
    """All rows are clustered without their labels, which only score the clusters."""

    name = "clustering"

    @property
    def scores_training_rows(self) -> bool:
        return True

    def sides(self, part: str) -> tuple[str, ...]:
        return "train", "test", "both"  # the rows that it fits are those that it scores

    def obstacle(self, stage: Stage) -> str | None:
        if stage.name == "label_noise":
            return "clustering uses no labels to fit, so label_noise has no meaning. Remove it."
        if isinstance(stage, Method) and not isinstance(stage, KMeans):
            return f'{stage.title} is a classifier. The clustering protocol takes "kmeans".'
        return None

    def copied_rows(self, hashes: IntArray, split: Split, n_test: int) -> IntArray:
        return split.test[:0]  # no label can leak
