"""The two hashes that a manifest stores with each config for the sake of `tuning.choice`."""

from dasksub.stages.base import digest


def context_hash(earlier_stages: tuple[object, ...], method: str, source: str | None) -> str:
    """Shared by the configs that compete: all is the same but the method's parameters."""
    return digest(earlier_stages, method, source)


def tie_break_hash(corruption: str, features: str, method: str) -> str:
    """Orders settings that tie, from their stages' identities.

    It follows neither the order of the sweep file, nor the data, nor how many rows are scored.
    """
    return digest(corruption, features, method)
