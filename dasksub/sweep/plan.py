"""The plan: the sweep minus the store, down to single samples."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dasksub.arrays import IntArray
from dasksub.data.integrity import check_unchanged
from dasksub.folds import by_number, choice_numbers, fold_numbers
from dasksub.pipeline.data_spec import DataSpec
from dasksub.stages.methods import Method
from dasksub.store.reader import StoreReader
from dasksub.sweep.expansion import Expansion
from dasksub.sweep.sklearn_versions import with_one_version
from dasksub.tuning.choice import awaiting_choice, evaluation_states
from dasksub.tuning.states import EvaluationState


@dataclass(frozen=True)
class Job:
    """Samples to score with one fit, under the settings that share it and lack the same ones."""

    spec: DataSpec
    part: str
    wanted: int
    settings: tuple[Method, ...]
    keys: tuple[str, ...]
    missing: IntArray | None  # positions in the part's seeded order; None for all

    @property
    def method(self) -> Method:
        return self.settings[0]

    @property
    def keyed_settings(self) -> dict[str, Method]:
        return dict(zip(self.keys, self.settings, strict=True))

    @property
    def size(self) -> int:
        return self.wanted if self.missing is None else len(self.missing)

    def positions(self) -> IntArray:
        return np.arange(self.wanted) if self.missing is None else self.missing

    def by_fold(self) -> list["Job"]:
        """A job for each fit."""
        if not (folds := self.spec.folds):
            return [self]
        positions = self.positions()
        return [
            replace(self, spec=replace(self.spec, fold=fold, folds=()), missing=own)
            for fold, own in enumerate(by_number(positions, fold_numbers(folds)[positions]))
        ]


class Workload(NamedTuple):
    """Samples, summed over evaluations; those that share a key count once."""

    stored: int
    pending: int


class _Gap(NamedTuple):
    evaluation: int
    done: int
    wanted: int
    choices: frozenset[int] = frozenset()  # under nested tuning, the folds whose test rows it wants


_Gaps = dict[tuple[str, str], _Gap]  # by key and part


class Plan:
    """What is stored, pending or impossible. Making one changes nothing on disk."""

    def __init__(self, expansion: Expansion, store: StoreReader) -> None:
        self.expansion, self.manifest, self.store = expansion, expansion.manifest, store
        self.states = evaluation_states(self.manifest, store)

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in self.statuses.items())
        counts = counts.replace("partial", "pending")
        return f"<Plan: {counts}; {self.workload('test').pending:,} test samples to compute>"

    def updated(self) -> "Plan":
        """The plan of the same sweep, after whatever has since been stored."""
        return Plan(self.expansion, self.store)

    @property
    def statuses(self) -> Counter[str]:
        return Counter(state.status for state in self.states)

    def workload(self, part: str, among: list[EvaluationState] | None = None) -> Workload:
        """The part's samples, stored and pending. One candidate stands in for an open choice.

        Under halving, the pending validation samples are the least that the search can take.
        """
        states = [
            one for state in (self.states if among is None else among) for one in state.shares
        ]
        stored, missing = Counter[object](), Counter[object]()
        for state in states:
            key, (done, wanted) = (state.entry.key, state.choice), state.progress(part)
            stored[key] = max(stored[key], done)
            missing[key] = max(missing[key], wanted - done)
        for group in awaiting_choice(states) if part == "test" else []:
            state = states[group.candidates[0]]
            key = state.entry.key, state.choice
            missing[key] = max(missing[key], state.entry.n_test)
        return Workload(stored.total(), missing.total())

    def whole_workload(self, among: list[EvaluationState] | None = None) -> Workload:
        """The workload of validation and test samples together."""
        validation, test = self.workload("validation", among), self.workload("test", among)
        return Workload(validation.stored + test.stored, validation.pending + test.pending)

    @property
    def most_validation(self) -> int:
        """The validation samples to compute if halving stops no more settings, as when all tie."""
        missing = Counter[object]()
        for _, state in self._shares:
            if not state.stopped_at:
                key = state.entry.key, state.choice
                missing[key] = max(missing[key], state.entry.n_validation - state.validation.done)
        return missing.total()

    @cached_property
    def jobs(self) -> list[Job]:
        """The work that can start now. Failed evaluations are left out; see `retrying`."""
        return self._jobs(self._gaps(now=True))

    def foreseen_jobs(self) -> list[Job]:
        """All the work, for an estimate. Some settings stand in for those yet to be chosen."""
        gaps = self._gaps(now=False)
        for group in awaiting_choice([state for _, state in self._shares]):
            index, state = self._shares[group.candidates[len(group.candidates) // 2]]
            self._add_gap(gaps, index, state, "test", 0, state.entry.n_test)
        return self._jobs(gaps)

    @cached_property
    def _shares(self) -> list[tuple[int, EvaluationState]]:
        return [(index, one) for index, state in enumerate(self.states) for one in state.shares]

    def _jobs(self, gaps: _Gaps) -> list[Job]:
        groups: dict[tuple[object, ...], tuple[Job, dict[str, Method]]] = {}
        fits: dict[tuple[object, ...], tuple[DataSpec, str]] = {}  # as many settings share one
        for (key, part), (index, done, wanted, choices) in gaps.items():
            spec, method = self.expansion.evaluations[index]
            if (fit := (id(spec), part, method.fit_identity, method.is_random)) not in fits:
                fits[fit] = (scoring := spec.scoring(part)), scoring.model_key(method)
            spec, model_key = fits[fit]
            missing = self.store.missing(key, part, wanted) if done or choices else None
            if choices and missing is not None:
                numbers = choice_numbers(tuple(self.manifest.entries[index].folds))
                missing = missing[np.isin(numbers[missing], list(choices))]
            lacks = None if missing is None else missing.tobytes()
            group = (spec.split_key, model_key, part, wanted, lacks, method.timeout)
            if group not in groups:
                groups[group] = Job(spec, part, wanted, (), (), missing), {}
            _, settings = groups[group]
            settings[key] = method
        whole = (
            replace(job, settings=tuple(settings.values()), keys=tuple(settings))
            for job, settings in groups.values()
        )
        return [fold for job in whole for fold in job.by_fold() if fold.size]

    def check_datasets(self) -> None:
        """Refuse a dataset that was edited under its stored results, or that has lost a chunk."""
        reused = {s.entry.dataset for _, s in self._shares if s.test.done or s.validation.done}
        needed = {job.spec.location for job in self.jobs}
        for number, source in enumerate(self.expansion.sources):
            if source.dataset.location in needed:
                source.dataset.check_files()
            if number in reused and not source.dataset.is_emptied():
                check_unchanged(source.dataset)

    def _gaps(self, *, now: bool) -> _Gaps:
        """What each key and part lacks. Of evaluations that share a key, the largest counts."""
        gaps: _Gaps = {}
        for index, state in self._shares:
            if state.status != "partial":
                continue
            for part in ("validation", "test"):
                done, wanted = state.progress(part, now=now)
                if done < wanted:
                    self._add_gap(gaps, index, state, part, done, wanted)
        return gaps

    def _add_gap(
        self, gaps: _Gaps, index: int, state: EvaluationState, part: str, done: int, wanted: int
    ) -> None:
        place = state.entry.key, state.validation_part if part == "validation" else part
        gap = _Gap(index, done, wanted)
        if part == "test" and state.choice is not None:
            gap = _Gap(index, done, self.manifest.entries[index].n_test, frozenset([state.choice]))
        if place not in gaps or gap.wanted > gaps[place].wanted:
            gaps[place] = gap
        elif gap.wanted == gaps[place].wanted:
            gaps[place] = gaps[place]._replace(choices=gaps[place].choices | gap.choices)


def retrying(expansion: Expansion, store: StoreReader) -> Plan:
    """The plan of a new run, which tries failed evaluations again."""
    store.failures.clear()
    return Plan(with_one_version(expansion, store), store)
