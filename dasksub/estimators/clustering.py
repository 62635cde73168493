"""k-means with a choice of seeding, and the matching of clusters to labels."""

from typing import Any, Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn import cluster
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.metrics import pairwise_distances_argmin
from sklearn.metrics.cluster import contingency_matrix
from sklearn.utils.validation import check_is_fitted, validate_data

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.errors import InputError
from dasksub.estimators import parameters as allow
from dasksub.solvers.density_peaks import density_peaks

_ALLOWED = {
    "n_clusters": allow.COUNT,
    "seeding": allow.Allowed(("k-means++", "density_peaks")),
    "n_init": allow.COUNT,
}


class KMeans(ClusterMixin, BaseEstimator):
    """Lloyd's algorithm on flat rows, or on stacks of images or cores.

    Parameters
    ----------
    n_clusters : int, default=8
    seeding : "k-means++" or "density_peaks", default="k-means++"
        "density_peaks" has one start and no randomness; its time grows with the square of the
        number of samples.
    n_init : int, default=10
        The random starts of "k-means++", of which the best is kept.
    random_state : int, RandomState or None
        The seed of those starts.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each training sample's cluster.
    cluster_centers_ : ndarray of shape (n_clusters, n_values)
        The centres, as flat rows.
    inertia_ : float
        The sum of the squared distances to the nearest centre.
    n_iter_ : int

    Examples
    --------
    >>> from dasksub.estimators.clustering import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0.0], [1.0], [10.0], [11.0]])
    >>> sorted(model.cluster_centers_.ravel().tolist())
    [0.5, 10.5]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        seeding: str = "k-means++",
        n_init: int = 10,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.seeding = seeding
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Flat rows, or a stack of images.
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> from dasksub.estimators.clustering import KMeans
        >>> model = KMeans(2, random_state=0).fit([[0.0], [1.0], [10.0], [11.0]])
        >>> model.inertia_
        1.0
        """
        allow.check(self, _ALLOWED)
        points = self._points(X, reset=True)
        if len(points) < self.n_clusters:
            raise InputError(
                f"n_clusters = {self.n_clusters} is above n_samples = {len(points)}. "
                "Ask for fewer clusters."
            )
        lloyd = cluster.KMeans(self.n_clusters, n_init=self.n_init, random_state=self.random_state)
        if self.seeding == "density_peaks":
            lloyd.set_params(init=points[density_peaks(points, self.n_clusters)], n_init=1)
        lloyd.fit(points)
        self.labels_, self.cluster_centers_ = lloyd.labels_, lloyd.cluster_centers_
        self.inertia_, self.n_iter_ = lloyd.inertia_, lloyd.n_iter_
        return self

    def predict(self, X: Any) -> IntArray:
        """Find each sample's nearest centre.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Flat rows, or a stack of images.

        Returns
        -------
        ndarray of shape (n_samples,)
            Indices into ``cluster_centers_``.

        Examples
        --------
        >>> from dasksub.estimators.clustering import KMeans
        >>> model = KMeans(2, random_state=0).fit([[0.0], [1.0], [10.0], [11.0]])
        >>> model.cluster_centers_[model.predict([[9.0]])].tolist()
        [[10.5]]
        """
        check_is_fitted(self)
        points = self._points(X, reset=False)
        # Distances come from inner products, which cancel far from the origin; fit centres too.
        origin = self.cluster_centers_.mean(axis=0)
        nearest = pairwise_distances_argmin(points - origin, self.cluster_centers_ - origin)
        return nearest.astype(self.labels_.dtype)

    def _points(self, X: Any, *, reset: bool) -> FloatArray:
        precisions = [np.float64, np.float32]
        samples = validate_data(self, X, reset=reset, allow_nd=True, dtype=precisions)
        return samples.reshape(len(samples), -1)


def match_clusters(clusters: Any, labels: Any) -> Array:
    """Label clusters by the one-to-one matching that gets most samples right.

    Parameters
    ----------
    clusters : array-like of shape (n_samples,)
        Each sample's cluster.
    labels : array-like of int of shape (n_samples,)
        Each sample's class, numbered from 0.

    Returns
    -------
    ndarray of shape (n_samples,)
        The label of each sample's cluster, or -1 if that cluster is left over.

    Examples
    --------
    >>> from dasksub.estimators.clustering import match_clusters
    >>> match_clusters([7, 7, 3, 3, 5], [0, 0, 1, 1, 1]).tolist()
    [0, 0, 1, 1, -1]
    """
    labels = np.asarray(labels)
    if labels.dtype.kind not in "iu" or np.any(labels < 0):
        raise InputError("labels must be class numbers from 0. Encode them with LabelEncoder.")
    counts = contingency_matrix(clusters, labels)
    matched, classes = linear_sum_assignment(counts, maximize=True)
    label_of_cluster = np.full(len(counts), -1)
    label_of_cluster[matched] = np.unique(labels)[classes]
    return label_of_cluster[np.unique(clusters, return_inverse=True)[1]]
