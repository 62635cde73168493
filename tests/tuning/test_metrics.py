"""Each metric against scikit-learn's."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as oracle

from dasksub.store.blocks import concatenate
from dasksub.tuning import metrics
from dasksub.tuning.metrics import Undefined


def samples_of(label, prediction, **fields):
    fields = {"label": label, "prediction": prediction} | fields
    fields = {name: np.asarray(values) for name, values in fields.items()}
    samples = np.empty(len(label), [(n, v.dtype, v.shape[1:]) for n, v in fields.items()])
    for name, values in fields.items():
        samples[name] = values
    return samples


def drawn(seed, shares, digits=6):
    """Labels in these shares, and noisy scores, which tie when they have few digits."""
    random = np.random.default_rng(seed)
    label = random.choice(len(shares), 300, p=shares)
    score = (random.normal(size=(300, len(shares))) + np.eye(len(shares))[label]).round(digits)
    return label, score.argmax(axis=1), score


SHARES = [(0.93, 0.07), (0.25,) * 4, (0.8, 0.15, 0.05), (0.6, 0, 0.3, 0.1, 0)]


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("shares", SHARES)
@pytest.mark.parametrize("undecided", [0, 20])
def test_metrics_of_predictions(shares, undecided):
    for seed in range(3):
        label, prediction, _ = drawn(seed, shares)
        prediction[:undecided] = -1
        samples, met = samples_of(label, prediction), np.union1d(label, prediction[undecided:])
        assert metrics.accuracy(samples) == oracle.accuracy_score(label, prediction)
        balanced = oracle.balanced_accuracy_score(label, prediction)
        assert metrics.balanced_accuracy(samples) == pytest.approx(balanced)
        f1 = oracle.f1_score(label, prediction, labels=met, average="macro")
        assert metrics.macro_f1(samples) == pytest.approx(f1)


@pytest.mark.parametrize("shares", SHARES[1:])
@pytest.mark.parametrize("digits", [0, 6])
def test_auc_is_the_mean_of_each_class_against_the_rest(shares, digits):
    label, prediction, score = drawn(0, shares, digits)
    present = np.unique(label)
    expected = oracle.roc_auc_score(label[:, None] == present, score[:, present])
    for field in {"score": score}, {"residuals": -score}:
        assert metrics.auc(samples_of(label, prediction, **field)) == pytest.approx(expected)


def test_auc_of_probabilities_is_scikit_learns_ovr():
    label, prediction, score = drawn(0, SHARES[2])
    chances = softmax(score, axis=1)
    expected = oracle.roc_auc_score(label, chances, multi_class="ovr")
    assert metrics.auc(samples_of(label, prediction, score=chances)) == pytest.approx(expected)


@pytest.mark.parametrize("digits", [0, 6])
def test_auc_of_two_trained_classes_is_that_of_their_decision_function(digits):
    label, prediction, score = drawn(1, SHARES[0], digits)
    score += 10 * np.arange(300)[:, None]  # as residuals grow with a sample's norm
    expected = oracle.roc_auc_score(label, score[:, 1] - score[:, 0])
    assert metrics.auc(samples_of(label, prediction, score=score)) == pytest.approx(expected)
    wider = np.insert(score, 0, -np.inf, axis=1)
    assert metrics.auc(samples_of(label + 1, prediction, score=wider)) == pytest.approx(expected)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_top_k(k):
    label, prediction, score = drawn(2, SHARES[3])
    expected = oracle.top_k_accuracy_score(label, score, k=k, labels=range(5))
    assert metrics.top_k(samples_of(label, prediction, score=score), k) == pytest.approx(expected)


def test_ties_undecided_samples_and_untrained_classes_count_against_top_k():
    score = [[1, 0, 0, -np.inf]] * 4
    samples = samples_of([0, 1, 3, 0], [0, 0, 0, -1], score=score)
    assert [metrics.top_k(samples, k) for k in (1, 2, 3, 4)] == [0.25, 0.25, 0.5, 0.5]


@pytest.mark.parametrize("digits", [0, 6])
def test_impostors_count_in_the_rejection_alone(digits):
    label, prediction, score = drawn(3, SHARES[1], digits)
    impostor, confidence = label == 3, score[:, :3].max(axis=1)
    samples = samples_of(label, prediction, score=score, impostor=impostor, confidence=confidence)
    expected = oracle.roc_auc_score(~impostor, confidence)
    assert metrics.rejection_auc(samples) == pytest.approx(expected)
    enrolled = samples_of(label[~impostor], prediction[~impostor], score=score[~impostor])
    for metric in *metrics.TUNABLE.values(), lambda own: metrics.top_k(own, 2):
        assert metric(samples) == metric(enrolled)
        with pytest.raises(Undefined):
            metric(samples[impostor])
    with pytest.raises(Undefined, match="no impostor"):
        metrics.rejection_auc(enrolled)
    with pytest.raises(Undefined, match="no confidence"):
        metrics.rejection_auc(samples_of(label, prediction, impostor=impostor))


def test_what_cannot_be_measured_has_a_reason_and_no_value():
    label, prediction, score = drawn(4, SHARES[2])
    bare, scored = samples_of(label, prediction), samples_of(label, prediction, score=score)
    for samples in bare, concatenate([bare[:1], scored[1:]]):
        for metric in metrics.auc, lambda own: metrics.top_k(own, 2):
            with pytest.raises(Undefined, match="no scores are stored"):
                metric(samples)
    for metric in metrics.auc, metrics.balanced_accuracy:
        with pytest.raises(Undefined, match="fewer than two classes"):
            metric(scored[label == 0])
