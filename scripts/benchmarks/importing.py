"""Time `dasksub data import` beside pandas, and `data variant`, as whole commands.

python scripts/benchmarks/importing.py [tables] [mnist] [reading] --mnist FOLDER
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from dasksub.data.catalogue import VARIATIONS
from dasksub.data.dataset import open_dataset
from dasksub.data.writer import save_dataset

ROWS, PIXELS, DISTINCT_ROWS = 50_000, 784, 1_000
# For each file: how numbers are written, their separator, and the share of pixels that are lit.
TABLES = {
    "integers.csv": ("%d", ",", 0.2),
    "digits.amat": ("%.6g", " ", 0.2),
    "decimals.csv": ("%.6f", ",", 1.0),
    "exponents.amat": ("%.8e", " ", 1.0),
}
PANDAS = """
import sys, time, pandas
start = time.perf_counter()
pandas.read_csv(sys.argv[1], header=None, sep="," if sys.argv[1].endswith("csv") else r"\\s+")
print(time.perf_counter() - start)
"""
# A child inherits its parent's peak memory, so a small go-between starts each command.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measured(*arguments: object) -> tuple[float, float, list[str]]:
    """A Python command's seconds, its peak megabytes and the words that it printed."""
    command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
    *printed, seconds, peak = subprocess.check_output(command, text=True).split()
    return float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10), printed


def data_command(*arguments: object, out: Path) -> tuple[float, float]:
    return measured("-m", "dasksub", "data", *arguments, "--out", out)[:2]


def write_table(path: Path, n_rows: int) -> None:
    form, separator, lit = TABLES[path.name]
    rng = np.random.default_rng(0)
    pixels = rng.random((DISTINCT_ROWS, PIXELS)) * (rng.random((DISTINCT_ROWS, PIXELS)) < lit)
    rows = np.column_stack([pixels * (256 if form == "%d" else 1), np.arange(DISTINCT_ROWS) % 10])
    np.savetxt(path, rows, form, separator)
    text = path.read_bytes()
    with path.open("ab") as file:
        file.writelines([text] * (n_rows // DISTINCT_ROWS - 1))


def tables(folder: Path, n_rows: int) -> None:
    """The medians of three turns. The ratio is that of the whole import to the bare call."""
    print("| File | MB | import s | read_csv s | Ratio | its script s | import MB | pandas MB |")
    for name in TABLES:
        path, turns = folder / name, []
        write_table(path, n_rows)
        for _ in range(3):
            ours = data_command("import", path, "--label", "last", out=folder / "table.zarr")
            shutil.rmtree(folder / "table.zarr")
            script, their_peak, (call,) = measured("-c", PANDAS, path)
            turns.append([*ours, float(call), script, their_peak])
        seconds, peak, reading, script, their_peak = np.median(turns, axis=0)
        print(
            f"| {name} | {path.stat().st_size / 1e6:.0f} | {seconds:.2f} | {reading:.2f} | "
            f"{seconds / reading:.2f} | {script:.2f} | {peak:.0f} | {their_peak:.0f} |"
        )
        path.unlink()


def mnist(folder: Path, originals: Path) -> None:
    base = folder / "mnist.zarr"
    print("| Command | s | MB held |")
    print("| import MNIST | {:.2f} | {:.0f} |".format(*data_command("import", originals, out=base)))
    for kind in VARIATIONS:
        seconds, held = data_command("variant", base, kind, out=folder / f"{kind}.zarr")
        print(f"| variant {kind} | {seconds:.2f} | {held:.0f} |")


def reading(folder: Path) -> None:
    rng = np.random.default_rng(0)
    x = rng.integers(256, size=(70_000, 28, 28), dtype=np.uint8)
    images = save_dataset(folder / "images.zarr", x * (x > 200), rng.integers(10, size=len(x)))
    names = np.array([f"class {i}" for i in range(100)])[rng.integers(100, size=1_000_000)]
    long = save_dataset(folder / "long.zarr", np.ones((len(names), 1)), names)
    calls: dict[str, Callable[[], object]] = {
        "open_dataset": lambda: open_dataset(images.location),
        "check_files": images.check_files,
        "read 60,000 shuffled images": lambda: images.read(rng.permutation(70_000)[:60_000]),
        "read 50 scattered images": lambda: images.read(rng.integers(70_000, size=50)),
        "1,000,000 text labels": long.labels,
    }
    print("| Call | ms, best of 3 |")
    for name, call in calls.items():
        print(f"| {name} | {1000 * min(timed(call) for _ in range(3)):.1f} |")


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["tables", "mnist", "reading"])
    parser.add_argument("--mnist", type=Path, help="the folder of the four idx files")
    parser.add_argument("--rows", type=int, default=ROWS)
    given = parser.parse_args()
    print(f"{os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as folder:
        if "tables" in given.parts:
            tables(Path(folder), given.rows)
        if "mnist" in given.parts and given.mnist:
            mnist(Path(folder), given.mnist)
        if "reading" in given.parts:
            reading(Path(folder))


if __name__ == "__main__":
    main()
