"""The memory of `dasksub predict` as the number of samples grows.

python scripts/benchmarks/predicting.py
"""

import tempfile
from pathlib import Path

import numpy as np
from harness import print_row
from importing import measured

import dasksub

SIZES = 50_000, 800_000


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(1000, 28, 28), dtype=np.uint8)
    dasksub.save_dataset(folder / "known.zarr", images, np.arange(1000) % 10)
    sweep = {"results": folder / "results", "datasets": [folder / "known.zarr"]}
    sweep |= {"protocol": {"name": "holdout"}, "methods": [{"name": "nsc", "rank": 5}]}
    dasksub.run(sweep, workers=1, progress=False)
    print_row("Samples", "Their size, MB", "Peak, MB", "With --workers 2, MB")
    print("|---" * 4 + "|")
    for count in SIZES:
        new, names = folder / f"{count}.zarr", [f"scans/{row}.png" for row in range(count)]
        x = np.broadcast_to(images[0], (count, 28, 28))
        dasksub.save_dataset(new, x, metadata={"file": names})
        command = "-m", "dasksub", "predict", folder / "results", new, "--out", folder / "p.csv"
        peaks = [measured(*command, *flags)[1] for flags in ([], ["--workers", 2])]
        print_row(f"{count:,}", x.size / 2**20, *peaks)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
