"""Re-creations of the MNIST variations of Larochelle et al. (2007), from any image dataset.

They follow the published recipe. They are not the published files, and are marked accordingly.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.data import imaging
from dasksub.data.block import SampleBlock, block_rows
from dasksub.data.block_writer import Description, write_dataset
from dasksub.data.catalogue import VARIATIONS
from dasksub.data.dataset import Dataset, redact_url
from dasksub.data.importing.job import ProgressCallback, no_progress
from dasksub.data.layout import PARTS
from dasksub.data.threads import threaded_map
from dasksub.errors import InputError, suggest
from dasksub.phrases import shape_text
from dasksub.seeds import row_streams, stream

PUBLISHED_SPLIT = (10_000, 2_000, 50_000)
_RECIPE_CREDIT = (
    "A re-creation of the recipe of Larochelle, Erhan, Courville, Bergstra and Bengio "
    "(ICML 2007), not their published data."
)


@dataclass(frozen=True)
class Variation:
    """A variation's recipe.

    With one seed, all kinds share their rows, their angles and their backgrounds.
    """

    kind: str
    seed: int = 0
    backgrounds: Path | None = None
    split: tuple[int, int, int] | None = None

    @property
    def on_photos(self) -> bool:
        return self.kind.startswith("bg-img")

    def apply(self, images: Array, rows: IntArray, low: float, high: float) -> Array:
        """Vary the base's images at ``rows``, whose values lie between ``low`` and ``high``."""
        if self.kind == "basic":
            return images
        varied = images.astype(np.promote_types(images.dtype, np.float32))
        if self.kind.endswith("rot"):
            degrees = [rng.uniform(0, 360) for rng in row_streams(rows, self.seed, "rotation")]
            varied = imaging.rotate(varied, degrees, low)
        if self.kind.startswith("bg"):
            backgrounds = self._backgrounds(rows, images.shape[1:])
            varied = imaging.add_background(varied, backgrounds, 1, low, high)
        return (varied if images.dtype.kind == "f" else np.rint(varied)).astype(images.dtype)

    def _backgrounds(self, rows: IntArray, shape: tuple[int, ...]) -> FloatArray:
        streams = row_streams(rows, self.seed, "background")
        if self.on_photos:
            return np.stack([imaging.photo_patch(rng, shape, self.backgrounds) for rng in streams])
        return np.stack([rng.random(shape, np.float32) for rng in streams])


def write_variation(
    base: Dataset,
    variation: Variation,
    out: str | Path,
    *,
    overwrite: bool = False,
    progress: ProgressCallback = no_progress,
) -> Dataset:
    """Write the variation of ``base`` to ``out``, a few chunks at a time."""
    _check(base, variation)
    photos = imaging.PHOTO_CREDIT if variation.on_photos and not variation.backgrounds else ""
    name = redact_url(base.location).rstrip("/").rsplit("/", 1)[-1]
    description = Description(
        credit=" ".join(filter(None, [_RECIPE_CREDIT, base.credit, photos])),
        recreation=True,
        notes=[f'Re-creation of "{variation.kind}" from {name}, with seed {variation.seed}.'],
    )
    return write_dataset(out, _blocks(base, variation, progress), description, overwrite=overwrite)


def _check(base: Dataset, variation: Variation) -> None:
    shown = redact_url(base.location)
    if variation.kind not in VARIATIONS:
        raise InputError(
            f'There is no variation "{variation.kind}". {suggest(variation.kind, VARIATIONS)}'
        )
    if len(base.sample_shape) not in (2, 3):
        raise InputError(
            f"{shown} has samples of shape {shape_text(base.sample_shape)}, which are not images. "
            "Import it again with --shape HxW."
        )
    if base.n_missing:
        raise InputError(f"{shown} has missing pixels. Fill them in before making a variation.")
    if variation.backgrounds and not variation.on_photos:
        raise InputError(f"{variation.kind} uses no photographs. Leave out --backgrounds.")
    if (split := variation.split) and (sum(split) > base.n_samples or not (split[0] and split[2])):
        raise InputError(
            f"--split needs training and test samples, and {shown} has {base.n_samples:,} in all. "
            "Give sizes that fit."
        )


def _rows_and_parts(base: Dataset, variation: Variation) -> tuple[IntArray, IntArray | None]:
    large = base.n_samples >= sum(PUBLISHED_SPLIT)
    split = variation.split or (PUBLISHED_SPLIT if large else None)
    if split is None:
        return np.arange(base.n_samples), base.parts() if base.has_parts else None
    rows = stream(variation.seed, "variation").permutation(base.n_samples)[: sum(split)]
    parts = np.repeat(np.arange(len(PARTS)), split)
    return rows[np.lexsort((rows, parts))], parts  # in the base's order, to read few chunks


def _blocks(
    base: Dataset, variation: Variation, progress: ProgressCallback
) -> Iterator[SampleBlock]:
    rows, parts = _rows_and_parts(base, variation)
    labels, step = base.labels(), block_rows(base.sample_shape)
    pieces = [slice(start, start + step) for start in range(0, len(rows), step)]

    def extremes(piece: slice) -> tuple[float, float]:
        images = base.read(rows[piece])
        return images.min(), images.max()

    ranges = np.array(list(threaded_map(extremes, pieces)))
    low, high = float(ranges.min()), float(ranges.max())

    def varied(piece: slice) -> Array:
        return variation.apply(base.read(rows[piece]), rows[piece], low, high)

    for piece, x in zip(pieces, threaded_map(varied, pieces), strict=True):
        y = base.classes[labels[rows[piece]]]
        yield SampleBlock(x, y, redact_url(base.location), None if parts is None else parts[piece])
        progress("Varying", piece.start + len(x), len(rows))
