"""The one rule: from what is stored of some candidates, what each must score next, and who wins."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dasksub.store.manifest import Config, DatasetInfo
from dasksub.tuning import halving
from dasksub.tuning.candidates import Candidate
from dasksub.tuning.metrics import Undefined


def tuned_metric(config: Config) -> str:
    """The protocol's ``tune_on``."""
    return str(config.columns.get("protocol_tune_on", "accuracy"))


def halves(config: Config) -> bool:
    """Whether losing settings stop early."""
    return config.columns.get("protocol_search") == "halving"


class Rule(NamedTuple):
    """How a protocol chooses."""

    metric: str
    halves: bool = False
    n_classes: int = 0  # that the validation rows should hold

    @classmethod
    def of(cls, config: Config, dataset: DatasetInfo) -> "Rule":
        named = config.columns.get("protocol_classes")
        n_classes = len(named) if named else len(dataset.classes) - len(dataset.untrained)
        enrolled = 1 - config.columns.get("protocol_impostors", 0)
        return cls(tuned_metric(config), halves(config), int(n_classes * enrolled))


class Demand(NamedTuple):
    """The validation rows that a search wants of one candidate."""

    now: int
    in_all: int  # if no settings tie; while the search is open, some stand in for the survivors
    is_stopped: bool = False


@dataclass
class Decision:
    """Where a search stands. Positions are among its candidates."""

    demands: dict[int, Demand] = field(default_factory=dict)
    winner: int | None = None
    obstacle: str = ""  # why there can be no winner, though all is scored


def decide(candidates: Sequence[Candidate], rule: Rule) -> Decision:
    """Replay the search as far as the stored samples go.

    A round sees its own rows alone, so neither the order of the work nor further stored samples
    change anything. A candidate that fails drops out; if all survivors do, the rest start again.
    """
    decision, entrants = Decision(), list(range(len(candidates)))
    while entrants and not _play(candidates, entrants, rule, decision):
        entrants = [index for index in entrants if decision.demands[index].is_stopped]
    return decision


def _play(
    candidates: Sequence[Candidate], running: list[int], rule: Rule, decision: Decision
) -> bool:
    """Note in ``decision`` what becomes of these candidates. False if every survivor failed."""
    n_rows, demands = candidates[0].size, decision.demands
    rounds = halving.rounds(n_rows, len(running) if rule.halves else 1)
    for number, (size, _) in enumerate(rounds, 1):
        demands |= dict.fromkeys(running, Demand(size, size))
        lacking = {index for index in running if candidates[index].held(size) < size}
        running = [i for i in running if i not in lacking or not candidates[i].has_failed]
        if not running:
            return False
        if not lacking.isdisjoint(running):
            # Those with the most stored stand in, so that the work foreseen is the least possible.
            running.sort(key=lambda index: -candidates[index].counts.done)
            for later in rounds[number:]:
                demands |= dict.fromkeys(running[: later.places], Demand(size, later.size))
            return True
        if number < len(rounds):
            demands |= dict.fromkeys(running, Demand(size, size, is_stopped=True))
            running = halving.survivors(
                candidates,
                running,
                rule.metric,
                rule.n_classes,
                size=size,
                places=rounds[number].places,
            )
    decision.winner, decision.obstacle = best_of(candidates, running, rule.metric, n_rows)
    return True


def best_of(
    candidates: Sequence[Candidate], among: Sequence[int], metric: str, size: int
) -> tuple[int | None, str]:
    """The best of these on rows that all have scored; or None, and why there is none."""
    if len(among) == 1:
        return among[0], ""
    try:
        merits = {i: (candidates[i].merit(metric, size), candidates[i].tie_break) for i in among}
    except Undefined as reason:
        return None, f'tune_on = "{metric}" cannot choose on the validation rows: {reason}'
    return max(among, key=merits.__getitem__), ""
