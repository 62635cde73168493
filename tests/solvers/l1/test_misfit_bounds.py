import numpy as np
import pytest

from dasksub.solvers.l1.misfit_bounds import misfit_bounds
from tests.solvers.l1.l1_oracle import KINDS, optima, orthonormal, problem, strokes

pytestmark = pytest.mark.filterwarnings("error")


def bounds_and_optima(basis, samples, iterations):
    samples = samples / np.maximum(np.abs(samples).sum(axis=1, keepdims=True), 1e-300)
    return misfit_bounds(basis, samples.astype("f"), iterations)[0], optima(basis, samples)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("rank", "features"), [(1, 2), (3, 4), (5, 33), (20, 130)])
@pytest.mark.parametrize("iterations", [0, 8])
def test_the_lower_bound_is_never_above_the_optimum(kind, rank, features, iterations):
    atoms, samples = problem(kind, 40, features, n_samples=4)
    basis = orthonormal(atoms, rank)
    samples[0], samples[1] = 0, basis.sum(axis=0)
    lower, best = bounds_and_optima(basis, samples, iterations)
    assert np.all(lower <= best)


@pytest.mark.parametrize(("iterations", "share"), [(0, 0.6), (8, 0.85)])
def test_it_is_close_enough_to_rule_classes_out(iterations, share):
    rows = strokes(np.random.default_rng(0), 304)
    lower, best = bounds_and_optima(orthonormal(rows[:300], 25), rows[300:], iterations)
    assert np.all(lower > share * best) and np.all(lower <= best)
