from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize

from dasksub import NSC, RobustNSC
from dasksub.estimators import robust


def problem(size, features):
    random = np.random.default_rng(size)
    rows = random.random((3 * size + 3, features)) ** 3
    return rows[3:], np.tile(["b", "c", "a"], size), rows[:4]  # the last sample is a training row


def leading(rows, rank):
    _, strengths, directions = np.linalg.svd(normalize(rows), full_matrices=False)
    return strengths[:rank, None] * directions[:rank]


@pytest.mark.parametrize(("size", "features"), [(4, 9), (50, 9), (60, 784)])
@pytest.mark.parametrize(("rank", "alpha"), [(3, 0), (8, 0), (3, 0.5), ("full", 1e-4)])
def test_nsc_agrees_with_least_squares(size, features, rank, alpha):
    train, labels, test = problem(size, features)
    found = NSC(rank=rank, alpha=alpha).fit(train, labels).residuals(test)
    for column, label in enumerate("abc"):
        atoms = leading(train[labels == label], features if rank == "full" else rank)
        system = np.vstack([atoms.T, np.sqrt(alpha) * np.eye(len(atoms))])
        codes = np.linalg.lstsq(system, np.pad(normalize(test).T, ((0, len(atoms)), (0, 0))))[0]
        expected = np.linalg.norm(normalize(test) - codes.T @ atoms, axis=1)
        assert_allclose(found[:, column], expected, atol=1e-12)


@pytest.mark.parametrize(("size", "features"), [(20, 9), (30, 784)])
@pytest.mark.parametrize(
    ("solver", "rtol"), [("interior_point", 1e-3), ("split_bregman", 0.02), ("irls", 0.02)]
)
def test_robust_nsc_agrees_with_a_linear_program(size, features, solver, rtol):
    train, labels, test = problem(size, features)
    found = RobustNSC(rank=5, solver=solver).fit(train, labels).classify(test[:2]).residuals
    for column, label in enumerate("abc"):
        basis = leading(train[labels == label], 5)
        duals = [
            linprog(-x, A_eq=basis, b_eq=np.zeros(5), bounds=(-1, 1)) for x in normalize(test[:2])
        ]
        assert_allclose(found[:, column], [-dual.fun for dual in duals], rtol=rtol)


@pytest.mark.parametrize(
    ("model", "sizes", "message"),
    [
        (
            NSC(rank=8, alpha=0),
            [9, 8],
            "every class would fit every sample. Use a rank below 8, or",
        ),
        (NSC(rank=20), [9, 9], "rank = 20, but the data has 8 features, so with alpha = 0"),
        (NSC(rank="full", alpha=0), [9, 2], "a class of 8 or more samples would fit"),
        (RobustNSC(rank="full"), [9, 9], "Use a rank below 8."),
        (NSC(rank=8, alpha=0.1), [9, 9], None),
        (NSC(rank="full"), [9, 9], None),
        (NSC(alpha=0), [9, 9], None),
        (RobustNSC(rank="full"), [7, 7], None),
    ],
)
def test_classes_that_fill_the_space_are_refused(model, sizes, message):
    rows, labels = np.random.default_rng(0).random((sum(sizes), 8)), np.repeat([0, 1], sizes)
    if message is None:
        assert model.obstacle(8, sizes) is None
        assert (model.fit(rows, labels).classify(rows + 0.1).prediction >= 0).all()
    else:
        assert message in model.obstacle(8, sizes)
        with pytest.raises(ValueError, match=message):
            model.fit(rows, labels)


def test_classes_with_the_same_span_tie():
    rows = np.pad(np.random.default_rng(0).random((30, 3)), ((0, 0), (0, 2)))
    verdict = NSC(rank=4).fit(rows[:20], np.arange(20) % 2).classify(rows[20:])
    assert_array_equal(verdict.prediction, -1)


def test_setting_one_regulariser_turns_the_other_off():
    rows, labels = load_digits(return_X_y=True)
    grid = [{"rank": 9}, {"alpha": 0.1}, {"alpha": 0}, {}]
    fitted = [v.fitted for v in NSC().fit(rows, labels).classify_grid(rows[:1], grid)]
    assert fitted == [{"alpha": 0}, {"rank": "full"}, {"rank": 5}, {"rank": "full", "alpha": 5.6}]


@pytest.mark.parametrize("scale", [None, 1e-60, 255, 1e60])
@pytest.mark.parametrize("noise", [0, 12])
def test_robust_predict_solves_less_and_gives_the_least_residual(scale, noise, monkeypatch):
    x, y = load_digits(return_X_y=True)
    test = x[900:1100] + noise * np.random.default_rng(0).random((200, 64)) ** 3
    model = RobustNSC(rank=6, normalize=not scale).fit(x[:900] * (scale or 1), y[:900])
    expected, solved, fit_basis = (
        model.classify(test * (scale or 1)).prediction,
        [],
        robust.fit_basis,
    )
    monkeypatch.setattr(robust, "fit_basis", lambda *a: solved.append(len(a[1])) or fit_basis(*a))
    assert_array_equal(model.predict(test * (scale or 1)), expected)
    assert len(test) <= sum(solved) < 2 * len(test)


def test_robust_predict_keeps_ties():
    rows = np.random.default_rng(0).random((6, 20))
    model = RobustNSC(rank=2).fit(np.vstack([rows, rows[2:4]]), np.repeat(list("adcb"), 2))
    assert model.predict(rows[[0, 2, 4]]).tolist() == ["a", "b", "c"]  # "b" and "d" are alike
    with pytest.warns(UserWarning, match="All classes tie for 1 of 2"):
        model.predict([rows[4], 0 * rows[4]])


def test_a_subclass_predicts_by_its_own_verdict():
    class Contrary(RobustNSC):
        def classify(self, X):
            verdict = super().classify(X)
            return replace(verdict, prediction=verdict.residuals.argmax(axis=1))

    assert Contrary(rank=1).fit([[1, 0], [0, 1]], ["a", "b"]).predict([[9, 1]]).tolist() == ["b"]
