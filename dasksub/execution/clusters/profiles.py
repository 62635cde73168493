"""Where a run takes place: the options and cluster profiles, checked before anything starts."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator

from dasksub.errors import InputError, suggest
from dasksub.paths import user_path
from dasksub.sweep.reading import TomlTable, as_toml_would, faults_at, read_toml

if TYPE_CHECKING:
    from distributed import Client

MAX_LOCAL_WORKERS = 1024
BATCH_SYSTEMS = {
    "slurm": "SLURMCluster",
    "pbs": "PBSCluster",
    "sge": "SGECluster",
    "lsf": "LSFCluster",
    "oar": "OARCluster",
    "moab": "MoabCluster",
    "htcondor": "HTCondorCluster",
}

ProfileLike = str | os.PathLike[str] | Mapping[str, Any]
TLSPaths = tuple[Any, Any, Any]  # the authority, our certificate and its key
Count = Annotated[int, Field(ge=1)]


def _is_size(text: str) -> str:
    from dask.utils import parse_bytes  # slow to import, and seldom needed

    with suppress(OverflowError):
        if 100e6 <= parse_bytes(text) < 2**60:
            return text
    raise ValueError("out of range")


def clock_seconds(walltime: str) -> int:
    hours, minutes, seconds = map(int, walltime.split(":"))
    return 3600 * hours + 60 * minutes + seconds


Size = Annotated[str, AfterValidator(_is_size)]
_FORMS = {"memory": 'a size with its unit, such as "16GB"', "walltime": 'like "02:00:00"'}


class ClusterProfile(BaseModel):
    model_config = ConfigDict(strict=True)

    kind: str
    label: str = "the cluster profile"  # how messages name it


class LocalProfile(ClusterProfile):
    kind: str = "local"
    workers: Annotated[Count, Field(le=MAX_LOCAL_WORKERS)] | None = None
    memory: Size | None = None  # of them all


class BatchProfile(ClusterProfile):
    jobs: Count  # the most at once
    cores: Count  # of each job
    memory: Size
    walltime: str | None = Field(None, pattern=r"^\d+:[0-5]\d:[0-5]\d$")
    interface: str | None = None
    scheduler_interface: str | None = None
    folder: str = "dasksub-jobs"
    options: dict[str, Any] = {}  # for dask-jobqueue

    @field_validator("walltime")
    @classmethod
    def _long_enough(cls, walltime: str | None) -> str | None:
        if walltime and clock_seconds(walltime) < 60:
            raise ValueError("under a minute")
        return walltime


class SSHProfile(ClusterProfile):
    hosts: Annotated[list[str], Field(min_length=1)]
    scheduler: str | None = None  # the first host, unless given
    workers: Count | None = None  # on each host
    python: str | None = None
    interface: str | None = None
    options: dict[str, Any] = {}  # for asyncssh


class TLSFiles(NamedTuple):
    ca_file: str | None
    cert: str | None
    key: str | None


@dataclass(frozen=True)
class ExistingScheduler:
    """A scheduler that someone else started."""

    address: str
    tls: TLSFiles | None


Target: TypeAlias = "LocalProfile | BatchProfile | SSHProfile | ExistingScheduler | Client"
_KINDS: dict[str, type[Any]] = {"local": LocalProfile, "ssh": SSHProfile} | dict.fromkeys(
    BATCH_SYSTEMS, BatchProfile
)


def choose_target(
    *,
    client: "Client | None" = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: ProfileLike | None = None,
    tls: TLSPaths | None = None,
) -> Target:
    choices = {"client": client, "workers": workers, "scheduler": scheduler, "cluster": cluster}
    given = [name for name, value in choices.items() if value is not None]
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} each say where to run. Give only one of them.")
    if tls and scheduler is None:
        raise InputError("TLS files go with a scheduler's address. Give that too, or drop them.")
    if client is not None:
        return client
    if scheduler is not None:
        return ExistingScheduler(scheduler, _tls_files(tls) if tls else None)
    return load_profile({"kind": "local", "workers": workers} if cluster is None else cluster)


def load_profile(source: ProfileLike) -> LocalProfile | BatchProfile | SSHProfile:
    if isinstance(source, Mapping):
        label, written = "the cluster", as_toml_would(source)
        if "options" in source:
            written["options"] = source["options"]  # a launcher may tell a tuple from a list
    else:
        label, hint = os.fspath(source), "The source's cluster/ folder has some to copy."
        written = read_toml(user_path(source), "cluster profile", if_absent=hint)
    with faults_at(label, written):
        profile_class = _profile_class(written)
        try:
            return profile_class(**written, label=label)
        except ValidationError as error:
            key = str(error.errors()[0]["loc"][0])
            if key in _FORMS and key in written:
                raise ValueError(f"{key} must be {_FORMS[key]}, in quotes.") from None
            raise


def _profile_class(written: TomlTable) -> type[Any]:
    """The class for the profile's kind, provided that it has all the keys."""
    kind = str(written.get("kind", ""))
    if kind not in _KINDS:
        problem = f'there is no kind "{kind}"' if kind else 'a profile needs kind = "..."'
        raise ValueError(f"{problem}. {suggest(kind, _KINDS)}")
    keys = set(_KINDS[kind].model_fields) - {"label"}
    for key in written:
        if key not in keys:
            hint = " The launcher's own arguments go under [options]." if "options" in keys else ""
            raise ValueError(f'a {kind} profile has no key "{key}". {suggest(key, keys)}{hint}')
    return _KINDS[kind]


def _tls_files(given: TLSPaths) -> TLSFiles:
    if not isinstance(given, tuple | list) or len(given) != len(TLSFiles._fields):
        raise InputError("tls takes three paths. Write tls=(ca_file, cert, key).")
    files = TLSFiles(*(file and str(user_path(file)) for file in given))
    if not (files.ca_file and files.cert):
        raise InputError("TLS needs both the authority's file and a certificate. Give the two.")
    for file in filter(None, files):
        if not os.access(file, os.R_OK):
            raise InputError(f"Cannot read the TLS file {file}. Check its path and permissions.")
    return files
