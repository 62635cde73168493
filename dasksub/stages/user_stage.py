"""What a user's method, feature step and corruption have in common: code, parameters and a key."""

import copy
import inspect
import re
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, ClassVar, Self, cast

from dasksub.arrays import Array
from dasksub.compat.sklearn import check_parameters
from dasksub.stages import sklearn_objects as objects
from dasksub.stages.base import Stage, constructor_defaults, digest, refuse_unknown, verified
from dasksub.stages.user_code.code import Code


class UserStage(Stage):
    """A setting of a user's code. A parameter that is itself an object is held as `Code` too."""

    name = "module:Class"
    is_users = True
    _code: Code
    _given: dict[str, Any]
    _defaults: dict[str, Any]

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def parameters_of(cls, code: Code) -> dict[str, Any]:
        """The parameters that the code declares, each with its default or ``...``."""
        raise NotImplementedError

    @classmethod
    def of(cls, code: Code, given: dict[str, Any]) -> Self:
        """The setting, checked as far as is possible without data."""
        stage = cast("Self", cls.model_construct())
        stage._code, stage._given, stage._defaults = code, dict(given), {}
        stage._check(cls.parameters_of(code))
        return stage

    def _check(self, declared: dict[str, Any]) -> None:
        self._defaults = objects.plain(declared)

    @property
    def title(self) -> str:
        return self._code.name

    @property
    def code(self) -> Code:
        return self._code

    @property
    def codes(self) -> list[Code]:
        return [self._code, *(one for one in self._given.values() if isinstance(one, Code))]

    def verified(self) -> AbstractContextManager[None]:
        return verified(self.codes)

    @property
    def is_random(self) -> bool:
        return True  # nothing says that it is not

    @cached_property
    def parameters(self) -> dict[str, Any]:
        given = {k: _described(v) if isinstance(v, Code) else v for k, v in self._given.items()}
        return self._defaults | given

    @property
    def shown(self) -> set[str]:
        return set(self._given)

    def keyed_parameters(self) -> dict[str, Any]:
        sources = {key: one.source for key, one in self._given.items() if isinstance(one, Code)}
        return {k: v for k, v in self.parameters.items() if k not in objects.NEUTRAL} | sources

    @cached_property
    def identity(self) -> str:
        return digest(self._code.path, self._code.source, self.revision, self.keyed_parameters())

    def _arguments(self) -> dict[str, Any]:
        """Copies of the given values, which the user's code may keep or change."""
        given = {key: v.value if isinstance(v, Code) else v for key, v in self._given.items()}
        return copy.deepcopy(given)


class UserEstimator(UserStage):
    """A class, a function that returns an estimator, or a configured estimator."""

    needs: ClassVar[str]  # the method that it must have, beside fit
    _flatten: bool | None = None  # as the block says
    _flattens: bool = True
    _takes_gaps: bool = False
    _configured: frozenset[str] = frozenset()  # what a given estimator has, other than by default

    @classmethod
    def parameters_of(cls, code: Code) -> dict[str, Any]:
        if _is_instance(code.value):
            return objects.parameters_of(code.value)
        if not callable(code.value):
            raise cls._unsuitable(f'"{code.name}" is a {type(code.value).__name__}')
        return constructor_defaults(code.value)

    def _check(self, declared: dict[str, Any]) -> None:
        super()._check(declared)
        maker = self._code.value
        if "flatten" not in declared:
            self._flatten = self._given.pop("flatten", None)
            if not isinstance(self._flatten, bool | None):
                raise ValueError("flatten must be true or false.")
        if _is_instance(maker):
            self._configured = frozenset(objects.changed_parameters(maker) & self._defaults.keys())
        elif inspect.isclass(maker) and not _takes_any_keyword(maker):
            self._require_methods(maker)
            refuse_unknown(
                self.title, {k: v for k, v in self._given.items() if "__" not in k}, declared
            )
        try:
            estimator = self.build(0, None)
        except ValueError:
            raise
        except Exception as error:
            hint = " A function here must return an estimator; to apply one to the samples, return "
            hint = (
                f"{hint}scikit-learn's FunctionTransformer(f)." if self.needs == "transform" else ""
            )
            raise ValueError(
                f"{self.title} cannot be built: {type(error).__name__}: {error}."
                + hint * (inspect.isfunction(maker) and isinstance(error, TypeError))
            ) from None
        for part in (estimator, *objects.parameters_of(estimator).values()):
            if type(part).__module__.startswith("sklearn."):
                check_parameters(part)  # now, and not after the cluster has started
        self._takes_gaps = objects.input_tag(estimator, "allow_nan")
        takes_images = objects.input_tag(estimator, "three_d_array")
        self._flattens = not takes_images if self._flatten is None else self._flatten

    @property
    def flattens(self) -> bool:
        """Whether it takes flat rows, and not samples in their own shape."""
        return self._flattens

    @cached_property
    def parameters(self) -> dict[str, Any]:
        is_said = self._flatten is not None or not self._flattens
        return super().parameters | ({"flatten": self._flattens} if is_said else {})

    @property
    def shown(self) -> set[str]:
        return (
            super().shown | self._configured | ({"flatten"} if self._flatten is not None else set())
        )

    def build(self, seed: int, classes: Array | None) -> Any:
        """A new estimator. The seed serves wherever ``random_state`` is unset."""
        maker, given = self._code.value, self._arguments()
        declared = self.parameters_of(self._code)
        if _is_instance(maker):
            estimator = objects.unfitted(maker)
        else:
            direct = {key: given.pop(key) for key in list(given) if _takes(maker, key)}
            if (declared | direct).get("random_state", 0) is None:
                direct["random_state"] = seed
            if isinstance(direct.get("class_weight"), dict) and classes is not None:
                direct["class_weight"] = objects.by_label(direct["class_weight"], classes)
            estimator = maker(**{key: _like(declared.get(key), v) for key, v in direct.items()})
            if not inspect.isclass(maker):
                estimator = copy.deepcopy(estimator)  # it may return the same one each time
        # A step is replaced before its own parameters are set.
        for key in sorted(given, key=lambda key: key.count("__")):
            settable = objects.parameters_of(estimator)
            if key not in settable:
                refuse_unknown(self.title, {key: ...}, declared | settable)
            estimator.set_params(**{key: _like(settable.get(key), given[key])})
        self._require_methods(estimator)
        objects.prepare(estimator, seed, classes)
        return estimator

    def _require_methods(self, estimator: Any) -> None:
        # A search or a stack may offer a method only once it is fitted.
        is_wrapper = type(estimator).__name__ != "Pipeline"
        for name in ("fit", self.needs):
            if not (hasattr(estimator, name) or (is_wrapper and hasattr(type(estimator), name))):
                raise self._unsuitable(f'"{self.title}" has no {name} method')

    @classmethod
    def _unsuitable(cls, cause: str) -> ValueError:
        return ValueError(
            f"{cause}. Give a class with fit and {cls.needs} methods, an object of one, or a "
            "function that returns such an object."
        )


def _is_instance(maker: Any) -> bool:
    return hasattr(maker, "fit") and not inspect.isclass(maker)


def _takes_any_keyword(maker: Any) -> bool:
    parameters = inspect.signature(maker).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def _takes(maker: Any, key: str) -> bool:
    """Whether the key is for the class or function itself, and not for what it returns."""
    is_own = inspect.isclass(maker) or "__" not in key
    return key in constructor_defaults(maker) or (is_own and _takes_any_keyword(maker))


def _like(present: Any, value: Any) -> Any:
    """TOML has no tuples, and scikit-learn insists on them for such as ``feature_range``."""
    return tuple(value) if isinstance(present, tuple) and isinstance(value, list) else value


def _described(code: Code) -> str:
    """An object as a value in the results. Where its text may not tell it apart, its hash does."""
    if type(code.value).__module__.startswith("sklearn."):
        text = " ".join(repr(code.value).split())
        if not re.search(r"\.\.\.|<", text):
            return text
    return f"{code.name}@{code.source[:4]}"
