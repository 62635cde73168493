"""Nested tuning: under cross-validation, each choice fold has a choice of its own.

A setting has a *share* in each choice fold: the validation rows as that fold's models score them,
and the fold's test rows. Shares compete and are planned as any evaluation is. What is shown is
put together from them, and is read from the store under an alias, as if it were one evaluation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dasksub.folds import choice_numbers, validation_parts
from dasksub.store.blocks import Counts, Record
from dasksub.store.manifest import Entry
from dasksub.tuning.states import EvaluationState, Status

MIXED = "its test figures are those of each fold's own choice, and not of this setting alone"


@dataclass(kw_only=True)
class NestedState(EvaluationState):
    """A setting's row in the results. Its validation figures are those of the first fold."""

    own: list[EvaluationState]  # its shares
    # For each fold, the share whose test rows are shown here. None are, if it was not chosen.
    scorers: list[EvaluationState] = field(default_factory=list)

    @property
    def shares(self) -> list[EvaluationState]:
        return self.own

    @property
    def contenders(self) -> list[EvaluationState]:
        return self.scorers or self.own

    def scorer(self, position: int) -> EvaluationState:
        return self.contenders[choice_numbers(tuple(self.entry.folds))[position]]

    def progress(self, part: str, *, now: bool = False) -> tuple[int, int]:
        shares = self.own if part == "validation" else self.scorers
        each = [share.progress(part, now=now) for share in shares]
        return sum(done for done, _ in each), sum(wanted for _, wanted in each)

    @property
    def status(self) -> Status:
        return self._spokesman.status

    @property
    def reason(self) -> str:
        return self._spokesman.reason or MIXED * self.is_mixed

    @property
    def is_mixed(self) -> bool:
        """Whether other settings scored some of its test rows."""
        return len({one.entry.key for one in self.scorers}) > 1

    @property
    def _spokesman(self) -> EvaluationState:
        return _least_done(self.contenders, shown=bool(self.scorers))


def shares_of(state: EvaluationState) -> list[EvaluationState]:
    """A state for each of an evaluation's choice folds; itself, if it is not nested."""
    entry, store, folds = state.entry, state.store, tuple(state.entry.folds)
    if not (parts := validation_parts(folds)):
        return [state]
    sizes = np.bincount(choice_numbers(folds)[: entry.n_test], minlength=len(parts)).tolist()
    shares = []
    for choice, (part, size) in enumerate(zip(parts, sizes, strict=True)):
        share = replace(
            state,
            entry=entry._replace(n_test=size),
            validation=store.counts(entry.key, part, entry.n_validation),
            choice=choice,
        )
        if state.test.done in (0, entry.n_test):  # so that no sample need be read
            share.test = Counts(min(state.test.done, size))
        else:
            alias = store.alias(f"{entry.key} {part}", {"test": _test_records(share, entry.n_test)})
            share.test = store.counts(alias, "test", entry.n_test)
        shares.append(share)
    return shares


def combined(
    entry: Entry, own: list[EvaluationState], scorers: Sequence[EvaluationState]
) -> NestedState:
    """The row of the setting whose shares are ``own``, with the test rows of ``scorers``."""
    first, store, keys = own[0], own[0].store, [one.entry.key for one in scorers]
    tested = [one for one in scorers if one.meets_test_rows]
    if len(tested) == len(own) and len(set(keys)) == 1:
        records = store.records(keys[0], "test", entry.n_test)
    else:
        records = [record for one in tested for record in _test_records(one, entry.n_test)]
        records.sort(key=lambda record: (record.segment, record.offset))
    validated = store.records(first.entry.key, first.validation_part, entry.n_validation)
    name = " ".join([first.entry.key, str(entry.n_validation), str(entry.n_test), *keys])
    name += " " + "".join(str(one.meets_test_rows)[0] for one in scorers)
    alias = store.alias(name, {"validation": validated, "test": records})
    is_refused = any(one.meets_test_rows is False for one in scorers)
    return NestedState(
        entry._replace(key=alias),
        first.config,
        first.validation,
        store.counts(alias, "test", entry.n_test),
        _least_done(scorers or own, shown=bool(scorers)).failure,
        store,
        False if is_refused else first.meets_test_rows,
        first.demand,
        own=own,
        scorers=list(scorers),
    )


def _test_records(share: EvaluationState, n_test: int) -> list[Record]:
    folds = tuple(share.entry.folds)
    return share.store.choice_records(share.entry.key, n_test, folds, share.choice or 0)


def _least_done(shares: Sequence[EvaluationState], *, shown: bool) -> EvaluationState:
    """The share whose status is that of them all. Unless ``shown``, only unfinished work counts."""
    order = ["failed", "partial", *(["stopped", "skipped"] if shown else [])]
    return next((one for status in order for one in shares if one.status == status), shares[0])
