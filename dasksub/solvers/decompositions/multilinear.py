"""The model that every decomposition fits: a mean, and an orthonormal factor for each axis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from dasksub.arrays import Array, FloatArray
from dasksub.solvers.decompositions.blocks import block_slices, centred_blocks, working_precision

Factors = Sequence[FloatArray | None]  # (side, rank) for each axis; None leaves an axis whole


@dataclass(frozen=True)
class Subspace:
    """Images are approximated by ``mean + L @ core @ R.T``, and likewise with more axes."""

    mean: FloatArray
    factors: tuple[FloatArray | None, ...]

    @property
    def core_shape(self) -> tuple[int, ...]:
        pairs = zip(self.mean.shape, self.factors, strict=True)
        return tuple(side if factor is None else factor.shape[1] for side, factor in pairs)

    def with_factor(self, axis: int, factor: FloatArray) -> "Subspace":
        return replace(self, factors=(*self.factors[:axis], factor, *self.factors[axis + 1 :]))

    def factors_in(self, precision: Any) -> Factors:
        return [None if factor is None else factor.astype(precision) for factor in self.factors]

    @np.errstate(over="ignore", invalid="ignore")  # callers check the result instead
    def project(self, samples: Array, *, centre: bool) -> FloatArray:
        """The core of each sample, with or without the mean subtracted first."""
        precision = working_precision(samples.dtype)
        factors = self.factors_in(precision)
        blocks = centred_blocks(samples, self.mean * centre, precision)
        cores = np.empty((len(samples), *self.core_shape), precision)
        for rows, block in zip(block_slices(samples), blocks, strict=True):
            cores[rows] = contract(block, factors)
        return cores

    def expand(self, cores: Array, *, centre: bool) -> FloatArray:
        """The samples that ``cores`` stand for."""
        precision = working_precision(cores.dtype)
        transposed = [None if f is None else f.T for f in self.factors_in(precision)]
        samples = np.empty((len(cores), *self.mean.shape), precision)
        mean = (self.mean * centre).astype(precision)
        for rows in block_slices(samples):
            np.add(contract(cores[rows], transposed), mean, out=samples[rows])
        return samples

    @np.errstate(over="ignore", invalid="ignore")  # callers check the result instead
    def residuals(self, samples: Array) -> FloatArray:
        """The squared distance of each sample from its reconstruction, in double precision."""
        blocks = centred_blocks(samples, self.mean, np.float64)
        return np.concatenate(
            [left_over(squared_norms(b), squared_norms(contract(b, self.factors))) for b in blocks]
        )


@dataclass(frozen=True)
class DecompositionFit:
    """A fitted subspace, with the course of the iteration that found it."""

    subspace: Subspace
    n_iter: int
    converged: bool


def contract(block: FloatArray, factors: Factors) -> FloatArray:
    """Multiply each sample by a transposed factor along each of its leading axes."""
    for axis, factor in enumerate(factors, start=1):
        if factor is None:
            continue
        before, side, after = block.shape[:axis], block.shape[axis], block.shape[axis + 1 :]
        if prod(after) == 1:
            product = block.reshape(-1, side) @ factor
        else:
            product = factor.T @ block.reshape(-1, side, prod(after))
        block = product.reshape(*before, -1, *after)
    return block


def fibres(block: FloatArray, factors: Factors, axis: int) -> FloatArray:
    """Project a block on every axis but ``axis``, and list the vectors that run along that one.

    The shape is (samples, vectors, side). The products themselves bring the later axes to the
    front, so that nothing needs to be copied into place.
    """
    n_samples, side = len(block), block.shape[axis + 1]
    block = contract(block, factors[:axis])
    for length, factor in zip(block.shape[: axis + 1 : -1], factors[:axis:-1], strict=True):
        last_first = block.reshape(n_samples, -1, length).mT
        block = last_first if factor is None else factor.T @ last_first
    return block.reshape(n_samples, -1, side)


def squared_norms(block: FloatArray) -> FloatArray:
    rows = block.reshape(len(block), -1)
    return np.vecdot(rows, rows)


def left_over(energy: FloatArray, captured: FloatArray) -> FloatArray:
    """``energy - captured`` by Pythagoras, and exactly zero where that is only rounding."""
    residuals = np.subtract(energy, captured, dtype=np.float64)
    residuals[residuals < 64 * np.finfo(energy.dtype).eps * energy] = 0
    return residuals


def leading_eigenvectors(scatter: FloatArray, rank: int) -> FloatArray:
    return with_fixed_signs(np.linalg.eigh(scatter).eigenvectors[:, : -rank - 1 : -1])


def with_fixed_signs(factor: FloatArray) -> FloatArray:
    """Make each column's largest entry positive, so that cores do not depend on LAPACK's choice."""
    largest = factor[np.abs(factor).argmax(axis=0), np.arange(factor.shape[1])]
    return factor * np.sign(largest)
