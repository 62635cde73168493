"""The plan: the sweep minus the store, down to single samples."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dasksub.arrays import IntArray
from dasksub.data.integrity import check_unchanged
from dasksub.stages.methods import Method
from dasksub.stages.trial import Trial
from dasksub.store.ledger import Ledger
from dasksub.store.standing import Standing, standings
from dasksub.sweep.expansion import Expansion
from dasksub.sweep.sklearn_versions import with_one_version


@dataclass(frozen=True)
class Job:
    """Samples to score with one fit, under the settings that share it and lack the same ones."""

    trial: Trial
    part: str
    wanted: int
    settings: tuple[Method, ...]
    keys: tuple[str, ...]
    missing: IntArray | None  # positions in the part's seeded order; None for all

    @property
    def method(self) -> Method:
        return self.settings[0]

    @property
    def size(self) -> int:
        if self.missing is not None:
            return len(self.missing)
        return len(range(self.trial.fold, self.wanted, self.trial.protocol.n_folds))

    def positions(self) -> IntArray:
        if self.missing is not None:
            return self.missing
        return np.arange(self.trial.fold, self.wanted, self.trial.protocol.n_folds)

    def by_fold(self) -> list["Job"]:
        count, missing = self.trial.protocol.n_folds, self.missing
        if count == 1:
            return [self]
        return [
            replace(
                self,
                trial=replace(self.trial, fold=fold),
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

    def __init__(self, expansion: Expansion, ledger: Ledger) -> None:
        self.expansion, self.manifest, self.ledger = expansion, expansion.manifest, ledger
        self.standings = standings(self.manifest, ledger)

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in self.statuses.items())
        counts = counts.replace("partial", "pending")
        return f"<Plan: {counts}; {self.workload('test').pending:,} test samples to compute>"

    @property
    def statuses(self) -> Counter[str]:
        return Counter(standing.status for standing in self.standings)

    def workload(self, part: str, among: list[Standing] | None = None) -> Workload:
        """Where the best setting is not yet known, one candidate stands in for it."""
        stored, missing, contests = Counter[str](), Counter[str](), set()
        for standing in self.standings if among is None else among:
            entry = standing.entry
            done, wanted = standing.progress(part)
            if part == "test" and standing.meets_test_rows is None:
                wanted = 0 if standing.contest in contests else entry.n_test
                contests.add(standing.contest)
            stored[entry.key] = max(stored[entry.key], done)
            missing[entry.key] = max(missing[entry.key], wanted - done)
        return Workload(stored.total(), missing.total())

    def whole_workload(self, among: list[Standing] | None = None) -> Workload:
        """Of validation and test samples together."""
        validation, test = self.workload("validation", among), self.workload("test", among)
        return Workload(validation.stored + test.stored, validation.pending + test.pending)

    @cached_property
    def jobs(self) -> list[Job]:
        """The work that can start now. Failed evaluations are left out; see `Ledger.failures`."""
        groups: dict[tuple[object, ...], tuple[Job, dict[str, Method]]] = {}
        for (key, part), (index, done, wanted) in self._gaps().items():
            trial, method = self.expansion.evaluations[index]
            missing = self.ledger.missing(key, part, wanted) if done else None
            lacks = None if missing is None else missing.tobytes()
            group = (trial.draw_key, trial.model_key(method), part, wanted, lacks, method.timeout)
            if group not in groups:
                groups[group] = Job(trial, part, wanted, (), (), missing), {}
            _, settings = groups[group]
            settings[key] = method
        whole = (
            replace(job, settings=tuple(settings.values()), keys=tuple(settings))
            for job, settings in groups.values()
        )
        return [fold for job in whole for fold in job.by_fold() if fold.size]

    def check_datasets(self) -> None:
        """Refuse a dataset that was edited under its stored results, or that has lost a chunk."""
        reused = {
            one.entry.dataset for one in self.standings if one.test.done or one.validation.done
        }
        needed = {job.trial.location for job in self.jobs}
        for number, source in enumerate(self.expansion.sources):
            if source.dataset.location in needed:
                source.dataset.check_files()
            if number in reused and not source.dataset.is_emptied():
                check_unchanged(source.dataset)

    def _gaps(self) -> dict[tuple[str, str], _Gap]:
        """Evaluations may share a key; the one that wants the most samples speaks for all."""
        gaps: dict[tuple[str, str], _Gap] = {}
        for index, standing in enumerate(self.standings):
            if standing.status != "partial":
                continue
            for part in ("validation", "test"):
                done, wanted = standing.progress(part)
                place = (standing.entry.key, part)
                if done < wanted and (place not in gaps or wanted > gaps[place].wanted):
                    gaps[place] = _Gap(index, done, wanted)
        return gaps


def retrying(expansion: Expansion, ledger: Ledger) -> Plan:
    """The plan of a new run, which tries failed evaluations again."""
    ledger.failures.clear()
    return Plan(with_one_version(expansion, ledger), ledger)
