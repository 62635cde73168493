"""Per-sample results as a lazy xarray dataset."""

from collections import defaultdict
from functools import partial
from typing import Any

import dask.array
import numpy as np
import xarray as xr

from dasksub.arrays import Array, IntArray
from dasksub.errors import InputError
from dasksub.results.evaluations import Evaluations
from dasksub.results.summary import config_coordinates
from dasksub.store.blocks import scores
from dasksub.store.reader import read_samples

_CHUNK_VALUES, _CHUNK_CONFIGS = 2**22, 64
_BLANKS: dict[str, Any] = {
    "done": np.False_,
    "prediction": np.int32(-1),
    "converged": np.False_,
    "gap": np.float32("nan"),
    "iterations": np.int32(0),
    "residuals": np.float32("nan"),
    "score": np.float32("nan"),
    "confidence": np.float32("nan"),
    "impostor": np.False_,
    "reconstruction_error": np.float64("nan"),
}
_OVER_CLASSES = ("residuals", "score")
_ONLY_WITH = {"reconstruction_error": "reconstruction_error", "impostor": "n_impostors"}


def samples(results: Evaluations, part: str) -> xr.Dataset:
    """The dataset of `Results.samples`, from the evaluations on one dataset."""
    if part not in ("test", "validation"):
        raise InputError(f'part is "test" or "validation", not {part!r}.')
    frame = results.frame
    dataset = results.datasets[frame["dataset"].iloc[0]]
    classes = np.array(dataset.classes)
    configs, config_places = np.unique(frame["config"], return_inverse=True)
    repeats, repeat_places = np.unique(frame["repeat"], return_inverse=True)
    # Each reads the records that exist now, however the folder grows before it is called.
    readers = np.full((len(configs), len(repeats)), None, object)
    for index, *place in zip(frame.index, config_places, repeat_places, strict=True):
        wanted = results.part_size(index, part)
        if records := results.store.records(results.states[index].entry.key, part, wanted):
            readers[tuple(place)] = partial(
                read_samples, results.folder, records, wanted, partial=True
            )

    rows, labels = _scored_rows(results, part)
    step = max(1, min(_CHUNK_CONFIGS, _CHUNK_VALUES // max(1, len(rows) * len(classes))))
    chunked = dask.array.from_array(readers, chunks=(step, 1), name=False)
    lazy = {
        name: _lazy(chunked, name, rows, (len(classes),) if name in _OVER_CLASSES else ())
        for name in _BLANKS
        if name not in _ONLY_WITH or _ONLY_WITH[name] in frame
    }
    no_class = _no_class_label(classes)
    names = np.append(classes, no_class)  # where the index -1 leads
    lazy["undecided"] = lazy["done"] & (lazy["prediction"] < 0)
    lazy["prediction"] = lazy["prediction"].map_blocks(names.take, dtype=names.dtype)
    dimensions = ("config", "repeat", "sample", "class")
    variables = {name: (dimensions[: values.ndim], values) for name, values in lazy.items()}
    metadata = results.metadata.table(dataset)
    return xr.Dataset(
        {"label": ("sample", classes[labels])} | variables,
        {"config": configs, "repeat": repeats, "sample": rows, "class": classes}
        | {"row": ("sample", rows)}
        | {name: ("sample", own.to_numpy()[rows]) for name, own in metadata.items()}
        | config_coordinates(results, configs),
        {"dataset": results.dataset_label(dataset.name), "part": part, "no_class": no_class},
    )


def _scored_rows(results: Evaluations, part: str) -> tuple[IntArray, IntArray]:
    """Every row that was scored, and its label. One finished evaluation speaks for its split."""
    splits = defaultdict(list)
    for index in results.frame.index:
        state = results.states[index]
        stages, columns = state.config.stages, state.config.columns
        done, wanted = getattr(state, part).done, results.part_size(index, part)
        split = (repr(stages["protocol"]), columns["seed"], columns.get("source"))
        if done:
            splits[split, state.entry.repeat].append((index, done == wanted))
    rows, labels = np.empty(0, np.int64), np.empty(0, np.int32)
    for members in splits.values():
        whole = [index for index, is_whole in members if is_whole]
        for index in whole[:1] or [index for index, _ in members]:
            records = results.records(index, part, impostors=True)
            if not len(records):
                continue
            rows, first = np.unique(np.append(rows, records["row"]), return_index=True)
            labels = np.append(labels, records["label"])[first]
    return rows, labels


def _no_class_label(classes: Array) -> Any:
    """A value of the labels' kind that is not a label."""
    if classes.dtype.kind == "U":
        return "" if "" not in classes else "?" + max(classes.tolist(), key=len)
    return min(-1, int(classes.min()) - 1)


def _lazy(readers: Any, name: str, rows: IntArray, tail: tuple[int, ...]) -> Any:
    sides = (len(rows), *tail)
    return readers.map_blocks(
        _load,
        field=name,
        rows=rows,
        tail=tail,
        chunks=(*readers.chunks, *((side,) for side in sides)),
        new_axis=range(2, 2 + len(sides)),
        meta=np.empty((0,) * (2 + len(sides)), _BLANKS[name].dtype),
    )


def _load(readers: Array, field: str, rows: IntArray, tail: tuple[int, ...]) -> Array:
    values = np.full((*readers.shape, len(rows), *tail), _BLANKS[field])
    for place, read in np.ndenumerate(readers):
        if read is not None:
            records = read(fields=_OVER_CLASSES if field == "score" else [field])
            records = records[np.isin(records["row"], rows)]  # the selected samples
            columns = np.searchsorted(rows, records["row"])
            if field == "done":
                values[place][columns] = True
            elif field == "score" and (found := scores(records)) is not None:
                values[place][columns] = found
            elif field in records.dtype.names:
                values[place][columns] = records[field]
    return values
