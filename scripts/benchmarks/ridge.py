"""NSC and CRC against the bare matrix products that they cannot do without."""

from collections.abc import Callable
from functools import partial

import numpy as np
import workloads as data
from harness import chosen, print_header, print_row, timed

from dasksub import CRC, NSC
from dasksub.arrays import FloatArray

CASES: dict[str, Callable[[], data.Split]] = {
    "mnist": partial(data.mnist, 10_000, 2048),
    "yale-120": lambda: data.eigenfaces(data.yale(2), 120),
    "orl": data.orl,
    "satellite": lambda: data.halves(*data.table("satellite")),
}
ALPHA = 0.01


def nsc(classes: list[FloatArray], samples: FloatArray, rank: int) -> tuple[float, FloatArray]:
    """The seconds of one product with all classes' directions, and the residuals."""
    bases = [np.linalg.svd(rows, full_matrices=False)[2][:rank] for rows in classes]
    seconds, _ = timed(partial(np.matmul, samples, np.concatenate(bases).T), 5)
    return seconds, np.linalg.norm([samples - samples @ u.T @ u for u in bases], axis=2).T


def crc(classes: list[FloatArray], samples: FloatArray) -> tuple[float, FloatArray]:
    """The seconds of the products for the codes and for each class's share, and the residuals."""
    left, values, right = np.linalg.svd(np.concatenate(classes), full_matrices=False)
    coder = (left * values / (values**2 + ALPHA)) @ right
    bounds = np.cumsum([len(rows) for rows in classes])[:-1]

    def shares(use: Callable[[FloatArray], object]) -> list[object]:
        codes = np.split(samples @ coder.T, bounds, axis=1)
        return [use(code @ rows) for code, rows in zip(codes, classes, strict=True)]

    residuals = shares(lambda fit: np.linalg.norm(samples - fit, axis=1))
    return timed(partial(shares, len))[0], np.array(residuals).T


if __name__ == "__main__":
    names = chosen(__doc__, CASES)
    print_header("Data", "Method", "Ours, µs", "Products, µs", "Ours / products", "Largest error")
    for name in names:
        split = CASES[name]()
        atoms, samples = data.unit(split.train), data.unit(split.test)
        classes = [atoms[split.train_labels == label] for label in np.unique(split.train_labels)]
        rank = min(25, atoms.shape[1] // 3)
        for model, (bare, expected) in [
            (NSC(rank=rank), nsc(classes, samples, rank)),
            (CRC(alpha=ALPHA), crc(classes, samples)),
        ]:
            model.fit(split.train, split.train_labels)
            seconds, residuals = timed(partial(model.residuals, split.test), 5)
            error = np.abs(residuals - expected).max()
            assert error < 1e-8, f"{model} is off by {error} on {name}"
            micro = 1e6 / len(samples)
            print_row(name, model, seconds * micro, bare * micro, seconds / bare, f"{error:.0e}")
