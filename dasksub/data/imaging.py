"""Changes to stacks of images, of shape (n, height, width) or (n, height, width, channels)."""

from functools import lru_cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps
from scipy import ndimage, special

from dasksub.arrays import FloatArray
from dasksub.data.names import IMAGE_SUFFIXES, natural_key
from dasksub.errors import InputError

PHOTO_CREDIT = "Photographs by danielbuechele and vultilion (CC BY 2.0), from scikit-learn."
_MIN_CONTRAST = 0.06  # standard deviation below which a patch is just a flat tone
_GLARE, _MOST_GLARE = 0.85, 0.15  # white strokes vanish on more of such brightness, as on sky
_PATCH_DRAWS = 32
_PHOTO_SIDE = 640


def rotate(images: FloatArray, degrees: ArrayLike, fill: ArrayLike) -> FloatArray:
    """Turn each image anticlockwise about its centre, with bilinear interpolation."""
    cos, sin = special.cosdg(degrees), special.sindg(degrees)
    return warp(images, np.moveaxis(np.array([[cos, sin], [-sin, cos]], float), -1, 0), fill)


def warp(images: FloatArray, matrices: ArrayLike, fill: ArrayLike) -> FloatArray:
    """The pixel at (row, column) ``p`` from each image's centre comes from ``matrix @ p``."""
    matrices = np.asarray(matrices, float)
    centre = (np.array(images.shape[1:3]) - 1) / 2
    return _resample(images, matrices, centre - matrices @ centre, fill)


def shift(images: FloatArray, offsets: ArrayLike, fill: ArrayLike) -> FloatArray:
    """Move each image by its (down, right) offset in pixels."""
    identity = np.broadcast_to(np.eye(2), (len(images), 2, 2))
    return _resample(images, identity, -np.asarray(offsets, float), fill)


def add_background(
    images: FloatArray, backgrounds: FloatArray, strength: float, low: ArrayLike, high: ArrayLike
) -> FloatArray:
    """Put backgrounds in [0, 1] behind images whose values run from ``low`` to ``high``.

    The brighter pixel wins, so strokes stay as they are. ``strength`` dims the backgrounds.
    """
    behind = np.add(low, strength * np.subtract(high, low) * backgrounds)
    return np.maximum(images, behind.astype(images.dtype, copy=False))


def photo_patch(
    rng: np.random.Generator,
    shape: tuple[int, ...],
    folder: str | Path | None = None,
    most_glare: float = _MOST_GLARE,
) -> FloatArray:
    """A random piece of a photograph, in [0, 1]. Flat or glaring pieces are drawn again."""
    height, width = shape[:2]
    photos = _photos(folder, height, width, colour=shape[2:] == (3,))
    for which, down, right in rng.random((_PATCH_DRAWS, 3)):
        photo = photos[int(which * len(photos))]
        top = int(down * (photo.shape[0] - height + 1))
        left = int(right * (photo.shape[1] - width + 1))
        patch = photo[top : top + height, left : left + width] / np.float32(255)
        is_glaring = np.count_nonzero(patch > _GLARE) > most_glare * patch.size
        if not is_glaring and patch.std(axis=(0, 1)).max() >= _MIN_CONTRAST:
            break
    if patch.ndim < len(shape):
        return np.repeat(patch[..., None], shape[2], axis=2)
    return patch


def stretch(images: FloatArray) -> FloatArray:
    """Each image from 0 to 1. A flat one becomes 0."""
    axes = tuple(range(1, images.ndim))
    images = images - images.min(axis=axes, keepdims=True)
    return images / images.max(axis=axes, keepdims=True).clip(1e-6)


def photo_files(folder: str | Path) -> list[Path]:
    """The images in and below ``folder``, in natural order."""
    found = [
        path
        for path in Path(folder).rglob("*")
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
    ]
    if not found:
        raise InputError(f"There are no images in {folder}. Give a folder of photographs.")
    return sorted(found, key=natural_key)


@lru_cache(maxsize=4)
def _photos(folder: str | Path | None, height: int, width: int, colour: bool) -> list[np.ndarray]:
    if folder is None:
        # Located without importing scikit-learn, which takes longer than the patches do.
        folder = str(distribution("scikit-learn").locate_file("sklearn/datasets/images"))
    return [_load_photo(path, height, width, colour) for path in photo_files(folder)]


def _load_photo(path: Path, height: int, width: int, colour: bool) -> np.ndarray:
    try:
        with Image.open(path) as opened:
            photo = opened.convert("RGB" if colour else "L")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the photograph {path}: {error}. Remove it.") from None
    # At a camera's resolution a small patch shows no structure; and every patch must fit.
    photo.thumbnail((max(_PHOTO_SIDE, 4 * width), max(_PHOTO_SIDE, 4 * height)))
    if photo.height < height or photo.width < width:
        photo = ImageOps.cover(photo, (2 * width, 2 * height))
    return np.asarray(photo)


def _resample(
    images: FloatArray, matrices: FloatArray, offsets: FloatArray, fill: ArrayLike
) -> FloatArray:
    """The pixel at ``p`` of each result comes from ``matrix @ p + offset`` of its image."""
    planes = images if images.ndim == 4 else images[..., None]
    result = np.empty(planes.shape, images.dtype)
    fills = np.broadcast_to(np.ravel(fill), len(images))
    for i, channel in np.ndindex(len(planes), planes.shape[-1]):
        ndimage.affine_transform(
            planes[i, ..., channel],
            matrices[i],
            offsets[i],
            output=result[i, ..., channel],
            order=1,
            mode="grid-constant",
            cval=fills[i],
        )
    return result.reshape(images.shape)
