"""The memory that a plan needs on a host, worked out from its sizes without reading any data."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dasksub.data.dataset import Dataset
from dasksub.pipeline.data_spec import DataSpec
from dasksub.pipeline.fitting import TRAINING_MEMORY
from dasksub.stages.methods import Method

if TYPE_CHECKING:
    from dasksub.sweep.plan import Plan

MB = 2**20
# Measured on Linux, as proportional set sizes.
CLIENT_BYTES = 200 * MB  # with the scheduler
LIBRARY_BYTES = 130 * MB  # the imported code, which forked workers share
WORKER_BYTES = 110 * MB  # dask, numba and a block's samples
_ROW_BYTES = 50  # labels, numbers and lengths, both shared and in each worker
_TILE_BYTES = 100 * MB  # a solver's working memory, at most
_SVM_CACHE_BYTES = 200 * MB


@dataclass(frozen=True)
class Footprint:
    """The bytes that some work needs, beyond those of idle processes."""

    shared: tuple[int, ...] = ()  # for each training set; a host holds those that are in use
    private: int = 0  # in each worker
    largest: str = ""  # what needs the most, for messages

    @property
    def per_worker(self) -> int:
        return WORKER_BYTES + self.private

    @property
    def peak(self) -> int:
        return self.per_worker

    def shared_by(self, workers: int) -> int:
        """Each worker may be on a training set of its own."""
        return sum(sorted(self.shared, reverse=True)[:workers])

    def of(self, workers: int) -> int:
        """The bytes of so many workers on one host, without the client and the libraries."""
        return self.shared_by(workers) + workers * self.per_worker


def footprint(plan: "Plan") -> Footprint:
    """What the pending evaluations need. A user's code is taken to copy its rows once."""
    sets: defaultdict[str, dict[str, int]] = defaultdict(dict)
    private, most, largest, seen = 0, 0, "", set()
    places = {entry.key: place for place, entry in enumerate(plan.manifest.entries)}
    for job in plan.jobs:
        spec, method, place = job.spec, job.method, places[job.keys[0]]
        if (key := (spec.training_key(len(spec.steps)), method.title)) in seen:
            continue
        seen.add(key)
        entry, folds = plan.manifest.entries[place], len(plan.expansion.evaluations[place][0].folds)
        source = plan.expansion.sources[entry.dataset]
        rows = entry.n_train - (entry.n_train // folds if folds else 0)
        parts, own = _needs(source.dataset, spec, method, rows)
        sets[spec.training_key(0)] |= parts
        private = max(private, own)
        if (total := sum(parts.values()) + own) > most:
            most, largest = total, f"{method.title} on {rows:,} rows of {source.name}"
    return Footprint(tuple(sum(parts.values()) for parts in sets.values()), private, largest)


def _needs(
    dataset: Dataset, spec: DataSpec, method: Method, rows: int
) -> tuple[dict[str, int], int]:
    """One fit's shared arrays, by a name under which other fits share them; and its own bytes."""
    shapes = [spec.sample_shape]
    for step in spec.steps:
        shapes.append(step.output_shape(shapes[-1]))
    real = np.result_type(dataset.dtype, np.float32).itemsize
    sizes = [rows * math.prod(shape) * real for shape in shapes]
    key, features = spec.training_key(len(spec.steps)), math.prod(shapes[-1])
    cells = rows * features
    if method.takes_stored_type and not spec.steps and not spec.corruptions_on("train"):
        stored = dataset.dtype.itemsize
        parts = {key if stored >= real else f"{key} stored": cells * min(stored, real)}
    else:
        # Rows beyond the limit are streamed into the next step, and never held.
        held = [
            n for n, size in enumerate(sizes) if size <= TRAINING_MEMORY or n == len(spec.steps)
        ]
        parts = {spec.training_key(depth): sizes[depth] for depth in held}
    parts[f"{key} rows"] = own = rows * _ROW_BYTES
    own += min(_TILE_BYTES, 16 * cells)
    if method.name == "src":
        parts[f"{key} sketch"] = rows * (min(features // 2, 320) + 28) * (features >= 256)
    elif method.name == "robust_src":
        own += 8 * 24 * rows  # a few samples' products with every atom
    elif method.name == "svm":
        own += 8 * cells + min(_SVM_CACHE_BYTES, 4 * rows**2)
    elif method.fit_as_task:
        own += sizes[-1]
    if method.name in ("nsc", "robust_nsc", "crc"):
        directions = min(rows, len(dataset.classes) * features)
        parts[f"{key} spans"] = parts[f"{key} {method.name}"] = 8 * directions * features
    for step, size in zip(spec.steps, sizes, strict=False):
        own = max(own, size * (step.learns and not step.streams))
    return parts, own
