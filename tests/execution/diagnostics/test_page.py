"""The tab as its reader sees it, in a browser that stays open."""

import re

import psutil
import pytest
from distributed import Client
from sklearn.dummy import DummyClassifier

import dasksub
from dasksub.api import run_sweep
from dasksub.execution.clusters.connection import Connection
from dasksub.execution.diagnostics.dashboard import Dashboard
from dasksub.execution.diagnostics.progress import ProgressTracker
from dasksub.store.writer import StoreWriter
from tests.execution.diagnostics.browser import CHROMIUM, Browser
from tests.execution.runs import DASKSUB, until

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
MARKUP = "<img src=x onerror=alert(1)>"
SKIP_A_MINUTE = "{ const now = performance.now(); performance.now = () => now + 60000; true }"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    opened = Browser(tmp_path_factory.mktemp("chromium"))
    yield opened
    opened.close()


@pytest.fixture
def tab(client):
    return client.dashboard_link.replace("/status", "/dasksub")


def rows(browser):
    return dict(zip(browser.texts(".row .name"), browser.texts(".row .figure"), strict=True))


def test_an_open_page_follows_a_local_run_to_the_figures_that_it_prints(browser, study_of):
    study = study_of("Broken")
    run = study.start(*DASKSUB, "run", study.sweep, "--workers", "1", COLUMNS="200")
    browser.open(run.says(r"Dashboard: (\S+)")[1])
    until(lambda: browser.texts(".row.open .spread i") and browser.texts("#failures pre"))
    assert "leads so far" in browser.texts(".badge")
    browser.evaluate(
        "getSelection().selectAllChildren(document.querySelector('#failures .failed'))"
    )

    (client := psutil.Process(run.pid)).suspend()
    until(lambda: browser.evaluate(SKIP_A_MINUTE) and browser.texts("#state") == ["not answering"])
    client.resume()
    browser.wait_for("running")

    study.hurry()
    run.ends(status=1)
    browser.wait_for("finished with failures", 10)
    header, _, line = (re.split(r" {2,}", one) for one in run.output.splitlines()[2:5])
    assert rows(browser) == {
        k: v.rstrip(" #=") for k, v in zip(header, line, strict=True) if k != "dataset"
    }
    assert MARKUP in browser.evaluate("getSelection().toString()")
    assert not browser.texts("#dasksub img") and "left" not in browser.texts("#tiles")[0]


def test_a_run_whose_scheduler_goes_without_a_word_is_lost(browser, sweep_of, private_client):
    plan = dasksub.plan(sweep_of())
    board = Dashboard(Connection(private_client, "local"), plan.store.folder)
    board.update(ProgressTracker(plan.manifest).measure(plan, 1, 2), plan, patience=60)
    browser.open(board.directions()[0].removeprefix("Dashboard: "))
    assert browser.texts("#state") == ["running"]
    private_client.cluster.close()
    browser.wait_for("lost")


def test_a_run_whose_client_has_gone_is_lost(browser, client, tab, sweep_of):
    plan = dasksub.plan(sweep_of())
    handlers = set(client.cluster.scheduler.handlers)
    with Client(client.cluster, set_as_default=False) as other:
        board = Dashboard(Connection(other, "client"), plan.store.folder)
        board.update(ProgressTracker(plan.manifest).measure(plan, 1, 2), plan, patience=60)
        browser.open(tab)
        browser.wait_for("running")
    browser.wait_for("lost")
    assert set(client.cluster.scheduler.handlers) == handlers


@pytest.mark.parametrize(
    ("error", "state"), [(KeyboardInterrupt(), "interrupted"), (OSError(MARKUP), "stopped")]
)
def test_a_run_that_is_cut_short_says_so(browser, client, tab, sweep_of, monkeypatch, error, state):
    def add(self, blocks):
        raise error

    monkeypatch.setattr(StoreWriter, "add", add)
    with pytest.raises(type(error)):
        run_sweep(sweep_of(methods=[{"name": "knn"}]), client=client)
    browser.open(tab)
    assert browser.texts("#state") == [state] and rows(browser) == {"knn": "partial 0%"}
    assert str(error) in browser.texts("#notices")[0]


class Failing(DummyClassifier):
    def __init__(self, number=0):
        super().__init__()
        self.number = number

    def fit(self, x, y):
        raise ValueError(f"number {self.number}")


def test_curves_filters_errors_and_skips(browser, client, tab, sweep_of):
    sweep = sweep_of(
        protocol={"name": "predefined", "max_test": 50},
        corruptions=[{"name": "none"}, {"name": "pixels", "fraction": [0.3, 0.6]}],
        methods=[
            {"name": "knn", "n_neighbors": [1, 10, 5000]},
            {"name": "knn", "n_neighbors": 3, "label": f"robust_knn{MARKUP}"},
            {"name": f"{__name__}:Failing", "number": list(range(12))},
        ],
    )
    table = dasksub.run(sweep, client=client).table(rows="corruption", columns="method")
    browser.open(tab, height=500)
    assert len(browser.texts("#failures .failed")) == 12
    assert "Skipped 3" in browser.texts("#counts")[0] and not browser.texts("#dasksub img")

    best = [place for place, kind in table.emphasis.items() if kind == "best"]
    assert len(browser.texts("#curves .ring")) == len(best) >= 3
    assert browser.texts("#curves .ring + circle") == [
        f"{table.header[column]}: {table.rows[row][column]}"
        for row, column in sorted(best, key=lambda place: place[::-1])
    ]
    assert browser.texts("#curves figure > svg > text")[-4:] == ["0", "0.3", "0.6", "fraction"]

    for typed, names, count in [
        ("n_neighbors=1", {"knn n_neighbors=1"}, 3),
        ("KNN n_neighbors=1e1 fraction=.30", {"knn n_neighbors=10"}, 1),
        ("rob 0.6", {f"robust_knn{MARKUP}"}, 1),
        ("n_neighbors=2", set(), 0),
        ("nn", set(), 0),
    ]:
        browser.enter("filter", typed)
        assert (set(rows(browser)), len(browser.texts(".row"))) == (names, count), typed

    browser.enter("filter", "")
    browser.evaluate("scrollTo(0, 1e6)")
    menu, header = (
        browser.evaluate(f"document.querySelector('{one}').getBoundingClientRect().toJSON()")
        for one in (".navbar", ".line.top")
    )
    assert header["top"] == pytest.approx(menu["bottom"], abs=1)
    browser.resize(400)
    until(lambda: browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), 10)
