"""How far an evaluation has come. Under test = "best" that depends on the choice."""

from dataclasses import dataclass
from typing import Literal

from dasksub.folds import validation_parts
from dasksub.store.blocks import Counts
from dasksub.store.manifest import Config, Entry
from dasksub.store.reader import Failure, StoreReader
from dasksub.tuning.candidates import Candidate
from dasksub.tuning.search import Demand, tuned_metric

Status = Literal["complete", "partial", "failed", "skipped", "stopped"]
NOT_CHOSEN = "another setting did better on the validation rows"


@dataclass
class EvaluationState:
    """An evaluation, with what the store holds of it."""

    entry: Entry
    config: Config
    validation: Counts
    test: Counts
    failure: Failure | None
    store: StoreReader
    # Under test = "best": None until the choice is made. Otherwise always True.
    meets_test_rows: bool | None = True
    demand: Demand | None = None  # of a search by halving; otherwise all validation rows are wanted
    choice: int | None = None  # under nested tuning, the choice fold that it is a share in

    @property
    def shares(self) -> list["EvaluationState"]:
        """What is planned: itself, or under nested tuning a state for each choice fold."""
        return [self]

    @property
    def contenders(self) -> list["EvaluationState"]:
        """For each choice fold, the share that stands for it in a choice."""
        return [self]

    def scorer(self, position: int) -> "EvaluationState":
        """The share whose setting scored the test sample at this position."""
        return self

    @property
    def validation_part(self) -> str:
        """The name of its validation samples in the store."""
        if self.choice is None:
            return "validation"
        return validation_parts(tuple(self.entry.folds))[self.choice]

    @property
    def candidate(self) -> Candidate:
        """The evaluation as a choice sees it."""
        rows = self.entry.key, self.validation_part, self.entry.n_validation, self.validation
        return Candidate(self.store, *rows, self.failure is not None, self.config.tie_break)

    @property
    def stopped_at(self) -> int | None:
        """The validation rows after which halving stopped it, if it did."""
        return self.demand.now if self.demand and self.demand.is_stopped else None

    @property
    def validated(self) -> bool:
        """Whether all its validation rows, if any, are scored."""
        return self.validation.done == self.entry.n_validation

    def validation_figure(self) -> tuple[str, float]:
        """The metric that it is tuned on, and its value on the validation rows scored so far."""
        metric = tuned_metric(self.config)
        return metric, self.candidate.so_far(metric)

    def progress(self, part: str, *, now: bool = False) -> tuple[int, int]:
        """Samples done and wanted. No test rows are wanted unless it is known to meet them.

        Under halving, the rounds to come count too, unless only the work for ``now`` is asked for.
        """
        if part == "validation" and self.demand:
            wanted = self.demand.now if now else self.demand.in_all
            return wanted if self.stopped_at else self.candidate.held(wanted), wanted
        if part == "validation":
            return self.validation.done, self.entry.n_validation
        return (self.test.done, self.entry.n_test) if self.meets_test_rows else (0, 0)

    @property
    def status(self) -> Status:
        """Its status. A setting that lost under test = "best" counts as skipped."""
        if self.entry.skipped:
            return "skipped"
        if self.stopped_at:
            return "stopped"
        if self.validated and self.meets_test_rows is False:
            return "skipped"
        if self.validated and self.meets_test_rows and self.test.done == self.entry.n_test:
            return "complete"
        return "failed" if self.failure else "partial"

    @property
    def reason(self) -> str:
        """Why it was skipped, stopped or failed."""
        if self.stopped_at:
            rows = f"{self.stopped_at:,} of {self.entry.n_validation:,} validation rows"
            return f"other settings did better on the first {rows}"
        if self.status == "skipped":
            return self.entry.skipped or NOT_CHOSEN
        return self.failure.summary if self.failure and self.status == "failed" else ""
