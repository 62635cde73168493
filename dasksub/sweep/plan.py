"""The plan: the sweep minus the store, down to single samples."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dasksub.arrays import IntArray
from dasksub.data.integrity import check_unchanged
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
        if self.missing is not None:
            return len(self.missing)
        return len(range(self.spec.fold, self.wanted, self.spec.protocol.n_folds))

    def positions(self) -> IntArray:
        if self.missing is not None:
            return self.missing
        return np.arange(self.spec.fold, self.wanted, self.spec.protocol.n_folds)

    def by_fold(self) -> list["Job"]:
        count, missing = self.spec.protocol.n_folds, self.missing
        if count == 1:
            return [self]
        return [
            replace(
                self,
                spec=replace(self.spec, fold=fold),
                missing=None if missing is None else missing[missing % count == fold],
            )
            for fold in range(count)
        ]


class Workload(NamedTuple):
    """Samples, summed over evaluations; those that share a key count once."""

    stored: int
    pending: int


class _Gap(NamedTuple):
    evaluation: int
    done: int
    wanted: int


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
        states = self.states if among is None else among
        stored, missing = Counter[str](), Counter[str]()
        for state in states:
            key, (done, wanted) = state.entry.key, state.progress(part)
            stored[key] = max(stored[key], done)
            missing[key] = max(missing[key], wanted - done)
        for group in awaiting_choice(states) if part == "test" else []:
            entry = states[group.candidates[0]].entry
            missing[entry.key] = max(missing[entry.key], entry.n_test)
        return Workload(stored.total(), missing.total())

    def whole_workload(self, among: list[EvaluationState] | None = None) -> Workload:
        """The workload of validation and test samples together."""
        validation, test = self.workload("validation", among), self.workload("test", among)
        return Workload(validation.stored + test.stored, validation.pending + test.pending)

    @property
    def most_validation(self) -> int:
        """The validation samples to compute if halving stops no more settings, as when all tie."""
        missing = Counter[str]()
        for state in self.states:
            if not state.stopped_at:
                key, lacking = state.entry.key, state.entry.n_validation - state.validation.done
                missing[key] = max(missing[key], lacking)
        return missing.total()

    @cached_property
    def jobs(self) -> list[Job]:
        """The work that can start now. Failed evaluations are left out; see `retrying`."""
        return self._jobs(self._gaps(now=True))

    def foreseen_jobs(self) -> list[Job]:
        """All the work, for an estimate. Some settings stand in for those yet to be chosen."""
        gaps = self._gaps(now=False)
        for group in awaiting_choice(self.states):
            index = group.candidates[len(group.candidates) // 2]
            entry = self.states[index].entry
            gaps[entry.key, "test"] = _Gap(index, 0, entry.n_test)
        return self._jobs(gaps)

    def _jobs(self, gaps: dict[tuple[str, str], _Gap]) -> list[Job]:
        groups: dict[tuple[object, ...], tuple[Job, dict[str, Method]]] = {}
        for (key, part), (index, done, wanted) in gaps.items():
            spec, method = self.expansion.evaluations[index]
            missing = self.store.missing(key, part, wanted) if done else None
            lacks = None if missing is None else missing.tobytes()
            group = (spec.split_key, spec.model_key(method), part, wanted, lacks, method.timeout)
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
        reused = {one.entry.dataset for one in self.states if one.test.done or one.validation.done}
        needed = {job.spec.location for job in self.jobs}
        for number, source in enumerate(self.expansion.sources):
            if source.dataset.location in needed:
                source.dataset.check_files()
            if number in reused and not source.dataset.is_emptied():
                check_unchanged(source.dataset)

    def _gaps(self, *, now: bool) -> dict[tuple[str, str], _Gap]:
        """What each key and part lacks. Of evaluations that share a key, the largest counts."""
        gaps: dict[tuple[str, str], _Gap] = {}
        for index, state in enumerate(self.states):
            if state.status != "partial":
                continue
            for part in ("validation", "test"):
                done, wanted = state.progress(part, now=now)
                place = (state.entry.key, part)
                if done < wanted and (place not in gaps or wanted > gaps[place].wanted):
                    gaps[place] = _Gap(index, done, wanted)
        return gaps


def retrying(expansion: Expansion, store: StoreReader) -> Plan:
    """The plan of a new run, which tries failed evaluations again."""
    store.failures.clear()
    return Plan(with_one_version(expansion, store), store)
