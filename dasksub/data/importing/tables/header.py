"""Where a table starts among the first rows of a file, and whether it has names."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path

from dasksub.data.importing.job import ImportOptions
from dasksub.data.importing.tables.numerals import MISSING, MissingMarks, looks_numeric
from dasksub.data.importing.tables.table import Row
from dasksub.data.limits import check_columns
from dasksub.errors import InputError
from dasksub.phrases import listed

HEAD_ROWS = 200  # from which the layout is worked out
COMMENT_MARKS = ("#", "%", ";;;", "//")
LABEL_NAMES = {"label", "labels", "class", "classes", "classlabel", "target", "y"}
_SPACED_MARK = re.compile(r"(#+:?|%+|;;;|//)(\s+|$)")


@dataclass(frozen=True)
class TableStart:
    """The width of a table, its names, and the line on which its data begins."""

    width: int
    names: list[str] | None
    line: int
    notes: list[str]


def is_comment(cells: list[str], width: int) -> bool:
    """Whether a row is a comment.

    A row as wide as the table may start with a value such as ``#N/A``, ``#3`` or ``%``.
    """
    if not cells[0].startswith(COMMENT_MARKS) or cells[0] in MISSING:
        return False
    return len(cells) != width or bool(_SPACED_MARK.match(cells[0]) and " " in cells[0])


def plain_name(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name)).casefold()


def find_start(head: list[Row], path: Path, options: ImportOptions) -> TableStart:
    """Pass over titles and comments, and take the names if there is a row of them."""
    if not head:
        raise InputError(f"{path} is empty. Export the data again.")
    unmarked = [cells for _, cells in head if not cells[0].startswith(COMMENT_MARKS)]
    lengths = Counter(map(len, reversed(unmarked or [cells for _, cells in head])))
    length = lengths.most_common(1)[0][0]
    check_columns(path, length)
    if length < 2 and not options.delimiter and re.search(r"[,;\t]", head[-1][1][0]):
        raise InputError(
            f"{path} has each whole row in one cell, as a spreadsheet does that opened it with "
            "another separator. Split the cells there with Text to Columns, and save it again."
        )
    if length < 2:
        raise InputError(
            f"{path} has a single column, and needs features and a label. "
            "If it has more, name their separator with --delimiter. If it holds only labels, "
            "give it after the table or array of their samples."
        )
    top = _FirstRows(
        [row for row in head if not is_comment(row[1], length)] or head, length, options
    )
    header, body = top.header_and_body(head, options.header, path)
    if not body:
        raise InputError(f"{path} has a header and no data. Export the data again.")
    names = top.aligned(header, body, path) if header else None
    width = max(len(_trimmed(names or [])), top.width)
    line = body[0][0]
    above = [row for row in head if row[0] < line and row != header]
    if not header and options.header is None:
        _check_titles(above, width, path)
    skipped = [f"line {number}" for number, _ in above]
    notes = [f"Skipped titles or comments: {listed(skipped, 5)}."] if skipped else []
    if header and names and len(names) > len(header[1]):
        notes.append("The header has no name for the first column.")
    return TableStart(width, names and (names + [""] * width)[:width], line, notes)


def _check_titles(titles: list[Row], width: int, path: Path) -> None:
    """Above a table without names, refuse a title that may be names of another count or form."""
    for line, cells in titles:
        pieces = [piece for cell in cells for piece in re.split(r"[,;|\t]", cell) if piece]
        words = " ".join(pieces).split()
        has_label = any(plain_name(word) in LABEL_NAMES for word in words)
        fits = width - 1 <= len(pieces) <= width and len(pieces) > _filled(cells)
        if not cells[0].startswith(COMMENT_MARKS) and len(words) > 1 and (has_label or fits):
            raise InputError(
                f"{path}, line {line} looks like a header, but the rows below it have {width:,} "
                "columns, and it has other separators or another number of names. Correct it, "
                f"name the separator with --delimiter, or leave the line out with --skip {line}."
            )


class _FirstRows:
    """The first rows, of which most have ``length`` cells."""

    def __init__(self, rows: list[Row], length: int, options: ImportOptions) -> None:
        self.rows, self.length = rows, length
        self._missing = MissingMarks(options.missing)
        full = [cells for _, cells in rows if len(cells) == length] or [[""] * length]
        self.width = max(len(_trimmed(cells)) for cells in full)  # without trailing separators
        columns = zip(*full[len(full) // 2 :][:20], strict=True)
        self._numeric = [i for i, column in enumerate(columns) if self._net_numbers(column) > 0]

    def header_and_body(
        self, head: list[Row], has_header: bool | None, path: Path
    ) -> tuple[Row | None, list[Row]]:
        """The row of names, if any, and the rows of data.

        ``head`` has the comments too, and ``has_header`` is the user's word, if any.
        """
        if has_header is False:
            return None, self._after_titles()
        if header := self._row_of_names(path):
            return header, [row for row in self.rows if row[0] > header[0]]
        body = self._after_titles()
        if has_header or self._starts_with_names(body, path):
            return body[0], body[1:]
        return self._commented_names([row for row in head if row[0] < body[0][0]]), body

    def aligned(self, header: Row, body: list[Row], path: Path) -> list[str]:
        """One name for each column. R and UCI leave the first column without one."""
        line, names = header
        if len(names) > self.length or " " in names[0]:
            names = _unmarked(names)
        if len(_trimmed(names)) <= self.length and len(names) >= self.width:
            return names
        if len(names) == self.width - 1:
            if self._first_is_unnamed(names, [cells[0] for _, cells in body]):
                return ["", *names]
            if self._last_is_unnamed(names, [cells[0] for _, cells in body]):
                return names
        raise InputError(
            f"{path}, line {line} has {len(names):,} names for {self.width:,} columns. "
            f"Correct it, or leave it out with --skip {line}."
        )

    def _first_is_unnamed(self, names: list[str], first: list[str]) -> bool:
        """Whether the first column holds row names, as R writes them, or the only text."""
        ends_in_text = self.width - 1 not in self._numeric
        ends_in_label = plain_name(names[-1]) in LABEL_NAMES
        if 0 not in self._numeric:
            return _all_differ(first) or ends_in_label or not ends_in_text
        if not (_all_differ(first) and all(map(str.isdecimal, first))):
            return False
        return first == sorted(first, key=int) or ends_in_label or not ends_in_text

    def _last_is_unnamed(self, names: list[str], first: list[str]) -> bool:
        """Whether the last column is the only text, beside a first that cannot be row names."""
        only_text = self._numeric == list(range(self.width - 1))
        has_label = any(plain_name(name) in LABEL_NAMES - {"y"} for name in names)
        return only_text and not has_label and not (_all_differ(first) and _all_whole(first))

    def _row_of_names(self, path: Path) -> Row | None:
        """The fullest row above the data that has words where the data has numbers."""
        above = takewhile(lambda row: not self._is_data(row[1]), self.rows)
        rows = [row for row in above if self._numeric and self._could_name(row[1])]
        rows = [row for row in rows if not row[1][0].startswith(COMMENT_MARKS)] or rows[-1:]
        most = max((_filled(cells) for _, cells in rows), default=0)
        rows = [row for row in rows if _filled(row[1]) == most]
        if len(rows) > 1:
            first, second = rows[0][0], rows[1][0]
            raise InputError(
                f"{path}: lines {first} and {second} both hold words where the data has numbers. "
                f"Keep one as the header, and leave the other out, as in --skip {second}."
            )
        return rows[0] if rows else None

    def _after_titles(self) -> list[Row]:
        return [*dropwhile(self._is_title, self.rows[:-1]), self.rows[-1]]

    def _starts_with_names(self, rows: list[Row], path: Path) -> bool:
        """Judge a first row that is of the same kind as the data: numbers, or words."""
        line, first = rows[0]
        rest = [cells for _, cells in rows[1:] if len(cells) == self.length]
        if len(first) != self.length:
            return False
        is_new = [all(cells[i] != first[i] for cells in rest) for i in range(self.width)]
        named = (plain_name(cell) in LABEL_NAMES - {"y"} for cell in first)
        if any(new and name for new, name in zip(is_new, named, strict=False)):
            return True
        if not self._numeric:
            if all(is_new) or sum(is_new) <= self.width / 2:
                return all(is_new)
        elif not _counts_up(first[: self.width]):
            return False
        elif self.width >= 20 or not any(map(_all_whole, rest)):
            return True  # pandas names its columns 0, 1, 2, ...
        raise InputError(
            f"{path}, line {line} could be column names or a sample. Add --header or --no-header."
        )

    def _commented_names(self, above: list[Row]) -> Row | None:
        """The names in the last comment above the data, which is where numpy writes them."""
        if above and self._numeric:
            cells = _unmarked(above[-1][1])
            if cells != above[-1][1] and len(cells) == self.length and self._could_name(cells):
                return above[-1]
        return None

    def _net_numbers(self, cells: list[str] | tuple[str, ...]) -> int:
        """How many more numbers than words there are."""
        return sum(1 if looks_numeric(c) else -1 for c in cells if c not in self._missing)

    def _numeric_evidence(self, cells: list[str]) -> int:
        same_columns = len(cells) == self.length
        return self._net_numbers([cells[i] for i in self._numeric] if same_columns else cells)

    def _is_data(self, cells: list[str]) -> bool:
        is_full = len(cells) == self.length and _filled(cells) > self.width / 2
        return is_full and self._numeric_evidence(cells) >= 0

    def _could_name(self, cells: list[str]) -> bool:
        fits = self.width - 1 <= len(cells) and len(_trimmed(cells)) <= self.length
        is_full = _filled(cells) > max(1, self.width / 2)
        return fits and is_full and self._numeric_evidence(cells) < 0

    def _is_title(self, row: Row) -> bool:
        cells = row[1]
        if _filled(cells) == 1 or len(cells) == self.length:
            return _filled(cells) == 1 and self._net_numbers(cells) < 0
        # Names for half the columns or more may be a header above unquoted decimal commas.
        return (
            not self.length / 2 <= len(cells) <= self.length + 1 and self._net_numbers(cells) <= 0
        )


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)]


def _unmarked(cells: list[str]) -> list[str]:
    if not (mark := _SPACED_MARK.match(cells[0])):
        return cells
    return [cells[0][mark.end() :], *cells[1:]] if " " in cells[0] else cells[1:]


def _all_differ(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells)


def _all_whole(cells: list[str]) -> bool:
    return all(cell.lstrip("-").isdecimal() for cell in cells if cell)


def _counts_up(cells: list[str]) -> bool:
    cells = cells[1:] if cells[0] == "" else cells
    counted = [str(i) for i in range(len(cells) + 1)]
    return len(cells) > 2 and cells in (counted[:-1], counted[1:])
