"""The tab's part on the scheduler, which passes each run's reports on to the open pages.

It travels by value, to a scheduler that may lack dasksub, so it refers to no other name here.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def make_relay(is_connected: Callable[[str], bool]) -> tuple[Callable[..., Any], dict[str, Any]]:
    """The request by which a run reports, and the handlers that pages read, by path.

    Reports are pushed, since a browser wakes a page in the background only once a minute, and a
    run's own scheduler closes right after the last one.
    """
    import asyncio
    import json
    import time
    from contextlib import suppress
    from datetime import timedelta

    from tornado.locks import Condition
    from tornado.web import RequestHandler
    from tornado.websocket import WebSocketClosedError, WebSocketHandler

    beat_seconds, parting_seconds, watching_seconds = 2, 2, 10
    runs: dict[str, dict[str, Any]] = {}
    pages: dict[Any, int] = {}  # for each open page, the last report that it has been sent
    news, latest, read_at = Condition(), 0, -float("inf")

    def snapshot(since: int) -> str:
        """Every run as JSON. Figures are large, and left out unless they are newer than that."""
        now, texts = time.monotonic(), []
        for key, run in runs.items():
            facts = {"key": key, "age": now - run["at"], "connected": is_connected(run["client"])}
            figures = f',"figures":{run["figures"]}' if run["figured"] > since else ""
            texts.append(f"{json.dumps(facts)[:-1]}{figures},{run['status'][1:]}")
        return f"[{','.join(texts)}]"

    async def report(key: str, sender: str, status: str, figures: str, is_last: bool) -> bool:
        """Take a run's JSON, and say whether anybody watches. Empty ``figures`` are unchanged."""
        nonlocal latest
        latest += 1
        run = runs.setdefault(key, {"figured": 0})
        run.update(client=sender, status=status, at=time.monotonic())
        if figures:
            run.update(figures=figures, figured=latest)
        news.notify_all()
        number, deadline = latest, time.monotonic() + parting_seconds
        while is_last and min(pages.values(), default=number) < number:
            if time.monotonic() > deadline:
                break
            await asyncio.sleep(0.02)
        return bool(pages) or time.monotonic() - read_at < watching_seconds

    class Runs(RequestHandler):
        def get(self) -> None:
            nonlocal read_at
            read_at = time.monotonic()
            self.set_header("Content-Type", "application/json")
            self.write(snapshot(0))

    class Feed(WebSocketHandler):
        def open(self, *args: str, **kwargs: str) -> None:
            pages[self] = 0
            self._feeding = asyncio.create_task(self._feed())

        def on_close(self) -> None:
            pages.pop(self, None)

        async def _feed(self) -> None:
            with suppress(WebSocketClosedError):
                while self in pages:
                    number = latest
                    await self.write_message(snapshot(pages[self]))
                    if self in pages:
                        pages[self] = number
                    if number == latest:
                        await news.wait(timedelta(seconds=beat_seconds))

    return report, {"dasksub.json": Runs, "dasksub.ws": Feed}
