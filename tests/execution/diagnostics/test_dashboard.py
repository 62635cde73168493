"""The tab leans on dask's internals, so these tests watch it in the real dashboard."""

import json
import os
import re
from types import SimpleNamespace

import pytest
from distributed.http.routing import RoutingApplication

from dasksub.api import run_sweep
from dasksub.compat.dask import add_tab
from dasksub.execution.clusters.connection import Connection
from dasksub.execution.diagnostics import dashboard, figures
from tests.execution.runs import SAMPLES, Visitor


def test_the_stock_pages_lead_to_the_tab_and_name_each_method(study_of, private_client, capsys):
    assert run_sweep(study_of("Broken").hurry().sweep, client=private_client).failed == 1
    link = re.search(r"Dashboard: (\S+)", capsys.readouterr().err)[1]
    assert 'href="dasksub"' in Visitor().read(link.replace("dasksub", "status"))
    (run,) = json.loads(Visitor().read(link.replace("dasksub", "dasksub.json")))
    assert (run["done"], run["failed"], run["state"]) == (SAMPLES, 1, "finished with failures")
    assert len(run["figures"]["tables"][0]["rows"]) == 4
    assert {"knn", "Centroids", "Broken"} <= set(private_client.cluster.scheduler.task_prefixes)


def test_a_run_goes_on_without_its_figures(sweep_of, client, monkeypatch, capsys):
    monkeypatch.setattr(figures, "figures", lambda *given, live: 1 / 0)
    sweep = sweep_of(methods=[{"name": "knn"}])
    assert run_sweep(sweep, client=client).computed == 200
    link = re.search(r"Dashboard: (\S+)", capsys.readouterr().err)[1]
    run = max(json.loads(Visitor().read(f"{link}.json")), key=lambda run: run["began"])
    assert (run["state"], run["figures"]["fault"][:17]) == ("finished", "ZeroDivisionError")


def test_a_users_scheduler_keeps_its_pages_open(sweep_of, client, private_client, capsys):
    run_sweep(sweep_of(methods=[{"name": "knn"}]), client=client)
    link = re.search(r"Dashboard: (\S+/dasksub)\n", capsys.readouterr().err)[1]
    assert Visitor().status(link) == 200


@pytest.mark.skipif(os.name != "posix", reason="has no such modes")
def test_a_log_that_cannot_be_closed_to_others_gets_no_secret(
    private_client, tmp_path, monkeypatch, capfd
):
    board = dashboard.Dashboard(Connection(private_client, "local"), tmp_path)
    os.fchmod(2, 0o644)  # the file into which pytest captures
    with monkeypatch.context() as patch:
        patch.setattr(os, "fchmod", lambda descriptor, mode: None)
        assert "token" not in str(board.directions())
    assert "?token=" in board.directions()[0] and os.fstat(2).st_mode & 0o777 == 0o600


def test_a_run_goes_on_without_the_tab(sweep_of, client, monkeypatch, capsys):
    monkeypatch.setattr(dashboard, "add_tab", lambda *given, dask_scheduler: 1 / 0)
    assert run_sweep(sweep_of(methods=[{"name": "knn"}]), client=client).computed == 200
    assert re.search(r"Dashboard: \S+/status\n", capsys.readouterr().err)


def test_a_scheduler_without_a_dashboard_is_left_in_peace():
    scheduler = SimpleNamespace(http_application=RoutingApplication())
    assert add_tab("<p>", dict, "request", "client", scheduler) is False


def test_the_address_is_a_proxys_if_there_is_one_and_absent_without_pages(
    client, tmp_path, monkeypatch
):
    board = dashboard.Dashboard(Connection(client, "scheduler"), tmp_path)
    monkeypatch.setattr(type(client.cluster), "dashboard_link", "https://hub/clusters/me/status")
    assert board.directions() == ["Dashboard: https://hub/clusters/me/dasksub"]
    monkeypatch.setattr(client.cluster.scheduler, "http_application", RoutingApplication())
    assert board.directions() == []
