"""Turning the labels of a file or a caller into classes, which are integers or text."""

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from dasksub.arrays import Array, BoolArray, IntArray
from dasksub.data.layout import label_array
from dasksub.data.limits import MAX_CLASSES
from dasksub.data.names import natural_order
from dasksub.errors import InputError

_NUMERAL = re.compile(r"[+-]?(0|[1-9][0-9]{0,14})(\.0+|\.[0-9]+[eE]\+?[0-9]{1,2})?\.?")


def typed_labels(names: Sequence[str]) -> list[Any]:
    """Integers if every name spells one (``7``, ``7.0``); else the names (``007``, ``s7``)."""
    if all(_NUMERAL.fullmatch(name) for name in names):
        numbers = [float(name) for name in names]
        if all(number.is_integer() and abs(number) < 2**53 for number in numbers):
            return [int(number) for number in numbers]
    return list(names)


def is_missing(labels: Array) -> BoolArray:
    """Which labels are None, NaN or blank."""
    if labels.dtype.kind in "biuf":
        return np.isnan(labels)
    values = labels.tolist()
    with suppress(TypeError):  # lists cannot be hashed
        if not any(map(_is_gap, set(values))):
            return np.zeros(len(values), bool)
    return np.array([_is_gap(_hashable(value)) for value in values], bool)


def _is_gap(label: Any) -> bool:
    if isinstance(label, str | bytes):
        return not label.strip()
    return str(label) in {"None", "nan", "<NA>", "NaT"}


class LabelCoder:
    """Collects labels block by block, at four bytes a row."""

    def __init__(self) -> None:
        self._code: dict[int | str, int] = {}
        self._blocks: list[IntArray] = []

    def add(self, labels: Array, source: str, first_row: int) -> None:
        values, code = labels.tolist(), {}
        try:
            distinct = dict.fromkeys(values)
        except TypeError:  # some are lists or arrays, as a MATLAB cell may be
            values = list(map(_hashable, values))
            distinct = dict.fromkeys(values)
        for value in distinct:
            try:
                code[value] = self._code.setdefault(_plain(value), len(self._code))
            except ValueError as fault:
                row = first_row + next(i for i, v in enumerate(values) if v is value)
                raise InputError(f"{source}, sample {row + 1}: {fault}") from None
        if len(self._code) > MAX_CLASSES:
            raise InputError(
                f"{source} has more than {MAX_CLASSES:,} different labels, which is the limit. "
                "Check that these are the classes, and not an id or a measurement."
            )
        self._blocks.append(np.fromiter(map(code.__getitem__, values), np.int32, len(values)))

    def finish(self) -> tuple[Array, IntArray]:
        """The classes in natural order, and each row's position among them."""
        if not self._blocks:
            return label_array([]), np.empty(0, np.int32)
        seen: list[Any] = list(self._code)
        if any(isinstance(label, str) for label in seen):
            seen = [str(label) for label in seen]
        classes = natural_order(set(seen))
        position = {label: i for i, label in enumerate(classes)}
        recode = np.array([position[label] for label in seen], np.int32)
        return label_array(classes), recode[np.concatenate(self._blocks)]


def check_spellings(classes: Array, trains: BoolArray, scored: BoolArray) -> None:
    """Refuse a class that is spelled one way in the train part and another way elsewhere."""
    unscored = {_bare(label): label for label in classes[trains & ~scored].tolist()}
    for label in classes[scored & ~trains].tolist():
        if _bare(label) in unscored:
            raise InputError(
                f'The training samples have the class "{unscored[_bare(label)]}" where the others '
                f'have "{label}". Write it the same way in every part.'
            )


def _bare(label: int | str) -> str:
    """A label without case, blanks or trailing marks."""
    return re.sub(r"\s+|[_.]+$", "", str(label)).casefold()


def _hashable(label: Any) -> Any:
    """A collection as a tuple of its first items, for `_plain` to refuse; None if it is empty."""
    if isinstance(label, list | np.ndarray):
        return tuple(map(str, np.asarray(label, object).flat[:3])) or None
    return label if isinstance(label, Hashable) else (str(label),)


def _plain(label: Any) -> int | str:
    """A label as an integer or text. Raises ValueError for any other."""
    label = label.item() if isinstance(label, np.generic) else label
    label = label.decode(errors="backslashreplace") if isinstance(label, bytes) else label
    if isinstance(label, str) and label.strip():
        return label
    if isinstance(label, int | float) and abs(label) < 2**63 and label % 1 == 0:
        return int(label)
    if _is_gap(label):
        raise ValueError("the label is missing. Give every sample a label, or remove this one.")
    raise ValueError(
        f"the label {label!r} is neither an integer nor text. Labels name classes; "
        "if this is a class's name, give it as text."
    )
