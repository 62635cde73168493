"""The weighted eigen-iteration behind 2DPCA, F-2DPCA, 2DSVD, R1-2DSVD and GKRSL.

A step weights each sample by the loss's slope at its residual, and solves the weighted
least-squares problem for one factor and, if asked, the mean. It costs one pass over the samples,
which also gives the objective of the step before. A concave loss lies below its tangent, so its
steps always descend. For any other, a step that climbs is damped until it descends.
"""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from dasksub.arrays import FloatArray
from dasksub.solvers.decompositions.moments import Loss, Moments, Passes
from dasksub.solvers.decompositions.multilinear import (
    DecompositionFit,
    Subspace,
    fibres,
    leading_eigenvectors,
)

_MAX_REJECTIONS = 30
# Residuals are differences of squared norms. Below this share of the norm, or near underflow,
# single precision leaves them too few digits.
_SMALLEST_SHARE = 1e-3
_SMALLEST_RESIDUAL = 1e-20


@dataclass(frozen=True)
class Descent(DecompositionFit):
    """A fit with the evidence that it descended. Least squares records none."""

    objective: FloatArray  # at the start and after each step
    residuals: FloatArray  # of each sample, at the end


@dataclass(frozen=True)
class ProposedStep:
    """A proposed subspace, and what it does to the weighted sum of squared residuals."""

    subspace: Subspace
    gain: float  # the fall in that sum, counting the mean's whole move
    residual: float  # what is left of it


def propose(
    passes: Passes, subspace: Subspace, moments: Moments, axis: int, rank: int, damping: float = 0
) -> ProposedStep:
    """Refit one factor, and the mean if it was measured; ``damping`` shortens the step."""
    scatter, energy, gain = moments.scatter, moments.energy, 0.0
    if np.ndim(moments.total):
        offset = moments.total.reshape(1, *subspace.mean.shape) / moments.weight
        stride = 1 / (1 + damping)
        # Sums about the new mean follow from those about the old, without another pass.
        shrinkage = moments.weight * stride * (2 - stride)
        rows = fibres(offset, subspace.factors, axis).reshape(-1, len(scatter))
        scatter = scatter - shrinkage * (rows.T @ rows)
        energy -= shrinkage * float(np.vdot(offset, offset))
        mean = subspace.mean.astype(passes.precision) + stride * offset[0]
        gain += moments.weight * float(np.sum((mean - subspace.mean) ** 2))
        subspace = replace(subspace, mean=mean)

    def captured(factor: FloatArray) -> float:
        return float(np.vdot(factor, scatter @ factor))

    if (old := subspace.factors[axis]) is None:
        new = leading_eigenvectors(scatter, rank)
    else:
        inertia = damping * max(energy - captured(old), 0) / rank
        new = leading_eigenvectors(scatter + inertia * (old @ old.T) if damping else scatter, rank)
        gain += captured(new) - captured(old)
    residual = max(energy - captured(new), 0)
    passes.rely_on(
        residual > max(_SMALLEST_SHARE * moments.energy, _SMALLEST_RESIDUAL * moments.weight)
    )
    return ProposedStep(subspace.with_factor(axis, new), gain, residual)


def iterate(
    passes: Passes,
    subspace: Subspace,
    loss: Loss | None,
    *,
    recentre: bool = False,
    tol: float,
    max_iter: int,
) -> Descent:
    """Lower ``loss`` (least squares if None) from ``subspace``, taking its factors last to first.

    It has converged when no further step would gain ``tol`` of the weighted residual. Unlike the
    movement of the factors, that also settles when eigenvalues tie. ``max_iter`` counts sweeps.
    """
    axes = [axis for axis, factor in enumerate(subspace.factors) if factor is not None][::-1]
    ranks = subspace.core_shape
    # With fixed weights, the factor that was refitted last is known to be at its best.
    n_needed = len(axes) - (loss is None)

    def measure(candidate: Subspace, turn: int) -> tuple[Moments, float]:
        moments = passes.measure(candidate, axes[turn % len(axes)], loss, recentre)
        return moments, 0.0 if loss is None else loss.objective(moments.residuals)

    moments, objective = measure(subspace, 0)
    history, damping, last_gain, n_negligible, converged = [objective], 0.0, 0.0, 0, False
    for turn in range(max_iter * len(axes)):
        axis = axes[turn % len(axes)]
        step = propose(passes, subspace, moments, axis, ranks[axis])
        negligible = tol * step.residual + 64 * np.finfo(np.float64).eps * moments.energy
        remaining = step.gain
        if loss is None and 0 < 2 * step.gain < last_gain:
            # This step is free, and the gains of those after it shrink at a steady rate.
            remaining *= step.gain / (last_gain - step.gain)
        n_negligible, last_gain = (n_negligible + 1 if remaining <= negligible else 0), step.gain
        if converged := n_negligible >= n_needed:
            if loss is None:  # no residuals to keep true, so the last step is free
                subspace = step.subspace
            break
        rounding = 4 * np.finfo(passes.precision).eps * moments.energy
        for _ in range(_MAX_REJECTIONS):
            if damping:
                step = propose(passes, subspace, moments, axis, ranks[axis], damping)
            trial_moments, objective = measure(step.subspace, turn + 1)
            if objective <= history[-1] or step.gain <= rounding:
                break
            damping = max(4 * damping, 0.25)
        if objective > history[-1]:
            converged = bool(step.gain <= rounding)  # the objective cannot tell shorter steps apart
            break
        subspace, moments = step.subspace, trial_moments
        history.append(objective)
        damping = damping / 2 if damping > 0.1 else 0.0
    sweeps = min(ceil(len(history) / len(axes)), max_iter)
    recorded = np.array([] if loss is None else history)
    return Descent(subspace, sweeps, converged, recorded, moments.residuals)
