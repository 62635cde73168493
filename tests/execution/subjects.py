"""Classifiers that are slow or misbehave on purpose. Tests copy this file beside a sweep."""

import os
import time
from pathlib import Path

import numpy as np


class Centroids:
    """Takes 50 ms a sample until a file named "hurry" appears, so a test decides when it ends."""

    def __init__(self, folder=".", power=2):
        self.folder, self.power = folder, power

    def fit(self, x, y):
        self.classes_ = np.unique(y)
        self.centres_ = np.array([x[y == label].mean(0) for label in self.classes_])
        return self

    def predict(self, x):
        print("an estimator that chatters")
        Path(self.folder, f"worker-{os.getpid()}").touch()
        for _ in x:
            if not Path(self.folder, "hurry").exists():
                time.sleep(0.05)
        distances = (np.abs(x[:, None] - self.centres_) ** self.power).sum(-1)
        return self.classes_[distances.argmin(1)]


class Broken(Centroids):
    def predict(self, x):
        raise ZeroDivisionError("[bold]<img src=x onerror=alert(1)>\x1b[2J")


class Greedy(Centroids):
    """Takes 2 GB, a little at a time."""

    def predict(self, x):
        hoard = []
        for _ in range(40):
            hoard.append(np.ones(50_000_000, np.uint8))
            time.sleep(0.03)
        time.sleep(60)


class Refused(Centroids):
    def predict(self, x):
        return np.empty(2**60, np.uint8)
