import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dasksub.solvers import sketch, tiles
from dasksub.solvers.dictionary import Dictionary


@pytest.fixture(autouse=True, params=[2**20, 1], ids=["one tile", "several"])
def tile_cells(request, monkeypatch):
    monkeypatch.setattr(tiles, "_CELLS", request.param)


@pytest.mark.parametrize("count", [1, 7, 400])
@pytest.mark.parametrize("threshold", [0.0, 9.0, 100.0])
def test_prices_agree_with_sorting(count, threshold):
    random = np.random.default_rng(count)
    atoms, vectors = random.normal(size=(900, 20)), random.normal(size=(6, 20))
    scores = np.abs(vectors @ atoms.T)
    ranking, rows = np.argsort(-scores), np.arange(6)
    leave_out, held = ranking[:, 0], np.column_stack([ranking[:, [1, 4]], np.full(6, -1)])
    prices = Dictionary(atoms).price(vectors, count, threshold, leave_out=leave_out, held=held)
    assert_allclose(prices.largest, np.maximum(scores[rows, ranking[:, 1]], threshold), rtol=1e-13)
    for row in rows:
        free = [a for a in np.delete(ranking[row], [0, 1, 4]) if scores[row, a] > threshold]
        assert_array_equal(prices.violators[row], (free + [-1] * count)[:count])


def test_a_violation_below_single_precision_is_found():
    random = np.random.default_rng(0)
    vector = random.normal(size=50)
    vector /= np.linalg.norm(vector)
    atoms = random.normal(size=(500, 50))
    atoms += np.outer(1 - atoms @ vector, vector)  # every product is 1
    atoms[321] += 1e-10 * vector
    prices = Dictionary(atoms).price(vector[None], 3, 1 + 5e-11)
    assert_array_equal(prices.violators, [[321, -1, -1]])
    assert_allclose(prices.largest, 1 + 1e-10, rtol=1e-13)


@pytest.mark.parametrize("count", [1, 10, 100])
@pytest.mark.parametrize("kind", ["rising", "tied"])
def test_the_best_survive_a_list_that_keeps_filling(kind, count):
    values = np.arange(1.0, 2001) if kind == "rising" else np.arange(2000) // 333 + 1.0
    [found] = Dictionary(values[:, None]).price(np.ones((1, 1)), count, 0.0).violators
    assert len(set(found)) == count
    assert found.min() >= 0
    assert_array_equal(values[found], values[::-1][:count])


def test_a_stride_keeps_the_names_of_atoms():
    dictionary = Dictionary(np.arange(1.0, 2001)[:, None])
    prices = dictionary.price(
        np.ones((1, 1)),
        3,
        0.0,
        leave_out=np.array([1998]),
        held=np.array([[1992, 1996]]),
        shortcut=lambda vectors: tiles.tiles(vectors, dictionary.single, 3),
    )
    assert_array_equal(prices.violators, [[1995, 1989, 1986]])


def test_a_pickle_holds_only_the_atoms():
    dictionary = Dictionary(np.ones((100, 100)))
    dictionary.price(np.ones((1, 100)), 1, 0.0)
    assert len(pickle.dumps(dictionary)) < 1.01 * dictionary.atoms.values.nbytes


@pytest.mark.parametrize("most_floats", [2**23, 0], ids=["floats", "bytes"])
def test_screening_never_hides_a_violator(most_floats, monkeypatch):
    monkeypatch.setattr(sketch, "_MOST_FLOATS", most_floats)
    random = np.random.default_rng(0)
    atoms = random.normal(size=(2500, 300)) * np.where(np.arange(300) < 20, 1, 0.01)
    atoms[7] = 3 * (np.arange(300) == 299)  # almost wholly outside the leading directions
    vectors = random.normal(size=(5, 300)) * 0.1
    vectors[:, 299] = 0.6
    exact, level = vectors @ atoms.T, 1.4
    dictionary = Dictionary(atoms)
    parts = dictionary.sketch.screen(vectors.astype(np.float32), dictionary.single, level)
    found = np.hstack([products for _, products in parts])
    matters = np.maximum(abs(exact), abs(found)) > level
    assert matters[:, 7].all()
    assert_allclose(found[matters], exact[matters], rtol=1e-5)
    assert abs(found - exact).max() > 1e-3  # the others were indeed spared


def test_rounding_the_heads_hides_no_violator(monkeypatch):
    monkeypatch.setattr(sketch, "_MOST_FLOATS", 0)
    monkeypatch.setattr(sketch, "_SCATTERED", 0)  # however many are doubtful, it screens
    random = np.random.default_rng(0)
    atoms = random.normal(size=(2500, 10)) @ random.normal(size=(10, 256))  # the tails are empty
    vectors = atoms[:40] / np.linalg.norm(atoms[:40], axis=1, keepdims=True)
    exact, dictionary = vectors @ atoms.T, Dictionary(atoms)
    parts = dictionary.sketch.screen(vectors.astype(np.float32), dictionary.single, 15.0)
    found = np.hstack([products for _, products in parts])
    assert_allclose(found[abs(exact) > 15], exact[abs(exact) > 15], rtol=1e-5)
    assert abs(found - exact).max() > 0.05
