"""What is known of each sample beside its label: named columns of numbers, booleans or text.

A column is an int64, float64, bool or object array. A missing number is NaN, and missing text None.
"""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any

import numpy as np

from dasksub.arrays import Array, IntArray
from dasksub.data.layout import PARTS, TEST, TEST_SET
from dasksub.data.limits import MAX_METADATA, MAX_TEST_SETS
from dasksub.errors import InputError

_EXACT_IN_FLOAT = 2**53
_HASHED_AT_ONCE = 2**16


def as_columns(table: Any, what: str) -> dict[str, Array]:
    """The columns of a caller's dict or DataFrame."""
    if not hasattr(table, "items") or getattr(table, "ndim", 2) != 2:
        raise InputError(f'{what} must be a dict or a DataFrame, as in {{"subject": subjects}}.')
    columns = {name: as_column(values, f'{what} "{name}"') for name, values in table.items()}
    if len(columns) < len(table.keys()):
        raise InputError(f"{what} has two columns of one name. Rename one.")
    return columns


def as_column(values: Any, what: str) -> Array:
    """Values as a column. Among text, numbers become text too."""
    dtype = getattr(values, "dtype", None)
    kind = dtype.kind if isinstance(dtype, np.dtype) and not np.ma.is_masked(values) else "O"
    if np.ma.is_masked(values):
        values = values.tolist()
    array = np.asarray(values, None if kind in "biufM" else object)
    if array.ndim != 1:
        raise InputError(f"{what} has the shape {array.shape}. Give one value for each sample.")
    if kind == "b":
        return array
    if kind == "f":  # through text, so that a float32's 0.1 stays 0.1
        return (array if array.itemsize == 8 else array.astype(str)).astype(float)
    if kind in "iu" and array.max(initial=0) < 2**63:
        return array.astype(np.int64)
    if kind == "M":
        array = np.where(np.isnat(array), "", np.datetime_as_string(array, "auto"))
    return _typed([_plain(value, what) for value in array.tolist()])


def _plain(value: Any, what: str) -> int | float | str | None:
    if isinstance(value, str):
        return str(value) or None
    value = value.item() if isinstance(value, np.generic) else value
    if str(value) in {"None", "nan", "NaN", "<NA>", "NaT"}:
        return None
    if isinstance(value, int | float | Decimal):
        return value if isinstance(value, int) else float(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace") or None
    if isinstance(value, date | time | os.PathLike):
        return str(value)
    raise InputError(f"{what} holds {value!r:.60}, which is neither a number nor text. Convert it.")


def _typed(values: list[Any]) -> Array:
    """An array in the plainest dtype that loses nothing."""
    kinds = set(map(type, values))
    largest = max((abs(v) for v in values if isinstance(v, int)), default=0)
    if kinds <= {bool, int} and largest < 2**63:
        return np.array(values, bool if kinds == {bool} else np.int64)
    if str not in kinds and kinds != {type(None)} and largest <= _EXACT_IN_FLOAT:
        return np.array(values, float)
    return _as_text(values)


def _as_text(values: list[Any]) -> Array:
    def text(value: Any) -> str | None:
        if isinstance(value, float):
            return None if np.isnan(value) else str(value).removesuffix(".0")
        return None if value is None else str(value)

    return np.array(list(map(text, values)), object)


def stored_form(column: Array) -> Array:
    """On disk, missing text is empty."""
    return np.where(column.astype(bool), column, "") if column.dtype.hasobject else column


def column_hash(column: Array) -> str:
    """A SHA-256 of a column's values."""
    digest = hashlib.sha256(column.dtype.kind.encode())
    for start in range(0, len(column), _HASHED_AT_ONCE):
        piece = stored_form(column[start : start + _HASHED_AT_ONCE])
        if piece.dtype.kind == "f":
            piece = np.where(np.isnan(piece), np.nan, piece)  # NaN has many bit patterns
        digest.update(json.dumps(piece.tolist()).encode() if piece.dtype.hasobject else piece.data)
    return digest.hexdigest()


class MetadataCollector:
    """Collects columns block by block. One is missing in the blocks that lack it."""

    def __init__(self) -> None:
        self._pieces: dict[str, dict[int, Array]] = {}  # by name and first row

    def add(self, columns: Mapping[str, Array], first_row: int) -> None:
        for name, values in columns.items():
            if name not in self._pieces:
                self._check_new(name)
            self._pieces.setdefault(name, {})[first_row] = values

    def finish(self, n_rows: int) -> dict[str, Array]:
        return {name: _joined(pieces, n_rows, name) for name, pieces in self._pieces.items()}

    def _check_new(self, name: object) -> None:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A metadata column is named {name!r}. Give each a name, as text.")
        if name == "label":
            raise InputError(
                'A metadata column cannot be named "label", which stands for the class. Rename it.'
            )
        if len(self._pieces) == MAX_METADATA:
            raise InputError(
                f"There are more than {MAX_METADATA:,} metadata columns, which is the limit. "
                "Keep those by which you will select, group or break down."
            )


def _joined(pieces: dict[int, Array], n_rows: int, name: str) -> Array:
    is_whole = sum(map(len, pieces.values())) == n_rows
    dtypes = {piece.dtype for piece in pieces.values()}
    if is_whole and len(dtypes) == 1:
        return np.concatenate(list(pieces.values()))
    values = np.full(n_rows, None)
    for start, piece in pieces.items():
        values[start : start + len(piece)] = piece
    return values if dtypes == {values.dtype} else as_column(values, name)


def name_test_sets(
    columns: dict[str, Array], parts: IntArray | None
) -> tuple[IntArray | None, dict[str, int]]:
    """Make the column of test sets and the parts agree. Returns the parts, and each set's size.

    Without parts, the rows that have a name are the test part. A test row without one gets "test".
    """
    if TEST_SET not in columns:
        return parts, {}
    names = columns[TEST_SET]
    names = names if names.dtype.hasobject else _as_text(names.tolist())
    is_named = names.astype(bool)
    if not is_named.any():
        del columns[TEST_SET]
        return parts, {}
    if parts is None:
        parts = np.where(is_named & ~is_named.all(), TEST, 0).astype(np.int8)
    if len(strays := np.flatnonzero(is_named & (parts != TEST))):
        raise InputError(
            f'Sample {strays[0] + 1} is in the test set "{names[strays[0]]}", but not in the test '
            f'part. Leave "{TEST_SET}" empty for the other samples, or rename the column.'
        )
    columns[TEST_SET] = np.where(~is_named & (parts == TEST), PARTS[TEST], names)
    sizes = Counter(columns[TEST_SET][parts == TEST].tolist())
    if len(sizes) > MAX_TEST_SETS:
        raise InputError(
            f"There are {len(sizes):,} test sets, and the limit is {MAX_TEST_SETS:,}. "
            f'Join some, or give the column another name than "{TEST_SET}".'
        )
    return parts, sizes
