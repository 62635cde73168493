"""Labels and metadata from the names of files, by the named groups of ``--pattern``."""

import re
from collections.abc import Sequence

import numpy as np

from dasksub.arrays import Array
from dasksub.data.importing.names import to_nfc
from dasksub.data.metadata import as_column
from dasksub.errors import InputError

_EXAMPLE = r"'(?P<label>\w+)-(?P<shot>\d+)'"
_NUMBER = re.compile(r"[+-]?[0-9]{1,15}(\.[0-9]+)?")


class NamePattern:
    """A regular expression that is sought in a file's name or, failing that, in its path."""

    def __init__(self, text: str) -> None:
        try:
            self._regex = re.compile(to_nfc(text))
        except re.error as error:
            raise InputError(
                f"--pattern is not a regular expression: {error}. Write it like {_EXAMPLE}."
            ) from None
        if not self._regex.groupindex:
            raise InputError(f"--pattern has no named group. Write it like {_EXAMPLE}.")
        self.has_label = "label" in self._regex.groupindex

    def groups(self, name: str, shown: object) -> dict[str, str | None]:
        """What each group matches in ``name``, a path with forward slashes."""
        name = to_nfc(name)
        found = self._regex.search(name.rpartition("/")[2]) or self._regex.search(name)
        if not found or (self.has_label and not found["label"]):
            fault = "has no label under" if found else "does not match"
            raise InputError(
                f"{shown} {fault} --pattern {self._regex.pattern}. "
                "Correct the pattern, or choose the files with --glob."
            )
        return found.groupdict()


def typed_column(words: Sequence[str | None]) -> Array:
    """Numbers if every word spells one, and no two the same; in a name, ``07`` is a padded 7."""
    distinct = {word for word in words if word}
    if all(map(_NUMBER.fullmatch, distinct)):
        numbers = {word: float(word) if "." in word else int(word) for word in distinct}
        if len(set(numbers.values())) == len(distinct):
            return as_column([numbers.get(word or "") for word in words], "--pattern")
    return np.array([word or None for word in words], object)
