import numpy as np
import pytest
from sklearn import decomposition, impute, preprocessing

from dasksub.pipeline.cache import Cache
from dasksub.stages import features
from dasksub.stages.registry import FEATURES

RNG = np.random.default_rng(0)
TRAIN, TEST = RNG.normal(5, 3, (2, 40, 6)) * [1, 10, 0.1, 1e3, 1, 0] + 0.1


def through(step, train, test):
    return step.apply(step.fit(train, np.random.default_rng(0)), test, training=False)


@pytest.mark.parametrize(
    ("step", "oracle"),
    [
        (features.Standardise(), preprocessing.StandardScaler()),
        (features.MinMax(), preprocessing.MinMaxScaler()),
        (features.UnitLength(), preprocessing.Normalizer()),
    ],
)
def test_scalers_agree_with_scikit_learn(step, oracle):
    expected = oracle.fit(TRAIN).transform(TEST)
    np.testing.assert_allclose(through(step, TRAIN, TEST), expected, atol=1e-12)


each_scaler = pytest.mark.parametrize("step", [features.Standardise(), features.MinMax()], ids=repr)
each_precision = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@each_scaler
@each_precision
def test_a_column_that_is_constant_up_to_rounding_becomes_zero(step, dtype):
    values = np.array([0.3, -0.3, 1e-20, 1.7e9, 1e20], dtype)
    shares = np.random.default_rng(0).dirichlet(np.ones(9), 40).astype(dtype)
    x = np.column_stack([np.tile([values, np.nextafter(values, 0)], (20, 1)), sum(shares.T)])
    assert np.ptp(x, axis=0).all()
    scaled = through(step, x, x)
    assert scaled.dtype == dtype and not scaled.any()
    assert not through(step, x[:1], x).any()  # the test rows alone are rounded otherwise
    np.testing.assert_allclose(through(step, x, x[:1] + 2)[0, :3], 2, rtol=1e-6)


@each_scaler
@pytest.mark.parametrize(
    ("dtype", "offset", "unit"),
    [
        (np.float64, 1.7e9, 1),
        (np.float64, 1.7e12, 1),
        (np.float64, 0, 1e-200),
        (np.float64, 0, 1e200),
        (np.float32, 2**30, 256),
        (np.float32, 1e6, 1),
        (np.float32, 0, 1e-30),
    ],
)
def test_a_small_spread_that_is_real_is_scaled(step, dtype, offset, unit):
    steps = np.arange(11.0)[:, None]
    x = (offset + unit * steps).astype(dtype)
    expected = steps / 10 if step.name == "minmax" else (steps - 5) / 10**0.5
    np.testing.assert_allclose(through(step, x, x), expected, atol=1e-6)


@each_precision
def test_imputing_leaves_a_constant_column_constant(dtype):
    x = np.full((20_000, 2), 0.3, dtype)
    x[::7] = np.nan
    assert (through(features.Impute(), x, x) == dtype(0.3)).all()


@pytest.mark.parametrize("strategy", ["mean", "median"])
def test_imputing_agrees_with_scikit_learn(strategy):
    train, test = (np.where(RNG.random(x.shape) < 0.3, np.nan, x) for x in (TRAIN, TEST))
    train[:, 0] = np.nan
    oracle = impute.SimpleImputer(strategy=strategy, keep_empty_features=True).fit(train)
    filled = through(features.Impute(strategy=strategy), train, test)
    np.testing.assert_allclose(filled, oracle.transform(test))


@pytest.mark.parametrize("shape", [(60, 12), (12, 60)])
def test_pca_agrees_with_scikit_learn_and_keeps_the_mean_by_default(shape):
    train, test = RNG.normal(3, 1, (2, *shape))
    oracle, step = decomposition.PCA(5, svd_solver="full").fit(train), features.PCA(rank=5)
    centred = through(features.PCA(rank=5, centre=True), train, test)
    np.testing.assert_allclose(abs(centred), abs(oracle.transform(test)), atol=1e-9)
    np.testing.assert_allclose(abs(through(step, train, test)), abs(test @ oracle.components_.T))
    lost = ((test - oracle.inverse_transform(oracle.transform(test))) ** 2).sum(axis=1)
    np.testing.assert_allclose(step.reconstruction_error(step.fit(train, RNG), test), lost)


def test_one_pca_serves_every_rank():
    narrow, wide = features.PCA(rank=2), features.PCA(rank=4, centre=True)
    shared = narrow.fit_form([narrow, wide])
    assert shared.identity == wide.fit_form([narrow, wide]).identity
    served = narrow.apply(shared.fit(TRAIN, RNG), TEST, training=False)
    np.testing.assert_allclose(served, through(narrow, TRAIN, TEST))


def test_downsampling_averages_blocks():
    image = np.arange(15.0).reshape(1, 3, 5)
    expected = [[[3, 5, 6.5], [10.5, 12.5, 14]]]
    np.testing.assert_allclose(through(features.Downsample(factor=2), image, image), expected)


@pytest.mark.parametrize("name", [name for name in FEATURES if not FEATURES[name].is_users])
def test_the_planned_shape_is_the_real_one_and_the_input_is_left_alone(name):
    needed = {key: 3 for key, default in FEATURES[name].defaults().items() if default is ...}
    step, images = FEATURES[name](**needed), RNG.random((30, 8, 6), np.float32)
    images.flags.writeable = False
    assert step.obstacle((8, 6), 30) is None
    assert through(step, images, images).shape == (30, *step.output_shape((8, 6)))


def test_the_cache_builds_once_and_forgets_the_oldest():
    cache, built = Cache(budget=2500), []
    for key in "abacdab":
        cache.get(key, lambda key=key: built.append(key) or {"x": np.zeros(1000, "u1")})
    assert built == ["a", "b", "c", "d", "b"]
