"""Corruptions of samples and labels, drawn per row and in the data's own range."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from dasksub.arrays import BoolArray, FloatArray, IntArray
from dasksub.data import imaging
from dasksub.seeds import random_keys, row_streams
from dasksub.stages.base import Batch, Shape, Share, Size, Stage, digest, needs_images


@dataclass(frozen=True)
class CorruptionContext:
    """What a corruption knows besides the block in hand."""

    names: tuple[object, ...]  # of its random stream
    low: FloatArray  # the range of the clean training rows: one value for images, else per feature
    high: FloatArray
    classes: IntArray
    population: IntArray  # every row that has the block's role
    added: range  # the rows that this corruption adds

    def streams(self, rows: IntArray) -> Iterator[np.random.Generator]:
        return row_streams(rows, *self.names)

    def uniform(self, rows: IntArray, shape: Shape) -> FloatArray:
        draws = np.empty((len(rows), *shape), np.float32)
        for draw, stream in zip(draws, self.streams(rows), strict=True):
            stream.random(dtype=np.float32, out=draw)
        return draws

    def in_range(self, unit: FloatArray) -> FloatArray:
        return self.low + unit * (self.high - self.low)

    def chosen(self, rows: IntArray, fraction: float) -> BoolArray:
        """Which of ``rows`` are among the exact share of the population that is hit."""
        order = np.argsort(
            random_keys(int(self.population.max()) + 1, *self.names)[self.population]
        )
        return np.isin(rows, self.population[order[: round(fraction * len(order))]])


class Corruption(Stage):
    """Damages samples or labels. Its draws ignore the strength, so a stronger one extends them."""

    for_images: ClassVar[bool] = False

    on: Literal["train", "test", "both"] = "test"

    @property
    def is_random(self) -> bool:
        return True

    @property
    def n_added(self) -> int:
        return 0

    def obstacle(self, shape: Shape) -> str | None:
        return needs_images(self.name, shape) if self.for_images else None

    def apply(self, block: Batch, context: CorruptionContext) -> None:
        """Corrupt ``block`` in place."""
        raise NotImplementedError


class Pixels(Corruption):
    """Replace a fraction of each sample's values by uniform noise."""

    name = "pixels"
    fraction: Share

    def identity_on(self, shape: Shape) -> str:
        return self.identity if len(shape) > 1 else digest(self.identity, "drawn count")

    def apply(self, block: Batch, context: CorruptionContext) -> None:
        size = block.x[0].size
        turns, levels, luck = np.hsplit(context.uniform(block.rows, (2 * size + 1,)), [size, -1])
        count, rest = divmod(self.fraction * size, 1)
        if block.x.ndim > 2:
            count, rest = round(self.fraction * size), 0
        # A table has too few features to round their number: a tenth of four would be none.
        chosen = np.arange(size) < count + (luck < rest)
        hit = np.empty_like(chosen)
        np.put_along_axis(hit, np.argpartition(turns, min(int(count), size - 1)), chosen, axis=1)
        noise = context.in_range(self._noise(levels).reshape(block.x.shape))
        np.copyto(block.x, noise, where=hit.reshape(block.x.shape))

    def _noise(self, uniform: FloatArray) -> FloatArray:
        return uniform


class SaltAndPepper(Pixels):
    """Set a fraction of each sample's values to the lowest or the highest."""

    name = "salt_and_pepper"

    def _noise(self, uniform: FloatArray) -> FloatArray:
        return uniform.round()


class Gaussian(Corruption):
    """Add normal noise whose deviation is `sigma` times the data's range."""

    name = "gaussian"
    sigma: Size
    clip: bool = True

    def apply(self, block: Batch, context: CorruptionContext) -> None:
        deviation = self.sigma * (context.high - context.low)
        # A clean value beyond the training range is not the noise's doing, and stays.
        floor, ceiling = np.minimum(block.x, context.low), np.maximum(block.x, context.high)
        for sample, stream in zip(block.x, context.streams(block.rows), strict=True):
            sample += deviation * stream.standard_normal(sample.shape, np.float32)
        if self.clip:
            np.clip(block.x, floor, ceiling, out=block.x)


class Occlusion(Corruption):
    """Cover a fraction of each image with one block, at a random place."""

    name = "occlusion"
    for_images = True
    fraction: Share
    fill: Literal["noise", "photo", "low", "high"] = "noise"

    def apply(self, block: Batch, context: CorruptionContext) -> None:
        height, width = block.x.shape[1:3]
        tall = round(height * math.sqrt(self.fraction))
        wide = min(width, round(self.fraction * height * width / max(tall, 1)))
        for image, stream in zip(block.x, context.streams(block.rows), strict=True):
            top, left = (stream.random(2) * (height - tall + 1, width - wide + 1)).astype(int)
            place = np.s_[top : top + tall, left : left + wide]
            image[place] = context.in_range(_backdrop(self.fill, image.shape, stream)[place])


class Scale(Corruption):
    """Multiply a fraction of the samples, whole, by a magnitude."""

    name = "scale"
    fraction: Share
    magnitude: Size

    def apply(self, block: Batch, context: CorruptionContext) -> None:
        block.x[context.chosen(block.rows, self.fraction)] *= self.magnitude


class NoiseImages(Corruption):
    """Put uniform noise, times a magnitude, in place of a fraction of the samples."""

    name = "noise_images"
    on: Literal["train", "test", "both"] = "train"
    fraction: Share
    magnitude: Size = 1.0

    def apply(self, block: Batch, context: CorruptionContext) -> None:
        _overwrite(block, context.chosen(block.rows, self.fraction), context, self.magnitude)


class AddedNoiseImages(Corruption):
    """Add samples of uniform noise, with random labels. They are fitted and never scored."""

    name = "added_noise_images"
    on: Literal["train"] = "train"
    count: Annotated[int, Field(ge=0, le=1_000_000)]
    magnitude: Size = 1.0

    @property
    def n_added(self) -> int:
        return self.count

    def apply(self, block: Batch, context: CorruptionContext) -> None:
        own = (block.rows >= context.added.start) & (block.rows < context.added.stop)
        _overwrite(block, own, context, self.magnitude)
        block.y[own] = [
            stream.choice(context.classes) for stream in context.streams(block.rows[own])
        ]


class LabelNoise(Corruption):
    """Give a fraction of the training rows another class's label."""

    name = "label_noise"
    on: Literal["train"] = "train"
    fraction: Share

    def apply(self, block: Batch, context: CorruptionContext) -> None:
        hit = np.flatnonzero(context.chosen(block.rows, self.fraction))
        for index, stream in zip(hit, context.streams(block.rows[hit]), strict=True):
            block.y[index] = stream.choice(context.classes[context.classes != block.y[index]])


class Rotation(Corruption):
    """Turn each image by a uniform angle of up to `degrees`, either way."""

    name = "rotation"
    for_images = True
    degrees: Annotated[float, Field(ge=0, le=180)]

    def apply(self, block: Batch, context: CorruptionContext) -> None:
        angles = self.degrees * (2 * context.uniform(block.rows, (1,))[:, 0] - 1)
        block.x[:] = imaging.rotate(block.x, angles, float(context.low))


class Shift(Corruption):
    """Move each image by up to `pixels` whole pixels along each axis."""

    name = "shift"
    for_images = True
    pixels: Annotated[int, Field(ge=0)]

    def apply(self, block: Batch, context: CorruptionContext) -> None:
        offsets = np.floor(context.uniform(block.rows, (2,)) * (2 * self.pixels + 1)) - self.pixels
        block.x[:] = imaging.shift(block.x, offsets, float(context.low))


class Background(Corruption):
    """Put noise or a patch of a photograph behind each image, `strength` times as bright."""

    name = "background"
    for_images = True
    strength: Share = 1.0
    fill: Literal["noise", "photo"] = "noise"

    def apply(self, block: Batch, context: CorruptionContext) -> None:
        shape = block.x.shape[1:]
        behind = np.stack([_backdrop(self.fill, shape, own) for own in context.streams(block.rows)])
        low, high = float(context.low), float(context.high)
        block.x[:] = imaging.add_background(block.x, behind, self.strength, low, high)


def _backdrop(fill: str, shape: Shape, stream: np.random.Generator) -> FloatArray:
    if fill == "photo":
        return imaging.photo_patch(stream, shape)
    if fill == "noise":
        return stream.random(shape, np.float32)
    return np.full(shape, fill == "high", np.float32)


def _overwrite(block: Batch, hit: BoolArray, context: CorruptionContext, magnitude: float) -> None:
    block.x[hit] = magnitude * context.in_range(context.uniform(block.rows[hit], block.x.shape[1:]))
