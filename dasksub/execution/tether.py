"""The far end of an SSH cluster: it takes the TLS key, and ends when the client's link does."""

import json
import os
import shutil
import signal
import sys
import threading
from functools import cache
from pathlib import Path
from typing import Any

from dasksub import __version__


def security(folder: str) -> dict[str, Any]:
    """dask's settings for the files that `arrive` writes."""
    files = {"tls_ca_file": f"{folder}/cert", "require_encryption": True}
    for role in ("client", "scheduler", "worker"):
        files |= {f"tls_{role}_cert": f"{folder}/cert", f"tls_{role}_key": f"{folder}/key"}
    return files


def arrive() -> None:
    """Store the key from standard input, where no other user sees it, and describe this host."""
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    order = json.load(sys.stdin)
    folder = Path(order["folder"])
    folder.mkdir(mode=0o700, exist_ok=True)  # two names may lead to one host
    if folder.lstat().st_uid != os.getuid():
        raise SystemExit(f"{folder} belongs to another user")
    for name in ("cert", "key"):
        (folder / name).write_text(order[name])
    address = os.environ["SSH_CONNECTION"].split()[2]
    facts = {"version": __version__, "address": address, "cores": CPU_COUNT, "memory": MEMORY_LIMIT}
    print(json.dumps(facts))


def dask_setup(server: Any) -> None:
    """dask calls this in the scheduler and in each nanny."""
    _watch(Path(server.security.tls_ca_file).parent)


@cache
def _watch(keys: Path) -> None:
    def end(*_: object) -> None:
        shutil.rmtree(keys, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)  # sshd gives each command a process group of its own

    def wait() -> None:
        while os.read(0, 1024):
            pass
        end()

    threading.Thread(target=wait, daemon=True).start()


if __name__ == "__main__":
    arrive()
