"""Figures as files that a journal takes."""

from pathlib import Path
from typing import IO

import matplotlib
from matplotlib.figure import Figure

FORMATS = ("pdf", "svg", "png")
_UNDATED = {"pdf": ["CreationDate"], "svg": ["Date", "Creator"], "png": []}


def save(figure: Figure, file: Path | IO[bytes], kind: str, *, text_as_text: bool = False) -> None:
    """Write the figure at its own size. ``text_as_text`` leaves an SVG's fonts to its reader."""
    # Type 42 is TrueType; many publishers refuse matplotlib's usual Type 3.
    fonts = "none" if text_as_text else "path"
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.fonttype": fonts}):
        dpi = 100 if text_as_text else 300
        figure.savefig(file, format=kind, dpi=dpi, metadata=dict.fromkeys(_UNDATED[kind]))
