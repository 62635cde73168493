"""A real two-node SLURM, from Debian's slurmctld, slurmd, slurm-client and munge. Needs root."""

import os
import re
from pathlib import Path

import psutil
from harness import HEAD, HEAD_NAME, ROOT, isolate, pages, prove, serve, sh

WORK = isolate()

from wide_study import WideStudy  # noqa: E402

from tests.execution import runs  # noqa: E402
from tests.execution.runs import SAMPLES, Study, undisturbed, until  # noqa: E402

CONFIGURATION = f"""
ClusterName=test
SlurmctldHost={HEAD_NAME}({HEAD})
SlurmUser=root
AuthInfo=socket=/run/munge.socket,cred_expire=5
StateSaveLocation={WORK}/state
SlurmdSpoolDir={WORK}/spool-%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd-%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MpiDefault=none
ReturnToService=2
NodeName=n[1-2] NodeHostname={HEAD_NAME} NodeAddr={HEAD} Port=[7001-7002] CPUs=4 RealMemory=32000
PartitionName=main Nodes=ALL Default=YES State=UP
"""


def start_slurm() -> None:
    (WORK / "slurm.conf").write_text(CONFIGURATION)
    (WORK / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    os.environ["SLURM_CONF"] = str(WORK / "slurm.conf")
    sh("mungekey --create --keyfile /run/munge.key")
    files = [f"--{kind}-file=/run/munge.{kind}" for kind in ("key", "pid", "log", "seed")]
    serve(WORK / "munged.log", "munged", "-F", "--force", "--socket=/run/munge.socket", *files)
    until(Path("/run/munge.socket").exists)
    serve(WORK / "slurmctld.log", "slurmctld", "-D")
    for node in ("n1", "n2"):
        serve(WORK / f"{node}.log", "slurmd", "-D", "-N", node)
    until(lambda: sh("sinfo --noheader --format=%T,%D").strip() == "idle,2", 60)


def profile(study: Study, jobs: int, cores: int, options: str = "") -> Path:
    """The shipped profile, cut down to size."""
    text = (ROOT / "cluster/slurm.toml").read_text()
    for key, value in {"jobs": jobs, "cores": cores, "memory": '"4GB"'}.items():
        text = re.sub(f"(?m)^{key} = .*", f"{key} = {value}", text)
    (file := study.folder / "slurm.toml").write_text(text + options)
    return file


def jobs(states: str = "all") -> list[str]:
    among = "" if states == "all" else f"--states={states}"
    return sh(f"squeue --noheader --format=%i {among}").split()


def submit(study: Study, *arguments: object) -> str:
    sbatch = study.start("sbatch", "--parsable", *map(str, arguments))
    sbatch.ends()
    return sbatch.output.strip()


def finishes(study: Study) -> None:
    until(lambda: not jobs())
    assert study.predictions() == EXPECTED
    study.assert_nothing_left()
    assert not list(study.folder.rglob(".*keys-*"))


def keeps_its_pages_private(log: str) -> None:
    base, token = re.search(runs.ADDRESS, log).groups()
    assert pages() == {base: 403}
    runs.assert_pages_need(token, base)
    runs.assert_hidden(token, WORK, psutil.process_iter())  # SLURM keeps the job scripts there


def a_cancelled_job_is_replaced() -> None:
    study = Study(WORK / "cancelled")
    run = study.run("--cluster", profile(study, jobs=1, cores=2))
    run.says(rf"ssh -N -L (\d+):127.0.0.1:\1 {HEAD_NAME}\n")
    study.advance(run)
    keeps_its_pages_private(run.log)
    commands = [" ".join(process.cmdline()) for process in study.processes()]
    assert any(re.search(f"tls://{HEAD}:.*--lifetime 6480s", command) for command in commands), (
        commands
    )
    (first,) = jobs()
    sh(f"scancel {first}")
    until(lambda: first not in jobs())
    study.hurry()
    assert run.ends() == {"computed": SAMPLES, "reused": 0, "failed": 0}
    assert "Traceback" not in run.log, run.log
    finishes(study)


def a_job_cancelled_in_the_queue_is_replaced() -> None:
    study = Study(WORK / "unqueued").hurry()
    held = 'job_extra_directives = ["--hold"]'
    run = study.run("--cluster", profile(study, 1, 1, held), SQUEUE_STATES="running")
    run.says("Waiting for jobs")
    (first,) = jobs("pending")
    sh(f"scancel {first}")
    (second,) = until(lambda: set(jobs("pending")) - {first}, 70)
    sh(f"scontrol release {second}")
    assert run.ends() == {"computed": SAMPLES, "reused": 0, "failed": 0}
    finishes(study)


def workers_retire_before_the_wall_time() -> None:
    study = Study(WORK / "retiring")
    # Later workers live longer, since on a busy machine their imports alone may take 8 s.
    lifetime = f"$(test -e {study.folder}/hurry && echo 1h || echo 8s)"
    sooner = f'worker_extra_args = ["--lifetime", "{lifetime}", "--lifetime-stagger", "1s"]'
    run = study.run("--cluster", profile(study, 1, 1, sooner))
    (first,) = until(lambda: jobs("running"))
    until(lambda: first not in jobs())
    assert "JobState=COMPLETED" in sh(f"scontrol show job {first}")
    study.hurry()
    assert run.ends() == {"computed": SAMPLES, "reused": 0, "failed": 0}
    finishes(study)


def the_client_job_saves_and_requeues() -> None:
    study = Study(WORK / "requeued")
    job = submit(study, ROOT / "cluster/client.sbatch", study.sweep, profile(study, 1, 1))
    study.advance()
    keeps_its_pages_private((study.folder / f"slurm-{job}.out").read_text())
    sh(f"scancel --batch --signal=USR1 {job}")  # what the script asks for near its wall time
    until(lambda: jobs() == jobs("pending") == [job])
    stored = study.hurry().stored()
    finishes(study)
    log = (study.folder / f"slurm-{job}.out").read_text()
    assert "Interrupted." in log and f"reused {stored:,}." in log, log


def one_allocation_holds_everything() -> None:
    study = Study(WORK / "allocation")
    script = ROOT / "cluster/allocation.sbatch"
    job = submit(study, "--nodes=2", "--ntasks-per-node=1", script, study.sweep)
    until(lambda: len(study.workers()) == 2)
    assert {worker.environ()["SLURMD_NODENAME"] for worker in study.workers()} == {"n1", "n2"}
    (place,) = study.folder.glob(".dasksub-keys-*/place")
    assert f"tls://{HEAD}:" in place.read_text()
    keeps_its_pages_private((study.folder / f"slurm-{job}.out").read_text())
    finishes(study.hurry())
    assert "JobState=COMPLETED" in sh(f"scontrol show job {job}")


def a_jobs_workers_share_their_training_rows() -> None:
    study = WideStudy(WORK / "sharing")
    run = study.run("--cluster", profile(study, jobs=1, cores=2))
    assert len(study.sharing(2, run)) == 1
    study.hurry()
    run.ends()
    assert "Using 2 workers in each job" in run.log and study.is_right(), run.log
    study.files_go()
    until(lambda: not jobs())


def predict_runs_in_a_job() -> None:
    study = Study(WORK / "predicting")
    study.assert_predicts(WORK / "undisturbed/results", EXPECTED, "--cluster", profile(study, 1, 1))
    assert any((study.folder / "dasksub-jobs").glob("*.err"))
    until(lambda: not jobs())


def jobs_that_cannot_start_are_explained() -> None:
    study = Study(WORK / "refused")
    run = study.run("--cluster", profile(study, 2, 1, 'queue = "absent"'))
    run.ends(2)
    assert "invalid partition" in run.log and "Traceback" not in run.log, run.log
    run = study.run("--cluster", profile(study, 3, 1, 'python = "/absent/python"'))
    run.ends(1)
    assert "Jobs end before their workers connect" in run.log, run.log
    until(lambda: not jobs())


start_slurm()
EXPECTED = undisturbed(WORK / "undisturbed")
prove(
    a_cancelled_job_is_replaced,
    a_job_cancelled_in_the_queue_is_replaced,
    workers_retire_before_the_wall_time,
    the_client_job_saves_and_requeues,
    one_allocation_holds_everything,
    a_jobs_workers_share_their_training_rows,
    predict_runs_in_a_job,
    jobs_that_cannot_start_are_explained,
)
