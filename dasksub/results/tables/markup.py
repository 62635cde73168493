"""A table as Markdown or LaTeX. In both, a name stays the text that it is."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping

from dasksub.errors import InputError
from dasksub.phrases import printable
from dasksub.results.tables.text_table import BEST, TIED, TextTable, panels

_PAGE_ROWS, _PAGE_CHARACTERS, _WIDE_CHARACTERS = 40, 88, 120
_MOST_FLOATS = 12  # LaTeX can hold back only so many tables
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)")
_LATEX = {character: f"\\{character}" for character in "%&#$_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "æ": r"\ae{}",
    "ł": r"\l{}",
}
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENTS = dict(zip(_COMBINING, "`'^~=u.\"rHvc", strict=True))
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi"
_LATEX |= {chr(0x3B1 + place): f"$\\{name}$" for place, name in enumerate(_GREEK.split())}
_LATEX |= {"π": r"$\pi$", "ρ": r"$\rho$", "σ": r"$\sigma$", "τ": r"$\tau$"}


def as_markdown(table: TextTable, caption: str | None = None) -> str:
    """The title or ``caption``, a pipe table and the footnotes, as paragraphs."""
    header, *rows = _written(table, _markdown, {BEST: "**{}**", TIED: "_{}_"})
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    notes = table.notes({BEST: "Bold", TIED: "Italic"})
    paragraphs = [_markdown(caption or table.title), "\n".join(lines), *map(_markdown, notes)]
    return "\n\n".join(paragraphs) + "\n"


def as_latex(
    table: TextTable, caption: str | None = None, label: str | None = None, wide: bool = False
) -> str:
    """A booktabs table for ``\\input``. One that overflows a page continues in others.

    The ``caption`` is text, and takes the title's place before the footnotes. A ``wide`` table
    spans both columns of a page.
    """
    if label is not None and not re.fullmatch(r"[\w:./+-]+", label, re.ASCII):
        raise InputError(
            f'LaTeX cannot take the label "{printable(label)}". Use letters, digits and : . / + - _'
        )
    notes = table.notes({BEST: "Bold", TIED: "Underlined"})
    heading = (caption or table.title).rstrip()
    heading = " ".join([heading if heading.endswith((".", "?", "!")) else f"{heading}.", *notes])
    written = _written(table, _latex, {BEST: r"\textbf{{{}}}", TIED: r"\underline{{{}}}"})
    lines = [r"% Needs \usepackage{booktabs}."]
    for number, (places, columns) in enumerate(_page_sized(table, wide)):
        header, *rows = [" & ".join(written[i][j] for j in columns) + r" \\" for i in (0, *places)]
        alignment = "l" * table.n_labels + "c" * (len(columns) - table.n_labels)
        lines += [
            rf"\begin{{table{'*' * wide}}}",
            rf"\caption{{{_latex('Continued.' if number else heading)}}}",
            *([rf"\label{{{label}}}"] if label and not number else []),
            r"\smallskip\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            rf"\end{{table{'*' * wide}}}",
        ]
        if (number + 1) % _MOST_FLOATS == 0:
            lines.append(r"\clearpage")
    return "\n".join(lines) + "\n"


def _written(
    table: TextTable, escape: Callable[[str], str], looks: Mapping[str, str]
) -> list[list[str]]:
    """The header and rows in some markup, given its template for each kind of emphasis."""
    header, *rows = [list(map(escape, row)) for row in (table.header, *table.rows)]
    for (row, column), kind in table.emphasis.items():
        rows[row][column] = looks[kind].format(rows[row][column])
    return [header, *rows]


def _page_sized(table: TextTable, wide: bool) -> Iterator[tuple[range, list[int]]]:
    """The rows, counted from 1, and the columns of each part. Every part has the labels."""
    widths = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    rows, room = range(1, len(table.rows) + 1), _WIDE_CHARACTERS if wide else _PAGE_CHARACTERS
    for start in range(0, max(len(rows), 1), _PAGE_ROWS):
        for panel in panels(widths, range(table.n_labels), room):
            yield rows[start : start + _PAGE_ROWS], panel


def _markdown(words: str) -> str:
    if re.fullmatch(r"[\d.]+ \[[\d., ]+\]", words):  # a figure and its interval
        return words
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(words))


def _latex(words: str) -> str:
    written = "".join(map(_latex_character, unicodedata.normalize("NFC", printable(words))))
    # Empty braces break up a ligature, and keep the line before from taking [ or * as its own.
    return re.sub(r"(?<=-)(?=-)|(?<=')(?=')|^(?=\s*[\[*])", "{}", written)


def _latex_character(character: str) -> str:
    """pdflatex stops at a character that it has no glyph for, so that gets its code point."""
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    return rf"\textless{{}}U+{ord(character):04X}\textgreater{{}}"
