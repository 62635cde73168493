"""Everything about a sweep in one HTML file that needs no other."""

import json
import re
from collections import defaultdict
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from dasksub import __version__
from dasksub.errors import InputError
from dasksub.results.breakdown import is_of_samples
from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import label_column
from dasksub.results.metrics import METRICS
from dasksub.results.parameter_values import in_order, listing, scalar, text
from dasksub.results.report import figures
from dasksub.results.report.answer import Answer
from dasksub.results.report.export import replacing
from dasksub.results.report.leading import leading_settings
from dasksub.results.stats.comparison import Comparison
from dasksub.results.tables import footnotes
from dasksub.results.tables.chosen_settings import choices_table
from dasksub.results.tables.pivot import build_table, main_metrics
from dasksub.results.tables.points import AXES
from dasksub.results.tables.text_table import TextTable
from dasksub.results.tuned_rows import reported_rows
from dasksub.store.settings import STAGES, stage_of

_MOST_READ = 2000  # evaluations whose samples are read for one table
# Two or more numbers in brackets, as numpy or Python prints an array.
_NUMBER = r"(?:np\.\w+\()?[-+]?(?:\d++\.?+\d*+(?:e[-+]?\d++)?|nan|inf|\.\.\.)\)?"
_ARRAY = re.compile(rf"\[\s*+{_NUMBER}(?:[\s,]++{_NUMBER})++\s*+\]")


def write_report(results: Evaluations, out: Path, *, samples: bool) -> None:
    """Write the file of `Results.report`."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is an HTML file, so {out} must end in .html.")
    with replacing(out) as partial:
        template = (files(__package__) / "report.html").read_text("utf-8")
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        page = environment.from_string(template).render(_contents(results, samples))
        partial.write_text(page, "utf-8")


def _contents(results: Evaluations, samples: bool) -> dict[str, Any]:
    main = [*main_metrics(results), *filter(results.holds, ["reconstruction_error"])]
    answer = Answer(results)
    error_figures, missing = figures.error_figures(results, samples=samples)
    failures = footnotes.failures(results)
    return {
        "name": results.folder.name,
        "version": __version__,
        "status": footnotes.status_line(results),
        "warnings": footnotes.data_warnings(results, values=samples),
        "samples": samples,
        "answer": answer.sentence(),
        "winners": answer.table(),
        "tables": _tables(results, main),
        "further": _further_tables(results),
        "fitted": footnotes.fitted_values(results),
        "figures": figures.sweep_figures(results),
        "error_figures": error_figures,
        "missing": missing,
        "failures": failures if samples else list(map(_without_arrays, failures)),
        "skips": footnotes.skips(results),
        "sweep": json.dumps(results.manifest.sweep, indent=2, ensure_ascii=False),
        "datasets": _datasets(results),
        "parameters": _parameters(results),
        "code": results.manifest.code,
        "runs": results.store.runs,
    } | _comparisons(results)


def _without_arrays(failure: footnotes.DistinctFailure) -> footnotes.DistinctFailure:
    """The failure without the arrays that it quotes, which may be samples."""
    summary, traceback = (_ARRAY.sub("[...]", words) for words in failure[1:])
    return footnotes.DistinctFailure(failure.where, summary, traceback)


def _tables(results: Evaluations, metrics: list[str], *, tune: bool = True) -> list[TextTable]:
    tables = [
        build_table(
            results if is_of_samples(METRICS[name]) else results.undivided(),
            name,
            tune=tune,
            spread=True,
        )
        for name in metrics
    ]
    return [table.fitted_to_page().as_text() for table in tables if table.cells]


def _further_tables(results: Evaluations) -> list[tuple[str, TextTable]]:
    metrics = ["seconds_per_sample"]
    if len(results) <= _MOST_READ:
        metrics.insert(0, "balanced_accuracy")
    further = [(one.title.partition(":")[0], one) for one in _tables(results, metrics)]
    if reported_rows(results, tune=True)["tuned"].any():
        further.insert(0, ("The settings chosen", choices_table(results)))
        for one in _tables(results, ["validation_accuracy", "accuracy"], tune=False):
            further.append((f"{one.title.partition(':')[0]} of every setting", one))
    return further


def _comparisons(results: Evaluations) -> dict[str, Any]:
    leaders, note, picked = leading_settings(results, AXES[:-1]), "", set()
    if len(leaders) < len(results):
        labels = results.labels(results.frame)
        is_lone = labels["family"].nunique() == 1
        dropped = labels["family"].drop(leaders.frame.index)
        picked = set() if is_lone else set(dropped)
        note = (
            "With this many settings and no validation rows to choose by, only "
            f"{'the best few' if is_lone else 'the best of each method'} under each condition are "
            "compared. They were picked by test accuracy, which flatters them. The compare command "
            "takes any others."
        )
    try:
        return {"comparisons": Comparison(leaders, [], picked).tables(), "comparison_note": note}
    except InputError as reason:
        return {"comparisons": [], "comparison_note": str(reason)}


def _parameters(results: Evaluations) -> TextTable:
    """Every stage with the values of its parameters, the defaults among them."""
    values: defaultdict[tuple[str, str], defaultdict[str, list[Any]]]
    values = defaultdict(lambda: defaultdict(list))
    for number in results.frame["config"].unique():
        config = results.manifest.configs[number]
        for column, value in config.columns.items():
            stage = stage_of(column, config)
            name = text(config.columns[stage])
            own = values[
                stage, f"{config.labels[stage]} ({name})" if stage in config.labels else name
            ]
            if column not in (stage, label_column(stage)):
                own[column.removeprefix(f"{stage}_")].append(scalar(value))
    rows = [
        [
            stage,
            name,
            "; ".join(f"{key} = {listing(in_order(one), 30)}" for key, one in own.items()),
        ]
        for (stage, name), own in sorted(values.items(), key=lambda item: STAGES.index(item[0][0]))
    ]
    return TextTable("Parameters, with their defaults", ["stage", "name", "values"], rows, 2)


def _datasets(results: Evaluations) -> TextTable:
    rows = []
    for name in results.frame["dataset"].unique():
        one = results.datasets[name]
        shape = " x ".join(map(text, one.sample_shape))
        facts = [shape, text(len(one.classes)), one.fingerprint, one.credit]
        rows.append([results.dataset_label(name), *facts])
    return TextTable("Data", ["dataset", "sample", "classes", "fingerprint", "credit"], rows)
