"""A stored dataset: its description from one small file, its rows through checked reads."""

import hashlib
import json
import math
import re
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import fsspec
import numpy as np
from numpy.typing import ArrayLike

from dasksub.arrays import Array, IntArray
from dasksub.data.fingerprint import Fingerprint
from dasksub.data.layout import FORMAT, FORMAT_KEY, PARTS, chunk_key, decode, label_array
from dasksub.data.metadata import column_hash
from dasksub.errors import InputError, suggest
from dasksub.paths import user_path

if TYPE_CHECKING:
    import pandas as pd

_CHUNKS_AT_ONCE = 8  # fetched side by side from an object store
# fsspec's names, by file system. On a Linux disk "created" is the ctime, which no copy preserves.
_FILE_TIMES = ("mtime", "created", "ETag", "etag", "LastModified", "Last-Modified", "updated")
# An "@" in the path stays, unless a password with a slash may end there. In abfs it is no login.
_LOGIN = re.compile(
    r"(?<!abfs)(?<!abfss)://[^/?]*@|(?<=s3)://[^/?]*:[^?]*@|://[^/?:\[]*:(?!:|\d{1,5}/)[^?]*@"
)
_REPAIR = "Restore the folder from a copy, or import the data again with --overwrite."


class Unreachable(InputError):
    """The dataset is absent or cannot be read from here, which says nothing of its content."""


class ReadFailed(Unreachable):
    """The server or the network failed, and a later read may succeed."""


@dataclass(frozen=True)
class _StoredArray:
    """One array, with the size and checksum that each chunk had when it was written."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunk_rows: int
    sizes: list[int]
    checksums: list[int]
    column: str = ""  # its name, if it holds metadata
    fingerprint: str = ""  # of that metadata

    @classmethod
    def described_by(cls, name: str, metadata: dict[str, Any]) -> "_StoredArray":
        stored = cls(
            name,
            tuple(metadata["shape"]),
            np.dtype(object if metadata["data_type"] == "string" else metadata["data_type"]),
            metadata["chunk_grid"]["configuration"]["chunk_shape"][0],
            metadata["attributes"]["chunk_bytes"],
            metadata["attributes"]["chunk_crc32"],
            metadata["attributes"].get("column", ""),
            metadata["attributes"].get("fingerprint", ""),
        )
        n_chunks = math.ceil(stored.shape[0] / stored.chunk_rows)
        if not len(stored.sizes) == len(stored.checksums) == n_chunks:
            raise ValueError(f"{name} has been resized or rechunked")
        return stored

    def key(self, index: int) -> str:
        return chunk_key(self.name, index, len(self.shape))


class Dataset:
    """Samples in zarr, with their labels and metadata. See `open_dataset` and `save_dataset`.

    Every read checks the chunks that it touches, and raises `InputError` if one is damaged.

    Attributes
    ----------
    location : str
        The absolute path or the URL.
    n_samples : int
    sample_shape : tuple of int
    dtype : numpy.dtype
    classes : ndarray of shape (n_classes,)
        The labels, integers or text, in natural order. Empty if there are none.
    counts : ndarray of shape (3, n_classes)
        The size of each class in the train, validation and test parts.
    has_parts : bool
        Whether rows were given parts. If not, all count as training rows.
    is_labelled : bool
        Whether the samples have labels, which a sweep needs.
    metadata_columns : list of str
    test_sets : list of str
        The names of the test sets. Empty unless they were given names.
    test_set_sizes : dict of str to int
    feature_names : sequence of str
        A table's columns, as ``name=category`` where one-hot encoded. Empty if unknown.
    n_missing : int
        The number of NaNs among the samples.
    stored_bytes : int
        The size of the compressed chunks.
    fingerprint : str
        A SHA-256 of the samples, labels and parts. Metadata does not enter it.
    recreation : bool
        Whether it re-creates a published dataset from its recipe.
    credit : str
        Whom to cite.
    notes : list of str
        What the import understood.

    Examples
    --------
    >>> import dasksub
    >>> dataset = dasksub.save_dataset("d.zarr", [[1, 2], [3, 4], [5, 6]], ["b", "a", "b"])
    >>> dataset.n_samples, dataset.sample_shape
    (3, (2,))
    >>> dataset.counts[0].tolist()
    [1, 2]
    """

    test_set_sizes: Mapping[str, int] = MappingProxyType({})
    feature_names: Sequence[str] = ()

    def __init__(self, location: str, group: dict[str, Any]) -> None:
        facts, arrays = group["attributes"], group["consolidated_metadata"]["metadata"]
        self.location = location
        self.has_parts = "part" in arrays
        names = ["x", *["y"] * bool(facts["classes"]), *["part"] * self.has_parts]
        names += facts.get("metadata", [])
        self._arrays = {name: _StoredArray.described_by(name, arrays[name]) for name in names}
        self.n_samples = self._arrays["x"].shape[0]
        self.sample_shape = self._arrays["x"].shape[1:]
        self.dtype = self._arrays["x"].dtype
        self.stored_bytes = sum(sum(array.sizes) for array in self._arrays.values())
        self.fingerprint: str = facts["fingerprint"]
        self.classes = label_array(facts["classes"])
        self.counts: IntArray = np.reshape(facts["counts"], (len(PARTS), len(self.classes)))
        self.n_missing: int = facts["n_missing"]
        self.recreation = bool(facts["recreation"])
        self.credit: str = facts["credit"]
        self.notes: list[str] = facts["notes"].splitlines()
        self.feature_names = arrays["x"]["attributes"].get("feature_names", [])
        self.test_set_sizes = dict(
            zip(facts.get("test_sets", []), facts.get("test_set_sizes", []), strict=True)
        )
        n_rows = self.counts.sum() if self.is_labelled else self.n_samples
        if any(array.shape[0] != n_rows for array in self._arrays.values()):
            raise ValueError("its number of samples has changed")

    def __repr__(self) -> str:
        shape = (self.n_samples, *self.sample_shape)
        labels = f"{len(self.classes)} classes" if self.is_labelled else "no labels"
        return f"<Dataset {redact_url(self.location)}: {shape}, {labels}>"

    @property
    def is_labelled(self) -> bool:
        return "y" in self._arrays

    @property
    def metadata_columns(self) -> list[str]:
        return list(self._columns())

    @property
    def test_sets(self) -> list[str]:
        return list(self.test_set_sizes)

    def labels(self) -> IntArray:
        """Read every row's class.

        Returns
        -------
        ndarray of shape (n_samples,)
            Positions in ``classes``.

        Examples
        --------
        >>> import dasksub
        >>> dataset = dasksub.save_dataset("d.zarr", [[1, 2], [3, 4], [5, 6]], ["b", "a", "b"])
        >>> dataset.classes[dataset.labels()].tolist()
        ['b', 'a', 'b']
        """
        self.require_labels()
        return self._codes("y", self.classes.tolist(), np.int32)

    def parts(self) -> IntArray:
        """Read every row's part.

        Returns
        -------
        ndarray of shape (n_samples,)
            0 for train, 1 for validation and 2 for test.

        Examples
        --------
        >>> import dasksub
        >>> dataset = dasksub.save_dataset("d.zarr", [[1], [2]], [0, 1], test=([[3]], [1]))
        >>> dataset.parts().tolist()
        [0, 0, 2]
        """
        if not self.has_parts:
            return np.zeros(self.n_samples, np.int8)
        return self._codes("part", PARTS, np.int8)

    def metadata(self, columns: Iterable[str] | None = None) -> "pd.DataFrame":
        """Read what is known of each sample beside its label.

        Parameters
        ----------
        columns : list of str, optional
            Some of ``metadata_columns``. By default, all.

        Returns
        -------
        pandas.DataFrame
            A row for each sample. The column ``test_set`` is missing outside the test part.

        Examples
        --------
        >>> import dasksub
        >>> dataset = dasksub.save_dataset("d.zarr", [[1], [2]], [0, 1], metadata={"age": [7, 9]})
        >>> dataset.metadata()["age"].tolist()
        [7, 9]
        """
        import pandas as pd

        return pd.DataFrame(self.metadata_arrays(columns), pd.RangeIndex(self.n_samples))

    def metadata_arrays(
        self, columns: Iterable[str] | None = None, rows: slice = slice(None)
    ) -> dict[str, Array]:
        """The same as numpy arrays, with None for missing text. Only ``rows`` are read."""
        found, (start, stop, step) = {}, rows.indices(self.n_samples)
        for name, array in self._columns(columns).items():
            first, skipped = divmod(start, array.chunk_rows)
            chunks = self._chunks(array, range(first, math.ceil(stop / array.chunk_rows)))
            values = np.concatenate([np.empty(0, array.dtype), *chunks])
            values = found[name] = values[skipped:][: max(stop - start, 0) : step].copy()
            if values.dtype.hasobject:
                values[values == ""] = None
        return found

    def metadata_fingerprint(self, columns: Iterable[str] | None = None) -> str:
        """A SHA-256 of the names and values of these columns, or of all. It reads nothing."""
        hashes = {name: array.fingerprint for name, array in self._columns(columns).items()}
        return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()

    def require_labels(self) -> None:
        """Refuse a dataset without labels."""
        if not self.is_labelled:
            raise InputError(
                f"{redact_url(self.location)} has no labels, so nothing can be trained or scored "
                "on it. Import it again with labels, or label it with: dasksub predict"
            )

    def read(self, rows: ArrayLike) -> Array:
        """Read some samples. Each chunk that they touch is read once.

        Parameters
        ----------
        rows : array-like of int
            Positions from 0, in any order.

        Returns
        -------
        ndarray of shape (len(rows), ...)
            The samples, in the order of ``rows``.

        Examples
        --------
        >>> import dasksub
        >>> dataset = dasksub.save_dataset("d.zarr", [[1, 2], [3, 4], [5, 6]], ["b", "a", "b"])
        >>> dataset.read([2, 0]).tolist()
        [[5, 6], [1, 2]]
        """
        x, rows = self._arrays["x"], np.asarray(rows).ravel()
        samples = np.empty((len(rows), *self.sample_shape), self.dtype)
        if not len(rows):
            return samples
        if rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= self.n_samples:
            raise IndexError(f"rows must be integers from 0 to {self.n_samples - 1}")
        chunks, offsets = np.divmod(rows.astype(np.int64), x.chunk_rows)
        order = np.argsort(chunks, kind="stable")
        needed, starts = np.unique(chunks[order], return_index=True)
        wanted = np.split(order, starts[1:])
        for places, chunk in zip(wanted, self._chunks(x, needed.tolist()), strict=True):
            samples[places] = chunk[offsets[places]]
        return samples

    def blocks(self) -> Iterator[Array]:
        """Read all samples in order, a chunk at a time.

        Yields
        ------
        ndarray of shape (n_rows, ...)
            About a megabyte of samples.

        Examples
        --------
        >>> import dasksub
        >>> dataset = dasksub.save_dataset("d.zarr", [[1, 2], [3, 4], [5, 6]], ["b", "a", "b"])
        >>> sum(len(block) for block in dataset.blocks())
        3
        """
        x = self._arrays["x"]
        for index, chunk in enumerate(self._chunks(x, range(len(x.sizes)))):
            yield chunk[: self.n_samples - index * x.chunk_rows]

    def files(self) -> list[str]:
        """The files that reading needs, relative to the dataset's folder."""
        arrays = self._arrays.values()
        return ["zarr.json", *(array.key(i) for array in arrays for i in range(len(array.sizes)))]

    def check_fingerprint(self) -> None:
        """Read everything, and compare it with the fingerprints as well as the checksums."""
        found = Fingerprint()
        for block in self.blocks():
            found.add(block)
        labels = self.labels() if self.is_labelled else np.empty(0, np.int32)
        parts = self.parts() if self.has_parts else None
        if found.finish(self.classes, labels, parts) != self.fingerprint or any(
            column_hash(self.metadata_arrays([name])[name]) != array.fingerprint
            for name, array in self._columns().items()
        ):
            raise _damaged(self.location, "its content does not have its fingerprint")

    def check_files(self) -> None:
        """Find a deleted or truncated chunk from a listing, without reading any data."""
        listing = self._listing()
        for array in self._arrays.values():
            for index, size in enumerate(array.sizes):
                if listing.get(array.key(index), {}).get("size") != size:
                    # Reading names the fault, and clears a server that merely cannot list.
                    next(self._chunks(array, [index]))

    def is_emptied(self) -> bool:
        """Whether its samples and labels have been deleted, leaving only the description."""
        files, root = _locate(self.location)
        arrays = [array for name, array in self._arrays.items() if name in ("x", "y")]
        return not any(files.exists(f"{root}/{array.key(0)}") for array in arrays)

    def check_shapes(self) -> None:
        """Find an array that zarr has resized, which leaves the group's description as it was."""
        files, root = _locate(self.location)
        for name, array in self._arrays.items():
            try:
                shape = tuple(json.loads(files.cat_file(f"{root}/{name}/zarr.json"))["shape"])
            except (FileNotFoundError, LookupError, TypeError, ValueError):
                continue  # no read of ours needs that file
            except Exception as error:
                raise _unreadable(self.location, error) from None
            if shape != array.shape:
                raise _damaged(self.location, f"{name} has been resized since it was written")

    def verify(self) -> None:
        """Read every chunk and compare it with its checksum.

        Raises
        ------
        InputError
            If the dataset has changed since it was written.

        Examples
        --------
        >>> import dasksub
        >>> dataset = dasksub.save_dataset("d.zarr", [[1, 2], [3, 4], [5, 6]], ["b", "a", "b"])
        >>> dataset.verify()
        """
        self.check_shapes()
        self._read_through(self._arrays.values())

    def verify_metadata(self) -> None:
        """The same, for the metadata alone."""
        self._read_through(self._columns().values())

    def file_stamp(self) -> str | None:
        """A hash of the chunks' sizes and times, or None if the file system gives no times."""
        listing, stamp = self._listing(), hashlib.sha256(self.fingerprint.encode())
        files, root = _locate(self.location)
        for array in self._arrays.values():
            for key in map(array.key, range(len(array.sizes))):
                try:
                    about = listing.get(key) or files.info(f"{root}/{key}")
                except OSError:
                    return None
                if not (times := [about[name] for name in _FILE_TIMES if name in about]):
                    return None
                stamp.update(f"{about['size']} {list(map(str, times))}".encode())
        return stamp.hexdigest()

    def _columns(self, names: Iterable[str] | None = None) -> dict[str, _StoredArray]:
        known = {array.column: array for array in self._arrays.values() if array.column}
        names = list(known if names is None else [names] if isinstance(names, str) else names)
        for name in names:
            if name not in known:
                hint = suggest(name, known) if known else "It has no metadata."
                raise InputError(f'{redact_url(self.location)} has no metadata "{name}". {hint}')
        return {name: known[name] for name in names}

    def _read_through(self, arrays: Iterable[_StoredArray]) -> None:
        for array in arrays:
            deque(self._chunks(array, range(len(array.sizes))), maxlen=0)

    def _listing(self) -> dict[str, dict[str, Any]]:
        files, root = _locate(self.location)
        try:
            files.invalidate_cache()
            found = files.find(root, detail=True)
        except Exception as error:
            raise _unreadable(self.location, error) from None
        return {path.removeprefix(f"{root}/"): about for path, about in found.items()}

    def _codes(self, name: str, values: Sequence[Any], dtype: type) -> IntArray:
        array, code = self._arrays[name], {value: i for i, value in enumerate(values)}
        codes: IntArray = np.empty(self.n_samples, dtype)
        for index, chunk in enumerate(self._chunks(array, range(len(array.sizes)))):
            target = codes[index * array.chunk_rows :][: array.chunk_rows]
            try:
                target[:] = np.fromiter(map(code.__getitem__, chunk.tolist()), dtype, len(target))
            except KeyError:
                raise _damaged(self.location, "its list of classes has been edited") from None
        return codes

    def _chunks(self, array: _StoredArray, indices: Sequence[int]) -> Iterator[Array]:
        files, root = _locate(self.location)
        for start in range(0, len(indices), _CHUNKS_AT_ONCE):
            batch = indices[start : start + _CHUNKS_AT_ONCE]
            paths = [f"{root}/{array.key(index)}" for index in batch]
            fetched = files.cat_ranges(paths, None, None, on_error="return")
            for index, stored in zip(batch, fetched, strict=True):
                self._verify(array, index, stored)
                yield decode(stored, array.dtype).reshape(array.chunk_rows, *array.shape[1:])

    def _verify(self, array: _StoredArray, index: int, stored: bytes | Exception) -> None:
        if isinstance(stored, FileNotFoundError):
            fault = "is missing"
        elif isinstance(stored, Exception):
            raise _unreadable(self.location, stored)
        elif len(stored) != array.sizes[index]:
            fault = f"has {len(stored):,} bytes in place of {array.sizes[index]:,}"
        elif zlib.crc32(stored) != array.checksums[index]:
            fault = "has changed since it was written"
        else:
            return
        raise _damaged(self.location, f"the chunk {array.key(index)} {fault}")


def open_dataset(location: str | Path) -> Dataset:
    """Open a stored dataset. This reads its description and nothing else.

    Parameters
    ----------
    location : str or Path
        A path or an fsspec URL. Credentials come from the environment.

    Returns
    -------
    Dataset

    Raises
    ------
    InputError
        If there is no dataset there, or it is damaged or of a newer format.

    Examples
    --------
    >>> import dasksub
    >>> dataset = dasksub.save_dataset("d.zarr", [[1, 2], [3, 4], [5, 6]], ["b", "a", "b"])
    >>> dasksub.open_dataset("d.zarr")
    <Dataset ...d.zarr: (3, 2), 2 classes>
    """
    location = str(location)
    if "://" not in location:
        location = str(user_path(location).absolute())
    shown = redact_url(location)
    how = "Make one with: dasksub data import SOURCE --out NAME.zarr"
    try:
        files, root = _locate(location)
        text = files.cat_file(f"{root}/zarr.json")
    except (FileNotFoundError, NotADirectoryError):
        raise Unreachable(f"There is no dataset at {shown}. Check the path. {how}") from None
    except Exception as error:  # every remote file system has error types of its own
        raise _unreadable(location, error) from None
    try:
        group = json.loads(text)
        version = group.get("attributes", {}).get(FORMAT_KEY)
        if version in range(1, FORMAT + 1):
            return Dataset(location, group)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise _damaged(location, f"zarr.json does not describe it ({error})") from None
    if version is None:
        raise InputError(f"{shown} is a zarr store, but not a dasksub dataset. {how}")
    raise InputError(
        f"{shown} has dataset format {version}, and this dasksub reads up to format {FORMAT}. "
        "Upgrade dasksub."
    )


def redact_url(location: str) -> str:
    """A location fit to show or store: a URL loses its user, password and query."""
    return _LOGIN.sub("://", location).split("?")[0] if "://" in location else location


def _locate(location: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system of a location, and the dataset's root in it."""
    if "://" not in location:  # a folder's name may hold "::", which chains URLs
        return fsspec.filesystem("file"), Path(location).as_posix()
    files, root = fsspec.url_to_fs(location)
    return files, root.rstrip("/")


def _damaged(location: str, fault: str) -> InputError:
    return InputError(f"The dataset {redact_url(location)} is damaged: {fault}. {_REPAIR}")


def _unreadable(location: str, error: Exception) -> InputError:
    # A library's message may quote the URL, secrets and all.
    cause = str(error) if redact_url(location) == location else type(error).__name__
    fix = "Check the location and your access to it; credentials come from the environment."
    if isinstance(error, ImportError):
        fix = "Install the package for this kind of URL; for S3: pip install s3fs"
    kind = (
        Unreachable if isinstance(error, ImportError | PermissionError | ValueError) else ReadFailed
    )
    return kind(f"Cannot read {redact_url(location)}: {cause.rstrip('.')}. {fix}")
