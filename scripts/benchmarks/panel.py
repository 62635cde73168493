"""The cells on which defaults are judged: a source, a balance of classes and a corruption."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import workloads as data
from sklearn.datasets import load_breast_cancer, load_digits
from workloads import Split

from dasksub.arrays import FloatArray


class Source(NamedTuple):
    """Rows, and the features that are made of them once they are thinned and corrupted."""

    load: Callable[[], Split]
    shape: tuple[int, int] | None = None  # of an image
    features: Callable[[Split], Split] = lambda split: split
    ratios: tuple[int, ...] = (1, 3, 30)
    states: tuple[str, ...] = ("clean", "noisy", "occluded")
    count: int = 300  # test rows


class Cell(NamedTuple):
    source: str
    ratio: int
    state: str
    split: Split


def _mapped(change: Callable[[FloatArray], FloatArray], split: Split) -> Split:
    return split._replace(train=change(split.train), test=change(split.test))


def _standardised(split: Split) -> Split:
    """With the constant feature that the docs advise."""
    mean, spread, constant = split.train.mean(0), split.train.std(0), split.train.shape[1] ** 0.5
    spread[spread == 0] = 1
    return _mapped(lambda x: np.c_[(x - mean) / spread, np.full(len(x), constant)], split)


def _principal(split: Split) -> Split:
    mean = split.train.mean(axis=0)
    centred = split.train - mean
    basis = np.linalg.eigh(centred.T @ centred)[1][:, -50:]
    return _mapped(lambda x: (x - mean) @ basis, split)


def _random_layer(split: Split) -> Split:
    weights = np.random.default_rng(0).normal(size=(split.train.shape[1], 256))
    return _mapped(lambda x: np.maximum(x @ weights, 0), split)


def _table(name: str) -> Split:
    return data.halves(*data.table(name))


def _digits() -> Split:
    return data.halves(*load_digits(return_X_y=True))


def _cancer() -> Split:
    return data.halves(*load_breast_cancer(return_X_y=True))


def _clusters() -> Split:
    """Made-up embeddings: 40 classes, each a cloud about its own direction in 128 features."""
    random, labels = np.random.default_rng(0), np.arange(2400) % 40
    turn = np.linalg.qr(random.normal(size=(128, 128)))[0] / np.arange(3, 131)[:, None] ** 0.5
    rows = 0.5 * random.normal(size=(40, 128))[labels] + random.normal(size=(2400, 128))
    return data.halves(rows @ turn, labels)


_FACE = ("clean", "noisy", "occluded", "scarf")
_COVERED = ("half-covered", "scarf")
_mnist = partial(data.mnist, 3000, 2000)
_as_it_is = partial(Source, ratios=(1,), states=("clean", "noisy"))
_TABLES = "iris wine ionosphere vehicle ecoli glass yeast australian german page-blocks"

SOURCES = {
    "mnist": Source(_mnist, (28, 28), count=200),
    "mnist-10000": Source(data.mnist, (28, 28), ratios=(1,), states=_FACE[:2], count=200),
    "mnist-on-noise": Source(_mnist, None, data.with_background, (1,), ("clean",), count=200),
    "digits": Source(_digits, (8, 8)),
    "digits+10000": Source(_digits, (8, 8), partial(_mapped, lambda x: x + 10_000)),
    "digits-unscaled": Source(
        _digits, (8, 8), partial(_mapped, lambda x: x * np.logspace(0, 4, 64)), states=("clean",)
    ),
    "yale-16x14": Source(partial(data.yale, 12), (16, 14), states=_FACE, count=152),
    "yale-32x28": Source(partial(data.yale, 6), (32, 28), ratios=(1, 3), states=_FACE, count=114),
    "yale-lit-48x42": Source(
        partial(data.yale_by_light, 4), (48, 42), ratios=(1,), states=_FACE, count=114
    ),
    "yale-lit-96x84": Source(
        partial(data.yale_by_light, 2), (96, 84), ratios=(1,), states=_COVERED, count=76
    ),
    "orl-28x23": Source(partial(data.orl, 4), (28, 23), ratios=(1, 3), states=_FACE),
    "orl-56x46": Source(partial(data.orl, 2), (56, 46), ratios=(1,), states=_FACE),
    "eigenfaces": Source(
        partial(data.yale, 6),
        (32, 28),
        partial(data.eigenfaces, rank=120),
        states=_FACE[:2],
        count=190,
    ),
    "mnist-pca": Source(_mnist, (28, 28), _principal, states=_FACE[:2]),
    "mnist-relu": Source(_mnist, (28, 28), _random_layer, states=_FACE[:2], count=150),
    "clusters": Source(_clusters, states=_FACE[:2], count=200),
    "satellite": Source(partial(_table, "satellite"), states=_FACE[:2]),
    "cancer": _as_it_is(_cancer),
    **{name: _as_it_is(partial(_table, name)) for name in _TABLES.split()},
    **{
        f"{name}-standardised": _as_it_is(partial(_table, name), features=_standardised)
        for name in ("wine", "vehicle", "ecoli", "australian")
    },
}


def _held_out(split: Split) -> Split:
    """A third of each class's training rows in place of the test rows."""
    out = data.places(split.train_labels) % 3 == 1
    order = np.random.default_rng(0).permutation(np.flatnonzero(out))
    rows, labels = split.train, split.train_labels
    return Split(rows[~out], labels[~out], rows[order], labels[order])


def _thinned(split: Split, ratio: int) -> Split:
    """One class in five stays whole, and the others keep one row in ``ratio``."""
    whole = np.isin(split.train_labels, np.unique(split.train_labels)[3::5])
    kept = whole | (data.places(split.train_labels) % ratio == 0)
    return split._replace(train=split.train[kept], train_labels=split.train_labels[kept])


def _corrupted(split: Split, shape: tuple[int, int] | None, state: str) -> Split:
    if state == "clean":
        return split
    if shape is None:  # a tenth of the values, each drawn from its own column's range
        random = np.random.default_rng(0)
        noise = random.uniform(split.train.min(0), split.train.max(0), split.test.shape)
        return split._replace(test=np.where(random.random(noise.shape) < 0.1, noise, split.test))
    if state == "scarf":
        return data.with_scarves(split, shape)
    if state == "noisy":
        return data.corrupted(split, 0.3)
    return data.occluded(split, shape, 0.5 if state == "half-covered" else 0.3)


def cells(name: str, *, held_out: bool = False) -> Iterator[Cell]:
    """A source's cells, on test rows or on rows ``held_out`` of training."""
    source = SOURCES[name]
    split = _held_out(source.load()) if held_out else source.load()
    _, classes, sizes = np.unique(split.test_labels, return_inverse=True, return_counts=True)
    first = np.argsort(data.places(classes) / sizes[classes], kind="stable")[: source.count]
    split = split._replace(test=split.test[first], test_labels=split.test_labels[first])
    for ratio in source.ratios:
        for state in source.states:
            made = source.features(_corrupted(_thinned(split, ratio), source.shape, state))
            yield Cell(name, ratio, state, made)
