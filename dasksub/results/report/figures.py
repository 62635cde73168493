"""The figures that a report shows without being asked."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, zip_longest
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from dasksub.errors import InputError
from dasksub.results.evaluations import Evaluations
from dasksub.results.plots import canvas, predictions, sweeps
from dasksub.results.tables.points import AXES, contenders, first_few, label_tuples
from dasksub.results.tables.single_evaluation import one_evaluation
from dasksub.results.tuned_rows import reported_rows

Draw = Callable[[Figure], Any]
_MOST_SWEEP_FIGURES, _MOST_EVALUATIONS, _MOST_MISTAKES = 14, 4, 12
_CONTEXT = AXES[1:-1]  # all but the dataset and the method


def sweep_figures(results: Evaluations) -> list[str]:
    """Figures over the sweep's axes as data URLs, taking each dataset in turn up to a limit."""
    complete = results.frame[results.frame["status"] == "complete"]
    if complete.empty:
        return []
    names = complete["dataset"].unique()
    by_dataset = [_for_dataset(results.filter(dataset=name)) for name in names]
    turns = (draw for turn in zip_longest(*by_dataset) for draw in turn if draw)
    draws = list(islice(turns, _MOST_SWEEP_FIGURES))
    if len(names) > 1:
        overview = _like_the_first(results, _held_fixed(results))
        draws.insert(0, _on_axes(sweeps.curves, overview, "dataset", "accuracy"))
    return _rendered(draws)[0]


def error_figures(results: Evaluations, *, samples: bool) -> tuple[list[str], list[str]]:
    """Confusion and mistakes of the first few evaluations, and why any are missing."""
    points = reported_rows(results, tune=True)
    points = points[points["status"] == "complete"].drop_duplicates(["dataset", "method"])
    keys = label_tuples(points, ["dataset", "method"])
    shown, draws = first_few(keys, ("dataset", "method"), _MOST_EVALUATIONS), []
    for position in points.index[[key in shown for key in keys]]:
        one = one_evaluation(results.restricted([position]))
        draws.append(_on_axes(predictions.confusion, results, one))
        if samples:
            draws.append(partial(predictions.mistakes, results, one, _MOST_MISTAKES))
    return _rendered(draws)


def _for_dataset(results: Evaluations) -> Iterator[Draw]:
    results = results.restricted(results.frame.index[results.frame["n_test"] > 0])
    for stage in ("corruption", "features", "protocol"):
        own = _like_the_first(results, [other for other in _held_fixed(results) if other != stage])
        for x in _axes_of(own, stage):
            yield _on_axes(sweeps.curves, own, x, "accuracy")
    if results.holds("reconstruction_error"):
        yield from _reconstructions(results)
    first = _like_the_first(results, _CONTEXT)
    if first.frame["config"].nunique() > 1:
        yield _on_axes(sweeps.cost, first)
    for (stage, method), names in first.varying().items():
        if stage == "method" and (names := [name for name in names if name != "source"]):
            own = first.filter(method=method)
            # Only the chosen setting may have met the test rows.
            is_tested = (own.frame["status"] != "skipped").all()
            own = own.filter(**{name: own.frame[name].iloc[0] for name in names[2:]})
            plot = sweeps.curves if len(names) == 1 else sweeps.heatmap
            yield _on_axes(
                plot, own, *names[:2], "accuracy" if is_tested else "validation_accuracy"
            )


def _reconstructions(results: Evaluations) -> Iterator[Draw]:
    frame = results.frame
    results = results.restricted(frame.index[frame["reconstruction_error"].notna()])
    shapes_the_fit = frame.filter(regex="^corruption.*_on$").isin(["train", "both"]).any(axis=None)
    for stage in ("corruption", "features") if shapes_the_fit else ("features",):
        own = _like_the_first(
            results, [other for other in _CONTEXT if other not in (stage, "features")]
        )
        for x in _axes_of(own, stage):
            yield _on_axes(sweeps.curves, own, x, "reconstruction_error")


def _axes_of(results: Evaluations, stage: str) -> list[str]:
    """The stage's swept numbers, or else the stage itself if it varies."""
    swept = {name for owner, own in results.varying().items() if owner[0] == stage for name in own}
    numeric = [name for name in results.frame.select_dtypes("number") if name in swept]
    if numeric:
        return numeric
    return [stage] if results.labels(results.frame)[stage].nunique() > 1 else []


def _held_fixed(results: Evaluations) -> list[str]:
    competing = contenders(results.labels(results.frame))
    return [axis for axis in _CONTEXT if axis != competing]


def _like_the_first(results: Evaluations, axes: Sequence[str]) -> Evaluations:
    """The evaluations that agree, along these axes, with the first finished one."""
    frame = results.frame
    labels = results.labels(frame)[list(axes)]
    first = labels.loc[(frame["status"] == "complete").idxmax()]
    return results.restricted(frame.index[(labels == first).all(axis=1)])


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
