"""Text in rows and columns, which every table becomes. It shows itself as plain text or HTML."""

import html
from dataclasses import dataclass, field

from dasksub.phrases import printable
from dasksub.results.tables.plain_text import TextLayout, terminal_width, wrapped

# These classes keep a notebook from reading a name between dollar signs as mathematics.
NOT_MATHEMATICS = "tex2jax_ignore mathjax_ignore"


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

    def layout(self) -> TextLayout:
        """The header and rows, laid out for the terminal's present width."""
        return TextLayout(self.header, self.rows, self.n_labels, terminal_width())

    def __repr__(self) -> str:
        layout = self.layout()
        blocks = [wrapped([self.title], layout.width), *map(layout.draw, layout.panels)]
        if self.footnotes:
            blocks.append(wrapped(self.footnotes, layout.width))
        return "\n\n".join(map("\n".join, blocks))

    def _repr_html_(self) -> str:
        header, body = _html_row(self.header, "th"), (_html_row(row, "td") for row in self.rows)
        rows, footnotes = "\n".join(body), "<br>".join(map(escaped, self.footnotes))
        return (
            f'<div class="grid {NOT_MATHEMATICS}"><table>'
            f"<caption>{escaped(self.title)}</caption>\n<thead>{header}</thead>\n"
            f"<tbody>{rows}</tbody></table><p><small>{footnotes}</small></p></div>"
        )


def escaped(words: str) -> str:
    """As HTML that shows this very text."""
    return html.escape(printable(words))


def _html_row(cells: list[str], tag: str) -> str:
    tagged = (f'<{tag} style="text-align:left">{escaped(words)}</{tag}>' for words in cells)
    return f"<tr>{''.join(tagged)}</tr>"
