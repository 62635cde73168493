"""Correlations with many atoms at a fraction of the cost, from the atoms' leading directions."""

import numpy as np

from dasksub.arrays import FloatArray
from dasksub.solvers.jit import kernel
from dasksub.solvers.row_products import correlate

_ROWS = 3000  # atoms that the directions are taken from
_RANK = 320
_SLACK = 1e-5  # covers single precision's rounding, as a share of a length or of its square
_SHARP = 0.2  # a bound above this share of the level lets too many atoms through


class Sketch:
    """Each atom's coordinates in an orthonormal basis, and the length of what they miss."""

    @staticmethod
    def pays(n_atoms: int, n_features: int) -> bool:
        return n_atoms >= 2500 and n_features >= 256

    def __init__(self, single: FloatArray) -> None:
        rows, rank = single[:: max(1, len(single) // _ROWS)], min(single.shape[1] // 2, _RANK)
        basis = np.random.default_rng(0).standard_normal((single.shape[1], rank), np.float32)
        for _ in range(3):  # subspace iteration, which also puts the strongest directions first
            basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
        self.single, self.basis, self.heads = single, basis, single @ basis
        self.rough = np.ascontiguousarray(self.heads[:, : rank * 9 // 20])
        self.tails = _missed(single, self.heads)

    def estimate(self, vectors: FloatArray) -> FloatArray:
        """(vectors, atoms) rough correlations: they find likely violators, and prove nothing."""
        return vectors @ self.basis[:, : self.rough.shape[1]] @ self.rough.T

    def screen(self, vectors: FloatArray, level: float) -> FloatArray:
        """Correlations that are right wherever they or the true ones may exceed ``level``.

        The part of a correlation that the basis misses is at most the product of the two missed
        lengths, so only atoms within that of the level need their whole product.
        """
        heads = vectors @ self.basis
        tails = _missed(vectors, heads)
        if tails.mean() * self.tails.mean() > _SHARP * level:
            return vectors @ self.single.T
        products = heads @ self.heads.T
        _complete(products, self.single, self.tails, vectors, tails, np.float32(level))
        return products


def _missed(rows: FloatArray, heads: FloatArray) -> FloatArray:
    return np.sqrt(np.abs(np.vecdot(rows, rows) * (1 + _SLACK) - np.vecdot(heads, heads)))


@kernel
def _complete(
    products: FloatArray,
    single: FloatArray,
    atom_tails: FloatArray,
    vectors: FloatArray,
    tails: FloatArray,
    level: float,
) -> None:
    names, whole = np.empty(len(single), np.int64), np.empty(len(single), np.float32)
    for row in range(len(products)):
        count, tail = np.int64(0), tails[row]
        for atom in range(len(single)):
            names[count] = atom
            count += np.int64(abs(products[row, atom]) + atom_tails[atom] * tail > level)
        correlate(single, names, count, vectors[row], whole)
        for i in range(count):
            products[row, names[i]] = whole[i]
