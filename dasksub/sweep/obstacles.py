"""Why an evaluation cannot work, judged from the dataset's description and its split's sizes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dasksub.data.dataset import Dataset
from dasksub.pipeline.checks import shape_obstacle
from dasksub.stages.base import Shape
from dasksub.stages.corruptions import Corruption
from dasksub.stages.features import Impute, Step
from dasksub.stages.methods import Method
from dasksub.stages.protocols import Outline, Protocol


@dataclass(frozen=True)
class MethodInput:
    """What reaches the methods."""

    class_sizes: tuple[int, ...]
    shape: Shape | None  # unknown behind a user's step
    has_gaps: bool


def method_input(
    dataset: Dataset,
    protocol: Protocol,
    corruptions: Sequence[Corruption],
    steps: Sequence[Step],
    outline: Outline | str,
) -> MethodInput | str:
    """What the methods will get, or why they get nothing."""
    if isinstance(outline, str):
        return outline
    shape, has_gaps = dataset.sample_shape, dataset.n_missing > 0
    for corruption in corruptions:
        if obstacle := protocol.obstacle(corruption) or corruption.obstacle(shape):
            return obstacle
    n_train = sum(outline.class_sizes)
    for step in steps:
        if step.is_users:  # what follows is checked in the run, by `pipeline.checks`
            return MethodInput(outline.class_sizes, None, has_gaps=False)
        has_gaps &= not isinstance(step, Impute)
        if obstacle := _gaps(step.name) if has_gaps else step.obstacle(shape, n_train):
            return obstacle
        shape = step.output_shape(shape)
    return MethodInput(outline.class_sizes, shape, has_gaps)


def method_obstacle(method: Method, protocol: Protocol, given: MethodInput | str) -> str | None:
    if isinstance(given, str):
        return given
    if obstacle := protocol.obstacle(method):
        return obstacle
    if given.has_gaps and not method.takes_missing_values:
        return _gaps(method.title)
    if given.shape is None:
        return None
    return shape_obstacle(method, given.shape, np.array(given.class_sizes))


def _gaps(name: str) -> str:
    return (
        f"{name} cannot take the missing values (NaN) in the data. "
        'Begin the features with {name = "impute"}.'
    )
