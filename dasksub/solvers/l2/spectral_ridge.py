"""Ridge codes in the atoms' singular directions, where a penalty is a diagonal matrix.

A code is held as its *dual* ``c``, with ``code = shares * (atoms @ directions.T @ c)``. Its fit has
the coordinates ``C c`` and its penalty is ``c . C c``, where ``C`` is the diagonal matrix of the
squared singular values. Leaving an atom out subtracts one outer product from ``C``. Nothing but
the final code costs more for many atoms than for few.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.atoms import Atoms
from dasksub.solvers.l2.subspace import span_of


@dataclass(frozen=True)
class Spectrum:
    """The singular directions of the atoms, each atom times the root of its share."""

    directions: FloatArray  # (rank, features), in the precision of the products
    energies: FloatArray  # the squared singular values
    shares: FloatArray  # for each atom, what divides its penalty

    @classmethod
    def of(cls, atoms: Atoms, shares: FloatArray, dtype: Any) -> Self:
        whole = span_of(atoms.over(shares**-0.5), np.arange(len(atoms)))
        return cls(whole.directions.astype(dtype, copy=False), whole.strengths**2, shares)


@dataclass(frozen=True)
class SpectralRidge:
    """The ridge problems of a block of samples. Sample ``i`` may not use atom ``absent[i]``."""

    atoms: Atoms
    spectrum: Spectrum
    absent: IntArray | None = None
    removed: FloatArray | None = None  # those atoms' coordinates

    @classmethod
    def of(cls, atoms: Atoms, spectrum: Spectrum, absent: IntArray | None) -> Self:
        ridge = cls(atoms, spectrum)
        if absent is None:
            return ridge
        rows = atoms[absent] * np.sqrt(spectrum.shares[absent, None])
        return replace(ridge, absent=absent, removed=ridge.coordinates(rows))

    def take(self, rows: IntArray) -> Self:
        """The problems of some of the samples."""
        if self.absent is None or self.removed is None:
            return self
        return replace(self, absent=self.absent[rows], removed=self.removed[rows])

    def coordinates(self, vectors: FloatArray) -> FloatArray:
        directions = self.spectrum.directions
        return (vectors.astype(directions.dtype, copy=False) @ directions.T).astype(float)

    def vectors(self, coordinates: FloatArray) -> FloatArray:
        directions = self.spectrum.directions
        return coordinates.astype(directions.dtype) @ directions

    def fits(self, duals: FloatArray) -> FloatArray:
        """``C c``."""
        fits = duals * self.spectrum.energies
        if self.removed is not None:
            fits -= self.removed * np.vecdot(self.removed, duals)[:, None]
        return fits

    def solve(self, targets: FloatArray, alpha: FloatArray | float) -> FloatArray:
        """``(C + alpha)^-1 targets``: the duals of the ridge fits to these coordinates."""
        alpha = np.reshape(alpha, (-1, 1))
        inverse = 1 / (self.spectrum.energies + alpha)
        duals = targets * inverse
        if self.removed is not None:  # Sherman and Morrison, in terms that do not cancel
            leverages = self.removed**2 / self.spectrum.energies
            room = np.maximum(1 - leverages.sum(axis=1), 0) + np.vecdot(leverages, alpha * inverse)
            duals += self.removed * inverse * (np.vecdot(self.removed, duals) / room)[:, None]
        return duals

    def codes(self, duals: FloatArray) -> FloatArray:
        """(samples, atoms)."""
        codes = self.atoms.correlate(self.vectors(duals))
        codes *= self.spectrum.shares
        if self.absent is not None:
            codes[np.arange(len(codes)), self.absent] = 0
        return codes
