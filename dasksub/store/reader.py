"""Reading a results folder: which samples are done, and what they gave."""

import json
import zlib
from collections import defaultdict
from itertools import groupby, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dasksub.arrays import Array, IntArray
from dasksub.errors import InputError
from dasksub.store import layout
from dasksub.store.blocks import Counts, Record, decode, merge_columns
from dasksub.store.manifest import Manifest


class Failure(NamedTuple):
    summary: str
    traceback: str


class StoreReader:
    """The folder's records at the moment of reading. It takes no lock and writes nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.failures: dict[str, Failure] = {}
        self.runs: list[dict[str, Any]] = []  # versions and hardware, for each run that computed
        self._records: defaultdict[tuple[str, str], list[Record]] = defaultdict(list)
        self._sklearn: defaultdict[str, set[str]] = defaultdict(set)
        if (folder / layout.MARKER).exists():
            layout.check_format(folder)
        for log in layout.numbered(folder / layout.BLOCKS, ".log"):
            self._replay(log)

    def _replay(self, log: Path) -> None:
        entries, data, segment = layout.read_log(log), log.with_suffix(".data"), log.stem
        length = data.stat().st_size if data.exists() else 0  # after the log, as it may be growing
        failed_here = {}
        for kind, *fields in entries:
            if kind == "block":
                key, part, first, last, counts, columns, size, checksum, offset = fields
                if offset + size <= length:
                    whole = (key, part, first, last, Counts(*counts), columns, size, checksum)
                    self.add(Record(*whole, offset, segment))
                    self.failures.pop(key, None)
            elif kind == "failure":
                failed_here[fields[0]] = Failure(*fields[1:])
            else:
                self.runs.append(fields[0])
        self.failures |= failed_here

    def add(self, record: Record) -> None:
        """Note a block, which the last of `runs` computed."""
        self._records[record.key, record.part].append(record)
        versions = self.runs[-1].get("versions", {}) if self.runs else {}
        self._sklearn[record.key].add(versions.get("scikit-learn", "unknown"))

    def holds(self, key: str) -> bool:
        return key in self._sklearn

    def sklearn_versions(self, key: str) -> set[str]:
        """scikit-learn's version in each run that computed some of the key's samples."""
        return self._sklearn.get(key, set())

    def records(self, key: str, part: str, wanted: int) -> list[Record]:
        """The records with a sample among the first ``wanted`` of the part's order."""
        return [record for record in self._records.get((key, part), ()) if record.first < wanted]

    def counts(self, key: str, part: str, wanted: int) -> Counts:
        records = self.records(key, part, wanted)
        if not records:
            return Counts()
        total = Counts(*map(sum, zip(*(record.counts for record in records), strict=True)))
        if _may_overlap(records) or any(record.last >= wanted for record in records):
            samples = self.samples(key, part, wanted)
            return Counts.of(samples, total.seconds * len(samples) / total.done)
        return total

    def columns(self, key: str) -> dict[str, Any]:
        """Fitted values and metrics."""
        records = self._records.get((key, "test")) or self._records.get((key, "validation"))
        in_order = sorted(records or (), key=attrgetter("first"))
        return merge_columns([record.columns for record in in_order])

    def missing(self, key: str, part: str, wanted: int) -> IntArray:
        absent = np.ones(wanted, bool)
        for record in self.records(key, part, wanted):
            positions = _read(self.folder, record)["position"]
            absent[positions[positions < wanted]] = False
        return np.flatnonzero(absent)

    def samples(self, key: str, part: str, wanted: int) -> Array:
        """A structured array of the finished samples, by dataset row; empty if there are none."""
        return read_samples(self.folder, self.records(key, part, wanted), wanted)

    def manifests(self, *, latest_only: bool) -> list[Manifest]:
        """Newest first."""
        layout.check_format(self.folder)
        files = layout.numbered(self.folder / layout.SWEEPS, ".json")[::-1]
        if not files:
            raise InputError(f"{self.folder} lists no sweep. Run the sweep again.")
        return [_read_manifest(file) for file in (files[:1] if latest_only else files)]


def _may_overlap(records: list[Record]) -> bool:
    """Whether samples may stand twice, as when a lost file was recomputed and then restored."""
    spans = []
    for _, group in groupby(records, attrgetter("segment")):
        own = list(group)
        spans.append((min(record.first for record in own), max(record.last for record in own)))
    return any(earlier[1] >= later[0] for earlier, later in pairwise(sorted(spans)))


def read_samples(folder: Path, records: list[Record], wanted: int) -> Array:
    if not records:
        return np.empty(0, [("position", "<i8"), ("row", "<i8")])
    samples = np.concatenate([_read(folder, record) for record in records])
    samples = samples[samples["position"] < wanted]
    return samples[np.unique(samples["row"], return_index=True)[1]]


def _read(folder: Path, record: Record) -> Array:
    file = folder / layout.BLOCKS / f"{record.segment}.data"
    with file.open("rb") as stream:
        stream.seek(record.offset)
        data = stream.read(record.size)
    if zlib.crc32(data) != record.checksum:
        raise InputError(
            f"{file} is damaged near byte {record.offset:,}. Delete that file and run the sweep "
            "again; only the samples in it are computed anew."
        )
    return decode(data)


def _read_manifest(file: Path) -> Manifest:
    try:
        return Manifest.from_json(json.loads(file.read_bytes()))
    except (ValueError, LookupError, TypeError):
        raise layout.damaged(file) from None
