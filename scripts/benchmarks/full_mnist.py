"""All of MNIST from float32: growth with the atoms, accuracy, and the process's peak memory."""

import resource
from functools import partial

import numpy as np
import workloads as data
from harness import print_header, print_row, timed

from dasksub import NSC, SRC

if __name__ == "__main__":
    split = data.mnist(60_000, 10_000, np.float32)
    print_header("Method", "Atoms", "Samples", "Set-up, s", "ms a sample", "Accuracy", "Peak, GB")
    for make, atoms, count in [
        (partial(SRC, alpha=0.05), 15_000, 1000),
        (partial(SRC, alpha=0.05), 30_000, 1000),
        (partial(NSC, rank=25, alpha=0), 60_000, 10_000),
        (partial(SRC, alpha=0.05), 60_000, 10_000),
    ]:
        model = make()
        fitting, _ = timed(partial(model.fit, split.train[:atoms], split.train_labels[:atoms]), 1)
        first, _ = timed(partial(model.classify, split.test[:1]), 1)
        seconds, verdict = timed(partial(model.classify, split.test[:count]), 1)
        assert verdict.converged.all()
        accuracy = 100 * np.mean(verdict.prediction == split.test_labels[:count])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # kB on Linux
        print_row(
            model, atoms, count, fitting + first, seconds * 1e3 / count, f"{accuracy:.2f}", peak
        )
