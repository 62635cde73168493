"""New samples in order, cut into blocks by the time that a model takes for them."""

import math
import time
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.pipeline.trained import TrainedModel

_FIRST_ROWS, _MOST_ROWS, _MOST_VALUES = 32, 2**14, 2**20
_BLOCK_SECONDS = 2.0


class Labelled(NamedTuple):
    prediction: IntArray  # indices into the model's classes; -1 where none was singled out
    confidence: FloatArray | None
    seconds: float


def label(model: TrainedModel, samples: Array) -> Labelled:
    start = time.perf_counter()
    found = model.predict(samples)
    return Labelled(found.prediction, found.confidence, time.perf_counter() - start)


class SampleStream:
    """Hands out ``count`` samples of ``size`` values each, and holds one block at most."""

    def __init__(self, chunks: Iterable[Array], count: int, size: int) -> None:
        self.left, self._chunks, self._held = count, iter(chunks), list[Array]()
        self._most = max(_FIRST_ROWS, min(_MOST_ROWS, _MOST_VALUES // size))
        self._rows, self._seconds_each = _FIRST_ROWS, math.inf

    @property
    def seconds_left(self) -> float:
        """On one thread. The best pace so far counts, since the first blocks include setting up."""
        return self.left * self._seconds_each

    def note(self, labelled: Labelled) -> None:
        """Size the next blocks by this one's time."""
        pace = max(labelled.seconds, 1e-6) / len(labelled.prediction)
        self._seconds_each = min(self._seconds_each, pace)
        self._rows = max(_FIRST_ROWS, min(self._most, int(_BLOCK_SECONDS / pace)))

    def take(self, slots: int = 1) -> Array:
        """The next block. The last ones are smaller, so that all the ``slots`` end together."""
        rows = min(self.left, self._rows, max(_FIRST_ROWS, -(-self.left // slots)))
        while sum(map(len, self._held)) < rows:
            self._held.append(next(self._chunks))
        joined = self._held[0] if len(self._held) == 1 else np.concatenate(self._held)
        self._held, self.left = [joined[rows:]], self.left - rows
        return joined[:rows]
