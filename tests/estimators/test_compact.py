"""Many training rows stay in their own type and place, and give what a scaled copy gives."""

import pickle

import dask.array
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits

from dasksub import CRC, NSC, SRC, RobustNSC, RobustSRC
from dasksub.estimators import scaling, sources
from dasksub.solvers.l2 import subspace

X, Y = load_digits(return_X_y=True)
X, Y, NEW = X[:1700].astype(np.uint8), Y[:1700], X[1700:1712]
MODELS = [
    NSC(),
    NSC(rank=5),
    CRC(),
    SRC(tol=1e-10),
    SRC(decision="l1", tol=1e-10, normalize=False),
    RobustNSC(tol=1e-8),
    RobustSRC(tol=1e-8),
    RobustSRC(tol=1e-8, normalize=False),
    RobustSRC(solver="split_bregman", max_iter=5),
    RobustSRC(solver="irls", max_iter=2),
]


def make_compact(monkeypatch):
    monkeypatch.setattr(scaling, "_MOST_DENSE", 0)
    monkeypatch.setattr(subspace, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(sources, "_SLAB_VALUES", 64 * 5)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("count", [40, 1700])
def test_bytes_give_what_a_scaled_copy_gives(model, count, monkeypatch):
    x, y, own = X[:count].copy(), Y[:count] % 7, np.arange(0, 24, 3)  # unbalanced
    x[1] = 0

    def verdicts():
        fitted = clone(model).fit(x, y)
        return fitted, [fitted.classify(NEW), fitted.classify(x[own], leave_out=own)]

    dense, expected = verdicts()
    make_compact(monkeypatch)
    compact, found = verdicts()
    assert compact.training_.atoms.values.dtype == np.uint8
    for one, other in zip(found, expected, strict=True):
        assert_allclose(one.residuals, other.residuals, rtol=1e-4)
        assert_array_equal(one.converged, other.converged)
        assert one.fitted == other.fitted
    with np.errstate(all="ignore"):
        fits = [one.explain(NEW[0]).reconstruction for one in (compact, dense)]
    assert_allclose(*fits, atol=1e-4 * abs(fits[1]).max())


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales_change_nothing(scale, monkeypatch):
    expected = SRC().fit(X, Y).residuals(NEW)
    make_compact(monkeypatch)
    assert_allclose(SRC().fit(X * scale, Y).residuals(NEW), expected, atol=1e-4)


def test_a_value_that_is_not_finite_is_refused(monkeypatch):
    make_compact(monkeypatch)
    with pytest.raises(ValueError, match="NaN or infinity"):
        SRC().fit(np.where(X == 16, np.float32("nan"), X), Y)


def test_an_array_is_copied_and_a_memory_map_is_not(tmp_path, monkeypatch):
    make_compact(monkeypatch)
    np.save(tmp_path / "x.npy", X.reshape(-1, 8, 8))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert not np.shares_memory(SRC().fit(X, Y).training_.atoms.values, X)
    model = SRC().fit(mapped, Y)
    assert np.shares_memory(model.training_.atoms.values, mapped)
    assert_array_equal(pickle.loads(pickle.dumps(model)).residuals(NEW), model.residuals(NEW))


def chunked(kind, x, tmp_path):
    if kind == "zarr":
        return zarr.create_array(tmp_path / f"{len(x)}.zarr", data=x, chunks=(7 + len(x) // 9, 32))
    lazy = dask.array.from_array(x, (7 + len(x) // 9, 32))
    return lazy[lazy[:, 0] == 0] if kind == "masked" else lazy  # of unknown length


@pytest.mark.parametrize("kind", ["zarr", "dask", "masked"])
def test_chunked_arrays_give_what_arrays_give(kind, tmp_path, monkeypatch):
    make_compact(monkeypatch)
    expected, model = SRC().fit(X, Y), SRC().fit(chunked(kind, X, tmp_path), Y)
    new = chunked(kind, NEW, tmp_path)
    assert_allclose(model.residuals(new), expected.residuals(NEW), atol=1e-4)
    assert_allclose(
        model.sparse_code(new).toarray(), expected.sparse_code(NEW).toarray(), atol=1e-3
    )
    assert model.classify(new).fitted == expected.classify(NEW).fitted
    if kind != "masked":
        own = np.arange(30)
        found = model.classify(chunked(kind, X[own], tmp_path), leave_out=own)
        assert_allclose(found.residuals, expected.classify(X[own], leave_out=own).residuals, 1e-3)


def test_chunked_samples_are_read_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(sources, "_SLAB_VALUES", 1)
    model, lengths = NSC().fit(X, Y), []
    rows = NSC._rows
    monkeypatch.setattr(NSC, "_rows", lambda self, x: lengths.append(len(x)) or rows(self, x))
    assert_array_equal(model.predict(dask.array.from_array(X, (500, -1))), model.predict(X))
    assert lengths == [500, 500, 500, 200, 1700]
