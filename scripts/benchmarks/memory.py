"""Peak memory (PSS over all processes) and wall time of whole runs on large training sets. Linux.

The large sets are MNIST's training images, shifted 10 and 40 ways.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from workloads import _idx

HERE = Path(__file__).resolve().parents[2]
FIVE = ("src", "crc", "nsc", "robust_src", "robust_nsc")


class Case(NamedTuple):
    shifts: int
    methods: tuple[str, ...]
    workers: int
    max_test: int
    memory: str = ""  # the profile's limit


CASES = {
    "mnist-8": Case(1, FIVE, 8, 10_000, "8GB"),
    "mnist-2": Case(1, FIVE, 2, 10_000),
    "600k-src": Case(10, ("src",), 2, 2000),
    "600k-both": Case(10, ("src", "robust_src"), 2, 200),
    "600k-both-3": Case(10, ("src", "robust_src"), 3, 200),
    "2400k-src": Case(40, ("src",), 2, 2000),
}


def save_shifted(path: Path, shifts: int) -> None:
    """Write the dataset, nearest shifts first, through a mapped file beside it."""
    import dasksub

    train, test = (_idx(f"{part}-images-idx3-ubyte.gz", 16) for part in ("train", "t10k"))
    labels, test_labels = (_idx(f"{part}-labels-idx1-ubyte.gz", 8) for part in ("train", "t10k"))
    padded = np.pad(train.reshape(-1, 28, 28), [(0, 0), (3, 3), (3, 3)])
    offsets = sorted(
        itertools.product(range(7), repeat=2), key=lambda at: np.hypot(*np.add(at, -3))
    )
    with tempfile.TemporaryFile(dir=path.parent) as file:
        x = np.memmap(file, np.uint8, "w+", shape=(shifts, len(labels), 28, 28))
        for copy, (top, left) in zip(x, offsets, strict=False):
            copy[:] = padded[:, top : top + 28, left : left + 28]
        test_part = test.reshape(-1, 28, 28), test_labels
        dasksub.save_dataset(path, x.reshape(-1, 28, 28), np.tile(labels, shifts), test=test_part)


def total_pss(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for one in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                total += one.memory_full_info().pss
    return total


def measure(case: Case, checkout: Path, data: Path, folder: Path) -> tuple[float, float, str]:
    """Seconds, peak gigabytes, and how the run ended."""
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    dataset = data / f"{checkout.name}-mnist-{case.shifts}.zarr"  # each in its checkout's format
    if not dataset.exists():
        command = [sys.executable, __file__, "--save", str(dataset), str(case.shifts)]
        subprocess.run(command, env=environment, check=True)
    (folder / "sweep.toml").write_text(
        f'results = "results"\ndatasets = [{json.dumps(str(dataset))}]\n'
        f'[protocol]\nname = "predefined"\nmax_test = {case.max_test}\n'
        + "".join(f'[[methods]]\nname = "{method}"\n' for method in case.methods)
    )
    limit = f'memory = "{case.memory}"\n' if case.memory else ""
    (folder / "local.toml").write_text(f'kind = "local"\nworkers = {case.workers}\n{limit}')
    command = [sys.executable, "-m", "dasksub", "run", "sweep.toml", "--cluster", "local.toml"]
    start, peak = time.perf_counter(), 0
    with (folder / "log").open("w") as log:
        run = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        while run.poll() is None:
            peak = max(peak, total_pss(run))
            with suppress(psutil.TimeoutExpired):
                run.wait(0.5)
    seconds, log = time.perf_counter() - start, (folder / "log").read_text()
    print(log, file=sys.stderr)
    has_passed = "Computed" in log and "Failed" not in log
    return seconds, peak / 1e9, "passes" if has_passed else "fails"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="also measure this one")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="keep the datasets here")
    parser.add_argument("--max-test", type=int, help="test samples, in place of each case's")
    parser.add_argument("--save", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.save:
        save_shifted(Path(given.save[0]), int(given.save[1]))
        return
    if unknown := set(given.cases) - set(CASES):
        parser.error(f"unknown case {min(unknown)}; choose from {', '.join(CASES)}")
    print("| Checkout | Rows | Methods | Test samples | Workers | Seconds | Peak PSS, GB | Run |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as work:
        (data := (given.data or Path(work)).resolve()).mkdir(parents=True, exist_ok=True)
        for name, checkout in itertools.product(given.cases or CASES, [HERE, given.beside]):
            if checkout:
                case = CASES[name]._replace(max_test=given.max_test or CASES[name].max_test)
                folder = Path(tempfile.mkdtemp(dir=work))
                seconds, gigabytes, outcome = measure(case, checkout.resolve(), data, folder)
                print(
                    f"| {checkout.name} | {60_000 * case.shifts:,} | {', '.join(case.methods)} "
                    f"| {case.max_test:,} | {case.workers} | {seconds:.1f} | {gigabytes:.2f} "
                    f"| {outcome} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
