"""The dasksub tab of the dask dashboard, and the way to reach it."""

import ipaddress
import json
import os
import re
import socket
import stat
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from distributed.utils import format_dashboard_link
from tornado.httputil import url_concat

from dasksub.compat.dask import add_tab, locate_pages
from dasksub.execution.clusters.connection import LOOPBACK, Connection
from dasksub.execution.clusters.worker_monitor import in_background
from dasksub.execution.diagnostics.progress import Progress
from dasksub.execution.remote import by_value
from dasksub.stages.base import digest


class Dashboard:
    """Sends the run's progress to the tab. Each update replaces the last, so none counts twice."""

    def __init__(self, connection: Connection, results: Path) -> None:
        self._connection, self._client, self._title = connection, connection.client, results.name
        self._key = ["dasksub", digest(socket.gethostname(), str(results.absolute()))]
        self._sending: Future[Any] | None = None
        self._began = time.time()
        self.has_tab = False
        with suppress(Exception):  # no fault of the dashboard's may stop a run
            content = files(__package__).joinpath("dashboard.html").read_text("utf-8")
            self.has_tab = self._client.run_on_scheduler(by_value(add_tab), content)

    def __call__(self, progress: Progress) -> None:
        is_busy = self._sending and not self._sending.done()
        if not self.has_tab or (is_busy and not progress.ended):
            return
        rows = [(*row[:-1], row.failure and row.failure.summary) for row in progress.rows]
        run = vars(progress) | {"rows": rows, "title": self._title, "began": self._began}
        text = json.dumps(run, separators=(",", ":"))
        if self._sending and progress.ended:
            wait([self._sending], timeout=1)  # or it might overtake the last word
        self._sending = in_background(self._client, self._client.set_metadata, self._key, text)
        if progress.ended:
            wait([self._sending], timeout=1)

    def directions(self) -> list[str]:
        """Lines for the user. dask's own link names the wrong host for pages on loopback."""
        try:
            if not (pages := self._client.run_on_scheduler(by_value(locate_pages))):
                return []
            (host, bound, port, token), link = pages, self._client.dashboard_link
            # A link without the pages' own port is a proxy's, as under dask-gateway.
            private = ipaddress.ip_address(bound).is_loopback and bool(
                re.search(rf"\b{port}\b", link)
            )
            link = format_dashboard_link(LOOPBACK, port) if private else link
        except Exception:
            return []
        if self.has_tab:
            link = re.sub(r"/status$", "/dasksub", link)
        try:
            warning = _make_log_private() if token else []
        except OSError:
            return ["The dashboard's address is left out, since other users can read this log."]
        lines = [f"Dashboard: {url_concat(link, {'token': token} if token else None)}"]
        far = self._connection.kind not in ("local", "client") or host != socket.gethostname()
        if private and (far or {"SSH_CONNECTION", "SLURM_JOB_ID"} & set(os.environ)):
            host = self._connection.login or host
            lines.append(f"From another machine, first: ssh -N -L {port}:{LOOPBACK}:{port} {host}")
        return lines + warning


def _make_log_private() -> list[str]:
    """Close standard error to other users if it is a file, as in a batch job, and say so."""

    def is_shared() -> bool:
        mode = os.fstat(2).st_mode
        return stat.S_ISREG(mode) and bool(mode & (stat.S_IRGRP | stat.S_IROTH))

    if os.name != "posix" or not is_shared():
        return []
    os.fchmod(2, stat.S_IRUSR | stat.S_IWUSR)
    if is_shared():
        raise PermissionError("this file system ignores permissions")
    return ["That address holds a secret, so this log is now readable only by you."]
