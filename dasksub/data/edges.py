"""Canny's edge detector for a stack of grey images, with scikit-image's conventions."""

import numpy as np
from scipy import ndimage

from dasksub.arrays import BoolArray, FloatArray

_WEAK, _STRONG = 0.1, 0.2  # of Sobel's gradient, on values from 0 to 1
_IN_PLANE = np.pad(np.ones((1, 3, 3)), [(1, 1), (0, 0), (0, 0)])


def canny(images: FloatArray, sigma: float) -> BoolArray:
    """The ridges of the blurred gradient that are strong, or joined to one that is."""

    def blurred(x: FloatArray) -> FloatArray:
        return ndimage.gaussian_filter(x, sigma, output=float, mode="constant", axes=(1, 2))

    smooth = blurred(images) / blurred(np.ones_like(images[:1]))  # the border does not darken
    down, right = (
        ndimage.correlate1d(ndimage.correlate1d(smooth, [-1, 0, 1], axis), [1, 2, 1], 3 - axis)
        for axis in (1, 2)
    )
    size = np.sqrt(down**2 + right**2)
    ridges = _ridges(size, down, right)
    pieces, _ = ndimage.label(ridges, _IN_PLANE)
    return np.isin(pieces, pieces[ridges & (size >= _STRONG)])


def _ridges(size: FloatArray, down: FloatArray, right: FloatArray) -> BoolArray:
    """Inner pixels whose gradient is no smaller than at the next ring of pixels along it."""
    ridges = np.zeros(size.shape, bool)
    ridges[:, 1:-1, 1:-1] = size[:, 1:-1, 1:-1] >= _WEAK
    image, row, column = at = ridges.nonzero()
    dy, dx = down[at], right[at]
    is_steep = abs(dy) > abs(dx)
    slant = np.minimum(abs(dy), abs(dx)) / np.maximum(abs(dy), abs(dx))
    for way in (1, -1):
        rows, columns = way * np.sign(dy).astype(int), way * np.sign(dx).astype(int)
        straight = size[image, row + rows * is_steep, column + columns * ~is_steep]
        diagonal = size[image, row + rows, column + columns]
        ridges[at] &= size[at] >= slant * diagonal + (1 - slant) * straight
    return ridges
