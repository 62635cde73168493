"""Fitting a `DataSpec`'s steps and a method in one process, with nothing built twice."""

import itertools
import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.pipeline.cache import Cache
from dasksub.pipeline.data_spec import DataSpec
from dasksub.pipeline.split_loader import SplitLoader
from dasksub.seeds import stream
from dasksub.stages.base import Batch, Shape
from dasksub.stages.features import flat
from dasksub.stages.methods import FitContext, Method

MB = 2**20
TRAINING_MEMORY = 1024 * MB  # a training set beyond this is streamed wherever a stage allows it

_LOADERS, _TRAINING = Cache(32 * MB), Cache(256 * MB)
_STATES, _MODELS = Cache(128 * MB), Cache(128 * MB)
_BORROWED: dict[tuple[str, int], object] = {}  # the copies of users' models that are in use


class Pipeline:
    """Gives training rows and fits on demand. It fits whatever the pickles in ``fits`` lack."""

    def __init__(
        self, spec: DataSpec, fits: Mapping[str, bytes] | None = None, memory: int = TRAINING_MEMORY
    ) -> None:
        self.spec, self._fits, self._memory = spec, fits or {}, memory
        self.depth = len(spec.steps)
        self.loader = _LOADERS.get((spec.location, spec.split_key), lambda: SplitLoader(spec))

    @cached_property
    def fit_context(self) -> FitContext:
        spec, dataset = self.spec, self.loader.dataset
        seed = int(stream(spec.seed, "method", spec.repeat).integers(2**31))
        return FitContext(dataset.classes, dataset.n_samples, seed, self.shape(self.depth))

    def shape(self, depth: int) -> Shape:
        """The shape of one sample, after ``depth`` steps."""
        shape = self.loader.dataset.sample_shape
        for step in self.spec.steps[:depth]:
            shape = step.output_shape(shape)
        return shape

    def training(self, depth: int) -> Batch:
        return _TRAINING.get(self.spec.training_key(depth), lambda: self._training(depth))

    def state(self, index: int) -> Any:
        """What the step at ``index`` has learnt."""
        return self._fitted(_STATES, self.spec.step_key(index), lambda: self.fit_step(index))

    def model(self, method: Method) -> Any:
        key = self.spec.model_key(method)
        return self._fitted(_MODELS, key, lambda: self.fit_model(method))

    @contextmanager
    def borrowed_model(self, method: Method) -> Iterator[Any]:
        """The model to predict with. A user's is a copy that no other thread has meanwhile."""
        if not method.is_users:
            yield self.model(method)
            return
        key, mine = self.spec.model_key(method), object()
        copy = next(n for n in itertools.count() if _BORROWED.setdefault((key, n), mine) is mine)
        try:
            yield self._fitted(_MODELS, key, lambda: self.fit_model(method), copy)
        finally:
            del _BORROWED[key, copy]

    def transform(self, block: Batch, depth: int, *, training: bool) -> Batch:
        x = block.x
        for index, step in enumerate(self.spec.steps[:depth]):
            x = step.apply(self.state(index), x, training=training)
        return replace(block, x=x)

    def spreads_fit(self, index: int) -> bool:
        """Whether the step is fitted as a map-reduce over pieces of the training rows."""
        return self.spec.steps[index].streams and self._too_large(index)

    def fit_step(self, index: int) -> Any:
        step = self.spec.fit_forms[index]
        if not step.learns:
            x = np.zeros((1, *self.shape(index)), self.loader.dtype)
        else:
            x = self._lazy_training(index) if self.spreads_fit(index) else self.training(index).x
        return step.fit(x, self.step_stream(index))

    def step_stream(self, index: int) -> np.random.Generator:
        return stream(self.spec.seed, "features", index, self.spec.repeat)

    def fit_model(self, method: Method) -> Any:
        training = self.training(self.depth)
        return method.fit(replace(training, x=flat(training.x)), self.fit_context)

    def _fitted(self, cache: Cache, key: str, fit: Callable[[], Any], copy: int = 0) -> Any:
        if (pickled := self._fits.get(key)) is None:
            return cache.get((key, copy), lambda: (fit(), b""))[0]
        # The pickle stays beside it as a measure of objects that hide their size.
        return cache.get((key, copy), lambda: (pickle.loads(pickled), pickled))[0]

    def _too_large(self, depth: int) -> bool:
        values = len(self.loader.training_rows) * math.prod(self.shape(depth))
        return values * self.loader.dtype.itemsize > self._memory

    def _training(self, depth: int) -> Batch:
        if depth and not self._too_large(depth - 1):
            before, step = self.training(depth - 1), self.spec.steps[depth - 1]
            return replace(before, x=step.apply(self.state(depth - 1), before.x, training=True))
        rows = self.loader.training_rows
        return join((self._piece(piece, depth) for piece in self.loader.pieces(rows)), rows)

    def _piece(self, rows: IntArray, depth: int) -> Batch:
        return self.transform(self.loader.corrupted(rows, "train"), depth, training=True)

    def _lazy_training(self, depth: int) -> Any:
        import dask.array

        keys = [self.spec.step_key(index) for index in range(depth)]
        fits = {key: cloudpickle.dumps(self.state(index)) for index, key in enumerate(keys)}
        rows = self.loader.training_rows
        chunks = (
            tuple(map(len, self.loader.pieces(rows))),
            *((side,) for side in self.shape(depth)),
        )
        return dask.array.from_array(rows, chunks[:1]).map_blocks(
            _training_piece,
            dask.delayed(cloudpickle.dumps((self.spec, fits, depth))),
            chunks=chunks,
            new_axis=range(1, len(chunks)),
            meta=np.empty((0,) * len(chunks), self.loader.dtype),
        )


def _training_piece(rows: IntArray, request: bytes) -> FloatArray:
    spec, fits, depth = pickle.loads(request)
    return Pipeline(spec, fits)._piece(rows, depth).x


def join(pieces: Iterable[Batch], rows: IntArray) -> Batch:
    """Pieces end to end, without holding them all at once."""
    start = 0
    for piece in pieces:
        if len(piece.rows) == len(rows):
            return piece
        if not start:
            x = np.empty((len(rows), *piece.x.shape[1:]), piece.x.dtype)
            y = np.empty(len(rows), piece.y.dtype)
        place = slice(start, start := start + len(piece.rows))
        x[place], y[place] = piece.x, piece.y
    return Batch(x, y, rows)
