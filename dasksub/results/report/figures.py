"""The figures that a report shows without being asked. They follow what the sweep varies."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any

from matplotlib.figure import Figure

from dasksub.data.layout import TEST_SET
from dasksub.errors import InputError
from dasksub.results.breakdown import by_test_set
from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import label_column
from dasksub.results.plots import canvas, predictions, ranks, rejection, sweeps
from dasksub.results.plots.saving import save
from dasksub.results.report.answer import Answer
from dasksub.results.report.leading import hardest, leading_settings, like
from dasksub.results.tables.points import AXES, contenders
from dasksub.results.tables.single_evaluation import one_evaluation

Draw = Callable[[Figure], Any]
_MOST_FIGURES, _MOST_EVALUATIONS, _MOST_MISTAKES = 24, 4, 12
_FEW_DATASETS = 3  # that each get a plot of cost
_CONTEXT = AXES[1:-1]  # all but the dataset and the method


def sweep_figures(results: Evaluations) -> list[str]:
    """Figures over the sweep's axes as data URLs: of all datasets, and then of each in turn."""
    frame = results.frame
    names = frame["dataset"][frame["status"] == "complete"].unique()
    each = [results.filter(dataset=name) for name in names]
    each = [own.restricted(own.frame.index[own.frame["n_test"] > 0]) for own in each]
    kinds = [_over_conditions, _over_parameters, *([_cost] if len(names) <= _FEW_DATASETS else [])]
    turns = (turn for kind in kinds for turn in zip_longest(*map(kind, each)))
    draws = chain(_over_datasets(results) if len(names) > 1 else (), *turns)
    return _rendered(islice(filter(None, draws), _MOST_FIGURES))[0]


def error_figures(results: Evaluations, *, samples: bool) -> tuple[list[str], list[str]]:
    """The leaders' confusion and mistakes in the hardest condition, and why any are missing."""
    is_by_test_set = by_test_set(results).breakdown == [TEST_SET]
    results, draws = results if is_by_test_set else results.by([]), []
    for position, values in Answer(results).hardest(_MOST_EVALUATIONS):
        own = results.filter(**values)
        one = one_evaluation(own, position)
        draws.append(_on_axes(predictions.confusion, own, one))
        if samples:
            draws.append(partial(predictions.mistakes, own, one, _MOST_MISTAKES))
    return _rendered(draws)


def _over_datasets(results: Evaluations) -> Iterator[Draw]:
    """Ranks and accuracies, under the sweep's first condition and under its hardest."""
    fixed = _held_fixed(results)
    conditions = [like(results, fixed, one) for one in (_first(results), hardest(results, fixed))]
    for own in conditions[
        : 1 if conditions[0].frame.index.equals(conditions[1].frame.index) else 2
    ]:
        yield _on_axes(partial(ranks.ranks, pick=True), own, "accuracy")
        yield _on_axes(sweeps.curves, leading_settings(own, []), "dataset", "accuracy")


def _over_conditions(results: Evaluations) -> Iterator[Draw]:
    leaders, fixed = leading_settings(results, []), _held_fixed(results)
    for x in by_test_set(results).breakdown[:1]:
        yield _on_axes(sweeps.curves, like(leaders, fixed, _first(leaders)), x, "accuracy")
    for stage in ("corruption", "features", "protocol"):
        own = like(leaders, [other for other in fixed if other != stage], _first(leaders))
        for x in _axes_of(own, stage):
            yield _on_axes(sweeps.curves, own, x, "accuracy")
    if results.holds("protocol_impostors"):
        own = leaders.restricted(leaders.frame.index[leaders.frame["protocol_impostors"].notna()])
        yield _on_axes(rejection.roc, like(own, fixed, _first(own)))
    if results.holds("reconstruction_error"):
        yield from _reconstructions(results)


def _over_parameters(results: Evaluations) -> Iterator[Draw]:
    """Each method over one or two of its parameters, with the others at their best."""
    first = like(results, _CONTEXT, _first(results))
    column = label_column("method") if label_column("method") in first.frame else "method"
    for (stage, method), names in first.varying().items():
        if stage == "method" and (names := [name for name in names if name != "source"]):
            own = first.filter(**{column: method})
            # Only the chosen setting may have met the test rows.
            is_tested = not own.frame["status"].isin(["skipped", "stopped"]).any()
            metric = (
                "accuracy"
                if is_tested or not own.frame["n_validation"].any()
                else "validation_accuracy"
            )
            best = own.frame.loc[own.frame[metric].fillna(-1).idxmax()]
            own = own.filter(**{name: best[name] for name in names[2:] if name in own.frame})
            plot = sweeps.curves if len(names) == 1 else sweeps.heatmap
            yield _on_axes(plot, own.undivided(), *names[:2], metric)


def _cost(results: Evaluations) -> Iterator[Draw]:
    first = like(results, _CONTEXT, _first(results))
    if first.frame["config"].nunique() > 1:
        yield _on_axes(sweeps.cost, first if first.breakdown in ([], [TEST_SET]) else first.by([]))


def _reconstructions(results: Evaluations) -> Iterator[Draw]:
    frame = results.frame
    results = results.restricted(frame.index[frame["reconstruction_error"].notna()])
    shapes_the_fit = frame.filter(regex="^corruption.*_on$").isin(["train", "both"]).any(axis=None)
    for stage in ("corruption", "features") if shapes_the_fit else ("features",):
        fixed = [other for other in _CONTEXT if other not in (stage, "features")]
        own = like(results, fixed, _first(results))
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


def _first(results: Evaluations) -> int:
    """The first finished evaluation."""
    return int((results.frame["status"] == "complete").idxmax())


def _on_axes(plot: Callable[..., Any], *arguments: Any) -> Draw:
    return lambda figure: canvas.on_figure(figure, partial(plot, *arguments))


def _rendered(draws: Iterable[Draw]) -> tuple[list[str], list[str]]:
    """Each figure as a data URL, and the reasons for those that cannot be drawn."""
    figures, reasons = [], []
    for draw in draws:
        figure, svg = Figure((canvas.WIDTH, 4), layout="constrained"), io.BytesIO()
        try:
            # The browser sets the text, so a glyph that matplotlib's font lacks is no loss.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph")
                draw(figure)
                save(figure, svg, "svg", text_as_text=True)
        except InputError as reason:
            reasons.append(str(reason))
            continue
        figures.append(f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}")
    return figures, list(dict.fromkeys(reasons))
