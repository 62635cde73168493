"""The likelihood of each class for one sample, with most of the work spent on the likeliest.

The Gaussian of all classes finds the outliers first, while sigma falls. Each class starts from
those weights, and the hopeless ones are dropped in two steps.
"""

from dataclasses import dataclass

import numpy as np

from dasksub.arrays import FloatArray
from dasksub.solvers.atoms import read_only
from dasksub.solvers.mixture.em import refine
from dasksub.solvers.mixture.model import Gaussian, Mixture

TOL, MAX_ITER = 0.005, 200
_FIRST_SIGMA, _CLASS_SIGMA = 0.25, 0.1
_COMMON_ROUNDS, _CLASS_ROUNDS = 12, 8  # in which sigma falls
_COARSE_ROUNDS, _COARSE_RANK, _LEAST_KEPT = 3, 9, 12  # then a third of the classes go on
_FINE_ROUNDS, _FINALISTS = 5, 3
_BINS, _HISTOGRAM_SHARE, _MOST_DENSITY = 16, 0.7, 4.0


@dataclass(frozen=True)
class MixtureFit:
    """One sample's outcome. The pixel weights and values are those of the likeliest class."""

    scores: FloatArray  # log-likelihood plus log prior, in the order of `Mixture.classes`
    weights: FloatArray
    values: FloatArray  # the fit, scaled to the range
    change: float  # the largest last change of a finalist's weights
    rounds: int


class MixtureSearch:
    """One setting of the search. ``shape`` is that of a sample."""

    def __init__(
        self,
        model: Mixture,
        shape: tuple[int, ...],
        *,
        rank: int,
        noise: float,
        window: int,
        tol: float,
        max_iter: int,
    ) -> None:
        self.model, self.tol = model, tol
        self.window = _window(() if model.is_table else shape, window)
        last = noise * model.sigma
        first = max(_CLASS_SIGMA, last)
        self.opening = np.geomspace(max(_FIRST_SIGMA, first), first, _COMMON_ROUNDS)
        falling = np.maximum(np.geomspace(first, last, _CLASS_ROUNDS), last)[:-1]
        self.sigmas = np.concatenate([falling, np.full(min(max_iter, 10**5), last)])[:max_iter]
        self.has_fallen = self.sigmas[-1] == last

        classes = model.classes.values()
        self.common = _arrays(model.common, rank)
        self.fine = [_arrays(one.gaussian, rank) for one in classes]
        self.coarse = [_arrays(one.gaussian, min(rank, _COARSE_RANK)) for one in classes]
        sizes = np.array([one.size for one in classes])
        self.priors = np.log(sizes / sizes.sum())

    def fit(self, sample: FloatArray) -> MixtureFit:
        """``sample`` is in the data's own units."""
        values = self.model.scale(sample).clip(-1, 2).astype(np.float32)
        data, count = (values, self._outlier_densities(values)), len(self.fine)
        weights, errors = np.full((2, count, len(values)), 0.5, np.float32)
        refine(*data, *self.common, self.window, self.opening, 0.0, weights[0], errors[0])
        weights[1:] = weights[0]

        outcomes = np.zeros((count, 3))  # score, change, rounds
        alive, done, dropped = np.arange(count), 0, []
        for gaussians, until, kept in (
            (self.coarse, _COARSE_ROUNDS, max(_LEAST_KEPT, count // 3)),
            (self.fine, _FINE_ROUNDS, _FINALISTS),
            (self.fine, len(self.sigmas), _FINALISTS),
        ):
            sigmas, done = self.sigmas[done:until], until
            if not len(sigmas):
                break
            tol = self.tol if until > _FINE_ROUNDS else -1.0
            for c in alive.tolist():
                score, change, rounds = refine(
                    *data, *gaussians[c], self.window, sigmas, tol, weights[c], errors[c]
                )
                outcomes[c] = score + self.priors[c], change, outcomes[c, 2] + rounds
            ranked = alive[np.argsort(-outcomes[alive, 0], kind="stable")]
            alive, losers = ranked[:kept], ranked[kept:]
            dropped.append((alive, losers, outcomes[alive[-1], 0] - outcomes[losers, 0]))

        scores = outcomes[:, 0]
        for survivors, losers, lags in reversed(dropped):  # as far behind as when they stopped
            scores[losers] = scores[survivors].min() - lags
        change, rounds = outcomes[alive, 1:].max(axis=0)
        change = change if self.has_fallen else 1.0
        best = alive[0]
        return MixtureFit(scores, weights[best], values - errors[best], change, int(rounds))

    def _outlier_densities(self, values: FloatArray) -> FloatArray:
        """Mostly the sample's own histogram, so that no class gains by fitting a flat occluder."""
        if self.model.is_table:
            return np.full(len(values), self.model.outlier_density, np.float32)
        bins = (values * _BINS).clip(0, _BINS - 1).astype(np.intp)
        histogram = np.minimum(np.bincount(bins) * _BINS / len(values), _MOST_DENSITY)
        densities = 1 + _HISTOGRAM_SHARE * (histogram - 1)
        return (self.model.outlier_density * densities).astype(np.float32)[bins]


def _window(shape: tuple[int, ...], side: int) -> tuple[int, int, int]:
    """`refine`'s window. A pixel's channels lie side by side, and flat rows have no neighbours."""
    if len(shape) < 2:
        return 1, 0, 0
    down, across = (min(side // 2, length - 1) for length in shape[:2])
    return shape[0], down, across * int(np.prod(shape[2:]))


def _arrays(gaussian: Gaussian, rank: int) -> tuple[FloatArray, FloatArray]:
    return read_only(gaussian.mean), read_only(gaussian.factors[:rank])
