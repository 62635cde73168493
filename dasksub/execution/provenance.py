"""What computed a result."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import psutil

from dasksub import __version__

_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "dask", "distributed", "zarr", "xarray")


def provenance(cluster: str) -> dict[str, Any]:
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "cluster": cluster,
        "versions": {"dasksub": __version__, "python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
        "client": {
            "platform": platform.platform(),
            "cores": psutil.cpu_count(),
            "memory": psutil.virtual_memory().total,
        },
    }
