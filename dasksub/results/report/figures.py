"""The figures that a report shows without being asked. They follow what the sweep varies."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from dasksub.data.layout import TEST_SET
from dasksub.errors import InputError
from dasksub.results.breakdown import by_test_set
from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import label_column
from dasksub.results.metrics import METRICS, measured
from dasksub.results.plots import canvas, predictions, ranks, rejection, sweeps
from dasksub.results.plots.saving import save
from dasksub.results.report.answer import Answer
from dasksub.results.report.leading import hardest, lead_metric, leading_settings, like
from dasksub.results.tables.points import AXES, contenders, contending_axis, labelled_points
from dasksub.results.tables.single_evaluation import one_evaluation

Draw = Callable[[Figure], Any]
_MOST_FIGURES, _MOST_EVALUATIONS, _MOST_MISTAKES = 30, 3, 10
_FEW_DATASETS = 3  # that each get their own plots of parameters and cost
_MOST_DOTS = 60  # before a heat map takes their place
_WIDTH = 4.0  # inches, about as the page shows it
_CONTEXT = AXES[1:-1]  # all but the dataset and the method


class Picture(NamedTuple):
    """A figure for a page."""

    url: str
    description: str


def sweep_figures(results: Evaluations) -> tuple[list[Picture], int]:
    """Figures over the sweep's axes, of all datasets and then of each; and how many more."""
    frame = results.frame
    names = frame["dataset"][frame["status"] == "complete"].unique()
    each = [results.filter(dataset=name) for name in names]
    each = [own.restricted(own.frame.index[own.frame["n_test"] > 0]) for own in each]
    is_few = len(names) <= _FEW_DATASETS
    kinds = [_over_conditions, _over_parameters, _cost] if is_few else [_over_conditions]
    turns = (turn for kind in kinds for turn in zip_longest(*map(kind, each)))
    first = _over_datasets(results) if len(names) > 1 else ()
    parameters = () if is_few else _over_parameters(results)
    draws = list(filter(None, chain(first, *turns, parameters)))
    return _rendered(draws[:_MOST_FIGURES])[0], len(draws[_MOST_FIGURES:])


def error_figures(
    results: Evaluations, *, samples: bool
) -> tuple[list[Picture], list[Picture], list[str]]:
    """The leaders' confusions and mistakes in the hardest condition, and why any are missing."""
    is_by_test_set = by_test_set(results).breakdown == [TEST_SET]
    results, confusions, mistakes = results if is_by_test_set else results.by([]), [], []
    for position, values in Answer(results, METRICS[lead_metric(results)]).hardest(
        _MOST_EVALUATIONS
    ):
        own = results.filter(**values)
        one = one_evaluation(own, position)
        confusions.append(_on_axes(predictions.confusion, own, one))
        mistakes.append(partial(predictions.mistakes, own, one, _MOST_MISTAKES))
    return _rendered(confusions)[0], *_rendered(mistakes if samples else [])


def _over_datasets(results: Evaluations) -> Iterator[Draw]:
    for own in _first_and_hardest(results, _held_fixed(results)):
        yield _on_axes(partial(ranks.ranks, pick=True), own, lead_metric(own))
        yield _over_names(leading_settings(own, []), "dataset", own.frame["dataset"].nunique())


def _over_names(results: Evaluations, axis: str, count: int) -> Draw:
    """Every contender under each of ``count`` names: as dots, or as colours if they are many."""
    labels = labelled_points(results.undivided(), METRICS["accuracy"], [], tune=True)[1]
    rivals, metric = contenders(labels), lead_metric(results)
    if count * labels[rivals].nunique() > _MOST_DOTS and labels[rivals].nunique() > 1:
        return _on_axes(sweeps.heatmap, results, rivals, axis, metric)
    return _on_axes(sweeps.curves, results, axis, metric)


def _over_conditions(results: Evaluations) -> Iterator[Draw]:
    leaders, fixed = leading_settings(results, []), _held_fixed(results)
    for grouping in (by_test_set(results).groupings or ())[:1]:
        own = like(leaders, fixed, _first(leaders))
        yield _over_names(own, grouping.name, len(grouping.values))
    for stage in ("corruption", "features", "protocol"):
        own = like(leaders, [other for other in fixed if other != stage], _first(leaders))
        for x in _axes_of(own, stage):
            yield _on_axes(sweeps.curves, own, x, lead_metric(own))
    if results.holds("protocol_impostors"):
        own = leaders.restricted(leaders.frame.index[leaders.frame["protocol_impostors"].notna()])
        yield _on_axes(rejection.roc, like(own, fixed, _first(own)))
    if results.holds("reconstruction_error"):
        yield from _reconstructions(results)


def _over_parameters(results: Evaluations) -> Iterator[Draw]:
    """Each method over its parameters: two of them, or with several datasets one."""
    for context in _first_and_hardest(results, _CONTEXT):
        column = label_column("method") if label_column("method") in context.frame else "method"
        for (stage, method), names in context.varying().items():
            if stage == "method" and (names := [name for name in names if name != "source"]):
                own = context.filter(**{column: method}).undivided()
                sides = [names[0], "dataset"] if own.frame["dataset"].nunique() > 1 else names[:2]
                yield from _with_others_at_best(own, sides, set(names) - set(sides))


def _with_others_at_best(
    results: Evaluations, sides: list[str], others: set[str]
) -> Iterator[Draw]:
    frame = results.frame
    # Under test = "best", only the chosen setting has met the test rows.
    is_tested = not frame["status"].isin(["skipped", "stopped"]).any()
    is_validated = not is_tested and bool(frame["n_validation"].any())
    metric = "validation_" * is_validated + lead_metric(results)
    if (values := measured(results, frame, METRICS[metric])).notna().any():
        best = frame.loc[values.groupby(frame["config"]).transform("mean").idxmax()]
        own = results.filter(**{name: best[name] for name in sorted(others) if name in frame})
        yield _on_axes(sweeps.heatmap if sides[1:] else sweeps.curves, own, *sides, metric)


def _cost(results: Evaluations) -> Iterator[Draw]:
    first = like(results, _CONTEXT, _first(results))
    times = first.frame.groupby("config")["seconds_per_sample"].mean()
    if first.frame["method"].nunique() > 1 or times.max() > 2 * times.min():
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
    competing = contending_axis(results)
    return [axis for axis in _CONTEXT if axis != competing]


def _first_and_hardest(results: Evaluations, axes: Sequence[str]) -> list[Evaluations]:
    """The evaluations under the sweep's first condition, and under its hardest if that differs."""
    first, position = like(results, axes, _first(results)), hardest(results, axes)
    return [first] if position in first.frame.index else [first, like(results, axes, position)]


def _first(results: Evaluations) -> int:
    """The first finished evaluation."""
    return int((results.frame["status"] == "complete").idxmax())


def _on_axes(plot: Callable[..., Any], *arguments: Any) -> Draw:
    return lambda figure: canvas.on_figure(figure, partial(plot, *arguments))


def _rendered(draws: Iterable[Draw]) -> tuple[list[Picture], list[str]]:
    """Each figure, and the reasons for those that cannot be drawn."""
    figures, reasons = [], []
    for draw in draws:
        figure, svg = Figure((_WIDTH, 4), layout="constrained"), io.BytesIO()
        try:
            # The browser sets the text, so a glyph that matplotlib's font lacks is no loss.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph")
                draw(figure)
                save(figure, svg, "svg", text_as_text=True)
        except InputError as reason:
            reasons.append(str(reason))
            continue
        url = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
        figures.append(Picture(url, _description(figure)))
    return figures, list(dict.fromkeys(reasons))


def _description(figure: Figure) -> str:
    """What a screen reader says for the figure."""
    words = figure.get_suptitle()
    for ax in [] if words else figure.axes[:1]:
        words = f"{' by '.join(filter(None, [ax.get_ylabel(), ax.get_xlabel()]))}: "
        words += ax.get_title("left")
    return words.replace("\n", " ").replace(r"\$", "$")
