"""Scoring a block of validation or test rows under a method's settings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.recfunctions import repack_fields

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.pipeline.cache import Cache
from dasksub.pipeline.checks import check_method_input, check_step_input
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
    settings, loader = list(keyed.values()), pipeline.loader
    rows, results, seconds = loader.split.scored(part)[positions], list[_Result](), 0.0
    # Under leave-one-out, all rows but the impostors' are training rows too.
    trains = ~loader.are_impostors(rows) & pipeline.spec.protocol.scores_training_rows
    if trains.any() and refits_each_row(pipeline.spec, settings[0]):
        with stopwatch() as elapsed:
            results += _refit_each_row(pipeline, settings, part, rows[trains])
        seconds = elapsed.seconds
    for chosen in ([] if results else [trains]) + [~trains]:
        if chosen.any():
            result, spent = _score_together(
                pipeline, settings, part, rows[chosen], wanted, chosen is trains
            )
            results.append(result)
            seconds += spent

    scored, order = [], np.argsort(~trains, kind="stable")  # that of the results
    positions, starts = (
        positions[order],
        np.cumsum([0, *(len(one.block.y) for one in results[:-1])]),
    )
    in_order = [results[i] for i in positions[starts].argsort()]
    impostors = loader.split.impostors if part == "test" else positions[:0]
    for index, key in enumerate(keyed):
        samples = _joined([one.records(index, impostors) for one in results])
        samples["position"] = positions
        columns = merge_columns([one.columns | one.predictions[index].columns for one in in_order])
        scored.append(ResultBlock.of(key, part, samples, columns, seconds / len(settings)))
    return scored


def _joined(parts: list[Array]) -> Array:
    """Records end to end, without the scores that only some refits gave."""
    kinds = [kind.names or () for kind in {part.dtype for part in parts}]
    if len(kinds) > 1:
        common = [name for name in kinds[0] if all(name in names for names in kinds)]
        parts = [repack_fields(part[common]) for part in parts]
    return np.concatenate(parts)


def _score_together(
    pipeline: Pipeline, settings: list[Method], part: str, rows: IntArray, wanted: int, train: bool
) -> tuple["_Result", float]:
    """Score rows with the one fit, which leaves each out if they ``train``. Gives the time too."""
    method, kept = settings[0], _kept_features(pipeline, part, wanted)
    block, error = _look_up(*kept, rows) if kept else _features(pipeline, part, rows)
    check_method_input(pipeline.spec, method, block.x)
    own = np.searchsorted(pipeline.loader.training_rows, rows) if train else None
    queries = Queries(flat(block.x), pipeline.fit_context.classes, own, block.x.shape[1:])
    with pipeline.borrowed_model(method) as model, stopwatch() as elapsed:
        predictions = method.score(model, queries, settings)
    states = [pipeline.state(index) for index in range(pipeline.depth)]
    columns = _step_columns(pipeline.spec.steps, states)
    return _Result(block, predictions, error, columns), elapsed.seconds


@dataclass(frozen=True)
class _Result:
    block: Batch
    predictions: list[Predictions]
    reconstruction_error: FloatArray | None
    columns: dict[str, Any]

    def records(self, setting: int, impostors: IntArray) -> Array:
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
            "impostor": ("?", np.isin(self.block.y, impostors) if len(impostors) else None),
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
    rows = np.sort(split.scored(part, spec.fold, wanted))
    key = (spec.split_key, spec.training_key(pipeline.depth), part, wanted)
    return _FEATURES.get(key, lambda: _features(pipeline, part, rows))


def _look_up(
    kept: Batch, error: FloatArray | None, rows: IntArray
) -> tuple[Batch, FloatArray | None]:
    places = np.searchsorted(kept.rows, rows)
    return Batch(kept.x[places], kept.y[places], rows), None if error is None else error[places]


def _features(pipeline: Pipeline, part: str, rows: IntArray) -> tuple[Batch, FloatArray | None]:
    states, errors = [pipeline.state(index) for index in range(pipeline.depth)], []

    def piece(rows: IntArray) -> Batch:
        block, error = _through_steps(pipeline, states, pipeline.loader.corrupted(rows, part))
        errors.extend([] if error is None else [error])
        return block

    whole = join(map(piece, pipeline.loader.pieces(rows)), rows)
    return whole, np.concatenate(errors) if errors else None


def _through_steps(
    pipeline: Pipeline, states: list[Any], block: Batch
) -> tuple[Batch, FloatArray | None]:
    """The samples' features, and the squared error of the first decomposition on clean ones."""
    spec, loader, error = pipeline.spec, pipeline.loader, None
    clean = block if any(step.fit_as_task and not step.is_users for step in spec.steps) else None
    if clean and spec.corruptions_on("test"):
        clean = loader.clean(block.rows)
    for index, (step, state) in enumerate(zip(spec.steps, states, strict=True)):
        check_step_input(spec, index, block.x, len(loader.training_rows))
        after = replace(block, x=step.transform(state, block, training=False))
        if clean and (error := step.reconstruction_error(state, clean.x)) is not None:
            clean = None
        elif clean is block:
            clean = after
        elif clean:
            clean = replace(clean, x=step.transform(state, clean, training=False))
        block = after
    return block, error


def _refit_each_row(
    pipeline: Pipeline, settings: Sequence[Method], part: str, rows: IntArray
) -> Iterator[_Result]:
    spec, method = pipeline.spec, settings[0]
    shared = next((index for index, step in enumerate(spec.steps) if step.learns), pipeline.depth)
    training, held_out = pipeline.training(shared), pipeline.loader.corrupted(rows, part)
    fixed = [pipeline.state(index) for index in range(shared)]

    for place, own in enumerate(np.searchsorted(training.rows, rows)):
        others, states = training.without(own), list(fixed)
        for index, step in list(enumerate(spec.steps))[shared:]:
            check_step_input(spec, index, others.x, len(others.x))
            # A step that does not learn needs only the shape, which a user's step may change.
            states.append(
                step.learn(others, pipeline.fit_context.classes, pipeline.step_stream(index))
            )
            others = replace(others, x=step.transform(states[-1], others, training=True))
        one = slice(place, place + 1)
        block, error = _through_steps(
            pipeline, states, Batch(held_out.x[one], held_out.y[one], rows[one])
        )
        check_method_input(spec, method, others.x, others.y)
        check_method_input(spec, method, block.x)
        context = replace(pipeline.fit_context, shape=others.x.shape[1:])
        model = method.fit(replace(others, x=flat(others.x)), context)
        with refitting():
            queries = Queries(flat(block.x), context.classes, shape=context.shape)
            predictions = method.score(model, queries, settings)
        yield _Result(block, predictions, error, _step_columns(spec.steps, states))


def _step_columns(steps: Sequence[Step], states: list[Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for step, state in zip(steps, states, strict=True):
        own = step.fitted_values(state)
        values |= own if values.get("converged", True) else own | {"converged": False}
    return {f"fitted_features_{name}": value for name, value in values.items()}
