import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, NuSVC

from dasksub.stages.scores import classify

CLASSES = np.array(list("abcdef"))


def answer(estimator, count):
    """Of an estimator that never meets the first class."""
    rng, trained = np.random.default_rng(count), 1 + np.arange(count)
    y = rng.choice(trained, 200)
    x = rng.normal(size=(6, 4))[y] + rng.normal(size=(200, 4))
    estimator.fit(x[:120], CLASSES[y[:120]])
    found = classify(estimator, x[120:], CLASSES, trained)
    assert CLASSES[found.prediction].tolist() == list(estimator.predict(x[120:]))
    return found, x[120:], trained


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("count", [2, 3, 5])
@pytest.mark.parametrize(
    ("estimator", "scorer"),
    [
        (SVC(), "decision_function"),
        (SVC(break_ties=True), "decision_function"),
        (make_pipeline(StandardScaler(), "passthrough", SVC()), "decision_function"),
        (GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2), "decision_function"),
        (KNeighborsClassifier(4), "predict_proba"),
        (KNeighborsClassifier(4, weights="distance", metric="manhattan"), "predict_proba"),
        (MLPClassifier(8, max_iter=20, random_state=0), "predict_proba"),
        (RandomForestClassifier(4, random_state=0), "predict_proba"),
    ],
)
def test_scores_are_the_estimators_own(estimator, scorer, count):
    found, x, trained = answer(estimator, count)
    expected = getattr(estimator, scorer)(x)
    expected = np.column_stack([-expected, expected]) if expected.ndim == 1 else expected
    np.testing.assert_allclose(found.scores[:, trained], expected, atol=1e-5)
    assert np.isneginf(np.delete(found.scores, trained, axis=1)).all()
    assert found.confidence.min() >= 0 and found.confidence.min() < found.confidence.max() <= 1


@pytest.mark.parametrize("count", [3, 5])
def test_margins_of_pairs_become_a_score_for_each_class(count):
    pairs, *_ = answer(NuSVC(nu=0.3, decision_function_shape="ovo"), count)
    np.testing.assert_allclose(pairs.scores, answer(NuSVC(nu=0.3), count)[0].scores, atol=1e-5)


def test_probabilities_that_underflow_keep_their_order():
    found, x, trained = answer(model := GaussianNB(priors=[1, 1e-60, 1e-300]), 3)
    assert not model.predict_proba(x)[:, 1:].astype("float32").any()
    np.testing.assert_allclose(found.scores[:, trained], model.predict_proba(x), atol=1e-6)
    far = classify(model, 30 * x, CLASSES, trained).scores[:, trained]
    assert (model.predict_proba(30 * x) == 0).all(axis=1, where=far < 0.5).any()
    np.testing.assert_array_equal(far.argsort(), model.predict_log_proba(30 * x).argsort())


def test_huge_leads_keep_their_order():
    class Unscaled(LogisticRegression):
        def decision_function(self, x):
            return 1e12 * super().decision_function(x)

    found, x, _ = answer(model := Unscaled(), 2)
    by_lead = found.confidence.astype("float32")[abs(model.decision_function(x)).argsort()]
    assert (np.diff(by_lead) > 0).all()


@pytest.mark.parametrize("parent", [SVC, KNeighborsClassifier, LogisticRegression])
def test_a_parents_scores_are_kept_only_if_they_speak_for_the_subclass(parent):
    class Same(parent):
        def predict(self, x):
            return super().predict(x)

    class Shifted(parent):
        def fit(self, x, y):
            return super().fit(x + 3, y)

        def predict(self, x):
            return super().predict(x + 3)

    np.testing.assert_allclose(answer(Same(), 3)[0].scores, answer(parent(), 3)[0].scores, 1e-4)
    found, *_ = answer(Shifted(), 3)
    assert found.scores is None and "override it too" in found.columns["no_scores"]


class Centroids:
    """Its classes are in falling order."""

    calls = 0

    def fit(self, x, y):
        self.order = np.unique(y)[::-1]
        self.means = np.array([x[y == label].mean(0) for label in self.order])
        self.classes_ = self.order

    def residuals(self, x):
        self.calls += 1
        return np.linalg.norm(x[:, None] - self.means, axis=2)

    def predict(self, x):
        return self.order[self.residuals(np.array(x)).argmin(1)]


def test_residuals_follow_the_estimators_classes_and_are_computed_once():
    found, x, trained = answer(model := Centroids(), 4)
    assert model.calls == 2  # the other is this test's own
    residuals = model.residuals(x)
    np.testing.assert_allclose(found.scores[:, trained], -residuals[:, ::-1], rtol=1e-6)
    least, second = np.sort(residuals).T[:2]
    np.testing.assert_allclose(found.confidence, 1 - least / second)


class Unordered(Centroids):
    def fit(self, x, y):
        super().fit(x, y)
        del self.classes_


class OtherMeaning(Centroids):
    def residuals(self, x, means):
        return np.linalg.norm(x[:, None] - means, axis=2)

    def predict(self, x):
        return self.order[self.residuals(x, self.means).argmin(1)]


@pytest.mark.parametrize(("kind", "cause"), [(Unordered, "classes_"), (OtherMeaning, "means")])
def test_an_unusable_scorer_costs_only_the_scores(kind, cause):
    found, *_ = answer(kind(), 3)
    assert found.scores is None and cause in found.columns["no_scores"]
