"""How far each evaluation has come, and which setting its validation rows choose."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from dasksub.store.blocks import Counts
from dasksub.store.manifest import Config, Entry, Manifest
from dasksub.store.reader import Failure, StoreReader

Status = Literal["complete", "partial", "failed", "skipped"]
NOT_CHOSEN = "another setting did better on the validation rows"


@dataclass
class EvaluationState:
    entry: Entry
    config: Config
    validation: Counts
    test: Counts
    failure: Failure | None
    # Under test = "best": None until the choice is made. Otherwise always True.
    meets_test_rows: bool | None = True

    @property
    def tuning_group(self) -> tuple[int, int, str]:
        """Shared by the settings among which validation chooses."""
        return self.entry.dataset, self.entry.repeat, self.config.context

    @property
    def validated(self) -> bool:
        return self.validation.done == self.entry.n_validation

    def progress(self, part: str) -> tuple[int, int]:
        """Samples done and wanted. No test rows are wanted unless it is known to meet them."""
        if part == "validation":
            return self.validation.done, self.entry.n_validation
        return (self.test.done, self.entry.n_test) if self.meets_test_rows else (0, 0)

    @property
    def status(self) -> Status:
        if self.entry.skipped:
            return "skipped"
        if self.validated and self.meets_test_rows is False:
            return "skipped"
        if self.validated and self.meets_test_rows and self.test.done == self.entry.n_test:
            return "complete"
        return "failed" if self.failure else "partial"

    @property
    def reason(self) -> str:
        """Why it was skipped or failed."""
        if self.status == "skipped":
            return self.entry.skipped or NOT_CHOSEN
        return self.failure.summary if self.failure and self.status == "failed" else ""


def evaluation_states(manifest: Manifest, store: StoreReader) -> list[EvaluationState]:
    """One for each of the manifest's entries, in order."""
    found, groups = [], defaultdict(list)
    for entry in manifest.entries:
        state = EvaluationState(
            entry,
            manifest.configs[entry.config],
            store.counts(entry.key, "validation", entry.n_validation),
            store.counts(entry.key, "test", entry.n_test),
            store.failures.get(entry.key),
        )
        found.append(state)
        if state.config.columns.get("protocol_test") == "best" and not entry.skipped:
            groups[state.tuning_group].append(state)
    for candidates in groups.values():
        winner = choose(candidates)
        for state in candidates:
            state.meets_test_rows = None if winner is None else state is winner
    return found


def choose(candidates: Iterable[EvaluationState]) -> EvaluationState | None:
    """The best on validation rows, or None while some are still being validated.

    Those that failed there are left out. A tie is broken by the settings' hash, which follows
    neither the order of the sweep file, nor the data, nor how many test rows are scored.
    """
    running = [one for one in candidates if one.entry.n_validation and not one.entry.skipped]
    running = [one for one in running if one.validated or not one.failure]
    if not running or not all(one.validated for one in running):
        return None
    return max(running, key=_merit)


def _merit(state: EvaluationState) -> tuple[float, str]:
    return state.validation.correct / state.validation.done, state.config.tie_break
