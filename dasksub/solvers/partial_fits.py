"""How far a sample lies from the part of its fit that each group of atoms supplies."""

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.solvers.atoms import Atoms
from dasksub.solvers.jit import kernel
from dasksub.solvers.row_products import subtract_rows
from dasksub.solvers.solution import Entries


def partial_distances(
    atoms: Atoms, groups: IntArray, n_groups: int, samples: FloatArray, codes: Entries
) -> dict[str, FloatArray]:
    """The (samples, groups) distances in each norm, "l1" and "l2"."""
    l1, l2 = np.empty((len(samples), n_groups)), np.empty((len(samples), n_groups))
    _measure(atoms.values, atoms.factors, groups, samples, *codes, l1, l2)
    return {"l1": l1, "l2": l2}


@kernel
def _measure(
    values: Array,
    factors: FloatArray,
    groups: IntArray,
    samples: FloatArray,
    weights: FloatArray,
    indices: IntArray,
    starts: IntArray,
    l1: FloatArray,
    l2: FloatArray,
) -> None:
    members, shares = np.empty(len(weights), np.int64), np.empty(len(weights))
    left = np.empty(values.shape[1])
    for row in range(len(samples)):
        unused = -1  # a group without atoms in the code: all such leave the whole sample
        for group in range(l1.shape[1]):
            count = np.int64(0)
            for entry in range(starts[row], starts[row + 1]):
                if groups[indices[entry]] == group:
                    members[count] = indices[entry]
                    shares[count] = weights[entry] * factors[indices[entry]]
                    count += 1
            if count == 0 and unused >= 0:
                l1[row, group], l2[row, group] = l1[row, unused], l2[row, unused]
                continue
            if count == 0:
                unused = group
            for f in range(len(left)):
                left[f] = samples[row, f]
            subtract_rows(values, members, shares, count, left)
            absolute = squared = 0.0
            for f in range(len(left)):
                absolute += abs(left[f])
                squared += left[f] ** 2
            l1[row, group], l2[row, group] = absolute, np.sqrt(squared)
