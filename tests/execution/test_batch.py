"""What needs no batch system. scripts/integration/slurm.py has the rest."""

from types import SimpleNamespace

import pytest
from distributed import Security

from dasksub.execution.keys import store_keys
from dasksub.execution.roster import Member
from dasksub.execution.targets import BATCH_SYSTEMS, load_profile

dask_jobqueue = pytest.importorskip("dask_jobqueue")

from dasksub.execution import batch  # noqa: E402


@pytest.mark.filterwarnings("ignore:OAR Job memory")
@pytest.mark.parametrize("kind", BATCH_SYSTEMS)
def test_every_system_gets_private_workers_that_retire_in_time(kind, tmp_path):
    keys = {"jobs": 1, "cores": 4, "memory": "8GB", "walltime": "01:00:00", "interface": "lo"}
    options = {"job_script_prologue": ["module load python"]}
    options |= {"disk": "1GB"} if kind == "htcondor" else {}
    profile = load_profile({"kind": kind, "options": options} | keys)
    keys = Security.temporary()
    store_keys(tmp_path, keys.tls_ca_file, keys.tls_worker_key)
    given = batch.cluster_options(profile, tmp_path, str(tmp_path))
    given["scheduler_options"]["dashboard"] = False
    with getattr(dask_jobqueue, BATCH_SYSTEMS[kind])(**given) as cluster:
        script = cluster.job_script()
        assert cluster.scheduler.http_server.address == "127.0.0.1"
    for words in ("tls://127.0.0.1:", "--nthreads 1", "--nworkers 4", "--interface lo"):
        assert words in script
    assert "--dashboard-address 127.0.0.1:0 --lifetime 3240s --lifetime-stagger 144s" in script
    assert "module load python" in script and "PRIVATE KEY" not in script


def test_the_keeper_follows_the_work(tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(batch, "time", SimpleNamespace(monotonic=lambda: clock.now))
    spec = {"options": {"job_script_prologue": []}}
    cluster = SimpleNamespace(worker_spec={}, new_spec=spec, sync=lambda *call: None)
    keeper = batch.Keeper(cluster, 4, tmp_path, tmp_path)

    def after(seconds, **tasks):
        clock.now += seconds
        members = [Member("", f"{job}-0", 1, "running", n, n, 0, []) for job, n in tasks.items()]
        keeper.tend(SimpleNamespace(members=members))
        return "".join(job[3:] for job in cluster.worker_spec)

    assert after(0) == "0123"
    assert after(600) == "0123"  # the queue is long
    assert after(5, job0=1, job1=1, job2=1, job3=1) == "0123"
    (tmp_path / "job0").unlink()  # it ended
    assert after(5, job1=1, job2=1, job3=1) == "1234"
    assert after(100, job2=1, job3=1, job4=1) == "2345"  # job1's node went silent
    assert after(100, job2=1, job3=0, job4=0) == "23"  # too little work for so many
    assert after(5, job2=1, job3=1) == "2367"
