"""Plots of one evaluation's predictions: its confusion, its mistakes and one sample's working."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from dasksub.arrays import Array, FloatArray
from dasksub.errors import InputError
from dasksub.results.evaluations import Evaluations
from dasksub.results.parameter_values import listing, text
from dasksub.results.plots import canvas
from dasksub.results.tables import single_evaluation
from dasksub.results.tables.single_evaluation import SingleEvaluation, class_name
from dasksub.store.blocks import scores

if TYPE_CHECKING:
    from dasksub.results.plots.replay import ExplainedSample

_MOST_MISTAKES, _MOST_ATOMS, _MOST_BARS = 120, 8, 20
_RIGHT, _WRONG, _OTHER = "tab:blue", "mistyrose", "0.75"


def confusion(results: Evaluations, one: SingleEvaluation, ax: Axes) -> Axes:
    """Draw `Plots.confusion`."""
    table = single_evaluation.confusion(results, one.position)
    counts = table.to_numpy()
    shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    rows, columns = (list(map(text, side)) for side in (table.index, table.columns))

    def words(row: int, column: int) -> str:
        return str(counts[row, column] or "")

    meaning, look = "% of the class's test samples", {"cmap": "Blues", "vmin": 0, "vmax": 100}
    canvas.matrix(ax, shares, words, rows, columns, meaning, **look)
    return canvas.label_axes(ax, one.title, "Predicted class", "True class")


def mistakes(results: Evaluations, one: SingleEvaluation, count: int, figure: Figure) -> Figure:
    """Draw `Plots.mistakes`."""
    from dasksub.results.plots.replay import Replay

    if not 1 <= count <= _MOST_MISTAKES:
        raise InputError(f"count = {count}: ask for 1 to {_MOST_MISTAKES} mistakes.")
    records, classes = results.records(one.position), results.classes(one.position)
    wrong = records[records["prediction"] != records["label"]]
    worst, replay = _worst_first(wrong)[:count], Replay(results, one.position)
    width = figure.get_figwidth()
    across = min(6, max(2, int(width / 0.8)))
    lines, side = math.ceil(len(worst) / across), width / across
    figure.set_figheight(0.5 + (side + 0.35) * lines)
    for place, record in enumerate(worst, 1):
        ax = figure.add_subplot(lines, across, place)
        _draw(ax, replay.given(record))
        label, said = (class_name(classes, record[name]) for name in ("label", "prediction"))
        words = canvas.fit_text(f"{label} as {said}", canvas.letters(side - 0.1, canvas.TINY))
        ax.set_title(words, fontsize=canvas.TINY if len(words) > 10 else canvas.SMALL, pad=3)
        ax.set_xlabel(f"row {record['row']}", fontsize=canvas.TINY, labelpad=2)
    order = "first" if scores(records) is None else "worst"
    what = f"the {order} {len(worst)} of {len(wrong):,} mistakes" if len(wrong) else "no mistakes"
    _heading(figure, f"{one.title}: {what}")
    return figure


def explain(results: Evaluations, one: SingleEvaluation, row: int | None, figure: Figure) -> Figure:
    """Draw `Plots.explain`."""
    from dasksub.results.plots.replay import Replay

    records, classes = results.records(one.position), results.classes(one.position)
    matching = _worst_first(records) if row is None else records[records["row"] == row]
    if not len(matching):
        raise InputError(f"Row {row} is not a test row here. These are: {listing(records['row'])}.")
    record = matching[0]
    width = figure.get_figwidth()
    shown = Replay(results, one.position).explain(record, min(_MOST_ATOMS, int(width / 0.6)))
    found, label = shown.explanation, int(record["label"])

    heights = [0.6 + width / 5, *([0.7 + width / 9] if shown.atoms else []), 1.7]
    figure.set_figheight(0.4 + sum(heights))
    panels = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)
    top, *middle, bottom = panels.flat
    has_features = bool(results.states[one.position].config.stages["features"])
    _sample_and_fit(top, shown, has_features)
    if shown.atoms:
        _atoms(middle[0], shown, classes, label)
    _residuals(bottom.subplots(), found.residuals, classes, label, found.prediction)
    own, said = class_name(classes, label), class_name(classes, found.prediction)
    verdict = f"{own}, rightly" if label == found.prediction else f"{own} taken for {said}"
    _heading(figure, f"{one.title}, row {record['row']}: {verdict}")
    return figure


def _heading(figure: Figure | SubFigure, words: str, size: float = canvas.TEXT) -> None:
    room = canvas.letters(figure.bbox.width / figure.dpi - 0.1, size)
    figure.suptitle(canvas.fit_text(words, room, 4), fontsize=size, wrap=True)


def _sample_and_fit(panel: SubFigure, shown: "ExplainedSample", has_features: bool) -> None:
    found = shown.explanation
    vectors = {"fit": found.reconstruction, "error set aside": found.error}
    if has_features:
        vectors = {"features": found.sample} | vectors
    if (weights := getattr(found, "pixel_weights", None)) is not None:
        vectors["pixel weights"] = weights
    first, *others = panel.subplots(1, 1 + len(vectors))
    room = canvas.letters(canvas.inches(first), canvas.SMALL)
    _draw(first, shown.given).set_title("sample", fontsize=canvas.SMALL)
    span = {"vmin": found.sample.min(), "vmax": found.sample.max()}
    reach = np.abs(found.sample).max()
    for ax, (name, vector) in zip(others, vectors.items(), strict=True):
        look, key = span, ""
        if vector is found.error:
            look, key = {"vmin": -reach, "vmax": reach, "cmap": "RdBu_r"}, "red: above the fit"
        elif vector is weights:
            look, key = {"vmin": 0, "vmax": 1}, "black: ignored"
        _draw(ax, vector.reshape(shown.shape), **look)
        ax.set_title(canvas.fit_text(name, room), fontsize=canvas.SMALL)
        if ax.images and ax.images[0].get_array().ndim == 2:
            ax.set_xlabel(canvas.fit_text(key, room), fontsize=canvas.TINY)


def _atoms(panel: SubFigure, shown: "ExplainedSample", classes: list[Any], label: int) -> None:
    found = shown.explanation
    heading = f"the {len(shown.atoms)} heaviest of {len(found.atoms):,} atoms: class and weight"
    _heading(panel, heading, canvas.SMALL)
    for place, atom in enumerate(shown.atoms):
        ax = _draw(panel.add_subplot(1, max(len(shown.atoms), 5), place + 1), atom)
        own = found.atom_classes[place]
        words = f"{canvas.fit_text(class_name(classes, own), 9, 1)}\n{found.weights[place]:+.3f}"
        ax.set_xlabel(words, fontsize=canvas.TINY, color=_RIGHT if own == label else "black")


def _worst_first(records: Array) -> Array:
    """Mistakes first, by how far their own class lies behind the best other, if that is known."""
    is_right = records["prediction"] == records["label"]
    if (found := scores(records)) is None:
        return records[np.argsort(is_right, kind="stable")]
    others, own = found.astype(float), (np.arange(len(records)), records["label"])
    others[own] = -np.inf
    with np.errstate(invalid="ignore"):
        return records[np.lexsort((found[own] - others.max(axis=1), is_right))]


def _residuals(ax: Axes, residuals: FloatArray, classes: list[Any], label: int, said: int) -> None:
    nearest = np.union1d(np.argsort(residuals)[:_MOST_BARS], [label])
    nearest = nearest[np.isfinite(residuals[nearest])]
    colours = [_RIGHT if one == label else _WRONG if one == said else _OTHER for one in nearest]
    hatches = ["///" if one == said != label else "" for one in nearest]
    ax.bar(range(len(nearest)), residuals[nearest], color=colours, hatch=hatches)
    canvas.name_ticks(ax, "x", [class_name(classes, one) for one in nearest])
    canvas.label_axes(ax, "", "Class (dark: true; hatched: wrong)", "Residual")


def _draw(ax: Axes, sample: FloatArray, cmap: str = "gray", **look: Any) -> Axes:
    """An image if it is one; anything else as a profile of its values."""
    image = sample.squeeze()
    if image.ndim == 3 and image.shape[-1] in (3, 4):
        low, high = look.get("vmin", np.nanmin(image)), look.get("vmax", np.nanmax(image))
        ax.imshow(np.clip((image[..., :3] - low) / (high - low or 1), 0, 1))
    elif image.ndim == 2:
        ax.imshow(image, interpolation="nearest", cmap=cmap, **look)
    else:
        ax.stairs(sample.ravel(), fill=True, color="0.35")
        if look:
            ax.set_ylim(min(look["vmin"], 0), max(look["vmax"], 1e-12))
    ax.set(xticks=[], yticks=[])
    return ax
