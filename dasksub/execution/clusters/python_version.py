"""Refusing a scheduler or worker of another Python, which our bytecode would crash."""

import sys
from typing import Any

from distributed import Client

from dasksub.errors import InputError

PYTHON = "{}.{}".format(*sys.version_info)


def check_scheduler(client: Client) -> None:
    """Ask with dask's own request, before any code is sent."""
    scheduler: Any = client.scheduler
    versions = client.sync(scheduler.versions)
    check_python(f"The scheduler {scheduler.address}", versions["host"]["python"])


def check_python(place: str, version: str) -> None:
    found = ".".join(version.split(".")[:2])
    if found != PYTHON:
        raise InputError(
            f"{place} runs Python {found}, and this client Python {PYTHON}. Code cannot travel "
            "between the two. Start the client, the scheduler and the workers with the same one."
        )
