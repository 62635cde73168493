"""What all the plots share. Each is laid out to stay whole at a column's width of 3.4 inches."""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubplotParams
from matplotlib.transforms import offset_copy

from dasksub.arrays import Array
from dasksub.phrases import printable

WIDTH, COLUMN = 5.0, 3.4  # inches
TEXT, SMALL, TINY = 9, 8, 6.5  # points
MOST_LINES, _MOST_NAMES = 10, 40
_MOST_WRITTEN = (30, 16)  # rows and columns of a matrix that still have room for numbers
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_LETTER = 0.58 / 72  # a character's usual width in inches, for each point of its size
_LEGEND: dict[str, Any] = {"frameon": False, "fontsize": SMALL, "title_fontsize": TINY}
_LEGEND |= {"handlelength": 2.6, "handletextpad": 0.4, "columnspacing": 0.9}
_LEGEND |= {"labelspacing": 0.25, "borderpad": 0}


def new_figure(width: float = WIDTH) -> Figure:
    """A pyplot figure, which a notebook or `pyplot.show` displays."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, 0.75 * width), layout="constrained")


def on_figure(figure: Figure, draw: Callable[[Axes], Any]) -> Axes:
    """Draw on an empty figure, and make it tall enough for the data besides all that is written."""
    draw(ax := figure.add_subplot())
    whole, data = ax.get_tightbbox() or ax.bbox, ax.bbox
    written = (whole.height - data.height) / figure.dpi
    rows = len(ax.get_yticks()) * 1.6 * SMALL / 72
    figure.set_figheight(max(0.52 * figure.get_figwidth(), min(rows, 6)) + written + 0.1)
    return ax


def make_room(ax: Axes) -> Axes:
    """Lay out a user's figure, unless they have, as a legend would fall off its lower edge."""
    figure = ax.figure.figure
    is_untouched = vars(figure.subplotpars) == vars(SubplotParams())
    has_grid = all(one.get_subplotspec() for one in figure.axes)
    if is_untouched and has_grid and figure.get_layout_engine() is None:
        figure.set_layout_engine("tight", pad=0.4)  # unlike "constrained", it allows tight_layout()
    return ax


def inches(ax: Axes) -> float:
    """The width that the axes have, together with their labels."""
    spec, width = ax.get_subplotspec(), ax.figure.bbox.width / ax.figure.dpi
    if spec is None:
        return ax.bbox.width / ax.figure.dpi
    return width * len(spec.colspan) / spec.get_gridspec().ncols


def letters(width: float, size: float = TEXT) -> int:
    """About how many characters of this size go into so many inches."""
    return max(8, int(width / (size * _LETTER)))


def fit_text(words: str, width: int = 60, lines: int = 3) -> str:
    """The words wrapped, with no dollar sign that matplotlib would read as mathematics."""
    pieces = textwrap.wrap(printable(words), width, break_on_hyphens=False)
    kept = "\n".join(pieces[:lines]) + ("…" if len(pieces) > lines else "")
    return kept.replace("$", r"\$")


def style(number: int, **more: Any) -> dict[str, Any]:
    """The look of the n-th line. Marker and dashes differ too, for print without colour."""
    return {
        "color": colormaps["tab10"](number % 10),
        "marker": "osD^v<P>*p"[number % 10],
        "linestyle": _DASHES[number % len(_DASHES)],
        "linewidth": 1.2,
        "markersize": 4,
        "markerfacecolor": "white" if number % 2 else None,
    } | more


def label_axes(ax: Axes, title: str, x: str, y: str) -> Axes:
    """Set the title and the axes' labels. They wrap again if the figure is made narrower."""
    room = letters(inches(ax) - 0.8)
    ax.set_title(fit_text(title, room, 4), fontsize=TEXT, loc="left", wrap=True)
    ax.set_xlabel(fit_text(x, room), fontsize=TEXT, wrap=True)
    ax.set_ylabel(fit_text(y, 28), fontsize=TEXT)
    ax.spines[["top", "right"]].set_visible(False)
    for axis in (ax.xaxis, ax.yaxis):
        if not axis.get_tick_params().get("labelsize"):
            axis.set_tick_params(which="both", labelsize=SMALL)
    return ax


def legend(
    ax: Axes, handles: Sequence[Any], labels: Sequence[str], notes: Sequence[str] = ()
) -> None:
    """Put a legend and its notes below the axes' label, which must be set by now."""
    if not handles and not notes:
        return
    width = inches(ax) if inches(ax) > WIDTH else min(inches(ax), COLUMN)
    labels = [fit_text(label, letters(width - 0.7, SMALL) - 6, 2) for label in labels]
    below = (ax.bbox.y0 - (ax.xaxis.get_tightbbox() or ax.bbox).y0) / ax.figure.dpi
    is_aside = bool(ax.images) or ax.yaxis_inverted()  # long names push the axes to the right
    for n_columns in range(max(1, min(len(labels), 5)), 0, -1):
        drawn = ax.legend(
            handles,
            [f" {label}" if label.startswith("_") else label for label in labels],  # not hidden
            title=fit_text(" ".join(notes), letters(width - 0.5, TINY), 8) or None,
            loc="upper right" if is_aside else "upper center",
            bbox_to_anchor=(1 if is_aside else 0.5, 0),
            bbox_transform=offset_copy(ax.transAxes, ax.figure.figure, y=-below),
            ncols=n_columns,
            **_LEGEND,
        )
        if drawn.get_window_extent().width <= (width - 0.65) * ax.figure.dpi:
            break


def name_ticks(ax: Axes, side: str, names: Sequence[str], most: int = _MOST_NAMES) -> None:
    """Name the ticks of side "x" or "y", thinned and turned if they are crowded."""
    width = min(inches(ax), COLUMN) - 0.9 if inches(ax) <= WIDTH else inches(ax) - 0.9
    step = math.ceil(
        len(names) / (most if side == "y" else min(most, max(4, int(width * 72 / TINY))))
    )
    count = len(names[::step])
    shown = [fit_text(name, 20, 2 if count <= 8 else 1) for name in names[::step]]
    size = TINY if count > 16 else SMALL
    longest = max(len(line) for name in shown for line in name.split("\n"))
    is_crowded = side == "x" and (longest + 0.5) * count > letters(width, size)
    turned = {"rotation": 90, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    axis = getattr(ax, f"{side}axis")
    axis.set_tick_params(labelsize=size)
    axis.set_ticks(range(0, len(names), step), shown, **(turned if is_crowded else {}))


def matrix(
    ax: Axes,
    values: Array,
    words: Callable[[int, int], str],
    rows: Sequence[str],
    columns: Sequence[str],
    meaning: str,
    **look: Any,
) -> None:
    """Coloured cells, with ``words(row, column)`` in them where there is room, and their scale."""
    image = ax.imshow(values, aspect="auto", interpolation="nearest", **look)
    is_square = list(rows) == list(columns[: len(rows)])  # the figure grows with its rows' names
    most = _MOST_WRITTEN[1] if is_square else _MOST_NAMES
    name_ticks(ax, "x", columns, most)
    name_ticks(ax, "y", rows, most)
    if np.less_equal(values.shape, _MOST_WRITTEN).all():
        colours = image.to_rgba(values)
        is_dark = (colours[..., :3] @ [0.3, 0.6, 0.1] < 0.5) & (colours[..., 3] > 0)
        written = {place: words(*place) for place in np.ndindex(values.shape)}
        longest = max(1, *map(len, written.values()))
        room = inches(ax) - 1.2 - min(20, max(map(len, rows))) * SMALL * _LETTER
        size = min(SMALL, room / len(columns) / (longest + 0.3) / _LETTER)
        for (row, column), word in written.items():
            if word and size >= 4:
                ink = "white" if is_dark[row, column] else "black"
                ax.text(column, row, word, ha="center", va="center", color=ink, fontsize=size)
    scale = ax.figure.colorbar(image, ax=ax, aspect=30)
    scale.set_label(fit_text(meaning, 32), fontsize=SMALL)
    scale.ax.tick_params(labelsize=SMALL)
