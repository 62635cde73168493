"""RRC, CESR, NMR and the mixture: their speed beside plain forms, and their defaults on clean data.

Run it from the repository's root, as the plain forms are the tests' oracles:
PYTHONPATH=. python scripts/benchmarks/robust_classifiers.py [CASE...]
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import workloads as data
from harness import chosen, print_header, print_row, timed
from sklearn.base import clone

from dasksub import CESR, CRC, NMR, NSC, RRC, SRC, MixtureNSC
from dasksub.arrays import FloatArray
from tests.solvers import robust_oracles as plain

SHAPE, OURS, PLAIN = (96, 84), 96, 2  # and the samples that each side solves
MU = 100.0  # near the step that our ADMM picks for these faces
MODELS = {
    "rrc": RRC(alpha=0.001, floor=0),
    "rrc-defaults": RRC(),
    "cesr": CESR(alpha=0, floor=0),
    "nmr": NMR(alpha=1),
    "mixture": MixtureNSC(),
}
COUNTERPARTS = {
    "mixture_nsc": (MixtureNSC(), NSC()),
    "rrc": (RRC(), CRC()),
    "rrc l1": (RRC(penalty="l1"), SRC()),
    "cesr": (CESR(), SRC()),
    "nmr": (NMR(), CRC()),
}


@cache
def faces() -> dict[str, data.Split]:
    split = data.yale_by_light(2)
    split = split._replace(test=split.test[:OURS], test_labels=split.test_labels[:OURS])
    return {"pixels 70%": data.corrupted(split, 0.7), "block 40%": data.occluded(split, SHAPE, 0.4)}


def plain_form(case: str, split: data.Split) -> Callable[[FloatArray], object] | None:
    """At our tolerance, but RRC stops after 20 rounds at the latest."""
    A, labels = data.unit(split.train).T, split.train_labels
    if case == "nmr":
        options = {"coder": plain.nmr_coder(A, 1, MU), "alpha": 1, "mu": MU, "tol": 1e-3}
        return lambda x: plain.nmr(A, labels, x.reshape(SHAPE), **options)
    return {
        "rrc": partial(plain.rrc, A, labels, alpha=0.001, tau=0.6, tol=0.01, rounds=20),
        "cesr": partial(plain.cesr, A, labels, tol=0.01),
    }.get(case)


def speed(case: str) -> None:
    first = next(iter(faces().values()))
    model = MODELS[case].fit(first.train.reshape(-1, *SHAPE), first.train_labels)
    model.classify(first.test[:1])
    solve = plain_form(case, first)
    for state, split in faces().items():
        ours = timed(partial(model.classify, split.test), 1)[0] / OURS
        if solve is None:
            print_row(case, state, 1e3 * ours, "", "")
            continue
        theirs = np.mean([timed(partial(solve, x), 1)[0] for x in data.unit(split.test[:PLAIN])])
        print_row(case, state, 1e3 * ours, 1e3 * theirs, theirs / ours)


def clean(name: str, splits: list[data.Split], shape: tuple[int, ...] = (-1,)) -> None:
    @cache
    def accuracy(model: NSC) -> float:
        fits = (
            clone(model).fit(one.train.reshape(len(one.train), *shape), one.train_labels)
            for one in splits
        )
        scores = [fit.score(*one[2:]) for fit, one in zip(fits, splits, strict=True)]
        return 100 * float(np.mean(scores))

    cells = [
        "refused"
        if method == "nmr" and not shape[1:]
        else "{:.1f} ({:.1f})".format(*map(accuracy, pair))
        for method, pair in COUNTERPARTS.items()
    ]
    print_row(name, *cells)


def defaults() -> None:
    print_header("Clean data", *COUNTERPARTS)
    clean("MNIST", [data.mnist(5000, 1000)], (28, 28))
    clean("ORL", [data.orl(2)], (56, 46))
    for name in "iris", "wine", "ionosphere", "vehicle", "ecoli", "glass", "yeast", "german":
        clean(name, [data.halves(*data.table(name), seed=10)])


def main() -> None:
    cases = chosen(__doc__, [*MODELS, "clean"])
    if timings := [case for case in cases if case in MODELS]:
        print_header("Method", "Faces", "Ours, ms", "Plain, ms", "Ratio")
    for case in timings:
        speed(case)
    if "clean" in cases:
        defaults()


if __name__ == "__main__":
    main()
