"""What the plan cannot check behind a user's stage, whose output is known only once it has run."""

import math

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.pipeline.data_spec import DataSpec
from dasksub.stages.base import Shape, needs_images
from dasksub.stages.features import Impute
from dasksub.stages.methods import Method
from dasksub.stages.user_code.calls import StageError


def check_training(spec: DataSpec, index: int, x: FloatArray) -> None:
    """Raise if the step at ``index`` cannot take these values. Other settings may share its fit."""
    step = spec.steps[index]
    if not (step.takes_missing_values or isinstance(step, Impute)):
        _refuse_gaps(spec, index, step.title, x)


def check_step_input(spec: DataSpec, index: int, x: FloatArray, n_train: int) -> None:
    """Raise if this setting of the step at ``index`` cannot take these samples."""
    check_training(spec, index, x)
    if names := _users_steps(spec, index):
        _refuse(names, spec.steps[index].obstacle(x.shape[1:], n_train))


def check_method_input(
    spec: DataSpec, method: Method, x: FloatArray, y: IntArray | None = None
) -> None:
    """Raise if the method cannot take these samples, or train on them with the labels ``y``."""
    if not method.takes_missing_values:
        _refuse_gaps(spec, len(spec.steps), method.title, x)
    if y is not None and (names := _users_steps(spec, len(spec.steps))):
        class_sizes = np.unique(y, return_counts=True)[1]
        _refuse(names, shape_obstacle(method, x.shape[1:], class_sizes))


def shape_obstacle(method: Method, shape: Shape, class_sizes: IntArray) -> str | None:
    """Why the method cannot train on classes of these sizes, with samples of this shape."""
    flat = needs_images(method.title, shape) if method.for_images else None
    return flat or method.obstacle(math.prod(shape), class_sizes)


def _users_steps(spec: DataSpec, depth: int) -> list[str]:
    return [step.title for step in spec.steps[:depth] if step.is_users]


def _refuse(names: list[str], obstacle: str | None) -> None:
    if obstacle:
        raise StageError(f"after {names[-1]}, {obstacle}")


def _refuse_gaps(spec: DataSpec, depth: int, taker: str, x: FloatArray) -> None:
    names = [one.title for one in spec.corruptions if one.is_users] + _users_steps(spec, depth)
    if names and np.isnan(x).any():
        raise StageError(
            f"the samples hold NaN after {' and '.join(names)}, which {taker} cannot take. "
            'If they are meant as missing values, put the step {name = "impute"} before it.'
        )
