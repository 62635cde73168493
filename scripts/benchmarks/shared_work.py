"""What a sweep saves: a grid of alphas against separate calls, and leave-one-out without refits."""

from functools import partial

import numpy as np
import workloads as data
from harness import chosen, print_header, print_row, timed

from dasksub import CRC, NSC, SRC, RobustNSC, RobustSRC


def grid(model: SRC | RobustSRC, alphas: list[float], count: int) -> None:
    split = data.mnist(10_000, count)
    model.fit(split.train, split.train_labels).classify(split.test[:2])
    settings = [{"alpha": alpha} for alpha in alphas]
    run = partial(model.classify_grid, split.test)
    together, verdicts = timed(partial(run, settings), 1)
    apart, expected = timed(lambda: [run([setting])[0] for setting in settings], 1)
    assert all(verdict.converged.all() for verdict in verdicts + expected)
    print_header("Method", "Alphas", "Grid, ms", "Separate, ms", "Share")
    print_row(model, alphas, together * 1e3 / count, apart * 1e3 / count, together / apart)


def leave_one_out() -> None:
    rows, labels = data.table("abalone")
    print_header("Abalone", "fit, ms", "Leave-one-out, s", "Accuracy")
    for model in NSC(), NSC(rank=3), RobustNSC(), SRC(), RobustSRC(), CRC():
        fitting, _ = timed(partial(model.fit, rows, labels), 5)
        model.classify(rows[:2])
        seconds, verdict = timed(partial(model.classify, rows, leave_out=np.arange(len(rows))), 1)
        right = (model.classes_[verdict.prediction] == labels) & (verdict.prediction >= 0)
        print_row(model, fitting * 1e3, seconds, float(right.mean()))


CASES = {
    "src": partial(grid, SRC(), [0.01, 0.015, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15], 256),
    "robust_src": partial(grid, RobustSRC(), [0.7, 1, 1.3, 1.6, 2, 2.5, 3, 4], 32),
    "leave_one_out": leave_one_out,
}

if __name__ == "__main__":
    for name in chosen(__doc__, CASES):
        CASES[name]()
