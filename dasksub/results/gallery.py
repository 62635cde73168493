"""The figures that a report shows without being asked."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, zip_longest
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from dasksub.errors import InputError
from dasksub.results.evaluations import Evaluations
from dasksub.results.naming import stage_labels, varying
from dasksub.results.plots import canvas, errors, sweeps
from dasksub.results.single import single
from dasksub.results.tables import AXES, first_few
from dasksub.results.tuning import reported
from dasksub.results.values import in_order

Draw = Callable[[Figure], Any]
_MOST_SWEEP_FIGURES, _MOST_EVALUATIONS = 14, 4
_CONTEXT = AXES[1:-1]


def sweep_figures(results: Evaluations) -> list[str]:
    """Each dataset's figures in turn, as far as the limit goes."""
    complete = results.frame[results.frame["status"] == "complete"]
    if complete.empty:
        return []
    names = complete["dataset"].unique()
    by_dataset = [_for_dataset(results.filter(dataset=name)) for name in names]
    turns = (draw for turn in zip_longest(*by_dataset) for draw in turn if draw)
    overview = _on_axes(sweeps.curves, _first(results, _CONTEXT), "dataset", "accuracy")
    draws = [overview] * (len(names) > 1) + list(islice(turns, _MOST_SWEEP_FIGURES))
    return _rendered(draws)[0]


def error_figures(results: Evaluations, *, samples: bool) -> tuple[list[str], list[str]]:
    """Confusion and mistakes of the first few evaluations, and why any are missing."""
    points = reported(results, tune=True)
    points = points[points["status"] == "complete"].drop_duplicates(["dataset", "method"])
    keys = list(zip(points["dataset"], points["method"], strict=True))
    shown, draws = first_few(keys, ("dataset", "method"), _MOST_EVALUATIONS), []
    for position in points.index[[key in shown for key in keys]]:
        one = single(results, results.restricted([position]))
        draws.append(_on_axes(errors.confusion, results, one))
        draws += [partial(errors.mistakes, results, one, 12)] * samples
    return _rendered(draws)


def _for_dataset(results: Evaluations) -> Iterator[Draw]:
    results = results.restricted(results.frame.index[results.frame["n_test"] > 0])
    swept = {owner: own for owner, own in varying(results).items() if own and own != ["source"]}
    for axis in ("corruption", "features", "protocol"):
        own = _first(results, [other for other in _CONTEXT if other != axis])
        names = [name for (stage, _), names in swept.items() if stage == axis for name in names]
        numeric = [name for name in own.frame.select_dtypes("number") if name in names]
        for x in numeric or [axis] * (stage_labels(own)[axis].nunique() > 1):
            yield _on_axes(sweeps.curves, own, x, "accuracy")
            if "reconstruction_error" in results.frame and _shapes_features(own, axis):
                yield _on_axes(sweeps.curves, _one_method(results, axis), x, "reconstruction_error")
    first = _first(results, _CONTEXT)
    yield _on_axes(sweeps.cost, first)
    for (stage, method), names in swept.items():
        if stage == "method" and (first.frame["method"] == method).any():
            own = first.filter(method=method)
            # Only the chosen setting may have met the test rows.
            metric = (
                "validation_accuracy" if (own.frame["status"] == "skipped").any() else "accuracy"
            )
            if len(names) == 1:
                yield _on_axes(sweeps.curves, own, names[0], metric)
            else:
                rest = {name: in_order(own.frame[name].tolist())[:1] for name in names[2:]}
                own = own.filter(**{name: one[0] for name, one in rest.items() if one})
                yield _on_axes(sweeps.heatmap, own, *names[:2], metric)


def _first(results: Evaluations, axes: Any) -> Evaluations:
    """The evaluations that agree, along these axes, with the first finished one."""
    frame = results.frame
    labels = stage_labels(results).loc[frame["config"], list(axes)].set_axis(frame.index)
    first = labels.loc[(frame["status"] == "complete").idxmax()]
    return results.restricted(frame.index[(labels == first).all(axis=1)])


def _shapes_features(results: Evaluations, axis: str) -> bool:
    sides = results.frame.filter(regex="^corruption.*_on$")
    return axis != "corruption" or bool(sides.isin(["train", "both"]).any(axis=None))


def _one_method(results: Evaluations, axis: str) -> Evaluations:
    """A reconstruction error depends on the features, and on no method."""
    frame = results.frame
    own = results.restricted(frame.index[frame["reconstruction_error"].notna()])
    return _first(own, [other for other in AXES[1:] if other not in (axis, "features")])


def _on_axes(plot: Callable[..., Any], *arguments: Any) -> Draw:
    return lambda figure: plot(*arguments, figure.add_subplot())


def _rendered(draws: list[Draw]) -> tuple[list[str], list[str]]:
    """Each figure as a data URL, and the reasons for those that cannot be drawn."""
    figures, reasons = [], []
    for draw in draws:
        figure, svg = Figure(canvas.SIZE, layout="constrained"), io.BytesIO()
        try:
            draw(figure)
        except InputError as reason:
            reasons.append(str(reason))
            continue
        # The browser sets the text, so a glyph that matplotlib's font lacks is no loss.
        with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
        figures.append(f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}")
    return figures, list(dict.fromkeys(reasons))
