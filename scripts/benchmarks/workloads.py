"""Benchmark data, from the folder that DASKSUB_TEST_DATA names (mnist/, orl/, yaleb/, uci/)."""

import gzip
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from dasksub.arrays import Array, FloatArray

# The files of each table, and the place of its label.
TABLES = {
    "iris": (["iris/iris.data"], -1),
    "wine": (["wine/wine.data"], 0),
    "ionosphere": (["ionosphere/ionosphere.data"], -1),
    "vehicle": ([f"vehicle/xa{letter}.dat" for letter in "abcdefghi"], -1),
    "abalone": (["abalone/abalone.data"], -1),
    "page-blocks": (["page-blocks/page-blocks.data"], -1),
    "satellite": (["satellite/sat.trn", "satellite/sat.tst"], -1),
}


class Split(NamedTuple):
    """Flat rows and their labels."""

    train: FloatArray
    train_labels: Array
    test: FloatArray
    test_labels: Array


def folder() -> Path:
    if "DASKSUB_TEST_DATA" not in os.environ:
        raise SystemExit("Set DASKSUB_TEST_DATA to the folder with mnist/, orl/, yaleb/ and uci/.")
    return Path(os.environ["DASKSUB_TEST_DATA"])


def unit(rows: FloatArray) -> FloatArray:
    """Rows of length one, as the estimators make them."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


@cache
def _idx(name: str, header: int) -> Array:
    content = gzip.decompress((folder() / "mnist" / name).read_bytes())
    return np.frombuffer(content, np.uint8, offset=header)


def mnist(n_train: int = 10_000, n_test: int = 10_000, dtype: type = np.float64) -> Split:
    """The first training and test images, from 0 to 1."""
    parts = []
    for part, count in ("train", n_train), ("t10k", n_test):
        parts.append(_idx(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784)[:count] / dtype(255))
        parts.append(_idx(f"{part}-labels-idx1-ubyte.gz", 8)[:count])
    return Split(*parts)


def with_background(split: Split) -> Split:
    """Uniform noise behind every image, which leaves no zero pixel."""
    random = np.random.default_rng(0)
    train, test = (np.maximum(x, random.random(x.shape)) for x in (split.train, split.test))
    return split._replace(train=train, test=test)


def corrupted(split: Split, fraction: float) -> Split:
    """A share of each test image's pixels replaced by uniform noise."""
    random = np.random.default_rng(0)
    hit = random.random(split.test.shape) < fraction
    noise = random.uniform(split.train.min(), split.train.max(), split.test.shape)
    return split._replace(test=np.where(hit, noise, split.test))


def halves(rows: FloatArray, labels: Array, seed: int = 0) -> Split:
    """A random half of each class to train on, and the rest in random order."""
    order = np.random.default_rng(seed).permutation(len(rows))
    place = pd.Series(order).groupby(labels[order]).cumcount().to_numpy()
    train, test = order[place % 2 == 0], order[place % 2 == 1]
    return Split(rows[train], labels[train], rows[test], labels[test])


def _faces(pattern: str, shrink: int) -> Split:
    paths = sorted(folder().glob(pattern))
    rows = np.array([np.ravel(Image.open(path).reduce(shrink)) for path in paths]) / 255
    return halves(rows, np.array([path.parent.name for path in paths]))


def orl(shrink: int = 1) -> Split:
    """200 faces to train on and 200 to test, of 112 x 92 pixels over ``shrink``."""
    return _faces("orl/s*/*.pgm", shrink)


@cache
def yale(shrink: int = 1) -> Split:
    """Half of Extended Yale B to train on, of 192 x 168 pixels over ``shrink``."""
    return _faces("yaleb/CroppedYale/*/*_P00A*.pgm", shrink)


def eigenfaces(split: Split, rank: int) -> Split:
    """Project on the leading directions of the centred training images, keeping the mean."""
    centred = split.train - split.train.mean(axis=0)
    leading = np.linalg.eigh(centred @ centred.T)[1][:, : -rank - 1 : -1]
    basis = unit(leading.T @ centred)
    return split._replace(train=split.train @ basis.T, test=split.test @ basis.T)


def table(name: str) -> tuple[FloatArray, Array]:
    """The rows and labels of a UCI table, with categories one-hot."""
    files, label = TABLES[name]
    separator = "," if "," in (folder() / "uci" / files[0]).read_text() else r"\s+"
    frame = pd.concat(pd.read_csv(folder() / "uci" / f, sep=separator, header=None) for f in files)
    labels = frame.pop(frame.columns[label])
    return np.ascontiguousarray(pd.get_dummies(frame), float), np.array(labels.tolist())
