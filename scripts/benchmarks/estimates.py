"""`plan --estimate` beside the peak memory (PSS over all processes) of unlike runs. Linux."""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from dask.utils import parse_bytes
from memory import save_shifted, total_pss
from PIL import Image
from workloads import _YALE, folder

import dasksub

# The dataset, the protocol, and the other blocks.
CASES = {
    "small": ("mnist", "train_per_class = 100, max_test = 500", 'methods = [{name = "nsc"}]'),
    "l2": ("mnist", "max_test = 1000", 'methods = [{name = ["src", "crc", "nsc"]}]'),
    "l1": ("mnist", "max_test = 100", 'methods = [{name = ["robust_src", "robust_nsc"]}]'),
    "noisy": (
        "mnist",
        "max_test = 300",
        'methods = [{name = "knn"}]\n'
        'corruptions = [{name = "gaussian", sigma = [0.1, 0.2, 0.3], on = "train"}]',
    ),
    "pca": (
        "mnist",
        "max_test = 1000",
        'methods = [{name = ["crc", "knn"]}]\nfeatures = [{name = "pca", rank = [20, 50]}]',
    ),
    "svm": ("mnist", "train_per_class = 800, max_test = 500", 'methods = [{name = "svm"}]'),
    "own": (
        "mnist",
        "max_test = 1000",
        'methods = [{name = "sklearn.linear_model:RidgeClassifier", alpha = [1, 10]}]',
    ),
    "faces": (
        "yaleb",
        'name = "holdout", max_test = 100',
        'methods = [{name = ["src", "crc", "nsc"]}]',
    ),
    "folds": ("table", 'name = "kfold", max_test = 2000', 'methods = [{name = ["crc", "knn"]}]'),
    "600k": ("mnist-10", "max_test = 500", 'methods = [{name = "src"}]'),
}


def save(path: Path) -> None:
    if path.stem == "yaleb":
        files = sorted(folder().glob(_YALE))
        faces = np.array([Image.open(file) for file in files])
        dasksub.save_dataset(path, faces, [file.parent.name for file in files])
    elif path.stem == "table":
        random = np.random.default_rng(0)
        labels = random.integers(5, size=400_000)
        dasksub.save_dataset(path, random.normal(labels[:, None], size=(len(labels), 60)), labels)
    else:
        save_shifted(path, int(path.stem.partition("-")[2] or 1))


def write_sweep(case: str, data: Path, work: Path) -> Path:
    name, protocol, blocks = CASES[case]
    if not (dataset := data / f"{name}.zarr").exists():
        save(dataset)
    protocol = protocol if "name =" in protocol else f'name = "predefined", {protocol}'
    (sweep := work / f"{case}.toml").write_text(
        f'results = "{case}"\ndatasets = ["{dataset}"]\nprotocol = {{{protocol}}}\n{blocks}\n'
    )
    return sweep


def unshared_pss(run: psutil.Process) -> int:
    """The summed PSS as it is if no other program maps the same libraries, which would lower it."""
    own, files = 0, Counter[str]()
    with suppress(psutil.Error, OSError):
        for process in (run, *run.children(recursive=True)):
            rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
            own += 1024 * sum(map(int, re.findall(r"Pss_Anon: +(\d+)", rollup)))
            files |= Counter({one.path: one.rss - one.anonymous for one in process.memory_maps()})
    return own + files.total()


def compare(sweep: Path, workers: int) -> tuple[int, int]:
    """The estimated and the measured bytes."""
    command, where = [sys.executable, "-m", "dasksub"], [str(sweep), "--workers", str(workers)]
    said = subprocess.check_output([*command, "plan", *where, "--estimate"], text=True)
    estimated = parse_bytes(re.findall(r"Memory: about ([\d.]+ \w+)", said)[0])
    run, peak, seen = psutil.Popen([*command, "run", *where], stdout=sys.stderr), 0, 0
    while run.poll() is None:
        if (now := total_pss(run)) > 1.02 * seen:  # the closer look takes longer
            seen, peak = now, max(peak, unshared_pss(run))
        with suppress(psutil.TimeoutExpired):
            run.wait(0.25)
    if run.returncode:
        raise SystemExit(f"{sweep.stem} failed.")
    return estimated, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="keep the datasets here")
    parser.add_argument("--workers", type=int, default=2)
    given = parser.parse_args()
    print("| Case | Estimate, GB | Peak PSS, GB | Error |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        (data := (given.data or Path(work)).resolve()).mkdir(parents=True, exist_ok=True)
        for case in given.cases or CASES:
            estimated, peak = compare(write_sweep(case, data, Path(work)), given.workers)
            figures = f"{estimated / 1e9:.2f} | {peak / 1e9:.2f} | {estimated / peak - 1:+.0%}"
            print(f"| {case} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
