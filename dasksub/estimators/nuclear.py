"""The classifier that measures an error by the singular values of its image."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from dasksub.arrays import FloatArray, IntArray
from dasksub.errors import InputError
from dasksub.estimators import defaults
from dasksub.estimators import parameters as allow
from dasksub.estimators.classifier_base import Setting
from dasksub.estimators.dense_representation import DenseRepresentation, ridge_penalty, undecided
from dasksub.estimators.profile import DataProfile
from dasksub.estimators.verdict import Verdict
from dasksub.solvers import nuclear_regression
from dasksub.solvers.dense_codes import DenseSolution, class_fits


class NMR(DenseRepresentation):
    """Nuclear norm matrix regression: ``min ||image(x - A z)||_* + alpha / 2 ||z||^2``.

    By Yang, Luo, Qian, Tai, Zhang and Xu (2017). An occlusion or a shadow is an error of low rank,
    which costs little. The class wins whose part of the fit is nearest to the whole fit, in the
    same norm. It needs images, and sets a pixel's channels side by side.

    Parameters
    ----------
    alpha : float or "auto"
        The ridge penalty; the paper has 1.
    tol : float
        The relative duality gap at which a sample is done.
    max_iter : int
        The most iterations for one sample.
    normalize : bool
        Scale training images and samples to unit length.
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
    >>> model = dasksub.NMR().fit(digits.images[:1000], digits.target[:1000])
    >>> model.predict(digits.images[1000:1005]).tolist() == digits.target[1000:1005].tolist()
    True
    """

    _allowed: ClassVar = allow.EVERY_CLASSIFIER | {
        "alpha": allow.POSITIVE | "auto",
        "tol": allow.TOLERANCE,
        "max_iter": allow.COUNT,
    }

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        tol: float = nuclear_regression.TOL,
        max_iter: int = nuclear_regression.MAX_ITER,
        normalize: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.tol = tol
        self.max_iter = max_iter
        self.normalize = normalize
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the training images, which are scaled to unit length if ``normalize``.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width) or (n_samples, height, width, channels)
            Later samples may be flat rows.
        y : array-like of shape (n_samples,)
            The labels.

        Returns
        -------
        self

        Examples
        --------
        >>> import dasksub
        >>> images = [[[1, 0], [1, 0]], [[0, 1], [0, 1]]]
        >>> dasksub.NMR().fit(images, ["left", "right"]).predict([[3, 1, 3, 0]]).tolist()
        ['left']
        """
        images = X if hasattr(X, "ndim") else np.asarray(X)
        if images.ndim < 3:
            raise InputError(
                "NMR needs images, but these samples are flat rows. Give X the shape "
                "(n_samples, height, width), or use RRC or MixtureNSC."
            )
        return super().fit(images, y)

    def _automatic(self, setting: Setting, profile: DataProfile) -> Setting:
        return ridge_penalty(defaults.nmr_alpha(profile), profile)

    def _solve(
        self, samples: FloatArray, setting: Setting, absent: IntArray | None
    ) -> DenseSolution:
        (ridge, alpha), height = self._ridge(setting, absent), self.sample_shape_[0]
        return nuclear_regression.solve_nuclear_regression(
            ridge, samples, height, alpha, tol=setting["tol"], max_iter=setting["max_iter"]
        )

    def _judge(self, samples: FloatArray, setting: Setting, absent: IntArray | None) -> Verdict:
        training, solution = self.training_, self._solve(samples, setting, absent)
        whole = training.atoms.combine(solution.codes)
        norms = [
            nuclear_regression.nuclear_norms(whole - part, self.sample_shape_[0])
            for part in class_fits(training.atoms, training.labels, solution.codes)
        ]
        return undecided(np.transpose(norms), solution)

    def _fit_one(self, sample: FloatArray, setting: Setting, label: int) -> tuple[FloatArray, ...]:
        codes = self._solve(sample[None].astype(self._precision), setting, None).codes.astype(float)
        return codes[0], self.training_.atoms.combine(codes)[0]
