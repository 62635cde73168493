"""A run's files on workers that outlive it, and datasets that they cannot see."""

import errno
import pickle
import shutil
import threading
from pathlib import Path

import dask
import fsspec
import numpy as np
import pytest
from distributed import Client

import dasksub
from dasksub.errors import InputError
from dasksub.execution.clusters.connection import Connection
from dasksub.execution.scheduling import dataset_sender
from dasksub.execution.scheduling.submission import Submitter
from dasksub.execution.worker import dataset_copies, tasks
from dasksub.shared import is_mapped, shared
from tests.execution.runs import until


@pytest.fixture
def scratch(tmp_path):
    (folder := tmp_path / "scratch").mkdir()
    with dask.config.set({"dasksub.scratch": str(folder)}):
        yield folder


def share(run):
    return is_mapped(shared("a", lambda allocate: allocate(2**22, np.uint8)))


def locate(run, location):
    return str(pickle.loads(pickle.dumps(run.locate(location))))


def on_each_worker(submitter, client, task, *given):
    return client.gather([submitter.submit("t", at, task, *given) for at in client.nthreads()])


def plugins(client):
    servers = client.cluster.scheduler, *client.cluster.workers.values()
    return {name for server in servers for name in server.plugins}


def test_a_run_takes_its_files_and_plugins_with_it(client, scratch):
    before, submitter = plugins(client), Submitter(Connection(client, "client"), [])
    assert on_each_worker(submitter, client, share) == [True, True]
    assert len(list(scratch.glob("*/arrays/*.*"))) == 1
    submitter.close()
    assert not list(scratch.iterdir()) and plugins(client) == before


def test_they_also_go_when_its_client_vanishes(client, scratch):
    with Client(client.scheduler.address, set_as_default=False) as other:
        assert all(on_each_worker(Submitter(Connection(other, "client"), []), other, share))
    until(lambda: not list(scratch.iterdir()))


@pytest.fixture
def unseen(monkeypatch):
    """Workers, which are threads here, see no dataset but their copies."""
    monkeypatch.setattr(dataset_copies, "_lies_at", lambda location, identity: False)
    monkeypatch.setattr(dataset_sender, "_PARCEL_BYTES", 1)


def test_a_host_fetches_a_dataset_once(client, scratch, unseen, digits_path):
    connection, dataset = Connection(client, "client"), dasksub.open_dataset(digits_path)
    submitter = Submitter(connection, [dataset])
    (copy,) = set(on_each_worker(submitter, client, locate, dataset.location))
    assert Path(copy).is_relative_to(scratch) and len(connection.messages) == 1
    rows = np.arange(dataset.n_samples)
    np.testing.assert_array_equal(dasksub.open_dataset(copy).read(rows), dataset.read(rows))
    submitter.close()
    assert not list(scratch.iterdir())


def test_a_sweep_on_copies_predicts_the_same(run, sweep_of, scratch, tmp_path, request):
    methods = [{"name": "nsc"}, {"name": "knn"}]
    expected = run(sweep_of(methods=methods, results=tmp_path / "seen"))
    request.getfixturevalue("unseen")
    found = run(sweep_of(methods=methods))
    assert found.samples("digits").prediction.equals(expected.samples("digits").prediction)
    assert not list(scratch.iterdir())


def test_a_copy_that_was_damaged_on_its_way_ends_the_run(run, sweep_of, unseen, monkeypatch):
    def damaged(files, *totals):
        files = {name: data[::-1] if name[0] == "x" else data for name, data in files.items()}
        return dataset_copies.Parcel(files, *totals)

    monkeypatch.setattr(dataset_sender, "Parcel", damaged)
    with pytest.raises(InputError, match=r"copy of \S+digits.zarr from the client is unfit"):
        run(sweep_of())


def test_only_that_very_dataset_counts_as_seen(tmp_path):
    def save(name, x, **more):
        return dasksub.save_dataset(tmp_path / name, x, [0, 1], **more)

    def is_seen(dataset):
        return dataset_copies._lies_at(dataset.location, dataset_copies.identity_of(wanted))

    wanted, same = save("a", [[1], [2]]), save("b", [[1], [2]])
    assert is_seen(same)
    assert not is_seen(save("c", [[1], [3]]))
    assert not is_seen(save("d", [[1], [2]], metadata={"subject": [1, 2]}))
    shutil.rmtree(tmp_path / "b/x/c")
    assert not is_seen(same)


def test_a_run_outlasts_a_server_that_fails_for_a_while(run, sweep_of, monkeypatch, tmp_path):
    files, failures = type(fsspec.filesystem("memory")), []
    fsspec.filesystem("memory").put(str(sweep_of()["datasets"][0]), tmp_path.name, recursive=True)

    def cat_ranges(self, paths, *arguments, read=files.cat_ranges, **options):
        if failures and threading.current_thread() is not threading.main_thread():
            return [failures.pop()] * len(paths)
        return read(self, paths, *arguments, **options)

    monkeypatch.setattr(files, "cat_ranges", cat_ranges)
    monkeypatch.setattr(tasks, "_PAUSES", [0, 0, 0])
    sweep = sweep_of(datasets=[f"memory://{tmp_path.name}"])
    failures += [OSError(errno.EBUSY, "Slow down")] * 100
    with pytest.raises(InputError, match=r"cannot use the dataset. Cannot read memory.*Slow down"):
        run(sweep)
    failures[3:] = []
    assert run(sweep).to_frame()["status"].tolist() == ["complete"] and not failures
