from itertools import permutations

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_blobs
from sklearn.utils.estimator_checks import check_estimator

from dasksub.estimators.clustering import KMeans, match_clusters
from dasksub.solvers import pairwise
from dasksub.solvers.density_peaks import density_peaks

both_seedings = pytest.mark.parametrize("seeding", ["k-means++", "density_peaks"])


@both_seedings
@pytest.mark.filterwarnings("ignore")
def test_it_is_a_scikit_learn_estimator(seeding):
    check_estimator(KMeans(seeding=seeding, n_init=2))


@both_seedings
def test_it_finds_blobs_in_a_stack_of_cores(seeding):
    points, labels = make_blobs(2500, 12, centers=5, random_state=0)
    cores = points.reshape(-1, 4, 3).astype(np.float32)
    model = KMeans(5, seeding, random_state=0).fit(cores)
    np.testing.assert_array_equal(match_clusters(model.labels_, labels), labels)
    np.testing.assert_array_equal(model.predict(cores), model.labels_)


@pytest.mark.parametrize("seed", range(3))
def test_strips_give_the_peaks_of_the_whole_matrix(seed, monkeypatch):
    monkeypatch.setattr(pairwise, "_STRIP_VALUES", 1)
    points = make_blobs(300, 4, centers=6, cluster_std=3, random_state=seed)[0] + 1e6
    distances = squareform(pdist(points))
    density = np.exp(-((distances / np.quantile(pdist(points), 0.02)) ** 2)).sum(axis=1) - 1
    separation = np.where(density > density[:, None], distances, np.inf).min(axis=1)
    np.testing.assert_array_equal(density_peaks(points, 6), np.argsort(-density * separation)[:6])


@pytest.mark.filterwarnings("error")
def test_repeated_points_get_distinct_seeds():
    points = np.repeat(np.random.default_rng(0).normal(size=(4, 3)), 10, axis=0)
    assert sorted(density_peaks(points, 4) // 10) == [0, 1, 2, 3]
    assert list(density_peaks(points[:1], 1)) == [0]


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match=r'"density-peaks" is not allowed.* or "density_peaks"'):
        KMeans(seeding="density-peaks").fit(np.eye(9))
    with pytest.raises(ValueError, match="Ask for fewer clusters"):
        KMeans(5, "density_peaks").fit(np.eye(3))


@pytest.mark.parametrize("seed", range(5))
def test_the_matching_is_the_best_of_all(seed):
    clusters, labels = np.random.default_rng(seed).integers(0, 4, (2, 40))
    best = max(np.sum(np.array(order)[clusters] == labels) for order in permutations(range(4)))
    assert np.sum(match_clusters(clusters, labels) == labels) == best


def test_a_spare_cluster_gets_no_label():
    labels = np.array([7, 7, 7, 2, 2], np.uint8)
    assert list(match_clusters([5, 5, 9, 0, 0], labels)) == [7, 7, -1, 2, 2]
    assert list(match_clusters([1] * 5, labels)) == [7] * 5


@pytest.mark.parametrize("seeding", ["k-means++", "density_peaks"])
def test_predict_finds_the_nearest_centre_far_from_the_origin(seeding):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3)) + 4 * rng.integers(2, size=(200, 3)) + [1.7e9, 0, 0]
    model = KMeans(8, seeding=seeding, random_state=0).fit(x)
    nearest = np.linalg.norm(x[:, None] - model.cluster_centers_, axis=2).argmin(axis=1)
    assert model.predict(x).tolist() == nearest.tolist() == model.labels_.tolist()
