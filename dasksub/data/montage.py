"""A picture of a dataset: a row of samples for each class, and a column for each test set."""

import math
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dasksub.arrays import FloatArray, IntArray
from dasksub.data.block import block_rows
from dasksub.data.dataset import Dataset
from dasksub.data.layout import TEST_SET
from dasksub.data.names import natural_key
from dasksub.errors import InputError
from dasksub.paths import user_path
from dasksub.phrases import printable

_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
_MOST_ROWS, _MOST_TEST_SETS, _UNLABELLED_ROWS = 62, 40, 10
_LONGEST_SIDE, _MOST_FEATURES = 128, 1024  # a sample is thinned to about this
_CELL_INCHES, _DPI = 0.5, 150
_EMPTY = -1


def save_montage(dataset: Dataset, out: str | Path, by: str | None, count: int) -> None:
    """Draw ``count`` samples of each class, or of each value of the column ``by``."""
    path = user_path(out)
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot draw {path}. End its name in one of: {', '.join(_SUFFIXES)}")
    groups = _groups(dataset, by, count)
    names, left_out = list(groups)[:_MOST_ROWS], len(groups) - _MOST_ROWS
    test_sets = [] if by else dataset.test_sets[:_MOST_TEST_SETS]
    grid = _choose(dataset, [groups[name] for name in names], count, test_sets)
    figure = _draw(_tiles(dataset, grid), names if by or dataset.is_labelled else [], test_sets)
    if left_out > 0:
        figure.axes[0].set_xlabel(f"and {left_out:,} more")
    path.parent.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(path, dpi=_DPI, bbox_inches="tight")


def _groups(dataset: Dataset, by: str | None, count: int) -> dict[object, IntArray]:
    """The rows of each group, in the order to draw them."""
    if by not in (None, "label"):
        column = dataset.metadata([by])[by]
        found = column.groupby(column).indices
        is_text = not pd.api.types.is_numeric_dtype(column)
        order = dataset.test_sets if by == TEST_SET else []
        order = order or sorted(found, key=natural_key if is_text else None)
        absent = {"(none)": np.flatnonzero(column.isna())} if column.hasnans else {}
        return absent | {value: found[value] for value in order}
    if by or dataset.is_labelled:
        ends = dataset.counts.sum(axis=0).cumsum()[:-1]
        rows = np.split(np.argsort(dataset.labels(), kind="stable"), ends)
        return dict(zip(dataset.classes.tolist(), rows, strict=True))
    n_groups = min(_UNLABELLED_ROWS, math.ceil(dataset.n_samples / count))
    return dict(enumerate(np.array_split(np.arange(dataset.n_samples), n_groups)))


def _choose(dataset: Dataset, groups: list[IntArray], count: int, test_sets: list[str]) -> IntArray:
    """The row in each cell: evenly spaced ones of a group, then its first in each test set."""
    grid = np.full((len(groups), count + len(test_sets)), _EMPTY)
    names = dataset.metadata_arrays([TEST_SET])[TEST_SET] if test_sets else None
    for cells, rows in zip(grid, groups, strict=True):
        own = rows
        if names is not None:
            first = dict(zip(names[rows][::-1].tolist(), rows[::-1].tolist(), strict=True))
            cells[count:] = [first.get(name, _EMPTY) for name in test_sets]
            own = rows[~names[rows].astype(bool)]
        n_shown = min(count, len(own))
        cells[:n_shown] = own[np.arange(n_shown) * len(own) // max(n_shown, 1)]
    return grid


def _tiles(dataset: Dataset, grid: IntArray) -> FloatArray:
    """Each cell's picture, from 0 to 1: (rows, columns, height, width, channels)."""
    is_table = len(dataset.sample_shape) == 1
    rows = grid[grid != _EMPTY]
    batches = np.array_split(rows, math.ceil(len(rows) / block_rows(dataset.sample_shape)))
    shown = np.stack([_picture(sample) for own in batches for sample in dataset.read(own)])
    axes = 0 if is_table else None  # a table's features each have a range of their own
    low, high = np.fmin.reduce(shown, axis=axes), np.fmax.reduce(shown, axis=axes)
    tiles = np.full((*grid.shape, *shown.shape[1:]), np.nan, np.float32)
    tiles[grid != _EMPTY] = (shown - low) / np.where(high > low, high - low, 1)
    return tiles


def _picture(sample: FloatArray) -> FloatArray:
    """Grey or colour. A table's row is a strip of its features, and other channels are averaged."""
    if sample.ndim == 1:
        return sample[None, :: math.ceil(len(sample) / _MOST_FEATURES), None].astype(float)
    step = math.ceil(max(sample.shape[:2]) / _LONGEST_SIDE)
    planes = sample.reshape(*sample.shape[:2], -1)[::step, ::step].astype(np.float32)
    return planes if planes.shape[2] == 3 else planes.mean(axis=2, keepdims=True)


def _draw(tiles: FloatArray, names: list[object], test_sets: list[str]) -> Figure:
    n_rows, n_columns, height, width, _ = tiles.shape
    pixels = tiles.transpose(0, 2, 1, 3, 4).reshape(n_rows * height, n_columns * width, -1)
    known = ~np.isnan(pixels).any(axis=2, keepdims=True)
    rgba = np.dstack([np.broadcast_to(np.nan_to_num(pixels), (*known.shape[:2], 3)), known])
    ratio = np.clip(width / height, 0.5, 2)
    figure = Figure((n_columns * _CELL_INCHES * ratio, n_rows * _CELL_INCHES))
    ax = figure.add_axes((0, 0, 1, 1))
    ax.imshow(rgba, extent=(0, n_columns, n_rows, 0), aspect="auto", interpolation="nearest")
    ax.hlines(range(n_rows + 1), 0, n_columns, colors="white")
    ax.vlines(range(n_columns + 1), 0, n_rows, colors="white")
    ax.set_yticks(np.arange(len(names)) + 0.5, _texts(names), parse_math=False)
    places = np.arange(n_columns - len(test_sets), n_columns) + 0.5
    ax.xaxis.tick_top()
    ax.set_xticks(places, _texts(list(test_sets)), rotation=90, parse_math=False)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return figure


def _texts(names: list[object]) -> list[str]:
    return [
        printable(f"{name:.6g}" if isinstance(name, float) else str(name))[:40] for name in names
    ]
