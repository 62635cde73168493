"""Giving the samples of unlike sources one shape, scale and dtype: those of the first source."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from dasksub.arrays import Array
from dasksub.data.block import SampleBlock, block_rows
from dasksub.data.importing.job import ImportJob
from dasksub.data.limits import check_size
from dasksub.errors import InputError
from dasksub.phrases import shape_text

_LUMA = np.array([0.299, 0.587, 0.114])  # as Pillow has it
_WHITE = 255
_FAR_FACTOR = 3


class CommonForm:
    """The form of the dataset's samples, from the first block that each reader gives."""

    def __init__(self, firsts: list[SampleBlock], job: ImportJob) -> None:
        self._job, self._first = job, firsts[0]
        self.shape = firsts[0].x.shape[1:]
        if job.options.resize or job.options.grey:
            for block in firsts:
                self._require_images(block)
            channels = () if job.options.grey else self.shape[2:]
            self.shape = (*(job.options.resize or self.shape[:2]), *channels)
            check_size(firsts[0].source, 1, self.shape)
        self._factors = [1.0, *map(self._factor, firsts[1:])]
        dtypes = [block.x.dtype for block in firsts]
        self._dtype = np.result_type(*dtypes, *[np.float32] * (set(self._factors) != {1}))

    def of(self, block: SampleBlock, reader: int) -> Iterator[SampleBlock]:
        """A block from the reader with this position, in pieces if its samples grow."""
        factor, step = self._factors[reader], len(block.x)
        if block.x.shape[1:] != self.shape:
            step = block_rows(self.shape)
        for start in range(0, len(block.x), step):
            piece = block.take(slice(start, start + step))
            x = self._reshaped(piece).astype(self._dtype, copy=False)
            yield replace(piece, x=x if factor == 1 else x * _WHITE if factor > 1 else x / _WHITE)

    def _reshaped(self, block: SampleBlock) -> Array:
        x, own = block.x, block.x.shape[1:]
        if own == self.shape:
            return x
        both_images = {len(own), len(self.shape)} <= {2, 3}
        if not both_images or (own[:2] != self.shape[:2] and not self._job.options.resize):
            raise self._misfit(block, both_images)
        if own[2:] != self.shape[2:]:
            x = self._with_channels(block)
        if own[:2] != self.shape[:2]:
            self._job.note(f"Resized from {shape_text(own[:2])} to {shape_text(self.shape[:2])}.")
            x = _resized(x, *self.shape[:2])
        return x

    def _with_channels(self, block: SampleBlock) -> Array:
        x = block.x.reshape(*block.x.shape[:3], -1)
        have, want = x.shape[3], math.prod(self.shape[2:])
        if not {have, want} <= {1, 3}:
            raise self._misfit(block, both_images=False)
        if have != want and not self._job.options.grey:
            became = "grey" if want == 1 else "colour"
            self._job.note(f"{block.source} became {became}, as the first source is.")
        x = _like(x @ _LUMA[:, None], x) if have == 3 else x.repeat(want, axis=3)
        return x.reshape(*x.shape[:3], *self.shape[2:])

    def _factor(self, block: SampleBlock) -> float:
        """Images run from 0 to 1 or from 0 to 255. This takes a block's to the first source's."""
        if len(self.shape) not in (2, 3):
            return 1
        ours, theirs = _white(self._first.x), _white(block.x)
        if ours and theirs and ours != theirs:
            self._job.note(
                f"{block.source} was scaled from 0-{theirs} to 0-{ours}, as the first source is."
            )
            return ours / theirs
        peaks = [float(np.fmax.reduce(one.x, axis=None)) for one in (block, self._first)]
        if max(peaks) > _FAR_FACTOR * min(peaks) > 0:
            self._job.note(
                f"{block.source} starts with values up to {peaks[0]:g}, and the first source up "
                f"to {peaks[1]:g}. Check that they are on one scale."
            )
        return 1

    def _require_images(self, block: SampleBlock) -> None:
        if block.x.ndim not in (3, 4):
            flag = "--resize" if self._job.options.resize else "--grey"
            raise InputError(
                f"{block.source} has samples of size {shape_text(block.x.shape[1:])}, to which "
                f"{flag} does not apply. If they are flattened images, add --shape HxW."
            )

    def _misfit(self, block: SampleBlock, both_images: bool) -> InputError:
        own, fix = block.x.shape[1:], "All parts need the same features."
        if both_images:
            fix = f"Give all one size with --resize {shape_text(self.shape[:2])}."
        elif (len(own) == 1) != (len(self.shape) == 1):
            fix = "Make images of the flat samples with --shape HxW."
        elif self._job.options.grey and len(own) == 3:
            raise InputError(f"{block.source} has {own[2]} channels, and --grey needs 3. Omit it.")
        return InputError(
            f"{block.source} has samples of size {shape_text(own)}, against "
            f"{shape_text(self.shape)} in {self._first.source}. {fix}"
        )


def _white(x: Array) -> int | None:
    """1 or 255 if the values plainly have that range."""
    low, high = np.fmin.reduce(x, axis=None), np.fmax.reduce(x, axis=None)
    return next((white for white in (1, _WHITE) if low >= 0 and white / 2 < high <= white), None)


def _resized(x: Array, height: int, width: int) -> Array:
    """Lanczos, as for image files. Other values than bytes stay within each plane's own range."""
    planes = np.moveaxis(x.reshape(*x.shape[:3], -1), 3, 1)
    planes = planes if x.dtype == np.uint8 else planes.astype(np.float32)
    resized = np.empty((*planes.shape[:2], height, width), planes.dtype)
    for index in np.ndindex(planes.shape[:2]):
        image = Image.fromarray(planes[index])
        resized[index] = image.resize((width, height), Image.Resampling.LANCZOS)
    if x.dtype != np.uint8:
        ends = (end.reduce(planes, axis=(2, 3), keepdims=True) for end in (np.fmin, np.fmax))
        resized = _like(np.clip(resized, *ends), x)
    return np.moveaxis(resized, 1, 3).reshape(len(x), height, width, *x.shape[3:])


def _like(values: Array, x: Array) -> Array:
    return (values if x.dtype.kind == "f" else np.rint(values)).astype(x.dtype)
