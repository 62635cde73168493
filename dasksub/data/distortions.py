"""The fifteen corruptions of MNIST-C (Mu and Gilmer, 2019), for images of any size.

Each takes images of shape (n, height, width, channels) with values from 0 to 1, a generator for
each image, and a strength, which is 1 for the published setting. Lengths are in pixels.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, special

from dasksub.arrays import FloatArray
from dasksub.data import imaging
from dasksub.data.edges import canny

Streams = Iterator[np.random.Generator]
_LEAST_STRENGTH = 1e-9  # a weaker one is lost in rounding
_TURN = 0.4  # radians
_MUD = 63 / 255
_FOG_ROUGHNESS = 1 / 1.4**2  # the published decay applies twice at each level
_FOG_LEVELS, _FOG_CELLS = 5, 4  # an image spans up to 4 of the fractal's 2**5 coarse cells


def distort(
    name: str, images: FloatArray, streams: Streams, strength: float, low: float, high: float
) -> FloatArray:
    """Corrupt images whose usual values run from ``low`` to ``high``. NaN stays NaN."""
    if strength < _LEAST_STRENGTH:
        return images
    x = images.reshape(*images.shape[:3], -1)
    # An image that exceeds the usual range has its own, so that it is not clipped.
    floor = np.fmin.reduce(x, axis=(1, 2, 3), keepdims=True, initial=low)
    span = np.fmax.reduce(x, axis=(1, 2, 3), keepdims=True, initial=high) - floor
    unit = np.nan_to_num((x - floor) / np.where(span, span, 1))
    changed = DISTORTIONS[name](unit, streams, strength).clip(0, 1).astype(x.dtype)
    return np.where(np.isnan(x), x, floor + span * changed).reshape(images.shape)


def shot_noise(x: FloatArray, streams: Streams, strength: float) -> FloatArray:
    photons = 3 / strength  # in a white pixel
    return (
        np.stack([rng.poisson(photons * one) for one, rng in zip(x, streams, strict=True)])
        / photons
    )


def impulse_noise(x: FloatArray, streams: Streams, strength: float) -> FloatArray:
    luck, level = _uniform(streams, 2, *x.shape[1:]).swapaxes(0, 1)
    return np.where(luck < 0.17 * strength, level.round(), x)


def glass_blur(x: FloatArray, streams: Streams, strength: float) -> FloatArray:
    """Between two blurs, each pixel in turn, from the last, may swap with one above or left."""
    height, width = x.shape[1:3]
    x, images = _blurred(x, 0.7 * strength), np.arange(len(x))[:, None]
    for luck, up, left in np.moveaxis(_uniform(streams, 2, 3, height, width), 0, 2):
        swaps = luck < strength / 2
        ups, lefts = swaps & (up < 0.5), swaps & (left < 0.5)
        # Swaps with equal 2 * row + column touch no pixel in common, so they are made at once.
        for front in range(2 * (height - 1) + width - 1, 5, -1):
            rows = np.arange(max(2, (front - width) // 2 + 1), min(height, front // 2))
            columns = front - 2 * rows
            own = images, rows, columns
            other = images, rows - ups[own], columns - lefts[own]
            x[own], x[other] = x[other], x[own]
    return _blurred(x, 0.7 * strength)


def motion_blur(x: FloatArray, streams: Streams, strength: float) -> FloatArray:
    """Each pixel is a half-Gaussian average along a ray within 45 degrees of the horizontal."""
    sigma, (height, width) = 3 * strength, x.shape[1:3]
    angles = np.pi / 4 * (2 * _uniform(streams, 1) - 1)
    steps = np.arange(math.ceil(4 * sigma) + 1)
    weights = np.exp(-0.5 * (steps / sigma) ** 2).astype(x.dtype)
    downs, rights = (np.rint(steps * f(angles)).astype(int) for f in (np.sin, np.cos))
    reach = len(steps)
    padded = np.pad(x, [(0, 0), (reach, reach), (0, reach), (0, 0)], "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (height, width), axis=(1, 2))
    shifted = (
        weight * windows[np.arange(len(x)), reach + down, right]
        for weight, down, right in zip(weights / weights.sum(), downs.T, rights.T, strict=True)
    )
    return np.moveaxis(sum(shifted, np.zeros((), x.dtype)), 1, -1)


def shear(x: FloatArray, streams: Streams, strength: float) -> FloatArray:
    angles = _TURN * strength * _signs(streams, 1)[:, 0]
    return imaging.warp(x, [[[math.cos(a), 0], [-math.sin(a), 1]] for a in angles], 0)


def scale(x: FloatArray, streams: Streams, strength: float) -> FloatArray:
    return imaging.warp(x, np.broadcast_to(np.eye(2) / 0.7**strength, (len(x), 2, 2)), 0)


def rotate(x: FloatArray, streams: Streams, strength: float) -> FloatArray:
    return imaging.rotate(x, math.degrees(_TURN) * strength * _signs(streams, 1)[:, 0], 0)


def brightness(x: FloatArray, streams: Streams, strength: float) -> FloatArray:
    return x + 0.5 * strength


def translate(x: FloatArray, streams: Streams, strength: float) -> FloatArray:
    return imaging.shift(x, 3 * strength * _signs(streams, 2), 0)


def stripe(x: FloatArray, streams: Streams, strength: float) -> FloatArray:
    columns = np.arange(x.shape[2])[:, None]
    is_outer = np.minimum(columns, columns[::-1]) < round(strength * x.shape[2] / 4)
    return np.where(is_outer, 1 - x, x)


def fog(x: FloatArray, streams: Streams, strength: float) -> FloatArray:
    amount, peak = 3 * strength, x.max(axis=(1, 2, 3), keepdims=True)
    return (x + amount * _clouds(streams, *x.shape[1:3])[..., None]) * peak / (peak + amount)


def spatter(x: FloatArray, streams: Streams, strength: float) -> FloatArray:
    noise = np.stack([rng.standard_normal((*x.shape[1:3], 1), np.float32) for rng in streams])
    deviation = 1 / (2 * math.sqrt(math.pi))  # of the blurred noise
    is_wet = _blurred(noise, 1) > deviation * special.ndtri(0.5**strength)
    mud = _blurred(is_wet.astype(x.dtype), 1.5)
    return x + np.where(mud < 0.8, 0, mud) * (_MUD - x)


def dotted_line(x: FloatArray, streams: Streams, strength: float) -> FloatArray:
    height, width = x.shape[1:3]
    first, last = np.floor(_uniform(streams, 2) * (height - 1)).T
    columns = np.arange(width)
    is_drawn = (columns % 4 >= 2) & (columns < width - 1)
    paths = first[:, None] + np.outer(last - first, np.linspace(0, 1, width))
    return x + _line(paths, is_drawn, height, strength)


def zigzag(x: FloatArray, streams: Streams, strength: float) -> FloatArray:
    """Teeth 2 pixels high and 8 apart, along a line that rises or falls by up to 5 in 23."""
    height, width = x.shape[1:3]
    along = np.append(0, np.arange(2, 2 * width + 4, 4))
    across = np.append(0, 2 * (-1) ** np.arange(len(along) - 1))
    columns, paths = np.arange(width), []
    for start, slope in np.floor(_uniform(streams, 2) * (height - 1, 10)):
        corners = (along + 1j * across) * np.exp(1j * math.atan((slope - 5) / 23))
        paths.append(start + np.interp(columns - 2, corners.real, corners.imag))
    return x + _line(paths, (columns >= 2) & (columns <= width - 3), height, strength)


def canny_edges(x: FloatArray, streams: Streams, strength: float) -> FloatArray:
    """Below strength 1 the edges are blended in; above it they come from a wider blur."""
    share, edges = min(strength, 1), canny(x.mean(axis=3), sigma=max(strength, 1))[..., None]
    return (1 - share) * x + share * edges


DISTORTIONS: dict[str, Callable[[FloatArray, Streams, float], FloatArray]] = {
    function.__name__: function
    for function in (
        *(shot_noise, impulse_noise, glass_blur, motion_blur, shear, scale, rotate, brightness),
        *(translate, stripe, fog, spatter, dotted_line, zigzag, canny_edges),
    )
}


def _uniform(streams: Streams, *shape: int) -> FloatArray:
    return np.stack([rng.random(shape, np.float32) for rng in streams])


def _signs(streams: Streams, count: int) -> FloatArray:
    return np.where(_uniform(streams, count) < 0.5, -1.0, 1.0)


def _blurred(x: FloatArray, sigma: float) -> FloatArray:
    return ndimage.gaussian_filter(x, sigma, mode="nearest", axes=(1, 2))


def _line(paths: ArrayLike, is_drawn: ArrayLike, height: int, strength: float) -> FloatArray:
    """Soft lines, each given by its row in every column. ``strength`` widens them."""
    distance = np.abs(np.arange(height)[:, None] - np.asarray(paths)[:, None])
    ink = 1 + np.log(np.maximum(1 - distance / (2.3 * strength), 1 / math.e))
    return (ink * is_drawn)[..., None]


def _clouds(streams: Streams, height: int, width: int) -> FloatArray:
    """A corner of a diamond-square fractal that runs from 0 to 1.

    The fractal is about nine times as wide as the image. Its coarse levels give its range, and
    only the corner is refined further, with a margin of one cell.
    """
    n_fine = max(0, math.ceil(math.log2(max(height, width) / _FOG_CELLS)))
    cell, side = 2**n_fine, 2**_FOG_LEVELS
    fine_side = (_FOG_CELLS + 2) * cell
    coarse, fine = np.hsplit(2 * _uniform(streams, side**2 + fine_side**2) - 1, [side**2])
    field = _refined(np.zeros((len(coarse), 1, 1), np.float32), coarse.reshape(-1, side, side))
    low, high = field.min(axis=(1, 2), keepdims=True), field.max(axis=(1, 2), keepdims=True)
    corner = np.roll(field, 1, axis=(1, 2))[:, : _FOG_CELLS + 2, : _FOG_CELLS + 2]
    field = _refined(corner, _FOG_ROUGHNESS**_FOG_LEVELS * fine.reshape(-1, fine_side, fine_side))
    return ((field[:, cell : cell + height, cell : cell + width] - low) / (high - low)).clip(0, 1)


def _refined(field: FloatArray, noise: FloatArray) -> FloatArray:
    """Double periodic fields up to the size of ``noise``, which moves each new point."""
    while (side := 2 * field.shape[1]) <= noise.shape[1]:
        step = noise.shape[1] // side
        new = noise[:, ::step, ::step].copy()
        across, down = field + np.roll(field, -1, 2), field + np.roll(field, -1, 1)
        new[:, ::2, ::2] = field
        new[:, 1::2, 1::2] += (across + np.roll(across, -1, 1)) / 4
        centres = new[:, 1::2, 1::2]
        new[:, ::2, 1::2] += (across + centres + np.roll(centres, 1, 1)) / 4
        new[:, 1::2, ::2] += (down + centres + np.roll(centres, 1, 2)) / 4
        field, noise = new, noise * np.float32(_FOG_ROUGHNESS)
    return field
