"""Re-creations of MNIST-C and of the variations of Larochelle et al., from any image dataset.

They follow the published recipes. They are not the published files, and are marked accordingly.
"""

import math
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
from dasksub.data.distortions import DISTORTIONS, distort
from dasksub.data.importing.job import ProgressCallback, no_progress
from dasksub.data.layout import PARTS, TEST, TEST_SET
from dasksub.data.threads import threaded_map
from dasksub.errors import InputError, suggest
from dasksub.phrases import shape_text
from dasksub.seeds import row_streams, stream

PUBLISHED_SPLIT = (10_000, 2_000, 50_000)
_ONE_TEST_ROW_IN = 7  # as in MNIST
_RECIPE_CREDIT = "A re-creation of the recipe of {}, not their published data."
_AUTHORS = "Larochelle, Erhan, Courville, Bergstra and Bengio (ICML 2007)"
_C_AUTHORS = "Mu and Gilmer (MNIST-C, 2019)"


@dataclass(frozen=True)
class Variation:
    """A variation's recipe.

    With one seed, all kinds share their rows, their angles and their backgrounds.
    """

    kind: str
    seed: int = 0
    backgrounds: Path | None = None
    split: tuple[int, int, int] | None = None
    stretch: bool = False

    @property
    def on_photos(self) -> bool:
        return self.kind.startswith("bg-img")

    def apply(
        self, images: Array, rows: IntArray, test_set: str | None, low: float, high: float
    ) -> Array:
        """Vary the base's images at ``rows``, whose values lie between ``low`` and ``high``."""
        if self.kind in ("basic", "c") and not test_set:
            return images
        varied = images.astype(np.promote_types(images.dtype, np.float32))
        if test_set:
            varied = distort(test_set, varied, row_streams(rows, self.seed, test_set), 1, low, high)
        if self.kind.endswith("rot"):
            degrees = [rng.uniform(0, 360) for rng in row_streams(rows, self.seed, "rotation")]
            varied = imaging.rotate(varied, degrees, low)
        if self.kind.startswith("bg"):
            backgrounds = self._backgrounds(rows, images.shape[1:])
            varied = imaging.add_background(varied, backgrounds, 1, low, high)
        return (varied if images.dtype.kind == "f" else np.rint(varied)).astype(images.dtype)

    def _backgrounds(self, rows: IntArray, shape: tuple[int, ...]) -> FloatArray:
        streams = row_streams(rows, self.seed, "background")
        if self.stretch:
            patches = [
                imaging.photo_patch(rng, shape, self.backgrounds, most_glare=1) for rng in streams
            ]
            return imaging.stretch(np.stack(patches))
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
    recipe = _RECIPE_CREDIT.format(_C_AUTHORS if variation.kind == "c" else _AUTHORS)
    description = Description(
        credit=" ".join(filter(None, [recipe, base.credit, photos])),
        recreation=True,
        notes=[f'Re-creation of "{variation.kind}" from {name}, with seed {variation.seed}.'],
    )
    if variation.stretch:
        description.notes.append("Each patch of a photograph spans the whole range.")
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
    base.require_labels()
    if variation.kind == "c" and base.test_sets:
        raise InputError(f"{shown} has named test sets already. Give a base with one test part.")
    if base.n_missing:
        raise InputError(f"{shown} has missing pixels. Fill them in before making a variation.")
    if (variation.backgrounds or variation.stretch) and not variation.on_photos:
        flag = "--stretch" if variation.stretch else "--backgrounds"
        raise InputError(f"{variation.kind} uses no photographs. Leave out {flag}.")
    if (split := variation.split) and (sum(split) > base.n_samples or not (split[0] and split[2])):
        raise InputError(
            f"--split needs training and test samples, and {shown} has {base.n_samples:,} in all. "
            "Give sizes that fit."
        )


def _split(base: Dataset, variation: Variation) -> tuple[int, int, int] | None:
    """The sizes of the parts to draw, or None if the base keeps its own."""
    if variation.split:
        return variation.split
    if variation.kind != "c":
        return PUBLISHED_SPLIT if base.n_samples >= sum(PUBLISHED_SPLIT) else None
    n_test = math.ceil(base.n_samples / _ONE_TEST_ROW_IN)
    return None if base.counts[TEST].any() else (base.n_samples - n_test, 0, n_test)


def _rows_and_parts(base: Dataset, variation: Variation) -> tuple[IntArray, IntArray | None]:
    split = _split(base, variation)
    if split is None:
        return np.arange(base.n_samples), base.parts() if base.has_parts else None
    rows = stream(variation.seed, "variation").permutation(base.n_samples)[: sum(split)]
    parts = np.repeat(np.arange(len(PARTS)), split)
    return rows[np.lexsort((rows, parts))], parts  # in the base's order, to read few chunks


def _blocks(
    base: Dataset, variation: Variation, progress: ProgressCallback
) -> Iterator[SampleBlock]:
    rows, parts = _rows_and_parts(base, variation)
    labels, columns = base.classes[base.labels()], base.metadata_arrays()
    if _split(base, variation):
        columns.pop(TEST_SET, None)  # its rows have changed parts
    everything = np.arange(len(rows))
    sets: dict[str | None, IntArray] = {None: everything}
    if variation.kind == "c":
        sets = {None: everything[parts != TEST]} | dict.fromkeys(
            DISTORTIONS, everything[parts == TEST]
        )
    step = block_rows(base.sample_shape)
    pieces = [
        (name, own[i : i + step]) for name, own in sets.items() for i in range(0, len(own), step)
    ]

    def extremes(start: int) -> tuple[float, float]:
        images = base.read(rows[start : start + step])
        return images.min(), images.max()

    ranges = np.array(list(threaded_map(extremes, range(0, len(rows), step))))
    low, high = float(ranges.min()), float(ranges.max())

    def varied(piece: tuple[str | None, IntArray]) -> SampleBlock:
        test_set, places = piece
        own = rows[places]
        metadata = {name: column[own] for name, column in columns.items()}
        if test_set:
            metadata[TEST_SET] = np.full(len(own), test_set, object)
        x = variation.apply(base.read(own), own, test_set, low, high)
        part = None if parts is None else parts[places]
        return SampleBlock(x, labels[own], redact_url(base.location), part, metadata)

    done = 0
    for block in threaded_map(varied, pieces):
        yield block
        done += len(block.x)
        progress("Varying", done, sum(map(len, sets.values())))
