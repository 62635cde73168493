import multiprocessing
import os
import shutil
import signal
import stat
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from dasksub.shared import Scratch, ScratchError, building, is_mapped, name_of, shared

MB = 2**20
forks = pytest.mark.skipif(sys.platform != "linux", reason="forks a builder")
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


@pytest.fixture
def scratch(tmp_path):
    scratch = Scratch("run", str(tmp_path), budget=10 * MB)
    with scratch.in_use():
        yield scratch
    scratch.close()


def filled(value, size=3 * MB):
    def build(allocate):
        array = allocate(size, np.uint8)
        array[:] = value
        return array

    return build


def never(allocate):
    raise AssertionError("built again")


def stored_bytes(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def test_outside_a_run_it_builds_in_memory():
    assert not is_mapped(shared("a", filled(1)))
    assert shared("a", filled(2))[0] == 2


def test_any_arrays_come_back_equal_and_read_only(scratch, tmp_path):
    rng = np.random.default_rng(0)
    values = rng.random((1000, 400))

    def arrays(allocate):
        whole = allocate(values.shape, values.dtype)
        whole[:] = values
        views = [whole, whole.T, whole[::-3, 5:9], np.broadcast_to(whole[7], (3, 400))]
        own = [values, np.asfortranarray(values), values[:, ::2], np.arange(3), np.empty((0, 2))]
        return views + own

    built = shared("a", lambda allocate: SimpleNamespace(arrays=arrays(allocate), name="x"))
    for found in built, shared("a", never):
        assert found.name == "x"
        for array, expected in zip(found.arrays, arrays(np.zeros), strict=True):
            np.testing.assert_array_equal(array, expected)
            assert type(array) is np.ndarray and not array.flags.writeable
            assert array.flags.aligned and (is_mapped(array) or not array.size)
    assert stored_bytes(tmp_path) < 3.6 * values.nbytes  # the views were not copied


def test_a_nested_build_is_not_copied_and_is_rebuilt_if_lost(scratch, tmp_path):
    def outer(allocate):
        return {"inner": shared("inner", filled(4))[5:], "own": filled(5)(allocate)}

    assert shared("outer", outer)["inner"][0] == 4
    assert stored_bytes(tmp_path) < 6.1 * MB
    for value in range(4):
        shared(f"other {value}", filled(value))
    again = shared("outer", outer)
    assert (again["inner"] == 4).all() and (again["own"] == 5).all()


def test_a_view_has_one_name(scratch):
    first, again, other = shared("a", filled(1)), shared("a", never), shared("b", filled(1))
    assert name_of(first[4:]) == name_of(again[4:])
    views = [first, first[4:], first[:-4], first.reshape(3, -1), first.view(np.int8), other]
    assert len({name_of(view) for view in views} - {None}) == len(views)
    assert name_of(first.copy()) is None


def test_small_results_leave_no_files_unless_they_were_slow(scratch, tmp_path, monkeypatch):
    monkeypatch.setattr(building, "_QUICK_SECONDS", 60)
    for value in range(50):
        small = shared(f"small {value}", filled(value, 100))
        assert small[0] == value and not is_mapped(small) and not small.flags.writeable
    assert [file.name for file in tmp_path.rglob("*") if file.is_file()] == ["held"]
    monkeypatch.setattr(building, "_QUICK_SECONDS", 0)
    shared("slow", filled(9, 100))
    assert shared("slow", never)[0] == 9


def test_the_least_recently_used_go_but_never_one_in_use(scratch, tmp_path):
    in_use = shared("in use", filled(100))
    for value in range(8):
        shared("often", never if value else filled(101))
        time.sleep(0.01)  # file times are coarse
        shared(f"once {value}", filled(value))
        time.sleep(0.01)
        assert stored_bytes(tmp_path) <= 10 * MB
    assert np.shares_memory(shared("in use", never), in_use)


def test_threads_build_once(scratch):
    builds = []

    def build(allocate):
        builds.append(time.sleep(0.05))
        return filled(3)(allocate)

    def get(_):
        with scratch.in_use():
            return shared("a", build)[-1]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(get, range(4))) == [3] * 4
    assert len(builds) == 1


def test_a_failed_build_leaves_nothing(scratch, tmp_path):
    with pytest.raises(ZeroDivisionError):
        shared("a", lambda allocate: (filled(1)(allocate), 1 / 0))
    assert stored_bytes(tmp_path) == 0
    assert shared("a", filled(2))[0] == 2


@pytest.fixture
def builder(tmp_path):
    """A process that is half-way through building "a"."""
    context = multiprocessing.get_context("fork")
    halfway = context.Event()

    def build(allocate):
        array = allocate(3 * MB, np.uint8)
        array[:MB] = 1
        halfway.set()
        time.sleep(60)

    def run():
        with Scratch("run", str(tmp_path)).in_use():
            shared("a", build)

    process = context.Process(target=run)
    process.start()
    assert halfway.wait(30)
    yield process
    process.kill()
    process.join()


@forks
def test_a_waiter_takes_over_from_a_killed_builder(builder, scratch, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: (time.sleep(0.2), builder.kill()))
        assert (shared("a", filled(2)) == 2).all()
    builder.join(30)
    assert builder.exitcode == -signal.SIGKILL
    assert stored_bytes(tmp_path) < 6.1 * MB


@forks
def test_a_waiter_goes_on_without_a_stopped_builder(builder, scratch, monkeypatch):
    monkeypatch.setattr(building, "_PATIENCE_SECONDS", 0.05)
    os.kill(builder.pid, signal.SIGSTOP)
    assert (shared("a", filled(2)) == 2).all()


@forks
def test_the_next_run_clears_a_killed_one_and_spares_a_live_one(builder, tmp_path):
    Scratch("next", str(tmp_path)).clear_abandoned()
    assert stored_bytes(tmp_path) >= 3 * MB
    builder.kill()
    builder.join()
    Scratch("next", str(tmp_path)).clear_abandoned()
    assert not list(tmp_path.iterdir())


def test_runs_keep_apart_and_the_last_to_leave_removes_the_folder(tmp_path):
    first, second, other = (Scratch(run, str(tmp_path)) for run in ("run", "run", "other"))
    for scratch, value, expected in (first, 1, 1), (second, 2, 1), (other, 3, 3):
        with scratch.in_use():
            assert shared("a", filled(value))[0] == expected
    other.close()
    first.close(run_ended=False)
    assert len(list(tmp_path.iterdir())) == 1
    second.close(run_ended=False)
    with second.in_use(), pytest.raises(ScratchError, match="ended"):
        shared("a", filled(1))
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="has no such modes")
def test_the_files_are_private(scratch, tmp_path):
    shared("a", filled(1))
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")} == {0o600, 0o700}


def test_a_full_disk_is_named_and_spares_small_results(scratch, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2e6))
    with pytest.raises(ScratchError, match=r"is full: .* 70 MB more, and 2 MB are free. Set DASK"):
        shared("a", filled(1))
    monkeypatch.setattr(building, "_QUICK_SECONDS", 0)
    assert shared("small", filled(1, 100))[0] == 1


def test_a_missing_disk_is_named(tmp_path):
    with (
        Scratch("run", str(tmp_path / "absent")).in_use(),
        pytest.raises(ScratchError, match=r"absent on .* does not exist"),
    ):
        shared("a", filled(1))


def test_space_is_reserved_without_fallocate(scratch, monkeypatch):
    shared("warm", filled(1, 1))
    monkeypatch.setattr("dasksub.shared.mapping.sys", SimpleNamespace(platform="darwin"))
    zeros = shared("a", lambda allocate: allocate(5 * MB + 1, np.uint8))
    assert is_mapped(zeros) and len(zeros) == 5 * MB + 1 and not zeros.any()
