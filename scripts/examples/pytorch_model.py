"""A convolutional network from this script, beside `src`, on scikit-learn's digits.

It needs PyTorch, which dasksub does not install. A second run computes nothing.

    python scripts/examples/pytorch_model.py FOLDER
"""

import sys
from pathlib import Path
from typing import Self

import joblib
import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

import dasksub


class Network(nn.Module):
    def __init__(self, channels: int, n_classes: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(1, channels, 3, padding=1)
        self.output = nn.LazyLinear(n_classes)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        maps = nn.functional.max_pool2d(self.convolution(images[:, None] / 16).relu(), 2)
        return self.output(maps.flatten(1))


class ConvNet:
    """Needs no base class. dasksub fills in `random_state` from the sweep's seed."""

    def __init__(
        self, channels: int = 8, epochs: int = 15, random_state: int | None = None
    ) -> None:
        self.channels, self.epochs, self.random_state = channels, epochs, random_state

    def fit(self, images: np.ndarray, labels: np.ndarray) -> Self:
        torch.manual_seed(self.random_state or 0)
        self.classes_, indices = np.unique(labels, return_inverse=True)
        x, y = torch.as_tensor(images, dtype=torch.float32), torch.as_tensor(indices)
        self.network_ = Network(self.channels, len(self.classes_))
        optimiser = torch.optim.Adam(self.network_.parameters(), lr=0.01)
        for _ in range(self.epochs):
            for batch in torch.randperm(len(x)).split(64):
                optimiser.zero_grad()
                nn.functional.cross_entropy(self.network_(x[batch]), y[batch]).backward()
                optimiser.step()
        return self

    @torch.no_grad()
    def predict_proba(self, images: np.ndarray) -> np.ndarray:
        return self.network_(torch.as_tensor(images, dtype=torch.float32)).softmax(1).numpy()

    def predict(self, images: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(images).argmax(axis=1)]


def main(folder: Path) -> None:
    digits = load_digits()
    x, y = digits.images.astype("uint8"), digits.target
    if not (folder / "digits.zarr").exists():
        dasksub.save_dataset(folder / "digits.zarr", x[:1200], y[:1200], test=(x[1200:], y[1200:]))
    sweep = {
        "results": folder / "results",
        "datasets": [folder / "digits.zarr"],
        "protocol": {"name": "predefined", "validation": 0.2},
        "methods": [{"name": ConvNet, "flatten": False, "channels": [8, 16]}, {"name": "src"}],
    }
    print(dasksub.plan(sweep))
    results = dasksub.run(sweep, workers=2)
    print(results.table())
    joblib.dump(results.model(method="ConvNet"), folder / "model.joblib")
    print("From the saved model:", joblib.load(folder / "model.joblib").score(x[1200:], y[1200:]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
