"""Cluster seeds after Rodriguez and Laio: dense points that lie far from any denser one."""

import numpy as np
from scipy.spatial.distance import squareform

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.pairwise import distance_strips

_NEIGHBOUR_SHARE = 0.02
_MOST_CUTOFF_POINTS = 2000


def density_peaks(points: FloatArray, count: int) -> IntArray:
    """The ``count`` rows with the largest product of density and distance to a denser row."""
    centred = points - points.mean(axis=0, dtype=np.float64)
    squared_cutoff = _cutoff(centred) ** 2
    density = np.empty(len(points))
    for rows, strip in distance_strips(centred):
        strip /= -squared_cutoff
        density[rows] = np.exp(strip, out=strip).sum(axis=1)

    order = np.argsort(-density, kind="stable")
    position, separation = np.arange(len(points)), np.empty(len(points))
    for rows, strip in distance_strips(centred[order]):
        denser = position < position[rows, None]
        separation[rows] = np.sqrt(strip.min(axis=1, where=denser, initial=np.inf))
    separation[0] = separation[1:].max(initial=0)
    return order[np.argsort(-density[order] * separation, kind="stable")[:count]]


def _cutoff(points: FloatArray) -> float:
    """The distance within which 2% of the pairs of distinct points lie."""
    if len(points) > _MOST_CUTOFF_POINTS:
        points = np.random.default_rng(0).choice(points, _MOST_CUTOFF_POINTS, replace=False)
    squared = squareform(np.vstack([strip for _, strip in distance_strips(points)]), checks=False)
    distinct = squared[squared > 1e-12 * squared.mean()] if squared.size else squared
    return float(np.quantile(np.sqrt(distinct), _NEIGHBOUR_SHARE)) if distinct.size else 1.0
