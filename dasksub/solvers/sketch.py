"""Correlations with many atoms at a fraction of the cost, from the atoms' leading directions."""

import numpy as np

from dasksub.arrays import Array, FloatArray
from dasksub.compat.numba import larger
from dasksub.shared import Allocate
from dasksub.solvers.atoms import Atoms, read_only
from dasksub.solvers.jit import kernel
from dasksub.solvers.row_products import correlate
from dasksub.solvers.tiles import Tiles, flagged, tiles

_ROWS = 3000  # atoms that the directions are taken from
_RANK = 320
_SLACK = 1e-5  # covers single precision's rounding, as a share of a length or of its square
_SHARP = 0.2  # a bound above this share of the level lets too many atoms through
_MOST_FLOATS = 2**23  # more coordinates than this are rounded to bytes
_SHIFT = 4.0  # an atom's rounding counts this many times in its tail, and a vector's head so less


class Sketch:
    """Each atom's coordinates in an orthonormal basis (its head), and the length of the rest.

    A head is stored in units of each coordinate's typical size, ``scales``.
    """

    @staticmethod
    def pays(n_atoms: int, n_features: int) -> bool:
        return n_atoms >= 2500 and n_features >= 256

    def __init__(self, atoms: Atoms, allocate: Allocate) -> None:
        rows = atoms[:: max(1, len(atoms) // _ROWS)].astype(np.float32)
        rank = min(atoms.shape[1] // 2, _RANK)
        basis = np.random.default_rng(0).standard_normal((atoms.shape[1], rank), np.float32)
        for _ in range(3):  # subspace iteration, which also puts the strongest directions first
            basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
        self.basis, self.scales = basis, np.ones(rank, np.float32)
        self.is_rounded = len(atoms) * rank > _MOST_FLOATS
        if self.is_rounded:
            sizes = np.linalg.norm(rows @ basis, axis=0)
            self.scales = np.maximum(sizes / (sizes.max() or 1), np.float32(1e-4))

        heads = allocate((len(atoms), rank), np.int8 if self.is_rounded else np.float32)
        steps, self.tails = np.empty(len(atoms)), np.empty(len(atoms), np.float32)
        for place, tile in atoms.tiles(np.float32):
            exact = tile @ basis
            self.tails[place] = _missed(tile, exact)
            if self.is_rounded:
                _round(exact, self.scales, heads[place], steps[place], self.tails[place])
            else:
                heads[place] = exact
        self.heads = Atoms(heads, steps if self.is_rounded else None)

    def estimate(self, vectors: FloatArray, share: float, stride: int = 1) -> Tiles:
        """Rough correlations, from a ``share`` of the basis. They suggest, and prove nothing."""
        rank = int(share * self.basis.shape[1])
        return tiles(vectors @ self.basis[:, :rank] * self.scales[:rank], self.heads, stride)

    def screen(self, vectors: FloatArray, atoms: Atoms, level: float) -> Tiles:
        """Correlations that are right wherever they or the true ones may exceed ``level``.

        The part of a correlation that the basis misses is at most the product of the two tails,
        so only atoms within that of the level need their whole product. A rounded head misses its
        error times the vector's head too; by Cauchy and Schwarz, longer tails cover both parts.
        """
        heads = vectors @ self.basis
        tails = _missed(vectors, heads)
        if self.is_rounded:
            tails = np.hypot(tails, np.linalg.norm(heads, axis=1) / _SHIFT)
        if tails.mean() * self.tails[:: 1 + len(atoms) // _ROWS].mean() > _SHARP * level:
            yield from tiles(vectors, atoms)
            return
        stored = atoms.values, atoms.factors, read_only(self.tails)
        for part, products in tiles(heads * self.scales, self.heads):
            _complete(products, part.start, *stored, vectors, tails, np.float32(level))
            yield part, products


def _missed(rows: FloatArray, heads: FloatArray) -> FloatArray:
    return np.sqrt(np.abs(np.vecdot(rows, rows) * (1 + _SLACK) - np.vecdot(heads, heads)))


@kernel
def _round(
    exact: FloatArray, scales: FloatArray, heads: Array, steps: FloatArray, tails: FloatArray
) -> None:
    """Round each head to multiples of its own step, and lengthen its tail by what that loses."""
    for row in range(len(exact)):
        head, largest, lost = exact[row], np.float32(1e-30), np.float32(0)
        for j in range(len(head)):
            largest = larger(largest, abs(head[j] / scales[j]))
        step = steps[row] = largest / np.float32(127)
        for j in range(len(head)):
            level = np.rint(head[j] / (scales[j] * step))
            heads[row, j] = np.int32(level)
            lost += (head[j] - level * scales[j] * step) ** 2
        tails[row] = np.sqrt(tails[row] ** 2 + _SHIFT**2 * lost)


@kernel
def _complete(
    products: FloatArray,
    first: int,
    values: Array,
    factors: FloatArray,
    atom_tails: FloatArray,
    vectors: FloatArray,
    tails: FloatArray,
    level: float,
) -> None:
    """Replace each product that may exceed ``level`` by the whole one."""
    width = products.shape[1]
    values, factors, atom_tails = values[first:], factors[first:], atom_tails[first:]
    indices, whole = np.empty(width + 8, np.int64), np.empty(width, np.float32)
    words = np.zeros(width // 8 + 1, np.int64)
    doubtful = words.view(np.uint8)
    for row in range(len(products)):
        product, tail = products[row], tails[row]
        for atom in range(width):
            doubtful[atom] = abs(product[atom]) + atom_tails[atom] * tail > level
        count = flagged(doubtful, words, indices)
        correlate(values, indices, count, vectors[row], whole)
        for i in range(count):
            product[indices[i]] = whole[i] * factors[indices[i]]
