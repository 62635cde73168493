"""Which settings compete, and which of them the validation rows choose."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from dasksub.store.manifest import Config, Entry, Manifest
from dasksub.store.reader import Failure, StoreReader
from dasksub.store.settings import stage_of
from dasksub.tuning.nesting import combined, shares_of
from dasksub.tuning.search import Rule, best_of, decide, tuned_metric
from dasksub.tuning.states import EvaluationState


class TuningGroup(NamedTuple):
    """The settings that compete on one dataset, in one repeat."""

    candidates: list[int]  # positions in the states
    can_choose: bool  # whether they all have validation rows
    winner: int | None  # None without validation rows, and until all have met them
    obstacle: str = ""  # why there can be no winner, though all have met them
    # Under nested tuning: each choice fold's winner. `winner` is the first fold's.
    scorers: Sequence[EvaluationState] = ()


def evaluation_states(manifest: Manifest, store: StoreReader) -> list[EvaluationState]:
    """The state of each of the manifest's entries, in order, with the choices made so far."""
    states = [
        EvaluationState(
            entry,
            manifest.configs[entry.config],
            store.counts(entry.key, "validation", entry.n_validation),
            store.counts(entry.key, "test", entry.n_test),
            store.failures.get(entry.key),
            store,
        )
        for entry in manifest.entries
    ]
    if not any(entry.n_validation for entry in manifest.entries):
        return states
    shares = list(map(shares_of, states))
    competing = [one for own in shares for one in own if tests_only_best(one.config)]
    leaders = {}
    for members in _grouped(competing, range(len(competing))):
        rivals = [competing[index] for index in members]
        first = rivals[0]
        _search(rivals, Rule.of(first.config, manifest.datasets[first.entry.dataset]))
        leaders[_contest(first)] = min(rivals, key=_standing)
    for index, (state, own) in enumerate(zip(states, shares, strict=True)):
        if state.entry.folds:
            # Under test = "best", the first fold's winner shows the test rows of all the winners.
            scorers = [leaders.get(_contest(one), one) for one in own if own[0].meets_test_rows]
            states[index] = combined(state.entry, own, scorers)
    return states


def tuning_groups(
    states: Sequence[EvaluationState], among: Iterable[int], over: Sequence[str] = ()
) -> list[TuningGroup]:
    """Group the evaluations at these positions, less those that cannot work, and choose in each.

    ``over`` names the stages or columns to choose among besides the method's parameters.
    """
    return [_choose(states, members) for members in _grouped(states, among, over)]


def awaiting_choice(states: Sequence[EvaluationState]) -> list[TuningGroup]:
    """The groups that will each send one setting, not yet known, to the test rows.

    ``states`` are `EvaluationState.shares`.
    """
    waiting = (index for index, state in enumerate(states) if state.meets_test_rows is None)
    return [group for group in tuning_groups(states, waiting) if not group.obstacle]


def group_key(entry: Entry, config: Config, over: Sequence[str] = ()) -> Hashable:
    """What the evaluations of one group share."""
    if not over:
        return entry.dataset, entry.repeat, config.context
    fixed = [name for name in sorted(config.columns) if not is_tuned(name, config, over)]
    return entry.dataset, entry.repeat, repr([(name, config.columns[name]) for name in fixed])


def is_tuned(column: str, config: Config, over: Sequence[str]) -> bool:
    """Whether the candidates of a group may differ in this column."""
    return column in config.parameters or column in over or stage_of(column, config) in over


def tests_only_best(config: Config) -> bool:
    """Whether only the winner of its group meets the test rows."""
    return config.columns.get("protocol_test") == "best"


def as_older(config: Config, age: int) -> Config:
    """A config of an earlier revision of some stage, which must not compete with the present."""
    columns = config.columns | {"source": f"older{age}"}
    return replace(config, columns=columns, context=f"{config.context} {age}")


def _grouped(
    states: Sequence[EvaluationState], among: Iterable[int], over: Sequence[str] = ()
) -> list[list[int]]:
    groups = defaultdict(list)
    for index in among:
        if not states[index].entry.skipped:
            groups[_contest(states[index], over)].append(index)
    # Settings that were last run before tuning was nested cannot compete with those run since.
    return [[i for i in own if states[i].entry.folds] or own for own in groups.values()]


def _contest(state: EvaluationState, over: Sequence[str] = ()) -> Hashable:
    return group_key(state.entry, state.config, over), state.choice


def _standing(state: EvaluationState) -> tuple[bool, ...]:
    """Least for the winner; or, without one, for a setting that is at work, or else has failed."""
    return not state.meets_test_rows, state.status != "partial", state.status != "failed"


def _choose(states: Sequence[EvaluationState], members: list[int]) -> TuningGroup:
    can_choose = all(states[index].entry.n_validation for index in members)
    folds = list(zip(*(states[index].contenders for index in members), strict=True))
    places = []
    for rivals in folds:
        place, obstacle = _winner(rivals)
        if place is None:
            return TuningGroup(members, can_choose, None, obstacle)
        places.append(place)
    scorers = [rivals[place] for rivals, place in zip(folds, places, strict=True)]
    return TuningGroup(members, can_choose, members[places[0]], "", scorers * (len(folds) > 1))


def _search(states: list[EvaluationState], rule: Rule) -> None:
    """Tell one group's states which rows each is to meet."""
    decision = decide([state.candidate for state in states], rule)
    for index, state in enumerate(states):
        state.demand = decision.demands[index] if rule.halves else None
        if decision.winner is not None or state.stopped_at:
            state.meets_test_rows = index == decision.winner
        else:
            state.meets_test_rows = None
            state.failure = Failure(decision.obstacle, "") if decision.obstacle else state.failure


def _winner(own: Sequence[EvaluationState]) -> tuple[int | None, str]:
    """The choice among any settings, which may be more or fewer than one search had."""
    running = [
        i for i, state in enumerate(own) if state.entry.n_validation and not state.stopped_at
    ]
    running = [i for i in running if own[i].validated or not own[i].failure]
    if not all(own[i].validated for i in running):
        return None, ""
    size = own[running[0]].entry.n_validation if running else max(s.stopped_at or 0 for s in own)
    if not (running := running or [i for i, state in enumerate(own) if state.stopped_at == size]):
        return None, ""
    return best_of([one.candidate for one in own], running, tuned_metric(own[0].config), size)
