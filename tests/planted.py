"""Samples near known subspaces, for the tests of the decompositions and robust classifiers."""

import numpy as np
from scipy.linalg import subspace_angles
from scipy.ndimage import gaussian_filter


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


def smooth_images(seed=0, classes=4, per_class=6, shape=(14, 12), tested=8):
    """Images from 0 to 1 near a plane for each class: training ones, labels, test ones, labels."""
    random = np.random.default_rng(seed)
    bases = gaussian_filter(random.normal(size=(classes, 3, *shape)), 1, axes=(2, 3))
    labels = np.arange(classes * per_class + tested) % classes
    mixes = random.uniform([0.8, -0.3, -0.3], [1.2, 0.3, 0.3], (len(labels), 3))
    images = 0.5 + 0.4 * np.einsum("ir,irhw->ihw", mixes, bases[labels])
    images = (images + 0.01 * random.normal(size=images.shape)).clip(0, 1)
    return images[:-tested], labels[:-tested], images[-tested:], labels[-tested:]


def speckled(images, fraction, seed=0):
    """The images with a share of their pixels replaced by uniform noise, and which those are."""
    random = np.random.default_rng(seed)
    hit = random.random(images.shape) < fraction
    return np.where(hit, random.random(images.shape), images), hit
