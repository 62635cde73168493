"""Each test names private parts of dask that we use.

``ServerNode.start_http_server`` is watched by test_private_pages, and the TLS contexts by test_tls.
"""

import asyncio

import pytest
from distributed import Client, Scheduler, Worker

import dasksub
from dasksub.compat import dask as internals
from dasksub.execution.clusters import worker_monitor
from dasksub.execution.clusters.connection import Connection
from dasksub.execution.diagnostics.dashboard import Dashboard
from dasksub.execution.diagnostics.progress import Progress
from dasksub.execution.remote import by_value
from dasksub.execution.scheduling.result_collector import ResultCollector
from dasksub.execution.scheduling.submission import SubmittedTask
from tests.execution.runs import until

LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}


def test_scheduler_handlers_and_worker_state_serve_the_survey(client):
    client.run_on_scheduler(by_value(internals.add_survey), "dasksub_survey", client.id)
    held = client.submit(int, key="held")
    held.result()
    found = client.sync(client.scheduler.dasksub_survey, patience=60)
    workers = [worker_monitor.WorkerInfo(**worker) for worker in found]
    assert {one.address: one.threads for one in workers} == client.nthreads()
    assert all(one.python.startswith(worker_monitor.PYTHON) for one in workers)
    silent = client.sync(client.scheduler.dasksub_survey, patience=-1)
    assert {worker["status"] for worker in silent} == {"silent"}
    client.run_on_scheduler(by_value(internals.remove_survey), "dasksub_survey")


def test_no_handler_of_ours_stays_on_a_users_scheduler(client, sweep_of, work_of):
    scheduler = client.cluster.scheduler
    before = {*scheduler.handlers, *scheduler.plugins}
    work_of(sweep_of())
    assert {*scheduler.handlers, *scheduler.plugins} == before
    with Client(scheduler.address, set_as_default=False) as vanishing:
        worker_monitor.WorkerMonitor(vanishing)
        assert set(scheduler.handlers) - before
    until(lambda: {*scheduler.handlers, *scheduler.plugins} == before, 30)


def cannot_add(name, client_id, dask_scheduler):
    raise AttributeError("handlers")


def adds_a_broken_one(name, client_id, dask_scheduler):
    dask_scheduler.handlers[name] = lambda patience: dask_scheduler.absent


@pytest.mark.parametrize("add_survey", [cannot_add, adds_a_broken_one])
def test_without_them_a_run_uses_identity(client, monkeypatch, sweep_of, work_of, add_survey):
    monkeypatch.setattr(worker_monitor, "add_survey", add_survey)
    assert worker_monitor.WorkerMonitor(client).threads == client.nthreads()
    assert work_of(sweep_of()) == (200, 0)


def test_http_server_and_the_dashboards_templates_take_our_tab(client, sweep_of, tmp_path):
    _, address, port, token = client.run_on_scheduler(by_value(internals.locate_pages))
    assert f"{address}:{port}" in client.dashboard_link and token == ""
    scheduler = client.cluster.scheduler
    before = set(scheduler.handlers), set(scheduler.plugins)
    board = Dashboard(Connection(client, "client"), tmp_path)
    plan = dasksub.plan(sweep_of())
    board.update(Progress([], 0, 0, 0, 0, 0, state="finished"), plan, 0)
    assert board.has_tab and (set(scheduler.handlers), set(scheduler.plugins)) == before


def test_worker_restrictions_of_a_parked_task_can_be_lifted(tmp_path):
    async def check():
        async with (
            Scheduler(**LOOPBACK) as scheduler,
            Client(scheduler.address, asynchronous=True, set_as_default=False) as client,
        ):
            await client.register_plugin(internals.unpinning_plugin("run"), name="unpin")
            place = {"workers": ["tcp://127.0.0.1:1"], "allow_other_workers": True}
            future = client.submit(int, key="task-run", **place)
            while not scheduler.unrunnable:
                await asyncio.sleep(0.01)
            async with Worker(scheduler.address, local_directory=str(tmp_path), **LOOPBACK):
                assert await future.result(timeout=30) == 0

    asyncio.run(check())


def test_the_schedulers_gather_fetches_an_answer_past_a_stopped_worker(client, monkeypatch):
    (stopped, other), resume = client.cluster.workers.values(), asyncio.Event()
    futures = [client.submit(str, 1, workers=[w.address], pure=False) for w in (stopped, other)]
    client.gather(futures)

    async def get_data(comm, **request):
        await resume.wait()
        return await stopped.get_data(comm, **request)

    monkeypatch.setitem(stopped.handlers, "get_data", get_data)
    collector, tasks = ResultCollector(client), [SubmittedTask(None, None, f, []) for f in futures]
    try:
        for task in tasks:
            collector.follow(task)
        assert collector.completed(30) == tasks[1:] and tasks[1].outcome == "1"
    finally:
        client.loop.add_callback(resume.set)
