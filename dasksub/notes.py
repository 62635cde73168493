"""Notes: the fitted values and metrics that become columns of the results."""

from collections.abc import Sequence
from typing import Any


def merge_notes(folds: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The first fold's values; but a flag, such as convergence, holds only if it does in all."""
    return {
        name: all(fold[name] for fold in folds) if isinstance(value, bool) else value
        for name, value in (folds[0] if folds else {}).items()
    }
