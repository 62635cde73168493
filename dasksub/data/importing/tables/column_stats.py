"""The first pass over the tables: each batch as numbers, and what that tells of each column."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dasksub.arrays import Array, BoolArray, FloatArray, IntArray
from dasksub.data.importing.names import to_nfc
from dasksub.data.importing.tables.arrow_arrays import to_numpy
from dasksub.data.importing.tables.columns import Columns
from dasksub.data.importing.tables.numerals import MissingMarks, NumberParser
from dasksub.data.importing.tables.table import InputTable, Rows
from dasksub.data.limits import MAX_CATEGORIES, MAX_CLASSES, MAX_SAMPLES

FEW_VALUES = 20  # so many may be categories or classes, however few the rows


@dataclass(frozen=True)
class ParsedBatch:
    """Rows as numbers, and a summary of each column."""

    rows: Rows
    numbers: Array  # in the smallest dtype that holds them
    is_text: BoolArray
    n_numbers: IntArray
    low: FloatArray
    high: FloatArray
    total: FloatArray
    whole: BoolArray


def parse(rows: Rows, parser: NumberParser, positions: IntArray) -> ParsedBatch:
    """Parse ``rows`` and put their columns in the order of ``positions``.

    This needs no other batch, and so runs in a thread.
    """
    numbers, is_text = rows.numbers(parser)
    if parser.missing.numbers:
        numbers = np.where(np.isin(numbers, parser.missing.numbers), np.nan, numbers)
    if not np.array_equal(positions, np.arange(numbers.shape[1])):
        numbers, is_text = numbers[:, positions], is_text[:, positions]
    with np.errstate(all="ignore"):
        low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        total, known = numbers.sum(axis=0), numbers
        n_numbers = np.full(len(total), len(numbers))
        if np.isnan(total).any():
            absent = np.isnan(numbers)
            known, n_numbers = np.where(absent, 0, numbers), n_numbers - absent.sum(axis=0)
            total = known.sum(axis=0)
    whole = _is_whole(known)
    if whole.all() and known is numbers:
        numbers = numbers.astype(narrowest_dtype(low.min(), high.max()), copy=False)
    return ParsedBatch(rows, numbers, is_text, n_numbers, low, high, total, whole)


def _is_whole(numbers: Array) -> BoolArray:
    if numbers.dtype.kind == "i":
        return np.ones(numbers.shape[1], bool)
    whole = np.rint(numbers[0]) == numbers[0]  # one row rules out most columns of fractions
    suspects = slice(None) if whole.mean() > 0.25 else whole.copy()
    whole[suspects] = (np.rint(numbers[:, suspects]) == numbers[:, suspects]).all(axis=0)
    return whole


def narrowest_dtype(low: float, high: float) -> np.dtype[Any]:
    """A small dtype for whole numbers in this range."""
    for dtype in (np.uint8, np.int16, np.int32):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return np.dtype(dtype)
    return np.dtype(float)


class Vocabulary:
    """The different values of one column, up to a limit. Code 0 is the empty cell."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.words, self.counts = [""], [0]
        self._code = {"": 0}

    @property
    def overflowed(self) -> bool:
        return len(self.words) > self.limit + 1

    def encode(self, cells: pa.Array) -> IntArray:
        coded = cells.dictionary_encode()
        indices, codes = to_numpy(coded.indices), np.zeros(len(coded.dictionary), np.int32)
        counts = np.bincount(indices).tolist()
        for i, word in enumerate(map(to_nfc, coded.dictionary.to_pylist())):
            code = self._code.setdefault(word, len(self.words))
            if code == len(self.words):
                self.words.append(word)
                self.counts.append(0)
            codes[i] = code
            self.counts[code] += counts[i]
            if self.overflowed:
                break
        return codes[indices]


@dataclass(frozen=True)
class CodedBatch:
    """Rows as numbers and vocabulary codes, ready for the encoder."""

    table: int
    lines: IntArray
    numbers: Array
    codes: dict[int, IntArray]

    def codes_of(self, column: int) -> IntArray:
        """A column's codes; all 0 if it had only empty cells up to this batch."""
        return self.codes.get(column, np.zeros(len(self.lines), np.int32))


class ColumnStats:
    """Running statistics of all columns, in bounded memory: arrays with one entry for each."""

    def __init__(self, columns: Columns, missing: MissingMarks) -> None:
        width = len(columns.names)
        self.columns, self.missing = columns, missing
        self.n_rows = 0
        self.n_numbers, self.n_texts = np.zeros(width, int), np.zeros(width, int)
        self.low, self.high = np.full(width, np.inf), np.full(width, -np.inf)
        self.total = np.zeros(width)
        self.whole = np.ones(width, bool)
        self.rising, self.counting = np.ones(width, bool), np.ones(width, bool)  # in each table
        self.mostly_counting = np.zeros(width, bool)  # in the first rows, but for fresh starts
        self.first_text: dict[int, tuple[str, str]] = {}  # a place and a value
        self.first_infinite: dict[int, str] = {}
        self._chosen = {*columns.label_candidates(), columns.first.label, *columns.coded}
        self._chosen |= columns.metadata
        self.words = {i: self._vocabulary(i, MAX_CLASSES) for i in self._of_interest()}
        self._last: tuple[int, FloatArray] | None = None

    def add(
        self, index: int, table: InputTable, parsed: ParsedBatch, positions: IntArray
    ) -> CodedBatch:
        """Take in the next rows of the table with this index."""
        rows, numbers = parsed.rows, parsed.numbers
        if parsed.is_text.any():
            self._add_text(table, rows, positions, parsed.is_text)
        self._add_numbers(table, parsed)
        self._add_steps(index, numbers)
        self.n_rows += len(numbers)
        codes = {}
        for column, words in self.words.items():
            if not (self.whole[column] or self.n_texts[column] or column in self._chosen):
                words.limit = FEW_VALUES  # a column of measurements; no need to list them all
            if not words.overflowed:
                codes[column] = words.encode(rows.text(positions[column]))
        return CodedBatch(index, rows.lines, numbers, codes)

    def values(self, column: int) -> dict[str, int]:
        """The count of each value that is not missing, in a column that has a vocabulary."""
        own = self.words[column]
        return {w: n for w, n in zip(own.words, own.counts, strict=True) if w not in self.missing}

    def _of_interest(self) -> set[int]:
        """Columns whose spelling may matter even if they hold numbers."""
        columns, used = self.columns, self.columns.used
        ends = {*used[:2], *used[-2:]} if columns.label is None else set(used[:1])
        chosen = ends | self._chosen
        return {i for i in columns.needed if i in chosen or columns.named_as_id(i)}

    def _vocabulary(self, column: int, limit: int) -> Vocabulary:
        """Every value is kept of metadata, and of what may be the ids of unlabelled rows."""
        keeps_all = column in self.columns.metadata or not self.columns.has_labels
        return Vocabulary(MAX_SAMPLES if keeps_all else limit)

    def _add_text(
        self, table: InputTable, rows: Rows, positions: IntArray, is_text: BoolArray
    ) -> None:
        counts = is_text.sum(axis=0)
        for column in np.flatnonzero((counts > 0) & (self.n_texts == 0)).tolist():
            row = is_text[:, column].argmax()
            value = rows.text(positions[column])[row].as_py()
            self.first_text[column] = table.place(rows.lines[row]), value
            if not self.n_numbers[column] and column not in self.columns.drop:
                self.words.setdefault(column, self._vocabulary(column, MAX_CATEGORIES))
        self.n_texts += counts

    def _add_numbers(self, table: InputTable, parsed: ParsedBatch) -> None:
        for column in np.flatnonzero(np.isinf(parsed.low) | np.isinf(parsed.high)).tolist():
            line = parsed.rows.lines[np.isinf(parsed.numbers[:, column]).argmax()]
            self.first_infinite.setdefault(column, table.place(line))
        self.low, self.high = np.fmin(self.low, parsed.low), np.fmax(self.high, parsed.high)
        self.n_numbers += parsed.n_numbers
        self.whole &= parsed.whole
        with np.errstate(all="ignore"):
            self.total += parsed.total

    def _add_steps(self, table: int, numbers: FloatArray) -> None:
        """Track which columns only rise, or count up in ones, as row numbers do."""
        if self._last is None and len(numbers) >= FEW_VALUES:
            with np.errstate(all="ignore"):
                first_steps = np.diff(numbers[: 10 * FEW_VALUES].astype(float), axis=0)
            self.mostly_counting = (first_steps == 1).mean(axis=0) > 0.85
        rising = np.flatnonzero(self.rising)  # after one batch, hardly any are left
        run = numbers[:, rising].astype(float)
        if self._last and self._last[0] == table:
            run = np.vstack([self._last[1][rising], run])
        with np.errstate(all="ignore"):
            steps = np.diff(run, axis=0)
        self.rising[rising] = (steps > 0).all(axis=0)
        self.counting[rising] &= (steps == 1).all(axis=0)
        self._last = table, numbers[-1].copy()
