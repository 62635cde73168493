"""Samples near a known multilinear subspace, for the tests of the decompositions."""

import numpy as np
from scipy.linalg import subspace_angles


def multiply(samples, matrices):
    """Apply one matrix along each axis of every sample, independently of the package."""
    for matrix in matrices:
        samples = np.tensordot(samples, matrix, axes=(1, 1))
    return samples


def planted(n=120, shape=(12, 10), ranks=(4, 3), noise=0.05, outliers=0, seed=0):
    """Samples and their true factors. The first ``outliers`` are replaced by large noise."""
    random = np.random.default_rng(seed)
    factors = [np.linalg.qr(random.normal(size=size)).Q for size in zip(shape, ranks, strict=True)]
    samples = multiply(random.normal(size=(n, *ranks)), factors) + random.normal(size=shape)
    samples += noise * random.normal(size=samples.shape)
    samples[:outliers] = 10 * random.normal(size=(outliers, *shape))
    return samples, factors


def largest_angle(factors, others):
    """In degrees, over all axes."""
    pairs = zip(factors, others, strict=True)
    return max(np.degrees(subspace_angles(one, other).max()) for one, other in pairs)


def residuals(samples, mean, factors):
    centred = samples - mean
    errors = centred - multiply(centred, [factor @ factor.T for factor in factors])
    return (errors**2).reshape(len(samples), -1).sum(axis=1)
