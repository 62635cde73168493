"""What a table format hands over: column names, and batches of rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa

from dasksub.arrays import Array, BoolArray, IntArray
from dasksub.data.block import block_rows
from dasksub.data.importing.tables.arrow_arrays import to_arrow
from dasksub.data.importing.tables.numerals import NumberParser
from dasksub.errors import InputError
from dasksub.phrases import counted

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "blanks"}
Row = tuple[int, list[str]]  # a line's number and its cells


class Rows(Protocol):
    """Consecutive rows of a table."""

    @property
    def lines(self) -> IntArray:
        """Where each row is in its file."""

    def numbers(self, parser: NumberParser) -> tuple[Array, BoolArray]:
        """Every cell as a number or NaN, and which of the NaNs stand for text."""

    def text(self, column: int) -> pa.Array:
        """One column as it was written."""


@dataclass(frozen=True)
class Cells:
    """Rows as one flat array of strings, so that a wide table costs no more than a long one."""

    lines: IntArray
    cells: pa.Array

    def numbers(self, parser: NumberParser) -> tuple[Array, BoolArray]:
        return parser.parse(self.cells, len(self.lines))

    def text(self, column: int) -> pa.Array:
        width = len(self.cells) // len(self.lines)
        return self.cells.take(to_arrow(np.arange(column, len(self.cells), width)))


@dataclass(frozen=True)
class SomeRows:
    """The rows that ``kept`` marks."""

    rows: Rows
    kept: BoolArray

    @property
    def lines(self) -> IntArray:
        return self.rows.lines[self.kept]

    def numbers(self, parser: NumberParser) -> tuple[Array, BoolArray]:
        values, is_text = self.rows.numbers(parser)
        return values[self.kept], is_text[self.kept]

    def text(self, column: int) -> pa.Array:
        return self.rows.text(column).filter(to_arrow(self.kept))


@dataclass
class InputTable:
    """An open table."""

    path: Path
    width: int
    names: list[str] | None
    batches: Iterator[Rows]
    unit: str = "line"  # what `Rows.lines` counts
    notes: list[str] = field(default_factory=list)
    guessed_delimiter: str | None = None
    n_lines: int = 0  # in the file, known once the table has been read and closed
    # The rest is what a format states about itself, where it does.
    typed: bool = False  # only an empty cell is missing, and "NA" is a word
    categorical: frozenset[int] = frozenset()
    label: int | None = None
    opaque: dict[int, str] = field(default_factory=dict)  # the type of each column that is not read

    def place(self, line: int) -> str:
        return f"{self.path}, {self.unit} {line}"


def batched(rows: Iterable[Row], width: int, path: Path, unit: str = "line") -> Iterator[Cells]:
    """Gather single rows, and refuse any that has the wrong length."""
    lines, batch, size = [], [], block_rows([4 * width])
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{path}, {unit} {line} has {counted(len(cells), 'value')}, but the table has "
                f"{width:,} columns. Correct it, or leave it out with --skip {line}."
            )
        lines.append(line)
        batch.append(cells[:width])
        if len(batch) == size:
            yield _cells(lines, batch)
            lines, batch = [], []
    if batch:
        yield _cells(lines, batch)


def _cells(lines: Sequence[int], rows: list[list[str]]) -> Cells:
    return Cells(np.array(lines), pa.array(list(chain.from_iterable(rows)), pa.string()))
