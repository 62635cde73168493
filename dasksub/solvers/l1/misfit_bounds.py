"""Quick bounds on the least l1 misfit on a basis, to rule out classes without solving for them.

Any ``y`` that is orthogonal to the basis proves that no misfit is below ``x @ y / max|y|``. A rough
dual is brought near that condition and the box ``|y| <= 1`` by projecting on each in turn.
"""

import numpy as np

from dasksub.arrays import FloatArray
from dasksub.compat.numba import larger
from dasksub.solvers.jit import kernel
from dasksub.solvers.l1.sign_screen import admm

_PROJECTIONS = 3
_OVERSHOOT = 1.5  # of each projection on the box
_GAIN = 0.5  # the mean magnitude of ADMM's targets; a small one gives good duals sooner
_ROUNDING = 4e-6  # of single precision, for each unit of the dual's length
_BATCH_CELLS = 2**15  # a batch stays in the processor's cache


def misfit_bounds(
    basis: FloatArray, samples: FloatArray, iterations: int
) -> tuple[FloatArray, FloatArray]:
    """A certain lower bound for each row, after so many iterations of ADMM, and a rough upper one.

    The rows are in single precision, with an l1 norm of at most one. The basis is orthonormal.
    """
    basis, features = basis.astype(np.float32), samples.shape[1]
    across, size = np.ascontiguousarray(basis.T), max(8, _BATCH_CELLS // features)
    lower, upper = np.zeros((2, len(samples)))
    for first in range(0, len(samples), size):
        rows = slice(first, first + size)
        x = samples[rows]
        targets = x @ across @ basis
        _subtract_and_scale(x, targets, upper[rows])
        shadows = admm(basis, across, targets, iterations)[1] if iterations else 4 * targets
        duals = np.clip(shadows, -1, 1, out=shadows)
        for _ in range(_PROJECTIONS):
            _project(x, duals @ across @ basis, duals, lower[rows])
    return lower - _ROUNDING * features**0.5, upper


@kernel
def _subtract_and_scale(samples: FloatArray, fits: FloatArray, misfits: FloatArray) -> None:
    """Turn ``fits`` into residuals of the mean magnitude `_GAIN`, and note their l1 norms."""
    for row in range(len(samples)):
        x, residual, total = samples[row], fits[row], np.float32(0)
        for f in range(len(x)):
            residual[f] = x[f] - residual[f]
            total += abs(residual[f])
        misfits[row], scale = total, np.float32(_GAIN * len(x) / max(float(total), 1e-20))
        for f in range(len(x)):
            residual[f] *= scale


@kernel
def _project(samples: FloatArray, inside: FloatArray, duals: FloatArray, lower: FloatArray) -> None:
    """Take the part ``inside`` the basis off each dual, raise ``lower``, and go back to the box."""
    one, overshoot = np.float32(1), np.float32(_OVERSHOOT)
    for row in range(len(samples)):
        x, dual, part, product, top = samples[row], duals[row], inside[row], np.float32(0), one
        for f in range(len(x)):
            y = dual[f] - part[f]
            product, top = product + x[f] * y, larger(top, abs(y))
            dual[f] = y + overshoot * (min(larger(y, -one), one) - y)
        lower[row] = max(lower[row], product / top)
