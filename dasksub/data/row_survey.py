"""One pass over a dataset's rows, to find those that are equal and parts on different scales."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.data.dataset import Dataset
from dasksub.data.layout import TEST, TEST_SET, TRAIN
from dasksub.seeds import random_keys, stream

_SAMPLED_VALUES = 2**21  # held at once, to judge how often rows agree by chance
# Published tables often have a stray pair of equal rows, and coarse ones, like iris, a few percent.
_WIDE_ROW, _STRAY_ROWS = 64, 2
_COARSE_BITS, _COARSE_SHARE = 64, 0.05
_RANGE_ROWS = 10_000  # of each part
_FEWEST_RANGE_ROWS = 5
_FAR_SHIFT = 0.4  # of the wider range; -1 to 1 lies 0.5 from 0 to 1
_FAR_FACTOR = 3
_FAINT_FACTOR = 10  # for a test set, which may be dimmed on purpose; 0 to 16 beside 0 to 255 is 16


class Coincidences(NamedTuple):
    """How many rows may equal another though nobody copied them: a share, or else a few rows."""

    share: float = 0.0
    rows: int = 0

    def explain(self, copies: int, n_rows: int) -> bool:
        return copies <= max(self.share * n_rows, self.rows)


@dataclass(frozen=True)
class RowSurvey:
    """What one pass over the rows found."""

    hashes: IntArray  # of each row's values
    coincidences: Coincidences
    far_ranges: list[float] | None  # the train part's low and high, then the test part's
    far_test_sets: dict[str, list[float]]  # the same for each named test set, in its place


def survey_rows(dataset: Dataset) -> RowSurvey:
    """Survey the rows, reading every chunk once. Memory grows by a few numbers a row."""
    labels, parts, count = dataset.labels(), dataset.parts(), dataset.n_samples
    width = math.prod(dataset.sample_shape)
    sampled = _subsample(np.arange(count), max(1, _SAMPLED_VALUES // width))
    names = dataset.metadata_arrays([TEST_SET])[TEST_SET] if dataset.test_sets else None
    tested: list[IntArray] = [np.flatnonzero(names == name) for name in dataset.test_sets]
    sides = [np.flatnonzero(parts == TRAIN), *(tested or [np.flatnonzero(parts == TEST)])]
    sides = [_subsample(rows, _RANGE_ROWS) for rows in sides]
    ranged = np.sort(np.concatenate(sides))
    hashes, sample, start = np.empty(count, np.uint64), [], 0
    extremes = []
    hasher = _RowHasher(width * dataset.dtype.itemsize)
    for block in dataset.blocks():
        x = block.reshape(len(block), width)
        hashes[start : start + len(x)] = hasher(x)
        sample.append(_rows_in(x, start, sampled))
        extremes.append(_extremes(_rows_in(x, start, ranged)))
        start += len(x)
    coincidences = Coincidences()
    if is_repeated(hashes).any():
        coincidences = _coincidences(np.concatenate(sample), labels[sampled], count, hasher)
    ends = np.concatenate(extremes)
    train, *tests = (ends[np.searchsorted(ranged, rows)] for rows in sides)
    if not tested:
        return RowSurvey(hashes, coincidences, _far_ranges(train, tests[0]), {})
    found = zip(dataset.test_sets, (_far_ranges(train, t, is_set=True) for t in tests), strict=True)
    return RowSurvey(hashes, coincidences, None, {name: far for name, far in found if far})


def far_ranges_between(known: Array, new: Array) -> list[float] | None:
    """As `RowSurvey.far_test_sets`, for some training samples and some new ones."""
    return _far_ranges(*(_extremes(x.reshape(len(x), -1)) for x in (known, new)), is_set=True)


def _extremes(x: Array) -> FloatArray:
    return np.column_stack([np.fmin.reduce(x, 1), np.fmax.reduce(x, 1)]).astype(float)


def is_repeated(values: Array) -> Array:
    """Whether each value occurs more than once."""
    ordered = np.sort(values)
    return np.isin(values, ordered[1:][ordered[1:] == ordered[:-1]])


class _RowHasher:
    """Multilinear hashing: the sum of a row's 32-bit words times random weights, modulo 2**64."""

    def __init__(self, row_bytes: int) -> None:
        self._weights = random_keys(math.ceil(row_bytes / 4), "row hash")

    def __call__(self, x: Array) -> IntArray:
        raw = np.ascontiguousarray(x + 0).view(np.uint8)  # adding 0 turns -0.0 into 0.0
        words = np.pad(raw, [(0, 0), (0, -raw.shape[1] % 4)]).view(np.uint32)
        # Round floats differ only in their high bits, which would leave few bits of hash.
        return np.einsum("ij,j->i", words ^ (words >> 16), self._weights)


def _subsample(rows: IntArray, most: int) -> IntArray:
    if len(rows) <= most:
        return rows
    return np.sort(stream("row survey").choice(rows, most, replace=False))


def _rows_in(block: Array, start: int, rows: IntArray) -> Array:
    """Those of the ascending ``rows`` that lie in the block that begins at row ``start``."""
    first, last = np.searchsorted(rows, [start, start + len(block)])
    return block[rows[first:last] - start]


def _coincidences(x: Array, labels: IntArray, n_rows: int, hasher: _RowHasher) -> Coincidences:
    """How many of ``n_rows`` may be equal by chance, judged from the detail in a sample ``x``."""
    in_sample = is_repeated(hasher(_shuffled(x, labels))).mean()
    share = 2 * float(1 - (1 - in_sample) ** (n_rows / len(x)))  # twice, as columns are related
    ordered = np.sort(np.nan_to_num(x), axis=0)
    n_values = 1 + (ordered[1:] != ordered[:-1]).sum(axis=0)
    is_precise = n_values.max() >= len(np.unique(hasher(x)))  # one value names its row
    if is_precise or x.shape[1] >= _WIDE_ROW:
        return Coincidences(share)
    is_coarse = np.log2(n_values).sum() < _COARSE_BITS
    return Coincidences(share + _COARSE_SHARE if is_coarse else share, _STRAY_ROWS)


def _shuffled(x: Array, labels: IntArray) -> Array:
    """Each column shuffled within each class, which parts copies and keeps coincidences."""
    random, order = stream("row survey"), np.argsort(labels, kind="stable")
    classes = np.split(x[order], np.flatnonzero(np.diff(labels[order])) + 1)
    return np.concatenate([random.permuted(rows, axis=0) for rows in classes])


def _far_ranges(train: FloatArray, test: FloatArray, *, is_set: bool = False) -> list[float] | None:
    """Both ranges, if either part's typical row is far outside the other's usual rows.

    Each argument has the low and high of a part's rows. Quantiles keep outliers from deciding.
    A named test set may be narrower, as fog or brightness leave it, unless it is very faint.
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
        factor = _FAINT_FACTOR if is_set and one == 0 else _FAR_FACTOR
        if (is_shifted and not (is_set and _is_inside(*spans))) or sizes[one][0] > factor * sizes[
            other
        ][1]:
            return [float(end) for side in sides for end in (side.min(), side.max())]
    return None


def _is_inside(train: FloatArray, test: FloatArray) -> bool:
    """Whether the test's typical row is within the training range; 0 to 1 in -1 to 1 is not.

    Each argument has the lower, middle and upper quantiles of its rows' lows and highs.
    """
    (low, high), least, most = test[1], train[0, 0], train[2, 1]
    return bool(least <= low and high <= most and not train[1, 0] < 0 <= low)
