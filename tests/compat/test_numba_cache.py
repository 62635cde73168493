"""These watch the dispatcher's ``_cache``, its ``_cache_file`` and ``_impl``."""

import errno

import numba
import numpy as np
import pytest
from filelock import FileLock, Timeout
from numba.core.caching import IndexDataCacheFile

from dasksub.compat.numba_cache import guard_cache


def half(value):
    return value / 2


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Makes the kernel as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return lambda: guard_cache(numba.njit(cache=True)(half))


def test_two_precisions_saved_at_once_both_load(fresh, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_load_index", lambda self: {})  # neither sees the other
        assert fresh()(np.float32(3)) == fresh()(3.0) == 1.5
    later = fresh()
    assert later(np.float32(5)) == later(5.0) == 2.5
    assert later.stats.cache_hits.total() == 2


def test_others_wait_while_an_entry_is_compiled(fresh, tmp_path, monkeypatch):
    held = []

    def save(self, key, data):
        (path,) = tmp_path.rglob("*.lock")
        with pytest.raises(Timeout):
            FileLock(path).acquire(0)
        held.append(path)

    monkeypatch.setattr(IndexDataCacheFile, "save", save)
    kernel = fresh()
    assert kernel(3.0) == 1.5
    with FileLock(held[0], timeout=0):
        assert len(held) == 1


def test_a_full_quota_costs_only_time(fresh, monkeypatch):
    def save(self, key, data):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(IndexDataCacheFile, "save", save)
    assert fresh()(3.0) == 1.5


def test_a_torn_entry_is_compiled_and_saved_again(fresh, tmp_path):
    fresh()(3.0)
    for file in tmp_path.rglob("*.nb[ic]"):
        file.write_bytes(b"")
    assert fresh()(3.0) == (later := fresh())(3.0) == 1.5
    assert later.stats.cache_hits.total() == 1


def test_without_them_the_kernel_stays_as_it_is():
    assert guard_cache(half) is half and not hasattr(half, "compile")
