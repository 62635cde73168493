"""Everything about a sweep in one HTML file that needs no other."""

import json
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from dasksub import __version__
from dasksub.errors import InputError
from dasksub.results.breakdown import is_of_samples
from dasksub.results.evaluations import Evaluations
from dasksub.results.metrics import METRICS
from dasksub.results.report import figures, provenance
from dasksub.results.report.answer import Answer
from dasksub.results.report.comparisons import comparisons
from dasksub.results.report.export import replacing
from dasksub.results.report.leading import lead_metric
from dasksub.results.tables import footnotes
from dasksub.results.tables.chosen_settings import choices_table
from dasksub.results.tables.leaders import tie_test
from dasksub.results.tables.pivot import build_table, main_metrics
from dasksub.results.tables.text_table import TextTable
from dasksub.results.tuned_rows import reported_rows
from dasksub.store.settings import STAGES

_MOST_READ = 2000  # evaluations whose samples are read for one table
# Two or more numbers in brackets, as numpy or Python prints an array.
_NUMBER = r"(?:np\.\w+\()?[-+]?(?:\d++\.?+\d*+(?:e[-+]?\d++)?|nan|inf|\.\.\.)\)?"
_ARRAY = re.compile(rf"\[\s*+{_NUMBER}(?:[\s,]++{_NUMBER})++\s*+\]")
_SPREAD = re.compile(r"± \S+?(?=<|$)|\[[-+\d., ]+\][^\s<]*|\d[\d.]*+e-\d+")


def write_report(results: Evaluations, out: Path, *, samples: bool) -> None:
    """Write the file of `Results.report`."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is an HTML file, so {out} must end in .html.")
    with replacing(out) as partial:
        template = (files(__package__) / "report.html").read_text("utf-8")
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        environment.filters |= {"cell": _cell, "row_label": _row_label}
        page = environment.from_string(template).render(_contents(results, samples))
        partial.write_text(page, "utf-8")


def _contents(results: Evaluations, samples: bool) -> dict[str, Any]:
    main = list(dict.fromkeys([lead_metric(results), *main_metrics(results)]))
    main += filter(results.holds, ["reconstruction_error"])
    plots, n_more_plots = figures.sweep_figures(results)
    confusions, mistakes, missing = figures.error_figures(results, samples=samples)
    failures = footnotes.failures(results)
    return {
        "name": results.folder.name,
        "version": __version__,
        "status": footnotes.status_line(results),
        "warnings": footnotes.data_warnings(results, values=samples),
        "samples": samples,
        "answers": _answers(results, main),
        "tables": _tables(results, main),
        "further": _further_tables(results, main),
        "fitted": footnotes.fitted_values(results),
        "plots": plots,
        "n_more_plots": n_more_plots,
        "confusions": confusions,
        "mistakes": mistakes,
        "missing": missing,
        "failures": failures if samples else list(map(_without_arrays, failures)),
        "skips": footnotes.skips(results),
        "sweep": json.dumps(results.manifest.sweep, indent=2, ensure_ascii=False),
        "datasets": provenance.datasets(results),
        "parameters": provenance.parameters(results),
        "code": results.manifest.code,
        "runs": results.store.runs,
    } | comparisons(results)


def _answers(results: Evaluations, metrics: list[str]) -> list[tuple[str, TextTable]]:
    """A sentence and a table for each metric that the sweep is about."""
    answers = [Answer(results, METRICS[name]) for name in metrics if tie_test(METRICS[name])]
    found = []
    for answer in answers:
        if table := answer.table():
            words = answer.sentence()
            found.append((f"By {answer.noun}: {words}" if words and answers[1:] else words, table))
    return found


def _cell(html: str) -> str:
    """A cell's HTML, in which a spread may move to a second line, but no number is broken."""
    return _SPREAD.sub(r"<span>\g<0></span>", html)


def _row_label(html: str, axis: str) -> str:
    """A row's labels share a cell, where a bare "none" would not say of what."""
    return f"no {axis}" if html == "none" and axis in STAGES else html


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


def _further_tables(results: Evaluations, main: list[str]) -> list[tuple[str, TextTable]]:
    metrics = ["seconds_per_sample"]
    if len(results) <= _MOST_READ and "balanced_accuracy" not in main:
        metrics.insert(0, "balanced_accuracy")
    further = [(one.title.partition(":")[0], one) for one in _tables(results, metrics)]
    if reported_rows(results, tune=True)["tuned"].any():
        further.insert(0, ("The settings chosen", choices_table(results)))
        metric = main[0] if len(results) <= _MOST_READ else "accuracy"
        for one in _tables(results, [f"validation_{metric}", metric], tune=False):
            further.append((f"{one.title.partition(':')[0]} of every setting", one))
    return further
