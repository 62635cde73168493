"""One setting's fitted steps and method, which take raw samples and need no dataset."""

import copy
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from dasksub.arrays import Array
from dasksub.pipeline.fitting import Pipeline
from dasksub.stages.base import Shape, Stage
from dasksub.stages.features import Step, flat
from dasksub.stages.methods import Method, Predictions, Queries, SubspaceMethod
from dasksub.stages.user_stage import UserStage

if TYPE_CHECKING:
    import sklearn.pipeline


@dataclass(frozen=True)
class TrainedModel:
    steps: tuple[Step, ...]
    states: tuple[Any, ...]
    method: Method
    model: Any
    classes: Array
    shapes: tuple[Shape, ...]  # of one sample: raw, and after each step
    dtype: str  # in which a sweep hands on the raw samples
    feature_names: list[str]

    @classmethod
    def fit(cls, pipeline: Pipeline, method: Method) -> Self:
        dataset, depth = pipeline.loader.dataset, pipeline.depth
        return cls(
            pipeline.spec.steps,
            tuple(map(pipeline.state, range(depth))),
            method,
            pipeline.fit_model(method),
            dataset.classes,
            tuple(map(pipeline.shape, range(depth + 1))),
            pipeline.loader.dtype.name,
            list(dataset.feature_names),
        )

    @property
    def stages(self) -> tuple[Stage, ...]:
        return *self.steps, self.method

    def predict(self, samples: Array) -> Predictions:
        """What a sweep would store for these raw samples."""
        x = samples.astype(self.dtype).reshape(len(samples), *self.shapes[0])
        for step, state in zip(self.steps, self.states, strict=True):
            x = step.apply(state, x, training=False)
        queries = Queries(flat(x), self.classes, shape=x.shape[1:])
        return self.method.score(self.model, queries, [self.method])[0]

    def to_sklearn(self) -> "sklearn.pipeline.Pipeline":
        """The same as a scikit-learn pipeline, which predicts the dataset's own labels."""
        import sklearn.pipeline

        from dasksub.stages.user_code.portable import PortablePipeline

        steps, uses = [], Counter[str]()
        for title, estimator in self._estimators():
            name = "_".join(re.findall(r"[^\W_]+", title.rpartition(":")[2].lower()))
            uses[name] += 1
            steps.append((name if uses[name] == 1 else f"{name}-{uses[name]}", estimator))
        has_users_code = any(isinstance(stage, UserStage) for stage in self.stages)
        return (PortablePipeline if has_users_code else sklearn.pipeline.Pipeline)(steps)

    def _estimators(self) -> Iterator[tuple[str, Any]]:
        """Each stage's, with what a sweep does between them: flattening, and making floats."""
        from dasksub.estimators.reshape import Reshape

        yield "samples", Reshape(self.shapes[0], self.dtype, self.feature_names or None)
        dtype = None  # of the features, if a user's step has just given them in a form of its own
        for stage, state, shape in zip(
            self.stages, (*self.states, self.model), self.shapes, strict=True
        ):
            flattens = getattr(stage, "flattens", False)
            if dtype or (flattens and len(shape) > 1):
                yield "reshape", Reshape((-1,) if flattens or len(shape) == 1 else shape, dtype)
            yield stage.title, self._estimator(stage, state)
            dtype = (
                state.features.dtype.name if isinstance(stage, Step) and stage.is_users else None
            )

    def _estimator(self, stage: Any, state: Any) -> Any:
        if not isinstance(stage, SubspaceMethod):
            return stage.to_sklearn(state)
        # It was fitted on the labels' positions. A fit on the labels could break ties otherwise.
        estimator = copy.copy(state)
        estimator.classes_ = self.classes[state.classes_]
        return estimator
