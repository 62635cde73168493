"""The two-dimensional decompositions as feature steps."""

import copy
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from dasksub.arrays import FloatArray
from dasksub.stages.base import OwnEstimator, Shape, needs_images
from dasksub.stages.features import Step

_HOME = "dasksub.estimators.decompositions"


class _Decomposition(OwnEstimator, Step):
    fit_as_task = True

    @property
    def streams(self) -> bool:
        return bool(self.estimator.streams)

    def output_shape(self, shape: Shape) -> Shape:
        return tuple(self.estimator.core_shape(shape))

    def obstacle(self, shape: Shape, n_train: int) -> str | None:
        reason = self.estimator.obstacle(shape)
        return needs_images(self.name, shape) or (reason and f"{self.name} cannot work: {reason}")

    def fit_form(self, siblings: Iterable[Self]) -> Self:
        return self.replace(centring="consistent")

    def fit(self, x: FloatArray, stream: np.random.Generator) -> Any:
        return self.estimator.fit(x)

    def apply(self, state: Any, x: FloatArray, *, training: bool) -> FloatArray:
        return state.project(x, centre=training or self.parameters["centring"] == "consistent")

    def to_sklearn(self, state: Any) -> Any:
        return copy.copy(state).set_params(centring=self.parameters["centring"])

    def fitted_values(self, state: Any) -> dict[str, Any]:
        automatic = [name for name, value in self.parameters.items() if value == "auto"]
        values = {name: np.asarray(getattr(state, f"{name}_")).tolist() for name in automatic}
        return values | {"converged": bool(state.converged_)}

    def reconstruction_error(self, state: Any, x: FloatArray) -> FloatArray:
        return state.reconstruction_error(x)


class PCA2D(_Decomposition):
    """2DPCA: project each image's rows on their principal directions."""

    name, path = "2dpca", f"{_HOME}:PCA2D"


class L1PCA2D(_Decomposition):
    """2DPCA with the directions of largest l1 spread."""

    name, path = "l1_2dpca", f"{_HOME}:L1PCA2D"


class FPCA2D(_Decomposition):
    """2DPCA with unsquared errors."""

    name, path = "f_2dpca", f"{_HOME}:FPCA2D"


class SVD2D(_Decomposition):
    """2DSVD: reduce rows and columns together, by least squares."""

    name, path = "2dsvd", f"{_HOME}:SVD2D"


class R1SVD2D(_Decomposition):
    """2DSVD with a loss that grows linearly for large errors."""

    name, path = "r1_2dsvd", f"{_HOME}:R1SVD2D"


class NuclearNPP2D(_Decomposition):
    """Neighbourhood-preserving projection, nuclear norm; reconstructed from its description."""

    name, path = "n_2dnpp", f"{_HOME}:NuclearNPP2D"


class SparseNPP2D(_Decomposition):
    """Neighbourhood-preserving projection, l2,1 norm; reconstructed from its description."""

    name, path = "s_2dnpp", f"{_HOME}:SparseNPP2D"


class GKRSL(_Decomposition):
    """2DSVD under the generalised kernel risk-sensitive loss, with a robust mean."""

    name, path = "gkrsl", f"{_HOME}:GKRSL"
