"""Classifiers that code the sample with the training rows of all classes at once."""

from abc import abstractmethod
from collections import defaultdict
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from dasksub.arrays import FloatArray, IntArray
from dasksub.estimators import defaults, robust
from dasksub.estimators import parameters as allow
from dasksub.estimators.classifier_base import Setting, SubspaceClassifier, warn_unless_converged
from dasksub.estimators.profile import DataProfile
from dasksub.estimators.scaling import scaled
from dasksub.estimators.sources import is_chunked, slabs
from dasksub.estimators.verdict import Verdict, concentration
from dasksub.solvers.dictionary import Dictionary
from dasksub.solvers.l2 import lasso
from dasksub.solvers.l2.ridge import JointRidge
from dasksub.solvers.partial_fits import partial_distances
from dasksub.solvers.solution import Solution


class _SparseRepresentation(SubspaceClassifier):
    """What `SRC` and `RobustSRC` share."""

    _solver_parameters: ClassVar[tuple[str, ...]]

    @abstractmethod
    def _solve(
        self,
        dictionary: Dictionary,
        samples: FloatArray,
        alphas: list[float],
        setting: Setting,
        leave_out: IntArray | None,
    ) -> list[Solution]:
        """The codes for each of ``alphas``, which descend."""

    def _problem(self, samples: FloatArray) -> tuple[Dictionary, FloatArray]:
        """The atoms and samples as the solver is to see them."""
        return self.training_.dictionary, samples

    def _code(self, samples: FloatArray, setting: Setting) -> Solution:
        return self._solve(*self._problem(samples), [setting["alpha"]], setting, None)[0]

    def sparse_code(self, X: ArrayLike) -> csr_array:
        """Code each sample with the training rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Flat rows, or a stack of images.

        Returns
        -------
        scipy.sparse.csr_array of shape (n_samples, n_training_rows)
            The weights of the scaled rows, in the order given to `fit`.

        Examples
        --------
        >>> import dasksub
        >>> model = dasksub.SRC(alpha=0.1).fit([[1, 0], [0, 1]], ["a", "b"])
        >>> model.sparse_code([[3, 4]]).toarray().round(2).tolist()
        [[0.5, 0.7]]
        """
        if is_chunked(X):
            return vstack([self.sparse_code(slab) for slab in slabs(X)], format="csr")
        rows, setting = self._rows(X), self._resolve([self._usable({})])[0]
        blocks = self._in_blocks(
            np.arange(len(rows)),
            lambda part: self._code(scaled(rows[part], self.normalized_)[0], setting),
        )
        warn_unless_converged(np.concatenate([block.converged for block in blocks]))
        codes = blocks[0].codes if len(blocks) == 1 else vstack([block.codes for block in blocks])
        codes.sort_indices()
        return codes

    def _fit_one(
        self, sample: FloatArray, setting: Setting, label: int
    ) -> tuple[FloatArray, FloatArray]:
        code = self._code(sample[None], setting).codes
        return code.toarray()[0], self.training_.atoms.combine(code)[0]

    def _measure(
        self, samples: FloatArray, settings: list[Setting], leave_out: IntArray | None
    ) -> list[Verdict]:
        training, (dictionary, seen) = self.training_, self._problem(samples)
        only_l2 = all(setting["decision"] == "l2" for setting in settings)
        atoms, targets = (dictionary.atoms, seen) if only_l2 else (training.atoms, samples)
        paths: dict[tuple, dict[float, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, setting in enumerate(settings):
            solver = tuple(setting.get(name) for name in self._solver_parameters)
            paths[solver][float(setting["alpha"])].append(index)

        results = {}
        for path in paths.values():
            alphas = sorted(path, reverse=True)
            solutions = self._solve(
                dictionary, seen, alphas, settings[path[alphas[0]][0]], leave_out
            )
            for alpha, found in zip(alphas, solutions, strict=True):
                norms = partial_distances(
                    atoms, training.labels, len(self.classes_), targets, found.entries
                )
                confidence = concentration(found.entries, training.labels, len(self.classes_))
                for index in path[alpha]:
                    residuals = norms[settings[index]["decision"]]
                    results[index] = Verdict.undecided(residuals, found, confidence)
        return [results[index] for index in range(len(settings))]


class SRC(_SparseRepresentation):
    """Sparse representation classifier: ``min 0.5 ||x - A z||^2 + alpha ||z||_1``.

    Parameters
    ----------
    alpha : float or "auto"
        The penalty. From 1 up, the code of a unit sample on unit atoms is zero.
    decision : "l2" or "l1"
        The norm in which the classes' residuals are compared.
    tol : float
        The relative duality gap at which a sample is done.
    max_iter : int
        The most rounds of pricing the atoms and solving on those that violate.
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
    >>> model = dasksub.SRC(alpha=0.05).fit(x[:1000], y[:1000])
    >>> model.predict(x[1000:1005]).tolist() == y[1000:1005].tolist()
    True
    """

    _solver_parameters = ("tol", "max_iter")
    _allowed: ClassVar = allow.EVERY_CLASSIFIER | {
        "alpha": allow.POSITIVE | "auto",
        "decision": allow.DECISION,
        "tol": allow.TOLERANCE,
        "max_iter": allow.COUNT,
    }

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        decision: str = "l2",
        tol: float = lasso.TOL,
        max_iter: int = lasso.MAX_ITER,
        normalize: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.decision = decision
        self.tol = tol
        self.max_iter = max_iter
        self.normalize = normalize
        self.n_jobs = n_jobs

    def _automatic(self, setting: Setting, profile: DataProfile) -> Setting:
        return {"alpha": defaults.src_alpha(profile)}

    def _problem(self, samples: FloatArray) -> tuple[Dictionary, FloatArray]:
        return self.training_.compress(samples)

    def _solve(
        self,
        dictionary: Dictionary,
        samples: FloatArray,
        alphas: list[float],
        setting: Setting,
        leave_out: IntArray | None,
    ) -> list[Solution]:
        tol, max_iter = float(setting["tol"]), setting["max_iter"]
        return lasso.solve_lasso(
            dictionary, samples, alphas, tol=tol, max_iter=max_iter, leave_out=leave_out
        )


class RobustSRC(_SparseRepresentation):
    """Robust sparse representation classifier: ``min ||x - A z||_1 + alpha ||z||_1``.

    Parameters
    ----------
    alpha : float or "auto"
        The penalty. Every code is zero once it exceeds the atoms' largest l1 norm.
    decision : "l1" or "l2"
        The norm in which the classes' residuals are compared.
    solver : "interior_point", "split_bregman" or "irls"
        The last two are the source paper's algorithms, which stop short of the optimum.
    mu : float
        The penalty of "split_bregman"; the other solvers have none.
    tol : float
        The relative duality gap at which a sample is done.
    max_iter : int
        The most iterations for one sample.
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
    >>> model = dasksub.RobustSRC().fit(x[:1000], y[:1000])
    >>> model.predict(x[1000:1005]).tolist() == y[1000:1005].tolist()
    True
    """

    _solver_parameters = (*robust.SOLVER_PARAMETERS, "rescale")
    _allowed: ClassVar = allow.EVERY_CLASSIFIER | {
        "alpha": allow.POSITIVE | "auto",
        "decision": allow.DECISION,
        **robust.SOLVER_PARAMETERS,
    }

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        decision: str = "l1",
        solver: str = robust.SOLVER,
        mu: float = robust.MU,
        tol: float = robust.TOL,
        max_iter: int = robust.MAX_ITER,
        normalize: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.decision = decision
        self.solver = solver
        self.mu = mu
        self.tol = tol
        self.max_iter = max_iter
        self.normalize = normalize
        self.n_jobs = n_jobs

    def _automatic(self, setting: Setting, profile: DataProfile) -> Setting:
        alpha = defaults.robust_src_alpha(profile)
        return {"alpha": alpha} if profile.unit == 1 else {"alpha": alpha, "rescale": True}

    def _solve(
        self,
        dictionary: Dictionary,
        samples: FloatArray,
        alphas: list[float],
        setting: Setting,
        leave_out: IntArray | None,
    ) -> list[Solution]:
        if setting.get("rescale"):
            # The codes are the same, and the solver stalls on atoms far from unit length.
            dictionary, unit = self.training_.rescaled, self.training_.sums.unit
            samples, alphas = samples / unit, [alpha / unit for alpha in alphas]
        return robust.code_path(dictionary, samples, alphas, setting, leave_out)


class CRC(SubspaceClassifier):
    """Collaborative representation classifier: ``min ||x - A z||^2 + alpha ||z||^2``.

    Parameters
    ----------
    alpha : float or "auto"
        The ridge penalty. On unbalanced classes, "auto" is in proportion to each one's size.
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
    >>> model = dasksub.CRC().fit(x[:1000], y[:1000])
    >>> model.predict(x[1000:1005]).tolist() == y[1000:1005].tolist()
    True
    """

    _allowed: ClassVar = allow.EVERY_CLASSIFIER | {"alpha": allow.POSITIVE | "auto"}

    def __init__(
        self, *, alpha: float | str = "auto", normalize: bool = True, n_jobs: int | None = None
    ) -> None:
        self.alpha = alpha
        self.normalize = normalize
        self.n_jobs = n_jobs

    def _automatic(self, setting: Setting, profile: DataProfile) -> Setting:
        alpha = defaults.crc_alpha(profile)
        if profile.balanced:
            return {"alpha": alpha}
        return {"alpha": alpha, "alpha_per_row": alpha / profile.class_size}

    def _ridge(self, setting: Setting) -> tuple[JointRidge, float]:
        if "alpha_per_row" in setting:
            return self.training_.balanced_ridge, setting["alpha_per_row"]
        return self.training_.joint_ridge, setting["alpha"]

    def _fit_one(
        self, sample: FloatArray, setting: Setting, label: int
    ) -> tuple[FloatArray, FloatArray]:
        training, (ridge, alpha) = self.training_, self._ridge(setting)
        dual = ridge.dual(sample, alpha)[None]
        code = training.atoms.correlate(dual) / ridge.sizes[training.labels]
        return code[0], training.atoms.combine(code)[0]

    def _measure(
        self, samples: FloatArray, settings: list[Setting], leave_out: IntArray | None
    ) -> list[Verdict]:
        training, fits, tables = self.training_, list(map(self._ridge, settings)), {}
        removed = (
            None if leave_out is None else (training.atoms[leave_out], training.labels[leave_out])
        )
        for ridge in {ridge for ridge, _ in fits}:
            alphas = [alpha for other, alpha in fits if other is ridge]
            tables[ridge] = iter(ridge.distances(samples, alphas, removed))
        return [Verdict.undecided(next(tables[ridge])) for ridge, _ in fits]
