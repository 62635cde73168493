"""RRC, CESR, NMR and the mixture for one sample, from their equations and with direct solves.

``A`` has a unit-length training row in each column. scripts/benchmarks times these too.
"""

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.optimize import nnls
from scipy.special import expit
from scipy.stats import norm
from sklearn.linear_model import lars_path

WEIGHTS = {
    "logistic": lambda ratio: expit(8 * (1 - ratio)),
    "correntropy": lambda ratio: np.exp(-ratio),
    "gkrsl": lambda ratio: np.exp(-ratio) * np.exp(1 - np.exp(-ratio)),
}


def class_errors(A, labels, x, z):
    return np.array([x - A[:, labels == c] @ z[labels == c] for c in np.unique(labels)])


def rrc_weights(e, tau, loss="logistic"):
    return WEIGHTS[loss](e**2 / np.quantile(e**2, tau, method="lower"))


def rrc_code(A, x, w, alpha, penalty="l2"):
    B, y = A * np.sqrt(w)[:, None], x * np.sqrt(w)
    if penalty == "l2":
        return np.linalg.solve(B.T @ B + alpha * np.eye(A.shape[1]), B.T @ y)
    scale = 1e3  # keeps the penalty far above the path's absolute tolerance
    least = scale * alpha / (2 * len(x))
    return lars_path(B, scale * y, alpha_min=least, method="lasso")[2][:, -1] / scale


def rrc(A, labels, x, *, alpha, tau, penalty="l2", loss="logistic", tol=1e-9, rounds=500):
    """The class residuals, the code and the weights."""
    w = rrc_weights(x - A.mean(axis=1), tau, loss)
    for _ in range(rounds):
        z = rrc_code(A, x, w, alpha, penalty)
        old, w = w, rrc_weights(x - A @ z, tau, loss)
        if np.linalg.norm(w - old) <= tol * np.linalg.norm(w):
            break
    return np.sqrt(class_errors(A, labels, x, z) ** 2 @ w), z, w


def cesr(A, labels, x, *, tol=1e-9, rounds=500):
    """The classes' correntropies, the code and the weights."""
    w = np.ones(len(x))
    for _ in range(rounds):
        z = nnls(A * np.sqrt(w)[:, None], x * np.sqrt(w))[0]
        e = x - A @ z
        old, w = w, np.exp(-(e**2) / np.mean(e**2))
        if np.linalg.norm(w - old) <= tol * np.linalg.norm(w):
            break
    errors = class_errors(A, labels, x, z)
    return np.exp(-(errors**2) / np.mean(errors**2)).mean(axis=1), z, w


def nmr_coder(A, alpha, mu):
    """The one inverse that serves all samples."""
    return np.linalg.solve(A.T @ A + alpha / mu * np.eye(A.shape[1]), A.T)


def nmr_objective(A, image, z, alpha):
    return np.linalg.norm(image - (A @ z).reshape(image.shape), "nuc") + alpha / 2 * z @ z


def nmr(A, labels, image, coder, *, alpha, mu, tol=1e-9, rounds=20_000):
    """The class residuals and the code, at a relative duality gap of ``tol``."""
    E, Y = np.zeros((2, *image.shape))
    for done in range(1, rounds + 1):
        z = coder @ (image - E + Y / mu).ravel()
        R = image - (A @ z).reshape(image.shape)
        U, s, Vt = np.linalg.svd(R + Y / mu, full_matrices=False)
        E = U * np.maximum(s - 1 / mu, 0) @ Vt
        Y += mu * (R - E)
        if done % 10 == 0:
            primal = nmr_objective(A, image, z, alpha)
            dual = np.sum(Y * image) - np.sum((Y.ravel() @ A) ** 2) / (2 * alpha)
            if primal - dual <= tol * primal:
                break
    others = class_errors(A, labels, A @ z, z).reshape(-1, *image.shape)
    return np.linalg.norm(others, "nuc", axis=(1, 2)), z


def mixture(image, outliers, mean, factors, sigmas, w, window):
    """The log-likelihood and the weights of one Gaussian, after a round at each of ``sigmas``."""
    x = image.ravel() - mean
    for sigma in sigmas:
        system = factors * w @ factors.T / sigma**2 + np.eye(len(factors))
        z = np.linalg.solve(system, factors @ (w * x) / sigma**2)
        share = (w.sum() + 20) / (len(w) + 20)
        away = (w - share).reshape(image.shape)
        near = (window**2 * uniform_filter(away, window, mode="constant") - away).ravel()
        slope = max(near @ away.ravel(), 0) / (near @ near + 1e-6)
        prior = np.clip(share + slope * near, 0.005, 0.995)
        inlier = prior * norm.pdf(x - z @ factors, scale=sigma)
        density = inlier + (1 - prior) * outliers
        w = inlier / density
    return np.log(density).sum() - z @ z / 2 - np.linalg.slogdet(system)[1] / 2, w
