"""What the robust methods cost in a sweep, and how far the paper's algorithms stop short."""

import resource
from functools import partial

import numpy as np
import workloads as data
from harness import chosen, print_header, print_row, timed

from dasksub import RobustNSC, RobustSRC
from dasksub.arrays import FloatArray


def grid() -> None:
    """Eight alphas together, against each alone."""
    print_header("Data", "Alphas", "Together, ms", "Separately, ms", "Share")
    for name, split, least, most in [
        ("mnist", data.mnist(n_test=64), 0.5, 4),
        ("yale-120", data.eigenfaces(data.yale(2), 120), 0.02, 1),
    ]:
        model, samples = RobustSRC().fit(split.train, split.train_labels), split.test[:64]
        settings = [{"alpha": float(alpha)} for alpha in np.geomspace(least, most, 8)]
        run = partial(model.classify_grid, samples)
        run(settings[-2:])
        together = timed(partial(run, settings), 1)[0] / 64
        apart = sum(timed(partial(run, [setting]), 1)[0] for setting in settings) / 64
        print_row(name, f"{least} to {most}", together * 1e3, apart * 1e3, together / apart)


def large() -> None:
    """Defaults on the largest inputs."""
    print_header("Case", "ms", "Iterations", "Converged", "Peak memory so far, MB")
    rows, labels = data.table("abalone")
    every = np.arange(len(rows))
    cases = [("abalone, leave-one-out", lambda: data.Split(rows, labels, rows, labels), every)]
    cases.append(("mnist-60000", partial(data.mnist, 60_000, 256, np.float32), None))
    for name, load, leave_out in cases:
        split = load()
        for kind in RobustNSC, RobustSRC:
            model = kind()  # frees the previous one
            model.fit(split.train, split.train_labels).classify(split.test[:2])
            seconds, verdict = timed(partial(model.classify, split.test, leave_out=leave_out), 1)
            print_row(
                *(f"{kind.__name__}, {name}", seconds / len(split.test) * 1e3),
                *(float(verdict.iterations.mean()), f"{verdict.converged.mean():.1%}"),
                resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
            )


def shortfall(method: str, n_train: int, n_test: int) -> None:
    """Each solver's objective above the optimum, which the default solver gives at tol=1e-6."""
    split = data.mnist(n_train, n_test)
    atoms, samples = data.unit(split.train), data.unit(split.test)

    def objectives(**options: object) -> FloatArray:
        if method == "nsc":
            return RobustNSC(rank=25, **options).fit(atoms, split.train_labels).residuals(samples)
        codes = RobustSRC(alpha=1, **options).fit(atoms, split.train_labels).sparse_code(samples)
        return np.abs(samples - codes @ atoms).sum(axis=1) + abs(codes).sum(axis=1)

    best = objectives(tol=1e-6)
    print_header(f"Solver ({method}, {n_train} training rows)", "Median excess, %", "Worst, %")
    bregman = [{"solver": "split_bregman", "mu": mu} for mu in (0.3, 1, 3, 10, 30, 100)]
    for options in [{"solver": "interior_point"}, *bregman, {"solver": "irls"}]:
        excess = 100 * (objectives(**options) / best - 1)
        print_row(", mu ".join(map(str, options.values())), np.median(excess), excess.max())


CASES = {
    "large": large,
    "grid": grid,
    "shortfall-nsc": partial(shortfall, "nsc", 10_000, 8),
    "shortfall-src": partial(shortfall, "src", 2_000, 4),
}

if __name__ == "__main__":
    for case in chosen(__doc__, CASES):
        CASES[case]()
