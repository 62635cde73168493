"""What a sparse solver returns."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from dasksub.arrays import BoolArray, FloatArray, IntArray

Entries = tuple[FloatArray, IntArray, IntArray]  # weights, their atoms, and where each row starts


@dataclass
class Solution:
    """Codes for a block of samples, with the evidence that they are optimal."""

    entries: Entries
    n_atoms: int
    gap: FloatArray  # certified relative duality gap of each sample
    iterations: IntArray
    converged: BoolArray  # whether the gap is within the tolerance

    @property
    def codes(self) -> csr_array:
        """(samples, atoms). It is built on demand, since that takes longer than a small solve."""
        return csr_array(self.entries, (len(self.gap), self.n_atoms), copy=True)


def entries_of(codes: csr_array) -> Entries:
    return codes.data.astype(float), codes.indices.astype(int), codes.indptr.astype(int)


def entries_of_rows(parts: Iterable[Entries]) -> Entries:
    """Blocks of codes end to end. Each part has its codes' sizes in place of their starts."""
    nothing = np.empty(0), np.empty(0, np.int64), np.zeros(1, np.int64)
    weights, atoms, sizes = map(np.concatenate, zip(nothing, *parts, strict=True))
    return weights, atoms, sizes.cumsum()
