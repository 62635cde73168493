"""Folders and zip files of images, with a folder for each class."""

import io
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from dasksub.arrays import Array, IntArray
from dasksub.data.block import MIXED_PARTS, SampleBlock, block_rows
from dasksub.data.importing.files import reading
from dasksub.data.importing.formats.image_files import ImageFile, find_images
from dasksub.data.importing.job import ImportJob, InputSource
from dasksub.data.labels import typed_labels
from dasksub.data.layout import label_array
from dasksub.data.limits import check_size
from dasksub.errors import InputError
from dasksub.phrases import shape_text

_DEEP_MODES = {"I;16": np.uint16, "I;16B": np.uint16, "I": np.int32, "F": np.float32}
_QUARTER_TURNS = {5, 6, 7, 8}


@dataclass(frozen=True, slots=True)
class _ImageHeader:
    size: tuple[int, ...]
    dtype: type
    colour: bool


def read(sources: list[InputSource], job: ImportJob) -> Iterator[SampleBlock]:
    """Read the images. All headers are checked first, so that a misfit is named early."""
    with ExitStack() as archives:
        files = [file for source in sources for file in find_images(source, archives, job)]
        job.n_samples, parts = len(files), _parts(files)
        shape, dtype = _common_form(files, job)
        check_size(sources[0].path, len(files), shape)
        labels = label_array(typed_labels([file.label for file in files]))
        job.note("Labels are the names of the folders.")
        step = block_rows(shape)
        for start in range(0, len(files), step):
            rows = slice(start, start + step)
            x: Array = np.stack([_pixels(file, shape, job) for file in files[rows]])
            part = None if parts is None else parts[rows]
            yield SampleBlock(x.astype(dtype, copy=False), labels[rows], str(sources[0].path), part)


def _parts(files: list[ImageFile]) -> IntArray | None:
    known = [file.part for file in files if file.part is not None]
    if 0 < len(known) < len(files):
        raise InputError(MIXED_PARTS)
    return np.array(known) if known else None


def _common_form(files: list[ImageFile], job: ImportJob) -> tuple[tuple[int, ...], type]:
    headers = []
    for file in files:
        headers.append(_header(file))
        job.progress("Checking", len(headers), len(files))
    sizes = [shape_text(header.size) for header in headers]
    if job.options.resize:
        common = ", ".join(f"{n:,} of {size}" for size, n in Counter(sizes).most_common(4))
        job.note(f"Resized to {shape_text(job.options.resize)}; the originals include {common}.")
    else:
        fix = "Choose the files with --glob, or give all one size with --resize HxW."
        _check_alike(files, sizes, fix)
    depths = [np.dtype(header.dtype).name for header in headers]
    _check_alike(files, depths, "Choose the files with --glob, or save all with one bit depth.")
    n_colour = sum(header.colour for header in headers)
    colour = n_colour > 0 and not job.options.grey
    if colour and n_colour < len(files):
        job.note(f"{len(files) - n_colour:,} grey images became colour; --grey does the reverse.")
    size = job.options.resize or headers[0].size
    return (*size, 3) if colour else size, headers[0].dtype


def _check_alike(files: list[ImageFile], traits: list[str], fix: str) -> None:
    usual, count = Counter(traits).most_common(1)[0]
    for file, trait in zip(files, traits, strict=True):
        if trait != usual:
            raise InputError(
                f"{file} is {trait}, but {count:,} of the {len(files):,} images are {usual}. {fix}"
            )


def _header(file: ImageFile) -> _ImageHeader:
    with reading(file), file.open() as stream, _open(stream) as image:
        if image.format == "TIFF" and getattr(image, "is_animated", False):
            raise InputError(f"{file} has several pages. Save each as an image of its own.")
        size = (image.height, image.width)
        if _has_exif(image) and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
            size = size[::-1]
        colour = Image.getmodebase(image.mode) != "L"
        if image.mode == "P":
            colour = bool(np.ptp(np.reshape(image.getpalette() or [], (-1, 3)), axis=1).any())
        return _ImageHeader(size, _DEEP_MODES.get(image.mode, np.uint8), colour)


def _pixels(file: ImageFile, shape: tuple[int, ...], job: ImportJob) -> Array:
    with reading(file), file.open() as stream:
        content = stream.read()
        image = _open(io.BytesIO(content))
        _check_line_ends(file, content, image)
        if _has_exif(image):
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode not in _DEEP_MODES:
            image = _opaque(image, job).convert("RGB" if len(shape) == 3 else "L")
        if image.size != (shape[1], shape[0]):
            image = image.resize((shape[1], shape[0]), Image.Resampling.LANCZOS)
        return np.asarray(image)


def _open(stream: Any) -> Image.Image:
    try:
        return Image.open(stream)
    except Image.UnidentifiedImageError:
        raise ValueError("it is not an image") from None


def _has_exif(image: Image.Image) -> bool:
    """Whether to look for an orientation tag.

    Pillow turns a TIFF by itself, and would decode a whole PNG to look for a late tag.
    """
    return image.format != "TIFF" and "exif" in image.info


def _opaque(image: Image.Image, job: ImportJob) -> Image.Image:
    # Dropping the alpha channel would turn a black drawing on a clear ground all black.
    if not image.has_transparency_data:
        return image
    image = image.convert("RGBA")
    pixels = np.asarray(image)
    if pixels[..., 3].min() == 255:
        return image
    visible = pixels[pixels[..., 3] > 0, :3]
    is_white = visible.size and visible.min() == 255
    ground, where = ("black", " behind white drawings") if is_white else ("white", "")
    job.note(f"Transparent pixels are {ground}{where}.")
    return Image.alpha_composite(Image.new("RGBA", image.size, ground), image)


def _check_line_ends(file: ImageFile, content: bytes, image: Any) -> None:
    """Refuse a PGM file that was copied as text, like some copies of ORL: its pixels shift."""
    if content[:2] == b"P5" and image.mode == "L" and b"\r\n" in content:
        extra = len(content) - image.tile[0][2] - image.width * image.height
        if extra > 0:
            raise InputError(
                f"{file} is {extra} bytes too long: it was copied as text, which changed its "
                "line ends and shifted its pixels. Get a binary copy."
            )
