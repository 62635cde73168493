"""The nearest subspace classifier in which any pixel may be an outlier."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.estimators import parameters as allow
from dasksub.estimators.classifier_base import Setting, SubspaceClassifier
from dasksub.estimators.profile import DataProfile
from dasksub.estimators.usual_errors import MOST_COLUMNS
from dasksub.estimators.verdict import Verdict
from dasksub.solvers.mixture import search
from dasksub.solvers.mixture.model import Mixture, fit_mixture

_RANK = 40
_SEARCH_PARAMETERS = {
    "rank": allow.COUNT,
    "noise": allow.POSITIVE,
    "window": allow.Allowed(
        (), "an odd number from 1 up", lambda v: allow.COUNT.test(v) and v % 2 == 1
    ),
    "tol": allow.TOLERANCE,
    "max_iter": allow.COUNT,
}


class MixtureNSC(SubspaceClassifier):
    """Nearest subspace classifier that infers which pixels are corrupted, and how many.

    Each class is a Gaussian on its leading directions, and each pixel comes from that or is an
    outlier. In an image, outliers may keep together. The likeliest class wins. Its "residual" is
    ``exp(-log-likelihood / n_features)``, for values scaled to the training rows' range.

    Parameters
    ----------
    rank : int
        The most directions of a class.
    noise : float
        The deviation of a clean pixel, as a multiple of the one that the training rows suggest.
    window : int
        The side of the square in which a pixel's neighbours count; 1 for none. Flat rows have none,
        and nor do samples of up to 128 values, which are taken for a table's rows.
    tol : float
        The relative change of the pixel weights at which a class is done.
    max_iter : int
        The most rounds for one class.
    normalize : bool
        Scale training rows and samples to unit length. That makes clean pixels depend on corrupted
        ones, so it is only for samples whose overall scale is arbitrary.
    n_jobs : int or None
        Threads that share the samples; -1 for all cores.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of values in a sample.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> import dasksub
    >>> digits = load_digits()
    >>> model = dasksub.MixtureNSC().fit(digits.images[:1000], digits.target[:1000])
    >>> spoilt = digits.images[1000].copy()
    >>> spoilt[0, 1] = 16
    >>> why = model.explain(spoilt)
    >>> why.prediction == int(digits.target[1000]), float(why.pixel_weights[1].round(2))
    (True, 0.0)
    """

    _allowed: ClassVar = allow.EVERY_CLASSIFIER | _SEARCH_PARAMETERS

    def __init__(
        self,
        *,
        rank: int = _RANK,
        noise: float = 1.0,
        window: int = 7,
        tol: float = search.TOL,
        max_iter: int = search.MAX_ITER,
        normalize: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.rank = rank
        self.noise = noise
        self.window = window
        self.tol = tol
        self.max_iter = max_iter
        self.normalize = normalize
        self.n_jobs = n_jobs

    def _automatic(self, setting: Setting, profile: DataProfile) -> Setting:
        return {}

    def _model(self, settings: list[Setting], absent: int | None = None) -> Mixture:
        """A model that serves all the settings, since a lower rank takes the first directions."""
        training, rank = self.training_, max(_RANK, *(int(one["rank"]) for one in settings))
        table = self.n_features_in_ <= MOST_COLUMNS

        def fit(without: tuple[int, Mixture] | None = None) -> Mixture:
            atoms, labels = training.atoms, training.labels
            return fit_mixture(atoms, labels, rank, is_table=table, without=without)

        whole = training.latest("mixture", rank, fit)
        return whole if absent is None or len(training.atoms) == 1 else fit((absent, whole))

    def _search(self, model: Mixture, setting: Setting) -> search.MixtureSearch:
        options = {name: setting[name] for name in _SEARCH_PARAMETERS}
        return search.MixtureSearch(model, self.sample_shape_, **options)

    def _models(
        self, settings: list[Setting], count: int, leave_out: IntArray | None
    ) -> Iterator[tuple[Mixture, range]]:
        """Each model that is needed, and its samples."""
        if leave_out is None:
            yield self._model(settings), range(count)
            return
        for row, absent in enumerate(leave_out.tolist()):
            yield self._model(settings, absent), range(row, row + 1)

    def _measure(
        self, samples: FloatArray, settings: list[Setting], leave_out: IntArray | None
    ) -> list[Verdict]:
        shape = len(samples), len(self.classes_)
        verdicts = [Verdict.undecided(np.full(shape, np.inf)) for _ in settings]
        for model, rows in self._models(settings, len(samples), leave_out):
            labels = np.array(list(model.classes))
            for verdict, setting in zip(verdicts, settings, strict=True):
                searcher = self._search(model, setting)
                for row in rows:
                    fit = searcher.fit(samples[row])
                    verdict.residuals[row, labels] = np.exp(-fit.scores / self.n_features_in_)
                    verdict.gap[row], verdict.iterations[row] = fit.change, fit.rounds
        return [
            replace(verdict, converged=verdict.gap <= setting["tol"])
            for verdict, setting in zip(verdicts, settings, strict=True)
        ]

    def _fit_one(self, sample: FloatArray, setting: Setting, label: int) -> tuple[FloatArray, ...]:
        model = self._model([setting])
        fit = self._search(model, setting).fit(sample)
        return np.empty(0), model.low + model.width * fit.values, fit.weights.astype(float)
