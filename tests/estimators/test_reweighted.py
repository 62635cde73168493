import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import normalize

from dasksub import CESR, RRC
from tests.planted import smooth_images, speckled
from tests.solvers import robust_oracles as plain

TIGHT = {"floor": 0, "tol": 1e-9, "max_iter": 5000}


def problem(seed, shape=(14, 12)):
    """Training images, their labels, speckled test images, and the same as the oracles' A and x."""
    train, labels, test, _ = smooth_images(seed, shape=shape, tested=4)
    test = speckled(test, 0.25, seed)[0]
    atoms, samples = (normalize(one.reshape(len(one), -1)) for one in (train, test))
    return train, labels, test, atoms.T, samples


def code_of(why, count):
    code = np.zeros(count)
    code[why.atoms] = why.weights
    return code


@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("loss", plain.WEIGHTS)
def test_rrc_ends_where_a_plain_round_changes_nothing(penalty, loss):
    train, labels, test, A, samples = problem(0)
    model = RRC(penalty=penalty, loss=loss, alpha=0.01, tau=0.7, **TIGHT).fit(train, labels)
    for image, x in zip(test, samples, strict=True):
        why = model.explain(image)
        z, w = code_of(why, len(train)), why.pixel_weights
        assert_allclose(why.error, x - A @ z, atol=1e-10)
        assert_allclose(w, plain.rrc_weights(x - A @ z, 0.7, loss), atol=1e-6)
        assert_allclose(z, plain.rrc_code(A, x, w, 0.01, penalty), atol=1e-6)
        assert_allclose(why.residuals**2, plain.class_errors(A, labels, x, z) ** 2 @ w, atol=1e-9)


@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("shape", [(14, 12), (20, 18)], ids=["double", "single"])
def test_rrc_at_its_default_tolerance_is_near_the_plain_algorithm(penalty, shape):
    train, labels, test, A, samples = problem(1, shape)
    options = {"penalty": penalty, "alpha": 0.01, "tau": 0.7}
    verdict = RRC(floor=0, **options).fit(train, labels).classify(test)
    expected = np.array([plain.rrc(A, labels, x, tol=1e-4, **options)[0] for x in samples])
    assert_array_equal(verdict.prediction, expected.argmin(axis=1))
    assert_allclose(verdict.residuals, expected, atol=0.05)


@pytest.mark.parametrize(("shape", "tol"), [((14, 12), 1e-9), ((20, 18), 1e-4)])
def test_cesr_is_the_plain_algorithm(shape, tol):
    train, labels, test, A, samples = problem(2, shape)
    model = CESR(alpha=0, **TIGHT | {"tol": tol}).fit(train, labels)
    for image, x in zip(test, samples, strict=True):
        why, (correntropies, z, w) = model.explain(image), plain.cesr(A, labels, x)
        assert_allclose(code_of(why, len(train)), z, atol=100 * tol)
        assert_allclose(why.pixel_weights, w, atol=100 * tol)
        losses = 1 - correntropies
        assert_allclose(why.residuals**2 / sum(why.residuals**2), losses / sum(losses), atol=1e-3)


@pytest.mark.parametrize("model", [RRC(penalty="l1"), CESR()], ids=repr)
def test_a_sparse_code_gives_its_concentration_as_confidence(model):
    train, labels, test, *_ = problem(3)
    confidences = model.fit(train, labels).classify(test).confidence
    for image, confidence in zip(test, confidences, strict=True):
        why = model.explain(image)
        shares = np.bincount(why.atom_classes, abs(why.weights)) / abs(why.weights).sum()
        assert confidence == pytest.approx((4 * shares.max() - 1) / 3)
