"""How far an evaluation has come. Under test = "best" that depends on the choice."""

from dataclasses import dataclass
from typing import Literal

from dasksub.store.blocks import Counts
from dasksub.store.manifest import Config, Entry
from dasksub.store.reader import Failure

Status = Literal["complete", "partial", "failed", "skipped"]
NOT_CHOSEN = "another setting did better on the validation rows"


@dataclass
class EvaluationState:
    """An evaluation, with what the store holds of it."""

    entry: Entry
    config: Config
    validation: Counts
    test: Counts
    failure: Failure | None
    # Under test = "best": None until the choice is made. Otherwise always True.
    meets_test_rows: bool | None = True

    @property
    def validated(self) -> bool:
        """Whether all its validation rows, if any, are scored."""
        return self.validation.done == self.entry.n_validation

    def progress(self, part: str) -> tuple[int, int]:
        """Samples done and wanted. No test rows are wanted unless it is known to meet them."""
        if part == "validation":
            return self.validation.done, self.entry.n_validation
        return (self.test.done, self.entry.n_test) if self.meets_test_rows else (0, 0)

    @property
    def status(self) -> Status:
        """Its status. A setting that lost under test = "best" counts as skipped."""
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
