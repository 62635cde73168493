"""Methods: the last stage, which turns features into predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from dasksub.arrays import Array, BoolArray, FloatArray, IntArray
from dasksub.stages.base import Batch, Count, OwnEstimator, Shape, Stage

if TYPE_CHECKING:
    from dasksub.estimators.verdict import Verdict


@dataclass(frozen=True)
class FitContext:
    """What a fit may know besides its training rows."""

    classes: Array  # the dataset's labels
    n_samples: int  # rows from here on were added by a corruption
    seed: int
    shape: Shape = ()  # of one sample, before it was flattened

    def shaped(self, x: Array) -> Array:
        """Flat rows as samples in their own shape."""
        return x.reshape(len(x), *(self.shape or [-1]))


@dataclass(frozen=True)
class Queries:
    """The samples that a method is asked to classify."""

    x: FloatArray  # (samples, features)
    classes: Array  # the dataset's labels
    own: IntArray | None = None  # each one's place among the training rows, if it is there
    shape: Shape = ()  # of one sample, before it was flattened


@dataclass(frozen=True)
class Predictions:
    """One setting's results for a block of samples, as any method gives them.

    Only our own classifiers have the residuals, gaps and iterations of their `Verdict`.
    """

    prediction: IntArray  # indices into the dataset's classes; -1 where none was singled out
    converged: BoolArray | bool = True
    residuals: FloatArray | None = None  # (samples, the dataset's classes)
    gap: FloatArray | None = None
    iterations: IntArray | None = None
    columns: dict[str, Any] = field(default_factory=dict)  # fitted values, for the results
    scores: FloatArray | None = None  # like the residuals, but higher is likelier
    confidence: FloatArray | None = None  # higher is surer

    @classmethod
    def of(cls, verdict: "Verdict", trained: IntArray, n_classes: int) -> "Predictions":
        """The verdict of a model whose classes are those at ``trained`` among the dataset's."""
        residuals = np.full((len(verdict.residuals), n_classes), np.inf, np.float32)
        residuals[:, trained] = verdict.residuals
        prediction = np.where(verdict.prediction < 0, -1, trained[verdict.prediction])
        columns = {f"fitted_{name}": value for name, value in verdict.fitted.items()}
        evidence = verdict.converged, residuals, verdict.gap, verdict.iterations
        return cls(prediction, *evidence, columns, confidence=verdict.confidence)


class Method(Stage):
    """One setting of a classifier or clusterer. What `fit` learns is handed back to `score`."""

    fit_as_task: ClassVar[bool] = False  # fitted once, and sent to the workers
    supports_leave_out: ClassVar[bool] = False  # scores a training row with no refit

    @property
    def takes_stored_type(self) -> bool:
        """Whether `fit` takes the training rows as they are stored, such as in bytes."""
        return False

    @property
    def for_images(self) -> bool:
        """Whether it cannot work on flat rows."""
        return False

    @property
    def sklearn_version(self) -> str | None:
        """The version that must compute it, if results depend on one that is not in the key."""
        return None

    @property
    def fit_identity(self) -> str:
        """Settings with the same one share a fit, and are scored together."""
        return self.identity

    @property
    def scores_together(self) -> bool:
        """Whether a few samples cost nearly as much as a few dozen, so that blocks must be wide."""
        return False

    def least_block(self, n_training: int) -> int:
        """How wide a block must be, if the method `scores_together`."""
        return 32

    def obstacle(self, n_features: int, class_sizes: IntArray) -> str | None:
        return None

    def fit(self, training: Batch, context: FitContext) -> Any:
        raise NotImplementedError

    def score(self, model: Any, queries: Queries, settings: Sequence[Self]) -> list[Predictions]:
        """Classify the queries under each setting."""
        raise NotImplementedError


class SubspaceMethod(OwnEstimator, Method):
    """One of our classifiers. Its model is the fitted estimator, which serves every setting."""

    supports_leave_out = True
    auto_revision: ClassVar[int] = 3  # raised whenever "auto" stands for other values

    def keyed_parameters(self) -> dict[str, Any]:
        rules = {"auto_revision": self.auto_revision} if self.estimator.follows_data() else {}
        return super().keyed_parameters() | rules

    @property
    def takes_stored_type(self) -> bool:
        return True

    @property
    def fit_identity(self) -> str:
        return f"{self.name} {self.revision} {self.parameters['normalize']}"

    @property
    def scores_together(self) -> bool:
        return self.parameters.get("solver") != "irls"  # the others read the atoms once for all

    def obstacle(self, n_features: int, class_sizes: IntArray) -> str | None:
        reason = self.estimator.obstacle(n_features, class_sizes)
        return reason and f"{self.name} cannot work: {reason}"

    def fit(self, training: Batch, context: FitContext) -> Any:
        return self.estimator.fit(context.shaped(training.x), training.y)

    def score(self, model: Any, queries: Queries, settings: Sequence[Self]) -> list[Predictions]:
        grid = [one.parameters for one in settings]
        verdicts = model.classify_grid(queries.x, grid, leave_out=queries.own)
        return [Predictions.of(one, model.classes_, len(queries.classes)) for one in verdicts]


class NSC(SubspaceMethod):
    """Nearest subspace: a least-squares fit on each class's leading directions."""

    name, path = "nsc", "dasksub:NSC"


class RobustNSC(SubspaceMethod):
    """Nearest subspace with an l1 fit."""

    name, path = "robust_nsc", "dasksub:RobustNSC"


class SRC(SubspaceMethod):
    """Sparse representation: a lasso over all training rows."""

    name, path = "src", "dasksub:SRC"

    def least_block(self, n_training: int) -> int:
        return 256 if n_training >= 100_000 else 32  # reading so many costs as much as 30 samples


class RobustSRC(SubspaceMethod):
    """Sparse representation with an l1 fit."""

    name, path = "robust_src", "dasksub:RobustSRC"


class CRC(SubspaceMethod):
    """Collaborative representation: a ridge fit over all training rows."""

    name, path = "crc", "dasksub:CRC"


class KMeans(Method):
    """k-means for the clustering protocol; by default, a cluster for each class."""

    name = "kmeans"
    fit_as_task = supports_leave_out = True
    n_clusters: Count | Literal["auto"] = "auto"
    seeding: Literal["k-means++", "density_peaks"] = "k-means++"
    n_init: Count = 10

    @property
    def is_random(self) -> bool:
        return self.seeding == "k-means++"

    def obstacle(self, n_features: int, class_sizes: IntArray) -> str | None:
        if self.n_clusters == "auto" or self.n_clusters <= class_sizes.sum():
            return None
        return f"kmeans has n_clusters = {self.n_clusters}. Use at most {class_sizes.sum()}."

    def import_code(self) -> None:
        import_module("dasksub.estimators.clustering")

    def fit(self, training: Batch, context: FitContext) -> Predictions:
        from sklearn.metrics import normalized_mutual_info_score

        from dasksub.estimators import clustering

        real = training.rows < context.n_samples
        x, y = training.x[real], training.y[real]
        count = len(np.unique(y)) if self.n_clusters == "auto" else self.n_clusters
        clusterer = clustering.KMeans(
            count, seeding=self.seeding, n_init=self.n_init, random_state=context.seed
        )
        found = clusterer.fit_predict(x)
        columns: dict[str, Any] = {"nmi": float(normalized_mutual_info_score(y, found))}
        if self.n_clusters == "auto":
            columns["fitted_n_clusters"] = count
        return Predictions(clustering.match_clusters(found, y), columns=columns)

    def score(self, model: Any, queries: Queries, settings: Sequence[Self]) -> list[Predictions]:
        return [Predictions(model.prediction[queries.own], columns=model.columns)]
