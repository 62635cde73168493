"""Cutting lines of text into cells: by Arrow where they are regular, else row by row."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dasksub.data.job import split_lines
from dasksub.data.tables.buffers import is_true, lines_of, to_arrow, to_numpy
from dasksub.data.tables.header import COMMENT_MARKS, is_comment
from dasksub.data.tables.table import Cells, Row, Table, batched
from dasksub.data.threads import mapped
from dasksub.errors import InputError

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
class _Batch:
    text: str
    n_lines: int
    cells: Cells | None  # with lines counted from 0, if the batch is regular


@dataclass
class Body:
    """The data lines of a table."""

    table: Table
    delimiter: str
    skip: frozenset[int]
    n_comments: int = 0

    def read(self, texts: Iterable[str], first: int) -> Iterator[Cells]:
        """The rows in ``texts``, which start at line ``first``."""
        batches = mapped(self._batch, texts)
        for batch in batches:
            if batch.cells and not any(0 <= line - first < batch.n_lines for line in self.skip):
                yield Cells(first + batch.cells.lines, batch.cells.cells)
                first += batch.n_lines
            else:
                lines = split_lines(batch.text)
                rows = self._rows(lines, first, batches)
                yield from batched(rows, self.table.width, self.table.path)
                first += len(lines)
        if self.n_comments:
            self.table.notes.append(f"Skipped {self.n_comments:,} comment lines among the data.")

    def _batch(self, text: str) -> _Batch:
        lines = pc.ascii_rtrim(lines_of(text.encode()), "\n")
        has_comments = pc.match_substring_regex(lines, _MARKED).true_count
        irregular = has_comments or ('"' in text and not self._simply_quoted(lines))
        return _Batch(text, len(lines), None if irregular else self._cells(lines, text))

    def _cells(self, lines: pa.Array, text: str) -> Cells | None:
        delimiter, width = self.delimiter, self.table.width
        filled = ~is_true(pc.match_substring_regex(lines, rf'^[\s"{_escaped(delimiter)}]*$'))
        lines = lines if filled.all() else lines.filter(to_arrow(filled))
        if delimiter == " ":
            rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        else:
            rows = pc.split_pattern(lines, delimiter)
        lengths = np.diff(to_numpy(rows.offsets))
        if not len(lengths):
            return None
        if (lengths == width + 1).all() and not pc.ends_with(lines, delimiter).false_count:
            rows = pc.list_slice(rows, 0, width)
        elif (lengths != width).any():
            return None
        cells = rows.flatten()
        if '"' in text:
            cells = pc.ascii_trim(cells, ' \t"')
        if not text.isascii() or any(blank in text for blank in {" ", "\t"} - {delimiter}):
            cells = pc.utf8_trim_whitespace(cells)
        return Cells(np.flatnonzero(filled), cells)

    def _simply_quoted(self, lines: pa.Array) -> bool:
        """Whether quotes only ever wrap a whole cell that has no separator in it."""
        apart = _escaped(self.delimiter)
        cell = rf'( *"[^"{apart}]*" *|[^"{apart}]*)'
        return not pc.match_substring_regex(lines, f"^{cell}({apart}{cell})*$").false_count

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
