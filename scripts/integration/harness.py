"""What the integration scripts share: a private machine to work in, and hosts inside it."""

import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp

ROOT = Path(__file__).resolve().parents[2]
HEAD, HEAD_NAME = "10.77.0.1", "head"  # this network exists only inside the namespaces below
_INSIDE = "DASKSUB_INTEGRATION_FOLDER"
sys.path.insert(0, str(ROOT))  # for tests.execution.runs


def sh(command: str) -> str:
    return subprocess.run(
        shlex.split(command), check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def isolate() -> Path:
    """Go on in namespaces of our own, whose end takes every service with it. Returns a folder."""
    if _INSIDE not in os.environ:
        if os.geteuid():
            raise SystemExit("This script needs root, to make namespaces.")
        folder = mkdtemp(prefix="dasksub-integration-")
        unshare = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
        init = ["bash", "-c", '"$@"; exit', "init"]  # something must reap orphans
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin"
        environment = os.environ | {_INSIDE: folder, "PATH": path}
        done = subprocess.run([*unshare, *init, sys.executable, *sys.argv], env=environment)
        if done.returncode:
            raise SystemExit(f"FAILED: {Path(sys.argv[0]).name}. Its logs are in {folder}.")
        sh(f"rm -r {folder}")
        raise SystemExit
    work = Path(os.environ[_INSIDE])
    (work / "hosts").write_text(f"127.0.0.1 localhost\n127.0.1.1 {HEAD_NAME}\n")  # as on Debian
    sh(f"mount --bind {work}/hosts /etc/hosts")
    sh("mount -t tmpfs -o mode=755 tmpfs /run")
    sh(f"hostname {HEAD_NAME}")
    sh("ip link set lo up")
    sh("ip link add cluster type bridge")
    sh(f"ip address add {HEAD}/24 dev cluster")
    sh("ip link set cluster up")
    return work


def add_host(number: int) -> tuple[str, tuple[str, ...]]:
    """Returns its address, and the words that run a command on it."""
    name, address = f"host{number}", f"10.77.0.{10 + number}"
    sh(f"ip netns add {name}")
    sh(f"ip link add {name} type veth peer name eth0 netns {name}")
    sh(f"ip link set {name} master cluster up")
    sh(f"ip -n {name} address add {address}/24 dev eth0")
    for link in ("lo", "eth0"):
        sh(f"ip -n {name} link set {link} up")
    return address, ("ip", "netns", "exec", name)


def named(host: str, hidden: Path | None = None) -> tuple[str, ...]:
    """The words that give a command its own host name, and an empty folder in place of one."""
    hide = f"mount -t tmpfs tmpfs {hidden} && " if hidden else ""
    return "unshare", "--uts", "--mount", "sh", "-c", f'hostname {host} && {hide}exec "$@"', "sh"


def serve(log: Path, *command: object) -> None:
    with log.open("w") as output:
        words = list(map(str, command))
        subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=output)


def http_status(link: str, *within: str) -> int:
    """What one of our hosts gets for a link, or 0 if the answer is not HTTP."""
    curl = ["curl", "--silent", "--noproxy", "*", "--max-time", "20", "-o", "/dev/null"]
    done = subprocess.run([*within, *curl, "-w", "%{http_code}", link], capture_output=True)
    return int(done.stdout)


def pages(*within: str) -> dict[str, int]:
    """Python's listeners that answer plain HTTP on one of our hosts, and their status."""
    lines = sh(f"{shlex.join(within)} ss -Hltnp").splitlines()
    places = [line.split()[3] for line in lines if "python" in line or "dask" in line]
    assert places, "nothing of ours listens there"
    links = {
        f"http://{place}": re.sub(r"^(0.0.0.0|\*|\[::\])", "127.0.0.1", place) for place in places
    }
    answers = {place: http_status(f"{link}/health", *within) for place, link in links.items()}
    return {place: status for place, status in answers.items() if status}


def prove(*checks: Callable[[], None]) -> None:
    """Run each check, or those that the command line names."""
    for check in checks:
        if sys.argv[1:] and check.__name__ not in sys.argv[1:]:
            continue
        start = time.monotonic()
        check()
        claim = check.__name__.replace("_", " ")
        print(
            f"ok  {Path(sys.argv[0]).stem}: {claim} ({time.monotonic() - start:.0f} s)", flush=True
        )
