"""How large an error RRC and CESR trust, whatever its rank among the sample's errors.

Their papers distrust a fixed share of every sample. That suits faces, but drops a digit's strokes
and a table's most telling columns.
"""

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.estimators.training import TrainingSet
from dasksub.solvers.class_noise import class_rows, error_moments, error_sizes
from dasksub.solvers.l2.subspace import span

MOST_COLUMNS = 128  # of a table; more features are taken for pixels
_DWARFING = 20  # the largest variance of a feature over the mean one, which pixels do not reach
_DEVIATIONS = 4.5  # within which nearly all clean values lie
_FACE_SKEW = 6  # the mean squared error over the median one
_ENOUGH_PIXELS = 1024


def usual_errors(training: TrainingSet, absent: IntArray | None) -> FloatArray:
    """One size for the training rows, or one for the rows without each of ``absent``."""
    count, sums = len(training.atoms), training.sums
    scatter = sums.scatter[None]
    if absent is not None:
        count -= 1
        scatter = scatter - (count + 1) / max(count, 1) * (training.atoms[absent] - sums.mean) ** 2
    largest = scatter.max(axis=1).clip(0)
    sizes = _DEVIATIONS * np.sqrt(largest / max(count, 1))
    if scatter.shape[1] > MOST_COLUMNS:
        for place in np.flatnonzero(largest <= _DWARFING * scatter.mean(axis=1)):
            moments = _moments(training, None if absent is None else absent[place])
            sizes[place] = _pixel_error(moments, scatter.shape[1])
    return sizes


def _moments(training: TrainingSet, absent: int | None) -> FloatArray:
    def of_class(label: int, without: int = -1) -> FloatArray:
        members = np.flatnonzero(training.labels == label)
        rows = class_rows(training.atoms, members[members != without])
        return error_moments(rows, span(rows))

    labels = range(len(training.class_sizes))
    parts = list(training.latest("noise", 0, lambda: list(map(of_class, labels))))
    if absent is not None:
        parts[training.labels[absent]] = of_class(training.labels[absent], absent)
    return np.vstack(parts)


def _pixel_error(moments: FloatArray, n_pixels: int) -> float:
    """One deviation of the noise, and more where a sample cannot spare its largest errors.

    That is where the pixels are few, and where most errors are zero.
    """
    deviation, size = error_sizes(moments)
    if not deviation:
        return 0.0
    mean, _, median = np.median(moments, axis=0)
    need = max(mean / max(median, 1e-12 * mean) / _FACE_SKEW, _ENOUGH_PIXELS / n_pixels, 1)
    return float(min(deviation * need**0.5, _DEVIATIONS * size))
