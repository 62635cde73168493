"""Splitting lines of text into cells: with Arrow where they are regular, else with `csv`.

``pyarrow.csv`` pays for each column of each batch, which makes tables of pixels up to three times
slower to import. Nor does it split at runs of blanks, or tell which line a row came from.
"""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dasksub.data.importing.files import split_lines
from dasksub.data.importing.tables.arrow_arrays import is_true, strings
from dasksub.data.importing.tables.header import COMMENT_MARKS, is_comment
from dasksub.data.importing.tables.table import Cells, InputTable, Row, Rows, batched
from dasksub.data.threads import threaded_map
from dasksub.errors import InputError

_BLANKS = {" ", "\t", "\xa0", "\u3000"}
_MARKED = rf"^\s*({'|'.join(COMMENT_MARKS)})"


def csv_reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    """A `csv.reader` of ``lines``.

    A blank as the delimiter stands for any run of blanks and tabs.
    """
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
class _TextBatch:
    """Whole lines of text and, if Arrow could split them, their cells."""

    text: str
    n_lines: int
    rows: Cells | None  # with lines counted from 0


@dataclass
class DelimitedRows:
    """The data lines of a table."""

    table: InputTable
    delimiter: str
    skip: frozenset[int]
    n_comments: int = 0

    def read(self, texts: Iterable[str], first: int) -> Iterator[Rows]:
        """The rows in ``texts``, which start at line ``first``."""
        batches = threaded_map(self._split, texts)
        for batch in batches:
            if batch.rows and not any(0 <= line - first < batch.n_lines for line in self.skip):
                yield replace(batch.rows, lines=first + batch.rows.lines)
                first += batch.n_lines
            else:
                lines = split_lines(batch.text)
                rows = self._rows(lines, first, batches)
                yield from batched(rows, self.table.width, self.table.path)
                first += len(lines)
        self.table.n_lines = first - 1
        if self.n_comments:
            self.table.notes.append(f"Skipped {self.n_comments:,} comment lines among the data.")

    def _split(self, text: str) -> _TextBatch:
        """Split a batch with Arrow, unless it has comments, ragged rows or intricate quoting."""
        lines = pc.split_pattern(strings([text]), "\n").flatten()[:-1]
        has_comments = pc.match_substring_regex(lines, _MARKED).true_count
        if has_comments or ('"' in text and not self._simply_quoted(lines)):
            return _TextBatch(text, len(lines), None)
        filled = pc.match_substring_regex(lines, rf'[^\s"{_escaped(self.delimiter)}]')
        if (cells := self._cells(lines.filter(filled))) is None:
            return _TextBatch(text, len(lines), None)
        if '"' in text:
            cells = pc.ascii_trim(cells, ' \t"')
        if any(blank in text for blank in _BLANKS - {self.delimiter}):
            cells = pc.utf8_trim_whitespace(cells)
        return _TextBatch(text, len(lines), Cells(np.flatnonzero(is_true(filled)), cells))

    def _cells(self, lines: pa.Array) -> pa.Array | None:
        """The cells of ``lines``, row after row, or None if any line is ragged."""
        if self.delimiter == " ":
            rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        else:
            rows = pc.split_pattern(lines, self.delimiter)
        lengths, width = rows.value_lengths().unique().to_pylist(), self.table.width
        if len(lengths) != 1 or lengths[0] < width:
            return None
        if lengths[0] == width:
            return rows.flatten()
        surplus = pc.list_slice(rows, width).flatten()  # trailing separators leave empty cells
        if pc.match_substring_regex(surplus, ".").true_count:
            return None
        return pc.list_slice(rows, 0, width).flatten()

    def _simply_quoted(self, lines: pa.Array) -> bool:
        """Whether quotes only ever wrap a whole cell that has no separator in it."""
        apart = _escaped(self.delimiter)
        cell = rf'( *"[^"{apart}]*" *|[^"{apart}]*)'
        return not pc.match_substring_regex(lines, rf"^{cell}({apart}{cell})*$").false_count

    def _rows(self, lines: list[str], first: int, later: Iterator[_TextBatch]) -> Iterator[Row]:
        """Split ``lines`` with `csv`.

        Where a quoted cell runs on past ``lines``, the next batch is added to them.
        """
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
    """The delimiter as a regular expression."""
    return r"\s" if delimiter == " " else rf"\x{{{ord(delimiter):x}}}"
