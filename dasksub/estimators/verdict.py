"""What a classifier says about samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dasksub.arrays import BoolArray, FloatArray, IntArray
from dasksub.solvers.jit import kernel
from dasksub.solvers.solution import Entries, Solution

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
        The certified relative duality gap; 0 for a closed form. For a classifier that reweights
        the pixels, it is the last relative change of those weights.
    iterations : ndarray of shape (n_samples,)
    converged : ndarray of shape (n_samples,)
        Whether ``gap`` reached ``tol``.
    fitted : dict
        What each "auto" parameter stands for on the whole training set.
    confidence : ndarray of shape (n_samples,)
        From 0 to 1. For a sparse code of all classes it is the sparsity concentration index of
        Wright and others (2009); otherwise 1 less the ratio of the two least residuals.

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
    confidence: FloatArray

    @classmethod
    def undecided(
        cls,
        residuals: FloatArray,
        solution: Solution | None = None,
        confidence: FloatArray | None = None,
    ) -> "Verdict":
        """Residuals before a class is chosen. Without a ``solution``, they are exact.

        Without a ``confidence``, `choose` takes one from the residuals.
        """
        count = len(residuals)
        none = np.full(count, -1)
        confidence = np.full(count, np.nan) if confidence is None else confidence
        if solution:
            evidence = solution.gap, solution.iterations, solution.converged
        else:
            evidence = np.zeros(count), np.zeros(count, np.int64), np.ones(count, bool)
        return cls(residuals, none, *evidence, {}, confidence)

    @classmethod
    def join(cls, blocks: Sequence["Verdict"], order: IntArray | None) -> "Verdict":
        """Concatenate blocks, and then take the rows ``order``."""
        if len(blocks) == 1:
            return blocks[0]
        rows = slice(None) if order is None else order
        arrays = {
            name: np.concatenate([getattr(block, name) for block in blocks])[rows]
            for name in ("residuals", "prediction", "gap", "iterations", "converged", "confidence")
        }
        return cls(**arrays, fitted=blocks[0].fitted)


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
    pixel_weights : ndarray of shape (n_features,) or None
        How far a reweighting classifier trusted each feature, from 0 to 1.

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
    pixel_weights: FloatArray | None = None


@kernel
def choose(residuals: FloatArray, lengths: FloatArray, confidence: FloatArray) -> IntArray:
    """The first class with the least residual, or -1 where that is every class with samples.

    It also fills in each ``confidence`` that is NaN.
    """
    choices = np.zeros(len(residuals), np.int64)
    for row in range(len(residuals)):
        least, second, level, present = np.inf, np.inf, 0, 0
        for residual in residuals[row]:
            least, second = min(least, residual), min(second, max(least, residual))
            present += residual < np.inf
        for label in range(residuals.shape[1] - 1, -1, -1):
            if residuals[row, label] <= least + _TIE * lengths[row]:
                choices[row], level = label, level + 1
        if level >= present and present != 1:
            choices[row] = -1
        if np.isnan(confidence[row]):
            confidence[row] = 1 - least / second if level == 1 else 0.0
    return choices


@kernel
def concentration(codes: Entries, labels: IntArray, n_classes: int) -> FloatArray:
    """Each code's sparsity concentration index: 1 if one class holds it, 0 if all do alike."""
    weights, atoms, starts = codes
    result, shares = np.zeros(len(starts) - 1), np.zeros(n_classes)
    for row in range(len(result)):
        total = most = 0.0
        for entry in range(starts[row], starts[row + 1]):
            label = labels[atoms[entry]]
            shares[label] += abs(weights[entry])
            total, most = total + abs(weights[entry]), max(most, shares[label])
        for entry in range(starts[row], starts[row + 1]):
            shares[labels[atoms[entry]]] = 0.0
        if total > 0:
            index = (n_classes * most / total - 1) / (n_classes - 1) if n_classes > 1 else 1.0
            result[row] = min(max(index, 0.0), 1.0)
    return result
