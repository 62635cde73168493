"""The columns of a table by name and number, and what the user asked for each."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dasksub.arrays import IntArray
from dasksub.data.importing.files import FROM_PYTHON
from dasksub.data.importing.job import ImportOptions
from dasksub.data.importing.names import to_nfc
from dasksub.data.importing.tables.header import LABEL_NAMES, plain_name
from dasksub.data.importing.tables.table import InputTable
from dasksub.errors import InputError, suggest
from dasksub.phrases import listed

_ID_NAME = re.compile(r"(id|idx|index|row|rowid|rownames?|no|nr|unnamed0|indexlevel0|serial|)")
_ENDS_IN_ID = re.compile(r"(\b|_)(id|Id|ID)$|[a-z](Id|ID)$")


@dataclass(frozen=True)
class Columns:
    """The columns of the first table, which all other tables must share."""

    first: InputTable
    names: list[str]  # empty strings if there is no header
    label: int | None
    drop: frozenset[int]
    keep: frozenset[int]
    categorical: frozenset[int]
    metadata: frozenset[int]
    has_labels: bool

    @classmethod
    def of(cls, table: InputTable, options: ImportOptions) -> "Columns":
        def resolve(flag: str, given: tuple[str, ...]) -> frozenset[int]:
            return frozenset(i for text in given for i in _positions(table, flag, text))

        drop, keep = resolve("--drop", options.drop), resolve("--keep", options.keep)
        categorical = resolve("--categorical", options.categorical)
        metadata = resolve("--metadata", options.metadata)
        labels = resolve("--label", (options.label,) if options.label else ())
        if len(labels) > 1:
            raise InputError(f"{table.path}: --label takes one column.")
        if both := drop & (labels | keep | categorical | metadata):
            raise InputError(f"{table.path}: column {min(both) + 1} is both dropped and used.")
        if both := metadata & (keep | categorical):
            raise InputError(
                f"{table.path}: column {min(both) + 1} is both a feature and metadata, which is "
                "never a feature. Give it one role."
            )
        for column in sorted(table.opaque.keys() - drop):
            raise InputError(
                f"{table.path}: column {column + 1} holds {table.opaque[column]}, which is not "
                f"read. Leave it out with --drop {column + 1}, or make samples x and labels y in "
                f"Python and store them with {FROM_PYTHON}"
            )
        names, label = table.names or [""] * table.width, min(labels, default=None)
        return cls(table, names, label, drop, keep, categorical, metadata, not options.no_labels)

    @cached_property
    def needed(self) -> list[int]:
        """Those that every file must have."""
        return [i for i in range(len(self.names)) if i not in self.drop]

    @cached_property
    def used(self) -> list[int]:
        """Those that may become the label or features."""
        return [i for i in self.needed if i not in self.metadata]

    @cached_property
    def wanted(self) -> frozenset[int]:
        """Those that the user asked to have as features."""
        return self.keep | self.categorical

    @cached_property
    def coded(self) -> frozenset[int]:
        """Those that the user or the file's format declares to be categories."""
        return self.categorical | self.first.categorical

    def title(self, column: int) -> str:
        """``column 5 ("species")``."""
        name = self.names[column]
        return f"column {column + 1}" + (f' ("{name}")' if name else "")

    def metadata_name(self, column: int) -> str:
        return self.names[column] or f"column_{column + 1}"

    def titles(self, columns: list[int]) -> str:
        return listed([self.title(column) for column in columns], 20)

    def named_as_label(self) -> list[int]:
        plain = [plain_name(name) for name in self.names]
        wanted = LABEL_NAMES - {"y"} if "x" in plain else LABEL_NAMES  # else y is a coordinate
        return [i for i in self.used if plain[i] in wanted]

    def label_candidates(self) -> list[int]:
        """The label as far as it is known before any row is read."""
        return self.named_as_label() if self.label is None else [self.label]

    def named_as_id(self, column: int) -> bool:
        name = self.names[column]
        if not self.first.names or (not name and column):
            return False
        return bool(_ID_NAME.fullmatch(plain_name(name)) or _ENDS_IN_ID.search(name))

    def positions_in(self, table: InputTable) -> IntArray:
        """Where ``table`` has each column. It may order them otherwise, or lack dropped ones."""
        width, used = len(self.names), self.needed
        positions = np.arange(width)
        if self.first.names and table.names and _folded(table.names) != _folded(self.names):
            positions[:] = 0
            positions[used] = self._by_name(table)
        elif table.width == len(used) != width:
            positions[:] = 0
            positions[used] = np.arange(len(used))
        elif table.width != width:
            raise InputError(
                f"{table.path} has {table.width:,} columns, but {self.first.path} has {width:,}. "
                "All files need the same columns; --drop removes those that only the first has."
            )
        return positions

    def _by_name(self, table: InputTable) -> list[int]:
        ours, theirs = _folded(self.names), _folded(table.names or [])
        needed = [ours[i] for i in self.needed]
        odd = (set(needed) - set(theirs)) | (set(theirs) - set(ours))
        labels = self.label_candidates()
        if self.has_labels and len(labels) == 1 and odd == {ours[labels[0]]}:
            raise InputError(
                f'{table.path} has no column "{self.names[labels[0]]}", and samples without labels '
                "cannot be scored. Leave this file out; a sweep can split the other."
            )
        if odd or len(set(theirs)) < len(theirs) or len(set(needed)) < len(needed):
            which = f": only one has {listed(sorted(odd))}" if odd else ", with repeated names"
            raise InputError(
                f"{table.path} and {self.first.path} have different headers{which}. "
                "Give all files the same columns."
            )
        position = {name: i for i, name in enumerate(theirs)}
        return [position[name] for name in needed]


def _folded(names: list[str]) -> list[str]:
    return [to_nfc(name).strip().casefold() for name in names]


def _positions(table: InputTable, flag: str, text: str) -> list[int]:
    """The columns that ``text`` stands for: a name, a number, ``last``, ``2-5`` or ``1,3``."""
    names, folded = table.names or [], to_nfc(text).casefold()
    named = [i for i, name in enumerate(names) if name == text]
    named = named or [i for i, name in enumerate(_folded(names)) if name == folded]
    if text.isdecimal() and 1 <= int(text) <= table.width:
        if named and named != [int(text) - 1]:
            raise InputError(
                f"{table.path}: {flag} {text} could be column {text} or the column named {text}, "
                f"which is column {named[0] + 1}. Write #{text} or #{named[0] + 1} for a position."
            )
        return [int(text) - 1]
    if len(named) > 1:
        raise InputError(f'{table.path} has several columns "{text}". Give {flag} a number.')
    if named or text in ("first", "last"):
        return named or [0 if text == "first" else table.width - 1]
    if span := re.fullmatch(r"#?(\d+)(?:-(\d+))?", text):
        low, high = int(span[1]), int(span[2] or span[1])
        if 1 <= low <= high <= table.width:
            return list(range(low - 1, high))
    elif "," in text:
        return [i for piece in text.split(",") for i in _positions(table, flag, piece.strip())]
    hint = f"Give a number from 1 to {table.width}, or last."
    if names and not span:
        hint = suggest(text, names)[:400]
    raise InputError(f'{table.path} has no column "{text}" for {flag}. {hint}')
