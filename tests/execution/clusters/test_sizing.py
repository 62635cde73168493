import pytest

import dasksub
from dasksub import memory
from dasksub.errors import InputError
from dasksub.execution.clusters import sizing
from dasksub.execution.clusters.profiles import LocalProfile
from dasksub.sweep.footprint import Footprint, footprint

GB = 2**30
NEED = Footprint(shared=(2 * GB,), private=GB // 2, largest="src on 9 rows of big")


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """Makes the files of a machine of 64 GB and 16 cores, all free."""
    machine = memory.psutil.virtual_memory()._replace(total=64 * GB, available=64 * GB)
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: machine)
    monkeypatch.setattr(memory, "own_memory", lambda pid: 0)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(sizing, "CPU_COUNT", 16)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return write


@pytest.mark.parametrize(
    ("files", "limit", "free"),
    [
        ({}, 64, 64),
        ({"self": "0::/", "memory.max": 8 * GB}, 8, 8),
        ({"self": "0::/job/step", "job/memory.max": 8 * GB, "job/step/memory.max": "max"}, 8, 8),
        ({"self": "0::/a", "a/memory.high": 8 * GB, "a/memory.stat": f"anon {GB}\nfile 7"}, 8, 7),
        ({"self": "4:memory:/a\n1:cpu:/", "memory/a/memory.limit_in_bytes": 4 * GB}, 4, 4),
        ({"self": "4:memory:/docker/a", "memory/memory.limit_in_bytes": 2 * GB}, 2, 2),
        ({"self": "4:memory:/", "memory/memory.limit_in_bytes": 2**63 - 4096}, 64, 64),
    ],
)
def test_the_tightest_cgroup_counts(cgroups, files, limit, free):
    cgroups(files)
    assert memory.allowance()[:2] == (limit * GB, free * GB)


def test_as_many_workers_start_as_fit(cgroups):
    assert sizing.size_local(LocalProfile(), NEED).workers == 16
    assert sizing.size_local(LocalProfile(memory="5GiB"), NEED).workers == 4
    cgroups({"self": "0::/", "memory.max": 8 * GB})
    workers, memory_limit, message = sizing.size_local(LocalProfile(), NEED)
    assert workers == 8 and memory_limit == GB  # 2 shared, 0.5 besides, and 0.52 each, in 90% of 8
    assert f"Using {workers} workers" in message and "its cgroup allows 8.00 GiB" in message
    assert sizing.size_local(LocalProfile(), Footprint((2 * GB,) * 9, GB // 2)).workers == 2


def test_a_run_that_cannot_fit_is_refused_unless_its_workers_are_given(cgroups):
    cgroups({"self": "0::/", "memory.max": 2 * GB})
    with pytest.raises(InputError, match=r"Even one .*2.00 GiB shared.* allows 2.00 GiB.* of big"):
        sizing.size_local(LocalProfile(), NEED)
    workers, _, message = sizing.size_local(LocalProfile(workers=2), NEED)
    assert workers == 2 and "2 workers may run out of memory" in message
    assert not sizing.size_local(LocalProfile(workers=2), Footprint()).message


def test_the_limit_on_open_files_is_raised_or_else_bounds_the_workers(cgroups, monkeypatch):
    resource, limits = pytest.importorskip("resource"), [256, 4096]
    monkeypatch.setattr(resource, "getrlimit", lambda kind: tuple(limits))
    monkeypatch.setattr(resource, "setrlimit", lambda kind, new: limits.__setitem__(slice(2), new))
    assert sizing.size_local(LocalProfile(workers=64), Footprint()).workers == 64
    assert limits == [4096, 4096]
    limits[:] = 200, 200
    workers, _, message = sizing.size_local(LocalProfile(), Footprint())
    assert workers == 11 and "ulimit -Hn" in message
    with pytest.raises(InputError, match="Cannot start 12 workers: the limit on open files"):
        sizing.size_local(LocalProfile(workers=12), Footprint())


def test_a_refused_run_starts_no_cluster(cgroups, sweep_of, monkeypatch):
    cgroups({"self": "0::/", "memory.max": GB // 4})
    monkeypatch.delattr("dasksub.execution.clusters.local.LocalCluster")
    with pytest.raises(InputError, match=r"Even one worker .* nsc on 400 rows .* --workers 1"):
        dasksub.run(sweep_of())


def test_only_the_workers_that_fit_a_model_pay_for_it():
    need = Footprint(shared=(GB,) * 3, private=1, fits=(10, 5))
    assert [need.private_to(workers) for workers in (1, 2, 4)] == [10, 15, 17]
    assert [need.kept_by(workers) // GB for workers in (1, 2, 3)] == [1, 1, 0]


def test_the_footprint_follows_the_training_sets(sweep_of):
    def shared(method, **keys):
        return footprint(dasksub.plan(sweep_of(methods=[{"name": method}], **keys))).shared

    assert shared("knn")[0] - shared("robust_src")[0] == 400 * 64 * 3  # floats, and bytes
    noise = {"name": "gaussian", "sigma": [0.1, 0.2]}
    assert len(shared("src", corruptions=[noise])) == 1
    assert len(shared("src", corruptions=[noise | {"on": "train"}])) == 2
    assert len(shared("src", protocol={"name": "kfold"})) == 5
