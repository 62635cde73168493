"""The pairs that a report tests without being asked."""

from typing import Any

from dasksub.errors import InputError
from dasksub.results.evaluations import Evaluations
from dasksub.results.report.leading import best_validated, leading_settings
from dasksub.results.stats.comparison import Comparison
from dasksub.results.tables.points import AXES, contending_axis
from dasksub.results.tuned_rows import reported_rows

_STRICTER = (
    "Holm's p here allows for every test in its table, so it can be stricter than the answer "
    "above, which allows for the rivals under one condition."
)
_PICKED = (
    "With this many settings and no validation rows to choose by, only {} under each condition are "
    "compared. They were picked by test accuracy, which flatters them. The compare command takes "
    "any others."
)
_VALIDATED = "There is one method, so these are its settings that did best on validation rows."
_NO_RIVAL = (
    "There is one method, and under each condition only one of its settings met the test rows. Add "
    "another to [[methods]] to test it against."
)


def comparisons(results: Evaluations) -> dict[str, Any]:
    """The tables of the leaders' paired tests, and notes on who entered them."""
    labels = results.labels(results.frame)
    is_lone = labels["family"].nunique() == 1 and contending_axis(results) == "method"
    leaders, notes = leading_settings(results, AXES[:-1]), []
    picked, selectors = set[str](), list[dict[str, Any]]()
    if len(leaders) < len(results):
        picked = set() if is_lone else set(labels["family"].drop(leaders.frame.index))
        notes.append(_PICKED.format("the best few" if is_lone else "the best of each method"))
    elif is_lone and reported_rows(results, tune=True)["tuned"].any():
        selectors, notes = best_validated(results), [_VALIDATED]
    try:
        tables = Comparison(leaders, selectors, picked).tables()
    except InputError as reason:
        is_over = results.frame["status"].isin(["complete", "skipped", "stopped"]).all()
        why = _NO_RIVAL if is_lone and is_over else str(reason)
        return {"comparisons": [], "comparison_notes": [why]}
    return {"comparisons": tables, "comparison_notes": [*notes, _STRICTER]}
