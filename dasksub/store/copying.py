"""Copying into a store the samples that another one has and it lacks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from dasksub.arrays import Array, BoolArray
from dasksub.phrases import listed
from dasksub.store.blocks import Record, ResultBlock, decode
from dasksub.store.reader import StoreReader, read_block
from dasksub.store.writer import StoreWriter

_BATCH_BYTES = 2**24  # written and synced at a time

_Lacking = tuple[Record, BoolArray | None]  # a block, and which of its samples; None for all


@dataclass
class Copied:
    """Samples are those of every part, summed over evaluations."""

    new: int = 0
    overlap: int = 0
    conflicts: dict[str, str] = field(default_factory=dict)  # by key, how the two differ


class _Conflict(Exception):
    """The two stores' samples of one key must not be mixed."""


def copy_samples(source: StoreReader, writer: StoreWriter) -> Copied:
    """Copy what the writer's store lacks. Of a key on which the two differ, nothing is copied."""
    copied, lacking = Copied(), []
    for key in source.keys():  # noqa: SIM118
        try:
            own = _lacking(key, source, writer.store)
        except _Conflict as conflict:
            copied.conflicts[key] = str(conflict)
            continue
        lacking += own
        new = sum(record.counts.done if some is None else int(some.sum()) for record, some in own)
        held = sum(record.counts.done for part in source.parts(key).values() for record in part)
        copied.new, copied.overlap = copied.new + new, copied.overlap + held - new

    # Each block stays with the line of its run, which tells the versions that computed it.
    lacking.sort(key=lambda one: (int(one[0].segment), one[0].offset))
    for _, group in groupby(lacking, lambda one: id(source.run_of(one[0]))):
        blocks = list(group)
        writer.begin_run(source.run_of(blocks[0][0]))
        for batch in _batches(_block(source, *one) for one in blocks):
            writer.add(batch)
    return copied


def _lacking(key: str, source: StoreReader, target: StoreReader) -> list[_Lacking]:
    lacking: list[_Lacking] = []
    shared = differing = 0
    for part, records in source.parts(key).items():
        if part not in target.parts(key):
            lacking += [(record, None) for record in records]
            continue
        held = _by_position(target, key, part)
        for record in records:
            samples = decode(read_block(source.folder, record))
            places = np.searchsorted(held["position"], samples["position"]).clip(max=len(held) - 1)
            is_new = held["position"][places] != samples["position"]
            differs = held["prediction"][places] != samples["prediction"]
            shared += int(np.count_nonzero(~is_new))
            differing += int(np.count_nonzero(~is_new & differs))
            if is_new.any():
                lacking.append((record, None if is_new.all() else is_new))
    if differing:
        raise _Conflict(f"{differing:,} of {shared:,} shared predictions differ")
    versions = source.sklearn_versions(key) | target.sklearn_versions(key)
    if lacking and len(versions) > 1 and "sklearn_version" in target.columns(key):
        raise _Conflict(f"its samples would mix scikit-learn {listed(sorted(versions))}")
    return lacking


def _by_position(store: StoreReader, key: str, part: str) -> Array:
    held = store.samples(key, part, np.iinfo(np.int64).max, ["prediction"])
    return held[np.argsort(held["position"])]


def _block(source: StoreReader, record: Record, some: BoolArray | None) -> ResultBlock:
    data = read_block(source.folder, record)
    if some is None:
        return ResultBlock(record, data)
    seconds = record.counts.seconds * float(some.mean())
    return ResultBlock.of(record.key, record.part, decode(data)[some], record.columns, seconds)


def _batches(blocks: Iterator[ResultBlock]) -> Iterator[list[ResultBlock]]:
    batch, size = [], 0
    for block in blocks:
        batch.append(block)
        if (size := size + len(block.data)) > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch
