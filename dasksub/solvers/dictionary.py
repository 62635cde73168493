"""The atoms that samples are coded with, and the search for those that a code still lacks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.jit import kernel
from dasksub.solvers.sketch import Sketch
from dasksub.solvers.subroutine import subroutine

_PRODUCT_CELLS = 8_000_000  # correlations at a time: below 32 MB, malloc reuses their memory
_STRETCH = 32  # atoms that one vector test can pass over


@dataclass(frozen=True)
class Prices:
    """The outcome of correlating a block of vectors with every atom."""

    violators: IntArray  # (samples, count), worst first, padded with -1
    largest: FloatArray  # max(threshold, max |atoms @ vector|) in double precision, held atoms too


class Dictionary:
    """Training rows, ``atoms`` (atoms, features), in the order given."""

    def __init__(self, atoms: FloatArray) -> None:
        self.atoms = np.require(atoms, np.float64, ["C", "W"])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.atoms,)  # what is cached is cheaper to rebuild than to send

    @cached_property
    def longest(self) -> float:
        """The greatest length of an atom."""
        return float(np.sqrt(np.einsum("ij,ij->i", self.atoms, self.atoms).max(initial=0.0)))

    @cached_property
    def rounding(self) -> float:
        """How far single precision can put an atom's product with a unit vector off.

        Rounding errors add like a random walk; this is several times the largest that occurs.
        """
        return self.longest * 2.0**-24 * (8 + self.atoms.shape[1] ** 0.5)

    @cached_property
    def single(self) -> FloatArray:
        """The atoms in single precision, where products are twice as fast."""
        return self.atoms.astype(np.float32)

    @cached_property
    def sketch(self) -> Sketch | None:
        return Sketch(self.single) if Sketch.pays(*self.atoms.shape) else None

    def price(
        self,
        vectors: FloatArray,
        count: int,
        threshold: float,
        *,
        leave_out: IntArray | None = None,
        held: IntArray | None = None,
        shortcut: Callable[[FloatArray], FloatArray] | None = None,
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
        prices = Prices(np.full((n_vectors, count), -1), np.empty(n_vectors))
        step = max(1, _PRODUCT_CELLS // len(self.atoms))
        for first in range(0, n_vectors, step):
            rows = slice(first, first + step)
            block = vectors[rows].astype(np.float32)
            _select(
                shortcut(block) if shortcut else block @ self.single.T,
                self.atoms,
                vectors[rows],
                self.longest,
                self.rounding,
                float(threshold),
                absent[rows],
                held[rows],
                prices.violators[rows],
                prices.largest[rows],
            )
        return prices


@subroutine
def dot(left: FloatArray, right: FloatArray) -> float:
    """The inner product, without the cost of a call to BLAS."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@subroutine
def _sink(scores: FloatArray, names: IntArray, size: int, score: float, name: int) -> None:
    """Replace the least entry of a heap."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += scores[child + 1] < scores[child]
        if scores[child] >= score:
            break
        scores[place], names[place] = scores[child], names[child]
        place = child
    scores[place], names[place] = score, name


@subroutine
def _count_above(product: FloatArray, start: int, stop: int, bar: float) -> np.int32:
    total = np.int32(0)
    for atom in range(np.uint64(start), np.uint64(stop)):
        total = np.int32(total + np.int32(abs(product[atom]) > np.float32(bar)))
    return total


@subroutine
def _cutoff(product: FloatArray, count: int, low: float, high: float) -> float:
    """A level that just over ``count`` entries exceed: counting is far cheaper than a heap."""
    above = _count_above(product, np.int64(0), len(product), low)
    for _ in range(16):
        if above <= count + count // 4 + 2:
            break
        middle = (low + high) / 2
        found = _count_above(product, np.int64(0), len(product), middle)
        if found > count:
            low, above = middle, found
        else:
            high = middle
    return low


@kernel
def _select(
    products: FloatArray,
    atoms: FloatArray,
    vectors: FloatArray,
    longest: float,
    rounding: float,
    threshold: float,
    absent: IntArray,
    held: IntArray,
    violators: IntArray,
    largest: FloatArray,
) -> None:
    count = violators.shape[1]
    scores, names = np.empty(count + 1), np.empty(count + 1, np.int64)
    for row in range(len(products)):
        product, vector = products[row], vectors[row]
        length = np.sqrt(dot(vector, vector))
        doubt, top = rounding * length, threshold
        for atom in held[row]:
            if atom >= 0 and atom != absent[row]:
                if abs(product[atom]) > top - doubt:
                    top = max(top, abs(dot(atoms[atom], vector)))
                product[atom] = 0.0
        if absent[row] >= 0:
            product[absent[row]] = 0.0
        cutoff = _cutoff(product, count, threshold, longest * length)
        for place in range(count + 1):
            scores[place], names[place] = max(threshold, cutoff - doubt), -1
        for start in range(0, len(product), _STRETCH):
            stop, bar = min(start + _STRETCH, len(product)), max(scores[0] - doubt, 0.0)
            if _count_above(product, start, stop, bar) == 0:
                continue
            for atom in range(start, stop):
                score = np.float64(abs(product[atom]))
                if score > bar:
                    if score > top - doubt or score < threshold + doubt:
                        score = abs(dot(atoms[atom], vector))
                        top = max(top, score)
                    if score > scores[0]:
                        _sink(scores, names, count, score, atom)
        for place in range(count - 1, -1, -1):
            violators[row, place] = names[0]
            _sink(scores, names, place, scores[place], names[place])
        largest[row] = top
