"""What all the plots share."""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dasksub.arrays import Array
from dasksub.phrases import printable

SIZE = (6.4, 4.0)
_MOST_TICKS = 40
_MOST_WRITTEN = 16  # cells along a side of a matrix that still have room for a number


def new_figure() -> Figure:
    """A pyplot figure, which a notebook or `pyplot.show` displays."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=SIZE, layout="constrained")


def new_axes() -> Axes:
    return new_figure().add_subplot()


def fit_text(words: str, width: int = 60, lines: int = 3) -> str:
    """The words wrapped, with no dollar sign that matplotlib would read as mathematics."""
    pieces = textwrap.wrap(printable(words), width, break_on_hyphens=False)
    kept = "\n".join(pieces[:lines]) + ("…" if len(pieces) > lines else "")
    return kept.replace("$", r"\$")


def style(number: int, **more: Any) -> dict[str, Any]:
    """The look of the n-th line. Colour and marker both differ, for readers who see no colour."""
    return {"color": colormaps["tab10"](number % 10), "marker": "osD^vPX"[number % 7]} | more


def label_axes(ax: Axes, title: str, x: str, y: str) -> Axes:
    """Set the title and the axes' labels."""
    ax.set_title(fit_text(title), fontsize="medium", loc="left")
    ax.set(xlabel=fit_text(x), ylabel=fit_text(y, 40))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], title: str = "") -> None:
    """Put a legend to the right of the axes."""
    ax.legend(
        handles,
        [fit_text(label, 28) for label in labels],
        title=title or None,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        title_fontsize="small",
    )


def name_ticks(ax: Axes, side: str, names: Sequence[str]) -> None:
    """Name the ticks of side "x" or "y", thinned and slanted if they are crowded."""
    step = math.ceil(len(names) / _MOST_TICKS)
    shown = [fit_text(name, 20, 2) for name in names[::step]]
    is_crowded = side == "x" and max(map(len, shown)) * len(shown) > 44
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    size = "x-small" if len(shown) > 20 else "small"
    getattr(ax, f"set_{side}ticks")(range(0, len(names), step), shown, fontsize=size, **slant)


def matrix(
    ax: Axes,
    values: Array,
    words: Callable[[int, int], str],
    rows: Sequence[str],
    columns: Sequence[str],
    **look: Any,
) -> Any:
    """Coloured cells, with ``words(row, column)`` in them where there is room."""
    image = ax.imshow(values, aspect="auto", interpolation="nearest", **look)
    name_ticks(ax, "x", columns)
    name_ticks(ax, "y", rows)
    if max(values.shape) <= _MOST_WRITTEN:
        colours = image.to_rgba(values)
        is_dark = (colours[..., :3] @ [0.3, 0.6, 0.1] < 0.5) & (colours[..., 3] > 0)
        size = "x-small" if len(columns) > 8 else "small"
        for row, column in np.ndindex(values.shape):
            if word := words(row, column):
                ink = "white" if is_dark[row, column] else "black"
                ax.text(column, row, word, ha="center", va="center", color=ink, fontsize=size)
    return image
