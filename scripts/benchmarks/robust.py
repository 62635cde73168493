"""RobustSRC and RobustNSC against HiGHS, by whichever route is fastest on the first sample.

We are timed through `classify`. HiGHS gets its matrices free, and as many of the same samples as
it solves in a few seconds. "Excess" is our worst objective over its optimum, less one.
"""

from collections.abc import Callable
from functools import cache, partial

import highs
import numpy as np
import workloads as data
from harness import chosen, print_header, print_row, timed
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d

from dasksub import RobustNSC, RobustSRC
from dasksub.arrays import FloatArray

BLOCK = 256  # samples that we classify in one call
PEER_SECONDS = 3.0


def with_photos(split: data.Split) -> data.Split:
    """A patch of a photograph behind every image."""
    photo = load_sample_image("china.jpg").mean(axis=2) / 255
    train, test = (
        np.maximum(
            x,
            extract_patches_2d(photo, (28, 28), max_patches=len(x), random_state=len(x)).reshape(
                x.shape
            ),
        )
        for x in (split.train, split.test)
    )
    return split._replace(train=train, test=test)


@cache
def digits(n_train: int = 10_000) -> data.Split:
    return data.mnist(n_train, BLOCK)


def table(name: str) -> data.Split:
    return data.halves(*data.table(name))


def eigenfaces(rank: int) -> data.Split:
    return data.eigenfaces(data.yale(2), rank)


# The data, RobustSRC's alphas and RobustNSC's rank.
DATA: dict[str, tuple[Callable[[], data.Split], list[float], int]] = {
    "mnist": (digits, [1, 2], 25),
    "noise": (lambda: data.with_background(digits()), [2.4], 25),
    "photos": (lambda: with_photos(digits()), [2.4], 25),
    "corrupted": (lambda: data.corrupted(digits(), 0.5), [2], 25),
    **{f"yale-{n}": (partial(eigenfaces, n), [0.1], min(n // 3, 25)) for n in (30, 120, 504)},
    "yale-pixels": (partial(data.yale, 4), [3.5], 25),
    "orl": (data.orl, [9], 5),
    "iris": (partial(table, "iris"), [0.2], 1),
    "ionosphere": (partial(table, "ionosphere"), [0.4], 11),
    "abalone": (partial(table, "abalone"), [0.2], 3),
    "mnist-60000": (partial(digits, 60_000), [2], 25),
}


def peer(
    problems: list[dict[str, highs.Route]], samples: FloatArray
) -> tuple[str, float, FloatArray]:
    """The winning route, its seconds for each sample, and the optima (samples, problems)."""
    name, seconds, first = highs.race(problems[0], samples[0])
    if name is None:
        return "none finishes", seconds, np.empty((0, 1))
    # A slow program is not solved twice; a quick one is, now that everything is loaded.
    spent, optima = (seconds, [[first]]) if seconds > 1 and len(problems) == 1 else (0.0, [])
    for x in samples[len(optima) :]:
        if spent > PEER_SECONDS:
            break
        seconds, found = timed(lambda x=x: [routes[name](x, np.inf) for routes in problems], 1)
        spent += seconds
        optima.append(found)
    return name, spent / len(optima), np.array(optima)


def report(
    label: str,
    model: RobustSRC | RobustNSC,
    samples: FloatArray,
    problems: list[dict[str, highs.Route]],
    objectives: Callable[[FloatArray], FloatArray],
) -> None:
    model.classify(samples[:8])
    block, verdict = timed(partial(model.classify, samples), 2)
    alone = timed(lambda: [model.classify(x[None]) for x in samples[:8]], 2)[0] / 8
    route, theirs, optima = peer(problems, data.unit(samples))
    excess = (objectives(samples[: len(optima)]) / optima - 1).max() if len(optima) else np.nan
    assert verdict.converged.all() and not excess > 1e-3, f"{label} is not solved"
    ours = block / len(samples)
    print_row(
        *(label, ours * 1e3, theirs * 1e3, theirs / ours, alone * 1e3, theirs / alone),
        *(f"{excess:.0e}", f"{route} ({len(optima)})"),
    )


def compare_src(name: str) -> None:
    load, alphas, _ = DATA[name]
    split = load()
    atoms = data.unit(split.train)
    for alpha in alphas:
        model = RobustSRC(alpha=alpha).fit(split.train, split.train_labels)

        def objectives(x: FloatArray, model: RobustSRC = model) -> FloatArray:
            codes = model.sparse_code(x)
            misfit = np.abs(data.unit(x) - codes @ atoms).sum(axis=1)
            return (misfit + model.alpha * abs(codes).sum(axis=1))[:, None]

        label, problems = f"src, {name}, alpha {alpha}", [highs.routes(atoms, alpha)]
        report(label, model, split.test[:BLOCK], problems, objectives)


def compare_nsc(name: str) -> None:
    load, _, rank = DATA[name]
    split = load()
    model = RobustNSC(rank=rank, decision="l1").fit(split.train, split.train_labels)
    classes = (data.unit(split.train[split.train_labels == label]) for label in model.classes_)
    bases = (np.linalg.svd(rows, full_matrices=False)[2][:rank] for rows in classes)
    problems = [highs.routes(basis, 0) for basis in bases]
    report(f"nsc, {name}, rank {rank}", model, split.test[:BLOCK], problems, model.residuals)


CASES = {
    f"{method}-{name}": partial(compare, name)
    for method, compare in [("src", compare_src), ("nsc", compare_nsc)]
    for name in DATA
}

if __name__ == "__main__":
    names = chosen(__doc__, CASES)
    print_header(
        *("Case", "Ours, ms", "HiGHS, ms", "Ratio", "Ours alone, ms", "Ratio"),
        *("Excess", "HiGHS's route (samples)"),
    )
    for case in names:
        CASES[case]()
