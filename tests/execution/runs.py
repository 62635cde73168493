"""Real `dasksub run` processes, to watch and to disturb. scripts/integration uses them too."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import psutil
from sklearn.datasets import load_digits

import dasksub
from dasksub.store.reader import StoreReader

N_TEST = 1400
SAMPLES = 3 * N_TEST  # knn, and two settings of the slow method
PYTHON_M = (sys.executable, "-m")
DASKSUB = (*PYTHON_M, "dasksub")

ADDRESS = r"Dashboard: (http://127.0.0.1:\d+)/dasksub\?token=(\w+)\n"
PAGES = (
    *("", "status", "dasksub", "dasksub.json", "json/counts.json", "metrics"),
    *("health", "info/main/logs.html", "statics/css/base.css", "static/js/bokeh.min.js"),
)


class Visitor:
    """An HTTP client that keeps its cookies."""

    def __init__(self):
        self._opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())

    def read(self, link):
        with self._opener.open(link, timeout=60) as answer:
            return answer.read().decode()

    def status(self, link):
        try:
            self.read(link)
        except HTTPError as error:
            return error.code
        return 200


def assert_pages_need(token, base):
    visitor = Visitor()
    for query, status in ("", 403), (f"?token={token[:-1]}", 403), (f"?token={token}", 200):
        assert visitor.status(f"{base}/dasksub{query}") == status
        answers = {page: visitor.status(f"{base}/{page}") for page in PAGES}
        assert set(answers.values()) == {status}, answers


def assert_hidden(token, folder, processes):
    """The secret is in no command or environment, and in no file but a log closed to others."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            assert token not in str([process.cmdline(), process.environ()])
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):
            if file.is_file() and token.encode() in file.read_bytes():
                assert file.suffix in (".out", ".err") and not file.stat().st_mode & 0o077, file


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.05)
    return found


class Study:
    """A folder with data and a sweep that goes on for minutes, unless it is hurried."""

    def __init__(self, folder, *extra_methods, dataset="digits.zarr"):
        self.folder, self.sweep = Path(folder), Path(folder, "sweep.toml")
        self.results, self.mark = self.folder / "results", uuid.uuid4().hex
        self.folder.mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name("subjects.py"), self.folder)
        x, y = load_digits(return_X_y=True)
        test = x[-N_TEST:], y[-N_TEST:]
        dasksub.save_dataset(self.folder / "digits.zarr", x[:-N_TEST], y[:-N_TEST], test=test)
        slow = f'name = "subjects:Centroids"\nfolder = "{self.folder.as_posix()}"\npower = [1, 2]'
        methods = ['name = "knn"', slow, *(f'name = "subjects:{name}"' for name in extra_methods)]
        blocks = "".join(f"[[methods]]\n{method}\n" for method in methods)
        self.sweep.write_text(f'results = "results"\ndatasets = ["{dataset}"]\n{blocks}')

    def hurry(self):
        (self.folder / "hurry").touch()
        return self

    def start(self, *command, **environment):
        """Every process that descends from this one bears the study's mark."""
        return Process(command, self.folder, environment | {"DASKSUB_TEST_MARK": self.mark})

    def run(self, *options, **environment):
        return self.start(*DASKSUB, "run", self.sweep, "--json", *options, **environment)

    def stored(self):
        return sum(len(rows) for rows in self.predictions())

    def advance(self, run=None):
        """Wait until more of the slow method's samples are stored."""

        def slow():
            assert run is None or run.poll() is None, run.log
            return sum(len(rows) for rows in self.predictions()[1:3])

        before = slow()
        until(lambda: slow() > before)

    def predictions(self):
        """For each evaluation, (row, prediction) pairs."""
        if not any(self.results.glob("sweeps/*.json")):
            return []
        store = StoreReader(self.results)
        entries = store.manifests(latest_only=True)[0].entries
        found = [store.samples(entry.key, "test", entry.n_test) for entry in entries]
        return [rows[["row", "prediction"]].tolist() if len(rows) else [] for rows in found]

    def assert_predicts(self, results, expected, *options):
        """`dasksub predict` labels the test rows as knn did in a finished study."""
        command = "predict", results, "digits.zarr", "--where", "method=knn", *options
        self.start(*DASKSUB, *command).ends()
        with (self.folder / "predictions.csv").open() as file:
            found = [(int(line["row"]), int(line["prediction"])) for line in csv.DictReader(file)]
        assert found[-N_TEST:] == expected[0]

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("DASKSUB_TEST_MARK") == self.mark:
                    found.append(process)
        return found

    def workers(self):
        pids = {int(file.name.partition("-")[2]) for file in self.folder.glob("worker-*")}
        return [process for process in self.processes() if process.pid in pids]

    def assert_nothing_left(self):
        until(lambda: not self.processes(), 30)

    def end_processes(self):
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()


class Process(subprocess.Popen):
    def __init__(self, command, folder, environment):
        self._out, self._err = (folder / f"{uuid.uuid4().hex}.{end}" for end in ("out", "err"))
        with self._out.open("w") as out, self._err.open("w") as err:
            super().__init__(
                command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                cwd=folder,
                env=os.environ | environment,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._out.read_text()

    @property
    def log(self):
        return self._err.read_text()

    def says(self, pattern):
        def found():
            running, match = self.poll() is None, re.search(pattern, self.log)
            assert match or running, self.log
            return match

        return until(found)

    def ends(self, status=0, seconds=180):
        """The amounts of work, if the run came to print them."""
        with suppress(subprocess.TimeoutExpired):
            self.wait(seconds)
        assert self.returncode == status, f"status {self.returncode}:\n{self.log}"
        return json.loads(self.output) if "--json" in self.args and self.output else None


def undisturbed(folder):
    study = Study(folder).hurry()
    assert study.run("--workers", "1").ends() == {"computed": SAMPLES, "reused": 0, "failed": 0}
    return study.predictions()


def listening(processes):
    sockets = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            sockets += process.net_connections("inet")
    return {socket.laddr for socket in sockets if socket.status == psutil.CONN_LISTEN}


def start_scheduler(study, *options, host="127.0.0.1", **environment):
    place = ("--host", host, "--port", "0", "--dashboard-address", "127.0.0.1:0")
    command = (*PYTHON_M, "distributed.cli.dask_scheduler", *place, *options)
    scheduler = study.start(*command, **environment)
    return scheduler, scheduler.says(r"Scheduler at: +(\S+)")[1]


def start_worker(study, address, *options, host="127.0.0.1", within=(), **environment):
    place = ("--host", host, "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    command = (*PYTHON_M, "distributed.cli.dask_worker", address, *place, "--nthreads", "1")
    return study.start(*within, *command, "--no-nanny", *options, **environment)
