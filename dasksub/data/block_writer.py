"""Writing a dataset from a stream of blocks: in bounded memory, and whole or not at all."""

import json
import shutil
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dasksub.arrays import Array, IntArray
from dasksub.data import layout
from dasksub.data.array_writer import ArrayWriter, close_group
from dasksub.data.block import MIXED_PARTS, SampleBlock
from dasksub.data.dataset import Dataset, open_dataset, redact_url
from dasksub.data.fingerprint import Fingerprint
from dasksub.data.labels import LabelCoder, check_spellings
from dasksub.data.layout import FORMAT_KEY, PARTS
from dasksub.data.limits import check_size
from dasksub.data.metadata import MetadataCollector, column_hash, name_test_sets, stored_form
from dasksub.data.threads import N_THREADS
from dasksub.errors import InputError
from dasksub.paths import is_zarr_with, user_path
from dasksub.phrases import shape_text

CHUNK_BYTES = 2**20
_LABEL_ROWS = 2**17
_OURS = {"zarr.json", "x", "y", "part", ".DS_Store"}


@dataclass
class Description:
    """What is stored about the data. Readers may add to it until their last block is written."""

    credit: str = ""
    recreation: bool = False
    notes: list[str] = field(default_factory=list)
    feature_names: list[str] = field(default_factory=list)

    def inherit(self, credit: str, recreation: bool) -> None:
        """Let a copy of a dataset keep its credit, and a re-creation stay one."""
        if credit not in self.credit:
            self.credit = f"{self.credit} {credit}".strip()
        self.recreation |= recreation


def write_dataset(
    path: str | Path,
    blocks: Iterable[SampleBlock],
    description: Description,
    *,
    overwrite: bool = False,
) -> Dataset:
    """Write ``blocks`` as a dataset, which appears at ``path`` whole or not at all."""
    # Once it has freed a large block, glibc reuses smaller ones instead of mapping fresh pages.
    np.empty(2**24, np.uint8)
    with _staged(path, overwrite) as folder, ThreadPoolExecutor(N_THREADS) as pool:
        draft = _DatasetWriter(folder, pool)
        for block in blocks:
            draft.add(block)
        draft.finish(description)
    return open_dataset(path)


class _DatasetWriter:
    """A dataset under way. Its description comes last, so until then it cannot be opened."""

    def __init__(self, folder: Path, pool: Executor) -> None:
        self._folder, self._pool = folder, pool
        self._x: ArrayWriter | None = None
        self._first_source = ""
        self._labels = LabelCoder()
        self._metadata = MetadataCollector()
        self._parts: list[IntArray] = []
        self._rows_from: dict[str, int] = {}
        self._n_missing = 0
        self._fingerprint = Fingerprint()

    def add(self, block: SampleBlock) -> None:
        x, source = np.ascontiguousarray(block.x), block.source
        if self._x is None:
            chunk_rows = max(1, CHUNK_BYTES // x[0].nbytes)
            self._x = ArrayWriter(self._folder, "x", x, chunk_rows, self._pool)
            self._first_source = source
        if x.shape[1:] != self._x.sample_shape:
            raise InputError(
                f"{source} has samples of size {shape_text(x.shape[1:])}, against "
                f"{shape_text(self._x.sample_shape)} in {self._first_source}. "
                "All parts need the same features."
            )
        check_size(source, self._x.n_rows + len(x), x.shape[1:])
        first_row = self._rows_from.get(source, 0)
        if x.dtype.kind == "f" and not np.isfinite(x).all():
            self._n_missing += _count_missing(x, source, first_row)
        if block.y is not None:
            self._labels.add(block.y, source, first_row)
        self._metadata.add(block.metadata, self._x.n_rows)
        if block.part is not None:
            self._parts.append(np.full(len(x), block.part, np.int8))
        self._rows_from[source] = first_row + len(x)
        self._fingerprint.add(x)
        self._x.append(x)

    def finish(self, description: Description) -> None:
        if self._x is None:
            raise InputError("There are no samples to store.")
        n_rows = self._x.n_rows
        classes, labels = self._labels.finish()
        columns = self._metadata.finish(n_rows)
        arrays, parts, test_sets = [self._x], None, dict[str, int]()
        if len(classes):
            parts, test_sets = name_test_sets(columns, self._given_parts(n_rows))
            arrays.append(self._write_coded("y", classes, labels))
        fingerprint = self._fingerprint.finish(classes, labels, parts)
        if parts is not None:
            arrays.append(self._write_coded("part", layout.label_array(list(PARTS)), parts))
        else:
            parts = np.zeros(len(labels), np.int8)
        if description.feature_names:
            self._x.attributes["feature_names"] = description.feature_names
        counts = [
            np.bincount(labels[parts == i], minlength=len(classes)) for i in range(len(PARTS))
        ]
        check_spellings(classes, trains=counts[0] > 0, scored=counts[1] + counts[2] > 0)
        metadata = [self._write_column(i, *column) for i, column in enumerate(columns.items())]
        facts = {
            FORMAT_KEY: layout.FORMAT,
            "fingerprint": fingerprint,
            "classes": classes.tolist(),
            "counts": np.ravel(counts).tolist(),
            "n_missing": self._n_missing,
            "recreation": int(description.recreation),
            "credit": description.credit,
            "notes": "\n".join(description.notes),
        }
        if metadata:
            facts["metadata"] = [array.name for array in metadata]
        if test_sets:
            facts |= {"test_sets": list(test_sets), "test_set_sizes": list(test_sets.values())}
        close_group(self._folder, arrays + metadata, facts)

    def _given_parts(self, n_rows: int) -> IntArray | None:
        if self._parts and sum(map(len, self._parts)) != n_rows:
            raise InputError(MIXED_PARTS)
        return np.concatenate(self._parts) if self._parts else None

    def _write_column(self, position: int, name: str, column: Array) -> ArrayWriter:
        stored_as = layout.metadata_array(name, position)
        array = ArrayWriter(self._folder, stored_as, column, _LABEL_ROWS, self._pool)
        array.attributes = {"column": name, "fingerprint": column_hash(column)}
        array.append(stored_form(column))
        return array

    def _write_coded(self, name: str, values: Array, codes: IntArray) -> ArrayWriter:
        array = ArrayWriter(self._folder, name, values, _LABEL_ROWS, self._pool)
        for start in range(0, len(codes), _LABEL_ROWS):
            array.append(values[codes[start : start + _LABEL_ROWS]])
        return array


def _count_missing(x: Array, source: str, first_row: int) -> int:
    """The number of NaNs. An infinite value is refused."""
    if len(infinite := np.argwhere(np.isinf(x.reshape(len(x), -1)))):
        row, feature = infinite[0]
        raise InputError(
            f"{source}, sample {first_row + row + 1}: feature {feature + 1} is infinite. "
            "Replace it with a number, or with NaN if it is unknown."
        )
    return int(np.isnan(x).sum())


@contextmanager
def _staged(path: str | Path, overwrite: bool) -> Iterator[Path]:
    """A hidden folder beside ``path`` that becomes ``path`` if the block ends well."""
    if "://" in str(path):
        raise InputError(
            f"Cannot write to {redact_url(str(path))}: give a local folder, then copy it there."
        )
    target = user_path(path).resolve()
    _check_free(target, overwrite)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    former = draft.with_suffix(".replaced")
    try:
        draft.mkdir(parents=True)
        yield draft
        _check_free(target, overwrite)
        if target.exists():
            target.rename(former)
        draft.rename(target)
    finally:
        if former.exists() and not target.exists():
            former.rename(target)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(former, ignore_errors=True)


def _check_free(target: Path, overwrite: bool) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    if not is_zarr_with(target, FORMAT_KEY):
        raise InputError(
            f"{target} exists and is not a dasksub dataset, so it is never replaced. "
            "Choose another name."
        )
    if not overwrite:
        raise InputError(
            f"{target} already exists. Choose another name, or replace it with --overwrite "
            "(overwrite=True in Python)."
        )
    metadata = json.loads((target / "zarr.json").read_bytes())["attributes"].get("metadata", [])
    if others := sorted({entry.name for entry in target.iterdir()} - {*_OURS, *metadata}):
        raise InputError(
            f'{target} also holds "{others[0]}", which replacing it would delete. '
            "Move that out, or choose another name."
        )
