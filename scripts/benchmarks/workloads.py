"""Benchmark data, from the folder that DASKSUB_TEST_DATA names (mnist/, orl/, yaleb/, uci/)."""

import gzip
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from scipy.ndimage import gaussian_filter

from dasksub.arrays import Array, FloatArray
from dasksub.data.imaging import photo_patch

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
_MORE_TABLES = {  # for the defaults alone
    "ecoli": (["ecoli/ecoli.data"], -1),
    "glass": (["glass/glass.data"], -1),
    "yeast": (["yeast/yeast.data"], -1),
    "australian": (["australian/australian.dat"], -1),
    "german": (["german/german.data"], -1),
}
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
_YALE = "yaleb/CroppedYale/*/*_P00A*.pgm"
_WITH_ID = {"ecoli", "glass", "yeast"}  # in the first column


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
def _idx(name: str, header: int, source: Path | None = None) -> Array:
    content = gzip.decompress(((source or folder() / "mnist") / name).read_bytes())
    return np.frombuffer(content, np.uint8, offset=header)


def mnist(
    n_train: int = 10_000,
    n_test: int = 10_000,
    dtype: type = np.float64,
    source: Path | None = None,
) -> Split:
    """The first training and test images, from 0 to 1. ``source`` is a folder of look-alikes."""
    parts = []
    for part, count in ("train", n_train), ("t10k", n_test):
        images = _idx(f"{part}-images-idx3-ubyte.gz", 16, source).reshape(-1, 784)
        labels = _idx(f"{part}-labels-idx1-ubyte.gz", 8, source)
        parts += [images[:count] / dtype(255), labels[:count]]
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


def occluded(split: Split, shape: tuple[int, int], fraction: float) -> Split:
    """A share of each test image covered by a piece of a photograph, at a random place."""
    random, images = np.random.default_rng(0), split.test.reshape(-1, *shape).copy()
    tall, wide = (round(side * fraction**0.5) for side in shape)
    for image in images:
        top, left = random.integers([shape[0] - tall + 1, shape[1] - wide + 1])
        patch = photo_patch(random, shape)[:tall, :wide]
        image[top : top + tall, left : left + wide] = patch * split.train.max()
    return split._replace(test=images.reshape(split.test.shape))


def with_scarves(split: Split, shape: tuple[int, int]) -> Split:
    """The lowest 40% of each test face behind dark cloth with soft folds: a made-up scarf."""
    random, images = np.random.default_rng(0), split.test.reshape(-1, *shape).copy()
    top = round(0.6 * shape[0])
    for image in images:
        folds = gaussian_filter(random.normal(size=image[top:].shape), np.divide(shape, (40, 10)))
        shade = random.uniform(0.1, 0.5) * image.mean()
        image[top:] = shade * np.exp(0.4 * folds / folds.std())
    return split._replace(test=images.reshape(split.test.shape))


def places(labels: Array) -> Array:
    """How many rows of its class come before each row."""
    return pd.Series(labels).groupby(labels).cumcount().to_numpy()


def halves(rows: FloatArray, labels: Array, seed: int = 0) -> Split:
    """A random half of each class to train on, and the rest in random order."""
    order = np.random.default_rng(seed).permutation(len(rows))
    place = places(labels[order])
    train, test = order[place % 2 == 0], order[place % 2 == 1]
    return Split(rows[train], labels[train], rows[test], labels[test])


def _faces(pattern: str, shrink: int) -> tuple[FloatArray, Array]:
    paths = sorted(folder().glob(pattern))
    rows = np.array([np.ravel(Image.open(path).reduce(shrink)) for path in paths]) / 255
    return rows, np.array([path.parent.name for path in paths])


def orl(shrink: int = 1) -> Split:
    """200 faces to train on and 200 to test, of 112 x 92 pixels over ``shrink``."""
    return halves(*_faces("orl/s*/*.pgm", shrink))


@cache
def yale(shrink: int = 1) -> Split:
    """Half of Extended Yale B to train on, of 192 x 168 pixels over ``shrink``."""
    return halves(*_faces(_YALE, shrink))


def yale_by_light(shrink: int = 1) -> Split:
    """Subsets 1 and 2 of Extended Yale B (719 faces) to train on, and subset 3 (455) to test."""
    rows, labels = _faces(_YALE, shrink)
    names = [path.stem for path in sorted(folder().glob(_YALE))]
    azimuth, elevation = np.radians([(int(name[-8:-4]), int(name[-3:])) for name in names]).T
    angle = np.degrees(np.arccos(np.cos(azimuth) * np.cos(elevation))).round()
    train = angle <= 25
    test = np.random.default_rng(0).permutation(np.flatnonzero(~train & (angle <= 52)))
    return Split(rows[train], labels[train], rows[test], labels[test])


def eigenfaces(split: Split, rank: int) -> Split:
    """Project on the leading directions of the centred training images, keeping the mean."""
    centred = split.train - split.train.mean(axis=0)
    leading = np.linalg.eigh(centred @ centred.T)[1][:, : -rank - 1 : -1]
    basis = unit(leading.T @ centred)
    return split._replace(train=split.train @ basis.T, test=split.test @ basis.T)


def table(name: str) -> tuple[FloatArray, Array]:
    """The rows and labels of a UCI table, with categories one-hot."""
    files, label = (TABLES | _MORE_TABLES)[name]
    separator = "," if "," in (folder() / "uci" / files[0]).read_text() else r"\s+"
    frame = pd.concat(pd.read_csv(folder() / "uci" / f, sep=separator, header=None) for f in files)
    labels = frame.pop(frame.columns[label])
    frame = frame.iloc[:, int(name in _WITH_ID) :]
    return np.ascontiguousarray(pd.get_dummies(frame), float), np.array(labels.tolist())
