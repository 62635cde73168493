"""Correlations with many atoms at a fraction of the cost, from the atoms' leading directions."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.compat.numba import larger
from dasksub.shared import Allocate
from dasksub.solvers.atoms import Atoms, read_only
from dasksub.solvers.jit import kernel
from dasksub.solvers.row_products import correlate
from dasksub.solvers.tiles import Tiles, flagged, tiles

_ROWS = 3000  # atoms that the directions are taken from
_RANK = 320
_SLACK = 1e-5  # covers single precision's rounding, as a share of a length or of its square
_SHARES = np.array([0.4, 0.55, 0.7, 0.85, 1.0])  # of the basis, one of which a screen uses
_SCATTERED = 7  # a product with one atom by itself costs this many times its share of a tile's
_PROBE_ATOMS, _PROBE_VECTORS = 256, 16
_MOST_FLOATS = 2**23  # more coordinates than this are rounded to bytes
_SHIFT = 4.0  # an atom's rounding counts this many times in its tail, and a vector's head so less


class Sketch:
    """Each atom's coordinates in an orthonormal basis (its head), and the length of the rest.

    A head is stored in units of each coordinate's typical size, ``scales``. There is a tail for
    each of ``ranks``: what that many coordinates miss.
    """

    @staticmethod
    def pays(n_atoms: int, n_features: int) -> bool:
        return n_atoms >= 2500 and n_features >= 256

    def __init__(self, atoms: Atoms, allocate: Allocate, threads: int = 1) -> None:
        rows = atoms[:: max(1, len(atoms) // _ROWS)].astype(np.float32)
        rank = min(atoms.shape[1] // 2, _RANK)
        basis = np.random.default_rng(0).standard_normal((atoms.shape[1], rank), np.float32)
        for _ in range(3):  # subspace iteration, which also puts the strongest directions first
            basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
        self.basis, self.ranks = basis, (_SHARES * rank).astype(np.int64)
        self.probe = rows[:: len(rows) // _PROBE_ATOMS] @ basis
        self.probe_tails = _tails(rows[:: len(rows) // _PROBE_ATOMS], self.probe, self.ranks, 0.0)
        self.is_rounded, self.scales = len(atoms) * rank > _MOST_FLOATS, np.ones(rank, np.float32)
        if self.is_rounded:
            sizes = np.linalg.norm(rows @ basis, axis=0)
            self.scales = np.maximum(sizes / (sizes.max() or 1), np.float32(1e-4))

        heads = allocate((len(atoms), rank), np.int8 if self.is_rounded else np.float32)
        steps, self.tails = np.empty(len(atoms)), allocate((len(_SHARES), len(atoms)), np.float32)

        def fill(first: int) -> None:
            for place, tile in atoms.tiles(np.float32, range(len(atoms))[first : first + 2**14]):
                own, exact = slice(first + place.start, first + place.stop), tile @ basis
                tails = _tails(tile, exact, self.ranks, 0.0)
                if self.is_rounded:
                    lost = _round(exact, self.scales, heads[own], steps[own])
                    self.tails[:, own] = np.hypot(tails, _SHIFT * lost)
                else:
                    heads[own], self.tails[:, own] = exact, tails

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, range(0, len(atoms), 2**14)))
        self.heads = Atoms(heads, steps if self.is_rounded else None)

    def estimate(self, vectors: FloatArray, share: float, stride: int = 1) -> Tiles:
        """Rough correlations, from a ``share`` of the basis. They suggest, and prove nothing."""
        rank = int(share * self.basis.shape[1])
        return tiles(vectors @ self.basis[:, :rank] * self.scales[:rank], self.heads, stride)

    def screen(self, vectors: FloatArray, atoms: Atoms, level: float) -> Tiles:
        """Correlations that are right wherever they or the true ones may exceed ``level``.

        The part of a correlation that the heads miss is at most the product of the two tails,
        so only atoms within that of the level need their whole product. A rounded head misses its
        error times the vector's head too; by Cauchy and Schwarz, longer tails cover both parts.
        """
        heads = vectors @ self.basis
        tails = _tails(vectors, heads, self.ranks, self.is_rounded / _SHIFT)
        if (choice := self._cheapest(heads, tails, level)) is None:
            yield from tiles(vectors, atoms)
            return
        rank, stored = self.ranks[choice], (atoms.values, atoms.factors)
        both_tails = read_only(self.tails[choice]), tails[choice]
        for part, products in tiles(heads[:, :rank] * self.scales[:rank], self.heads):
            _complete(products, part.start, *stored, vectors, *both_tails, np.float32(level))
            yield part, products

    def _cheapest(self, heads: FloatArray, tails: FloatArray, level: float) -> int | None:
        """Which rank costs the least on a few atoms; None if whole products cost less."""
        few, n_features = slice(None, None, 1 + len(heads) // _PROBE_VECTORS), len(self.basis)
        products, costs = np.zeros(1, np.float32), []
        for choice, (start, stop) in enumerate(pairwise([0, *self.ranks])):
            products = products + heads[few, start:stop] @ self.probe[:, start:stop].T
            bounds = np.abs(products) + tails[choice, few, None] * self.probe_tails[choice]
            doubtful = np.count_nonzero(bounds > level) / bounds.size
            costs.append(stop + _SCATTERED * n_features * doubtful)
        return costs.index(min(costs)) if min(costs) < n_features else None


def _tails(rows: FloatArray, heads: FloatArray, ranks: IntArray, extra: float) -> FloatArray:
    """(ranks, rows): the length that each part of a head misses, with ``extra`` times its own."""
    kept = np.add.reduceat(heads**2, [0, *ranks[:-1]], axis=1).cumsum(axis=1).T
    return np.sqrt(np.abs(np.vecdot(rows, rows) * (1 + _SLACK) - kept) + extra**2 * kept, order="C")


@kernel
def _round(exact: FloatArray, scales: FloatArray, heads: Array, steps: FloatArray) -> FloatArray:
    """Round each head to multiples of its own step. Returns the lengths of the errors."""
    errors = np.empty(len(exact), np.float32)
    for row in range(len(exact)):
        head, largest, lost = exact[row], np.float32(1e-30), np.float32(0)
        for j in range(len(head)):
            largest = larger(largest, abs(head[j] / scales[j]))
        step = steps[row] = largest / np.float32(127)
        for j in range(len(head)):
            level = np.rint(head[j] / (scales[j] * step))
            heads[row, j] = np.int32(level)
            lost += (head[j] - level * scales[j] * step) ** 2
        errors[row] = np.sqrt(lost)
    return errors


@kernel
def _complete(
    products: FloatArray,
    first: int,
    values: Array,
    factors: FloatArray,
    vectors: FloatArray,
    atom_tails: FloatArray,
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
