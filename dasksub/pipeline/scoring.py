"""Scoring a block of validation or test rows under a method's settings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.pipeline.cache import Cache
from dasksub.pipeline.data_spec import DataSpec
from dasksub.pipeline.fitting import MB, Pipeline, join
from dasksub.stages.base import Batch
from dasksub.stages.features import Step, flat
from dasksub.stages.methods import Method, Predictions, Queries
from dasksub.store.blocks import ResultBlock, merge_columns
from dasksub.timing import refitting, stopwatch

_FEATURES = Cache(64 * MB)
_KEPT_ROWS, _KEPT_VALUES = 2**14, 2**23  # the features of a part this small serve every method


def refits_each_row(spec: DataSpec, method: Method) -> bool:
    """Whether leave-one-out must fit again, as the method or a step cannot forget one row."""
    can_mask = method.supports_leave_out and not any(step.learns for step in spec.steps)
    return spec.protocol.leaves_one_out and not can_mask


def score(
    pipeline: Pipeline, keyed: dict[str, Method], part: str, positions: IntArray, wanted: int
) -> list[ResultBlock]:
    """Score the rows at ``positions`` among the first ``wanted`` of the part's seeded order.

    Gives a block for each key's setting, with its share of the method's own time.
    """
    settings = list(keyed.values())
    method, rows = settings[0], pipeline.loader.split.scored(part)[positions]
    if refits_each_row(pipeline.spec, method):
        with stopwatch() as elapsed:
            results = list(_refit_each_row(pipeline, settings, part, rows))
    else:
        kept = _kept_features(pipeline, part, wanted)
        block, error = _look_up(*kept, rows) if kept else _features(pipeline, part, rows)
        own = None
        if pipeline.spec.protocol.scores_training_rows:
            own = np.searchsorted(pipeline.loader.training_rows, rows)
        queries = Queries(flat(block.x), pipeline.fit_context.classes, own, block.x.shape[1:])
        with pipeline.borrowed_model(method) as model, stopwatch() as elapsed:
            predictions = method.score(model, queries, settings)
        states = [pipeline.state(index) for index in range(pipeline.depth)]
        results = [_Result(block, predictions, error, _step_columns(pipeline.spec.steps, states))]
    seconds = elapsed.seconds / len(settings)

    scored = []
    in_order = results if len(results) == 1 else [results[i] for i in positions.argsort()]
    for index, key in enumerate(keyed):
        samples = np.concatenate([result.records(index) for result in results])
        samples["position"] = positions
        columns = merge_columns([one.columns | one.predictions[index].columns for one in in_order])
        scored.append(ResultBlock.of(key, part, samples, columns, seconds))
    return scored


@dataclass(frozen=True)
class _Result:
    block: Batch
    predictions: list[Predictions]
    reconstruction_error: FloatArray | None
    columns: dict[str, Any]

    def records(self, setting: int) -> Array:
        predictions, count = self.predictions[setting], len(self.block.rows)
        fields: dict[str, tuple[str, Any]] = {
            "position": ("<i8", 0),
            "row": ("<i8", self.block.rows),
            "label": ("<i4", self.block.y),
            "prediction": ("<i4", predictions.prediction),
            "converged": ("?", predictions.converged),
            "gap": ("<f4", predictions.gap),
            "iterations": ("<i4", predictions.iterations),
            "residuals": ("<f4", predictions.residuals),
            "score": ("<f4", predictions.scores),
            "confidence": ("<f4", predictions.confidence),
            "reconstruction_error": ("<f8", self.reconstruction_error),
        }
        held = {name: column for name, column in fields.items() if column[1] is not None}
        records = np.empty(count, [(name, t, np.shape(v)[1:]) for name, (t, v) in held.items()])
        for name, (_, values) in held.items():
            records[name] = values
        return records


def _kept_features(
    pipeline: Pipeline, part: str, wanted: int
) -> tuple[Batch, FloatArray | None] | None:
    spec, split = pipeline.spec, pipeline.loader.split
    values = wanted * math.prod(pipeline.shape(pipeline.depth))
    if not spec.steps or wanted > _KEPT_ROWS or values > _KEPT_VALUES:
        return None
    rows = np.sort(split.scored(part)[spec.fold : wanted : split.folds])
    key = (spec.split_key, spec.training_key(pipeline.depth), part, wanted)
    return _FEATURES.get(key, lambda: _features(pipeline, part, rows))


def _look_up(
    kept: Batch, error: FloatArray | None, rows: IntArray
) -> tuple[Batch, FloatArray | None]:
    places = np.searchsorted(kept.rows, rows)
    return Batch(kept.x[places], kept.y[places], rows), None if error is None else error[places]


def _features(pipeline: Pipeline, part: str, rows: IntArray) -> tuple[Batch, FloatArray | None]:
    loader, steps, errors = pipeline.loader, pipeline.spec.steps, []
    states = [pipeline.state(index) for index in range(pipeline.depth)]

    def piece(rows: IntArray) -> Batch:
        block = loader.corrupted(rows, part)
        if any(step.fit_as_task for step in steps):
            clean = loader.clean(rows) if pipeline.spec.corruptions_on("test") else block
            errors.append(_reconstruction_error(steps, states, clean.x))
        return pipeline.transform(block, pipeline.depth, training=False)

    return join(map(piece, loader.pieces(rows)), rows), np.concatenate(errors) if errors else None


def _refit_each_row(
    pipeline: Pipeline, settings: Sequence[Method], part: str, rows: IntArray
) -> Iterator[_Result]:
    spec, method = pipeline.spec, settings[0]
    learning = [index for index, step in enumerate(spec.steps) if step.learns]
    shared = learning[0] if learning else pipeline.depth
    training = pipeline.training(shared)
    held_out = pipeline.transform(pipeline.loader.corrupted(rows, part), shared, training=False)
    clean = pipeline.loader.clean(rows).x if any(step.fit_as_task for step in spec.steps) else None
    fixed = {i: pipeline.state(i) for i in range(pipeline.depth) if i not in learning}
    stream = pipeline.step_stream(shared)

    for place, own in enumerate(np.searchsorted(training.rows, rows)):
        one = slice(place, place + 1)
        others = training.without(own)
        x, sample, states = others.x, held_out.x[one], dict(fixed)
        for index, step in list(enumerate(spec.steps))[shared:]:
            if step.learns:
                states[index] = step.fit(x, stream)
            x = step.apply(states[index], x, training=True)
            sample = step.apply(states[index], sample, training=False)
        model = method.fit(replace(others, x=flat(x)), pipeline.fit_context)
        queries = Queries(flat(sample), pipeline.fit_context.classes, shape=sample.shape[1:])
        with refitting():
            predictions = method.score(model, queries, settings)
        ordered = [states[index] for index in range(pipeline.depth)]
        error = None if clean is None else _reconstruction_error(spec.steps, ordered, clean[one])
        block = Batch(sample, held_out.y[one], rows[one])
        yield _Result(block, predictions, error, _step_columns(spec.steps, ordered))


def _reconstruction_error(steps: Sequence[Step], states: list[Any], clean: FloatArray) -> Any:
    """The squared error that the chain's first decomposition leaves on each clean sample."""
    for step, state in zip(steps, states, strict=True):
        if (error := step.reconstruction_error(state, clean)) is not None:
            return error
        clean = step.apply(state, clean, training=False)
    return None


def _step_columns(steps: Sequence[Step], states: list[Any]) -> dict[str, Any]:
    return {
        f"fitted_features_{name}": value
        for step, state in zip(steps, states, strict=True)
        for name, value in step.fitted_values(state).items()
    }
