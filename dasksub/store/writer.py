"""Writing to a results folder, which one process does at a time."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dasksub.data.dataset import Dataset
from dasksub.errors import InputError
from dasksub.store import layout
from dasksub.store.blocks import ResultBlock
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
        entries = [["block", *record[:-1]] for record in records]  # the log's name is the segment
        self._append([block.data for block in blocks], entries)
        self._length = offset
        for record in records:
            self.store.add(record)

    def fail(self, key: str, failure: Failure) -> None:
        self._append([], [["failure", key, *failure]])
        self.store.failures[key] = failure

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
                _write(stem.with_suffix(".data"), b"".join(data), "ab")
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
    lock = FileLock(folder / layout.LOCK, blocking=False)
    with _saving(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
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
        yield writer
    finally:
        lock.release()


def _refuse_foreign(folder: Path) -> None:
    if folder.is_file() or (folder / "zarr.json").exists():
        raise InputError(f"{folder} is a file or a dataset. Set `results` to a folder of its own.")


def _mark(folder: Path) -> None:
    _replace(folder / layout.MARKER, json.dumps({layout.FORMAT_KEY: layout.FORMAT}).encode())


def _write(file: Path, data: bytes, mode: str) -> None:
    with file.open(mode) as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())


def _replace(file: Path, data: bytes) -> None:
    partial = file.with_name(".partial")
    _write(partial, data, "wb")
    partial.replace(file)


@contextmanager
def _saving(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. What was stored before is safe. "
            "Free some space or mend the permissions, and run again."
        ) from None
