"""An evaluation's stages, built again to look at single samples."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dasksub.arrays import Array, FloatArray
from dasksub.data.dataset import open_dataset
from dasksub.errors import InputError
from dasksub.estimators.verdict import Explanation
from dasksub.folds import fold_numbers
from dasksub.phrases import printable
from dasksub.pipeline.data_spec import DataSpec
from dasksub.pipeline.fitting import Pipeline
from dasksub.results.data_checks import location_of
from dasksub.results.evaluations import Evaluations
from dasksub.stages import registry
from dasksub.stages.base import OwnEstimator, verified
from dasksub.stages.scores import places_of
from dasksub.sweep.rebuild import data_stages_of, method_of


@dataclass(frozen=True)
class ExplainedSample:
    """A classifier's working for one sample, with the pictures that go with it."""

    explanation: Explanation  # its atoms are dataset rows, and its classes the dataset's
    given: FloatArray  # the sample before any feature step
    shape: tuple[int, ...]  # of a sample after them
    atoms: list[FloatArray]  # the heaviest, before any feature step


class Replay:
    """One evaluation's stages, built from its manifest. It refuses a dataset that has changed."""

    def __init__(self, results: Evaluations, position: int) -> None:
        state = results.states[position]
        self._state, self._manifest, self._folder = state, results.manifest, results.folder
        dataset = results.manifest.datasets[state.entry.dataset]
        location = location_of(dataset, results.folder)
        if (opened := open_dataset(location)).fingerprint != dataset.fingerprint:
            raise InputError(
                f'"{printable(dataset.name)}" has changed since these results were computed, so '
                "its samples cannot be shown. Put the old data back, or run the sweep again."
            )
        protocol, corruptions, steps = data_stages_of(self._manifest, state.config, self._folder)
        self._spec = DataSpec.of(
            opened,
            protocol,
            corruptions,
            steps,
            steps,
            state.config.columns["seed"],
            state.entry.repeat,
        )

    def given(self, record: Array) -> FloatArray:
        """A test sample as it was corrupted."""
        return Pipeline(self._fold(record)).loader.corrupted(record["row"][None], "test").x[0]

    def explain(self, record: Array, most_atoms: int) -> ExplainedSample:
        """Fit the method again, and solve for this test sample."""
        method, pipeline = self._method(record), self._pipeline(record)
        block = pipeline.loader.corrupted(record["row"][None], "test")
        given = block.x[0].copy()
        classes, training = pipeline.fit_context.classes, pipeline.loader.training_rows
        with verified([method]):
            model = pipeline.fit_model(method)
            if isinstance(method, OwnEstimator):
                places = model.classes_
            else:
                model = method.to_sklearn(model)
                places = places_of(model.classes_, classes)
            found = model.explain(pipeline.transform(block, pipeline.depth, training=False).x)
        residuals = np.full(len(classes), np.inf)
        residuals[places] = found.residuals
        # A subclass may fit on rows of its own making, which the dataset cannot show.
        labels = pipeline.training_for(method).y
        has_our_rows = np.array_equal(places[model.training_.labels], labels)
        found = replace(
            found,
            prediction=-1 if found.prediction < 0 else int(places[found.prediction]),
            residuals=residuals,
            atoms=training[found.atoms] if has_our_rows else found.atoms[:0],
            atom_classes=places[found.atom_classes],
        )
        rows, order = np.unique(found.atoms[:most_atoms], return_inverse=True)
        atoms = list(pipeline.loader.corrupted(rows, "train").x[order]) if len(rows) else []
        return ExplainedSample(found, given, pipeline.shape(pipeline.depth), atoms)

    def _method(self, record: Array) -> Any:
        scorer = self._state.scorer(int(record["position"]))
        method: Any = method_of(self._manifest, scorer.config, self._folder)
        ours = [name for name, kind in registry.METHODS.items() if issubclass(kind, OwnEstimator)]
        is_subclass = hasattr(method, "code") and _is_ours(method.build(0, None))
        if not (isinstance(method, OwnEstimator) or is_subclass):
            raise InputError(
                f"{printable(method.title)} has no code or residuals to explain a sample with. "
                f"These have, as do their subclasses: {', '.join(ours)}."
            )
        if self._spec.evaluation_key(method) != scorer.entry.key:
            raise InputError(
                "Another version of dasksub computed this result, so its working cannot be "
                "retraced. Run the sweep again."
            )
        return method

    def _fold(self, record: Array) -> DataSpec:
        folds = Pipeline(self._spec).loader.split.folds
        fold = int(fold_numbers(folds)[record["position"]]) if folds else 0
        return replace(self._spec, fold=fold)

    def _pipeline(self, record: Array) -> Pipeline:
        """A pipeline whose fits have not seen the sample."""
        if not self._spec.protocol.scores_training_rows:
            return Pipeline(self._fold(record))
        # Leaving a row out is a fold of its own, which keeps its fits apart in the caches.
        pipeline = Pipeline(replace(self._spec, fold=1 + int(record["row"])))
        pipeline.loader.training_rows = np.setdiff1d(pipeline.loader.training_rows, record["row"])
        return pipeline


def _is_ours(estimator: Any) -> bool:
    return hasattr(estimator, "explain") and hasattr(estimator, "classify_grid")
