"""A block of per-sample results, as bytes and as the record that vouches for them."""

import io
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dasksub.arrays import Array


class Counts(NamedTuple):
    """What a summary needs, so that it reads no samples."""

    done: int = 0
    correct: int = 0
    undecided: int = 0
    unconverged: int = 0
    seconds: float = 0.0
    reconstruction_error: float = 0.0  # summed over the samples that were reconstructed
    reconstructed: int = 0

    @classmethod
    def of(cls, samples: Array, seconds: float) -> "Counts":
        has_error = "reconstruction_error" in (samples.dtype.names or ())
        return cls(
            len(samples),
            int(np.count_nonzero(samples["prediction"] == samples["label"])),
            int(np.count_nonzero(samples["prediction"] < 0)),
            int(np.count_nonzero(~samples["converged"])),
            seconds,
            float(samples["reconstruction_error"].sum()) if has_error else 0.0,
            len(samples) if has_error else 0,
        )


class Record(NamedTuple):
    """Written after its block's data. Only this makes a sample count as done."""

    key: str
    part: str
    first: int  # the lowest and highest position in the part's seeded order
    last: int
    counts: Counts
    columns: dict[str, Any]
    size: int
    checksum: int
    offset: int = 0
    segment: str = ""


@dataclass(frozen=True)
class ResultBlock:
    """Ready to append: workers do the encoding, and the client only writes."""

    record: Record
    data: bytes

    @classmethod
    def of(
        cls, key: str, part: str, samples: Array, columns: dict[str, Any], seconds: float
    ) -> "ResultBlock":
        buffer = io.BytesIO()
        np.save(buffer, samples, allow_pickle=False)
        data, positions = buffer.getvalue(), samples["position"]
        span, counts = (int(positions.min()), int(positions.max())), Counts.of(samples, seconds)
        return cls(Record(key, part, *span, counts, columns, len(data), zlib.crc32(data)), data)


def decode(data: bytes) -> Array:
    return np.load(io.BytesIO(data), allow_pickle=False)


def merge_columns(folds: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The first fold's values; but a flag, such as convergence, holds only if it does in all."""
    return {
        name: all(fold[name] for fold in folds) if isinstance(value, bool) else value
        for name, value in (folds[0] if folds else {}).items()
    }
