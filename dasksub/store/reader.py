"""Reading a results folder: which samples are done, and what they gave."""

import json
import zlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dasksub.arrays import Array, IntArray
from dasksub.errors import InputError
from dasksub.folds import Sizes, choice_numbers
from dasksub.store import layout
from dasksub.store.blocks import Counts, Record, concatenate, decode, merge_columns, only_fields
from dasksub.store.manifest import DatasetInfo, Manifest

if TYPE_CHECKING:
    import pandas as pd


class Failure(NamedTuple):
    summary: str
    traceback: str


class StoreReader:
    """The folder's records at the moment of reading. It takes no lock and writes nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.failures: dict[str, Failure] = {}
        self.runs: list[dict[str, Any]] = []  # versions and hardware, for each run that computed
        self._records: dict[str, dict[str, list[Record]]] = {}  # by key and part
        self._aliases: dict[str, dict[str, list[Record]]] = {}
        self._divided: dict[tuple[str, int], dict[int, Record]] = {}  # by segment and offset
        self._sklearn: defaultdict[str, set[str]] = defaultdict(set)
        self._run_of: dict[str, dict[str, Any]] = {}  # by segment
        if (folder / layout.MARKER).exists():
            layout.check_format(folder)
        forgotten = layout.being_forgotten(folder)
        for log in layout.numbered(folder / layout.BLOCKS, ".log"):
            self._replay(log, forgotten)

    def _replay(self, log: Path, forgotten: Collection[str]) -> None:
        entries, data, segment = layout.read_log(log), log.with_suffix(".data"), log.stem
        length = data.stat().st_size if data.exists() else 0  # after the log, as it may be growing
        failed_here = {}
        for kind, *fields in layout.without_keys(entries, forgotten):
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
        self._records.setdefault(record.key, {}).setdefault(record.part, []).append(record)
        run = self._run_of[record.segment] = self.runs[-1] if self.runs else {}
        self._sklearn[record.key].add(run.get("versions", {}).get("scikit-learn", "unknown"))

    def keys(self) -> list[str]:
        """Those with any finished sample."""
        return list(self._records)

    def parts(self, key: str) -> dict[str, list[Record]]:
        """All the key's records, by part."""
        return self._records.get(key) or self._aliases.get(key, {})

    def run_of(self, record: Record) -> dict[str, Any]:
        """The run that computed a block; empty if its line is lost."""
        return self._run_of[record.segment]

    def alias(self, name: str, parts: dict[str, list[Record]]) -> str:
        """Let ``name`` be read as a key that has these records. Nothing is stored."""
        self._aliases[name] = parts
        return name

    def choice_records(self, key: str, wanted: int, folds: Sizes, choice: int) -> list[Record]:
        """The key's test `records`, each narrowed to the samples of one choice fold."""
        narrowed = []
        for record in self.records(key, "test", wanted):
            if (place := (record.segment, record.offset)) not in self._divided:
                self._divided[place] = _by_choice(self.folder, record, folds)
            narrowed += [own] if (own := self._divided[place].get(choice)) else []
        return narrowed

    def holds(self, key: str) -> bool:
        return key in self._sklearn

    def sklearn_versions(self, key: str) -> set[str]:
        """scikit-learn's version in each run that computed some of the key's samples."""
        return self._sklearn.get(key, set())

    def records(self, key: str, part: str, wanted: int) -> list[Record]:
        """The records with a sample among the first ``wanted`` of the part's order."""
        return [one for one in self.parts(key).get(part, ()) if one.first < wanted]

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
        parts = self.parts(key)
        records = parts.get("test") or (parts[min(parts)] if parts else [])
        in_order = sorted(records, key=attrgetter("first"))
        return merge_columns([record.columns for record in in_order])

    def missing(self, key: str, part: str, wanted: int) -> IntArray:
        absent = np.ones(wanted, bool)
        for record in self.records(key, part, wanted):
            positions = _read(self.folder, record)["position"]
            absent[positions[positions < wanted]] = False
        return np.flatnonzero(absent)

    def samples(
        self, key: str, part: str, wanted: int, fields: Collection[str] | None = None
    ) -> Array:
        """A structured array of the finished samples, by dataset row; empty if there are none.

        With ``fields``, it has only those of them that exist, besides ``position`` and ``row``.
        """
        return read_samples(self.folder, self.records(key, part, wanted), wanted, fields)

    def metadata(
        self, dataset: DatasetInfo, columns: Sequence[str] | None = None
    ) -> "pd.DataFrame":
        """The metadata of a dataset that has any, indexed by dataset row."""
        import pyarrow.parquet

        file = layout.metadata_file(self.folder, dataset.metadata or "")
        try:
            with pyarrow.parquet.ParquetFile(file, page_checksum_verification=True) as table:
                return table.read(None if columns is None else list(columns)).to_pandas()
        except FileNotFoundError:
            raise InputError(
                f"{file} is missing. Run the sweep again; finished work is kept."
            ) from None
        except (OSError, ValueError):
            raise layout.damaged(file) from None

    def manifests(self, *, latest_only: bool) -> list[Manifest]:
        """Newest first. After a merge, the latest are those of all the folders that it joined."""
        layout.check_format(self.folder)
        files = layout.numbered(self.folder / layout.SWEEPS, ".json")[::-1]
        if not files:
            raise InputError(f"{self.folder} lists no sweep. Run the sweep again.")
        if latest_only:
            return _read_manifests(files[0], "latest")
        return [one for file in files for one in _read_manifests(file, "latest", "earlier")]


def _may_overlap(records: list[Record]) -> bool:
    """Whether samples may stand twice, as when a lost file was recomputed and then restored."""
    spans = []
    for _, group in groupby(records, attrgetter("segment")):
        own = list(group)
        spans.append((min(record.first for record in own), max(record.last for record in own)))
    return any(earlier[1] >= later[0] for earlier, later in pairwise(sorted(spans)))


def read_samples(
    folder: Path,
    records: list[Record],
    wanted: int,
    fields: Collection[str] | None = None,
    *,
    partial: bool = False,
) -> Array:
    """As `StoreReader.samples`. ``partial`` is for `concatenate`."""
    if not records:
        return np.empty(0, [("position", "<i8"), ("row", "<i8")])
    blocks = (_read(folder, record) for record in records)
    if fields is not None:
        blocks = (only_fields(block, {"position", "row", *fields}) for block in blocks)
    samples = concatenate(list(blocks), partial=partial)
    positions, once = np.unique(samples["position"], return_index=True)
    once = once[positions < wanted]
    return samples[once[np.argsort(samples["row"][once], kind="stable")]]


def _read(folder: Path, record: Record) -> Array:
    samples = decode(read_block(folder, record))
    if record.only is None:
        return samples
    folds, choice = record.only
    return samples[choice_numbers(folds)[samples["position"]] == choice]


def read_block(folder: Path, record: Record) -> bytes:
    """A block's bytes, as they were written."""
    file, data = folder / layout.BLOCKS / f"{record.segment}.data", b""
    with suppress(FileNotFoundError), file.open("rb") as stream:
        stream.seek(record.offset)
        data = stream.read(record.size)
    if zlib.crc32(data) == record.checksum:
        return data
    now = StoreReader(folder).parts(record.key).get(record.part, ())
    if (record.segment, record.offset) not in {(one.segment, one.offset) for one in now}:
        raise InputError(f"Samples were removed from {folder} after it was opened. Open it again.")
    raise InputError(
        f"{file} is damaged near byte {record.offset:,}. Delete that file and run the sweep "
        "again; only the samples in it are computed anew."
    )


def _by_choice(folder: Path, record: Record, folds: Sizes) -> dict[int, Record]:
    samples, narrowed = _read(folder, record), {}
    choices = choice_numbers(folds)[samples["position"]]
    for choice in np.unique(choices).tolist():
        own = samples[choices == choice]
        narrowed[choice] = record._replace(
            first=int(own["position"].min()),
            last=int(own["position"].max()),
            counts=Counts.of(own, record.counts.seconds * len(own) / len(samples)),
            only=(folds, choice),
        )
    return narrowed


def _read_manifests(file: Path, *groups: str) -> list[Manifest]:
    """A run's manifest, or these groups of a merge's."""
    try:
        stored = json.loads(file.read_bytes())
        several = [one for name in groups for one in stored[name]] if "latest" in stored else None
        return list(map(Manifest.from_json, several or [stored]))
    except (ValueError, LookupError, TypeError):
        raise layout.damaged(file) from None
