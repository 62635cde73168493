"""A dask preload: a scheduler's pages need a secret, and a worker has none.

A scheduler serves pages before dask calls a preload's ``dask_setup``, but imports its preloads
earlier still. So importing this module wraps the method that starts every HTTP server. The wrapper
acts only on servers that name this preload, and leaves others in the process as they are.
"""

import secrets
from typing import Any

import dask
from tornado.httputil import HTTPHeaders, HTTPMessageDelegate, HTTPServerRequest
from tornado.routing import Router
from tornado.web import Application, RequestHandler

from dasksub.compat.dask import guard_pages


def preloads(role: str, given: str | list[str] | None = None) -> list[str]:
    """This preload, then the user's own for the "scheduler" or "worker", which it would replace."""
    theirs = given or dask.config.get(f"distributed.{role}.preload")
    return [__name__, *([theirs] if isinstance(theirs, str) else theirs)]


class _TokenCheck(Router):
    """Stands before every route and websocket, also those that are added later."""

    def __init__(self, pages: Router) -> None:
        # Made here, and read by clients through TLS, so that it is in no command and no file.
        self._pages, self.token = pages, secrets.token_hex(24)
        self._refusal = Application([(".*", _Refusal)], log_function=lambda handler: None)
        # A browser sends a host's cookies to all its ports, so each scheduler names its own.
        self._cookie = f"dasksub-{secrets.token_hex(4)}"

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> HTTPMessageDelegate | None:
        cookie = request.cookies.get(self._cookie)
        if any(map(self._is_token, request.query_arguments.get("token", []))):
            request.uri = request.path  # which is what tornado logs
            self._set_cookie(request.connection)
        elif not (cookie and self._is_token(cookie.value.encode())):
            return self._refusal.find_handler(request, **kwargs)
        return self._pages.find_handler(request, **kwargs)

    def _is_token(self, offered: bytes) -> bool:
        return secrets.compare_digest(offered, self.token.encode())

    def _set_cookie(self, connection: Any) -> None:
        """Add the cookie to this request's answer, whichever of dask's handlers writes it."""
        write = connection.write_headers

        def write_headers(start_line: Any, headers: HTTPHeaders, chunk: bytes | None = None) -> Any:
            headers.add(
                "Set-Cookie", f"{self._cookie}={self.token}; Path=/; HttpOnly; SameSite=Lax"
            )
            return write(start_line, headers, chunk)

        connection.write_headers = write_headers


class _Refusal(RequestHandler):
    def prepare(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain")
        self.finish("Open the whole address that the run printed, with its ?token=.\n")


guard_pages(__name__, _TokenCheck)
