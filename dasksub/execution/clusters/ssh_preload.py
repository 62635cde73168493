"""The far end of an SSH cluster: it takes the TLS key, and ends when the client's link does."""

import json
import os
import shutil
import signal
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from dasksub import __version__
from dasksub.execution.clusters.open_files import raise_limit
from dasksub.execution.tls import store_keys
from dasksub.stages.threads import ONE_THREAD


def arrive() -> None:
    """Store the key from standard input, where no other user sees it, and describe this host."""
    from dask.system import CPU_COUNT

    from dasksub.memory import allowance

    order = json.load(sys.stdin)
    folder = Path(order["folder"])
    folder.mkdir(mode=0o700, exist_ok=True)  # two names may lead to one host
    if folder.lstat().st_uid != os.getuid():
        raise SystemExit(f"{folder} belongs to another user")
    store_keys(folder, order["cert"], order["key"])
    address = os.environ["SSH_CONNECTION"].split()[2]
    limit, free, _ = allowance()
    facts = {"version": __version__, "address": address, "cores": CPU_COUNT}
    print(json.dumps(facts | {"memory": limit, "free": free}))


def dask_setup(server: Any) -> None:
    """Tie this process to the client's link. dask calls it in the scheduler and each nanny."""
    raise_limit()
    os.environ.update(ONE_THREAD)  # for the workers, which are yet to start
    _watch(Path(server.security.tls_ca_file).parent)


@cache
def _watch(keys: Path) -> None:
    def wait() -> None:
        while os.read(0, 1024):
            pass
        try:
            shutil.rmtree(keys, ignore_errors=True)
            _end_workers()
        finally:
            os.killpg(0, signal.SIGKILL)  # sshd gives each command a process group of its own

    threading.Thread(target=wait, daemon=True).start()


def _end_workers() -> None:
    """Kill this process's workers, and remove the shared files that they held."""
    import psutil

    from dasksub.execution.scratch_settings import scratch_of

    workers = psutil.Process().children()
    for worker in workers:
        with suppress(psutil.Error):
            worker.kill()
    psutil.wait_procs(workers, timeout=2)
    scratch_of("none").clear_abandoned()


if __name__ == "__main__":
    arrive()
