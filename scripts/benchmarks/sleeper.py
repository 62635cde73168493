"""A method that uses no processor, so that one machine can stand in for hundreds of workers."""

import time
from typing import Any, Self

import numpy as np


class Sleeper:
    def __init__(self, seconds: float = 0.01) -> None:
        self.seconds = seconds

    def fit(self, X: Any, y: Any) -> Self:
        self.label = y[0]
        return self

    def predict(self, X: Any) -> Any:
        time.sleep(self.seconds * len(X))
        return np.full(len(X), self.label)
