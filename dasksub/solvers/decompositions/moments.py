"""One pass over the samples: the weighted sums from which a factor and the mean are updated."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from math import exp
from typing import Any, Protocol, TypeVar

import numpy as np

from dasksub.arrays import Array, FloatArray
from dasksub.errors import InputError
from dasksub.solvers.decompositions.blocks import SampleSource, centred_blocks, working_precision
from dasksub.solvers.decompositions.multilinear import Subspace, fibres, left_over, squared_norms

Result = TypeVar("Result")

_NEGLIGIBLE_LOG_WEIGHT = -55.0  # smaller weights lead to denormal numbers, which are slow


class Loss(Protocol):
    """A robust loss of the samples' squared residuals."""

    def log_weights(self, residuals: FloatArray) -> FloatArray:
        """The logarithm of the loss's slope at each residual, up to a constant."""

    def objective(self, residuals: FloatArray) -> float:
        """The mean loss, or an increasing function of it."""


@dataclass(frozen=True)
class Moments:
    """Sums over centred samples ``y``, with each weight ``w`` divided by ``exp(log_scale)``."""

    log_scale: float
    weight: float  # sum of w
    energy: float  # sum of w * ||y||^2
    total: FloatArray  # sum of w * y; a bare zero unless the mean is to move
    scatter: FloatArray  # sum of w * outer(z, z) over the fibres z along one axis
    residuals: FloatArray  # each sample's own; empty without a loss


class ImpreciseError(ArithmeticError):
    """Single precision cannot resolve this problem."""


@dataclass(frozen=True)
class Passes:
    """Reads a source in one precision. Sums over blocks are always kept in double."""

    source: SampleSource
    precision: np.dtype[Any]

    def measure(self, subspace: Subspace, axis: int, loss: Loss | None, recentre: bool) -> Moments:
        summarise = partial(measure_moments, subspace, axis, loss, recentre, self.precision)
        moments = self.source.fold(summarise, merge_moments)
        finite = bool(np.isfinite(moments.energy) and np.isfinite(moments.scatter).all())
        self.rely_on(finite)
        require_finite(finite)
        return moments

    def residuals(self, subspace: Subspace) -> FloatArray:
        return self.source.fold(subspace.residuals, np.concatenate)

    def rely_on(self, resolved: bool) -> None:
        """Raise `ImpreciseError` if single precision has not ``resolved`` a quantity."""
        if not resolved and self.precision == np.float32:
            raise ImpreciseError


def at_safe_precision(solve: Callable[[Passes], Result], source: SampleSource) -> Result:
    """Solve in the data's own precision, and again in double if that proves too coarse."""
    try:
        return solve(Passes(source, working_precision(source.dtype)))
    except ImpreciseError:
        return solve(Passes(source, np.dtype(np.float64)))


def require_finite(finite: bool | np.bool_) -> None:
    if not finite:
        raise InputError(
            "The samples contain NaN, infinity or values too large to square. "
            "Remove or replace those samples."
        )


def measure_moments(
    subspace: Subspace, axis: int, loss: Loss | None, recentre: bool, precision: Any, part: Array
) -> Moments:
    with np.errstate(over="ignore", invalid="ignore"):  # the merged sums are checked instead
        return merge_moments(_block_moments(subspace, axis, loss, recentre, precision, part))


def _block_moments(
    subspace: Subspace, axis: int, loss: Loss | None, recentre: bool, precision: Any, part: Array
) -> Iterator[Moments]:
    factors = subspace.factors_in(precision)
    factor, side = factors[axis], subspace.mean.shape[axis]
    for block in centred_blocks(part, subspace.mean, precision):
        energies = squared_norms(block)
        along = fibres(block, factors, axis)
        rows = weighted_rows = along.reshape(-1, side)
        residuals: FloatArray
        if loss is None:
            log_scale, weights, residuals = 0.0, np.ones(len(block), precision), np.empty(0)
        else:
            cores = rows if factor is None else rows @ factor
            residuals = left_over(energies, squared_norms(cores.reshape(len(block), -1)))
            log_weights = loss.log_weights(residuals)
            log_scale = log_weights.max()
            log_weights -= log_scale
            weights = np.exp(log_weights).astype(precision) * (log_weights > _NEGLIGIBLE_LOG_WEIGHT)
            weighted_rows = (along * weights[:, None, None]).reshape(-1, side)
        yield Moments(
            log_scale=log_scale,
            weight=float(weights.sum()),
            energy=float(weights @ energies),
            total=weights @ block.reshape(len(block), -1) if recentre else np.zeros(()),
            scatter=weighted_rows.T @ rows,
            residuals=residuals,
        )


def merge_moments(pieces: Iterable[Moments]) -> Moments:
    """Add moments up, on the scale of the largest weight, so that nothing overflows."""
    log_scale, residuals = -np.inf, []
    sums: list[Any] = [0.0] * 4
    for piece in pieces:
        if piece.log_scale > log_scale:
            sums = [value * exp(log_scale - piece.log_scale) for value in sums]
            log_scale = piece.log_scale
        share = np.float64(exp(piece.log_scale - log_scale))
        terms: list[Any] = [piece.weight, piece.energy, piece.total, piece.scatter]
        for index, term in enumerate(terms):
            sums[index] += share * term
        residuals.append(piece.residuals)
    weight, energy, total, scatter = sums
    return Moments(log_scale, weight, energy, total, scatter, np.concatenate(residuals))
