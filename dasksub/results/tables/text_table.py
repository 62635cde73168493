"""Text in rows and columns, which every table becomes. It shows itself as plain text or HTML."""

import html
import shutil
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from dasksub.phrases import printable, printable_lines

# These classes keep a notebook from reading a name between dollar signs as mathematics.
NOT_MATHEMATICS = "tex2jax_ignore mathjax_ignore"
_GAP = 2
_LONGEST_WORD = 24  # of a header or label, before it is broken
BEST, TIED = "best", "tied"
_SIGNS, _TAGS = {BEST: "#", TIED: "="}, {BEST: "strong", TIED: "u"}


@dataclass(frozen=True)
class TextTable:
    """A finished table, which prints to the terminal's width and shows as HTML in a notebook.

    Attributes
    ----------
    title : str
        The metric, and whatever is the same in every cell.
    header : list of str
        A heading for each column.
    rows : list of list of str
        The labels of each row, then its cells.
    n_labels : int
        How many of the first columns hold labels.
    footnotes : list of str
        What the spreads and marks in the cells mean.
    emphasis : dict
        "best" or "tied" for some (row, column) of ``rows``. Each format shows it in its own way.
    meanings : dict
        What each kind of emphasis means here.

    Examples
    --------
    >>> import dasksub
    >>> table = dasksub.open_results("results/digits").table()
    >>> table.title
    'Test accuracy (%): digits, holdout'
    >>> [row[: table.n_labels] for row in table.rows]
    [['pixels 0'], ['pixels 0.3']]
    """

    title: str
    header: list[str]
    rows: list[list[str]]
    n_labels: int = 1
    footnotes: list[str] = field(default_factory=list)
    emphasis: dict[tuple[int, int], str] = field(default_factory=dict)
    meanings: dict[str, str] = field(default_factory=dict)

    def notes(self, looks: Mapping[str, str]) -> list[str]:
        """The footnotes, with one for each kind of emphasis, given the name of its look."""
        used = set(self.emphasis.values())
        meant = [
            f"{looks[kind]}: {words}." for kind, words in self.meanings.items() if kind in used
        ]
        return [*self.footnotes, *meant]

    def layout(self, width: int | None = None) -> "TextLayout":
        """The header and rows, laid out for this width, or for the terminal's."""
        rows = [list(row) for row in self.rows]
        for (row, column), kind in self.emphasis.items():
            first, *rest = rows[row][column].split("\n")
            rows[row][column] = "\n".join([f"{first} {_SIGNS[kind]}", *rest])
        return TextLayout(self.header, rows, self.n_labels, width or terminal_width())

    def __repr__(self) -> str:
        layout = self.layout()
        blocks = [wrapped([self.title], layout.width), *map(layout.draw, layout.panels)]
        if notes := self.notes({kind: f"Marked {sign}" for kind, sign in _SIGNS.items()}):
            blocks.append(wrapped(notes, layout.width))
        return "\n\n".join(map("\n".join, blocks))

    def in_html(self) -> tuple[list[str], list[list[str]], str]:
        """The HTML of each heading, of each cell with its emphasis, and of the footnotes."""
        header, *body = [list(map(escaped, row)) for row in (self.header, *self.rows)]
        for (row, column), kind in self.emphasis.items():
            body[row][column] = f"<{_TAGS[kind]}>{body[row][column]}</{_TAGS[kind]}>"
        notes = self.notes({BEST: "Bold", TIED: "Underlined"})
        return header, body, "<br>".join(map(escaped, notes))

    def _repr_html_(self) -> str:
        header, body, footnotes = self.in_html()
        rows = "\n".join(_html_row(row, "td") for row in body)
        return (
            f'<div class="grid {NOT_MATHEMATICS}"><table>'
            f"<caption>{escaped(self.title)}</caption>\n<thead>{_html_row(header, 'th')}</thead>\n"
            f"<tbody>{rows}</tbody></table><p><small>{footnotes}</small></p></div>"
        )


def escaped(words: str) -> str:
    """As HTML that shows this very text."""
    return html.escape(printable(words))


def _html_row(cells: list[str], tag: str) -> str:
    tagged = (f'<{tag} style="text-align:left">{words}</{tag}>' for words in cells)
    return f"<tr>{''.join(tagged)}</tr>"


def terminal_width() -> int:
    """The terminal's columns: 80 if unknown, and at least 40."""
    return max(40, shutil.get_terminal_size((80, 24)).columns)


def wrapped(paragraphs: Iterable[str], width: int) -> list[str]:
    """The paragraphs as printable lines of this width, each with a hanging indent."""
    wrapper = textwrap.TextWrapper(width, subsequent_indent="  ", break_on_hyphens=False)
    return [line for words in paragraphs for line in wrapper.wrap(printable(words))]


def label_phrase(key: Sequence[str], axes: Sequence[str]) -> str:
    """Labels in one phrase, for a place where their axes are not named."""
    named = list(zip(axes, key, strict=True))
    used = [label for axis, label in named if label != "none" or axis == "dataset"]
    return ", ".join(used or [f"no {axis}" for axis in axes])


class TextLayout:
    """A table's columns, fitted to a width.

    Headers wrap first; then leading labels become headings; then columns move to a further panel.
    `rich.Table` fits a width only by narrowing columns, which breaks the figures of a wide table.
    """

    def __init__(self, header: list[str], rows: list[list[str]], n_labels: int, width: int) -> None:
        self.width, self._n_labels = width, n_labels
        self._header = list(map(printable, header))
        self._rows = [
            [*map(printable, row[:n_labels]), *map(printable_lines, row[n_labels:])] for row in rows
        ]
        self._widths, self._n_headings = self._measure()
        self.panels = panels(self._widths, range(self._n_headings, n_labels), width)

    def draw(self, columns: list[int]) -> list[str]:
        """The lines of one of the `panels`."""
        widths, first = [self._widths[column] for column in columns], self._n_headings
        lines = _row_lines([self._header[column] for column in columns], widths)
        lines.append((" " * _GAP).join("-" * size for size in widths))
        for above, row in zip([[], *self._rows], self._rows, strict=False):
            if first and row[:first] != above[:first]:
                heading = label_phrase(row[:first], self._header[:first])
                if above:
                    lines.append("")
                lines += wrapped([f"{heading}:"], self.width)
            repeats = [c for c in range(self._n_labels - 1) if row[: c + 1] == above[: c + 1]]
            lines += _row_lines(["" if c in repeats else row[c] for c in columns], widths)
        return lines

    def _measure(self) -> tuple[list[int], int]:
        """Each column's width, and how many of the leading labels become headings."""
        n_labels = self._n_labels
        body = [
            max((cell_len(line) for row in self._rows for line in row[i].split("\n")), default=1)
            for i in range(len(self._header))
        ]
        widths = list(map(max, body, map(cell_len, self._header)))
        if _total(widths) <= self.width:
            return widths, 0
        for column in range(n_labels, len(widths)):
            word = max(map(cell_len, self._header[column].split()), default=1)
            widths[column] = min(max(body[column], min(word, _LONGEST_WORD)), self.width // 2)
        last = n_labels - 1
        n_headings = next((n for n in range(last) if _total(widths[n:]) <= self.width), last)
        room = self.width - _total(widths[n_labels:]) - _GAP
        word = max((cell_len(word) for row in self._rows for word in row[last].split()), default=1)
        fits = room >= max(self.width // 6, min(word, _LONGEST_WORD))
        widths[last] = min(widths[last], room if fits else self.width * 2 // 5)
        return widths, n_headings


def panels(widths: list[int], labels: range, width: int) -> list[list[int]]:
    """The columns after ``labels`` in groups that fit the width, each led by the labels."""
    found = [[*labels]]
    for column in range(labels.stop, len(widths)):
        is_full = _total([widths[one] for one in [*found[-1], column]]) > width
        if is_full and len(found[-1]) > len(labels):
            found.append([*labels])
        found[-1].append(column)
    return found


def _total(widths: list[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _row_lines(cells: list[str], widths: list[int]) -> list[str]:
    folded = [_fold(words, size) for words, size in zip(cells, widths, strict=True)]
    return [
        "".join(
            words + " " * (size + _GAP - cell_len(words))
            for words, size in zip(line, widths, strict=True)
        ).rstrip()
        for line in zip_longest(*folded, fillvalue="")
    ]


def _fold(words: str, width: int) -> list[str]:
    lines = []
    for line in words.split("\n"):
        if cell_len(line) <= width:
            lines.append(line)
        else:
            pieces = textwrap.wrap(line, width, break_on_hyphens=False)
            lines += [chopped for piece in pieces for chopped in chop_cells(piece, width)]
    return lines
