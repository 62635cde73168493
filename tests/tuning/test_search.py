"""The rule that chooses, on a store in memory whose every sample is dictated."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from dasksub.store.blocks import Counts
from dasksub.tuning.candidates import Candidate
from dasksub.tuning.halving import rounds
from dasksub.tuning.search import Rule, decide

HALVING = Rule("accuracy", halves=True, n_classes=2)
FIELDS = [("label", "i4"), ("prediction", "i4"), ("converged", "?")]


class Search:
    """Settings that are right where ``right`` says, scored as a run would score them."""

    def __init__(self, right, labels=None, fails_at=None, order=1):
        self.right, self.fails_at, self.order = right, fails_at or {}, order
        self.labels = np.arange(right.shape[1]) % 2 if labels is None else labels
        self.held, self.failed = np.zeros(right.shape, bool), set()

    def samples(self, key, part, wanted):
        rows = np.flatnonzero(self.held[key, :wanted])
        samples = np.ones(len(rows), FIELDS)
        samples["label"] = labels = self.labels[rows]
        samples["prediction"] = np.where(self.right[key, rows], labels, 1 - labels)
        return samples

    def counts(self, key, part, wanted):
        return Counts.of(self.samples(key, part, wanted), 0)

    def decide(self, rule):
        size = len(self.labels)
        own = [(key, self.counts(key, "", size)) for key in range(len(self.right))]
        return decide(
            [
                Candidate(
                    self, key, "", size, counts, key in self.failed, f"{self.order * key % 97:2}"
                )
                for key, counts in own
            ],
            rule,
        )

    def run(self, rule=HALVING):
        before = None
        while before != (before := (self.held.sum(), len(self.failed))):
            decision = self.decide(rule)
            for key, demand in decision.demands.items():
                if demand.now > self.fails_at.get(key, np.inf):
                    self.failed.add(key)
                else:
                    self.held[key, : demand.now] = True
        return decision


def spread(seed, n_settings=60, n_rows=5000):
    """Accuracies from 60 to 95%, with errors that partly coincide."""
    random = np.random.default_rng(seed)
    shared = random.random((n_settings, n_rows)) < 0.7
    draws = np.where(shared, random.random(n_rows), random.random((n_settings, n_rows)))
    return draws < random.uniform(0.6, 0.95, (n_settings, 1))


def test_rounds_double_the_rows_and_halve_the_settings():
    assert rounds(5000, 60) == [(156, 60), (312, 30), (625, 15), (1250, 8), (2500, 4), (5000, 2)]
    assert rounds(5000, 3) == [(1250, 3), (2500, 2), (5000, 1)]
    assert rounds(5000, 1) == [(5000, 1)]
    assert rounds(63, 60) == [(63, 60)]


@pytest.mark.parametrize("seed", range(3))
def test_halving_does_little_work_and_its_choice_ignores_what_else_is_stored(seed):
    search = Search(right := spread(seed))
    least = sum(demand.in_all for demand in search.decide(HALVING).demands.values())
    decision, accuracy = search.run(), right.mean(axis=1)
    assert least <= search.held.sum() < right.size / 5
    assert search.held[decision.winner].all()
    assert accuracy[decision.winner] > accuracy.max() - 0.01
    for share in 0.5, 1:
        other = Search(right)
        other.held |= np.random.default_rng(seed).random(right.shape) < share
        other.held[::7] = True
        assert other.run() == decision


def test_settings_that_tie_all_go_on_whatever_their_hashes():
    right = np.ones((16, 1024), bool)
    right[:, 700:] = np.arange(16)[:, None] == 5
    for order in 1, 31, 96:
        decision = Search(right, order=order).run()
        assert decision.winner == 5
        assert not any(demand.is_stopped for demand in decision.demands.values())


def test_no_setting_is_stopped_before_a_rare_class_has_been_seen():
    labels = ((np.arange(2048) > 300) & (np.arange(2048) % 20 == 0)).astype(int)
    right = np.tile(labels == 0, (16, 1))  # these always name the common class
    right[3] = np.arange(2048) % 10 != 1
    decision = Search(right, labels).run(HALVING._replace(metric="balanced_accuracy"))
    scores = [balanced_accuracy_score(labels, np.where(own, labels, 1 - labels)) for own in right]
    assert decision.winner == np.argmax(scores) == 3


def test_if_the_survivors_fail_the_rest_start_again():
    right = np.arange(1024) % 10 < np.arange(2, 10)[:, None]
    decision = Search(right, fails_at={7: 1000}).run()
    assert decision.winner == 6
    assert Search(right, fails_at=dict.fromkeys(range(8), 300)).run().winner is None


def test_a_failure_past_the_rows_that_a_setting_needs_changes_nothing():
    search = Search(spread(0, 8, 1024))
    decision = search.run()
    search.failed = {key for key, demand in decision.demands.items() if demand.is_stopped}
    assert search.failed
    assert search.decide(HALVING) == decision


def test_without_scores_auc_chooses_nothing_and_says_why():
    decision = Search(spread(0, 4, 256)).run(HALVING._replace(metric="auc"))
    assert decision.winner is None
    assert "no scores are stored" in decision.obstacle
