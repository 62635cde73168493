import os
from pathlib import Path

import pytest
from sklearn.datasets import load_digits, load_wine

import dasksub


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DASKSUB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds mnist/, orl/, yaleb/, uci/ and other-formats/."""
    folder = os.environ.get("DASKSUB_TEST_DATA")
    if not folder:
        pytest.skip("set DASKSUB_TEST_DATA to run the tests on real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def client(tmp_path_factory):
    """Two workers in this process, which start at once."""
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    options |= {"local_directory": str(tmp_path_factory.mktemp("dask")), "memory_limit": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture(scope="session")
def digit_arrays():
    """400 training and 200 test images of 8 x 8, with labels."""
    data = load_digits()
    x, y = data.images.astype("uint8"), data.target
    return x[:400], y[:400], x[400:600], y[400:600]


@pytest.fixture(scope="session")
def digits_path(tmp_path_factory, digit_arrays):
    path = tmp_path_factory.mktemp("data") / "digits.zarr"
    dasksub.save_dataset(path, *digit_arrays[:2], test=digit_arrays[2:])
    return path


@pytest.fixture(scope="session")
def wine_path(tmp_path_factory):
    """A third of the wine table, with text labels and no parts."""
    path, data = tmp_path_factory.mktemp("data") / "wine.zarr", load_wine()
    dasksub.save_dataset(path, data.data[::3], data.target_names[data.target[::3]])
    return path


@pytest.fixture
def sweep_of(tmp_path, digits_path):
    """Makes a sweep of nsc on the digits, with the given keys in place of those."""
    base = {
        "results": tmp_path / "results",
        "datasets": [digits_path],
        "methods": [{"name": "nsc"}],
    }
    return lambda **keys: base | keys


@pytest.fixture
def run(client):
    return lambda sweep, **options: dasksub.run(sweep, client=client, progress=False, **options)


@pytest.fixture
def work_of(client):
    """Runs a sweep, and returns the test samples (computed, reused)."""
    from dasksub.api import run_sweep

    def work(sweep):
        report = run_sweep(sweep, client=client, progress=False)
        assert report.failed == 0
        return report.computed, report.reused

    return work
