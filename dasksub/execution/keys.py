"""One run's TLS key and certificate as files, for processes on other hosts."""

from pathlib import Path
from typing import Any


def store_keys(folder: Path, cert: str, key: str) -> None:
    """``folder`` must be closed to other users."""
    (folder / "cert").write_text(cert)
    (folder / "key").write_text(key)


def key_settings(folder: str) -> dict[str, Any]:
    """The arguments of dask's ``Security`` for those files."""
    files = {"tls_ca_file": f"{folder}/cert", "require_encryption": True}
    for role in ("client", "scheduler", "worker"):
        files |= {f"tls_{role}_cert": f"{folder}/cert", f"tls_{role}_key": f"{folder}/key"}
    return files
