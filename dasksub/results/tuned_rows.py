"""Choosing among settings on validation rows. Test rows never take part."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dasksub.errors import InputError, suggest
from dasksub.phrases import printable
from dasksub.results.evaluations import Evaluations
from dasksub.results.frame import stage_of
from dasksub.store.manifest import Config
from dasksub.tuning.states import choose

_OUTCOMES = ["accuracy", "validation_accuracy", "nmi", "reconstruction_error", "seconds_per_sample"]


class TuningGroup(NamedTuple):
    candidates: list[int]  # positions in the frame's index
    winner: int | None  # None without validation rows, and until all have met them


def tuning_groups(results: Evaluations, over: Sequence[str] = ()) -> list[TuningGroup]:
    """One for each dataset, repeat and context, among the evaluations that can work."""
    states = results.states
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index in results.frame.index:
        entry, config = states[index].entry, states[index].config
        if not entry.skipped:
            context = _context(config, over) if over else config.context
            groups[entry.dataset, entry.repeat, context].append(index)
    found = []
    for candidates in groups.values():
        winner = choose(states[index] for index in candidates)
        place = next((index for index in candidates if states[index] is winner), None)
        found.append(TuningGroup(candidates, place))
    return found


def best(results: Evaluations, over: str | Sequence[str] = ()) -> pd.DataFrame:
    over = [over] if isinstance(over, str) else list(over)
    _check_widening(results, over)
    held = tuning_groups(results, over)
    if not any(_can_choose(results, tuning_group) for tuning_group in held):
        raise _no_validation("these results have none")
    for tuning_group in held:
        state = results.states[tuning_group.candidates[0]]
        if len(tuning_group.candidates) > 1 and not _can_choose(results, tuning_group):
            name = printable(results.manifest.datasets[state.entry.dataset].name)
            raise _no_validation(f'"{name}" has none under {state.config.columns["protocol"]}')
        if over and tuning_group.winner is not None:
            _check_tested(results, tuning_group.winner)
    chosen = _choices(results, held, over).drop(columns="rival_failed")
    swept = [name for name in results.setting_names if results.frame[name].nunique() > 1]
    first = ["dataset", "method", *swept, "repeat", "validation_accuracy", "accuracy"]
    return chosen[list(dict.fromkeys([*first, *chosen]))].reset_index(drop=True)


def reported(results: Evaluations, *, tune: bool) -> pd.DataFrame:
    """The rows that tables, plots and comparisons use; ``tuned`` marks a validation choice.

    A method with several settings and no validation rows keeps them all.
    """
    tuned, listed = [], []
    for tuning_group in tuning_groups(results):
        if tune and len(tuning_group.candidates) > 1 and _can_choose(results, tuning_group):
            tuned.append(tuning_group)
        else:
            listed += tuning_group.candidates
    rows = results.frame.loc[listed].assign(tuned=False, rival_failed=False)
    if not tuned:
        return rows.sort_index()
    choices = _choices(results, tuned, ()).assign(tuned=True)
    return (pd.concat([rows, choices]) if listed else choices).sort_index()


def _choices(results: Evaluations, held: list[TuningGroup], over: Sequence[str]) -> pd.DataFrame:
    """Each winner's row. An open contest gets a row with no setting and no outcome."""
    states = results.states
    places = [one.candidates[0] if one.winner is None else one.winner for one in held]
    failed = [[states[index].status == "failed" for index in one.candidates] for one in held]
    rows = results.frame.loc[places].assign(
        n_candidates=[len(one.candidates) for one in held], rival_failed=list(map(any, failed))
    )
    is_open = np.array([one.winner is None and _can_choose(results, one) for one in held])
    if is_open.any():
        configs = [states[index].config for index in rows.index[is_open]]
        unknown = {name for one in configs for name in one.columns if _is_tuned(name, one, over)}
        unknown |= {name for name in rows if name in _OUTCOMES or name.startswith("fitted_")}
        for name in unknown & set(rows):
            rows[name] = rows[name].mask(is_open)
        rows.loc[is_open, "status"] = np.where(list(map(all, failed)), "failed", "partial")[is_open]
        rows.loc[is_open, ["n_done", "n_unconverged", "n_undecided"]] = 0
    return rows


def _can_choose(results: Evaluations, tuning_group: TuningGroup) -> bool:
    return all(results.states[index].entry.n_validation for index in tuning_group.candidates)


def _is_tuned(name: str, config: Config, over: Sequence[str]) -> bool:
    return name in config.parameters or name in over or stage_of(name, config) in over


def _context(config: Config, over: Sequence[str]) -> Hashable:
    fixed = [name for name in sorted(config.columns) if not _is_tuned(name, config, over)]
    return repr([(name, config.columns[name]) for name in fixed])


def _check_widening(results: Evaluations, over: Sequence[str]) -> None:
    """Candidates must face the same test rows, or the choice would pick the easiest."""
    of_features = [name for name in results.settings if name.startswith("features")]
    allowed = ["method", *results.method_parameters, *of_features]
    for name in over:
        if name not in allowed:
            raise InputError(
                f'best() cannot choose over "{printable(name)}": it takes the method, the features '
                f"and their parameters. {suggest(name, allowed)}"
            )


def _check_tested(results: Evaluations, winner: int) -> None:
    if results.states[winner].status == "skipped":
        raise InputError(
            'The setting that wins here never met the test rows, as the sweep has test = "best". '
            'Choose among all the settings, or run the sweep with test = "all".'
        )


def _no_validation(where: str) -> InputError:
    return InputError(
        f"The best setting is chosen on validation rows, and {where}. Choosing on test rows would "
        "overstate the accuracy. Add validation = 0.2 to [protocol] and run again."
    )
