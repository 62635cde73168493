"""What our classifiers share: checking, scaling, blocks, grids and the choice of a class."""

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from dasksub.arrays import Array, BoolArray, FloatArray, IntArray
from dasksub.errors import suggest
from dasksub.estimators.parameters import Allowed
from dasksub.estimators.profile import DataProfile
from dasksub.estimators.scaling import scaled, scaled_atoms
from dasksub.estimators.sources import is_chunked, mapped_copy, slabs
from dasksub.estimators.training import TrainingSet
from dasksub.estimators.verdict import Explanation, Verdict, choose
from dasksub.shared import is_mapped, name_of, shared
from dasksub.solvers.dictionary import Dictionary

Setting = dict[str, Any]  # a value for every parameter
Grid = Sequence[Mapping[str, Any]]  # settings, each of which overrides some parameters
Measure = Callable[[FloatArray, list[Setting], IntArray | None], list[Verdict]]
Result = TypeVar("Result")

_BLOCK_ROWS = 1024
_BLOCK_CELLS = 2**23


class SubspaceClassifier(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):
    """Gives a sample the class whose part of a linear fit leaves the smallest residual.

    `fit` only keeps the training rows, so every parameter but ``normalize`` can vary afterwards.
    """

    _allowed: ClassVar[dict[str, Allowed]]
    normalize: bool
    n_jobs: int | None

    @abstractmethod
    def _automatic(self, setting: Setting, profile: DataProfile) -> Setting:
        """The values that "auto" stands for, and any details of them for `_measure`."""

    @abstractmethod
    def _measure(
        self, samples: FloatArray, settings: list[Setting], leave_out: IntArray | None
    ) -> list[Verdict]:
        """For each setting, an undecided verdict with the class residuals of scaled samples."""

    @abstractmethod
    def _fit_one(self, sample: FloatArray, setting: Setting, label: int) -> tuple[FloatArray, ...]:
        """A scaled sample's weight for each atom (or for none), and its reconstruction.

        A classifier that weighs the pixels gives those weights third.
        """

    def _decide(self, X: ArrayLike) -> Verdict:
        """A verdict whose predictions are right. The losers' residuals need only show a loss."""
        return self.classify(X)

    def _implied(self, setting: Setting) -> Setting:
        """The setting, with each "auto" replaced that the other parameters decide."""
        return setting

    def _follows_data(self, setting: Setting) -> bool:
        return "auto" in self._implied(setting).values()

    def _obstacle(self, setting: Setting, n_features: int, class_sizes: ArrayLike) -> str | None:
        return None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on centred blobs: a subspace holds both x and -x
        return tags

    def check_parameters(self) -> None:
        """Check the parameters, without any data.

        Raises
        ------
        ValueError
            If one is out of range.

        Examples
        --------
        >>> import dasksub
        >>> dasksub.SRC(alpha=0.1).check_parameters()
        """
        self._setting({})

    def follows_data(self) -> bool:
        """Whether a rule works out one of the parameters from the training rows."""
        return self._follows_data(self._setting({}))

    def obstacle(self, n_features: int, class_sizes: ArrayLike) -> str | None:
        """Say why this setting cannot work on data of this shape.

        Parameters
        ----------
        n_features : int
        class_sizes : array-like of int
            The training rows of each class.

        Returns
        -------
        str or None
            The reason and the fix, or None if it can work.

        Examples
        --------
        >>> import dasksub
        >>> dasksub.NSC(rank=4).obstacle(4, [50, 50])
        'rank = 4, but the data has 4 features, ...'
        """
        return self._obstacle(self._setting({}), n_features, class_sizes)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the training rows, which are scaled to unit length if ``normalize``.

        An array is copied, in its own type if it is large. A large memory map is used in place,
        and must not change afterwards. A zarr or dask array is read once, into a temporary file.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Flat rows, or a stack of images.
        y : array-like of shape (n_samples,)
            The labels.

        Returns
        -------
        self

        Examples
        --------
        >>> import dasksub
        >>> model = dasksub.NSC(rank=1).fit([[1, 0], [2, 0], [0, 1]], ["a", "a", "b"])
        >>> model.classes_.tolist()
        ['a', 'b']
        """
        self.check_parameters()
        X = mapped_copy(X) if is_chunked(X) else X
        rows, labels = validate_data(self, _flat(X), _checkable(y), ensure_all_finite=False)
        check_classification_targets(labels)
        classes, indices = np.unique(labels, return_inverse=True)
        training = TrainingSet(_dictionary(rows, bool(self.normalize)), indices)
        if reason := self.obstacle(rows.shape[1], training.class_sizes):
            raise ValueError(reason)
        self.classes_, self.training_, self.normalized_ = classes, training, self.normalize
        self.sample_shape_ = np.shape(X)[1:] if getattr(X, "ndim", 0) > 2 else rows.shape[1:]
        self.n_iter_ = 1  # scikit-learn asks for it; a Verdict has each sample's iterations
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Predict each sample's class.

        Where all classes tie it is the first, with a warning. Samples that did not converge are
        warned of too.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Flat rows, or a stack of images.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.

        Examples
        --------
        >>> import dasksub
        >>> model = dasksub.NSC(rank=1).fit([[1, 0], [2, 0], [0, 1]], ["a", "a", "b"])
        >>> model.predict([[4, 3], [3, 4]]).tolist()
        ['a', 'b']
        """
        verdict = self._decide(X)
        warn_unless_converged(verdict.converged)
        if ties := np.count_nonzero(verdict.prediction < 0):
            warnings.warn(
                f"All classes tie for {ties} of {len(verdict.prediction)} samples, which get the "
                f"first class, {self.classes_[0]}. Either they are zero, or alpha is so large that "
                "their codes are, or every class fits them exactly.",
                stacklevel=2,
            )
        return self.classes_[np.maximum(verdict.prediction, 0)]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Measure the accuracy.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Flat rows, or a stack of images.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
            The share of samples that `predict` gets right.

        Examples
        --------
        >>> import dasksub
        >>> model = dasksub.NSC(rank=1).fit([[1, 0], [2, 0], [0, 1]], ["a", "a", "b"])
        >>> model.score([[4, 3], [3, 4]], ["a", "a"])
        0.5
        """
        return float(super().score(X, _checkable(y), sample_weight))

    def residuals(self, X: ArrayLike) -> FloatArray:
        """Measure how far each class's fit is from each scaled sample.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Flat rows, or a stack of images.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Unsquared distances in the decision norm, in the order of ``classes_``.

        Examples
        --------
        >>> import dasksub
        >>> model = dasksub.NSC(rank=1).fit([[1, 0], [2, 0], [0, 1]], ["a", "a", "b"])
        >>> model.residuals([[4, 3]]).round(2).tolist()
        [[0.6, 0.8]]
        """
        verdict = self.classify(X)
        warn_unless_converged(verdict.converged)
        return verdict.residuals

    def decision_function(self, X: ArrayLike) -> FloatArray:
        """Score the classes for scikit-learn's scorers: higher is likelier.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Flat rows, or a stack of images.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            The negated residuals; with two classes, the second's lead.

        Examples
        --------
        >>> import dasksub
        >>> model = dasksub.NSC(rank=1).fit([[1, 0], [2, 0], [0, 1]], ["a", "a", "b"])
        >>> model.decision_function([[3, 4]]).round(2).tolist()
        [0.2]
        """
        scores = -self.residuals(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def classify(self, X: ArrayLike, *, leave_out: ArrayLike | None = None) -> Verdict:
        """Classify samples, with their residuals and the solver's evidence.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Flat rows, or a stack of images.
        leave_out : array-like of int of shape (n_samples,), optional
            Sample ``i`` is treated as if the training row ``leave_out[i]`` had not been given to
            `fit`.

        Returns
        -------
        Verdict

        Examples
        --------
        >>> import dasksub
        >>> model = dasksub.NSC(rank=1).fit([[1, 0], [2, 0], [0, 1]], ["a", "a", "b"])
        >>> model.classify([[3, 4]]).prediction.tolist()
        [1]
        >>> model.classify([[3, 4]], leave_out=[2]).prediction.tolist()
        [0]
        """
        return self.classify_grid(X, [{}], leave_out=leave_out)[0]

    def classify_grid(
        self,
        X: ArrayLike,
        settings: Sequence[Mapping[str, Any]],
        *,
        leave_out: ArrayLike | None = None,
    ) -> list[Verdict]:
        """Classify samples under several settings, which share what work they can.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Flat rows, or a stack of images.
        settings : sequence of dict
            Each overrides some parameters; ``normalize`` cannot change.
        leave_out : array-like of int of shape (n_samples,), optional
            Sample ``i`` is treated as if the training row ``leave_out[i]`` had not been given to
            `fit`.

        Returns
        -------
        list of Verdict
            One for each setting.

        Examples
        --------
        >>> import dasksub
        >>> model = dasksub.NSC(rank=1).fit([[1, 0], [2, 0], [0, 1]], ["a", "a", "b"])
        >>> verdicts = model.classify_grid([[3, 4]], [{"alpha": 0.1}, {"alpha": 1}])
        >>> [verdict.prediction.tolist() for verdict in verdicts]
        [[1], [1]]
        """
        return self._classify(self._measure, X, settings, leave_out)

    def _classify(
        self, measure: Measure, X: Any, settings: Grid, leave_out: ArrayLike | None
    ) -> list[Verdict]:
        if is_chunked(X) and X.size:
            return self._classify_slabs(measure, X, settings, leave_out)
        rows = self._rows(X)
        complete = [self._usable(overrides) for overrides in settings]
        if not complete:
            return []
        absent = None if leave_out is None else self._left_out(leave_out, len(rows))
        lengths = np.empty(len(rows))

        def measure_part(resolved: list[Setting], part: IntArray) -> list[Verdict]:
            block = rows[part[0] : part[-1] + 1] if absent is None else rows[part]
            samples, lengths[part] = scaled(block, self.normalized_)
            return measure(samples, resolved, None if absent is None else absent[part])

        resolved = self._resolve(complete)
        groups: list[tuple[list[Setting], IntArray]] = [(resolved, np.arange(len(rows)))]
        if absent is not None and any(map(self._follows_data, complete)):
            groups = self._groups(complete, absent)
        blocks = []
        for variant, members in groups:
            blocks += self._in_blocks(members, partial(measure_part, variant))
        order = np.argsort(np.concatenate([part for _, part in groups])) if groups[1:] else None

        verdicts = []
        for given, used, *parts in zip(complete, resolved, *blocks, strict=True):
            values = {name: used[name] for name in given if given[name] == "auto"}
            verdict = Verdict.join(parts, order)
            if absent is not None:
                labels = self.training_.labels[absent]
                emptied = np.flatnonzero(self.training_.class_sizes[labels] == 1)
                verdict.residuals[emptied, labels[emptied]] = np.inf
            prediction = choose(verdict.residuals, lengths, verdict.confidence)
            verdicts.append(replace(verdict, prediction=prediction, fitted=values))
        return verdicts

    def _classify_slabs(
        self, measure: Measure, X: Any, settings: Grid, leave_out: ArrayLike | None
    ) -> list[Verdict]:
        absent = None if leave_out is None else self._left_out(leave_out, X.shape[0])
        found, first = [], 0
        for slab in slabs(X):
            own = None if absent is None else absent[first : (first := first + len(slab))]
            found.append(self._classify(measure, slab, settings, own))
        return [Verdict.join(parts, None) for parts in zip(*found, strict=True)]

    def explain(self, x: ArrayLike) -> Explanation:
        """Give the code, reconstruction and class residuals of one sample.

        Parameters
        ----------
        x : array-like
            One flat row or image.

        Returns
        -------
        Explanation

        Examples
        --------
        >>> import dasksub
        >>> model = dasksub.NSC(rank=1).fit([[1, 0], [2, 0], [0, 1]], ["a", "a", "b"])
        >>> model.explain([3, 4]).reconstruction.round(2).tolist()
        [0.0, 0.8]
        """
        rows = self._rows(np.reshape(x, (1, -1)))
        verdict, sample = self.classify(rows), scaled(rows, self.normalized_)[0][0]
        setting = self._resolve([self._usable({})])[0]
        code, fit, *trust = self._fit_one(sample, setting, int(verdict.residuals.argmin()))
        atoms = np.argsort(-np.abs(code), kind="stable")[: np.count_nonzero(code)]
        return Explanation(
            sample=sample,
            prediction=int(verdict.prediction[0]),
            residuals=verdict.residuals[0],
            atoms=atoms,
            weights=code[atoms],
            atom_classes=self.training_.labels[atoms],
            reconstruction=fit,
            error=sample - fit,
            pixel_weights=trust[0] if trust else None,
        )

    def _setting(self, overrides: Mapping[str, Any]) -> Setting:
        setting = {name: getattr(self, name) for name in self._allowed} | dict(overrides)
        for name, value in setting.items():
            if name not in self._allowed:
                raise ValueError(f'There is no parameter "{name}". {suggest(name, self._allowed)}')
            self._allowed[name].check(name, value)
        return setting

    def _usable(self, overrides: Mapping[str, Any]) -> Setting:
        setting = self._setting(overrides)
        if setting["normalize"] != self.normalized_:
            raise ValueError("normalize shapes the training rows. Fit again to change it.")
        if reason := self._obstacle(setting, self.n_features_in_, self.training_.class_sizes):
            raise ValueError(reason)
        return setting

    def _profiles(self, settings: list[Setting], absent: IntArray | None) -> list[DataProfile]:
        """The profile of the whole training set, or of the set without each of ``absent``."""
        sums = self.training_.sums
        return [sums.profile] if absent is None else sums.profiles_without(absent)

    def _resolve(
        self, settings: list[Setting], profile: DataProfile | None = None
    ) -> list[Setting]:
        """The settings with "auto" replaced: for the whole training set, unless given a profile."""
        resolved = []
        for setting in map(self._implied, settings):
            values = {}
            if "auto" in setting.values():
                profile = profile or self._profiles(settings, None)[0]
                values = self._automatic(setting, profile)
            given = {name: value for name, value in setting.items() if value != "auto"}
            resolved.append(values | given)
        return resolved

    def _groups(
        self, settings: list[Setting], absent: IntArray
    ) -> list[tuple[list[Setting], IntArray]]:
        """The samples that share their "auto" values, those of a refit without their row."""
        by_profile: dict[DataProfile, list[int]] = {}
        for place, profile in enumerate(self._profiles(settings, absent)):
            by_profile.setdefault(profile, []).append(place)
        groups: dict[tuple, tuple[list[Setting], list[int]]] = {}
        for profile, places in by_profile.items():
            resolved = self._resolve(settings, profile)
            key = tuple(tuple(setting.items()) for setting in resolved)
            groups.setdefault(key, (resolved, []))[1].extend(places)
        return [(resolved, np.sort(places)) for resolved, places in groups.values()]

    def _rows(self, X: Any) -> Array:
        """Checked samples. A plain array skips scikit-learn, whose checks outlast small solves."""
        if not hasattr(self, "training_"):
            check_is_fitted(self, "training_")
        X = _flat(X)
        plain = type(X) is np.ndarray and X.dtype.kind in "fiu" and X.size > 0
        if (
            plain
            and X.shape[1:] == (self.n_features_in_,)
            and not hasattr(self, "feature_names_in_")
        ):
            return X
        return validate_data(self, X, reset=False, ensure_all_finite=False)

    def _left_out(self, leave_out: ArrayLike, count: int) -> IntArray:
        rows, n_atoms = np.asarray(leave_out), len(self.training_.atoms)
        whole = rows.shape == (count,) and rows.dtype.kind in "iu"
        if not whole or rows.min() < 0 or rows.max() >= n_atoms:
            raise ValueError(
                f"leave_out needs a training row, from 0 to {n_atoms - 1}, for each of the "
                f"{count} samples."
            )
        return rows.astype(np.int64)

    def _in_blocks(self, members: IntArray, job: Callable[[IntArray], Result]) -> list[Result]:
        """Run ``job`` on consecutive blocks of the samples ``members``, on ``n_jobs`` threads."""
        count = len(members)
        threads = 1 if self.n_jobs is None else effective_n_jobs(self.n_jobs)
        step = min(_BLOCK_ROWS, 1 + _BLOCK_CELLS // self.n_features_in_, -(-count // threads))
        parts = [members[first : first + step] for first in range(0, count, step)]
        if threads == 1 or len(parts) == 1:
            return [job(part) for part in parts]
        with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
            return list(pool.map(job, parts))


def _dictionary(rows: Array, normalize: bool) -> Dictionary:
    """Rows that a host's workers share are scaled once for them all."""
    if not (name := name_of(rows)):
        return Dictionary(scaled_atoms(rows, normalize, copy=not is_mapped(rows)))
    name = f"{name} normalize={normalize}"
    return Dictionary(shared(name, lambda _: scaled_atoms(rows, normalize, copy=False)), name)


def _flat(X: Any) -> Any:
    """A stack of images, or of a decomposition's cores, as rows."""
    return np.reshape(np.asarray(X), (len(X), -1)) if getattr(X, "ndim", 0) > 2 else X


def _checkable(y: Any) -> Any:
    """Labels in a dtype that scikit-learn can check, which that of zarr's text is not."""
    is_text = isinstance(getattr(y, "dtype", None), np.dtypes.StringDType)
    return np.asarray(y).astype(object) if is_text else y


def warn_unless_converged(converged: BoolArray) -> None:
    if not converged.all():
        warnings.warn(
            f"{np.count_nonzero(~converged)} of {len(converged)} samples did not reach tol. "
            "Raise max_iter or tol; classify() gives each sample's gap.",
            ConvergenceWarning,
            stacklevel=3,
        )
