import numba
import numpy as np
import pytest

from dasksub.compat.numba import larger, tag_cache_entry, without_reference_counts


def test_the__nrt_option_turns_the_runtime_off():
    def allocate():
        return np.zeros(3).sum()

    assert numba.njit(allocate)() == 0
    with pytest.raises(numba.TypingError, match="zeros"):
        numba.njit(**without_reference_counts())(allocate)()


def test_without_the__nrt_option_none_is_passed(monkeypatch):
    monkeypatch.setattr("numba.core.cpu.CPUTargetOptions", object)
    assert without_reference_counts() == {}


def test_cache_files_are_named_by___qualname__(tmp_path, monkeypatch):
    def one():
        return 1

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    tag_cache_entry(one, "tag123")
    assert numba.njit(cache=True)(one)() == 1
    assert list(tmp_path.rglob("*one_tag123*"))


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_llvms_maxnum_is_the_larger_of_two(real):
    compiled = numba.njit(lambda left, right: larger(left, right))
    for left, right in [(1.5, -2), (-3, -0.25), (2, np.inf), (-np.inf, 0)]:
        assert compiled(real(left), real(right)) == max(left, right)
