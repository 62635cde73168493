"""The memory that a plan needs on a host, worked out from its sizes without reading any data."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from dasksub.data.dataset import Dataset
from dasksub.pipeline.data_spec import DataSpec
from dasksub.pipeline.fitting import MB, TRAINING_MEMORY
from dasksub.stages.methods import Method
from dasksub.sweep.plan import Job, Plan

_ROW_BYTES = 50  # labels, numbers and lengths, both shared and in each worker
_TILE_BYTES = 60 * MB  # a solver's working memory
_SVM_CACHE_BYTES = 200 * MB
_KEPT_BYTES, _KEPT_SETS = 1024 * MB, 16  # of earlier training sets, in a worker's cache


@dataclass(frozen=True)
class Footprint:
    """The bytes that some work needs, beyond those of idle processes."""

    shared: tuple[int, ...] = ()  # for each training set; a host holds those that are in use
    private: int = 0  # in each worker, while it scores
    fits: tuple[int, ...] = ()  # for each fit, in its worker, while it lasts
    largest: str = ""  # what needs the most, for messages

    @property
    def peak(self) -> int:
        """The most in any one worker."""
        return max((self.private, *self.fits))

    def shared_by(self, workers: int) -> int:
        """Each worker may be on a training set of its own."""
        return sum(sorted(self.shared, reverse=True)[:workers])

    def kept_by(self, workers: int) -> int:
        """Further shared bytes, which stay mapped after use. The system drops them if need be."""
        in_use = self.shared_by(workers)
        return min(self.shared_by(workers * _KEPT_SETS) - in_use, workers * _KEPT_BYTES)

    def private_to(self, workers: int) -> int:
        """Of so many workers together, while they run the largest fits."""
        fits = sorted(self.fits, reverse=True)[:workers]
        return workers * self.private + sum(max(0, fit - self.private) for fit in fits)


def footprint(plan: Plan, jobs: list[Job] | None = None) -> Footprint:
    """What these jobs need, or those that can start. A user's fit is taken to copy its rows."""
    sets: defaultdict[str, dict[str, int]] = defaultdict(dict)
    private, fits, most, largest = 0, dict[str, int](), 0, ""
    places = {entry.key: place for place, entry in enumerate(plan.manifest.entries)}
    for job in plan.jobs if jobs is None else jobs:
        spec, method, place = job.spec, job.method, places[job.keys[0]]
        if (model := spec.model_key(method)) in fits:
            continue
        entry, folds = plan.manifest.entries[place], len(plan.expansion.evaluations[place][0].folds)
        source = plan.expansion.sources[entry.dataset]
        rows = entry.n_train - (entry.n_train // folds if folds else 0)
        parts, own, fits[model] = _needs(source.dataset, spec, method, rows)
        sets[spec.training_key(0)] |= parts
        private = max(private, own)
        if (total := sum(parts.values()) + fits[model]) > most:
            most, largest = total, f"{method.title} on {rows:,} rows of {source.name}"
    shared = tuple(sum(parts.values()) for parts in sets.values())
    return Footprint(shared, private, tuple(fits.values()), largest)


def _needs(
    dataset: Dataset, spec: DataSpec, method: Method, rows: int
) -> tuple[dict[str, int], int, int]:
    """One fit's shared arrays, by a name under which other fits share them.

    Then its worker's own bytes, while that scores and while it fits.
    """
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
    own, fit = own + min(_TILE_BYTES, 16 * cells), 0
    if method.name == "src":
        parts[f"{key} sketch"] = rows * (min(features // 2, 320) + 28) * (features >= 256)
    elif method.name == "robust_src":
        own += 8 * 24 * rows  # a few samples' products with every atom
    elif method.name == "svm":
        fit = sizes[-1] + 8 * cells + min(_SVM_CACHE_BYTES, rows**2 // 2)
    elif method.fit_as_task:
        fit = 2 * sizes[-1]
    if method.name in ("nsc", "robust_nsc", "mixture_nsc", "crc", "rrc", "nmr"):
        directions = min(rows, len(dataset.classes) * features)
        fit = parts[f"{key} spans"] = parts[f"{key} {method.name}"] = 8 * directions * features
    for step, size in zip(spec.steps, sizes, strict=False):
        fit = max(fit, size * (step.learns and not step.streams))
    return parts, own, own + fit
