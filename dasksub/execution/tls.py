"""dask's TLS settings, made safe against one connection's end breaking another."""

import ssl
from typing import Any

import distributed


class Security(distributed.Security):
    """dask closes a socket with no TLS goodbye, and OpenSSL answers that with an alert.

    Writing the alert fails, and with Python 3.13 and OpenSSL 3.6 that error surfaces on the
    thread's next read, of any connection. dask's frames carry their lengths, so it still notices
    a message that was cut short.
    """

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _without_alert(super().get_connection_args(role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _without_alert(super().get_listen_args(role))


def _without_alert(arguments: dict[str, Any]) -> dict[str, Any]:
    if context := arguments["ssl_context"]:
        context.options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)  # from OpenSSL 3
    return arguments
