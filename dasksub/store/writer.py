"""Writing to a results folder, which one process does at a time."""

import json
import os
import socket
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from filelock import Timeout

from dasksub.data.dataset import Dataset
from dasksub.errors import InputError
from dasksub.locks import file_lock
from dasksub.store import layout
from dasksub.store.blocks import Record, ResultBlock
from dasksub.store.manifest import DatasetInfo, Manifest
from dasksub.store.reader import Failure, StoreReader

_SEGMENT_BYTES = 256 * 2**20  # the most that one lost file can take with it


class StoreWriter:
    """Appends to files of its own, so that it cannot harm an earlier run's. See `writing`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.store = StoreReader(folder)
        self._format = layout.check_format(folder)
        self._blocks = folder / layout.BLOCKS
        self._segment, self._length, self._latest = "", 0, 0

    def declare(self, manifest: Manifest, datasets: Sequence[Dataset] | None = None) -> None:
        """Make this the latest sweep, and keep the metadata of its ``datasets``."""
        if datasets is not None:
            described = map(self._with_metadata, manifest.datasets, datasets)
            manifest = replace(manifest, datasets=list(described))
        self._declare(manifest.to_json())

    def declare_merge(self, latest: Sequence[Manifest], earlier: Sequence[Manifest]) -> None:
        """Make these the latest sweeps, all at once, and add the ones that came before them."""
        groups = {"latest": latest, "earlier": earlier}
        self._declare({name: [one.to_json() for one in group] for name, group in groups.items()})

    def _with_metadata(self, info: DatasetInfo, dataset: Dataset) -> DatasetInfo:
        if not dataset.metadata_columns:
            return info
        name = dataset.metadata_fingerprint()
        if not layout.metadata_file(self.folder, name).exists():
            if dataset.is_emptied():
                return info
            table = dataset.metadata().to_parquet(index=False, write_page_checksum=True)
            self.keep_metadata(name, table)
        columns, test_sets = dataset.metadata_columns, dataset.test_sets
        return replace(info, metadata=name, metadata_columns=columns, test_sets=test_sets)

    def keep_metadata(self, name: str, parquet: bytes) -> None:
        file = layout.metadata_file(self.folder, name)
        with self._changing():
            file.parent.mkdir(exist_ok=True)
            _replace(file, parquet)

    def _declare(self, stored: dict[str, Any]) -> None:
        text = json.dumps(stored, separators=(",", ":")).encode()
        sweeps = self.folder / layout.SWEEPS
        earlier = layout.numbered(sweeps, ".json")
        same = [f for f in earlier if f.stat().st_size == len(text) and f.read_bytes() == text]
        if same and same[-1] == earlier[-1]:
            return
        with self._changing():
            latest = sweeps / f"{layout.next_stem(sweeps)}.json"
            if same:
                same[-1].rename(latest)
            else:
                _replace(latest, text)

    def begin_run(self, provenance: dict[str, Any]) -> None:
        """Start the files of a run. An empty ``provenance`` stands for one whose line is lost."""
        self._new_segment()
        self._append([], [["run", provenance]])
        self.store.runs.append(provenance)

    def add(self, blocks: Sequence[ResultBlock]) -> None:
        if not blocks:
            return
        if not self._segment or self._length > _SEGMENT_BYTES:
            self._new_segment()
        records, offset = [], self._length
        for block in blocks:
            records.append(block.record._replace(offset=offset, segment=self._segment))
            offset += len(block.data)
        entries = [["block", *record[:-2]] for record in records]  # the log's name is the segment
        self._append([block.data for block in blocks], entries)
        self._length = offset
        for record in records:
            self.store.add(record)

    def fail(self, key: str, failure: Failure) -> None:
        self._append([], [["failure", key, *failure]])
        self.store.failures[key] = failure

    def forget(self, keys: Collection[str]) -> None:
        """Remove the samples and failures of these keys: of all or, after a kill, of none."""
        with self._changing():
            _replace(self.folder / layout.FORGETTING, json.dumps(sorted(keys)).encode())
            _finish_forgetting(self.folder)
        self.store, self._segment = StoreReader(self.folder), ""

    def _new_segment(self) -> None:
        # A run's files stay next to each other in the order, so that its record speaks for all.
        self._latest = self._latest + 1 if self._latest else int(layout.next_stem(self._blocks))
        self._segment, self._length = str(self._latest), 0

    def _append(self, data: list[bytes], entries: list[list[Any]]) -> None:
        if not self._segment:
            self._new_segment()
        # If this is cut short, the files' ends are unknown, and the next write starts new ones.
        segment, self._segment = self._segment, ""
        stem = self._blocks / segment
        with self._changing():
            if data:
                with _synced(stem.with_suffix(".data"), "ab") as stream:
                    stream.writelines(data)
            with stem.with_suffix(".log").open("ab") as log:
                log.write(b"".join(map(layout.log_line, entries)))
        self._segment = segment

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Around every write. An older dasksub must refuse the folder before it can misread it."""
        with _saving(self.folder):
            if self._format < layout.FORMAT:
                _mark(self.folder)
                self._format = layout.FORMAT
            yield


@contextmanager
def writing(folder: Path) -> Iterator[StoreWriter]:
    """Create or open the store, under a lock that the system drops if this process dies."""
    _refuse_foreign(folder)
    with _saving(folder):
        folder.mkdir(parents=True, exist_ok=True)
        lock = file_lock(folder / layout.LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another run is writing to {folder}. Wait for it to end, or give this sweep "
                "another `results` folder. `dasksub show` works meanwhile."
            ) from None
    try:
        with _saving(folder):
            if not (folder / layout.MARKER).exists():
                _mark(folder)
        writer = StoreWriter(folder)
        with _saving(folder):
            for name in (layout.SWEEPS, layout.BLOCKS):
                (folder / name).mkdir(exist_ok=True)
            _finish_forgetting(folder)
        yield writer
    finally:
        lock.release()


def _finish_forgetting(folder: Path) -> None:
    """Take the keys that readers already ignore out of the files. It is safe to repeat."""
    keys = layout.being_forgotten(folder)
    for log in layout.numbered(folder / layout.BLOCKS, ".log") if keys else []:
        entries = layout.read_log(log)
        if len(kept := layout.without_keys(entries, keys)) < len(entries):
            blocks = [Record(*fields) for kind, *fields in kept if kind == "block"]
            _keep_only(log.with_suffix(".data"), blocks)
            _replace(log, b"".join(map(layout.log_line, kept)))
    (folder / layout.FORGETTING).unlink(missing_ok=True)


def _keep_only(data: Path, records: list[Record]) -> None:
    """Leave holes where other blocks were. These keep their offsets, so open readers go on."""
    if not (records and data.exists()):
        data.unlink(missing_ok=True)
        return
    with _replacing(data) as new, data.open("rb") as old:
        for record in records:
            old.seek(record.offset)
            new.seek(record.offset)
            new.write(old.read(record.size))


def _refuse_foreign(folder: Path) -> None:
    if folder.is_file() or (folder / "zarr.json").exists():
        raise InputError(f"{folder} is a file or a dataset. Set `results` to a folder of its own.")


def _mark(folder: Path) -> None:
    _replace(folder / layout.MARKER, json.dumps({layout.FORMAT_KEY: layout.FORMAT}).encode())


@contextmanager
def _synced(file: Path, mode: str) -> Iterator[IO[bytes]]:
    with file.open(mode) as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


@contextmanager
def _replacing(file: Path) -> Iterator[IO[bytes]]:
    # Named by host, as the lock holds only within one on some file systems.
    partial = file.with_name(f".partial-{zlib.crc32(socket.gethostname().encode()):08x}")
    with _synced(partial, "wb") as stream:
        yield stream
    partial.replace(file)


def _replace(file: Path, data: bytes) -> None:
    with _replacing(file) as stream:
        stream.write(data)


@contextmanager
def _saving(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. What was stored before is safe. "
            "Free some space or mend the permissions, and run again."
        ) from None
