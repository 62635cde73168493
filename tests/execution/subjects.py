"""Classifiers that are slow or misbehave on purpose. Tests copy this file beside a sweep."""

import ctypes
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


class Hanging(Centroids):
    """Never returns from ``stage``, after ``grace`` calls, until a file named "release" appears."""

    def __init__(self, folder=".", stage="predict", how="sleeps", grace=0):
        super().__init__(folder)
        self.stage, self.how, self.grace = stage, how, grace

    def fit(self, x, y):
        self._hang("fit")
        return super().fit(x, y)

    def predict(self, x):
        self._hang("predict")
        return np.resize(self.classes_, len(x))

    def _hang(self, stage):
        self.grace -= stage == self.stage
        while stage == self.stage and self.grace < 0 and not Path(self.folder, "release").exists():
            Path(self.folder, f"worker-{os.getpid()}").touch()
            if self.how == "holds the lock":
                ctypes.PyDLL(None).sleep(600)
            time.sleep(600 if self.how == "blocks" else 0.01)


class Stateful(Centroids):
    """Right only if no two threads use it at once."""

    def predict(self, x):
        self.x = x
        time.sleep(0.05)
        return self.classes_[((self.x[:, None] - self.centres_) ** 2).sum(-1).argmin(1)]
