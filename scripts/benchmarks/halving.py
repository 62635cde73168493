"""Halving on MNIST, with 60 settings and 5,000 validation rows: what it loses, and its speed."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

N_VALIDATION, N_TEST, SEEDS = 5000, 2000, 200


class Case(NamedTuple):
    estimator: str
    n_train: int
    grid: dict[str, list[Any]]


def spaced(start: float, stop: float, count: int) -> list[float]:
    return [float(f"{value:.3g}") for value in np.geomspace(start, stop, count)]


RANKS = [2, 3, 4, 6, 8, 11, 15, 20, 25, 30, 40, 50, 65, 80, 100]
CASES = {
    "nsc": Case("dasksub:NSC", 10_000, {"rank": RANKS, "alpha": [0, 0.1, 1, 10]}),
    "src": Case("dasksub:SRC", 10_000, {"alpha": spaced(0.01, 0.9, 60)}),
    "robust_nsc": Case(
        "dasksub:RobustNSC", 10_000, {"rank": [*range(1, 31)], "decision": ["l1", "l2"]}
    ),
    "svm": Case(
        "sklearn.svm:SVC", 1000, {"C": spaced(0.1, 1000, 10), "gamma": spaced(0.001, 0.1, 6)}
    ),
}


def prepare(folder: Path, name: str, search: str) -> Path:
    """Write a case's sweep, and the rows of its split as plain arrays for the peer."""
    from sweeps import write_sweep
    from workloads import mnist

    import dasksub

    case = CASES[name]
    x, y, x_test, y_test = mnist(case.n_train + N_VALIDATION, N_TEST, np.float32)
    train, tuning = slice(case.n_train), slice(case.n_train, None)
    parts = {"validation": (x[tuning], y[tuning]), "test": (x_test, y_test)}
    dasksub.save_dataset(folder / "data.zarr", x[train], y[train], **parts)
    np.savez(folder / "data.npz", x=x, y=y, x_test=x_test, y_test=y_test)
    protocol, methods = {"search": search, "test": "best"}, [{"name": name} | case.grid]
    return write_sweep(folder, "results", protocol=protocol, methods=methods)


class Reordered:
    """A finished full search, with its validation rows in another order."""

    def __init__(self, samples: list[Any], seed: int) -> None:
        self._samples, self._order = samples, np.random.default_rng(seed).permutation(N_VALIDATION)

    def counts(self, key: int, part: str, size: int) -> Any:
        from dasksub.store.blocks import Counts

        return Counts.of(self._samples[key][self._order[:size]], 0)


def loss(folder: Path, name: str) -> list[object]:
    """Run the full search once, and replay the halving on it under many seeds."""
    import dasksub
    from dasksub.tuning.search import Rule, decide

    results = dasksub.run(prepare(folder, name, "grid"), progress=False)
    candidates = [state.candidate for state in results.states]
    samples = [results.records(index, "validation") for index in results.frame.index]
    accuracy, shares, losses = results.to_frame()["validation_accuracy"], [], []
    for seed in range(SEEDS):
        store = Reordered(samples, seed)
        replayed = [one._replace(store=store, key=key) for key, one in enumerate(candidates)]
        decision = decide(replayed, Rule("accuracy", halves=True))
        shares.append(100 * np.mean([one.now for one in decision.demands.values()]) / N_VALIDATION)
        losses.append(100 * (accuracy.max() - accuracy[decision.winner]))
    return [float(how(values)) for values in (shares, losses) for how in (np.mean, np.max)]


def speed(folder: Path, name: str) -> list[object]:
    """Each side's wall time from the start of its process to the test accuracy of its choice."""
    from sweeps import COMMAND, CORES, wall

    import dasksub

    sweep = prepare(folder, name, "halving")
    ours = wall(*COMMAND, "run", sweep, "--workers", CORES)
    accuracy = 100 * dasksub.open_results(sweep).best()["accuracy"].item()
    start, command = time.perf_counter(), [sys.executable, __file__, "peer", folder, name, CORES]
    printed = subprocess.run(list(map(str, command)), check=True, capture_output=True).stdout
    theirs = time.perf_counter() - start
    return [ours, theirs, theirs / ours, f"{accuracy:.2f}", f"{100 * json.loads(printed):.2f}"]


def peer(folder: str, name: str, cores: str) -> None:
    """HalvingGridSearchCV on the same one split, spared its scores on the training rows."""
    from sklearn.experimental import enable_halving_search_cv  # noqa: F401
    from sklearn.model_selection import HalvingGridSearchCV, PredefinedSplit

    case, data = CASES[name], dict(np.load(Path(folder) / "data.npz"))
    split = PredefinedSplit(np.repeat([-1, 0], [case.n_train, N_VALIDATION]))
    estimator = resolve_name(case.estimator)()
    options = {"refit": False, "return_train_score": False, "random_state": 0}
    search = HalvingGridSearchCV(estimator, case.grid, cv=split, n_jobs=int(cores), **options)
    estimator.set_params(**search.fit(data["x"], data["y"]).best_params_)
    estimator.fit(data["x"][: case.n_train], data["y"][: case.n_train])
    print(estimator.score(data["x_test"], data["y_test"]))


HEADERS = {
    loss: ["samples, mean (%)", "most", "points lost, mean", "most"],
    speed: ["ours (s)", "peer (s)", "speed-up", "our test accuracy (%)", "the peer's"],
}


def main() -> None:
    from harness import chosen, print_row
    from sweeps import header

    every = {f"{job.__name__}-{name}": (job, name) for job in HEADERS for name in CASES}
    last = None
    for job, name in map(every.get, chosen(__doc__, every)):
        if job is not last:
            print()
            header("method", *HEADERS[last := job])
        with tempfile.TemporaryDirectory() as folder:
            print_row(name, *job(Path(folder), name))


if __name__ == "__main__":
    if sys.argv[1:2] == ["peer"]:  # which imports only what it needs
        peer(*sys.argv[2:])
    else:
        main()
