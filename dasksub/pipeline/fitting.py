"""Fitting a `DataSpec`'s steps and a method in one process, with nothing built twice."""

import itertools
import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import cloudpickle
import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.pipeline.cache import Cache
from dasksub.pipeline.checks import check_method_input, check_training
from dasksub.pipeline.data_spec import DataSpec
from dasksub.pipeline.split_loader import SplitLoader
from dasksub.seeds import stream
from dasksub.shared import Allocate, shared
from dasksub.stages.base import Batch, Shape
from dasksub.stages.features import flat
from dasksub.stages.methods import FitContext, Method

T = TypeVar("T")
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
        return FitContext(dataset.classes, dataset.n_samples, seed)

    @property
    def known_classes(self) -> Array | None:
        """The labels that a supervised step may see. Under clustering it sees none."""
        protocol = self.spec.protocol
        is_blind = protocol.scores_training_rows and not protocol.leaves_one_out
        return None if is_blind else self.loader.dataset.classes

    def shape(self, depth: int) -> Shape:
        """The shape of one sample, after ``depth`` steps."""
        shape = self.loader.dataset.sample_shape
        for index, step in enumerate(self.spec.steps[:depth]):
            shape = self.state(index).shape if step.is_users else step.output_shape(shape)
        return shape

    def training(self, depth: int) -> Batch:
        """The training rows after ``depth`` steps. A host's workers share them: never write."""
        return _shared_rows(self.spec.training_key(depth), partial(self._training, depth))

    def training_for(self, method: Method) -> Batch:
        """The rows that the method is fitted on: in their stored type, if it takes that."""
        is_smaller = self.loader.dataset.dtype.itemsize < self.loader.dtype.itemsize
        if self.depth or not (method.takes_stored_type and is_smaller):
            return self.training(self.depth)
        key = f"{self.spec.training_key(0)} stored"
        return _shared_rows(key, self._stored_training) or self.training(0)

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
        for index in range(depth):
            block = self._apply(index, block, training=training)
        return block

    def _apply(self, index: int, block: Batch, *, training: bool) -> Batch:
        x = self.spec.steps[index].transform(self.state(index), block, training=training)
        return replace(block, x=x)

    def spreads_fit(self, index: int) -> bool:
        """Whether the step is fitted as a map-reduce over pieces of the training rows."""
        return self.spec.steps[index].streams and self._too_large(index)

    def fit_step(self, index: int) -> Any:
        step, draws = self.spec.fit_forms[index], self.step_stream(index)
        if not step.learns:
            return step.fit(np.zeros((1, *self.shape(index)), self.loader.dtype), draws)
        if self.spreads_fit(index):
            return step.fit(self._lazy_training(index), draws)
        training = self.training(index)
        check_training(self.spec, index, training.x)
        return step.learn(training, self.known_classes, draws)

    def step_stream(self, index: int) -> np.random.Generator:
        return stream(self.spec.seed, "features", index, self.spec.repeat)

    def fit_model(self, method: Method) -> Any:
        training = self.training_for(method)
        check_method_input(self.spec, method, training.x, training.y)
        context = replace(self.fit_context, shape=training.x.shape[1:])
        return method.fit(replace(training, x=flat(training.x)), context)

    def _fitted(self, cache: Cache, key: str, fit: Callable[[], Any], copy: int = 0) -> Any:
        if (pickled := self._fits.get(key)) is None:
            return cache.get((key, copy), lambda: (fit(), b""))[0]
        # The pickle stays beside it as a measure of objects that hide their size.
        return cache.get((key, copy), lambda: (pickle.loads(pickled), pickled))[0]

    def _too_large(self, depth: int) -> bool:
        values = len(self.loader.training_rows) * math.prod(self.shape(depth))
        return values * self.loader.dtype.itemsize > self._memory

    def _training(self, depth: int, allocate: Allocate) -> Batch:
        rows = self.loader.training_rows
        if not depth or self._too_large(depth - 1):
            pieces = (self._piece(piece, depth) for piece in self.loader.pieces(rows))
            return join(pieces, rows, allocate)
        before = self.training(depth - 1)
        places = self.loader.pieces(np.arange(len(rows)))
        parts = (Batch(before.x[part], before.y[part], rows[part]) for part in places)
        return join((self._apply(depth - 1, part, training=True) for part in parts), rows, allocate)

    def _stored_training(self, allocate: Allocate) -> Batch | None:
        """The training rows in the dataset's type, unless a corruption needs a finer one."""
        loader, dtype = self.loader, self.loader.dataset.dtype

        def piece(rows: IntArray) -> Batch:
            if not self.spec.corruptions_on("train"):
                return loader.clean(rows, dtype)
            block = loader.corrupted(rows, "train")
            with np.errstate(invalid="ignore", over="ignore"):
                stored = block.x.astype(dtype)
            if not np.array_equal(stored, block.x):
                raise _Inexact
            return replace(block, x=stored)

        rows = loader.training_rows
        try:
            return join(map(piece, loader.pieces(rows)), rows, allocate)
        except _Inexact:
            return None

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


class _Inexact(Exception):
    """A type cannot hold these values."""


def _shared_rows(key: str, build: Callable[[Allocate], T]) -> T:
    return _TRAINING.get(key, lambda: shared(f"training {key}", build))


def _training_piece(rows: IntArray, request: bytes) -> FloatArray:
    spec, fits, depth = pickle.loads(request)
    return Pipeline(spec, fits)._piece(rows, depth).x


def join(pieces: Iterable[Batch], rows: IntArray, allocate: Allocate = np.empty) -> Batch:
    """Pieces end to end, without holding them all at once."""
    start = 0
    for piece in pieces:
        if len(piece.rows) == len(rows):
            return piece
        if not start:
            x = allocate((len(rows), *piece.x.shape[1:]), piece.x.dtype)
            y = np.empty(len(rows), piece.y.dtype)
        place = slice(start, start := start + len(piece.rows))
        x[place], y[place] = piece.x, piece.y
    return Batch(x, y, rows)
