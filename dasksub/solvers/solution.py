"""What a sparse solver returns."""

from dataclasses import dataclass

from scipy.sparse import csr_array

from dasksub.arrays import BoolArray, FloatArray, IntArray

Entries = tuple[FloatArray, IntArray, IntArray]  # weights, their atoms, and where each row starts


@dataclass(frozen=True)
class Solution:
    """Codes for a block of samples, with the evidence that they are optimal."""

    codes: csr_array  # (samples, atoms)
    gap: FloatArray  # certified relative duality gap of each sample
    iterations: IntArray
    converged: BoolArray  # whether the sample met the stopping test

    @property
    def entries(self) -> Entries:
        codes = self.codes
        return codes.data.astype(float), codes.indices.astype(int), codes.indptr.astype(int)


@dataclass
class BareSolution:
    """The same, with the sparse matrix built on demand: that takes longer than a small solve."""

    entries: Entries
    n_atoms: int
    gap: FloatArray
    iterations: IntArray
    converged: BoolArray

    @property
    def codes(self) -> csr_array:
        return csr_array(self.entries, (len(self.gap), self.n_atoms), copy=True)
