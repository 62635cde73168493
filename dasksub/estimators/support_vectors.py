"""An SVC's predictions and scores by matrix products; libsvm takes one pair of rows at a time."""

import copy

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.compat.sklearn import fitted_gamma

_BLOCK_CELLS = 2**22
_KERNELS = ("rbf", "linear", "poly", "sigmoid")
_WIDE = 1e6  # gamma times a column's squared range, from which its products drown the others'


def classify(machine: SVC, x: FloatArray) -> tuple[Array, FloatArray, FloatArray] | None:
    """``machine.predict(x)``, with what `tally` gives; None for a machine that needs libsvm.

    Rows whose votes rounding could change are left to libsvm too.
    """
    gamma = fitted_gamma(machine)
    if gamma is None or machine.break_ties or machine.kernel not in _KERNELS:
        return None
    kernel = (_RadialKernel if machine.kernel == "rbf" else _ProductKernel)(machine, gamma)
    # The rounding errors of a sum grow with the root of its length.
    rounding = np.finfo(np.float64).eps * np.sqrt(sum(machine.support_vectors_.shape))
    weight = _by_contest(machine, abs(machine.dual_coef_), np.ones((1, len(machine.support_))))
    count, parts = len(machine.classes_), []
    step = 1 + _BLOCK_CELLS // (len(machine.support_) + count**2)
    for first in range(0, len(x), step):
        block = x[first : first + step].astype(np.float64)
        values, sensitivity = kernel(block)
        margin = _by_contest(machine, machine.dual_coef_, values) + machine.intercept_
        sure = (abs(margin) > rounding * sensitivity[:, None] * weight).all(axis=1)
        if not sure.all():
            libsvm = copy.copy(machine).set_params(decision_function_shape="ovo")
            margin[~sure] = libsvm.decision_function(block[~sure]).reshape(-1, margin.shape[1])
        # For two classes scikit-learn reverses libsvm's sign.
        parts.append(tally(-margin if count == 2 else margin, count))
    winners, scores, leads = map(np.concatenate, zip(*parts, strict=True))
    return machine.classes_[winners], scores, leads


def tally(margin: FloatArray, count: int) -> tuple[IntArray, FloatArray, FloatArray]:
    """From the margins of each pair's first class: the winners, all scores, and the winners' leads.

    The scores are scikit-learn's for "ovr": the votes, plus less than a third for the margins.
    A lead is the winner's margin in its closest contest.
    """
    first, second = np.triu_indices(count, 1)
    against = np.zeros((len(margin), count, count))
    against[:, first, second], against[:, second, first] = margin, -margin
    # A margin of 0 goes to the second class.
    votes = ((against > 0) | ((against == 0) & np.tri(count, k=-1, dtype=bool))).sum(axis=2)
    winners, total = votes.argmax(axis=1), against.sum(axis=2)
    contests = against[np.arange(len(margin)), winners]
    contests[np.arange(len(margin)), winners] = np.inf
    scores = total if count == 2 else votes + total / (3 * (abs(total) + 1))
    return winners, scores, contests.min(axis=1)


class _RadialKernel:
    """Distances come from inner products, which cancel badly far from the origin.

    So columns are centred, and those that still reach far, such as Unix times, are subtracted
    pair by pair.
    """

    def __init__(self, machine: SVC, gamma: float) -> None:
        vectors, self._gamma = machine.support_vectors_, gamma
        self._wide = self._gamma * np.ptp(vectors, axis=0) ** 2 > _WIDE
        self._wide_vectors, self._vectors = vectors[:, self._wide], vectors[:, ~self._wide]
        self._centre = self._vectors.mean(axis=0)
        self._vectors -= self._centre
        self._squares = _squared_lengths(self._vectors)

    def __call__(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The kernel's values, and by how much it magnifies rounding errors in each row."""
        centred = x[:, ~self._wide] - self._centre
        squares = _squared_lengths(centred)
        distances = (-2 * centred) @ self._vectors.T
        distances += self._squares
        distances += squares[:, None]
        if self._wide.any():
            distances += cdist(x[:, self._wide], self._wide_vectors, "sqeuclidean")
        np.maximum(distances, 0, out=distances)
        distances *= -self._gamma
        sensitivity = 1 + 2 * self._gamma * (squares + self._squares.max())
        return np.exp(distances, out=distances), sensitivity


class _ProductKernel:
    """The linear, polynomial and sigmoid kernels, which change if the origin moves."""

    def __init__(self, machine: SVC, gamma: float) -> None:
        self._machine, self._gamma = machine, gamma
        self._longest = _squared_lengths(machine.support_vectors_).max()

    def __call__(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The kernel's values, and by how much it magnifies rounding errors in each row."""
        machine = self._machine
        gamma, degree, coef0 = self._gamma, machine.degree, machine.coef0
        options = {"gamma": gamma, "degree": degree, "coef0": coef0, "filter_params": True}
        values = pairwise_kernels(x, machine.support_vectors_, machine.kernel, **options)
        product = np.sqrt(_squared_lengths(x) * self._longest)
        if machine.kernel == "linear":
            return values, product
        argument = gamma * product + abs(coef0)
        return values, (1 + degree) * argument**degree if machine.kernel == "poly" else argument


def _squared_lengths(rows: FloatArray) -> FloatArray:
    return np.einsum("ij,ij->i", rows, rows)


def _by_contest(machine: SVC, weights: FloatArray, values: FloatArray) -> FloatArray:
    """(samples, pairs of classes): weighted sums over the vectors of each pair."""
    # shares[c, r] is what the vectors of class c add to its contest with the r-th other class.
    edges = np.cumsum(machine.n_support_)[:-1]
    classes = zip(np.hsplit(weights, edges), np.hsplit(values, edges), strict=True)
    shares = np.array([own @ products.T for own, products in classes])
    first, second = np.triu_indices(len(machine.classes_), 1)
    return (shares[first, second - 1] + shares[second, first]).T
