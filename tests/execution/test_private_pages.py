"""The preload leans on dask's internals, so these tests watch it on real servers."""

import asyncio
import logging

import dask
import pytest
from bokeh.util.token import generate_jwt_token, generate_session_id
from distributed import Scheduler, Worker
from tornado.httpclient import AsyncHTTPClient, HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

from dasksub.execution import private_pages
from tests.execution.runs import PAGES, Visitor

LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
PRIVATE = LOOPBACK | {"preload": [private_pages.__name__]}


def base(server):
    return f"http://127.0.0.1:{server.http_server.port}"


def status(link, visitor=None):
    return asyncio.to_thread((visitor or Visitor()).status, link)


def test_pages_are_closed_before_the_scheduler_has_started():
    async def check():
        scheduler = Scheduler(**PRIVATE)
        assert await status(f"{base(scheduler)}/health") == 403
        async with scheduler:
            assert await status(f"{base(scheduler)}/health?token={scheduler.dasksub_token}") == 200

    asyncio.run(check())


def test_every_route_refuses_every_wrong_secret(caplog):
    async def check():
        async with Scheduler(**PRIVATE) as scheduler:
            token, fetch = scheduler.dasksub_token, AsyncHTTPClient().fetch
            with caplog.at_level(logging.INFO, "tornado.access"):
                answer = await fetch(f"{base(scheduler)}/metrics?token={token}")
            assert "/metrics" in caplog.text and token not in caplog.text
            name = answer.headers["Set-Cookie"].partition("=")[0]
            (bokeh,) = scheduler.http_application.applications
            paths = [*bokeh.app_paths, *(f"/{page}" for page in PAGES), "/sitemap.json"]
            requests = [HTTPRequest(f"{base(scheduler)}{path}") for path in [*paths, "/absent"]]
            health = f"{base(scheduler)}/health"
            requests += [HTTPRequest(health, "POST", body="a=1"), HTTPRequest(health, "HEAD")]
            for wrong in "", token[:-1], f"{token}0", "%ff", "é":
                requests.append(HTTPRequest(f"{health}?token={wrong}"))
                requests.append(HTTPRequest(health, headers={"Cookie": f"{name}={wrong}"}))
            assert {(await fetch(one, raise_error=False)).code for one in requests} == {403}

    asyncio.run(check())


@pytest.mark.parametrize("path", ["status/ws", "eventstream"])
def test_websockets_need_the_cookie(path):
    async def check():
        async with Scheduler(**PRIVATE) as scheduler:
            link = f"{base(scheduler)}/health?token={scheduler.dasksub_token}"
            cookie = (await AsyncHTTPClient().fetch(link)).headers["Set-Cookie"].partition(";")[0]
            link = f"{base(scheduler).replace('http', 'ws')}/{path}"
            protocols = ["bokeh", generate_jwt_token(generate_session_id())]
            with pytest.raises(HTTPClientError, match="403"):
                await websocket_connect(link, subprotocols=protocols)
            request = HTTPRequest(link, headers={"Cookie": cookie})
            (await websocket_connect(request, subprotocols=protocols)).close()

    asyncio.run(check())


def test_one_browser_watches_two_runs_on_one_host():
    async def check():
        async with Scheduler(**PRIVATE) as one, Scheduler(**PRIVATE) as other:
            browser = Visitor()
            assert await status(f"{base(one)}/health?token={one.dasksub_token}", browser) == 200
            assert await status(f"{base(other)}/health?token={one.dasksub_token}", browser) == 403
            assert await status(f"{base(other)}/health?token={other.dasksub_token}", browser) == 200
            for scheduler in one, other:
                assert await status(f"{base(scheduler)}/metrics", browser) == 200

    asyncio.run(check())


def test_only_servers_that_name_the_preload_change(tmp_path):
    async def check():
        own = {"nthreads": 1, "local_directory": str(tmp_path)}
        async with (
            Scheduler(**LOOPBACK) as scheduler,
            Worker(scheduler.address, **LOOPBACK, **own) as theirs,
            Worker(scheduler.address, **PRIVATE, **own) as ours,
        ):
            for server in scheduler, theirs:
                assert await status(f"{base(server)}/health") == 200
            assert {socket.fileno() for socket in ours.http_server._sockets.values()} <= {-1}
            assert not scheduler.workers[ours.address].services

    asyncio.run(check())


def test_the_users_preloads_stay():
    with dask.config.set({"distributed.worker.preload": ["theirs"]}):
        assert private_pages.preloads("worker") == [private_pages.__name__, "theirs"]
