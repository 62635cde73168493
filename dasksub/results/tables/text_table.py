"""Text in rows and columns, which every table becomes before it is drawn in some format."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class TextTable:
    """The first ``n_labels`` columns name the rows."""

    title: str
    header: list[str]
    rows: list[list[str]]
    n_labels: int = 1
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        from dasksub.results.tables.plain_text import Drawing, terminal_width

        return str(Drawing(self, terminal_width()))

    def _repr_html_(self) -> str:
        from dasksub.results.tables.markup import as_html

        return as_html(self)


def spelled(key: Sequence[str], axes: Sequence[str]) -> str:
    """Labels in one phrase, for a place where their axes are not named."""
    named = list(zip(axes, key, strict=True))
    used = [label for axis, label in named if label != "none" or axis == "dataset"]
    return ", ".join(used or [f"no {axis}" for axis in axes])
