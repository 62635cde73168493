"""What makes bg-img and bg-img-rot hard? The test error of one RBF SVM under several recipes.

Usage: photo_backgrounds.py [FOLDER], with a folder of photographs to replace scikit-learn's two.
"""

import sys

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import dasksub
from dasksub.arrays import FloatArray, IntArray
from dasksub.data import catalogue, imaging

N_TRAIN, N_TEST = 10_000, 4_000


def error(images: FloatArray, labels: IntArray) -> float:
    """In percent. One matrix product gives the kernel far sooner than libsvm would."""
    x = images.reshape(len(images), -1)
    kernel = rbf_kernel(x, x[:N_TRAIN], gamma=1 / x.var(axis=0).sum())
    model = SVC(C=10, kernel="precomputed").fit(kernel[:N_TRAIN], labels[:N_TRAIN])
    return 100 * (1 - model.score(kernel[N_TRAIN:], labels[N_TRAIN:]))


def patches(folder: str | None, **rule: float) -> FloatArray:
    rng, count = np.random.default_rng(1), N_TRAIN + N_TEST
    return np.stack([imaging.photo_patch(rng, (28, 28), folder, **rule) for _ in range(count)])


def main(folder: str | None = None) -> None:
    mnist = dasksub.open_dataset(catalogue.fetch("mnist"))
    rows = np.random.default_rng(0).permutation(mnist.n_samples)[: N_TRAIN + N_TEST]
    digits, labels = mnist.read(rows) / np.float32(255), mnist.labels()[rows]
    turned = imaging.rotate(digits, np.random.default_rng(2).uniform(0, 360, len(rows)), 0)
    glaring = patches(folder, most_glare=1)
    stretched = imaging.stretch(glaring)
    recipes = {"default": patches(folder), "glare kept": glaring, "--stretch": stretched}
    print(f"{'':<16}{'bg-img':>12}{'bg-img-rot':>12}")
    for name, behind in recipes.items():
        errors = [error(np.maximum(x, behind), labels) for x in (digits, turned)]
        print(f"{name:<16}{errors[0]:>12.1f}{errors[1]:>12.1f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
