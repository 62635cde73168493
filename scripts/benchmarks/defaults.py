"""Test accuracy of the default settings, beside the best on a grid and under corruption.

The best setting is picked on the same test rows, so it is a ceiling and not a tuned result.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import workloads as data
from harness import chosen, print_header, print_row

from dasksub import NSC, SRC, RobustNSC, RobustSRC
from dasksub.estimators.classifier_base import SubspaceClassifier

RANKS = [{"rank": rank} for rank in (8, 12, 16, 25, 40)]


def alphas(*values: float) -> list[dict]:
    return [{"alpha": value} for value in values]


def accuracies(
    model: SubspaceClassifier, split: data.Split, count: int, grid: list[dict]
) -> list[float]:
    verdicts = model.fit(split.train, split.train_labels).classify_grid(split.test[:count], grid)
    truth = np.searchsorted(model.classes_, split.test_labels[:count])
    return [100 * float(np.mean(verdict.prediction == truth)) for verdict in verdicts]


def against_grid(
    split: data.Split, grids: list[tuple[SubspaceClassifier, int, list[dict]]]
) -> None:
    print_header("Method", "Samples", "Default", "Best", "at")
    for model, count, grid in grids:
        default, *others = accuracies(model, split, count, [{}, *grid])
        print_row(model, count, default, max(others), grid[int(np.argmax(others))])


def mnist() -> None:
    nsc = RANKS + alphas(1, 3, 10, 30)
    grids = [(NSC(), 5000, nsc), (RobustNSC(), 2000, RANKS), (SRC(), 2000, alphas(0.02, 0.1, 0.2))]
    against_grid(data.mnist(), [*grids, (RobustSRC(), 500, alphas(1, 3, 4))])


def yale() -> None:
    small = alphas(1e-4, 1e-3, 0.01, 0.1)
    grids = [(NSC(), 1200, RANKS + small), (RobustNSC(), 1200, RANKS), (SRC(), 1200, small)]
    against_grid(
        data.eigenfaces(data.yale(2), 120), [*grids, (RobustSRC(), 600, alphas(0.03, 0.2, 0.8))]
    )


def corrupted(load: Callable[[], data.Split], count: int) -> None:
    split, models = data.corrupted(load(), 0.4), [NSC(), RobustNSC(), SRC(), RobustSRC()]
    print_header("Samples", *map(str, models))
    print_row(count, *(accuracies(model, split, count, [{}])[0] for model in models))


CASES = {
    "mnist": mnist,
    "yale": yale,
    "mnist-corrupted": partial(corrupted, data.mnist, 500),
    "yale-corrupted": partial(corrupted, partial(data.yale, 6), 200),
}

if __name__ == "__main__":
    for name in chosen(__doc__, CASES):
        CASES[name]()
