"""Codes with a weight for every atom, and the part of their fit that each class supplies."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dasksub.arrays import BoolArray, FloatArray, IntArray
from dasksub.solvers.atoms import Atoms


@dataclass(frozen=True)
class DenseSolution:
    """Codes for a block of samples, with the evidence that the solver is done."""

    codes: FloatArray  # (samples, atoms)
    gap: FloatArray  # what the solver compares with its tolerance
    iterations: IntArray
    converged: BoolArray


def class_fits(atoms: Atoms, labels: IntArray, codes: FloatArray) -> Iterator[FloatArray]:
    """For each class in turn, ``codes @ atoms`` over its own atoms."""
    used = codes.any(axis=0)
    for label in range(labels.max() + 1):
        members = np.flatnonzero((labels == label) & used)
        yield Atoms(atoms.values[members], atoms.factors[members]).combine(codes[:, members])
