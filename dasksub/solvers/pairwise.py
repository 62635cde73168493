"""Distances between all pairs of points, a strip of rows at a time."""

from collections.abc import Iterator

import numpy as np

from dasksub.arrays import FloatArray, IntArray

_STRIP_VALUES = 2**22


def distance_strips(points: FloatArray) -> Iterator[tuple[slice, FloatArray]]:
    """Rows of the matrix of squared distances, with infinity from each point to itself.

    They come from inner products, so the points should be centred.
    """
    norms = np.vecdot(points, points)
    height = max(64, _STRIP_VALUES // len(points))
    for start in range(0, len(points), height):
        rows = slice(start, start + height)
        strip = (-2 * points[rows]) @ points.T
        strip += norms
        strip += norms[rows, None]
        np.maximum(strip, 0, out=strip)
        np.fill_diagonal(strip[:, rows], np.inf)
        yield rows, strip


def nearest_neighbours(points: FloatArray, count: int) -> IntArray:
    """The ``count`` nearest other points of each, in no set order."""
    neighbours = np.empty((len(points), count), np.intp)
    for rows, strip in distance_strips(points):
        neighbours[rows] = np.argpartition(strip, count - 1, axis=1)[:, :count]
    return neighbours
