"""What a sparse solver returns."""

from dataclasses import dataclass

from scipy.sparse import csr_array

from dasksub.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class Solution:
    """Codes for a block of samples, with the evidence that they are optimal."""

    codes: csr_array  # (samples, atoms)
    gap: FloatArray  # certified relative duality gap of each sample
    iterations: IntArray
    converged: BoolArray  # whether the sample met the stopping test
