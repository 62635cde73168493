"""What RRC, CESR, NMR and MixtureNSC must all do."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from dasksub import CESR, CRC, NMR, NSC, RRC, SRC, MixtureNSC
from tests.planted import smooth_images, speckled

WEIGHING = [RRC(), RRC(penalty="l1"), CESR(), MixtureNSC()]
each_model = pytest.mark.parametrize("model", [*WEIGHING, NMR()], ids=repr)
each_weighing = pytest.mark.parametrize("model", WEIGHING, ids=repr)


@pytest.mark.parametrize("kind", [RRC, CESR, MixtureNSC])
@pytest.mark.filterwarnings("ignore")
def test_passes_scikit_learns_checks(kind):
    check_estimator(kind())


@each_model
def test_scale_order_block_and_pickling_change_nothing(model):
    train, labels, test, _ = smooth_images()
    expected = clone(model).fit(train, labels).residuals(test)
    for scale in 1e-30, 255, 1e30:
        found = clone(model).fit(train * scale, labels).residuals(test * scale)
        assert_allclose(found, expected, atol=1e-4)
    fitted = pickle.loads(pickle.dumps(clone(model).fit(train[::-1], labels[::-1])))
    assert_allclose([fitted.residuals(image[None])[0] for image in test], expected, atol=1e-4)
    assert_allclose(fitted.set_params(n_jobs=3).residuals(test), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "shape"),
    [*((model, shape) for model in WEIGHING for shape in [(14, 12), (12,)]), (NMR(), (14, 12))],
    ids=repr,
)
def test_leaving_a_row_out_is_refitting_without_it(model, shape):
    train, labels, *_ = smooth_images(per_class=7)
    kept = np.flatnonzero(np.arange(28) // 4 < np.array([7, 4, 2, 1])[labels])
    train, labels = train[kept] if shape[1:] else train[kept, 0], labels[kept]
    rows = np.random.default_rng(0).permutation(len(train))
    verdict = clone(model).fit(train, labels).classify(train[rows], leave_out=rows)
    for row, residuals in zip(rows, verdict.residuals, strict=True):
        refit = clone(model).fit(np.delete(train, row, axis=0), np.delete(labels, row))
        expected = refit.classify(train[[row]]).residuals[0]
        assert_allclose(residuals[refit.classes_], expected, rtol=1e-4, atol=1e-4)
        assert np.isinf(np.delete(residuals, refit.classes_)).all()


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (RRC(), [{"alpha": 0.1}, {}, {"penalty": "l1"}, {"loss": "gkrsl", "tau": 0.8, "floor": 0}]),
        (CESR(), [{"alpha": 0}, {}, {"floor": 3}]),
        (NMR(), [{"alpha": 1}, {}]),
        (MixtureNSC(), [{"rank": 2}, {}, {"rank": 50, "noise": 2, "window": 1}]),
    ],
)
def test_a_grid_equals_separate_estimators(model, settings):
    train, labels, test, _ = smooth_images()
    grid = model.fit(train, labels).classify_grid(test, settings)
    for setting, verdict in zip(settings, grid, strict=True):
        expected = clone(model).set_params(**setting).fit(train, labels).classify(test)
        assert_allclose(verdict.residuals, expected.residuals, atol=1e-9)
        assert verdict.fitted == expected.fitted


@each_model
def test_an_unfinished_sample_is_reported(model):
    train, labels, test, _ = smooth_images()
    test, fitted = speckled(test, 0.3)[0], clone(model).fit(train, labels)
    assert fitted.classify(test).converged.all()
    verdict = fitted.set_params(max_iter=1).classify(test)
    assert (verdict.gap > model.tol).all()
    assert_array_equal(verdict.iterations, 1)
    with pytest.warns(ConvergenceWarning, match="8 of 8 samples"):
        fitted.predict(test)


@each_weighing
def test_the_pixel_weights_find_the_noise(model):
    train, labels, test, truth = smooth_images(shape=(32, 32))
    spoilt, hit = speckled(test, 0.4)
    fitted = clone(model).fit(train, labels)
    assert_array_equal(fitted.predict(spoilt), truth)
    weights = fitted.explain(spoilt[0]).pixel_weights.reshape(32, 32)
    assert weights[~hit[0]].mean() > 0.85
    assert weights[abs(spoilt - test)[0] > 0.3].max() < 0.2


@each_model
@pytest.mark.filterwarnings("error")
def test_zero_duplicate_and_constant_images(model):
    train, labels, test, truth = smooth_images()
    train = np.concatenate([train, train[:5], np.zeros((2, 14, 12)), np.ones((1, 14, 12))])
    labels = np.concatenate([labels, labels[:5], [0, 4, 5]])
    test[0], test[1] = 0, train[1]
    verdict = clone(model).fit(train, labels).classify(test)
    assert np.isfinite(verdict.residuals).all()
    assert_array_equal(verdict.prediction[1:], truth[1:])
    blank = clone(model).fit(np.zeros((4, 14, 12)), [0, 0, 1, 1]).classify(test)
    assert_array_equal(blank.prediction, -1)


@pytest.mark.parametrize(
    ("model", "plain"),
    [(RRC(), CRC()), (RRC(penalty="l1"), SRC()), (CESR(), SRC()), (MixtureNSC(), NSC())],
    ids=repr,
)
@pytest.mark.parametrize("load", [load_iris, load_wine, load_digits])
def test_defaults_do_not_collapse_on_clean_rows(model, plain, load):
    x, y = (part[:300] for part in load(return_X_y=True))
    if load is load_digits and not isinstance(model, MixtureNSC):  # mostly blank, like MNIST
        x = np.pad(x.reshape(-1, 8, 8), ((0, 0), (4, 4), (4, 4)))
    ours, theirs = (one.fit(x[::2], y[::2]).score(x[1::2], y[1::2]) for one in (model, plain))
    assert ours >= theirs - 0.05  # so few rows are noisy; a collapse of the scale costs 20 points


def test_one_glaring_training_pixel_does_not_set_the_mixtures_range():
    train, labels, test, truth = smooth_images()
    train[0, 0, 0] = 1000
    assert_array_equal(MixtureNSC().fit(train, labels).predict(speckled(test, 0.3)[0]), truth)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (RRC(penalty="l0"), 'Use "l2" or "l1"'),
        (RRC(loss="huber"), '"logistic" or "correntropy" or "gkrsl"'),
        (RRC(tau=1), "above 0 and below 1"),
        (CESR(floor=-1), "from 0 up"),
        (NMR(alpha=0), "a positive number"),
        (MixtureNSC(window=4), "an odd number"),
    ],
)
def test_a_parameter_out_of_range_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*smooth_images()[:2])
