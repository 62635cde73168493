"""A user's function of one sample as a corruption."""

import inspect
from functools import cached_property
from typing import Any

import numpy as np

from dasksub.arrays import FloatArray
from dasksub.stages.base import Batch, constructor_defaults, refuse_unknown
from dasksub.stages.corruptions import Corruption, CorruptionContext
from dasksub.stages.user_code.calls import StageError, call
from dasksub.stages.user_code.code import Code
from dasksub.stages.user_stage import UserStage

_FORM = "A corruption is a function such as `def scratches(x, rng, count=1)`."


class UserCorruption(UserStage, Corruption):
    """Any function f(x, rng, **parameters) that returns one sample, changed."""

    name = "module:function"

    @classmethod
    def parameters_of(cls, code: Code) -> dict[str, Any]:
        try:
            if inspect.isclass(code.value):
                raise TypeError("it is a class")
            unbound = inspect.signature(code.value).bind_partial("x", "rng").arguments
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{code.name} cannot be called with a sample and a generator: {error}. {_FORM}"
            ) from None
        return {k: v for k, v in constructor_defaults(code.value).items() if k not in unbound}

    @classmethod
    def of(cls, code: Code, given: dict[str, Any]) -> "UserCorruption":
        given = dict(given)
        side = Corruption.model_fields["on"].default if "on" not in given else given.pop("on")
        if side not in ("train", "test", "both"):
            raise ValueError('on must be "train", "test" or "both".')
        return super().of(code, given).model_copy(update={"on": side})

    def _check(self, declared: dict[str, Any]) -> None:
        super()._check(declared)
        try:
            inspect.signature(self._code.value).bind("x", "rng", **self._given)
        except TypeError as error:
            refuse_unknown(self.title, self._given, declared)
            raise ValueError(f"{self.title} cannot be called: {error}.") from None

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return super().parameters | {"on": self.on}

    @property
    def shown(self) -> set[str]:
        return super().shown | {"on"}

    def apply(self, block: Batch, context: CorruptionContext) -> None:
        call(self, "on a sample", lambda: self._each_sample(block, context))
        if np.isinf(block.x).any():
            raise StageError(f"{self.title} returned infinite values. Keep them finite.")

    def _each_sample(self, block: Batch, context: CorruptionContext) -> None:
        function, arguments = self._code.value, self._arguments()
        for sample, stream in zip(block.x, context.streams(block.rows), strict=True):
            sample[...] = self._checked(function(sample.copy(), stream, **arguments), sample)

    def _checked(self, output: Any, sample: FloatArray) -> FloatArray:
        if output is None:
            raise StageError(f"{self.title} returned None. It must return the changed sample.")
        changed = np.asarray(output)
        if changed.dtype.kind not in "fiub":
            raise StageError(f"{self.title} returned {changed.dtype} values, and not real numbers.")
        if changed.shape != sample.shape:
            raise StageError(
                f"{self.title} returned shape {changed.shape} for a sample of shape "
                f"{sample.shape}. A corruption must keep the shape; a feature step may change it."
            )
        return changed
