import pickle
import tracemalloc

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from dasksub import FPCA2D, GKRSL, L1PCA2D, PCA2D, R1SVD2D, SVD2D, NuclearNPP2D, SparseNPP2D
from tests.planted import largest_angle, multiply, planted, residuals

STREAMING = [PCA2D, FPCA2D, SVD2D, R1SVD2D, GKRSL]
every_method = pytest.mark.parametrize("method", [*STREAMING, L1PCA2D, NuclearNPP2D, SparseNPP2D])
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@every_method
@pytest.mark.filterwarnings("ignore")
def test_it_is_a_scikit_learn_estimator(method):
    check_estimator(method())


@every_method
@pytest.mark.parametrize("shape", [(9,), (9, 8), (9, 8, 3), (3, 9, 8), (9, 8, 1), (9, 8, 7)])
def test_cores_and_errors_follow_from_the_mean_and_factors(method, shape):
    samples, _ = planted(40, shape, np.minimum(shape, 3))
    samples.flags.writeable = False
    model = pickle.loads(pickle.dumps(method(3).fit(samples)))
    cores = model.transform(samples)
    assert cores.shape[1:] == model.rank_ == model.core_shape(shape)
    for factor in model.factors_:
        np.testing.assert_allclose(factor.T @ factor, np.eye(factor.shape[1]), atol=1e-12)
    expected = multiply(samples - model.mean_, [factor.T for factor in model.factors_])
    np.testing.assert_allclose(cores, expected, atol=1e-12)
    np.testing.assert_allclose(
        model.inverse_transform(cores), multiply(cores, model.factors_) + model.mean_, atol=1e-12
    )
    np.testing.assert_allclose(
        model.reconstruction_error(samples), residuals(samples, model.mean_, model.factors_)
    )


@pytest.mark.parametrize(
    ("rank", "shape", "two_sided", "one_sided"),
    [
        (15, (28, 20), (15, 15), (28, 15)),
        (15, (28, 20, 3), (15, 15, 3), (28, 15, 3)),
        (2, (28, 20, 4), (2, 2, 4), (28, 2, 4)),
        (15, (3, 28, 20), (3, 15, 15), (3, 28, 15)),
        (5, (28, 20, 9), (5, 5, 5), (28, 20, 5)),
        (5, (1, 20), (1, 5), (1, 5)),
        (5, (20,), (5,), (5,)),
        ((1, 5), (20,), (5,), (5,)),
        ("auto", (27, 20, 3), (14, 10, 3), (27, 10, 3)),
        ("full", (28, 20), (28, 20), (28, 20)),
        ([6, 5], (28, 20, 3), (6, 5, 3), None),
        (np.array([6, 5, 2]), (28, 20, 3), (6, 5, 2), None),
        (24, (20, 28), None, (20, 24)),
    ],
)
def test_what_a_rank_means(rank, shape, two_sided, one_sided):
    for model, expected in (SVD2D(rank), two_sided), (PCA2D(rank), one_sided):
        assert (model.obstacle(shape) is None) == (expected is not None)
        assert expected is None or model.core_shape(shape) == expected


@pytest.mark.parametrize(
    ("rank", "shape", "advice"),
    [
        (11, (12, 10), r"above the size of 12 x 10 samples. Use a rank of at most 10, or one for"),
        ((3, 3), (64,), "give them their height and width"),
        (3, (5000,), "at most 4096 long.*give them their height and width"),
    ],
)
def test_fit_raises_the_obstacle(rank, shape, advice):
    with pytest.raises(ValueError, match=advice) as error:
        GKRSL(rank).fit(np.ones((3, *shape)))
    assert str(error.value) == GKRSL(rank).obstacle(shape)


@pytest.mark.parametrize(
    ("method", "name", "values"),
    [
        (GKRSL, "rank", [0, 2.5, True, [], [2, 0], "15", None]),
        (GKRSL, "lam", [0, np.nan, np.inf, "1"]),
        (GKRSL, "p", [-1]),
        (GKRSL, "sigma", [0, "median", None]),
        (SVD2D, "tol", [-1]),
        (SVD2D, "max_iter", [0, 1.5]),
        (PCA2D, "centring", ["slide", None]),
        (R1SVD2D, "loss", ["l2"]),
        (SparseNPP2D, "n_neighbors", [0]),
        (NuclearNPP2D, "beta", [-1]),
    ],
)
def test_bad_parameters_are_named(method, name, values):
    for value in values:
        with pytest.raises(ValueError, match=f"^{name}"):
            method(**{name: value}).check_parameters()


@every_method
def test_the_slides_rule_centres_only_the_training_samples(method):
    samples, _ = planted(40)
    consistent, slides = method(3), method(3, centring="slides")
    np.testing.assert_array_equal(slides.fit_transform(samples), consistent.fit_transform(samples))
    np.testing.assert_array_equal(consistent.transform(samples), slides.project(samples, True))
    uncentred = multiply(samples, [factor.T for factor in slides.factors_])
    np.testing.assert_allclose(slides.transform(samples), uncentred, atol=1e-12)
    np.testing.assert_allclose(
        slides.transform(slides.inverse_transform(uncentred)), uncentred, atol=1e-12
    )


@every_method
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("case", ["full rank", "constant", "zero", "single"])
def test_degenerate_input_is_reconstructed_exactly(method, case, dtype):
    images = np.random.default_rng(0).integers(0, 256, (20, 6, 6)).astype(dtype)
    samples = {
        "full rank": images,
        "constant": np.full_like(images, 77.7),
        "zero": 0 * images,
        "single": images[:1],
    }[case]
    model = method(6 if case == "full rank" else 2).fit(samples)
    assert model.converged_
    np.testing.assert_allclose(
        model.inverse_transform(model.transform(samples)), samples, atol=1e-3
    )
    assert model.reconstruction_error(samples).max() < 1e-9


@every_method
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.int64])
def test_the_storage_type_does_not_change_the_fit(method, dtype):
    pixels = np.clip(128 + 25 * planted(noise=0.2)[0], 0, 255).round()
    expected, model = method(3).fit(pixels), method(3).fit(pixels.astype(dtype))
    assert largest_angle(model.factors_, expected.factors_) < 0.05
    np.testing.assert_allclose(model.mean_, expected.mean_, atol=0.01)


@pytest.mark.parametrize("method", STREAMING)
@pytest.mark.parametrize(("noise", "scale"), [(1e-5, 1), (0.1, 1e25), (0.1, 1e-25)])
def test_single_precision_gives_way_where_it_would_lose_the_residuals(method, noise, scale):
    samples = (scale * planted(ranks=(3, 3), noise=noise)[0]).astype(np.float32)
    expected = method(3).fit(samples.astype(np.float64))
    assert largest_angle(method(3).fit(samples).factors_, expected.factors_) < 1e-9


@every_method
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("rank", [2, "full"])
def test_one_bad_value_among_many_samples_is_refused(method, bad, rank):
    samples = np.random.default_rng(0).normal(size=(50_000, 3, 3))
    samples[-1, 0, 0] = bad
    with pytest.raises(ValueError, match="NaN, infinity or values too large"):
        method(rank).fit(samples)


def test_samples_of_another_shape_are_refused():
    samples, _ = planted()
    model = SVD2D(3).fit(samples)
    for wrong in samples.mT, samples[0], samples.reshape(len(samples), -1):
        with pytest.raises(ValueError, match=r"Pass an array of shape \(n, 12, 10\)"):
            model.transform(wrong)


@pytest.mark.parametrize("method", [FPCA2D, SVD2D, R1SVD2D, GKRSL, L1PCA2D])
def test_running_out_of_iterations_is_reported(method):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model = method(3, max_iter=1).fit(np.random.default_rng(0).normal(size=(50, 8, 8)))
    assert (model.converged_, model.n_iter_) == (False, 1)


@pytest.mark.parametrize("method", STREAMING)
def test_bytes_are_not_copied_whole(method):
    pixels = np.clip(128 + 25 * planted(500, (32, 32))[0], 0, 255).astype(np.uint8)
    samples = np.tile(pixels, (30, 1, 1))
    tracemalloc.start()
    method(4).fit(samples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * samples.nbytes
