"""What a classifier says about samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dasksub.arrays import BoolArray, FloatArray, IntArray
from dasksub.solvers.jit import kernel

_TIE = 1e-12  # residuals closer than this share of the sample's length differ only by rounding


@dataclass(frozen=True)
class Verdict:
    """The classification of a block of samples, with the solver's evidence."""

    residuals: FloatArray  # (samples, classes), unsquared, in the decision norm
    prediction: IntArray  # index into ``classes_``; -1 where all classes tie
    gap: FloatArray  # certified relative duality gap; 0 for a closed form
    iterations: IntArray
    converged: BoolArray
    fitted: dict[str, Any]  # what each "auto" parameter stands for on the whole training set


@dataclass(frozen=True)
class Explanation:
    """Why one sample got its class. Vectors are on the scale of the normalised sample."""

    sample: FloatArray
    prediction: int  # index into ``classes_``; -1 if all classes tie
    residuals: FloatArray  # of each class
    atoms: IntArray  # training rows in the code, heaviest first; none for the nearest subspaces
    weights: FloatArray
    atom_classes: IntArray  # index into ``classes_`` of each of those rows
    reconstruction: FloatArray  # the whole fit; for the nearest subspaces, the winning class's
    error: FloatArray  # sample - reconstruction


class Distances(NamedTuple):
    """Class residuals as a solver leaves them, before a class is chosen."""

    residuals: FloatArray
    gap: FloatArray
    iterations: IntArray
    converged: BoolArray

    @classmethod
    def exact(cls, residuals: FloatArray) -> "Distances":
        count = len(residuals)
        return cls(residuals, np.zeros(count), np.zeros(count, np.int64), np.ones(count, bool))

    @classmethod
    def join(cls, blocks: Sequence["Distances"], order: IntArray | None) -> "Distances":
        """Concatenate the blocks, and then take the rows ``order``."""
        whole = blocks[0] if len(blocks) == 1 else map(np.concatenate, zip(*blocks, strict=True))
        return cls(*(whole if order is None else (column[order] for column in whole)))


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
