"""What every stage of a sweep has: a name, checked parameters and an identity."""

import hashlib
import inspect
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from dasksub.arrays import FloatArray, IntArray
from dasksub.errors import suggest

Shape = tuple[int, ...]
Share = Annotated[float, Field(ge=0, le=1)]
OpenShare = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=1)]
Size = Annotated[float, Field(ge=0)]


def digest(*parts: Any) -> str:
    """A hash of canonical JSON, the same on every machine."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Batch:
    """Samples on their way through the stages."""

    x: FloatArray  # (samples, *sample shape)
    y: IntArray  # indices into the dataset's classes
    rows: IntArray  # dataset rows; those past its end were added by a corruption

    def without(self, index: int) -> "Batch":
        x, y, rows = self.x, self.y, self.rows
        return Batch(np.delete(x, index, 0), np.delete(y, index), np.delete(rows, index))


class Stage(BaseModel):
    """One setting of a protocol, corruption, feature step or method."""

    model_config = ConfigDict(
        frozen=True, extra="allow", strict=True, allow_inf_nan=False, defer_build=True
    )

    name: ClassVar[str]
    revision: ClassVar[int] = 1  # raised whenever the same parameters give other numbers
    unkeyed: ClassVar[frozenset[str]] = frozenset()  # parameters that change no sample's result
    is_users: ClassVar[bool] = False  # so it may never return, and may not be safe under threads
    _timeout: float | None = None
    _label: str | None = None

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Every parameter with its default, or with ``...`` if it must be given."""
        return {
            name: ... if field.is_required() else field.default
            for name, field in cls.model_fields.items()
        }

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, given: dict[str, Any]) -> dict[str, Any]:
        refuse_unknown(cls.name, given, cls.defaults())
        return given

    @property
    def title(self) -> str:
        """The name under which results are listed."""
        return self.name

    @property
    def label(self) -> str | None:
        """What tables and plots print for it. It is no parameter, and in no key."""
        return self._label

    def with_label(self, label: str | None) -> Self:
        self._label = label
        return self

    @property
    def timeout(self) -> float | None:
        """Seconds that one fit or block may take. It is no parameter, and in no key."""
        return self._timeout

    def with_timeout(self, seconds: float | None) -> Self:
        self._timeout = seconds
        return self

    @property
    def takes_missing_values(self) -> bool:
        return False

    @property
    def is_random(self) -> bool:
        """Whether repeats differ in this stage."""
        return False

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @property
    def shown(self) -> set[str]:
        """The parameters that get a column in the results."""
        return set(self.parameters)

    def keyed_parameters(self) -> dict[str, Any]:
        return {key: value for key, value in self.parameters.items() if key not in self.unkeyed}

    def unkeyed_values(self) -> list[Any]:
        """What tells apart two settings that share a key."""
        return [self.parameters.get(name) for name in sorted(self.unkeyed)]

    @cached_property
    def identity(self) -> str:
        return digest(self.name, self.revision, self.keyed_parameters())

    def identity_on(self, shape: Shape) -> str:
        """The identity on samples of this shape, for a stage whose rule depends on it."""
        return self.identity

    def import_code(self) -> None:
        """Import what it runs on, so that a worker's threads never do so at the same time."""

    def verified(self) -> AbstractContextManager[None]:
        """Raise unless this process computes it with the code that the client planned with."""
        return nullcontext()

    def replace(self, **changes: Any) -> Self:
        # model_copy would carry the cached identity over.
        return type(self)(**(self.parameters | changes))


class OwnEstimator(Stage):
    """A stage whose parameters are the constructor's of one of our estimators."""

    path: ClassVar[str]

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        defaults = constructor_defaults(resolve_name(cls.path))
        defaults.pop("n_jobs", None)  # in a sweep the cluster decides
        return defaults

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.estimator.check_parameters()
        return self

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return self.defaults() | (self.model_extra or {})

    def keyed_parameters(self) -> dict[str, Any]:
        # alpha = 1 and alpha = 1.0 are one setting.
        return {
            key: int(value) if isinstance(value, float) and value.is_integer() else value
            for key, value in self.parameters.items()
        }

    def import_code(self) -> None:
        resolve_name(self.path)

    @property
    def estimator(self) -> Any:
        return resolve_name(self.path)(**self.parameters)


@contextmanager
def verified(stages: Iterable[Any]) -> Iterator[None]:
    """`Stage.verified`, for all the stages or pieces of code that run inside."""
    with ExitStack() as stack:
        for stage in stages:
            stack.enter_context(stage.verified())
        yield


def constructor_defaults(estimator: type) -> dict[str, Any]:
    return {
        name: ... if parameter.default is parameter.empty else parameter.default
        for name, parameter in inspect.signature(estimator).parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }


def refuse_unknown(
    owner: str, given: Mapping[str, Any], known: Mapping[str, Any], noun: str = "parameter"
) -> None:
    for key in given:
        if key not in known:
            raise ValueError(f'{owner} has no {noun} "{key}". {suggest(key, known)}')


def needs_images(name: str, shape: Shape) -> str | None:
    if len(shape) >= 2:
        return None
    return (
        f"{name} needs images, but these samples are flat rows of {shape[0]} values. Import the "
        "data with --shape HxW, and put this before any step that flattens it."
    )
