"""Classifiers that code the sample with all training rows while they reweight its pixels."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from dasksub.arrays import FloatArray, IntArray
from dasksub.estimators import defaults
from dasksub.estimators import parameters as allow
from dasksub.estimators.classifier_base import Setting
from dasksub.estimators.dense_representation import DenseRepresentation, ridge_penalty, undecided
from dasksub.estimators.profile import DataProfile
from dasksub.estimators.usual_errors import usual_errors
from dasksub.estimators.verdict import Verdict, concentration
from dasksub.solvers.dense_codes import DenseSolution, class_fits
from dasksub.solvers.reweighting import loop
from dasksub.solvers.reweighting.ridge_steps import RidgeSteps
from dasksub.solvers.reweighting.sparse_steps import SparseSteps
from dasksub.solvers.solution import entries_of

_LOOP_PARAMETERS = allow.EVERY_CLASSIFIER | {
    "floor": allow.NOT_NEGATIVE,
    "tol": allow.TOLERANCE,
    "max_iter": allow.COUNT,
}


class _Reweighted(DenseRepresentation):
    """What `RRC` and `CESR` share."""

    @abstractmethod
    def _problem(
        self, samples: FloatArray, setting: Setting, absent: IntArray | None, floors: FloatArray
    ) -> tuple[loop.Steps, loop.Weighting, FloatArray]:
        """The first three arguments of `loop.reweight`."""

    def _solve(
        self, samples: FloatArray, setting: Setting, absent: IntArray | None
    ) -> tuple[DenseSolution, FloatArray, FloatArray]:
        """The codes, the pixel weights, and each sample's least scale of squared errors."""
        sizes = np.zeros(len(samples))
        if setting["floor"]:
            sizes += usual_errors(self.training_, absent)
            if setting.get("penalty", "l1") == "l1":
                sizes = np.maximum(sizes, _shrinkage(samples, setting["alpha"]))
        floors = (setting["floor"] * sizes) ** 2
        problem = self._problem(samples, setting, absent, floors)
        return *loop.reweight(*problem, tol=setting["tol"], max_iter=setting["max_iter"]), floors

    def _class_squares(self, samples: FloatArray, codes: FloatArray) -> Iterator[FloatArray]:
        """For each class, the squared errors that its part of the codes leaves."""
        fits = class_fits(self.training_.atoms, self.training_.labels, codes)
        return (np.square(samples - fit) for fit in fits)

    def _concentration(self, codes: FloatArray) -> FloatArray:
        entries = entries_of(csr_array(codes))
        return concentration(entries, self.training_.labels, len(self.classes_))

    def _fit_one(self, sample: FloatArray, setting: Setting, label: int) -> tuple[FloatArray, ...]:
        solution, weights, _ = self._solve(sample[None].astype(self._precision), setting, None)
        codes = solution.codes.astype(float)
        return codes[0], self.training_.atoms.combine(codes)[0], weights[0].astype(float)


def _shrinkage(samples: FloatArray, alpha: float) -> FloatArray:
    """A few times the largest error that an l1 penalty leaves by shrinking a perfect fit."""
    squares = np.vecdot(samples, samples, dtype=float)
    return 2 * alpha * np.abs(samples).max(axis=1) / np.maximum(squares, alpha / 2 + 1e-300)


class RRC(_Reweighted):
    """Regularised robust coding: ``min sum(w * (x - A z)^2) + alpha R(z)``, as ``w`` follows.

    By Yang, Zhang, Yang and Zhang (2013). A pixel's weight ``w`` falls with its squared error over
    a scale, the ``tau``-quantile of them all. The class with the least weighted residual wins.

    Parameters
    ----------
    penalty : "l2" or "l1"
        ``R``: the squared l2 norm, or the l1 norm.
    loss : "logistic", "correntropy" or "gkrsl"
        What gives the weights.
    alpha : float or "auto"
        The penalty; the paper has 0.001.
    tau : float
        About the share of the pixels to trust. The paper has 0.6, and 0.8 for clean images.
    floor : float
        Errors up to this multiple of the training rows' usual error are trusted, whatever their
        share. The paper has 0, which fails on digits and on tables.
    tol : float
        The relative change of the weights and the code at which a sample is done.
    max_iter : int
        The most rounds for one sample.
    normalize : bool
        Scale training rows and samples to unit length.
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
    >>> x, y = load_digits(return_X_y=True)
    >>> model = dasksub.RRC().fit(x[:1000], y[:1000])
    >>> model.predict(x[1000:1005]).tolist() == y[1000:1005].tolist()
    True
    >>> model.explain(x[1000]).pixel_weights.shape
    (64,)
    """

    _allowed: ClassVar = _LOOP_PARAMETERS | {
        "penalty": allow.Allowed(("l2", "l1")),
        "loss": allow.Allowed(tuple(loop.LOSSES)),
        "alpha": allow.POSITIVE | "auto",
        "tau": allow.TOLERANCE,
    }

    def __init__(
        self,
        *,
        penalty: str = "l2",
        loss: str = "logistic",
        alpha: float | str = "auto",
        tau: float = 0.6,
        floor: float = 1.0,
        tol: float = loop.TOL,
        max_iter: int = loop.MAX_ITER,
        normalize: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.alpha = alpha
        self.tau = tau
        self.floor = floor
        self.tol = tol
        self.max_iter = max_iter
        self.normalize = normalize
        self.n_jobs = n_jobs

    def _automatic(self, setting: Setting, profile: DataProfile) -> Setting:
        if setting["penalty"] == "l1":
            return {"alpha": defaults.reweighted_l1_alpha(profile)}
        return ridge_penalty(defaults.rrc_alpha(profile), profile)

    def _problem(
        self, samples: FloatArray, setting: Setting, absent: IntArray | None, floors: FloatArray
    ) -> tuple[loop.Steps, loop.Weighting, FloatArray]:
        atoms, mean = self.training_.atoms, self.training_.sums.mean[None]
        if absent is not None:
            mean = mean + (mean - atoms[absent]) / max(len(atoms) - 1, 1)
        starts = np.broadcast_to(mean, samples.shape).astype(samples.dtype, order="C")
        steps: loop.Steps
        if setting["penalty"] == "l1":
            steps = SparseSteps(atoms, samples, setting["alpha"], signed=True, absent=absent)
        else:
            ridge, alpha = self._ridge(setting, absent)
            steps = RidgeSteps(ridge, samples, starts, alpha)
        return steps, loop.Weighting(setting["loss"], setting["tau"], floors), samples - starts

    def _judge(self, samples: FloatArray, setting: Setting, absent: IntArray | None) -> Verdict:
        solution, weights, _ = self._solve(samples, setting, absent)
        squares = [np.vecdot(weights, one) for one in self._class_squares(samples, solution.codes)]
        confidence = self._concentration(solution.codes) if setting["penalty"] == "l1" else None
        return undecided(np.sqrt(squares).T, solution, confidence)


class CESR(_Reweighted):
    """Correntropy-based sparse representation: `RRC`'s loop, with codes that are never negative.

    By He, Zheng and Hu (2011). A pixel's weight is ``exp(-e^2 / mean(e^2))``, and the class whose
    own residual has the greatest correntropy wins.

    Parameters
    ----------
    alpha : float or "auto"
        The penalty on the code's sum; the paper has 0.
    floor : float
        The kernel's least width, as a multiple of the training rows' usual error. The paper has 0.
    tol : float
        The relative change of the weights and the code at which a sample is done.
    max_iter : int
        The most rounds for one sample.
    normalize : bool
        Scale training rows and samples to unit length.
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
    >>> x, y = load_digits(return_X_y=True)
    >>> model = dasksub.CESR().fit(x[:1000], y[:1000])
    >>> model.predict(x[1000:1005]).tolist() == y[1000:1005].tolist()
    True
    """

    _allowed: ClassVar = _LOOP_PARAMETERS | {"alpha": allow.NOT_NEGATIVE | "auto"}

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        floor: float = 1.0,
        tol: float = loop.TOL,
        max_iter: int = loop.MAX_ITER,
        normalize: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.floor = floor
        self.tol = tol
        self.max_iter = max_iter
        self.normalize = normalize
        self.n_jobs = n_jobs

    def _automatic(self, setting: Setting, profile: DataProfile) -> Setting:
        return {"alpha": defaults.reweighted_l1_alpha(profile)}

    def _problem(
        self, samples: FloatArray, setting: Setting, absent: IntArray | None, floors: FloatArray
    ) -> tuple[loop.Steps, loop.Weighting, FloatArray]:
        atoms = self.training_.atoms
        steps = SparseSteps(atoms, samples, setting["alpha"], signed=False, absent=absent)
        return steps, loop.Weighting("correntropy", None, floors), np.zeros_like(samples)

    def _judge(self, samples: FloatArray, setting: Setting, absent: IntArray | None) -> Verdict:
        solution, _, floors = self._solve(samples, setting, absent)
        sizes = self.training_.class_sizes
        means = np.array([one.mean(axis=1) for one in self._class_squares(samples, solution.codes)])
        own = -1 if absent is None else self.training_.labels[absent]
        present = sizes[:, None] > (np.arange(len(sizes))[:, None] == own)
        width = (means * present).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
        width = np.maximum(width, floors + np.finfo(samples.dtype).tiny).astype(samples.dtype)
        # The metric that correntropy induces, which is the l2 distance for small errors.
        losses = [
            -np.expm1(one / -width[:, None]).sum(axis=1)
            for one in self._class_squares(samples, solution.codes)
        ]
        return undecided(np.sqrt(width * losses).T, solution, self._concentration(solution.codes))
