"""A block of per-sample results, as bytes and as the record that vouches for them."""

import io
import math
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dasksub.arrays import Array, FloatArray
from dasksub.folds import Sizes


class Counts(NamedTuple):
    """What a summary needs, so that it reads no samples.

    ``done`` and ``seconds`` measure work, and so cover impostors. The others leave them out.
    """

    done: int = 0
    correct: int = 0
    undecided: int = 0
    unconverged: int = 0
    seconds: float = 0.0
    reconstruction_error: float = 0.0  # summed over the samples that were reconstructed
    reconstructed: int = 0
    impostors: int = 0

    @classmethod
    def of(cls, samples: Array, seconds: float) -> "Counts":
        enrolled = without_impostors(samples)
        has_error = "reconstruction_error" in _fields(samples)
        return cls(
            len(samples),
            int(np.count_nonzero(enrolled["prediction"] == enrolled["label"])),
            int(np.count_nonzero(enrolled["prediction"] < 0)),
            int(np.count_nonzero(~enrolled["converged"])),
            seconds,
            float(enrolled["reconstruction_error"].sum()) if has_error else 0.0,
            len(enrolled) if has_error else 0,
            len(samples) - len(enrolled),
        )

    @property
    def enrolled(self) -> int:
        """The samples that are no impostors."""
        return self.done - self.impostors

    @property
    def accuracy(self) -> float:
        return self.correct / self.enrolled if self.enrolled else math.nan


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
    # Never stored: the folds' sizes and a choice fold, if it stands for that fold's samples alone.
    only: tuple[Sizes, int] | None = None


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


def concatenate(blocks: Sequence[Array], *, partial: bool = False) -> Array:
    """Blocks end to end, with the fields that all of them have.

    Those of an evaluation that format 1 began may differ. With ``partial``, a field of floats
    stays if any block has it, and is NaN in the others.
    """
    kinds = dict.fromkeys(block.dtype for block in blocks)
    if len(kinds) == 1:
        return np.concatenate(blocks)
    fields = {
        name: kind[name]
        for kind in kinds
        for name in kind.names or ()
        if all(name in (other.names or ()) for other in kinds)
        or (partial and kind[name].base.kind == "f")
    }
    samples, start = np.empty(sum(map(len, blocks)), list(fields.items())), 0
    for block in blocks:
        own = samples[start : (start := start + len(block))]
        for name in fields:
            own[name] = block[name] if name in _fields(block) else np.nan
    return samples


def only_fields(samples: Array, wanted: Collection[str]) -> Array:
    """A copy with those of the fields that exist."""
    kept = [name for name in _fields(samples) if name in wanted]
    return samples[kept].astype([(name, samples.dtype[name]) for name in kept])


def scores(samples: Array) -> FloatArray | None:
    """(samples, the dataset's classes), higher is likelier; None if the method has none."""
    if "score" in _fields(samples):
        return samples["score"]
    return -samples["residuals"] if "residuals" in _fields(samples) else None


def without_impostors(samples: Array) -> Array:
    """The samples that every metric but the rejection of impostors is taken over."""
    return samples[~samples["impostor"]] if "impostor" in _fields(samples) else samples


def _fields(samples: Array) -> tuple[str, ...]:
    return samples.dtype.names or ()


def merge_columns(folds: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The first fold's values; but a flag, such as convergence, holds only if it does in all."""
    return {
        name: all(fold[name] for fold in folds) if isinstance(value, bool) else value
        for name, value in (folds[0] if folds else {}).items()
    }
