"""Principal directions from the smaller of the two Gram matrices."""

import numpy as np

from dasksub.arrays import FloatArray

_SLAB = 2**22  # values centred at a time, so that no float64 copy of the data is made


def principal_directions(samples: FloatArray, rank: int) -> tuple[FloatArray, FloatArray]:
    """The mean of ``samples`` (rows), and their ``rank`` leading directions as rows.

    A direction does not depend on ``rank``. Those beyond the data's own rank are zero.
    """
    n_samples, n_features = samples.shape
    mean = samples.mean(axis=0, dtype=np.float64)
    step = max(1, _SLAB // min(samples.shape))
    wide = n_features > n_samples
    slabs = [np.s_[start : start + step] for start in range(0, max(samples.shape), step)]

    # The Gram matrix squares the condition number, so it is formed in float64.
    gram = np.zeros((min(samples.shape),) * 2)
    for slab in slabs:
        centred = (samples[:, slab] - mean[slab]).T if wide else samples[slab] - mean
        gram += centred.T @ centred
    values, vectors = np.linalg.eigh(gram)
    values, directions = values[::-1][:rank], vectors.T[::-1][:rank]
    real = values > values[0] * 1e-14
    largest = directions[np.arange(len(values)), np.abs(directions).argmax(axis=1)]
    directions = directions * (np.sign(largest) * real)[:, None]

    if wide:
        weights = (directions / np.sqrt(np.where(real, values, 1))[:, None]).astype(samples.dtype)
        centre = mean.astype(samples.dtype)
        directions = np.hstack([weights @ (samples[:, slab] - centre[slab]) for slab in slabs])
    return mean.astype(samples.dtype), directions.astype(samples.dtype, copy=False)
