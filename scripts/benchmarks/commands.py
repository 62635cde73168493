"""Wall time and peak memory of every command and public function, at one size and ten times it."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import print_row
from sweeps import digits, header, write_sweep

SIZES = (10_000, 100_000)  # test samples, beside 2,000 for training
COMMANDS = [
    "data import data.csv --label last --shape 8x8 --out table.zarr",
    "data import data.npz --out data.zarr",
    "data info data.zarr",
    "data variant data.zarr bg-img-rot --out variant.zarr",
    "init starter.toml",
    "methods",
    "plan r.toml",
    "plan r.toml --estimate",
    "run r.toml",
    "show r",
    "show r --metric balanced_accuracy",
    "compare r",
    "report r --out r.html",
    "export r r.csv",
    "export r r.nc",
    "export r r.tex",
]
SETUP = "import dasksub, numpy; r = dasksub.open_results('r'); d = numpy.load('data.npz')"
ONE = "method='src', corruption='none'"
CALLS = [
    "dasksub.save_dataset('s.zarr', d['x_test'], d['y_test'])",
    "r.cube('src')",
    "r.best()",
    "r.samples('data').compute()",
    "r.metrics('data')",
    f"r.plot.mistakes({ONE})",
    "dasksub.GKRSL(4).fit_transform(d['x_test'])",
    "dasksub.SRC().fit(d['x_train'].reshape(-1, 64), d['y_train']).predict(d['x_test'].reshape(-1, 64))",  # noqa: E501
]


def prepare(folder: Path, count: int) -> None:
    (x, y), (x_test, y_test) = digits(2000), digits(count, seed=1)
    np.savez(folder / "data.npz", x_train=x, y_train=y, x_test=x_test, y_test=y_test)
    table = np.column_stack([x_test.reshape(count, -1), y_test])
    np.savetxt(folder / "data.csv", table, fmt="%d", delimiter=",")
    write_sweep(
        folder,
        "r",
        protocol={"name": "predefined", "validation": 0.1},
        corruptions=[{"name": "none"}, {"name": "occlusion", "fraction": 0.2}],
        methods=[{"name": ["src", "crc"]}, {"name": "nsc", "rank": [5, 10, 20]}],
    )


def measure(folder: Path, *arguments: str) -> tuple[float, float]:
    """Seconds, and the peak MB of the command's own process."""
    # Through a small parent, since a child's peak starts from its parent's.
    parent = (
        "import os, subprocess as s, sys; p = s.Popen(sys.argv[1:], stdout=s.DEVNULL);"
        "_, status, used = os.wait4(p.pid, 0); print(used.ru_maxrss); sys.exit(status != 0)"
    )
    start = time.perf_counter()
    command = [sys.executable, "-c", parent, sys.executable, *arguments]
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return time.perf_counter() - start, int(ran.stdout) / 1000


if __name__ == "__main__":
    jobs = {command: ("-m", "dasksub", *command.split()) for command in COMMANDS}
    jobs |= {call: ("-c", f"{SETUP}; {call}") for call in CALLS}
    header("Command or call", *(f"{size:,}: {unit}" for size in SIZES for unit in ("s", "MB")))
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        folders = Path(small), Path(large)
        for folder, size in zip(folders, SIZES, strict=True):
            prepare(folder, size)
        for name, arguments in jobs.items():
            print_row(f"`{name}`", *(figure for f in folders for figure in measure(f, *arguments)))
