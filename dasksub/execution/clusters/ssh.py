"""A scheduler and workers on hosts that we can log in to, through dask's SSHCluster."""

import asyncio
import json
import shlex
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import asyncssh
import dask
from distributed import SSHCluster
from distributed.utils import LoopRunner

from dasksub import __version__
from dasksub.errors import ClusterError, InputError
from dasksub.execution import interrupts, private_pages, tls
from dasksub.execution.clusters import ssh_preload
from dasksub.execution.clusters.addresses import is_loopback
from dasksub.execution.clusters.connection import (
    PRIVATE_HTTP,
    SETTINGS,
    Connection,
    client_of,
    give_up_without_workers,
)
from dasksub.execution.clusters.profiles import SSHProfile
from dasksub.execution.clusters.sizing import Sizing, size_ssh
from dasksub.execution.tls import Security, key_settings
from dasksub.memory import Allowance
from dasksub.sweep.footprint import Footprint

_LOGIN_SECONDS = 20
_PRELOADS = [ssh_preload.__name__, tls.__name__]

HostFacts = dict[str, dict[str, Any]]  # by host, as `ssh_preload.arrive` reports them


@contextmanager
def launch_ssh(profile: SSHProfile, need: Footprint) -> Iterator[Connection]:
    head, security = profile.scheduler or profile.hosts[0], Security.temporary()
    keys = f"/tmp/dasksub-{uuid.uuid4().hex}"
    login = {"connect_timeout": _LOGIN_SECONDS, "keepalive_interval": 30} | profile.options
    python = shlex.quote(profile.python or sys.executable)
    hosts = [head, *profile.hosts]
    with (
        interrupts.interruptible()
    ):  # on a loop of its own, since a notebook's thread has one already
        facts = LoopRunner().run_sync(_visit_all, profile, hosts, login, python, keys, security)
    shared = {
        "protocol": "tls",
        "security": key_settings(keys),
        "dashboard_address": PRIVATE_HTTP,
        "interface": profile.interface,
    }
    scheduler_options = shared | _scheduler_options(profile, head, facts)
    sizing = _size(profile, need, facts)
    worker_options = shared | _worker_options(sizing)
    with dask.config.set(SETTINGS):
        try:
            with interrupts.interruptible():
                cluster = SSHCluster(
                    hosts,
                    connect_options=login,
                    remote_python=python,
                    scheduler_options=scheduler_options,
                    worker_options=worker_options,
                    security=security,
                    shutdown_on_close=False,
                    shutdown_scheduler=False,  # ssh_preload does
                )
        except Exception as error:  # dask raises a bare one
            raise ClusterError(
                f"{profile.label}: the cluster did not start ({error}). Check that the hosts reach "
                "each other, and set interface if they have several. DASK_DASKSUB__VERBOSE=True "
                "shows their logs."
            ) from None
        processes = [cluster.scheduler, *cluster.workers.values()]
        try:
            cluster.sync(_discard_output, processes)
            with client_of(cluster) as client:
                waiting = "Workers are restarting."
                yield Connection(
                    client, "ssh", adapt=give_up_without_workers, waiting=waiting, login=head
                ).saying(sizing.message)
        finally:
            cluster.sync(_hang_up, processes)
            cluster.close()


def _scheduler_options(profile: SSHProfile, head: str, facts: HostFacts) -> dict[str, Any]:
    address = facts[head]["address"]
    spread = not all(is_loopback(host["address"]) for host in facts.values())
    if spread and is_loopback(address) and not profile.interface:
        raise InputError(
            f'{profile.label}: other hosts cannot reach a scheduler on "{head}". '
            "Name that host as they know it, or set interface."
        )
    host = None if profile.interface else address
    preloads = [private_pages.__name__, *_PRELOADS]
    return {"host": host, "port": 0, "dashboard": True, "preload": preloads}


def _size(profile: SSHProfile, need: Footprint, facts: HostFacts) -> Sizing:
    """The workers of each host, which the smallest decides."""
    cores = min(facts[host]["cores"] for host in profile.hosts)
    limit, free = (min(facts[host][name] for host in profile.hosts) for name in ("memory", "free"))
    return size_ssh(profile, need, cores, Allowance(limit, free, "the smallest host has"))


def _worker_options(sizing: Sizing) -> dict[str, Any]:
    return {
        "n_workers": sizing.workers,
        "nthreads": 1,
        "memory_limit": sizing.memory_limit,
        "death_timeout": 60,
        "preload": private_pages.preloads("worker"),
        "preload_nanny": _PRELOADS,
    }


async def _visit_all(profile: SSHProfile, hosts: list[str], *details: Any) -> HostFacts:
    """Check each host and leave the run's TLS key there, since no folder need be shared."""
    hosts = list(dict.fromkeys(hosts))
    visits = [_visit(f'{profile.label}: on "{host}"', host, *details) for host in hosts]
    return dict(zip(hosts, await asyncio.gather(*visits), strict=True))


async def _visit(
    place: str, host: str, login: dict[str, Any], python: str, keys: str, security: Any
) -> dict[str, Any]:
    order = {"folder": keys, "cert": security.tls_ca_file, "key": security.tls_worker_key}
    try:
        async with asyncssh.connect(host, **login) as connection:
            done = await connection.run(
                f"{python} -m {ssh_preload.__name__}", input=json.dumps(order)
            )
    except TypeError as error:
        raise InputError(f"{place}, options do not suit asyncssh.connect: {error}.") from None
    except (OSError, ValueError, asyncssh.Error) as error:
        raise InputError(
            f"{place}, logging in failed: {str(error) or 'no answer'}. Make `ssh {host}` work "
            "without a password or a question."
        ) from None
    fix = f"Install dasksub {__version__} there, and set python to its interpreter."
    if done.exit_status:
        said = str(done.stderr).strip().rpartition("\n")[2]
        raise InputError(f"{place}, {python} cannot run dasksub ({said}). {fix}")
    facts = json.loads(str(done.stdout).splitlines()[-1])  # a login script may print too
    if facts["version"] != __version__ or "free" not in facts:
        raise InputError(f"{place}, dasksub is another, of version {facts['version']}. {fix}")
    return facts


async def _discard_output(processes: list[Any]) -> None:
    """Discard what the processes print. dask stops reading, and a full channel would block them."""
    for process in processes:
        await process.proc.redirect(stdout=asyncssh.DEVNULL, stderr=asyncssh.DEVNULL)


async def _hang_up(processes: list[Any]) -> None:
    for process in processes:
        with suppress(OSError):  # it has ended already
            process.proc.stdin.write_eof()
    await asyncio.wait([asyncio.create_task(p.proc.wait_closed()) for p in processes], timeout=3)
    for process in processes:
        process.proc = None  # or dask would signal it through a closed channel
        await process.close()
