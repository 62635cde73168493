"""What needs no batch system. scripts/integration/slurm.py has the rest."""

import os
import socket
from types import SimpleNamespace

import pytest
from distributed import Security

from dasksub.errors import ClusterError, InputError
from dasksub.execution.clusters import addresses, job_scaler
from dasksub.execution.clusters.launch import connect
from dasksub.execution.clusters.profiles import BATCH_SYSTEMS, load_profile
from dasksub.execution.tls import store_keys
from dasksub.sweep.footprint import Footprint
from tests.execution.runs import Visitor

dask_jobqueue = pytest.importorskip("dask_jobqueue")

from dasksub.execution.clusters import batch  # noqa: E402

pytestmark = pytest.mark.skipif(os.name != "posix", reason="batch jobs are shell scripts")


@pytest.mark.filterwarnings("ignore:OAR Job memory")
@pytest.mark.parametrize("kind", BATCH_SYSTEMS)
def test_every_system_gets_private_workers_that_retire_in_time(kind, tmp_path):
    keys = {"jobs": 1, "cores": 4, "memory": "8GB", "walltime": "01:00:00", "interface": "lo"}
    options = {"job_script_prologue": ["module load python"]}
    options |= {"scheduler_options": {"preload": "json"}}
    profile = load_profile({"kind": kind, "options": options} | keys)
    keys = Security.temporary()
    store_keys(tmp_path, keys.tls_ca_file, keys.tls_worker_key)
    given, _ = batch.cluster_options(profile, Footprint(), tmp_path, str(tmp_path))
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


def job_of(kind, folder, need=Footprint(), **keys):  # noqa: B008
    """The script of a job with four cores, and what the user is told."""
    profile = load_profile({"kind": kind, "jobs": 1, "cores": 4, "memory": "8GiB"} | keys)
    given, messages = batch.cluster_options(profile, need, folder, str(folder))
    job_class = given.pop("job_cls", getattr(dask_jobqueue, BATCH_SYSTEMS[kind]).job_cls)
    del given["scheduler_options"]
    return job_class("tls://head:1", name="job0", **given).job_script(), " ".join(messages)


@pytest.mark.parametrize(
    ("kind", "options", "asked", "lifetime"),
    [
        ("slurm", {}, "-t 00:30:00", "1620s"),
        ("lsf", {}, "-W 00:30", "1620s"),
        ("slurm", {"walltime": "1-00:00:00"}, "-t 1-00:00:00", "77760s"),
        ("slurm", {"job_extra_directives": ["--time=600"]}, "--time=600", None),
        ("htcondor", {}, "RequestDisk", None),
    ],
)
def test_without_a_walltime_workers_retire_by_the_jobs(kind, options, asked, lifetime, tmp_path):
    script, said = job_of(kind, tmp_path, options=options)
    assert asked in script
    assert f"--lifetime {lifetime}" in script if lifetime else "--lifetime" not in script
    assert ("no walltime, so each job asks for 30m" in said) == (lifetime == "1620s")


def test_sge_is_asked_for_the_cores_and_the_memory(tmp_path):
    assert "#$ -pe smp 4\n#$ -l mem_free=2048M\n" in job_of("sge", tmp_path)[0]
    own = {"job_extra_directives": ["-pe threads 4"], "resource_spec": "m_mem_free=2G"}
    script = job_of("sge", tmp_path, options=own)[0]
    assert script.count("#$ -pe ") == script.count("mem_free") == 1 and "-pe threads 4" in script


def test_a_job_has_as_many_workers_as_fit(tmp_path):
    script, said = job_of("slurm", tmp_path, Footprint(private=3 * 2**30))
    assert "--cpus-per-task=4" in script and "--nworkers 2" in script
    assert script.rpartition("--nthreads ")[2].startswith("1 ")
    assert "Using 2 workers in each job" in said
    with pytest.raises(InputError, match=r"Even one worker .* a job has 8.00 GiB.* processes = 1"):
        job_of("slurm", tmp_path, Footprint(private=9 * 2**30))


def test_lsf_gives_its_reason_for_a_refusal(tmp_path, monkeypatch):
    (bsub := tmp_path / "bsub").write_text("#!/bin/sh\ngrep 'BSUB -q' >&2\nexit 255\n")
    bsub.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    keys = {"jobs": 1, "cores": 1, "memory": "2GB", "interface": "lo", "folder": str(tmp_path)}
    options = {"queue": "absent", "scheduler_options": {"dashboard": False}}
    with (
        connect(load_profile({"kind": "lsf", "options": options} | keys)) as connection,
        pytest.raises(InputError, match=r"refused our job: #BSUB -q absent$"),
    ):
        connection.start_workers()


def test_workers_are_not_sent_to_loopback(tmp_path, monkeypatch):
    def address(ip):
        return [SimpleNamespace(family=socket.AF_INET, address=ip)]

    networks = {"lo": "127.0.0.1", "old0": "10.9.0.1", "docker0": "172.17.0.1", "eth0": "10.0.0.1"}
    states = {name: SimpleNamespace(isup=name != "old0") for name in networks}
    found = {name: address(ip) for name, ip in networks.items()}
    machine = SimpleNamespace(net_if_stats=lambda: states, net_if_addrs=lambda: found)
    monkeypatch.setattr(addresses, "psutil", machine)
    monkeypatch.setattr(addresses, "_ROUTES", routes := tmp_path / "route")
    routes.write_text("Iface Destination\ndocker0 000011AC\neth0 00000000\n")
    monkeypatch.setattr(socket, "gethostbyname", lambda name: "127.0.1.1")
    host, said = addresses.own_address()
    assert host == "10.0.0.1" and said.endswith('set the profile\'s interface to "docker0".')
    monkeypatch.setattr(socket, "gethostbyname", lambda name: "10.0.0.1")
    assert addresses.own_address() == (socket.gethostname(), "")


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
