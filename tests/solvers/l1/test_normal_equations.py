import numpy as np
import pytest
from numpy.testing import assert_allclose

from dasksub.solvers.l1.normal_equations import TILE, factorise, load, new_system, padded, solve


def solved(rows, weights, ridge, vector):
    """The subroutines, run as plain Python, where numpy checks every index."""
    (count, features), width = rows.shape, padded(rows.shape[1])
    system, diagonal = new_system(count, width, rows), np.zeros(width + padded(count, TILE))
    system.fill(np.nan)
    load(system, width, rows, np.ones(count), np.arange(count))
    diagonal[:features], diagonal[width : width + count] = weights, ridge
    scales, answer = np.empty(padded(count, TILE)), np.pad(vector, (0, -count % TILE))
    factorise(system, width, diagonal, scales, np.empty(TILE))
    solve(system, width, scales, answer)
    return answer[:count]


@pytest.mark.parametrize("shape", [(1, 1), (4, 16), (7, 3), (18, 21)])
def test_agrees_with_lapack(shape):
    random = np.random.default_rng(0)
    rows, weights = random.normal(size=shape), random.random(shape[1])
    ridge, vector = random.random((2, shape[0]))
    expected = np.linalg.solve(rows * weights @ rows.T + np.diag(ridge), vector)
    assert_allclose(solved(rows, weights, ridge, vector), expected, rtol=1e-9)


def test_solves_a_consistent_singular_system():
    rows = np.random.default_rng(0).normal(size=(3, 9))[[0, 1, 0, 2, 1]]
    vector = rows @ rows.T @ np.arange(5.0)
    assert_allclose(rows @ rows.T @ solved(rows, 1, 0, vector), vector, rtol=1e-9)
