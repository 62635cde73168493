import numpy as np
import pytest
from numpy.testing import assert_allclose

from dasksub.solvers.atoms import Atoms
from dasksub.solvers.mixture.model import fit_mixture
from dasksub.solvers.mixture.search import MixtureSearch
from tests.planted import smooth_images, speckled
from tests.solvers import robust_oracles as plain


def fitted(train, labels, rank=40):
    return fit_mixture(Atoms(train.reshape(len(train), -1)), labels, rank, is_table=False)


def test_a_class_has_its_rows_mean_and_covariance_with_room_for_a_gain():
    train, labels, *_ = smooth_images()
    scaled = ((train - train.min()) / np.ptp(train)).reshape(len(train), -1)
    for label, one in fitted(train, labels).classes.items():
        rows, factors = scaled[labels == label], one.gaussian.factors
        mean = rows.mean(axis=0)
        assert_allclose(one.gaussian.mean, mean, atol=1e-6)
        expected = np.cov(rows.T, bias=True) + 0.5**2 * np.outer(mean, mean)
        assert_allclose(factors.T @ factors, expected, atol=1e-6)


@pytest.mark.parametrize(("classes", "window", "rank"), [(3, 1, 4), (3, 5, 5), (20, 7, 6)])
def test_the_search_agrees_with_plain_em_on_every_class(classes, window, rank):
    train, labels, test, _ = smooth_images(1, classes, tested=4)
    test[:2] = speckled(test[:2], 0.4)[0]
    test[2:, 3:9, 2:9] = 0.05
    model = fitted(train, labels)
    options = {"rank": rank, "noise": 1.0, "window": window, "tol": 1e-9, "max_iter": 20}
    search = MixtureSearch(model, test.shape[1:], **options)
    for image in test:
        x = (image - model.low) / model.width
        counts, edges = np.histogram(x.clip(0, 1), 16, (0, 1), density=True)
        outliers = 0.3 + 0.7 * counts.clip(0, 4)[np.digitize(x.ravel(), edges[1:-1])]

        def em(gaussian, sigmas, w, x=x, outliers=outliers):
            factors = gaussian.factors[:rank].astype(float)
            return plain.mixture(x, outliers, gaussian.mean, factors, sigmas, w, window)

        start = em(model.common, search.opening, np.full(x.size, 0.5))[1]
        ends = [em(one.gaussian, search.sigmas, start) for one in model.classes.values()]
        scores = np.array([score for score, _ in ends]) - np.log(classes)
        fit, best = search.fit(image.ravel()), scores.argmax()
        assert fit.scores.argmax() == best
        assert_allclose(fit.weights, ends[best][1], atol=2e-3)
        finalists = np.argsort(-fit.scores)[:3]
        assert_allclose(fit.scores[finalists], scores[finalists], atol=0.05)
