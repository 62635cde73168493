import numpy as np
import pytest
from numpy.testing import assert_allclose

from dasksub.estimators.training import TrainingSet
from dasksub.solvers.atoms import Atoms
from dasksub.solvers.dictionary import Dictionary
from dasksub.solvers.l2 import subspace
from dasksub.solvers.l2.subspace import span, span_of


def with_spectrum(shape, strengths):
    random = np.random.default_rng(0)
    left, right = (np.linalg.qr(random.normal(size=(n, len(strengths))))[0] for n in shape)
    return (left * strengths) @ right.T


@pytest.mark.parametrize("shape", [(40, 30), (2000, 30), (30, 2000)])
@pytest.mark.parametrize(("rank", "faintest"), [(30, 1e-2), (30, 1e-8), (12, 1e-7)])
@pytest.mark.parametrize("block_cells", [2**21, 1], ids=["whole", "in blocks"])
def test_faint_directions_are_kept_and_null_ones_dropped(
    shape, rank, faintest, block_cells, monkeypatch
):
    monkeypatch.setattr(subspace, "_BLOCK_CELLS", block_cells)
    strengths = np.geomspace(1, faintest, rank)
    rows = with_spectrum(shape, strengths)
    found = span_of(Atoms(rows), np.arange(len(rows)))
    assert_allclose(found.strengths, strengths, rtol=1e-6)
    assert_allclose(found.directions @ found.directions.T, np.eye(rank), atol=1e-10)
    assert_allclose(found.remainder(rows, 0), 0, atol=1e-11)


@pytest.mark.parametrize("shape", [(0, 4), (3, 4), (3000, 20), (20, 3000)])
def test_zeros_span_nothing(shape):
    assert span(np.zeros(shape)).directions.shape == (0, shape[1])


@pytest.mark.parametrize("shape", [(300, 120), (120, 300), (40, 6), (5, 9)])
@pytest.mark.parametrize("rank", [3, 10, 500])
def test_a_downdate_equals_a_fresh_decomposition(shape, rank):
    rows = with_spectrum(shape, 1 / np.arange(1, min(shape) + 1))
    rows[:, 0] = np.arange(len(rows)) == 1  # a strong direction that only one row supplies
    training = TrainingSet(Dictionary(rows), np.zeros(len(rows), int))
    for index in range(3):
        [(_, _, found)] = training.subspaces_without(np.array([index]), rank)
        _, strengths, directions = np.linalg.svd(np.delete(rows, index, 0), full_matrices=False)
        directions = directions[strengths > 1e-12][:rank]
        assert_allclose(found.strengths, strengths[: len(directions)], rtol=1e-9)
        assert_allclose(found.directions.T @ found.directions, directions.T @ directions, atol=1e-9)
