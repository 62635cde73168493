"""The atoms that samples are coded with, and the search for those that a code still lacks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from joblib import cpu_count

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.shared import Allocate, shared
from dasksub.solvers.atoms import Atoms, read_only
from dasksub.solvers.jit import kernel, subroutine
from dasksub.solvers.row_products import dot
from dasksub.solvers.sketch import Sketch
from dasksub.solvers.tiles import Tiles, flagged, tiles
from dasksub.timing import built_once

T = TypeVar("T")
_MOST_SINGLE = 2**24  # cells


@dataclass(frozen=True)
class Prices:
    """The outcome of correlating a block of vectors with every atom."""

    violators: IntArray  # (samples, count), worst first, padded with -1
    largest: FloatArray  # max(threshold, max |atoms @ vector|) in double precision, held atoms too


class _Search(NamedTuple):
    """What `Dictionary.price` looks for. A named tuple, which numba's kernels can take."""

    values: Array  # of the atoms
    factors: FloatArray
    vectors: FloatArray
    lengths: FloatArray  # of the vectors
    longest: float  # of the atoms
    rounding: float
    threshold: float
    absent: IntArray
    held: IntArray
    n_wanted: int


class _Shortlists(NamedTuple):
    """For each vector, the best atoms among the tiles so far."""

    scores: FloatArray
    indices: IntArray
    sizes: IntArray
    bars: FloatArray  # the score that a further atom must exceed
    largest: FloatArray


class Dictionary:
    """Training rows, ``atoms`` (atoms, features), in the order given.

    A ``name`` stands for their content. With one, what is derived is built once on each host.
    """

    def __init__(self, atoms: Atoms | FloatArray, name: str | None = None) -> None:
        self.atoms = atoms if isinstance(atoms, Atoms) else Atoms(np.asarray(atoms, np.float64))
        self.name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.atoms,)  # what is cached is cheaper to rebuild than to send

    def derive(self, label: str, build: Callable[[Allocate], T]) -> T:
        """What ``build`` makes of these atoms. Its arrays must not be written to afterwards."""
        return shared(f"{self.name} {label}", build) if self.name else build(np.empty)

    def variant(self, label: str, atoms: Atoms) -> "Dictionary":
        """A dictionary of other atoms, which follow from these in the way that ``label`` says."""
        return Dictionary(atoms, self.name and f"{self.name} {label}")

    @built_once
    def longest(self) -> float:
        """The greatest length of an atom."""

        def measure(_: Allocate) -> float:
            tiles = self.atoms.tiles(np.float64)
            return max(np.vecdot(tile, tile).max(initial=0.0) for _, tile in tiles) ** 0.5

        return float(self.derive("longest", measure))

    @built_once
    def rounding(self) -> float:
        """How far single precision can put an atom's product with a unit vector off.

        Rounding errors add like a random walk; this is several times the largest that occurs.
        """
        return self.longest * 2.0**-24 * (8 + self.atoms.shape[1] ** 0.5)

    @built_once
    def single(self) -> Atoms:
        """The atoms to price in single precision: a copy, if it is small and halves the reading."""
        if self.atoms.values.itemsize < 8 or self.atoms.size > _MOST_SINGLE:
            return self.atoms
        return self.derive("single", lambda _: Atoms(np.asarray(self.atoms, np.float32)))

    @built_once
    def dense(self) -> FloatArray:
        """All atoms in double precision: only for a small dictionary, or a slow solver."""
        if not self.atoms.is_scaled:
            return self.atoms.values
        return read_only(self.derive("dense", lambda _: self.atoms[:]))

    @built_once
    def columns(self) -> FloatArray:
        """(features, atoms), contiguous."""
        return self.dense.T.copy()

    @built_once
    def gram(self) -> FloatArray:
        """The products of all pairs of atoms: only for a small dictionary."""
        return self.dense @ self.dense.T

    @built_once
    def curvature(self) -> float:
        """The largest eigenvalue of the Gram matrix, or 1 if all atoms are zero."""

        def measure(_: Allocate) -> float:
            if len(self.atoms) <= self.atoms.shape[1]:
                return np.linalg.eigvalsh(self.gram)[-1]
            gram = sum(tile.T @ tile for _, tile in self.atoms.tiles(np.float64))
            return np.linalg.eigvalsh(gram)[-1]

        return float(self.derive("curvature", measure)) or 1.0

    @built_once
    def sketch(self) -> Sketch | None:
        if not Sketch.pays(*self.atoms.shape):
            return None
        threads = min(cpu_count(), 8) if self.name else 1  # the host's other workers wait for it
        return self.derive("sketch", partial(Sketch, self.single, threads=threads))

    def price(
        self,
        vectors: FloatArray,
        count: int,
        threshold: float,
        *,
        leave_out: IntArray | None = None,
        held: IntArray | None = None,
        shortcut: Callable[[FloatArray], Tiles] | None = None,
    ) -> Prices:
        """For each row ``v``, the ``count`` atoms whose ``|atom @ v|`` most exceeds ``threshold``.

        The atom ``leave_out[i]`` does not exist for row ``i``. The atoms ``held[i]`` (padded with
        -1) count towards ``largest`` but are not offered again. One single-precision product
        ranks the atoms, and whatever its rounding could decide is redone in double precision.
        A ``shortcut`` replaces that product, and the prices are then as good as it is.
        """
        vectors, n_vectors = np.array(vectors, np.float64, order="C"), len(vectors)
        absent = np.full(n_vectors, -1) if leave_out is None else np.array(leave_out, np.int64)
        held = np.array(np.empty((n_vectors, 0)) if held is None else held, np.int64, order="C")
        rounded, lengths = vectors.astype(np.float32), np.sqrt(np.vecdot(vectors, vectors))
        limits = self.longest, self.rounding, float(threshold)
        stored = self.atoms.values, self.atoms.factors
        search = _Search(*stored, vectors, lengths, *limits, absent, held, count)
        shape = (n_vectors, 2 * count + 8)
        lists = _Shortlists(
            scores=np.full(shape, -1.0),
            indices=np.full(shape, -1),
            sizes=np.zeros(n_vectors, np.int64),
            bars=np.full(n_vectors, search.threshold),
            largest=np.full(n_vectors, search.threshold),
        )
        for part, products in shortcut(rounded) if shortcut else tiles(rounded, self.single):
            _select(products, part.start, part.step, search, lists)
        ranking = lists.scores.argsort()[:, : -count - 1 : -1]
        return Prices(lists.indices[np.arange(n_vectors)[:, None], ranking], lists.largest)


@subroutine
def _count_above(values: FloatArray, bar: float) -> np.int32:
    total, level = np.int32(0), values.dtype.type(bar)
    for i in range(len(values)):
        total = np.int32(total + np.int32(abs(values[i]) > level))
    return total


@subroutine
def _bracket(values: FloatArray, count: int, low: float, high: float) -> tuple[float, float]:
    """Bisect until just over ``count`` magnitudes exceed ``low``, and no more exceed ``high``.

    Counting is vectorised, and so far cheaper than a heap. Ties can leave many more above ``low``.
    """
    above = _count_above(values, low)
    for _ in range(48):
        if above <= count + count // 4 + 2:
            break
        middle = (low + high) / 2
        found = _count_above(values, middle)
        if found > count:
            low, above = middle, found
        else:
            high = middle
    return low, high


@subroutine
def _thin(scores: FloatArray, indices: IntArray, count: int, bar: float) -> tuple[int, float]:
    """Cut a full list down to little more than its best ``count``. Returns its size and new bar."""
    top = bar
    for score in scores:
        top = max(top, score)
    low, high = _bracket(scores, count, bar, top)
    size, spare = np.int64(0), count + count // 4 + 2 - _count_above(scores, high)
    for i in range(len(scores)):
        score, index = scores[i], indices[i]
        scores[i], indices[i] = -1.0, -1
        scores[size], indices[size] = score, index
        between = (score > low) & (score <= high) & (spare > 0)
        size, spare = size + ((score > high) | between), spare - between
    scores[size], indices[size] = -1.0, -1
    return int(size), low


@kernel
def _select(
    products: FloatArray, first: int, stride: int, search: _Search, lists: _Shortlists
) -> None:
    """Add to each row's list those of the atoms ``first, first + stride, ...`` above its bar."""
    values, factors, vectors, lengths, longest, rounding, threshold, absent, held, count = search
    scores, indices, sizes, bars, largest = lists
    width = products.shape[1]
    places, words = np.empty(width + 8, np.int64), np.zeros(width // 8 + 1, np.int64)
    flags = words.view(np.uint8)
    for row in range(len(products)):
        product, vector, size = products[row], vectors[row], sizes[row]
        doubt, bar, top = rounding * lengths[row], bars[row], largest[row]
        for i in range(-1, held.shape[1]):
            atom = absent[row] if i < 0 else held[row, i]
            if first <= atom < first + width * stride and (atom - first) % stride == 0:
                place = (atom - first) // stride
                if atom != absent[row] and abs(product[place]) > top - doubt:
                    top = max(top, abs(dot(values[atom], vector)) * factors[atom])
                product[place] = 0.0
        if first == 0:
            bar = max(bar, _bracket(product, count, bar, longest * lengths[row])[0] - doubt)
        least = np.float32(max(bar - doubt, 0.0))
        for place in range(width):
            flags[place] = abs(product[place]) > least
        for i in range(flagged(flags, words, places)):
            atom, score = first + stride * places[i], np.float64(abs(product[places[i]]))
            if score > top - doubt or score < threshold + doubt:
                score = abs(dot(values[atom], vector)) * factors[atom]
                top = max(top, score)
            if score > bar:
                scores[row, size], indices[row, size] = score, atom
                size += 1
                if size == scores.shape[1]:
                    size, bar = _thin(scores[row], indices[row], count, bar)
        sizes[row], bars[row], largest[row] = size, bar, top
