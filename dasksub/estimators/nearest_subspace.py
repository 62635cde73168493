"""Classifiers that fit each class's subspace to the sample by itself."""

from abc import abstractmethod
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from dasksub.arrays import FloatArray, IntArray
from dasksub.estimators import defaults, robust
from dasksub.estimators import parameters as allow
from dasksub.estimators.classifier_base import Setting, SubspaceClassifier
from dasksub.estimators.profile import DataProfile
from dasksub.estimators.verdict import Verdict
from dasksub.solvers.l1.misfit_bounds import misfit_bounds
from dasksub.solvers.l2.subspace import Span

_CLOSER_LOOK = 8  # iterations for the bound on a class that the quickest one left in doubt
_NO_TIE = 1e-9  # a lead of this share of the sample's l1 norm is more than rounding


class _NearestSubspace(SubspaceClassifier):
    """What `NSC` and `RobustNSC` share."""

    @abstractmethod
    def _reconstruct(
        self, subspace: Span, samples: FloatArray, setting: Setting, label: int
    ) -> FloatArray:
        """The samples' fits on one class."""

    def _rank(self, setting: Setting) -> int:
        return self.n_features_in_ if setting["rank"] == "full" else setting["rank"]

    def _fit_one(
        self, sample: FloatArray, setting: Setting, label: int
    ) -> tuple[FloatArray, FloatArray]:
        subspace = self.training_.subspaces[label].leading(self._rank(setting))
        return np.empty(0), self._reconstruct(subspace, sample[None], setting, label)[0]


def _too_wide(
    rank: int | str, n_features: int, class_sizes: ArrayLike, *, ridge: bool
) -> str | None:
    """The obstacle if a class can fill the whole space; ``ridge`` offers a penalty as a fix."""
    directions = {"auto": 1, "full": n_features}.get(str(rank), rank)
    large = np.asarray(class_sizes) >= n_features
    # "auto" is below the number of features, unless that is 1.
    if int(directions) < n_features or not large.any():
        return None
    if n_features == 1:
        return "With n_features = 1 all classes span the same line. Add a constant feature."
    shown = f'"{rank}"' if isinstance(rank, str) else rank
    who = "every class" if large.all() else f"a class of {n_features} or more samples"
    condition, other_fix = ("with alpha = 0 ", ", or a positive alpha") if ridge else ("", "")
    return (
        f"rank = {shown}, but the data has {n_features} features, so {condition}{who} would fit "
        f"every sample. Use a rank below {n_features}{other_fix}."
    )


class NSC(_NearestSubspace):
    """Nearest subspace classifier: per class, ``min ||x - A_c z||^2 + alpha ||z||^2``.

    Parameters
    ----------
    rank : int, "full" or "auto"
        The number of leading singular directions kept of each class, at most its own rank.
        "auto" is "full", unless ``alpha`` is 0.
    alpha : float or "auto"
        The ridge penalty. "auto" is 0 if ``rank`` is a number, and otherwise follows the data.
        Classes that differ in size or spread then get a penalty each, for the same freedom.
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
    >>> model = dasksub.NSC(rank=8).fit(x[:1000], y[:1000])
    >>> model.predict(x[1000:1005]).tolist() == y[1000:1005].tolist()
    True
    """

    _allowed: ClassVar = allow.EVERY_CLASSIFIER | {
        "rank": allow.COUNT | "full" | "auto",
        "alpha": allow.NOT_NEGATIVE | "auto",
    }

    def __init__(
        self,
        *,
        rank: int | str = "auto",
        alpha: float | str = "auto",
        normalize: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.rank = rank
        self.alpha = alpha
        self.normalize = normalize
        self.n_jobs = n_jobs

    @staticmethod
    def _unpenalised(setting: Setting) -> bool:
        if setting["alpha"] == "auto":
            return not isinstance(setting["rank"], str)
        return setting["alpha"] == 0

    def _implied(self, setting: Setting) -> Setting:
        if self._unpenalised(setting):
            return setting | {"alpha": 0.0}
        return setting | {"rank": "full"} if setting["rank"] == "auto" else setting

    def _automatic(self, setting: Setting, profile: DataProfile) -> Setting:
        if setting["rank"] == "auto":
            return {"rank": defaults.rank(profile)}
        return {"alpha": profile.penalties[0], "penalties": profile.penalties[1:]}

    def _profiles(self, settings: list[Setting], absent: IntArray | None) -> list[DataProfile]:
        profiles = super()._profiles(settings, absent)
        if all(self._implied(setting)["alpha"] != "auto" for setting in settings):
            return profiles
        class_penalties = self.training_.class_penalties
        return (
            [class_penalties.profile]
            if absent is None
            else class_penalties.profiles_without(absent, profiles)
        )

    def _penalties(self, setting: Setting) -> FloatArray:
        """Each class's alpha."""
        return np.full(len(self.classes_), setting.get("penalties") or setting["alpha"], float)

    def _obstacle(self, setting: Setting, n_features: int, class_sizes: ArrayLike) -> str | None:
        if not self._unpenalised(setting):
            return None
        return _too_wide(setting["rank"], n_features, class_sizes, ridge=True)

    def _reconstruct(
        self, subspace: Span, samples: FloatArray, setting: Setting, label: int
    ) -> FloatArray:
        return samples - subspace.remainder(samples, self._penalties(setting)[label])

    def _measure(
        self, samples: FloatArray, settings: list[Setting], leave_out: IntArray | None
    ) -> list[Verdict]:
        fits = [(self._rank(setting), self._penalties(setting)) for setting in settings]
        ridge = self.training_.separate_ridge(max(rank for rank, _ in fits))
        tables = ridge.distances(samples, fits)
        if leave_out is not None:
            self._leave_out(samples, leave_out, list(zip(tables, fits, strict=True)))
        return [Verdict.undecided(table) for table in tables]

    def _leave_out(
        self,
        samples: FloatArray,
        rows: IntArray,
        results: list[tuple[FloatArray, tuple[int, FloatArray]]],
    ) -> None:
        """Correct each sample's distance to the class that has lost a row."""
        training, labels, truncated = self.training_, self.training_.labels[rows], []
        for table, (rank, alphas) in results:
            if rank < self.n_features_in_ or not alphas.all():
                truncated.append((table, rank, alphas))
                continue
            for label in np.unique(labels):
                own, subspace = labels == label, training.subspaces[label]
                left = subspace.remainder_without(
                    samples[own], training.atoms[rows[own]], alphas[label]
                )
                table[own, label] = np.linalg.norm(left, axis=1)
        if truncated:
            most = max(rank for _, rank, _ in truncated)
            for place, label, subspace in training.subspaces_without(rows, most):
                for table, rank, alphas in truncated:
                    left = subspace.leading(rank).remainder(samples[place], alphas[label])
                    table[place, label] = np.linalg.norm(left)


class RobustNSC(_NearestSubspace):
    """Robust nearest subspace classifier: per class, ``min ||x - U_c z||_1``.

    Parameters
    ----------
    rank : int, "full" or "auto"
        The number of leading singular directions ``U_c`` of each class, at most its own rank.
    decision : "l1" or "l2"
        The norm in which the classes' residuals are compared.
    solver : "interior_point", "split_bregman" or "irls"
        The last two are the source paper's algorithms, which stop short of the optimum.
    mu : float
        The penalty of "split_bregman"; the other solvers have none.
    tol : float
        The relative duality gap at which a fit is done.
    max_iter : int
        The most iterations for one fit.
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
    >>> model = dasksub.RobustNSC(rank=8).fit(x[:1000], y[:1000])
    >>> model.predict(x[1000:1005]).tolist() == y[1000:1005].tolist()
    True
    """

    _allowed: ClassVar = allow.EVERY_CLASSIFIER | {
        "rank": allow.COUNT | "full" | "auto",
        "decision": allow.DECISION,
        **robust.SOLVER_PARAMETERS,
    }

    def __init__(
        self,
        *,
        rank: int | str = "auto",
        decision: str = "l1",
        solver: str = robust.SOLVER,
        mu: float = robust.MU,
        tol: float = robust.TOL,
        max_iter: int = robust.MAX_ITER,
        normalize: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.rank = rank
        self.decision = decision
        self.solver = solver
        self.mu = mu
        self.tol = tol
        self.max_iter = max_iter
        self.normalize = normalize
        self.n_jobs = n_jobs

    def _automatic(self, setting: Setting, profile: DataProfile) -> Setting:
        return {"rank": defaults.rank(profile)}

    def _obstacle(self, setting: Setting, n_features: int, class_sizes: ArrayLike) -> str | None:
        return _too_wide(setting["rank"], n_features, class_sizes, ridge=False)

    def _reconstruct(
        self, subspace: Span, samples: FloatArray, setting: Setting, label: int
    ) -> FloatArray:
        return (
            robust.fit_basis(subspace.directions, samples, setting).coefficients
            @ subspace.directions
        )

    def _fit_class(
        self,
        results: list[tuple[Setting, Verdict]],
        samples: FloatArray,
        rows: IntArray,
        label: int,
        subspace: Span,
    ) -> None:
        """Enter the residuals of ``rows`` for one class. Settings that can share a fit do."""
        if not len(rows):
            return
        block, solved = samples if len(rows) == len(samples) else samples[rows], {}
        for setting, result in results:
            basis = subspace.directions[: self._rank(setting)]
            key = len(basis), *(setting[name] for name in robust.SOLVER_PARAMETERS)
            if key not in solved:
                solved[key] = robust.fit_basis(basis, block, setting)
            found = solved[key]
            result.residuals[rows, label] = (
                found.misfit
                if setting["decision"] == "l1"
                else np.linalg.norm(block - found.coefficients @ basis, axis=1)
            )
            result.gap[rows] = np.maximum(result.gap[rows], found.gap)
            result.iterations[rows] = np.maximum(result.iterations[rows], found.iterations)
            result.converged[rows] &= found.converged

    def _measure(
        self, samples: FloatArray, settings: list[Setting], leave_out: IntArray | None
    ) -> list[Verdict]:
        n_classes = len(self.classes_)
        verdicts = [Verdict.undecided(np.empty((len(samples), n_classes))) for _ in settings]
        fit = partial(self._fit_class, list(zip(settings, verdicts, strict=True)), samples)
        own = np.full(len(samples), -1) if leave_out is None else self.training_.labels[leave_out]
        for label, subspace in enumerate(self.training_.subspaces):
            fit(np.flatnonzero(own != label), label, subspace)
        if leave_out is not None:
            most = max(map(self._rank, settings))
            for place, label, subspace in self.training_.subspaces_without(leave_out, most):
                fit(np.array([place]), label, subspace)
        return verdicts

    def _decide(self, X: ArrayLike) -> Verdict:
        if type(self) is not RobustNSC or self.decision != "l1":  # a subclass may decide otherwise
            return self.classify(X)
        return self._classify(self._measure_contenders, X, [{}], None)[0]

    def _measure_contenders(
        self, samples: FloatArray, settings: list[Setting], _: IntArray | None
    ) -> list[Verdict]:
        """Solve for the likeliest class, and for those that a lower bound does not rule out."""
        subspaces, rank = self.training_.subspaces, self._rank(settings[0])
        norms = np.abs(samples).sum(axis=1) + np.finfo(float).tiny
        units = (samples / norms[:, None]).astype(np.float32)
        lower, upper = np.stack(
            [misfit_bounds(subspace.directions[:rank], units, 0) for subspace in subspaces], axis=2
        )
        verdict, likeliest = Verdict.undecided(lower * norms[:, None]), upper.argmin(axis=1)
        fit = partial(self._fit_class, [(settings[0], verdict)], samples)
        for label, subspace in enumerate(subspaces):
            fit(np.flatnonzero(likeliest == label), label, subspace)

        to_beat = verdict.residuals[np.arange(len(samples)), likeliest] + _NO_TIE * norms
        for label, subspace in enumerate(subspaces):
            residuals = verdict.residuals[:, label]
            rows = np.flatnonzero((residuals <= to_beat) & (likeliest != label))
            closer, _upper = misfit_bounds(subspace.directions[:rank], units[rows], _CLOSER_LOOK)
            residuals[rows] = closer * norms[rows]
            fit(rows[residuals[rows] <= to_beat[rows]], label, subspace)
        return [verdict]
