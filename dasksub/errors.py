"""The error for anything that the user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches

MEMORY_ADVICE = (
    "use fewer workers, give each more, or train on fewer rows; `dasksub plan --estimate` "
    "tells the need."
)


class InputError(ValueError):
    """Bad input. The message names the file, the place, the cause and the fix.

    Examples
    --------
    >>> import dasksub
    >>> try:
    ...     dasksub.plan("absent.toml")
    ... except dasksub.InputError as error:
    ...     print(error)
    Cannot read the sweep file absent.toml: ...
    """


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists them all."""
    known = sorted(choices)
    if near := get_close_matches(word.lower(), known, n=1):
        return f'Did you mean "{near[0]}"?'
    return f"Choose from: {', '.join(known)}." if known else "There are none to choose from."


class ClusterError(RuntimeError):
    """The cluster gave out. What was stored is safe, and a rerun goes on from there."""
