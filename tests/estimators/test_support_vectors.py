import numpy as np
import pytest
from sklearn.svm import SVC

from dasksub.estimators import support_vectors


def predictions(machine, x):
    return support_vectors.classify(machine, x)[0].tolist()


@pytest.mark.parametrize("n_classes", [2, 3, 9])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "linear", "C": 0.1},
        {"kernel": "poly", "degree": 2, "coef0": 1.5, "gamma": 0.3},
        {"kernel": "poly", "degree": 0},
        {"kernel": "sigmoid", "gamma": "auto", "coef0": -0.5},
        {"class_weight": "balanced", "C": 30},
    ],
    ids=str,
)
def test_predictions_and_scores_are_libsvms(n_classes, options, monkeypatch):
    monkeypatch.setattr(support_vectors, "_BLOCK_CELLS", 5000)
    rng = np.random.default_rng(n_classes)
    y = rng.integers(n_classes, size=700)
    # The classes overlap, so that votes often tie.
    x = (rng.normal(size=(n_classes, 5))[y] + 1.5 * rng.normal(size=(700, 5))).astype(np.float32)
    machine = SVC(**options).fit(x[:200], np.array(list("qwertyuio"))[y[:200]])
    assert predictions(machine, x[200:]) == machine.predict(x[200:]).tolist()
    if options.get("degree") != 0:  # a margin of 0 has another winner there than in predict
        scores = support_vectors.classify(machine, x[200:])[1]
        scores = scores[:, 1] if n_classes == 2 else scores
        np.testing.assert_allclose(scores, machine.decision_function(x[200:]), atol=1e-9)


TIMES = {
    "one moment": lambda draw: 1.7e9 + 0 * draw,
    "a few minutes": lambda draw: 1.7e9 + 100 * draw,
    "yearly batches": lambda draw: 1.7e9 + 3e7 * draw,
    "yearly batches in milliseconds": lambda draw: 1.7e12 + 3e10 * draw,
    "zero for unknown": lambda draw: 1.7e9 * (draw > 2),
}


def with_times(times, n_classes=3):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=500)
    x = rng.normal(size=(n_classes, 5))[y] + rng.normal(size=(500, 5))
    return np.column_stack([x, TIMES[times](rng.integers(8, size=500))]), y


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("times", TIMES)
@pytest.mark.parametrize("gamma", ["auto", "scale"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
def test_a_column_of_unix_times_changes_no_prediction(kernel, gamma, times, n_classes):
    x, y = with_times(times, n_classes)
    machine = SVC(kernel=kernel, gamma=gamma, degree=1, max_iter=5000).fit(x[:200], y[:200])
    assert predictions(machine, x[200:]) == machine.predict(x[200:]).tolist()


@pytest.mark.parametrize("columns", [slice(None), slice(5, None)], ids=["among others", "alone"])
@pytest.mark.parametrize("times", TIMES)
def test_unix_times_do_not_send_the_radial_kernel_back_to_libsvm(times, columns, monkeypatch):
    x, y = with_times(times)
    machine = SVC(gamma="auto").fit(x[:200, columns], y[:200])
    expected = machine.predict(x[200:, columns])
    monkeypatch.setattr(machine, "decision_function", None)
    assert predictions(machine, x[200:, columns]) == expected.tolist()
