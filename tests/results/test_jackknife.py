import numpy as np
import pytest
from scipy import stats

from dasksub.results.jackknife import estimate, p_ahead
from dasksub.results.metrics import METRICS

BALANCED = METRICS["balanced_accuracy"]
FIELDS = [("row", "i8"), ("label", "i4"), ("prediction", "i4")]


def outcome(random, sizes, recalls, metric=BALANCED):
    records = np.zeros(sum(sizes), FIELDS)
    records["row"], records["label"] = range(len(records)), np.repeat(range(len(sizes)), sizes)
    is_wrong = random.random(len(records)) >= np.repeat(recalls, sizes)
    records["prediction"] = (records["label"] + is_wrong) % len(sizes)
    return estimate(records, metric)


@pytest.mark.parametrize(
    ("name", "sizes"), [("balanced_accuracy", [150, 12, 3]), ("macro_f1", [40, 40])]
)
def test_equal_methods_are_seldom_told_apart(name, sizes):
    random, recalls = np.random.default_rng(0), [0.8] * len(sizes)
    pairs = [[outcome(random, sizes, recalls, METRICS[name]) for _ in "ab"] for _ in range(200)]
    p = np.array([p_ahead([pair]) for pair in pairs])
    assert np.mean(np.minimum(p, 1 - p) < 0.025) <= 0.08


def test_the_error_is_that_of_a_mean_of_recalls():
    random, sizes = np.random.default_rng(1), np.array([2000, 200])
    pairs = [[outcome(random, sizes, [0.9, rare]) for rare in (0.7, 0.6)] for _ in range(20)]
    errors = [(a.value - b.value) / stats.t.isf(p_ahead([(a, b)]), 19) for a, b in pairs]
    expected = np.sqrt(np.sum([2 * 0.9 * 0.1, 0.7 * 0.3 + 0.6 * 0.4] / sizes)) / 2
    assert np.mean(errors) == pytest.approx(expected, rel=0.1)


def test_copies_of_a_test_set_add_no_evidence_and_equals_give_none():
    random = np.random.default_rng(2)
    a, b = (outcome(random, [50, 50], [recall] * 2) for recall in (0.9, 0.7))
    assert p_ahead([(a, b)] * 15) == pytest.approx(p_ahead([(a, b)]))
    assert p_ahead([(a, a)]) == 1
