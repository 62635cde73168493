"""How soon every row has a figure, what that costs, and how right the time left is.

The time left is judged from a tenth of the run to nine tenths.
`plain` is `corrupted` without the early first blocks. Run `warm` first, which compiles the kernels.
"""

import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil
import workloads as data
from harness import chosen, print_row

import dasksub
from dasksub.execution.diagnostics.dashboard import Dashboard
from dasksub.execution.diagnostics.progress import Progress
from dasksub.execution.scheduling.previews import Previews

CORRUPTED = {
    "protocol": {"name": "predefined", "max_test": 10_000},
    "corruptions": [{"name": "pixels", "fraction": [0, 0.1, 0.2, 0.3, 0.4, 0.5]}],
    "methods": [{"name": ["nsc", "crc", "knn", "robust_nsc", "src"]}],
}
CASES: dict[str, dict[str, Any]] = {
    "warm": CORRUPTED | {"protocol": {"name": "predefined", "max_test": 64}},
    "corrupted": CORRUPTED,
    "plain": CORRUPTED,
}


def watch(sweep: dict[str, Any], *, previews: bool) -> tuple[list[Progress], float]:
    """What a run on two workers reports, and the processor seconds of all its processes."""
    reports, used = list[Progress](), list[float]()

    def note(dashboard: Dashboard, report: Progress, *rest: object) -> None:
        reports.append(report)
        if report.ended or len(reports) == 2:  # the first with workers
            family = [psutil.Process(), *psutil.Process().children(recursive=True)]
            used.append(sum(sum(one.cpu_times()[:2]) for one in family))

    with (
        patch.object(Dashboard, "update", note),
        nullcontext() if previews else patch.object(Previews, "next_for", return_value=None),
    ):
        dasksub.run(sweep, workers=2, progress=False)
    return reports, used[1] - used[0]


if __name__ == "__main__":
    split = data.mnist(10_000, 10_000)
    train, test = ((255 * x).round().astype("uint8") for x in (split.train, split.test))
    print_row("Sweep", "Seconds", "Processor, s", "All rows begun, s", "Time left / true")
    for case in chosen(__doc__, CASES):
        with tempfile.TemporaryDirectory() as folder:
            path, images = Path(folder, "mnist.zarr"), (-1, 28, 28)
            tested = test.reshape(images), split.test_labels
            dasksub.save_dataset(path, train.reshape(images), split.train_labels, test=tested)
            sweep = CASES[case] | {"results": Path(folder, "results"), "datasets": [path]}
            reports, used = watch(sweep, previews=case != "plain")
        whole = reports[-1].seconds
        first = next(one.seconds for one in reports if all(row.part for row in one.rows))
        ratios = [
            (one.seconds_left or 0) / (whole - one.seconds)
            for one in reports
            if 0.1 <= one.seconds / whole <= 0.9
        ]
        within = np.mean(np.abs(np.subtract(ratios, 1)) <= 0.3)
        span = f"{min(ratios):.2f} to {max(ratios):.2f}; {within:.0%} within 30%"
        print_row(case, whole, used, first, span)
