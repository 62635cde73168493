"""Progress on standard error."""

import sys

from dasksub.execution.progress import Progress


class Terminal:
    def __init__(self) -> None:
        self._due: float | None = None

    def __call__(self, progress: Progress) -> None:
        if self._due is None:
            print(f"Dashboard: {progress.dashboard}", file=sys.stderr)
        elif progress.seconds < self._due and progress.done < progress.total:
            return
        print(f"{progress.done:,} of {progress.total:,} samples", file=sys.stderr)
        self._due = progress.seconds + 10
