"""Workers with several threads, as a plain `Client()` has."""

import shutil
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.neighbors import NearestCentroid
from threadpoolctl import threadpool_info, threadpool_limits

import dasksub
from dasksub.pipeline.cache import Cache
from dasksub.stages.threads import caught_warnings, task_settings


def together(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result(30) for future in [pool.submit(call) for call in calls]]


def test_builds_may_use_each_others_caches():
    first, second, both_building = Cache(100), Cache(100), threading.Barrier(2, timeout=10)

    def crossing(outer, inner):
        def build():
            both_building.wait()
            return inner.get("inner", lambda: 1) + 1

        return lambda: outer.get("outer", build)

    assert together(crossing(first, second), crossing(second, first)) == [2, 2]


def test_an_entry_is_built_once_and_a_failed_build_is_tried_again():
    cache, builds = Cache(100), []

    def build():
        builds.append(threading.Event().wait(0.05))
        return 1 / (len(builds) - 1)

    def get():
        try:
            return cache.get("key", build)
        except ZeroDivisionError:
            return 0

    assert sorted(together(*[get] * 6)) == [0, 1, 1, 1, 1, 1] and len(builds) == 2


def test_each_thread_catches_only_its_own_warnings():
    step, before = threading.Barrier(2, timeout=10), (warnings.filters[:], warnings.showwarning)

    def fit(warns):
        with caught_warnings(FutureWarning) as caught:
            step.wait()
            if warns:
                warnings.warn("late", FutureWarning, stacklevel=1)
            step.wait()
        return caught

    assert together(lambda: fit(True), lambda: fit(False)) == [{FutureWarning}, set()]
    assert (warnings.filters, warnings.showwarning) == before


@pytest.fixture(scope="module")
def threaded():
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=4, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_threads_give_the_answers_of_one_thread(threaded, run, tmp_path):
    random = np.random.default_rng(0)
    y = random.integers(3, size=1500)
    dasksub.save_dataset(tmp_path / "d.zarr", random.normal(size=(1500, 20)) + y[:, None] / 3, y)
    names = ["sklearn.naive_bayes:GaussianNB", "knn", "svm", "nsc", "src"]
    sweep = {
        "datasets": [tmp_path / "d.zarr"],
        "protocol": {"name": "kfold"},
        "features": [{"name": "standardise"}],
        "methods": [{"name": names}, {"name": "mlp", "max_iter": 3}],
    }
    many = dasksub.run(sweep | {"results": tmp_path / "many"}, client=threaded, progress=False)
    one = run(sweep | {"results": tmp_path / "one"})
    assert many.samples("d").prediction.equals(one.samples("d").prediction)
    assert many.to_frame().n_unconverged.tolist() == [0, 0, 0, 0, 0, 1500]


@pytest.mark.filterwarnings("ignore:self.within_class_std_dev_")
def test_a_users_model_is_never_used_by_two_threads(
    threaded, sweep_of, digit_arrays, tmp_path, monkeypatch
):
    shutil.copy(Path(__file__).with_name("subjects.py"), tmp_path)
    monkeypatch.chdir(tmp_path)
    sweep = sweep_of(methods=[{"name": "subjects:Stateful"}])
    found = dasksub.run(sweep, client=threaded, progress=False).samples("digits").prediction
    x, y, test, _ = digit_arrays
    expected = NearestCentroid().fit(x.reshape(-1, 64), y).predict(test.reshape(-1, 64))
    np.testing.assert_array_equal(found.values.ravel(), expected)


def test_the_blas_limit_lasts_until_the_last_task_ends(threaded):
    def limits():
        def blas():
            return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

        def on_a_thread(call, *arguments):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(call, *arguments).result()

        first, second = task_settings(), task_settings()
        on_a_thread(threadpool_limits, 2, "blas")
        first.__enter__(), on_a_thread(second.__enter__), first.__exit__(None, None, None)
        during = blas()
        on_a_thread(second.__exit__, None, None, None)
        return during, blas()

    assert threaded.submit(limits).result() == ({1}, {2})
