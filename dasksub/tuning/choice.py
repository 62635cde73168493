"""Which settings compete, and which of them the validation rows choose. Test rows take no part."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from dasksub.store.manifest import Config, Entry, Manifest
from dasksub.store.reader import StoreReader
from dasksub.store.settings import stage_of
from dasksub.tuning.states import EvaluationState


class TuningGroup(NamedTuple):
    """The settings that compete on one dataset, in one repeat."""

    candidates: list[int]  # positions in the states
    can_choose: bool  # whether they all have validation rows
    winner: int | None  # None without validation rows, and until all have met them


def evaluation_states(manifest: Manifest, store: StoreReader) -> list[EvaluationState]:
    """The state of each of the manifest's entries, in order, with the choices made so far."""
    states = [
        EvaluationState(
            entry,
            manifest.configs[entry.config],
            store.counts(entry.key, "validation", entry.n_validation),
            store.counts(entry.key, "test", entry.n_test),
            store.failures.get(entry.key),
        )
        for entry in manifest.entries
    ]
    competing = (index for index, state in enumerate(states) if tests_only_best(state.config))
    for candidates, _, winner in tuning_groups(states, competing):
        for index in candidates:
            states[index].meets_test_rows = None if winner is None else index == winner
    return states


def tuning_groups(
    states: Sequence[EvaluationState], among: Iterable[int], over: Sequence[str] = ()
) -> list[TuningGroup]:
    """Group the evaluations at these positions, less those that cannot work, and choose in each.

    ``over`` names the stages or columns to choose among besides the method's parameters.
    """
    groups = defaultdict(list)
    for index in among:
        if not states[index].entry.skipped:
            groups[group_key(states[index].entry, states[index].config, over)].append(index)
    return [
        TuningGroup(own, all(states[i].entry.n_validation for i in own), _winner(states, own))
        for own in groups.values()
    ]


def awaiting_choice(states: Sequence[EvaluationState]) -> list[TuningGroup]:
    """The groups that will each send one setting, not yet known, to the test rows."""
    return tuning_groups(states, (i for i, one in enumerate(states) if one.meets_test_rows is None))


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


def _winner(states: Sequence[EvaluationState], candidates: list[int]) -> int | None:
    """The most accurate on validation rows, leaving out those that failed there."""
    running = [index for index in candidates if states[index].entry.n_validation]
    running = [index for index in running if states[index].validated or not states[index].failure]
    if not running or not all(states[index].validated for index in running):
        return None
    return max(running, key=lambda index: _merit(states[index]))


def _merit(state: EvaluationState) -> tuple[float, str]:
    return state.validation.correct / state.validation.done, state.config.tie_break
