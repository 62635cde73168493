"""The tests across datasets, against a count of every case."""

import itertools

import numpy as np
import pytest
from scipy import stats

from dasksub.results.stats import significance


def test_four_equal_wins_and_fifteen_ties():
    assert significance.wilcoxon(np.array([0.05] * 4 + [0] * 15)) == (10, 0.125)


@pytest.mark.parametrize("seed", range(20))
def test_wilcoxon_counts_every_signing(seed):
    random = np.random.default_rng(seed)
    differences = np.append(random.integers(-2, 5, seed % 13), np.zeros(seed)) / 100
    unequal = differences[differences != 0]
    ranks = stats.rankdata(np.abs(unequal))
    lead = ranks @ np.sign(unequal)
    leads = [ranks @ signs for signs in itertools.product([-1, 1], repeat=len(ranks))]
    assert significance.wilcoxon(differences) == pytest.approx(
        (lead, np.mean(np.abs(leads) >= abs(lead)))
    )


@pytest.mark.parametrize("shape", [(2, 3), (3, 3), (5, 3), (3, 4), (2, 5)])
@pytest.mark.parametrize("n_values", [3, 100])
def test_friedman_counts_every_order(shape, n_values):
    table = np.random.default_rng(shape).integers(n_values, size=shape)
    ranks = stats.rankdata(-table, axis=1)
    every = np.array(list(itertools.product(*map(itertools.permutations, ranks))))
    expected = np.mean(every.sum(axis=1).var(axis=1) >= ranks.sum(axis=0).var() - 1e-9)
    assert significance.friedman(table)[1:] == (pytest.approx(expected), True)


def test_friedman_draws_orders_where_there_are_too_many():
    table = np.random.default_rng(0).normal(size=(40, 7)) + np.arange(7) / 15
    _, p, is_exact = significance.friedman(table)
    assert not is_exact
    assert p == pytest.approx(stats.friedmanchisquare(*table.T).pvalue, abs=0.01)
    assert significance.friedman(table + 9 * np.arange(7))[1] == 1 / (significance.DRAWS + 1)
