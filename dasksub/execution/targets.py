"""Where a run takes place: the options and cluster profiles, checked before anything starts."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator

from dasksub.errors import InputError, suggest
from dasksub.sweep.messages import explain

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

    if parse_bytes(text) < 100e6:
        raise ValueError("too little")
    return text


Size = Annotated[str, AfterValidator(_is_size)]
_FORMS = {"memory": 'a size with its unit, such as "16GB"', "walltime": 'like "02:00:00"'}


class Profile(BaseModel):
    model_config = ConfigDict(strict=True)

    kind: str
    label: str = "the cluster profile"  # how messages name it


class Local(Profile):
    kind: str = "local"
    workers: Annotated[Count, Field(le=MAX_LOCAL_WORKERS)] | None = None
    memory: Size | None = None  # of them all


class Batch(Profile):
    jobs: Count  # the most at once
    cores: Count  # of each job
    memory: Size
    walltime: str | None = Field(None, pattern=r"^\d+:[0-5]\d:[0-5]\d$")
    interface: str | None = None
    scheduler_interface: str | None = None
    folder: str = "dasksub-jobs"
    options: dict[str, Any] = {}  # for dask-jobqueue

    @property
    def wall_seconds(self) -> int | None:
        if self.walltime is None:
            return None
        hours, minutes, seconds = map(int, self.walltime.split(":"))
        return 3600 * hours + 60 * minutes + seconds

    @field_validator("walltime")
    @classmethod
    def _long_enough(cls, walltime: str) -> str:
        if not int(walltime[:-3].replace(":", "")):
            raise ValueError("under a minute")
        return walltime


class SSH(Profile):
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
class Running:
    """A scheduler that someone else started."""

    address: str
    tls: TLSFiles | None


Target: TypeAlias = "Local | Batch | SSH | Running | Client"
_KINDS: dict[str, type[Any]] = {"local": Local, "ssh": SSH} | dict.fromkeys(BATCH_SYSTEMS, Batch)


def choose_target(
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
        return Running(scheduler, _tls_files(tls) if tls else None)
    return load_profile({"kind": "local", "workers": workers} if cluster is None else cluster)


def load_profile(source: ProfileLike) -> Local | Batch | SSH:
    label = "the cluster" if isinstance(source, Mapping) else os.fspath(source)
    written = dict(source) if isinstance(source, Mapping) else _read(Path(source).expanduser())
    try:
        kind = str(written.get("kind", ""))
        if kind not in _KINDS:
            problem = f'there is no kind "{kind}"' if kind else 'a profile needs kind = "..."'
            raise ValueError(f"{problem}. {suggest(kind, _KINDS)}")
        keys = set(_KINDS[kind].model_fields) - {"label"}
        for key in written.keys() - keys:
            elsewhere = " The launcher's own arguments go under [options]." * ("options" in keys)
            raise ValueError(
                f'a {kind} profile has no key "{key}". {suggest(key, keys)}{elsewhere}'
            )
        return _KINDS[kind](**written, label=label)
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        if key in _FORMS and key in written:
            raise InputError(f"{label}: {key} must be {_FORMS[key]}, in quotes.") from None
        raise InputError(f"{label}: {explain(error, written)}") from None
    except ValueError as error:
        raise InputError(f"{label}: {error}") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the cluster profile {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"The cluster profile {path} is not valid TOML: {error}.") from None


def _tls_files(given: TLSPaths) -> TLSFiles:
    files = TLSFiles(*(file and str(Path(file).expanduser()) for file in given))
    if not (files.ca_file and files.cert):
        raise InputError("TLS needs both the authority's file and a certificate. Give the two.")
    for file in filter(None, files):
        if not os.access(file, os.R_OK):
            raise InputError(f"Cannot read the TLS file {file}. Check its path and permissions.")
    return files
