"""Two hosts, each with a private sshd from Debian's openssh-server. Needs root."""

import re
import signal
from pathlib import Path

import psutil
from harness import add_host, http_status, isolate, named, pages, prove, serve, sh

WORK = isolate()

from wide_study import WideStudy  # noqa: E402

from tests.execution import runs  # noqa: E402
from tests.execution.runs import SAMPLES, Study, undisturbed, until  # noqa: E402

HOSTS = dict(add_host(number) for number in (1, 2))
LAPTOP = WORK / "laptop"  # which the hosts do not see


def start_sshd() -> None:
    Path("/run/sshd").mkdir()
    LAPTOP.mkdir()
    for name in ("host", "user"):
        sh(f"ssh-keygen -q -t ed25519 -N '' -f {WORK}/{name}")
    (WORK / "known").write_text(f"* {(WORK / 'host.pub').read_text()}")
    (WORK / "sshd_config").write_text(
        f"HostKey {WORK}/host\nAuthorizedKeysFile {WORK}/user.pub\nStrictModes no\n"
        "PasswordAuthentication no\nUsePAM no\nPidFile none\n"
    )
    for address, within in HOSTS.items():
        sshd = ("/usr/sbin/sshd", "-De", "-f", WORK / "sshd_config", f"-oListenAddress={address}")
        apart = named(within[-1], LAPTOP)
        serve(log := WORK / f"sshd-{address}.log", *within, *apart, *sshd)
        until(lambda log=log: "listening" in log.read_text())


def profile(study: Study, keys: str = "workers = 1") -> Path:
    (file := study.folder / "ssh.toml").write_text(
        f'kind = "ssh"\nhosts = {list(HOSTS)}\n{keys}\n[options]\nconfig = []\n'
        f'client_keys = ["{WORK}/user"]\nknown_hosts = "{WORK}/known"\nagent_path = ""\n'
    )
    return file


def remote_processes() -> list[psutil.Process]:
    pids = [int(pid) for *_, host in HOSTS.values() for pid in sh(f"ip netns pids {host}").split()]
    every = psutil.process_iter(["name"])
    return [process for process in every if process.pid in pids and process.info["name"] != "sshd"]


def study_workers(study: Study) -> set[psutil.Process]:
    """Those that have scored. sshd drops the mark by which the study would know them."""
    return {p for p in remote_processes() if (study.folder / f"worker-{p.pid}").exists()}


def leaves_nothing(keys: set[Path]) -> None:
    until(lambda: not remote_processes(), 30)
    assert keys and not any(folder.exists() for folder in keys)


def keys_in_use() -> set[Path]:
    words = [word for process in remote_processes() for word in process.cmdline()]
    assert not any("PRIVATE KEY" in word for word in words)
    folders = Path("/tmp").glob("dasksub-*")
    return {folder for folder in folders if any(f"{folder}/key" in word for word in words)}


def a_killed_client_leaves_nothing_and_the_rerun_finishes() -> None:
    study = Study(WORK / "killed")
    run = study.run("--cluster", profile(study))
    run.says(rf"ssh -N -L (\d+):127.0.0.1:\1 {next(iter(HOSTS))}\n")
    run.says("2 workers")
    study.advance(run)
    keys = keys_in_use()
    run.kill()
    run.ends(-signal.SIGKILL)
    leaves_nothing(keys)

    stored, run = study.stored(), study.run("--cluster", profile(study))
    run.says("2 workers")
    keys = keys_in_use()
    study.hurry()
    assert run.ends() == {"computed": SAMPLES - stored, "reused": stored, "failed": 0}
    assert "Traceback" not in run.log, run.log
    assert study.predictions() == EXPECTED
    leaves_nothing(keys)


def the_pages_need_their_secret_through_a_tunnel() -> None:
    study = Study(WORK / "private")
    run = study.run("--cluster", profile(study))
    base, token = run.says(runs.ADDRESS).groups()
    study.advance(run)
    first = until(lambda: len(workers := study_workers(study)) == 2 and workers)
    min(first, key=lambda worker: worker.pid).kill()
    until(lambda: study_workers(study) - first)
    assert [pages(*within) for within in HOSTS.values()] == [{base: 403}, {}]
    runs.assert_hidden(token, WORK, psutil.process_iter())

    options = ("-F", "none", "-i", WORK / "user", f"-oUserKnownHostsFile={WORK}/known")
    tunnel = study.start("ssh", *options, *run.says(r"first: ssh (.*)")[1].split())
    until(lambda: http_status(base))
    runs.assert_pages_need(token, base)
    tunnel.terminate()
    study.hurry()
    assert run.ends() == {"computed": SAMPLES, "reused": 0, "failed": 0}


def a_laptop_drives_hosts_that_share_no_disk() -> None:
    study = WideStudy(WORK / "laptop-driven")
    study.dataset.rename(LAPTOP / "wide.zarr")
    study.dataset.symlink_to(LAPTOP / "wide.zarr")
    run = study.run("--cluster", profile(study, "workers = 2"))
    assert list(map(len, study.sharing(4, run))) == [2, 2]
    for worker in study_workers(study):
        assert worker.environ()["VECLIB_MAXIMUM_THREADS"] == "1"
    study.hurry()
    run.ends()
    assert sorted(re.findall(r"Sending wide.zarr .* to (\w+)", run.log)) == ["host1", "host2"]
    assert study.is_right()
    study.files_go()


def predict_runs_on_the_hosts() -> None:
    study = Study(WORK / "predicting")
    study.assert_predicts(WORK / "undisturbed/results", EXPECTED, "--cluster", profile(study))
    until(lambda: not remote_processes(), 30)


def a_host_without_dasksub_is_named() -> None:
    study = Study(WORK / "lacking")
    run = study.run("--cluster", profile(study, 'python = "/absent/python"'))
    run.ends(2)
    assert any(f'"{host}"' in run.log for host in HOSTS) and "Install dasksub" in run.log, run.log


start_sshd()
EXPECTED = undisturbed(WORK / "undisturbed")
prove(
    a_killed_client_leaves_nothing_and_the_rerun_finishes,
    the_pages_need_their_secret_through_a_tunnel,
    a_laptop_drives_hosts_that_share_no_disk,
    predict_runs_on_the_hosts,
    a_host_without_dasksub_is_named,
)
