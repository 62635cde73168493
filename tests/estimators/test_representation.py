import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.datasets import load_digits
from sklearn.linear_model import LassoLars, Ridge
from sklearn.preprocessing import normalize

from dasksub import CRC, NSC, SRC, RobustNSC, RobustSRC

SHAPES = [(60, 7), (30, 40), (24, 784)]  # the last is compressed


def problem(count, features):
    rows = np.random.default_rng(count).random((count + 3, features)) ** 3
    return rows[3:], np.tile(["b", "c", "a"], count // 3), rows[:3]


def class_residuals(train, labels, test, codes, norm):
    fits = [(codes * (labels == label)) @ normalize(train) for label in "abc"]
    return np.linalg.norm(normalize(test) - fits, norm, axis=2).T


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("norm", [1, 2])
def test_src_agrees_with_lars(shape, norm):
    train, labels, test = problem(*shape)
    oracle = LassoLars(alpha=0.02 / shape[1], fit_intercept=False)
    codes = oracle.fit(normalize(train).T, normalize(test).T).coef_
    model = SRC(alpha=0.02, decision=f"l{norm}").fit(train, labels)
    assert_allclose(model.sparse_code(test).toarray(), codes, atol=1e-8)
    assert_allclose(model.residuals(test), class_residuals(train, labels, test, codes, norm))


@pytest.mark.parametrize("shape", SHAPES)
def test_crc_agrees_with_ridge_regression(shape):
    train, labels, test = problem(*shape)
    codes = Ridge(0.02, fit_intercept=False).fit(normalize(train).T, normalize(test).T).coef_
    found = CRC(alpha=0.02).fit(train, labels).residuals(test)
    assert_allclose(found, class_residuals(train, labels, test, codes, 2), rtol=1e-10)


@pytest.mark.parametrize("shape", SHAPES[:2])
@pytest.mark.parametrize(
    ("options", "rtol"),
    [
        ({}, 1e-3),
        ({"tol": 1e-6, "decision": "l2"}, 1e-6),
        ({"solver": "irls"}, 0.02),
        ({"solver": "split_bregman", "mu": 3, "max_iter": 2000}, 0.02),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_robust_src_agrees_with_a_linear_program(shape, options, rtol):
    train, labels, test = problem(*shape)
    atoms, samples = normalize(train), normalize(test)
    bounds = {"A_ub": np.vstack([atoms, -atoms]), "b_ub": np.full(2 * len(atoms), 0.5)}
    optimum = [-linprog(-x, **bounds, bounds=(-1, 1)).fun for x in samples]
    model = RobustSRC(alpha=0.5, **options).fit(train, labels)
    codes = model.sparse_code(test).toarray()
    assert_allclose(abs(samples - codes @ atoms).sum(1) + abs(codes).sum(1) / 2, optimum, rtol=rtol)
    expected = class_residuals(train, labels, test, codes, int(model.decision[1]))
    assert_allclose(model.residuals(test), expected)


def test_codes_of_several_blocks_keep_their_order():
    rows, labels = load_digits(return_X_y=True)
    model = SRC(alpha=0.1).fit(rows[:300], labels[:300])
    codes = model.sparse_code(rows)
    assert codes.shape == (len(rows), 300)
    assert_allclose(
        codes[1020:1030].toarray(), model.sparse_code(rows[1020:1030]).toarray(), atol=1e-5
    )


@pytest.mark.parametrize(("plain", "robust"), [(NSC, RobustNSC), (SRC, RobustSRC)])
def test_robust_defaults_withstand_corrupted_features(plain, robust):
    random = np.random.default_rng(0)
    labels = np.arange(140) % 5
    rows = np.einsum(
        "ir,irf->if", random.normal(size=(140, 3)), random.normal(size=(5, 3, 90))[labels]
    )
    test = np.where(random.random((40, 90)) < 0.3, random.normal(0, 40, (40, 90)), rows[100:])
    scores = [k().fit(rows[:100], labels[:100]).score(test, labels[100:]) for k in (plain, robust)]
    assert scores[0] < 0.7 < 0.9 < scores[1]


@pytest.mark.parametrize("kind", [SRC, RobustSRC])
def test_confidence_is_the_sparsity_concentration_index(kind):
    rng = np.random.default_rng(0)
    x, y, new = rng.random((60, 12)), np.arange(60) % 3, rng.random((9, 12))
    model = kind(alpha=0.02).fit(x, y)
    codes = np.abs(model.sparse_code(new).toarray())
    largest = np.max([codes[:, y == label].sum(axis=1) for label in range(3)], axis=0)
    expected = (3 * largest / codes.sum(axis=1) - 1) / 2
    np.testing.assert_allclose(model.classify(new).confidence, expected, atol=1e-9)


def test_confidence_without_a_sparse_code_compares_the_two_least_residuals():
    rng = np.random.default_rng(0)
    model = CRC().fit(rng.random((60, 12)), np.arange(60) % 4)
    verdict = model.classify(np.vstack([rng.random((9, 12)), np.zeros(12)]))
    least, second = np.sort(verdict.residuals[:9]).T[:2]
    np.testing.assert_allclose(verdict.confidence, [*(1 - least / second), 0])
