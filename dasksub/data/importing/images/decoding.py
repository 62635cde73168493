"""Decoding image files to one size, depth and number of channels."""

import io
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageOps

from dasksub.arrays import Array
from dasksub.data.block import SampleBlock, block_rows
from dasksub.data.importing.images.finding import ImageFile
from dasksub.data.importing.job import ImportJob
from dasksub.data.limits import check_size
from dasksub.errors import InputError
from dasksub.phrases import counted, listed, shape_text

_DEEP_MODES = {"I;16": np.uint16, "I;16B": np.uint16, "I": np.int32, "F": np.float32}
_QUARTER_TURNS = {5, 6, 7, 8}
_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class _ImageHeader:
    size: tuple[int, ...]
    dtype: type
    colour: bool


def decoded(
    files: list[ImageFile], facts: list[SampleBlock], job: ImportJob
) -> Iterator[SampleBlock]:
    """The blocks ``facts``, whose ``x`` are positions in ``files``, with the pixels in place.

    All headers are checked first, so that a misfit is named early.
    """
    job.n_samples, faults, headers = len(files), _Faults(files), {}
    for row in range(len(files)):
        if header := faults.attempt(_header, row):
            headers[row] = header
        job.progress("Checking", row + 1, len(files))
    if headers:
        shape, dtype = _common_form([files[row] for row in headers], [*headers.values()], job)
        check_size(facts[0].source, len(files), shape)
        step, read = block_rows(shape), partial(_pixels, shape=shape, job=job)
        for block in (b.take(slice(i, i + step)) for b in facts for i in range(0, len(b.x), step)):
            images = [faults.attempt(read, row) for row in block.x.tolist()]
            good = [image for image in images if image is not None]
            if good and (job.options.skip_unreadable or not faults.causes):
                kept = block.take(np.array([image is not None for image in images]))
                yield replace(kept, x=np.stack(good).astype(dtype, copy=False))
    faults.report(job)


class _Faults:
    """The files that cannot be read, gathered so that one message names them all."""

    def __init__(self, files: list[ImageFile]) -> None:
        self._files, self.causes = files, dict[int, str]()

    def attempt(self, read: Callable[[ImageFile], _T], row: int) -> _T | None:
        try:
            return None if row in self.causes else read(self._files[row])
        except Image.UnidentifiedImageError:
            self.causes[row] = "it is not an image"
        except Exception as error:  # Pillow's decoders raise many kinds
            self.causes[row] = getattr(error, "strerror", None) or str(error)
        return None

    def report(self, job: ImportJob) -> None:
        rows, are_all = sorted(self.causes), len(self.causes) == len(self._files)
        unreadable = counted(len(rows), "unreadable image")
        if are_all or (rows and not job.options.skip_unreadable):
            lines = "".join(f"\n  {self._files[row]}: {self.causes[row]}" for row in rows)
            fix = "." if are_all else ", or leave them out with --skip-unreadable."
            raise InputError(f"Found {unreadable}:{lines}\nGet new copies{fix}")
        if rows:
            job.note(f"Left out {unreadable}: {listed([self._files[r].name for r in rows], 50)}.")


def _common_form(
    files: list[ImageFile], headers: list[_ImageHeader], job: ImportJob
) -> tuple[tuple[int, ...], type]:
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
    with file.open() as stream, Image.open(stream) as image:
        if image.format == "TIFF" and getattr(image, "is_animated", False):
            raise ValueError("it has several pages; save each as an image of its own")
        size = (image.height, image.width)
        if _has_exif(image) and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
            size = size[::-1]
        colour = Image.getmodebase(image.mode) != "L"
        if image.mode == "P":
            colour = bool(np.ptp(np.reshape(image.getpalette() or [], (-1, 3)), axis=1).any())
        return _ImageHeader(size, _DEEP_MODES.get(image.mode, np.uint8), colour)


def _pixels(file: ImageFile, shape: tuple[int, ...], job: ImportJob) -> Array:
    with file.open() as stream:
        content = stream.read()
        image: Image.Image = Image.open(io.BytesIO(content))
        _check_line_ends(content, image)
        if _has_exif(image):
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode not in _DEEP_MODES:
            image = _opaque(image, job).convert("RGB" if len(shape) == 3 else "L")
        if image.size != (shape[1], shape[0]):
            image = image.resize((shape[1], shape[0]), Image.Resampling.LANCZOS)
        return np.asarray(image)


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


def _check_line_ends(content: bytes, image: Any) -> None:
    """Refuse a PGM file that was copied as text, like some copies of ORL: its pixels shift."""
    if content[:2] == b"P5" and image.mode == "L" and b"\r\n" in content:
        extra = len(content) - image.tile[0][2] - image.width * image.height
        if extra > 0:
            raise ValueError(
                f"it is {extra} bytes too long, since it was copied as text, which changed its "
                "line ends and shifted its pixels"
            )
