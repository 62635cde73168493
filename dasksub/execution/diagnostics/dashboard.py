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
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from distributed.utils import format_dashboard_link
from tornado.httputil import url_concat

from dasksub.compat.dask import add_tab, locate_pages
from dasksub.execution.clusters.connection import LOOPBACK, Connection
from dasksub.execution.clusters.worker_monitor import in_background
from dasksub.execution.diagnostics.pacing import Pace
from dasksub.execution.diagnostics.progress import Progress
from dasksub.execution.diagnostics.relay import make_relay
from dasksub.execution.remote import by_value
from dasksub.stages.base import digest
from dasksub.store.manifest import Manifest
from dasksub.sweep.plan import Plan

_FIGURE_SECONDS = 1.0
_PARTING_SECONDS = 3


class Dashboard:
    """Sends the run's progress to the tab, and its figures too while somebody watches."""

    def __init__(self, connection: Connection, results: Path, *, announced: bool = False) -> None:
        self._connection, self._client, self._title = connection, connection.client, results.name
        self._key = digest(socket.gethostname(), str(results.absolute()))
        # A scheduler that goes on keeps the tab, so its user may look only after the run.
        self._wants_last_figures = announced and connection.kind in ("client", "scheduler")
        self._sending: Future[Any] | None = None
        self._began, self._pace = time.time(), Pace(_FIGURE_SECONDS)
        self._drawn: tuple[int, int] | None = None  # samples and failures, in the last figures
        self._manifest: Manifest | None = None
        self._status, self._request = "", f"dasksub_report_{connection.run}"
        self.has_tab = False
        with suppress(Exception):  # no fault of the dashboard's may stop a run
            page = files(__package__).joinpath("dashboard.html").read_text("utf-8")
            script = files(__package__).joinpath("dashboard.js").read_text("utf-8")
            content = f'{page}<script type="module">{script}</script>'
            parts = by_value(add_tab), content, by_value(make_relay), self._request, self._client.id
            self.has_tab = self._client.run_on_scheduler(*parts)

    def update(self, progress: Progress, plan: Plan, patience: float) -> None:
        """Send the state. The page gives the run up for suspended after ``patience`` seconds."""
        if not self.has_tab or self._client.status != "running":
            return
        if progress.ended:
            self._finish(progress, plan)
        elif not self._sending or self._sending.done():
            is_new = self._drawn != (progress.done, progress.failed)
            figures = "" if self._status else "null"  # an earlier run's must go
            if self._is_watched() and is_new and self._pace.is_due:
                figures = self._figures(progress, plan)
            self._status = self._described(progress, patience + self._pace.pause / 5)
            self._send(self._status, figures)

    def _finish(self, progress: Progress, plan: Plan) -> None:
        """Send the last state, and wait until the open pages have it."""
        if self._sending and wait([self._sending], _PARTING_SECONDS).done:
            wait([self._send(self._status, "")], _PARTING_SECONDS)  # a page may just have opened
        is_wanted = self._is_watched() or self._drawn or self._wants_last_figures
        figures = self._figures(progress, plan) if is_wanted else "null"
        wait([self._send(self._described(progress, 0), figures, is_last=True)], _PARTING_SECONDS)

    def _is_watched(self) -> bool:
        answer = self._sending
        return bool(answer and answer.done() and not answer.exception() and answer.result())

    def _send(self, status: str, figures: str, *, is_last: bool = False) -> Future[Any]:
        report = {"key": self._key, "status": status, "figures": figures, "is_last": is_last}
        call = partial(getattr(self._client.scheduler, self._request), **report)
        self._sending = in_background(self._client, call)
        return self._sending

    def _described(self, progress: Progress, patience: float) -> str:
        methods = [
            {
                "name": name,
                "done": sum(row.done for row in rows),
                "total": sum(row.total for row in rows),
                "failed": any(row.failure for row in rows),
            }
            for name, rows in progress.methods.items()
        ]
        own = {"title": self._title, "began": self._began, "patience": patience}
        facts = {name: value for name, value in vars(progress).items() if name != "rows"}
        return _as_json(facts | own | {"ended": progress.ended, "methods": methods})

    def _figures(self, progress: Progress, plan: Plan) -> str:
        self._drawn = progress.done, progress.failed
        try:
            from dasksub.execution.diagnostics.figures import figures  # slow, and seldom needed

            with self._pace.timing():
                self._manifest = self._manifest or plan.store.manifests(latest_only=True)[0]
                found = figures(plan, self._manifest, live=not progress.ended)
                return _as_json(found | {"seconds": progress.seconds, "done": progress.done})
        except Exception as error:
            return _as_json({"fault": f"{type(error).__name__}: {error}"})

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


def _as_json(facts: dict[str, Any]) -> str:
    return json.dumps(facts, separators=(",", ":"), allow_nan=False)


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
