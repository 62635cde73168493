"""What needs no batch system. scripts/integration/slurm.py has the rest."""

from types import SimpleNamespace

import pytest
from distributed import Security

from dasksub.errors import ClusterError
from dasksub.execution.clusters import job_scaler
from dasksub.execution.clusters.profiles import BATCH_SYSTEMS, load_profile
from dasksub.execution.tls import store_keys
from tests.execution.runs import Visitor

dask_jobqueue = pytest.importorskip("dask_jobqueue")

from dasksub.execution.clusters import batch  # noqa: E402


@pytest.mark.filterwarnings("ignore:OAR Job memory")
@pytest.mark.parametrize("kind", BATCH_SYSTEMS)
def test_every_system_gets_private_workers_that_retire_in_time(kind, tmp_path):
    keys = {"jobs": 1, "cores": 4, "memory": "8GB", "walltime": "01:00:00", "interface": "lo"}
    options = {"job_script_prologue": ["module load python"]}
    options |= {"scheduler_options": {"preload": "json"}}
    options |= {"disk": "1GB"} if kind == "htcondor" else {}
    profile = load_profile({"kind": kind, "options": options} | keys)
    keys = Security.temporary()
    store_keys(tmp_path, keys.tls_ca_file, keys.tls_worker_key)
    given = batch.cluster_options(profile, tmp_path, str(tmp_path))
    given["scheduler_options"]["dashboard"] = False
    with getattr(dask_jobqueue, BATCH_SYSTEMS[kind])(**given) as cluster:
        script = cluster.job_script()
        assert cluster.scheduler.http_server.address == "127.0.0.1"
        assert Visitor().status(f"http://127.0.0.1:{cluster.scheduler.http_server.port}") == 403
        assert cluster.scheduler.dasksub_token not in script
        assert cluster.scheduler.preloads[-1].name == "json"
    for words in ("tls://127.0.0.1:", "--nthreads 1", "--nworkers 4", "--interface lo"):
        assert words in script
    assert "--dashboard-address 127.0.0.1:0 --preload dasksub.execution.private_pages" in script
    assert "--lifetime 3240s --lifetime-stagger 144s" in script
    assert "--preload-nanny dasksub.execution.tls" in script
    assert "module load python" in script and "PRIVATE KEY" not in script


class Site:
    """A batch system in which job N has the number 10N, and a scaler of four jobs on it."""

    def __init__(self, folder, kind):
        self.folder, self.now = folder, 0.0
        self.worker_spec, self.new_spec = {}, {"options": {"job_script_prologue": []}}
        self.suffix = ".0" if kind == "htcondor" else ""
        self.queue = job_scaler.BatchQueue(kind)
        self.scaler = job_scaler.JobScaler(self, self.queue, 4, folder, folder)

    def sync(self, *call):
        ids = {job: f"10{job[3:]}{self.suffix}" for job in self.worker_spec}
        self.workers = {job: SimpleNamespace(job_id=number) for job, number in ids.items()}

    def lists(self, text, status=0):
        command = self.folder / self.queue._command[0]
        command.write_text(f"#!/bin/sh\nprintf '{text}'\nexit {status}")
        command.chmod(0o700)

    def after(self, seconds, **tasks):
        """The jobs that are kept, once these have workers with so many tasks."""
        workers = [SimpleNamespace(name=f"{job}-0", assigned=n) for job, n in tasks.items()]
        for step in (seconds, 1, 1):  # to submit, to ask, and to act on the answer
            self.now += step
            self.scaler.adapt(SimpleNamespace(workers=workers))
            if self.queue._asking:
                self.queue._asking.join()
        return "".join(job[3:] for job in self.worker_spec)


@pytest.fixture
def site(request, tmp_path, monkeypatch):
    site = Site(tmp_path, getattr(request, "param", "slurm"))
    monkeypatch.setenv("PATH", str(tmp_path))  # so that no real batch system is asked
    monkeypatch.setattr(job_scaler, "time", SimpleNamespace(monotonic=lambda: site.now))
    return site


@pytest.mark.parametrize(
    ("site", "line"),
    [
        ("slurm", "{}"),
        ("pbs", "{}.head"),
        ("sge", "    {} 0.5 dasksub me qw"),
        ("lsf", "{}  me  PEND  normal"),
        ("oar", "{}  dasksub  me  W"),
        ("moab", "Moab.{}  me  Idle"),
        ("htcondor", " {}.0  me  I"),
    ],
    indirect=["site"],
)
def test_a_job_cancelled_in_the_queue_is_replaced(site, line):
    def listing(*numbers):
        return "\n".join(["JOBID 101", *map(line.format, numbers)])

    site.lists(listing(100, 101, 102, 103))
    assert site.after(0) == site.after(600) == "0123"
    site.lists(listing(100, 102, 103))
    assert site.after(30) == "0234"
    assert site.after(30) == "0234"  # the listing may lag behind a new job
    assert site.after(30) == "0235"


def test_a_run_whose_queued_jobs_are_all_cancelled_stops(site):
    site.lists("100\n101\n102\n103")
    site.after(0)
    site.lists("")
    with pytest.raises(ClusterError, match="cancelled"):
        site.after(30)


def test_a_listing_that_fails_or_never_shows_our_jobs_cancels_none(site):
    site.lists("7\n8")
    assert site.after(0) == site.after(30) == site.after(30) == "0123"
    site.lists("100\n101\n102\n103")
    site.after(30)
    site.lists("", status=1)
    assert site.after(30) == site.after(30) == "0123"


def test_the_scaler_follows_the_work(site, tmp_path):
    after = site.after
    assert after(0) == "0123"
    assert after(600) == "0123"  # the queue is long
    assert after(5, job0=1, job1=1, job2=1, job3=1) == "0123"
    (tmp_path / "job0").unlink()  # it ended
    assert after(5, job1=1, job2=1, job3=1) == "1234"
    assert after(100, job2=1, job3=1, job4=1) == "2345"  # job1's node went silent
    assert after(100, job2=1, job3=0, job4=0) == "23"  # too little work for so many
    assert after(5, job2=1, job3=1) == "2367"
