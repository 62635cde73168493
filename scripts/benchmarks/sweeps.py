"""Whole sweeps, timed from outside: scaling, GridSearchCV, memory, many evaluations, gathering."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil
from harness import chosen, print_row
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline
from workloads import mnist

import dasksub
from dasksub.store.reader import StoreReader

CORES = len(os.sched_getaffinity(0))
COMMAND = [sys.executable, "-m", "dasksub"]


def header(*columns: str) -> None:
    print_row(*columns)
    print("|---" * len(columns) + "|")


def write_sweep(folder: Path, name: str, **keys: Any) -> Path:
    def toml(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
        return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)

    keys = {"results": name, "datasets": ["data.zarr"]} | keys
    (folder / f"{name}.toml").write_text("\n".join(f"{k} = {toml(v)}" for k, v in keys.items()))
    return folder / f"{name}.toml"


def wall(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - start


def records(results: Path) -> list[Any]:
    store = StoreReader(results)
    entries = store.manifests(latest_only=True)[0].entries
    return [record for e in entries for record in store.records(e.key, "test", e.n_test)]


def digits(count: int, seed: int = 0) -> tuple[Any, Any]:
    """scikit-learn's digits, drawn with replacement and with a little noise."""
    data, rng = load_digits(), np.random.default_rng(seed)
    rows = rng.integers(len(data.target), size=count)
    return data.images.astype("uint8")[rows] + rng.integers(3, size=(count, 8, 8), dtype="uint8"), (
        data.target[rows]
    )


def scaling(folder: Path) -> None:
    """The work grows with the workers, so that every run lasts about a minute."""
    dasksub.save_dataset(folder / "data.zarr", *digits(5000), test=digits(2_000_000, seed=1))

    def run(name: str, workers: int, samples: int) -> tuple[float, float]:
        protocol = {"name": "predefined", "max_test": samples}
        methods = [{"name": "src", "alpha": 0.01}, {"name": "robust_src"}, {"name": "robust_nsc"}]
        sweep = write_sweep(folder, name, protocol=protocol, methods=methods)
        seconds = wall(*COMMAND, "run", sweep, "--workers", workers)
        return seconds, sum(record.counts.seconds for record in records(folder / name))

    run("compile", 1, 8)
    per_worker = int(70 * 1000 / run("calibrate", 1, 1000)[1])
    header("Workers", "Samples", "Wall, s", "Solver / workers, s", "Bound, s", "Samples a second")
    counts = os.environ.get("WORKERS", " ".join(str(2**i) for i in range(CORES.bit_length())))
    for workers in map(int, counts.split()):
        samples = per_worker * workers
        seconds, solver = run(f"w{workers}", workers, samples)
        share = solver / workers
        print_row(workers, 3 * samples, seconds, share, 1.1 * share + 8, 3 * samples / seconds)


def grid_search(folder: Path) -> None:
    x, y = mnist()[:2]
    x, y = x[:6000], y[:6000]
    dasksub.save_dataset(folder / "data.zarr", x, y)
    header("Grid, 3 folds of 6,000 digits", "Ours, s", "GridSearchCV, s", "Ratio", "Accuracies")
    alphas = [0.01, 0.015, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15]
    grids = {"pca x src": ([40, 80, 160], alphas), "one long setting": ([300], [0.002])}
    for name, (ranks, alpha) in grids.items():
        sweep = write_sweep(
            folder,
            name,
            protocol={"name": "kfold", "folds": 3},
            features=[{"name": "pca", "rank": ranks, "centre": True}],
            methods=[{"name": "src", "alpha": alpha}],
        )
        ours = wall(*COMMAND, "run", sweep)
        search = GridSearchCV(
            Pipeline([("pca", PCA()), ("src", dasksub.SRC())]),
            {"pca__n_components": ranks, "src__alpha": alpha},
            cv=StratifiedKFold(3, shuffle=True, random_state=0),
            n_jobs=CORES,
            refit=False,
        )
        start = time.perf_counter()
        theirs = search.fit(x, y).cv_results_["mean_test_score"].mean()
        peer = time.perf_counter() - start
        accuracy = dasksub.open_results(folder / name).to_frame().accuracy.mean()
        assert abs(accuracy - theirs) < 0.01
        print_row(name, ours, peer, peer / ours, f"{accuracy:.3f}, {theirs:.3f}")


def memory(folder: Path) -> None:
    header("Test samples", "Wall, s", "Client, MB", "Largest worker, MB")
    for count in (100_000, 1_000_000):
        dasksub.save_dataset(folder / f"{count}.zarr", *digits(2000), test=digits(count, seed=1))
        keys = {"corruptions": [{"name": "pixels", "fraction": 0.2}], "methods": [{"name": "nsc"}]}
        sweep = write_sweep(folder, f"m{count}", datasets=[f"{count}.zarr"], **keys)
        start, peaks = time.perf_counter(), dict[int, float]()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        client = psutil.Popen([*COMMAND, "run", sweep], **quiet)
        while client.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                for process in (client, *client.children(recursive=True)):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    peaks[process.pid] = int(status.split("VmHWM:")[1].split()[0]) / 1000
            time.sleep(0.05)
        assert client.returncode == 0
        print_row(count, time.perf_counter() - start, peaks.pop(client.pid), max(peaks.values()))


def evaluations(folder: Path) -> None:
    dasksub.save_dataset(folder / "data.zarr", *digits(1000))
    sweep = write_sweep(
        folder,
        "many",
        protocol={"name": "holdout", "max_test": 50},
        corruptions=[{"name": "pixels", "fraction": np.linspace(0, 0.5, 20).tolist()}],
        features=[{"name": "pca", "rank": [20, 25, 30, 35, 40]}],
        methods=[{"name": "crc", "alpha": np.geomspace(0.01, 10, 100).tolist()}],
    )
    summary = f"import dasksub; dasksub.open_results({str(folder / 'many')!r}).summary"
    header("With 10,000 evaluations", "Wall, s")
    print_row("the first run", wall(*COMMAND, "run", sweep))
    for name, command in {
        "`plan`": (*COMMAND, "plan", sweep),
        "a finished rerun": (*COMMAND, "run", sweep),
        "`open_results(...).summary`": (sys.executable, "-c", summary),
        "`--help`": (*COMMAND, "--help"),
    }.items():
        print_row(name, min(wall(*command) for _ in range(2)))
    print_row("files in the store", sum(f.is_file() for f in (folder / "many").rglob("*")))


def gathering(folder: Path) -> None:
    """Blocks are forced down to four samples, so that the client is the bottleneck."""
    from distributed import Client, LocalCluster

    dasksub.save_dataset(folder / "data.zarr", *digits(100), test=digits(24_000, seed=1))
    sweep = {"datasets": [folder / "data.zarr"], "methods": [{"name": "sleeper:Sleeper"}]}
    os.chdir(Path(__file__).parent)
    processes = max(1, CORES - 2)
    header("Worker slots", "Blocks", "Blocks a second")
    with (
        LocalCluster(
            n_workers=processes,
            threads_per_worker=-(-256 // processes),
            host="127.0.0.1",
            security=True,
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster) as client,
        patch("dasksub.execution.scheduling.job_queue.JobQueue.block_size", return_value=4),
    ):
        warm = {"results": folder / "warm", "protocol": {"name": "predefined", "max_test": 2000}}
        dasksub.run(sweep | warm, client=client, progress=False)
        start = time.perf_counter()
        dasksub.run(sweep | {"results": folder / "timed"}, client=client, progress=False)
        seconds, blocks = time.perf_counter() - start, len(records(folder / "timed"))
        print_row(sum(client.nthreads().values()), blocks, blocks / seconds)


CASES: dict[str, Callable[[Path], None]] = {
    case.__name__: case for case in (scaling, grid_search, memory, evaluations, gathering)
}

if __name__ == "__main__":
    for case in chosen(__doc__, CASES):
        with tempfile.TemporaryDirectory() as scratch:
            CASES[case](Path(scratch))
        print()
