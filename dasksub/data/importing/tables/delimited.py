"""Cutting lines of text into cells: all at once where they are regular, else row by row."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dasksub.arrays import Array, BoolArray, IntArray
from dasksub.data.importing.files import split_lines
from dasksub.data.importing.tables.buffers import is_true, pieces, span_floats, spans
from dasksub.data.importing.tables.header import COMMENT_MARKS, is_comment
from dasksub.data.importing.tables.numerals import NumberParser, small_integers
from dasksub.data.importing.tables.table import InputTable, Row, Rows, batched
from dasksub.data.threads import mapped
from dasksub.errors import InputError

_LINE_FEED = ord("\n")
_MARKED = rf"^\s*({'|'.join(COMMENT_MARKS)})"


def csv_reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    """A blank as the delimiter stands for any run of blanks and tabs."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    ended = (line + "\n" for line in lines)
    return csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=strict)


def records(
    lines: Iterable[str], first: int, delimiter: str, path: Path, strict: bool = False
) -> Iterator[Row]:
    """Rows with their first line's number. A quoted cell may span lines."""
    reader, number = csv_reader(lines, delimiter, strict), first
    try:
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = first + reader.line_num  # type: ignore[attr-defined]
    except csv.Error as error:
        raise InputError(
            f"{path}, line {number}: a quotation mark is not closed at the end of its cell, or "
            f"the cell is too long ({error}). Correct the line."
        ) from None


@dataclass(frozen=True)
class _Spans:
    """Rows as the positions of their cells in the text, with a row of positions for each."""

    lines: IntArray
    encoded: bytes
    starts: IntArray
    ends: IntArray
    wrapping: str  # what may have to be trimmed from a cell

    def numbers(self, parser: NumberParser) -> tuple[Array, BoolArray]:
        if parser.only_met_numbers and not self.wrapping:
            with suppress(pa.ArrowInvalid):
                values = small_integers(self.encoded, self.starts, self.ends)
                if values is None:
                    values = span_floats(self.encoded, self.starts, self.ends)
                return values, np.zeros(values.shape, bool)
        return parser.parse(self._strings(slice(None)), len(self.lines))

    def text(self, column: int) -> pa.Array:
        return self._strings(column)

    def _strings(self, columns: int | slice) -> pa.Array:
        cells = spans(self.encoded, self.starts[:, columns], self.ends[:, columns])
        if '"' in self.wrapping:
            cells = pc.ascii_trim(cells, ' \t"')
        return pc.utf8_trim_whitespace(cells) if self.wrapping else cells


@dataclass(frozen=True)
class _Batch:
    text: str
    n_lines: int
    rows: _Spans | None  # with lines counted from 0, if the batch is regular


@dataclass
class Body:
    """The data lines of a table."""

    table: InputTable
    delimiter: str
    skip: frozenset[int]
    n_comments: int = 0

    def read(self, texts: Iterable[str], first: int) -> Iterator[Rows]:
        """The rows in ``texts``, which start at line ``first``."""
        batches = mapped(self._batch, texts)
        for batch in batches:
            if batch.rows and not any(0 <= line - first < batch.n_lines for line in self.skip):
                yield replace(batch.rows, lines=first + batch.rows.lines)
                first += batch.n_lines
            else:
                lines = split_lines(batch.text)
                rows = self._rows(lines, first, batches)
                yield from batched(rows, self.table.width, self.table.path)
                first += len(lines)
        if self.n_comments:
            self.table.notes.append(f"Skipped {self.n_comments:,} comment lines among the data.")

    def _batch(self, text: str) -> _Batch:
        encoded = text.encode()
        ends = np.flatnonzero(np.frombuffer(encoded, np.uint8) == _LINE_FEED)
        lines = pieces(encoded, ends + 1)
        has_comments = pc.match_substring_regex(lines, _MARKED).true_count
        if has_comments or ('"' in text and not self._simply_quoted(lines)):
            return _Batch(text, len(ends), None)
        filled = ~is_true(pc.match_substring_regex(lines, rf'^[\s"{_escaped(self.delimiter)}]*$'))
        if (cut := self._cut(encoded, ends, filled)) is None:
            return _Batch(text, len(ends), None)
        blanks = {'"', " ", "\t", "\xa0", "\u3000"} - {self.delimiter}
        wrapping = "".join(blank for blank in blanks if blank in text)
        return _Batch(text, len(ends), _Spans(np.flatnonzero(filled), encoded, *cut, wrapping))

    def _cut(
        self, text: bytes, line_ends: IntArray, filled: BoolArray
    ) -> tuple[IntArray, IntArray] | None:
        """Where the cells of the filled lines start and end, if no line is ragged."""
        data, width = np.frombuffer(text, np.uint8), self.table.width
        is_end = data == ord(self.delimiter)
        if self.delimiter == " " and b"\t" in text:
            is_end |= data == ord("\t")
        is_end[line_ends] = True
        ends: IntArray = np.flatnonzero(is_end)
        starts: IntArray = np.empty_like(ends)
        starts[0] = 0
        np.add(ends[:-1], 1, out=starts[1:])
        if self.delimiter == " " and not (wanted := starts < ends).all():
            starts, ends = starts[wanted], ends[wanted]
        lengths = np.diff(np.searchsorted(ends, line_ends, side="right"), prepend=0)
        if not filled.all():
            wanted = np.repeat(filled, lengths)
            starts, ends, lengths = starts[wanted], ends[wanted], lengths[filled]
        if not len(lengths) or lengths.min() != lengths.max() or lengths[0] < width:
            return None
        starts, ends = starts.reshape(len(lengths), -1), ends.reshape(len(lengths), -1)
        if (starts[:, width:] < ends[:, width:]).any():  # more than trailing separators
            return None
        return starts[:, :width], ends[:, :width]

    def _simply_quoted(self, lines: pa.Array) -> bool:
        """Whether quotes only ever wrap a whole cell that has no separator in it."""
        apart = _escaped(self.delimiter)
        cell = rf'( *"[^"{apart}]*" *|[^"{apart}]*)'
        return not pc.match_substring_regex(lines, rf"^{cell}({apart}{cell})*\n$").false_count

    def _rows(self, lines: list[str], first: int, later: Iterator[_Batch]) -> Iterator[Row]:
        """Where a quoted cell runs on past ``lines``, the next batch is added to them."""
        taken = 0

        def feed() -> Iterator[str]:
            nonlocal taken
            while taken < len(lines):
                taken += 1
                yield "" if first + taken - 1 in self.skip else lines[taken - 1]
                if taken == len(lines) and (batch := next(later, None)):
                    lines.extend(split_lines(batch.text))

        for line, cells in records(feed(), first, self.delimiter, self.table.path, strict=True):
            if any(cells) and is_comment(cells, self.table.width):
                self.n_comments += 1
            elif any(cells):
                yield line, cells
            if taken == len(lines):
                return


def _escaped(delimiter: str) -> str:
    return r"\s" if delimiter == " " else rf"\x{{{ord(delimiter):x}}}"
