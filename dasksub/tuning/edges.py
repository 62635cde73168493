"""Whether a choice lies at the edge of its grid, where a wider grid might have done better."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from dasksub.store.manifest import Config
from dasksub.tuning.choice import TuningGroup, group_key, is_tuned, tuning_groups
from dasksub.tuning.states import EvaluationState

# Results hold no parameter's type, and C = 1 is written as rank = 1 is. So names tell the bounds.
_FROM_ONE = re.compile(
    r"(^|_)(rank|k|p|degree|depth|size|count|iter|epochs|layers|neighbou?rs|components|sparsity"
    r"|min_samples_leaf)$|(^|_)(n|num)_"
)
_UP_TO_ONE = re.compile(r"(^|_)(ratio|fraction|share|subsample|shrinkage|reg_param)$")
_SPELT_FLOAT = re.compile(r"-?\d+\.0")  # views hold 10.0 as text where the results also have 10
_UNLIMITED = (None, "None", "full", "all")


def edges(
    states: Sequence[EvaluationState],
    among: Iterable[int],
    groups: Iterable[TuningGroup],
    over: Sequence[str] = (),
) -> dict[int, str]:
    """For each winner, the parameters in which it has the least or greatest number tried.

    The grid is that of the evaluations ``among`` which the groups were formed, with those that
    cannot work: there is nothing to gain by widening it towards them.
    """
    grids = defaultdict(list)
    for state in (states[index] for index in among):
        grids[group_key(state.entry, state.config, over)].append(state.config)
    found = {}
    for group in groups:
        if group.winner is not None:
            winner = states[group.winner]
            grid = grids[group_key(winner.entry, winner.config, over)]
            chosen = (one.config for one in group.scorers or [winner])
            names = (name for config in chosen for name in _at_edge(config, grid, over))
            found[group.winner] = ", ".join(dict.fromkeys(names))
    return found


def edge_column(states: Sequence[EvaluationState]) -> list[str] | None:
    """`edges` for every evaluation, empty for all but the winners; None if nothing is tuned."""
    among = range(len(states))
    groups = tuning_groups(states, among) if any(s.entry.n_validation for s in states) else []
    if not (tuned := [one for one in groups if one.can_choose and len(one.candidates) > 1]):
        return None
    found = edges(states, among, tuned)
    return [found.get(index, "") for index in among]


def _at_edge(chosen: Config, grid: list[Config], over: Sequence[str]) -> Iterable[str]:
    tuned = {n: _value(chosen, n) for n in chosen.columns if is_tuned(n, chosen, over)}
    words = {name: value for name, value in tuned.items() if isinstance(value, str | bool)}
    # Another method or kernel may have a grid of its own.
    alike = [one for one in grid if all(one.columns.get(n) == v for n, v in words.items())]
    for name, value in tuned.items():
        if not _is_number(value):
            continue
        values = [_value(one, name) for one in alike if name in one.columns]
        if len(numbers := set(filter(_is_number, values))) < 2:
            continue
        is_least = value == 0 or (value == 1 and _FROM_ONE.search(name))
        is_most = any(one in _UNLIMITED for one in values) or (
            value == 1 and _UP_TO_ONE.search(name)
        )
        if (value == min(numbers) and not is_least) or (value == max(numbers) and not is_most):
            yield name


def _value(config: Config, name: str) -> Any:
    value = config.columns[name]
    return float(value) if isinstance(value, str) and _SPELT_FLOAT.fullmatch(value) else value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
