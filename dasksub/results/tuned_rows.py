"""The frame's rows for the settings that `tuning.choice` chooses."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pandas as pd

from dasksub.errors import InputError, suggest
from dasksub.phrases import printable
from dasksub.results.breakdown import frame_of
from dasksub.results.evaluations import Evaluations
from dasksub.results.frame import build_frame
from dasksub.results.metrics import METRICS
from dasksub.results.parameter_values import listing
from dasksub.tuning.choice import TuningGroup, is_tuned, tuning_groups
from dasksub.tuning.edges import edges
from dasksub.tuning.nesting import MIXED, combined

TUNED = "(tuned)"
_OUTCOMES = ["accuracy", "validation_accuracy", "nmi", "reconstruction_error", "seconds_per_sample"]


def best(results: Evaluations, over: str | Sequence[str] = ()) -> pd.DataFrame:
    """The frame of `Results.best`."""
    further = [name for one in tuned_metrics(results) for name in (f"validation_{one}", one)]
    rows = best_rows(results, over)
    if any(results.states[index].entry.folds for index in rows.index):
        choices = chosen_settings(results, rows.assign(tuned=True), over)
        rows["fold_choices"] = choices.map("; ".join)
        rows["reason"] = rows["reason"].mask(rows["reason"] == MIXED, "")
    chosen = frame_of(results, rows, [METRICS[name] for name in further])
    outcomes = [*results.breakdown, "validation_accuracy", "accuracy", *further]
    swept = [name for name in results.setting_names if results.frame[name].nunique() > 1]
    first = ["dataset", "method", *swept, "repeat", *outcomes, "at_edge"]
    chosen = chosen.drop(columns="rival_failed")
    return chosen[list(dict.fromkeys([*first, *chosen]))].reset_index(drop=True)


def best_rows(results: Evaluations, over: str | Sequence[str] = ()) -> pd.DataFrame:
    """A row for each choice, indexed by its position in the results."""
    over = [over] if isinstance(over, str) else list(over)
    _check_widening(results, over)
    groups = tuning_groups(results.states, results.frame.index, over)
    if not any(group.can_choose for group in groups):
        raise _no_validation("these results have none")
    for group in groups:
        state = results.states[group.candidates[0]]
        if len(group.candidates) > 1 and not group.can_choose:
            name = printable(results.manifest.datasets[state.entry.dataset].name)
            raise _no_validation(f'"{name}" has none under {state.config.columns["protocol"]}')
        winners = [] if group.winner is None else group.scorers or [results.states[group.winner]]
        if over and any(winner.meets_test_rows is False for winner in winners):
            raise InputError(
                "The setting that wins here never met the test rows, as the sweep tests only the "
                'best. Choose among all the settings, or run the sweep with test = "all".'
            )
    return _with_all_folds(results, _choices(results, groups, over), groups)


def reported_rows(results: Evaluations, *, tune: bool) -> pd.DataFrame:
    """The rows that tables, plots and comparisons use; ``tuned`` marks a validation choice.

    A method with several settings and no validation rows keeps them all.
    """
    tuned, listed = [], []
    for group in tuning_groups(results.states, results.frame.index):
        if tune and len(group.candidates) > 1 and group.can_choose:
            tuned.append(group)
        else:
            listed += group.candidates
    rows = results.frame.loc[listed].assign(tuned=False, rival_failed=False, at_edge="")
    if not tuned:
        return rows.sort_index()
    choices = _choices(results, tuned, ()).assign(tuned=True)
    rows = (pd.concat([rows, choices]) if listed else choices).sort_index()
    return _with_all_folds(results, rows, tuned)


def tuned_metrics(results: Evaluations) -> list[str]:
    """The metrics besides accuracy that these evaluations are tuned on."""
    return list(results.frame.get("protocol_tune_on", pd.Series()).dropna().unique())


def tuned_footnote(results: Evaluations) -> str:
    """How the settings of a table's tuned methods were chosen."""
    metrics = [METRICS[name].noun for name in tuned_metrics(results)]
    if metrics and results.frame["protocol_tune_on"].isna().any():
        metrics.insert(0, "accuracy")
    by = f" by {' or '.join(metrics)}" if metrics else ""
    halving = " Losing settings were stopped early." * results.holds("protocol_search")
    more = halving + _nesting(results)
    return f"Tuned: the setting was chosen{by} on validation rows, in each repeat.{more}"


def _nesting(results: Evaluations) -> str:
    """What the footnote says of tuning under cross-validation."""
    crossed = results.frame["protocol"].isin(["kfold", "leave_one_out"])
    tuned = results.frame.index[crossed & (results.frame["n_validation"] > 0)]
    if not all(results.states[index].entry.folds for index in tuned):
        return (
            " An earlier version chose it with models that test rows had trained, which overstates "
            "the accuracy. Run the sweep again."
        )
    return " Each fold has its own choice, made without its rows." if len(tuned) else ""


def mixed_footnotes(points: pd.DataFrame) -> list[str]:
    """A warning, if a row that is listed as one setting has the figure of several."""
    if not ((points["reason"] == MIXED) & ~points["tuned"]).any():
        return []
    return [
        "The folds chose different settings. Their joint test figure stands at the first fold's "
        'choice, and is not that setting\'s own. With test = "all", every setting gets its own.'
    ]


def why_unchosen(results: Evaluations) -> list[str]:
    """A sentence for each reason why validation rows, though scored, chose no setting."""
    if not tuned_metrics(results):
        return []
    methods = defaultdict(list)
    for group in tuning_groups(results.states, results.frame.index):
        if group.obstacle:
            first = results.frame.loc[group.candidates[:1]]
            methods[group.obstacle].append(results.labels(first)["family"].item())
    return [f"For {listing(dict.fromkeys(own), 4)}, {reason}" for reason, own in methods.items()]


def _choices(results: Evaluations, groups: list[TuningGroup], over: Sequence[str]) -> pd.DataFrame:
    """Each winner's row. A group with no winner yet gets a row with no setting and no outcome."""
    states = results.states
    places = [one.candidates[0] if one.winner is None else one.winner for one in groups]
    failed = [[states[index].status == "failed" for index in one.candidates] for one in groups]
    at_edge = edges(states, results.frame.index, groups, over)
    rows = results.frame.loc[places].assign(
        n_candidates=[len(one.candidates) for one in groups],
        rival_failed=list(map(any, failed)),
        at_edge=[at_edge.get(place, "") for place in places],
    )
    is_open = np.array([one.winner is None and one.can_choose for one in groups])
    if is_open.any():
        configs = [states[index].config for index in rows.index[is_open]]
        unknown = {name for one in configs for name in one.columns if is_tuned(name, one, over)}
        unknown |= {name for name in rows if name in _OUTCOMES or name.startswith("fitted_")}
        for name in unknown & set(rows):
            rows[name] = rows[name].mask(is_open)
        ended = [bool(one.obstacle) or all(own) for one, own in zip(groups, failed, strict=True)]
        rows.loc[is_open, "status"] = np.where(ended, "failed", "partial")[is_open]
        reasons = np.array([one.obstacle for one in groups], object)
        rows["reason"] = rows["reason"].mask(is_open & (rows["status"] == "partial"), "")
        rows["reason"] = rows["reason"].mask(reasons != "", reasons)
        rows.loc[is_open, ["n_done", "n_unconverged", "n_undecided"]] = 0
    return rows


def _with_all_folds(
    results: Evaluations, rows: pd.DataFrame, groups: list[TuningGroup]
) -> pd.DataFrame:
    """The rows, with each nested choice's outcome taken from the winners of all its folds.

    That outcome is no one setting's, so it gets a state of its own, after those of the manifest.
    """
    states, moved = results.states, {}
    places = {states[i].entry: i for i in range(len(results.manifest.entries), len(states))}
    for group in groups:
        if group.winner is not None and group.scorers:
            winner = states[group.winner]
            state = combined(winner.entry, winner.shares, group.scorers)
            if state.entry != winner.entry:
                moved[group.winner] = places.setdefault(state.entry, len(states))
                if moved[group.winner] == len(states):
                    states.append(state)
    if not moved:
        return rows
    added = [states[place] for place in moved.values()]
    manifest = replace(results.manifest, entries=[state.entry for state in added])
    outcomes = build_frame(manifest, results.store, added, {})
    outcomes = outcomes.drop(columns=["key", "at_edge"], errors="ignore")
    rows, index = rows.rename(index=moved), list(moved.values())
    new = rows.loc[index].assign(**outcomes.set_axis(index))
    return pd.concat([rows.drop(index), new]).loc[rows.index]


def chosen_settings(
    results: Evaluations, rows: pd.DataFrame, over: str | Sequence[str] = ()
) -> pd.Series:
    """For each row, what it chose: a setting, or one for each fold, or none if it is not tuned."""
    over, chosen = [over] if isinstance(over, str) else over, []
    for index, is_made in (rows["tuned"] & rows["validation_accuracy"].notna()).items():
        chosen.append([one.entry.config for one in results.states[index].contenders] * is_made)
    each = rows.iloc[np.repeat(np.arange(len(rows)), list(map(len, chosen)))]
    labels = results.labels(each.assign(config=np.fromiter(chain(*chosen), int)))
    settings = labels["method" if "method" in over else "setting"]
    if any(name.startswith("features") for name in over) and len(labels):
        settings = (labels["features"] + ": " + settings).str.removesuffix(": ")
    remaining = iter(settings)
    return pd.Series([list(islice(remaining, len(own))) for own in chosen], rows.index, object)


def _check_widening(results: Evaluations, over: Sequence[str]) -> None:
    """Refuse an ``over`` that changes the test rows, as the choice would pick the easiest."""
    of_features = [name for name in results.settings if name.startswith("features")]
    allowed = ["method", *results.method_parameters, *of_features]
    for name in over:
        if name not in allowed:
            raise InputError(
                f'Tuning cannot choose over "{printable(name)}": it takes the method, the features '
                f"and their parameters. {suggest(name, allowed)}"
            )


def _no_validation(where: str) -> InputError:
    return InputError(
        f"The best setting is chosen on validation rows, and {where}. Choosing on test rows would "
        "overstate the accuracy. Add validation = 0.2 to [protocol] and run again."
    )
