import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from dasksub.solvers import atoms as module
from dasksub.solvers.atoms import Atoms


@pytest.fixture(params=["u1", "f4", "plain"])
def both(request, monkeypatch):
    """Atoms that take several tiles, and the array that they stand for."""
    monkeypatch.setattr(module, "_TILE_CELLS", 1)
    random = np.random.default_rng(0)
    values, factors = random.integers(256, size=(301, 19)), random.random(301)
    if request.param == "plain":
        return Atoms(values * factors[:, None]), values * factors[:, None]
    return Atoms(values.astype(request.param), factors), values * factors[:, None]


def test_rows_are_rebuilt_exactly(both):
    atoms, dense = both
    for rows in 7, slice(3, None, 5), np.array([9, 2, 2]), dense[:, 0] > 50:
        assert_array_equal(atoms[rows], dense[rows])
    assert_array_equal(np.asarray(pickle.loads(pickle.dumps(atoms))), dense)


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize(("dtype", "rtol"), [("f4", 1e-5), ("f8", 1e-13)])
def test_products_are_those_of_the_array(both, count, dtype, rtol):
    (atoms, dense), random = both, np.random.default_rng(1)
    vectors, codes = (random.random((count, width)).astype(dtype) for width in (19, 301))
    assert atoms.correlate(vectors).dtype == dtype
    assert_allclose(atoms.correlate(vectors), vectors @ dense.T, rtol)
    part = atoms.correlate(vectors[:, :5], range(3, 290, 2))
    assert_allclose(part, vectors[:, :5] @ dense[3:290:2, :5].T, rtol)
    assert_allclose(atoms.combine(codes), codes @ dense, rtol)
    sparse = csr_array(np.where(codes > 0.9, codes, 0.0).astype(float))
    assert_allclose(atoms.combine(sparse), sparse @ dense, 1e-13)
