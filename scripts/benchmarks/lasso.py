"""SRC against SPAMS, which is handed its Gram matrix free, and at 60,000 atoms against all peers.

We are timed through `classify`, class residuals included. A peer only scales and codes the samples.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import workloads as data
from harness import chosen, import_spams, print_header, print_row, timed
from scipy.sparse import csr_array, vstack

from dasksub import SRC
from dasksub.arrays import FloatArray

Coder = Callable[[FloatArray], csr_array]
spams = import_spams()


@cache
def eigenfaces(rank: int) -> data.Split:
    return data.eigenfaces(data.yale(2), rank)


def table(name: str) -> data.Split:
    return data.halves(*data.table(name))


# The data, the alphas, our number of samples, and how many of them the peers get.
CASES: dict[str, tuple[Callable[[], data.Split], list[float], int, int]] = {
    "mnist": (data.mnist, [0.05, 0.01], 256, 128),
    "background": (lambda: data.with_background(data.mnist()), [0.05], 256, 64),
    "corrupted": (lambda: data.corrupted(data.mnist(), 0.5), [0.05], 256, 64),
    **{f"yale-{n}": (partial(eigenfaces, n), [0.01, 0.001], 256, 256) for n in (30, 120, 504)},
    "fashion": (partial(data.mnist, 9000, source=data.FASHION), [0.05], 256, 128),
    **{f"yale-{192 // n}x{168 // n}": (partial(data.yale, n), [0.05], 256, 256) for n in (4, 6)},
    "orl": (data.orl, [0.01, 0.001], 200, 200),
    **{name: (partial(table, name), [0.01], 512, 512) for name in data.TABLES},
    "mnist-60000": (partial(data.mnist, 60_000), [0.05], 512, 3),
}


def spams_coder(atoms: FloatArray, gram: FloatArray | None, alpha: float, dtype: type) -> Coder:
    columns = atoms.astype(dtype).T
    square = None if gram is None else gram.astype(dtype, copy=False).T
    solve = partial(spams.lasso, lambda1=alpha, mode=2, numThreads=1)

    def code(samples: FloatArray) -> csr_array:
        x = data.unit(samples.astype(dtype, copy=False))
        return (
            solve(x.T, D=columns) if square is None else solve(x.T, Q=square, q=(x @ columns).T)
        ).T

    return code


def regressor_coder(atoms: FloatArray, alpha: float, name: str) -> Coder:
    from celer import Lasso
    from sklearn.linear_model import LassoLars

    kind = (
        partial(Lasso, tol=1e-6)
        if name == "celer"
        else partial(LassoLars, precompute=False, fit_path=False)
    )
    model = kind(alpha=alpha / atoms.shape[1], fit_intercept=False)
    return lambda samples: csr_array(
        [model.fit(atoms.T, x).coef_.ravel() for x in data.unit(samples)]
    )


def peers(atoms: FloatArray, gram: FloatArray | None, alpha: float) -> dict[str, list[Coder]]:
    """The ways to run each peer, of which the fastest counts."""
    grams = [None] if gram is None else [gram, None]
    found = {
        f"SPAMS {dtype.__name__}": [spams_coder(atoms, g, alpha, dtype) for g in grams]
        for dtype in (np.float64, np.float32)
    }
    if gram is None:
        found |= {name: [regressor_coder(atoms, alpha, name)] for name in ("celer", "LassoLars")}
    return found


def objective(atoms: FloatArray, samples: FloatArray, codes: csr_array, alpha: float) -> FloatArray:
    codes = csr_array(codes, dtype=float)
    misfit = ((data.unit(samples) - codes @ atoms) ** 2).sum(axis=1)
    return misfit / 2 + alpha * abs(codes).sum(axis=1)


def singly(job: Callable[[FloatArray], object], samples: FloatArray, repeats: int) -> float:
    """Seconds per sample, one call each."""
    return timed(lambda: [job(x[None]) for x in samples], repeats)[0] / len(samples)


def compare(name: str) -> None:
    load, alphas, count, peer_count = CASES[name]
    split = load()
    atoms, samples = data.unit(split.train), split.test[:count]
    gram = atoms @ atoms.T if len(atoms) <= 10_000 else None
    repeats, few = (3, samples[:16]) if len(atoms) < 5000 else (1, samples[:3])
    for alpha in alphas:
        model = SRC(alpha=alpha).fit(split.train, split.train_labels)
        shared = samples[:peer_count]
        ours = objective(atoms, shared, model.sparse_code(shared), alpha)
        block = timed(partial(model.classify, samples), max(repeats, 3))[0] / len(samples)
        single = singly(model.classify, few, max(repeats, 3))
        for peer, coders in peers(atoms, gram, alpha).items():
            if gram is None:  # without a Gram matrix, a block has nothing to share
                seconds, codes = timed(lambda: vstack([coders[0](x[None]) for x in shared]), 1)  # noqa: B023
                theirs = alone = seconds / len(shared)
            else:
                seconds, codes = timed(partial(coders[0], shared), repeats)
                theirs, alone = seconds / len(shared), min(singly(c, few, repeats) for c in coders)
            excess = objective(atoms, shared, codes, alpha) / ours - 1
            assert excess.min() > -1e-6, f"{peer} found a lower objective on {name}"
            print_row(
                *(name, alpha, peer, block * 1e3, theirs * 1e3, theirs / block),
                *(single * 1e3, alone * 1e3, alone / single, f"{excess.max():.0e}"),
            )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="celer")
    names = chosen(__doc__, CASES)
    print_header(
        *("Data", "alpha", "Peer", "Ours, ms", "Peer, ms", "Ratio"),
        *("Ours alone, ms", "Peer alone, ms", "Ratio", "Peer's worst excess"),
    )
    for case in names:
        compare(case)
