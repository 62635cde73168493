"""A run's TLS key, and dask's TLS made safe against one connection's end breaking another.

dask closes a socket with no TLS goodbye, and OpenSSL answers that with an alert. Writing the alert
fails, and with Python 3.13 and OpenSSL 3.6 that error surfaces on the thread's next read, of any
connection. So we send no alert; dask's frames carry their lengths, and it still notices a message
that was cut short.
"""

import ssl
from pathlib import Path
from typing import Any

import distributed

from dasksub.compat.dask import tls_contexts


class Security(distributed.Security):
    def get_connection_args(self, role: str) -> dict[str, Any]:
        arguments = super().get_connection_args(role)
        _send_no_alert(arguments["ssl_context"])
        return arguments

    def get_listen_args(self, role: str) -> dict[str, Any]:
        arguments = super().get_listen_args(role)
        _send_no_alert(arguments["ssl_context"])
        return arguments


def dask_setup(server: Any) -> None:
    """As a preload, this mends a scheduler, nanny or worker that has built dask's own Security."""
    for context in tls_contexts(server):
        _send_no_alert(context)
    # A nanny hands this to its worker, and a worker to the client that a task opens.
    stock = server.security
    server.security = Security(**{name: getattr(stock, name) for name in stock.__slots__})


def _send_no_alert(context: ssl.SSLContext | None) -> None:
    if context:
        context.options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)  # from OpenSSL 3


def store_keys(folder: Path, cert: str, key: str) -> None:
    """Write the key for processes on other hosts. ``folder`` must be closed to other users."""
    (folder / "cert").write_text(cert)
    (folder / "key").write_text(key)


def key_settings(folder: str) -> dict[str, Any]:
    """The arguments of dask's ``Security`` for those files."""
    files = {"tls_ca_file": f"{folder}/cert", "require_encryption": True}
    for role in ("client", "scheduler", "worker"):
        files |= {f"tls_{role}_cert": f"{folder}/cert", f"tls_{role}_key": f"{folder}/key"}
    return files
