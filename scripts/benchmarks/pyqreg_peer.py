"""RobustNSC against pyqreg, the fastest peer for its fits that we know of.

pyqreg gets each class's basis free, and stops at its absolute gap of 0.01, which is about our 0.1%
on these samples. It works in double precision; we work mostly in single, and certify in double.
"""

from functools import partial

import numpy as np
import workloads as data
from harness import chosen, print_header, print_row, timed
from pyqreg.c.fit_coefs import fit_coefs
from robust import BLOCK, DATA

from dasksub import RobustNSC

PEER_SAMPLES = 16
CASES = {name: DATA[name] for name in ("mnist", "noise", "photos", "corrupted", "yale-pixels")}
CASES["fashion"] = partial(data.mnist, 9000, BLOCK, source=data.FASHION), [], 25


def compare(name: str) -> None:
    load, _, rank = CASES[name]
    split = load()
    model, samples = RobustNSC(rank=rank).fit(split.train, split.train_labels), split.test[:BLOCK]
    classes = (data.unit(split.train[split.train_labels == label]) for label in model.classes_)
    bases = [np.linalg.svd(rows, full_matrices=False)[2][:rank].copy().T for rows in classes]
    few = data.unit(samples[:PEER_SAMPLES])

    seconds, codes = timed(lambda: [[fit_coefs(a, x, 0.5, 0.01) for x in few] for a in bases])
    every, residuals = timed(partial(model.residuals, samples))
    winner, labels = timed(partial(model.predict, samples))
    assert (labels == model.classes_[residuals.argmin(axis=1)]).all()
    misfits = [np.abs(few - z @ a.T).sum(axis=1) for a, z in zip(bases, codes, strict=True)]
    excess = np.transpose(misfits) / residuals[:PEER_SAMPLES] - 1
    assert excess.min() > -1e-3, f"{name} is not solved"
    theirs, ours = 1e3 * seconds / len(few), 1e3 * np.array([every, winner]) / len(samples)
    print_row(
        name, theirs, ours[0], theirs / ours[0], ours[1], theirs / ours[1], f"{excess.max():.0e}"
    )


if __name__ == "__main__":
    names = chosen(__doc__, CASES)
    print_header(
        *("Data", "pyqreg, ms", "residuals, ms", "Ratio", "predict, ms", "Ratio"),
        "pyqreg's worst excess",
    )
    for case in names:
        compare(case)
