"""Random streams named by what they are for, so that no draw depends on the order of work."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from dasksub.arrays import IntArray


def _entropy(names: tuple[object, ...]) -> int:
    return int.from_bytes(hashlib.sha256("\0".join(map(str, names)).encode()).digest()[:16])


def stream(*names: object) -> np.random.Generator:
    """The generator that belongs to ``names``, such as (seed, stage, repeat)."""
    return np.random.default_rng(_entropy(names))


def random_keys(count: int, *names: object) -> IntArray:
    """A random number for each of ``count`` rows: raw bits, the same in every numpy version."""
    return np.random.PCG64(_entropy(names)).random_raw(count)


def shuffled(count: int, *names: object) -> IntArray:
    return np.argsort(random_keys(count, *names)).astype(np.int32 if count < 2**31 else np.int64)


def row_streams(rows: Iterable[int], *names: object) -> Iterator[np.random.Generator]:
    """A generator for each row, whichever block it is in. Each is valid until the next."""
    bits = np.random.PCG64DXSM(_entropy(names))
    start, generator = bits.state, np.random.Generator(bits)
    for row in rows:
        # Jumping along one stream is several times cheaper than seeding a new one.
        bits.state = start
        bits.advance((int(row) + 1) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128)
        yield generator
