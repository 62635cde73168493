"""What computed a result."""

import platform
import sys
import zlib
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from dasksub import __version__
from dasksub.stages.base import digest

_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "dask", "distributed", "zarr", "xarray")


@cache
def source_digest() -> str:
    """A hash of dasksub's source, since two checkouts of one version may compute differently."""
    files = Path(__file__).parents[1].rglob("*.py")
    return digest(sorted(zlib.crc32(file.read_text("utf-8").encode()) for file in files))[:12]


def provenance(cluster: str) -> dict[str, Any]:
    sklearn = sys.modules.get("sklearn")  # what is imported counts, also after an upgrade
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "cluster": cluster,
        "versions": {"dasksub": __version__, "python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES}
        | ({"scikit-learn": sklearn.__version__} if sklearn else {}),
        "client": {
            "platform": platform.platform(),
            "cores": psutil.cpu_count(),
            "memory": psutil.virtual_memory().total,
        },
    }
