"""What a classifier says about samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dasksub.arrays import BoolArray, FloatArray, IntArray
from dasksub.solvers.jit import kernel
from dasksub.solvers.solution import Solution

_TIE = 1e-12  # residuals closer than this share of the sample's length differ only by rounding


@dataclass(frozen=True)
class Verdict:
    """The classification of some samples, with the solver's evidence.

    Attributes
    ----------
    residuals : ndarray of shape (n_samples, n_classes)
        Unsquared, in the decision norm.
    prediction : ndarray of shape (n_samples,)
        An index into ``classes_``, or -1 where all classes tie.
    gap : ndarray of shape (n_samples,)
        The certified relative duality gap; 0 for a closed form.
    iterations : ndarray of shape (n_samples,)
    converged : ndarray of shape (n_samples,)
        Whether ``gap`` reached ``tol``.
    fitted : dict
        What each "auto" parameter stands for on the whole training set.

    Examples
    --------
    >>> import dasksub
    >>> model = dasksub.NSC(rank=1).fit([[1, 0], [2, 0], [0, 1]], ["a", "a", "b"])
    >>> verdict = model.classify([[3, 4], [0, 0]])
    >>> verdict.prediction.tolist(), verdict.fitted
    ([1, -1], {'alpha': 0.0})
    """

    residuals: FloatArray
    prediction: IntArray
    gap: FloatArray
    iterations: IntArray
    converged: BoolArray
    fitted: dict[str, Any]

    @classmethod
    def undecided(cls, residuals: FloatArray, solution: Solution | None = None) -> "Verdict":
        """Residuals before a class is chosen. Without a ``solution``, they are exact."""
        count = len(residuals)
        none = np.full(count, -1)
        if solution:
            return cls(residuals, none, solution.gap, solution.iterations, solution.converged, {})
        gap, iterations = np.zeros(count), np.zeros(count, np.int64)
        return cls(residuals, none, gap, iterations, np.ones(count, bool), {})

    @classmethod
    def join(cls, blocks: Sequence["Verdict"], order: IntArray | None) -> "Verdict":
        """Concatenate undecided blocks, and then take the rows ``order``."""
        if len(blocks) == 1:
            return blocks[0]
        rows = slice(None) if order is None else order
        arrays = {
            name: np.concatenate([getattr(block, name) for block in blocks])[rows]
            for name in ("residuals", "prediction", "gap", "iterations", "converged")
        }
        return cls(**arrays, fitted={})


@dataclass(frozen=True)
class Explanation:
    """Why one sample got its class. Vectors are on the scale of the normalised sample.

    Attributes
    ----------
    sample : ndarray of shape (n_features,)
        The sample after scaling.
    prediction : int
        An index into ``classes_``, or -1 if all classes tie.
    residuals : ndarray of shape (n_classes,)
    atoms : ndarray of int
        The training rows in the code, heaviest first; none for the nearest subspaces.
    weights : ndarray
        The weight of each of those rows.
    atom_classes : ndarray of int
        The index into ``classes_`` of each of those rows.
    reconstruction : ndarray of shape (n_features,)
        The whole fit; for the nearest subspaces, the winning class's.
    error : ndarray of shape (n_features,)
        ``sample - reconstruction``.

    Examples
    --------
    >>> import dasksub
    >>> why = dasksub.SRC(alpha=0.1).fit([[1, 0], [0, 1]], ["a", "b"]).explain([3, 4])
    >>> why.atoms.tolist(), why.weights.round(2).tolist()
    ([1, 0], [0.7, 0.5])
    """

    sample: FloatArray
    prediction: int
    residuals: FloatArray
    atoms: IntArray
    weights: FloatArray
    atom_classes: IntArray
    reconstruction: FloatArray
    error: FloatArray


@kernel
def choose(residuals: FloatArray, lengths: FloatArray) -> IntArray:
    """The first class with the least residual, or -1 where that is every class with samples."""
    choices = np.zeros(len(residuals), np.int64)
    for row in range(len(residuals)):
        least, level, present = np.inf, 0, 0
        for residual in residuals[row]:
            least = min(least, residual)
            present += residual < np.inf
        for label in range(residuals.shape[1] - 1, -1, -1):
            if residuals[row, label] <= least + _TIE * lengths[row]:
                choices[row], level = label, level + 1
        if level >= present and present != 1:
            choices[row] = -1
    return choices
