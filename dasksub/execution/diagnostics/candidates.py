"""The settings among which a tuned row chooses, as the tab lists them."""

import math
from collections import defaultdict
from typing import Any

from dasksub.results.metrics import METRICS
from dasksub.results.tables.cells import Cell
from dasksub.tuning.search import tuned_metric
from dasksub.tuning.states import EvaluationState


def candidates(states: list[EvaluationState], names: list[str]) -> dict[str, Any]:
    """Each setting's mean on validation rows, over repeats and folds, with the best first.

    ``names`` has each config's setting.
    """
    shares = defaultdict[int, list[EvaluationState]](list)
    for state in states:
        shares[state.entry.config] += state.shares
    found: list[dict[str, Any]] = []
    for config, own in shares.items():
        scored = [(one.validation_figure()[1], one.validation.done) for one in own]
        scored = [(value, n) for value, n in scored if not math.isnan(value)]
        size = sum(n for _, n in scored)
        mean = 100 * sum(value * n for value, n in scored) / size if size else math.nan
        found.append(
            {
                "config": config,
                "name": names[config],
                "value": mean if size else None,
                "text": Cell().number(mean) if size else "",
                "remark": _remark(own),
                "out": all(one.stopped_at or one.status == "failed" for one in own),
            }
        )
    found.sort(key=lambda one: (one["out"], -(one["value"] or 0)))
    metric = METRICS[f"validation_{tuned_metric(states[0].config)}"]
    return {"candidates": found, "tuned_on": metric.title}


def _remark(shares: list[EvaluationState]) -> str:
    """Why a setting's validation figure is not of all the rows, if it is not."""
    if any(one.status == "failed" for one in shares):
        return "failed"
    if stops := [one.stopped_at for one in shares if one.stopped_at]:
        some = f" in {len(stops):,} of {len(shares):,} choices" * (len(stops) < len(shares))
        rows = " to ".join(f"{n:,}" for n in sorted({min(stops), max(stops)}))
        return f"stopped after {rows} rows{some}"
    return "" if all(one.validated for one in shares) else "so far"
