"""A scheduler that someone else started."""

import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from dasksub.errors import InputError
from dasksub.execution.clusters.connection import Connection, client_of
from dasksub.execution.clusters.profiles import ExistingScheduler
from dasksub.execution.tls import Security


@contextmanager
def join(target: ExistingScheduler) -> Iterator[Connection]:
    address, security = target.address, None
    if target.tls:
        ca_file, cert, key = target.tls
        security = Security(tls_ca_file=ca_file, tls_client_cert=cert, tls_client_key=key)
        address = address if "://" in address else f"tls://{address}"
    with ExitStack() as stack:
        try:
            client = stack.enter_context(client_of(address, security=security))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"Cannot join the scheduler at {address}: {_advice(error)}") from None
        yield Connection(client, "scheduler")


def _advice(error: Exception) -> str:
    cause = error.__cause__ or error
    if isinstance(cause, ssl.SSLError) or any(word in str(error) for word in ("TLS", "ssl")):
        return "it needs the right TLS files. Give --tls-ca-file, --tls-cert and --tls-key."
    return (
        f"{str(error).rstrip('.')}. Check that it runs, that this host can reach it, and that "
        "the address is like tls://host:8786 (with its TLS files) or tcp://host:8786."
    )
