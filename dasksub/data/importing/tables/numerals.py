"""Which cells are numbers, which are missing and which are text."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dasksub.arrays import Array, BoolArray, FloatArray
from dasksub.data.importing.tables.arrow_arrays import is_true, strings, to_arrow, to_numpy

MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null"}
)
_NAN = strings(["nan"])[0]
_NUMBER = r"^(?i:[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan))$"
_WITH_COMMA = r"^[-+−]?\d*,\d+([eE][-+]?\d+)?$"
_WITH_POINT = r"^[-+−]?\d*\.\d+([eE][-+]?\d+)?$"
_THOUSANDS = r"^[-+−]?[1-9]\d{0,2},\d{3}$"
_CELLS_FOR_DECIMAL = 100_000
_MINUS = "−"  # as typeset, in a table copied from a paper or a web page
_ANY_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d+)*\.?|[.,]\d+)([eE][-+]?\d+)?")


def looks_numeric(cell: str) -> bool:
    """Whether this is a number in some convention. For telling names from data."""
    return _ANY_NUMBER.fullmatch(cell) is not None


def packed_numbers(cell: str) -> int:
    """How many numbers a cell such as ``1 2 3 ...`` or ``[0.1, 0.2, ...]`` lists, if any."""
    words = re.findall(r"[^\s,;|()[\]{}]+", cell)
    return len(words) if all(map(looks_numeric, words)) else 0


class MissingMarks:
    """The cells that stand for no value: the user's marks, or else the usual ones.

    A mark that is a number counts in any spelling, since -9 among fractions is saved as -9.0.
    """

    def __init__(self, given: Collection[str], typed: bool = False) -> None:
        self.words = MISSING
        if given or typed:
            forms = (unicodedata.normalize(form, mark) for mark in given for form in ("NFC", "NFD"))
            self.words = frozenset({"", *given, *forms})
        numbers = (_number(mark) for mark in given if not re.match(_THOUSANDS, mark))
        self.numbers = [number for number in numbers if number is not None]

    def __contains__(self, cell: str) -> bool:
        return cell in self.words or bool(self.numbers and _number(cell) in self.numbers)


def _number(cell: str) -> float | None:
    plain = cell.replace(",", ".").replace(_MINUS, "-")
    return float(plain) if re.fullmatch(_NUMBER, plain) else None


class NumberParser:
    """Parses the batches of one table. Without a given decimal mark, the first one sets it."""

    def __init__(self, missing: MissingMarks, decimal: str | None) -> None:
        self.missing, self.decimal = missing, decimal
        self._marks = strings(missing.words)
        self._has_gaps = False
        self._text_columns: BoolArray | None = None  # columns in which text has turned up

    def parse(self, cells: pa.Array, n_rows: int) -> tuple[Array, BoolArray]:
        """Row-major ``cells`` as a matrix of numbers or NaN, and where it held text."""
        cells = self._plain(cells)
        shape = (n_rows, len(cells) // n_rows)
        values, is_text = np.empty(shape), np.zeros(shape, bool)
        text_columns = (
            np.zeros(shape[1], bool) if self._text_columns is None else self._text_columns
        )
        try:
            if not text_columns.any():
                return self._cast(cells).reshape(shape), is_text
            numeric = cells.filter(to_arrow(np.tile(~text_columns, n_rows)))
            values[:, ~text_columns] = self._cast(numeric).reshape(n_rows, -1)
            doubtful = text_columns
        except pa.ArrowInvalid:
            doubtful = np.ones_like(text_columns)
        # Matching a pattern is several times slower than casting, so only these cells pay for it.
        rest = self._marks_as_nan(cells.filter(to_arrow(np.tile(doubtful, n_rows))))
        rest = pc.replace_substring(rest, _MINUS, "-")
        is_number = pc.match_substring_regex(rest, _NUMBER)
        values[:, doubtful] = _floats(pc.if_else(is_number, rest, _NAN)).reshape(n_rows, -1)
        is_text[:, doubtful] = ~is_true(is_number).reshape(n_rows, -1)
        self._text_columns = text_columns | is_text.any(axis=0)
        return values, is_text

    def _plain(self, cells: pa.Array) -> pa.Array:
        self.decimal = self.decimal or _decimal_mark(cells)
        if self.decimal == ".":
            return cells
        # Beside decimal commas, a point groups thousands and must not parse as a decimal mark.
        cells = pc.replace_substring(self._marks_as_nan(cells), ".", "_")
        return pc.replace_substring(cells, ",", ".")

    def _cast(self, cells: pa.Array) -> Array:
        if not self._has_gaps:
            with suppress(pa.ArrowInvalid):
                return _numbers(cells)
        values = _floats(self._marks_as_nan(cells))
        self._has_gaps = True
        return values

    def _marks_as_nan(self, cells: pa.Array) -> pa.Array:
        return pc.if_else(pc.is_in(cells, self._marks), _NAN, cells)


def _numbers(cells: pa.Array) -> Array:
    """Integers if the cells hold only digits, as pixels mostly do, since that is faster."""
    if bytes(cells.buffers()[2]).isdigit():
        with suppress(pa.ArrowInvalid):
            return to_numpy(cells.cast(pa.int32()))
    return _floats(cells)


def _floats(cells: pa.Array) -> FloatArray:
    return to_numpy(cells.cast(pa.float64()))


def _decimal_mark(cells: pa.Array) -> str:
    """A comma, if it is the usual mark and ``1,200`` is not the only evidence for it."""
    cells = cells[:_CELLS_FOR_DECIMAL]
    with_comma = cells.filter(pc.match_substring(cells, ","))
    n_commas = _count(with_comma, _WITH_COMMA)
    plain = n_commas > _count(with_comma, _THOUSANDS) and n_commas > _count(cells, _WITH_POINT)
    return "," if plain else "."


def _count(cells: pa.Array, pattern: str) -> int:
    return pc.match_substring_regex(cells, pattern).true_count
