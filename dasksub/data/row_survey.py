"""One pass over a dataset's rows, to find those that are equal and parts on different scales."""

import math
from dataclasses import dataclass

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.data.dataset import Dataset
from dasksub.data.layout import TEST, TRAIN
from dasksub.seeds import lots, stream

_SAMPLED_VALUES = 2**21  # held at once, to judge how often rows agree by chance
_RANGE_ROWS = 10_000  # of each part
_FEWEST_RANGE_ROWS = 5
_FAR_SHIFT = 0.4  # of the wider range; -1 to 1 lies 0.5 from 0 to 1
_FAR_FACTOR = 3


@dataclass(frozen=True)
class RowSurvey:
    hashes: IntArray  # of each row's values
    chance: float  # the share of rows that would equal another if the columns were independent
    far_ranges: list[float] | None  # the train part's low and high, then the test part's


def survey_rows(dataset: Dataset) -> RowSurvey:
    """Read every chunk once. Memory grows by a few numbers a row, whatever its length."""
    labels, parts, count = dataset.labels(), dataset.parts(), dataset.n_samples
    width = math.prod(dataset.sample_shape)
    sampled = _some(np.arange(count), max(1, _SAMPLED_VALUES // width))
    ranged = [_some(np.flatnonzero(parts == part), _RANGE_ROWS) for part in (TRAIN, TEST)]
    hashes, sample, start = np.empty(count, np.uint64), [], 0
    extremes: list[list[Array]] = [[], []]
    hasher = _RowHasher(width * dataset.dtype.itemsize)
    for block in dataset.blocks():
        x = block.reshape(len(block), width)
        hashes[start : start + len(x)] = hasher(x)
        sample.append(_rows_in(x, start, sampled))
        for found, rows in zip(extremes, ranged, strict=True):
            own = _rows_in(x, start, rows)
            found.append(np.column_stack([np.fmin.reduce(own, 1), np.fmax.reduce(own, 1)]))
        start += len(x)
    chance = 0.0
    if is_repeated(hashes).any():
        share = is_repeated(hasher(_shuffled(np.concatenate(sample), labels[sampled]))).mean()
        chance = float(1 - (1 - share) ** (count / len(sampled)))
    train, test = (np.concatenate(found).astype(float) for found in extremes)
    return RowSurvey(hashes, chance, _far_ranges(train, test))


def is_repeated(values: Array) -> Array:
    """Whether each value occurs more than once."""
    ordered = np.sort(values)
    return np.isin(values, ordered[1:][ordered[1:] == ordered[:-1]])


class _RowHasher:
    """Multilinear hashing: the sum of a row's 32-bit words times random weights, modulo 2**64."""

    def __init__(self, row_bytes: int) -> None:
        self._weights = lots(math.ceil(row_bytes / 4), "row hash")

    def __call__(self, x: Array) -> IntArray:
        raw = np.ascontiguousarray(x + 0).view(np.uint8)  # adding 0 turns -0.0 into 0.0
        words = np.pad(raw, [(0, 0), (0, -raw.shape[1] % 4)]).view(np.uint32)
        # Round floats differ only in their high bits, which would leave few bits of hash.
        return np.einsum("ij,j->i", words ^ (words >> 16), self._weights)


def _some(rows: IntArray, most: int) -> IntArray:
    if len(rows) <= most:
        return rows
    return np.sort(stream("row survey").choice(rows, most, replace=False))


def _rows_in(block: Array, start: int, rows: IntArray) -> Array:
    """Those of the ascending ``rows`` that lie in the block that begins at row ``start``."""
    first, last = np.searchsorted(rows, [start, start + len(block)])
    return block[rows[first:last] - start]


def _shuffled(x: Array, labels: IntArray) -> Array:
    """Each column shuffled within each class, which parts copies and keeps coincidences."""
    random, order = stream("row survey"), np.argsort(labels, kind="stable")
    classes = np.split(x[order], np.flatnonzero(np.diff(labels[order])) + 1)
    return np.concatenate([random.permuted(rows, axis=0) for rows in classes])


def _far_ranges(train: FloatArray, test: FloatArray) -> list[float] | None:
    """Both ranges, if either part's typical row is far outside the other's usual rows.

    Each argument has the low and high of a part's rows. Quantiles keep outliers from deciding.
    """
    sides = [side[~np.isnan(side[:, 0])] for side in (train, test)]
    if min(map(len, sides)) < _FEWEST_RANGE_ROWS:
        return None
    spans = [np.quantile(side, [0.01, 0.5, 0.99], axis=0) for side in sides]
    sizes = [np.quantile(np.abs(side).max(axis=1), [0.5, 0.99]) for side in sides]
    widest = max(span[2, 1] - span[0, 0] for span in spans)
    for one, other in ((0, 1), (1, 0)):
        typical, (least, _, most) = spans[one][1], spans[other]
        is_shifted = np.maximum(least - typical, typical - most).max() > _FAR_SHIFT * widest
        if is_shifted or sizes[one][0] > _FAR_FACTOR * sizes[other][1]:
            return [float(end) for side in sides for end in (side.min(), side.max())]
    return None
