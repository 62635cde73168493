"""Correlations with many atoms at a fraction of the cost, from the atoms' leading directions."""

import numpy as np

from dasksub.arrays import FloatArray
from dasksub.solvers.jit import kernel
from dasksub.solvers.row_products import correlate
from dasksub.solvers.tiles import Tiles, flagged, tiles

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
        self.tails = _missed(single, self.heads)

    def estimate(self, vectors: FloatArray, share: float, stride: int = 1) -> Tiles:
        """Rough correlations, from a ``share`` of the basis. They suggest, and prove nothing."""
        rank = int(share * self.basis.shape[1])
        return tiles(vectors @ self.basis[:, :rank], self.heads[:, :rank], stride)

    def screen(self, vectors: FloatArray, level: float) -> Tiles:
        """Correlations that are right wherever they or the true ones may exceed ``level``.

        The part of a correlation that the basis misses is at most the product of the two missed
        lengths, so only atoms within that of the level need their whole product.
        """
        heads = vectors @ self.basis
        tails = _missed(vectors, heads)
        if tails.mean() * self.tails.mean() > _SHARP * level:
            yield from tiles(vectors, self.single)
            return
        for indices, products in tiles(heads, self.heads):
            part = slice(indices.start, indices.stop)
            atoms = self.single[part], self.tails[part]
            _complete(products, *atoms, vectors, tails, np.float32(level))
            yield indices, products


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
    indices, whole = np.empty(len(single) + 8, np.int64), np.empty(len(single), np.float32)
    words = np.zeros(len(single) // 8 + 1, np.int64)
    doubtful = words.view(np.uint8)
    for row in range(len(products)):
        product, tail = products[row], tails[row]
        for atom in range(len(single)):
            doubtful[atom] = abs(product[atom]) + atom_tails[atom] * tail > level
        count = flagged(doubtful, words, indices)
        correlate(single, indices, count, vectors[row], whole)
        for i in range(count):
            product[indices[i]] = whole[i]
