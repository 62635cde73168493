"""What a run tells whoever is watching."""

from dataclasses import dataclass
from typing import Protocol

from dasksub.sweep.plan import Plan


@dataclass(frozen=True)
class Progress:
    plan: Plan  # as things stand now: every evaluation's counts and status
    done: int  # validation and test samples, earlier runs' included
    total: int
    computed: int  # by this run
    seconds: float
    workers: int
    dashboard: str


class Listener(Protocol):
    def __call__(self, progress: Progress) -> None:
        """Called when the cluster is up, about once a second, and at the end."""
