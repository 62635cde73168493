"""GKRSL-2DSVD and its seven baselines, as scikit-learn transformers of stacks of images."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import logsumexp, softmax

from dasksub.arrays import Array, FloatArray
from dasksub.estimators import parameters as allow
from dasksub.estimators.decomposition_base import Decomposition
from dasksub.estimators.ranks import Rank, image_axes
from dasksub.solvers.decompositions.blocks import SampleSource
from dasksub.solvers.decompositions.gkrsl import fit_gkrsl
from dasksub.solvers.decompositions.l1_pca2d import fit_l1_pca2d
from dasksub.solvers.decompositions.moments import at_safe_precision, require_finite
from dasksub.solvers.decompositions.multilinear import DecompositionFit, Subspace
from dasksub.solvers.decompositions.npp2d import Norm, fit_npp2d, nuclear_norm, row_norm
from dasksub.solvers.decompositions.r1_svd2d import CUTOFFS, fit_r1_svd2d
from dasksub.solvers.decompositions.svd2d import fit_svd2d

_FEW_EFFECTIVE_SAMPLES = 0.1
_STOPPING = {"tol": allow.NOT_NEGATIVE, "max_iter": allow.COUNT}


class PCA2D(Decomposition):
    """2DPCA: the right factor ``R`` of least squared error. The cores are ``(X - mean) @ R``.

    Parameters
    ----------
    rank : int, "auto" or "full", default="auto"
        The width of a core. "auto" is half the width of a sample.
    centring : "consistent" or "slides", default="consistent"
        With "slides", `fit_transform` subtracts the mean and `transform` does not.

    Attributes
    ----------
    mean_ : ndarray
        The centre, in the shape of a sample.
    factors_ : tuple of ndarray
        An orthonormal (side, rank) matrix for each axis of a sample.
    rank_ : tuple of int
        The shape of a core.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> import dasksub
    >>> images = load_digits().images[:100]
    >>> model = dasksub.PCA2D(rank=3).fit(images)
    >>> model.transform(images).shape
    (100, 8, 3)
    """

    streams = True
    one_sided = True

    def __init__(self, rank: Rank = "auto", *, centring: str = "consistent") -> None:
        self.rank = rank
        self.centring = centring

    def _solve(self, source: SampleSource, ranks: tuple[int, ...]) -> DecompositionFit:
        return at_safe_precision(partial(fit_svd2d, ranks=ranks, tol=0, max_iter=1), source)


class _Iterative(Decomposition):
    """Sweeps until no step gains ``tol`` of the weighted squared error, or ``max_iter`` times."""

    streams = True
    _allowed: ClassVar = Decomposition._allowed | _STOPPING

    def __init__(
        self,
        rank: Rank = "auto",
        *,
        centring: str = "consistent",
        tol: float = 1e-6,
        max_iter: int = 100,
    ) -> None:
        self.rank = rank
        self.centring = centring
        self.tol = tol
        self.max_iter = max_iter

    def _run(
        self, solver: Any, source: SampleSource, ranks: tuple[int, ...], **options: Any
    ) -> Any:
        solve = partial(solver, ranks=ranks, tol=self.tol, max_iter=self.max_iter, **options)
        return at_safe_precision(solve, source)


class SVD2D(_Iterative):
    """2DSVD: the factors of least squared error. The cores are ``L.T @ (X - mean) @ R``.

    Parameters
    ----------
    rank : int, sequence of int, "auto" or "full", default="auto"
        The size of a core along every reduced axis, or along each. "auto" is half of each
        side. Colour channels stay whole unless they are given a rank of their own.
    centring : "consistent" or "slides", default="consistent"
        With "slides", `fit_transform` subtracts the mean and `transform` does not.
    tol : float, default=1e-6
        It stops when no step gains this share of the weighted squared error.
    max_iter : int, default=100
        The most sweeps over the axes. Reaching it gives a warning.

    Attributes
    ----------
    mean_ : ndarray
        The centre, in the shape of a sample.
    factors_ : tuple of ndarray
        An orthonormal (side, rank) matrix for each axis of a sample.
    rank_ : tuple of int
        The shape of a core.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> import dasksub
    >>> images = load_digits().images[:100]
    >>> model = dasksub.SVD2D(rank=3).fit(images)
    >>> model.transform(images).shape
    (100, 3, 3)
    """

    def _solve(self, source: SampleSource, ranks: tuple[int, ...]) -> DecompositionFit:
        return self._run(fit_svd2d, source, ranks)


class FPCA2D(_Iterative):
    """F-2DPCA: the right factor with the least sum of unsquared Frobenius errors.

    Parameters
    ----------
    rank : int, "auto" or "full", default="auto"
        The width of a core. "auto" is half the width of a sample.
    centring : "consistent" or "slides", default="consistent"
        With "slides", `fit_transform` subtracts the mean and `transform` does not.
    tol : float, default=1e-6
        It stops when no step gains this share of the weighted squared error.
    max_iter : int, default=100
        The most sweeps over the axes. Reaching it gives a warning.

    Attributes
    ----------
    mean_ : ndarray
        The centre, in the shape of a sample.
    factors_ : tuple of ndarray
        An orthonormal (side, rank) matrix for each axis of a sample.
    rank_ : tuple of int
        The shape of a core.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> import dasksub
    >>> images = load_digits().images[:100]
    >>> model = dasksub.FPCA2D(rank=3).fit(images)
    >>> model.transform(images).shape
    (100, 8, 3)
    """

    one_sided = True

    def _solve(self, source: SampleSource, ranks: tuple[int, ...]) -> DecompositionFit:
        return self._run(fit_r1_svd2d, source, ranks, loss="r1")


class R1SVD2D(_Iterative):
    """R1-2DSVD: 2DSVD with a loss that grows like the unsquared error.

    Parameters
    ----------
    rank : int, sequence of int, "auto" or "full", default="auto"
        The size of a core along every reduced axis, or along each. "auto" is half of each
        side. Colour channels stay whole unless they are given a rank of their own.
    loss : "huber" or "r1", default="huber"
        "huber" is quadratic up to 2DSVD's median error; "r1" is the plain sum of errors.
    centring : "consistent" or "slides", default="consistent"
        With "slides", `fit_transform` subtracts the mean and `transform` does not.
    tol : float, default=1e-6
        It stops when no step gains this share of the weighted squared error.
    max_iter : int, default=100
        The most sweeps over the axes. Reaching it gives a warning.

    Attributes
    ----------
    mean_ : ndarray
        The centre, in the shape of a sample.
    factors_ : tuple of ndarray
        An orthonormal (side, rank) matrix for each axis of a sample.
    rank_ : tuple of int
        The shape of a core.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> import dasksub
    >>> images = load_digits().images[:100]
    >>> model = dasksub.R1SVD2D(rank=3).fit(images)
    >>> model.transform(images).shape
    (100, 3, 3)
    """

    _allowed: ClassVar = _Iterative._allowed | {"loss": allow.Allowed(tuple(CUTOFFS))}

    def __init__(
        self,
        rank: Rank = "auto",
        *,
        loss: str = "huber",
        centring: str = "consistent",
        tol: float = 1e-6,
        max_iter: int = 100,
    ) -> None:
        super().__init__(rank, centring=centring, tol=tol, max_iter=max_iter)
        self.loss = loss

    def _solve(self, source: SampleSource, ranks: tuple[int, ...]) -> DecompositionFit:
        return self._run(fit_r1_svd2d, source, ranks, loss=self.loss)


class GKRSL(_Iterative):
    """2DSVD, and its mean, under the generalised kernel risk-sensitive loss.

    A sample with squared error ``s`` costs ``exp(lam * (1 - exp(-s / (2 sigma^2)))^(p/2)) / lam``,
    which is bounded, so gross outliers have no say.

    Parameters
    ----------
    rank : int, sequence of int, "auto" or "full", default="auto"
        The size of a core along every reduced axis, or along each. "auto" is half of each
        side. Colour channels stay whole unless they are given a rank of their own.
    lam : float, default=1.0
        The risk sensitivity. Large values let moderate outliers count most.
    p : float, default=2.0
        The power of the kernel's distance.
    sigma : float or "auto", default="auto"
        The kernel's width. "auto" is the median error at the start.
    centring : "consistent" or "slides", default="consistent"
        With "slides", `fit_transform` subtracts the mean and `transform` does not.
    tol : float, default=1e-6
        It stops when no step gains this share of the weighted squared error.
    max_iter : int, default=100
        The most sweeps over the axes. Reaching it gives a warning.

    Attributes
    ----------
    mean_ : ndarray
        The centre, in the shape of a sample.
    factors_ : tuple of ndarray
        An orthonormal (side, rank) matrix for each axis of a sample.
    rank_ : tuple of int
        The shape of a core.
    n_iter_ : int
    converged_ : bool
    sigma_ : float
        The width that was used.
    weights_ : ndarray of shape (n_samples,)
        They sum to 1, and are near 0 for outliers.
    effective_sample_size_ : float
        ``1 / sum(weights_**2)``.
    objective_ : ndarray
        The logarithm of the mean loss at the start and after each step. It never rises.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> import dasksub
    >>> images = load_digits().images[:100]
    >>> model = dasksub.GKRSL(rank=3).fit(images)
    >>> model.transform(images).shape
    (100, 3, 3)
    >>> images[7] *= 10
    >>> int(model.fit(images).weights_.argmin())
    7
    """

    _allowed: ClassVar = _Iterative._allowed | {
        "lam": allow.POSITIVE,
        "p": allow.POSITIVE,
        "sigma": allow.POSITIVE | "auto",
    }

    def __init__(
        self,
        rank: Rank = "auto",
        *,
        lam: float = 1.0,
        p: float = 2.0,
        sigma: float | str = "auto",
        centring: str = "consistent",
        tol: float = 1e-6,
        max_iter: int = 100,
    ) -> None:
        super().__init__(rank, centring=centring, tol=tol, max_iter=max_iter)
        self.lam = lam
        self.p = p
        self.sigma = sigma

    def weigh(self, X: Any) -> FloatArray:
        """Give the weight that each sample would have had in the fit.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width, ...)
            A stack of samples, or flat rows. It may be a dask, zarr or xarray array.

        Returns
        -------
        ndarray of shape (n_samples,)
            On the scale of ``weights_``.

        Examples
        --------
        >>> from sklearn.datasets import load_digits
        >>> import dasksub
        >>> images = load_digits().images[:100]
        >>> model = dasksub.GKRSL(rank=3).fit(images)
        >>> round(float(model.weigh(images).sum()), 3)
        1.0
        """
        residuals = self.reconstruction_error(X)
        return np.exp(self._loss.log_weights(residuals) - self._log_total_weight)

    def outlier_score(self, X: Any) -> FloatArray:
        """Score samples by their squared error over ``2 * sigma_**2``.

        Unlike the weight, it ranks samples by their error for every ``lam`` and ``p``.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width, ...)
            A stack of samples, or flat rows. It may be a dask, zarr or xarray array.

        Returns
        -------
        ndarray of shape (n_samples,)
            About 0.5 for a typical sample, and more for outliers.

        Examples
        --------
        >>> from sklearn.datasets import load_digits
        >>> import dasksub
        >>> images = load_digits().images[:100]
        >>> model = dasksub.GKRSL(rank=3).fit(images)
        >>> (model.outlier_score([images[0], 10 * images[0]]) > 5).tolist()
        [False, True]
        """
        residuals = self.reconstruction_error(X)
        return self._loss.scaled(residuals)

    def _solve(self, source: SampleSource, ranks: tuple[int, ...]) -> DecompositionFit:
        sigma = None if self.sigma == "auto" else float(self.sigma)
        fit, self._loss = self._run(fit_gkrsl, source, ranks, lam=self.lam, p=self.p, sigma=sigma)
        log_weights = self._loss.log_weights(fit.residuals)
        self._log_total_weight = logsumexp(log_weights)
        self.weights_ = softmax(log_weights)
        self.sigma_, self.objective_ = self._loss.sigma, fit.objective
        self.effective_sample_size_ = float(1 / np.sum(self.weights_**2))
        if self.effective_sample_size_ < _FEW_EFFECTIVE_SAMPLES * len(log_weights):
            warnings.warn(
                f"GKRSL rests on {self.effective_sample_size_:.0f} of {len(log_weights)} samples "
                'in effect. Lower lam or p, or raise sigma or leave it at "auto".',
                stacklevel=3,
            )
        return fit


def _fit_rows(
    solver: Callable[[Array, int], DecompositionFit], source: SampleSource, ranks: tuple[int, ...]
) -> DecompositionFit:
    """Run a solver for matrices in memory. Every axis but the width counts as further rows."""
    samples = source.fold(np.asarray, np.concatenate)
    require_finite(max(abs(float(samples.min())), abs(float(samples.max()))) < 1e150)
    axis = image_axes(samples.shape[1:])[-1]
    width_last = np.moveaxis(samples, axis + 1, -1)
    fit = solver(width_last.reshape(len(samples), -1, width_last.shape[-1]), ranks[axis])
    mean = np.moveaxis(fit.subspace.mean.reshape(width_last.shape[1:]), -1, axis).copy()
    factors = tuple(fit.subspace.factors[1] if i == axis else None for i in range(len(ranks)))
    return replace(fit, subspace=Subspace(mean, factors))


class L1PCA2D(Decomposition):
    """L1-2DPCA: right directions, found in turn, with the largest sum of absolute projections.

    Parameters
    ----------
    rank : int, "auto" or "full", default="auto"
        The width of a core. "auto" is half the width of a sample.
    centring : "consistent" or "slides", default="consistent"
        With "slides", `fit_transform` subtracts the mean and `transform` does not.
    max_iter : int, default=2000
        The most sign updates for one direction, which is done when its signs settle.

    Attributes
    ----------
    mean_ : ndarray
        The centre, in the shape of a sample.
    factors_ : tuple of ndarray
        An orthonormal (side, rank) matrix for each axis of a sample.
    rank_ : tuple of int
        The shape of a core.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> import dasksub
    >>> images = load_digits().images[:100]
    >>> model = dasksub.L1PCA2D(rank=3).fit(images)
    >>> model.transform(images).shape
    (100, 8, 3)
    """

    one_sided = True
    _allowed: ClassVar = Decomposition._allowed | {"max_iter": allow.COUNT}

    def __init__(
        self, rank: Rank = "auto", *, centring: str = "consistent", max_iter: int = 2000
    ) -> None:
        self.rank = rank
        self.centring = centring
        self.max_iter = max_iter

    def _solve(self, source: SampleSource, ranks: tuple[int, ...]) -> DecompositionFit:
        return _fit_rows(partial(fit_l1_pca2d, max_iter=self.max_iter), source, ranks)


class _NPP2D(Decomposition):
    """Keeps the directions in which each image is best rebuilt from its nearest neighbours.

    The reweighting can go on gaining a little for hundreds of steps, so ``max_iter`` is a budget:
    reaching it clears ``converged_`` and raises no warning.
    """

    one_sided = True
    _stops_early = True
    _norm: ClassVar[Norm]
    _allowed: ClassVar = (
        Decomposition._allowed
        | _STOPPING
        | {"n_neighbors": allow.COUNT, "beta": allow.NOT_NEGATIVE}
    )

    def __init__(
        self,
        rank: Rank = "auto",
        *,
        n_neighbors: int = 5,
        beta: float = 0.0,
        centring: str = "consistent",
        tol: float = 1e-6,
        max_iter: int = 10,
    ) -> None:
        self.rank = rank
        self.n_neighbors = n_neighbors
        self.beta = beta
        self.centring = centring
        self.tol = tol
        self.max_iter = max_iter

    def _solve(self, source: SampleSource, ranks: tuple[int, ...]) -> DecompositionFit:
        solver = partial(
            fit_npp2d,
            norm=type(self)._norm,
            n_neighbors=self.n_neighbors,
            beta=self.beta,
            tol=self.tol,
            max_iter=self.max_iter,
        )
        return _fit_rows(solver, source, ranks)


class NuclearNPP2D(_NPP2D):
    """N-2DNPP, reconstructed from its published description: neighbours under the nuclear norm.

    Parameters
    ----------
    rank : int, "auto" or "full", default="auto"
        The width of a core. "auto" is half the width of a sample.
    n_neighbors : int, default=5
        The images from which each one is rebuilt.
    beta : float, default=0.0
        The weight of the same norm of the projection itself.
    centring : "consistent" or "slides", default="consistent"
        With "slides", `fit_transform` subtracts the mean and `transform` does not.
    tol : float, default=1e-6
        It stops when a step gains less than this share of the objective.
    max_iter : int, default=10
        A budget of steps. Reaching it clears ``converged_`` and gives no warning.

    Attributes
    ----------
    mean_ : ndarray
        The centre, in the shape of a sample.
    factors_ : tuple of ndarray
        An orthonormal (side, rank) matrix for each axis of a sample.
    rank_ : tuple of int
        The shape of a core.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> import dasksub
    >>> images = load_digits().images[:100]
    >>> model = dasksub.NuclearNPP2D(rank=3).fit(images)
    >>> model.transform(images).shape
    (100, 8, 3)
    """

    _norm = nuclear_norm


class SparseNPP2D(_NPP2D):
    """S-2DNPP, reconstructed from its published description: neighbours under the L2,1 norm.

    Parameters
    ----------
    rank : int, "auto" or "full", default="auto"
        The width of a core. "auto" is half the width of a sample.
    n_neighbors : int, default=5
        The images from which each one is rebuilt.
    beta : float, default=0.0
        The weight of the same norm of the projection itself, which favours few image columns.
    centring : "consistent" or "slides", default="consistent"
        With "slides", `fit_transform` subtracts the mean and `transform` does not.
    tol : float, default=1e-6
        It stops when a step gains less than this share of the objective.
    max_iter : int, default=10
        A budget of steps. Reaching it clears ``converged_`` and gives no warning.

    Attributes
    ----------
    mean_ : ndarray
        The centre, in the shape of a sample.
    factors_ : tuple of ndarray
        An orthonormal (side, rank) matrix for each axis of a sample.
    rank_ : tuple of int
        The shape of a core.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> import dasksub
    >>> images = load_digits().images[:100]
    >>> model = dasksub.SparseNPP2D(rank=3).fit(images)
    >>> model.transform(images).shape
    (100, 8, 3)
    """

    _norm = row_norm
