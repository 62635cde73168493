"""How many workers a host can hold."""

from typing import NamedTuple

from dask.system import CPU_COUNT
from dask.utils import format_bytes, parse_bytes

from dasksub.errors import InputError
from dasksub.execution.clusters.open_files import most_local_workers
from dasksub.execution.clusters.profiles import BatchProfile, LocalProfile, SSHProfile
from dasksub.memory import Allowance, allowance
from dasksub.phrases import counted
from dasksub.sweep.footprint import Footprint

_SHARE = 0.9  # of the free memory that workers are planned into
# Idle processes, measured on Linux as proportional set sizes.
_CLIENT_BYTES = 190 * 2**20  # with the scheduler
_NANNY_BYTES = 70 * 2**20  # elsewhere, the process that starts the workers
_FILE_BYTES = 150 * 2**20  # the libraries' compiled code, which all processes share
_IMPORT_BYTES = 170 * 2**20  # their Python objects, which only forks share
_WORKER_BYTES = 25 * 2**20  # dask, and the pages that a fork comes to own


class Sizing(NamedTuple):
    workers: int
    memory_limit: int  # of each worker's own memory, beyond which its nanny restarts it
    message: str  # for the user; may be empty


class Host(NamedTuple):
    """A machine or a batch job, with the bytes that it takes before any work."""

    cores: int
    memory: Allowance
    fixed: int
    each: int  # for a worker
    place: str  # for messages
    setting: str  # that asks for one worker

    def total(self, need: Footprint, workers: int) -> int:
        return self.fixed + workers * self.each + need.shared_by(workers) + need.private_to(workers)

    def figures(self, need: Footprint, workers: int) -> str:
        shared, own = need.shared_by(workers), need.private_to(workers) // workers + self.each
        total = self.total(need, workers)
        return (
            f"about {format_bytes(total)} ({format_bytes(shared)} shared, {format_bytes(own)} for "
            f"each worker, {format_bytes(total - shared - workers * own)} besides)"
        )

    def worker_bytes(self, need: Footprint) -> int:
        """The most that a nanny will see in its worker. It counts what forks share too."""
        return _IMPORT_BYTES + _WORKER_BYTES + need.peak

    def most_workers(self, need: Footprint) -> int:
        """As many as fit in the free memory, up to one a core, and one at least."""

        def fits(workers: int) -> bool:
            has_room = self.worker_bytes(need) <= _SHARE * self.memory.limit / workers
            return has_room and self.total(need, workers) <= _SHARE * self.memory.free

        return next(filter(fits, range(self.cores, 1, -1)), 1)

    def size(self, need: Footprint, asked: int | None) -> Sizing:
        """As many as were ``asked`` for, with a warning if need be; or else as many as fit."""
        memory, workers = self.memory, asked or self.most_workers(need)
        total, limit = self.total(need, workers), f"{memory.source} {format_bytes(memory.limit)}"
        cause = f" The most is for {need.largest}." if need.largest else ""
        lack = f"the run needs {self.figures(need, workers)}, and {limit}.{cause}"
        if total > memory.limit and not asked:
            raise InputError(
                f"Even one worker does not fit in memory: {lack} Train on fewer rows or features, "
                f"or run where there is more memory. To try all the same, give {self.setting}."
            )
        count = f"{counted(workers, 'worker')}{self.place}"
        if asked:
            message = f"{count} may run out of memory: {lack}" * (total > memory.limit)
        else:
            why = "one a core" if workers == self.cores else "as memory holds no more"
            free = f", with {format_bytes(memory.free)} free" * (memory.free < memory.limit)
            message = f"Using {count}, {why}: that needs about {format_bytes(total)}, and {limit}"
            message += f"{free}."
        return Sizing(workers, memory.limit // workers, message)


def this_machine(limit: str | None = None) -> Host:
    """Its workers are forks. A profile's ``limit`` is for them alone, without the client."""
    memory, fixed = allowance(), _CLIENT_BYTES + _FILE_BYTES + _IMPORT_BYTES
    if limit and (given := parse_bytes(limit)) < memory.limit:
        memory = Allowance(given, min(given, memory.free), "the profile allows")
        fixed -= _CLIENT_BYTES
    setting = "workers = 1" if limit else "--workers 1"
    return Host(CPU_COUNT, memory, fixed, _WORKER_BYTES, "", setting)


def remote_host(cores: int, memory: Allowance, place: str = "", setting: str = "") -> Host:
    """Each of its workers imports the libraries for itself."""
    return Host(
        cores, memory, _FILE_BYTES + _NANNY_BYTES, _IMPORT_BYTES + _WORKER_BYTES, place, setting
    )


def size_local(profile: LocalProfile, need: Footprint) -> Sizing:
    host = this_machine(profile.memory)
    sizing, most = host.size(need, profile.workers), most_local_workers()
    if sizing.workers <= most:
        return sizing
    cause = f"the limit on open files (`ulimit -Hn`) allows only {counted(most, 'worker')}"
    if profile.workers:
        raise InputError(
            f"Cannot start {profile.workers} workers: {cause}. Raise it, or use fewer."
        )
    return host.size(need, most)._replace(message=f"Using fewer workers than cores: {cause}.")


def size_ssh(profile: SSHProfile, need: Footprint, cores: int, memory: Allowance) -> Sizing:
    return remote_host(cores, memory, " on each host", "workers = 1").size(need, profile.workers)


def size_job(profile: BatchProfile, need: Footprint) -> Sizing:
    memory = Allowance(limit := parse_bytes(profile.memory), limit, "a job has")
    host = remote_host(profile.cores, memory, " in each job", "processes = 1 under [options]")
    return host.size(need, profile.options.get("processes"))
