"""The tab leans on dask's internals, so these tests watch it in the real dashboard."""

import json
import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from distributed import Client, LocalCluster
from distributed.http.routing import RoutingApplication

from dasksub.api import run_sweep
from dasksub.compat.dask import add_tab
from dasksub.execution import private_pages
from dasksub.execution.clusters.connection import Connection
from dasksub.execution.diagnostics import dashboard
from tests.execution.runs import Visitor

CHROMIUM = shutil.which("chromium")


@pytest.fixture
def private_client(tmp_path):
    """On a scheduler whose pages need a secret, as on those that a run starts."""
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    options |= {"local_directory": str(tmp_path), "memory_limit": 0, "processes": False}
    options |= {"scheduler_kwargs": {"preload": [private_pages.__name__]}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture
def link(study_of, private_client, capsys, n_knn):
    """To the tab, after a run of 2 * (n_knn + 3) settings, two of which fail."""
    study = study_of("Broken").hurry()
    text = study.sweep.read_text().replace(
        '"knn"', f'"knn"\nn_neighbors = {list(range(1, n_knn + 1))}'
    )
    study.sweep.write_text(
        f'{text}[protocol]\nname = "predefined"\nmax_test = 20\n'
        '[[features]]\nname = "pca"\nrank = [8, 16]'
    )
    assert run_sweep(study.sweep, client=private_client).failed == 2
    return re.search(r"Dashboard: (\S+)", capsys.readouterr().err)[1]


@pytest.mark.parametrize("n_knn", [2])
def test_the_stock_pages_lead_to_the_tab_and_name_each_method(link, private_client):
    assert 'href="dasksub"' in Visitor().read(link.replace("dasksub", "status"))
    (run,) = json.loads(Visitor().read(link.replace("dasksub", "dasksub.json")))
    assert (run["done"], run["failed"], run["ended"], len(run["rows"])) == (8 * 20, 2, True, 10)
    assert {"knn", "Centroids", "Broken"} <= set(private_client.cluster.scheduler.task_prefixes)


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
@pytest.mark.parametrize("n_knn", [249])
def test_a_browser_shows_every_setting_and_text_stays_text(link, tmp_path):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync no-proxy-server dump-dom"
    flags += " virtual-time-budget=900" + " no-sandbox" * (os.name == "posix" and os.geteuid() == 0)
    command = [CHROMIUM, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}/c"]
    command.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    page = subprocess.run([*command, link], capture_output=True, text=True, timeout=180).stdout
    assert page.count('class="track range"') == 502
    assert "digits, features_rank=16" in page and "n_neighbors=249" in page
    assert "&lt;img src=x" in page and '<img src="x"' not in page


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
    monkeypatch.setattr(dashboard, "add_tab", lambda content, dask_scheduler: 1 / 0)
    assert run_sweep(sweep_of(methods=[{"name": "knn"}]), client=client).computed == 200
    assert re.search(r"Dashboard: \S+/status\n", capsys.readouterr().err)


def test_a_scheduler_without_a_dashboard_is_left_in_peace():
    scheduler = SimpleNamespace(http_application=RoutingApplication())
    assert add_tab("<p>", scheduler) is False


def test_the_address_is_a_proxys_if_there_is_one_and_absent_without_pages(
    client, tmp_path, monkeypatch
):
    board = dashboard.Dashboard(Connection(client, "scheduler"), tmp_path)
    monkeypatch.setattr(type(client.cluster), "dashboard_link", "https://hub/clusters/me/status")
    assert board.directions() == ["Dashboard: https://hub/clusters/me/dasksub"]
    monkeypatch.setattr(client.cluster.scheduler, "http_application", RoutingApplication())
    assert board.directions() == []
