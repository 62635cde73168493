"""Products with many atoms, a tile at a time, so that each is searched while it is in the cache."""

from collections.abc import Iterator

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.solvers.atoms import Atoms
from dasksub.solvers.jit import subroutine

Tiles = Iterator[tuple[range, FloatArray]]  # some atoms, and the (vectors, atoms) products

_CELLS = 2**20


def tiles(vectors: FloatArray, atoms: Atoms, stride: int = 1) -> Tiles:
    """The products with every ``stride``-th atom."""
    indices, width = range(0, len(atoms), stride), max(_CELLS // max(len(vectors), 1), 256)
    for first in range(0, len(indices), width):
        part = indices[first : first + width]
        yield part, atoms.correlate(vectors, part)


@subroutine
def flagged(flags: Array, words: IntArray, places: IntArray) -> int:
    """List and count the bytes of ``flags`` that are 1. ``words`` views them, eight at a time."""
    count = np.int64(0)
    for word in range(len(words)):
        if words[word]:
            for place in range(8 * word, 8 * word + 8):
                places[count] = place
                count += flags[place]
    return int(count)
