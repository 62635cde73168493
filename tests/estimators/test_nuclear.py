import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import normalize

from dasksub import NMR, InputError
from tests.planted import smooth_images
from tests.solvers import robust_oracles as plain


@pytest.mark.parametrize("shape", [(14, 12), (4, 5), (18, 20)], ids=["tall", "few", "single"])
@pytest.mark.parametrize("alpha", [0.05, 1])
def test_the_gap_bounds_the_excess_over_plain_admm(shape, alpha):
    train, labels, test, _ = smooth_images(shape=shape, tested=2)
    test[:, : shape[0] // 2, : shape[1] // 2] = 1
    A = normalize(train.reshape(len(train), -1)).T
    model, coder = NMR(alpha=alpha).fit(train, labels), plain.nmr_coder(A, alpha, 300)
    for image in test / np.linalg.norm(test, axis=(1, 2), keepdims=True):
        residuals, z = plain.nmr(A, labels, image, coder, alpha=alpha, mu=300, tol=1e-6)
        least = plain.nmr_objective(A, image, z, alpha)
        for tol in 1e-2, 3e-5:
            why, code = model.set_params(tol=tol, max_iter=5000).explain(image), np.zeros(len(z))
            code[why.atoms] = why.weights
            objective = plain.nmr_objective(A, image, code, alpha)
            assert 1 - least / objective - 1e-6 <= model.classify(image[None]).gap[0] <= tol
        assert_allclose(why.residuals, residuals, atol=0.02)


def test_a_pixels_channels_lie_side_by_side():
    train, labels, test, _ = smooth_images()
    colour = NMR().fit(train.reshape(-1, 14, 4, 3), labels).residuals(test.reshape(-1, 14, 4, 3))
    assert_array_equal(colour, NMR().fit(train, labels).residuals(test))


def test_flat_rows_are_refused():
    with pytest.raises(InputError, match="NMR needs images"):
        NMR().fit(np.eye(4), [0, 0, 1, 1])
