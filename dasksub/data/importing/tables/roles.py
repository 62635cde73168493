"""Which columns become features, and how. Nothing is dropped or encoded without a note."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from dasksub.data.importing.job import ImportJob
from dasksub.data.importing.names import PART_WORDS
from dasksub.data.importing.tables.column_stats import FEW_VALUES, CodedBatch, ColumnStats
from dasksub.data.importing.tables.header import plain_name
from dasksub.data.limits import MAX_CATEGORIES, MAX_CLASSES
from dasksub.data.names import IMAGE_SUFFIXES
from dasksub.errors import InputError

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}(\b.*|T.*)|\d{{4}}[-/](0\d|1[0-2])|\d\d?:\d\d(:.*| ?[ap]m)?"
    rf"|(\w+, )?(\d\d?[-. ]+{_MONTH}|{_MONTH}\.? \d\d?),?[- ]\d{{2,4}}.*",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(r"(\b|_)(date|datetime|timestamp)(\b|_)", re.IGNORECASE)
_DATE_RANGES = [(19000101, 21001231), (36526, 55153)]  # as 20240131, and as Excel's 2000 to 2050
_FORMATTED_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?[-−]?\d[\d.,'\s]*([eEdD][-+]?\d+)?[-)%$€£¥]?")
_WITH_UNIT = re.compile(r"[-+]?\d+([.,]\d+)? ?[^\d\s]{1,6}")
_IMAGE_NAME = re.compile(rf".+({'|'.join(map(re.escape, IMAGE_SUFFIXES))})", re.IGNORECASE)
_SERIAL_NAME = re.compile(r"(sample|case|record|row|obs|observation|specimen)(number|num|no|nr)")
_FEWEST_TO_COUNT = 5  # rows from which 1, 2, 3, ... is no coincidence


@dataclass
class ColumnRoles:
    """The columns that make up the features, in their order in the table, and the others."""

    label: int | None
    features: list[int] = field(default_factory=list)
    categorical: set[int] = field(default_factory=set)
    part: int | None = None
    metadata: list[int] = field(default_factory=list)


def why_not_a_feature(stats: ColumnStats, column: int) -> str | None:
    """The reason to leave out a column about which the user said nothing."""
    columns, n_rows = stats.columns, stats.n_rows
    n_numbers, n_texts = stats.n_numbers[column], stats.n_texts[column]
    if not n_numbers + n_texts:
        return "is empty"
    if column in columns.wanted or column in columns.coded:
        return None
    words = stats.words.get(column)
    values = stats.values(column) if words else {}
    unique = bool(words and (words.overflowed or len(values) > 0.9 * n_rows))
    if unique and columns.named_as_id(column) and stats.whole[column]:
        return "is an id"
    if n_numbers >= n_texts:
        if _DATE_NAME.search(columns.names[column]):
            return "holds dates"
        return "only numbers the rows" if _numbers_the_rows(stats, column) else None
    if _mostly(_IMAGE_NAME, values):
        return "names image files; to import those, give their folder before the table"
    if _mostly(_DATE, values):
        return "holds dates or times"
    if not words or _mostly(_FORMATTED_NUMBER, values) or _has_units(values):
        return None  # these are faults to report, and not text to drop
    all_differ = len(values) == n_rows >= _FEWEST_TO_COUNT
    if words.overflowed or all_differ or len(values) > max(FEW_VALUES, n_texts / 2):
        return "holds names or free text"
    return "holds free text" if sum(v.count(" ") for v in values) > 5 * len(values) else None


def is_part_column(stats: ColumnStats, column: int) -> bool:
    """Whether every row says train, validation or test here."""
    if stats.n_texts[column] < stats.n_rows or column in stats.columns.categorical:
        return False
    words = {value.lower() for value in stats.values(column)}
    return len(words) > 1 and words <= PART_WORDS.keys()


def assign_roles(
    stats: ColumnStats,
    label: int | None,
    batches: Iterable[CodedBatch],
    take_parts: bool,
    job: ImportJob,
) -> ColumnRoles:
    """Decide on every column but the label."""
    columns, roles = stats.columns, ColumnRoles(label, metadata=sorted(stats.columns.metadata))
    dropped: dict[str, list[int]] = {"as asked": sorted(columns.drop)} if columns.drop else {}
    suspects: dict[str, list[int]] = {}
    for column in (i for i in columns.used if i != label):
        if take_parts and roles.part is None and is_part_column(stats, column):
            roles.part = column
            job.note(f"Parts from {columns.title(column)}.")
        elif not job.has_features:
            dropped.setdefault("which --metadata would keep", []).append(column)
        elif reason := why_not_a_feature(stats, column) or _leak(stats, column, label, batches):
            is_too_varied = stats.n_texts[column] and _exceeds_categories(stats, column)
            undo = "" if reason == "is empty" or is_too_varied else " (--keep undoes that)"
            if label is None and reason != "is empty" and columns.names[column] != "label":
                roles.metadata.append(column)  # it tells which row a prediction is for
                job.note(f"Kept {columns.title(column)} as metadata, since it {reason}{undo}.")
            else:
                dropped.setdefault(f"which {reason}{undo}", []).append(column)
        else:
            roles.features.append(column)
            if _is_categorical(stats, column):
                roles.categorical.add(column)
                note_lookalikes(stats, column, job)
            elif suspicion := _suspicion(stats, column):
                suspects.setdefault(suspicion, []).append(column)
    for column in sorted(columns.metadata):
        _note_odd_metadata(stats, column, job)
    for reason, group in dropped.items():
        job.note(f"Dropped {columns.titles(group)}, {reason}.")
    for suspicion, group in suspects.items():
        job.note(f"Kept {columns.titles(group)}, which {suspicion}; if so, use --drop.")
    if job.has_features and not roles.features:
        notes = " ".join(job.description.notes)
        raise InputError(f"{columns.first.path} has no feature beside its label. {notes}")
    return roles


def note_lookalikes(stats: ColumnStats, column: int, job: ImportJob) -> None:
    """Point out values that are probably one word typed in two ways."""
    seen: dict[str, str] = {}
    for value in stats.values(column):
        letters = plain_name(value)
        if len(letters) > 1 and letters.isalpha() and seen.setdefault(letters, value) != value:
            job.note(
                f'In {stats.columns.title(column)}, "{seen[letters]}" and "{value}" are spelled '
                "differently and count as two values."
            )
            return


def _note_odd_metadata(stats: ColumnStats, column: int, job: ImportJob) -> None:
    if stats.n_numbers[column] > stats.n_texts[column] > 0:
        place, value = stats.first_text[column]
        job.note(f'{place}: "{value[:60]}" makes all of {stats.columns.title(column)} text.')
    elif stats.n_texts[column] and len(stats.words[column].words) <= MAX_CLASSES:
        note_lookalikes(stats, column, job)


def _leak(
    stats: ColumnStats, column: int, label: int | None, batches: Iterable[CodedBatch]
) -> str | None:
    """The reason to leave out a column that might have been the label, had another not been."""
    columns, words = stats.columns, stats.words.get(column)
    if not words or column in columns.wanted:
        return None
    if columns.named_as_id(column) and stats.whole[column] and not stats.n_texts[column]:
        return "is an id"
    if label is None:
        if column in columns.named_as_label() or column == columns.first.label:
            return "seems to hold labels"
        return "names parts" if is_part_column(stats, column) else None
    # A table often has its classes twice, as codes and as names.
    sizes = sorted(stats.words[label].counts)
    if stats.n_rows < FEW_VALUES or sorted(words.counts) != sizes or len(columns.used) < 3:
        return None
    pairs: set[tuple[int, int]] = set()
    for batch in batches:
        codes = (batch.codes_of(i).tolist() for i in (label, column))
        pairs.update(zip(*codes, strict=True))
        if len(pairs) > len(stats.values(label)):
            return None
    return "repeats the label"


def _is_categorical(stats: ColumnStats, column: int) -> bool:
    columns = stats.columns
    if column not in columns.coded:
        if not stats.n_texts[column]:
            if place := stats.first_infinite.get(column):
                raise InputError(
                    f"{place}: {columns.title(column)} is infinite. "
                    "Replace it with a number, or leave the cell empty if it is unknown."
                )
            return False
        values = stats.values(column) if column in stats.words else {}
        if stats.n_numbers[column] or _mostly(_FORMATTED_NUMBER, values) or _has_units(values):
            raise _not_a_number(stats, column)
    if _exceeds_categories(stats, column):
        raise InputError(
            f"{columns.first.path}: {columns.title(column)} has more than {MAX_CATEGORIES:,} "
            f"different values, the limit for categories. Leave it out with --drop {column + 1}."
        )
    return True


def _exceeds_categories(stats: ColumnStats, column: int) -> bool:
    words = stats.words.get(column)
    return not words or words.overflowed or len(stats.values(column)) > MAX_CATEGORIES


def _not_a_number(stats: ColumnStats, column: int) -> InputError:
    place, value = stats.first_text[column]
    fix = (
        "Correct the cell, or use --missing if it marks a missing value, "
        "--skip if the line is not a sample"
    )
    if _FORMATTED_NUMBER.fullmatch(value):
        fix = (
            "Save numbers with no thousands separator or symbol, "
            "or use --decimal , if the comma is their decimal mark"
        )
    return InputError(
        f'{place}: {stats.columns.title(column)} holds numbers, but "{value[:60]}" is not a plain '
        f"number. {fix}, --categorical {column + 1} if the values are categories, "
        f"or --drop {column + 1}."
    )


def _numbers_the_rows(stats: ColumnStats, column: int) -> bool:
    n_rows, low, high = stats.n_rows, stats.low[column], stats.high[column]
    if not stats.whole[column] or stats.n_numbers[column] < n_rows or n_rows < _FEWEST_TO_COUNT:
        return False
    is_first = column == stats.columns.used[0]
    shuffled = high - low + 1 == n_rows and stats.total[column] == (low + high) * n_rows / 2
    if n_rows >= FEW_VALUES and (shuffled or (is_first and stats.rising[column])):
        return True
    return bool(stats.counting[column] and (is_first or n_rows >= FEW_VALUES) and high - low > 1)


def _suspicion(stats: ColumnStats, column: int) -> str | None:
    columns, words, name = stats.columns, stats.words.get(column), stats.columns.names[column]
    if column in columns.keep:
        return None
    whole, low, high = stats.whole[column], stats.low[column], stats.high[column]
    all_differ = stats.rising[column] or (whole and words and max(words.counts) == 1)
    if whole and any(first <= low < high <= last for first, last in _DATE_RANGES):
        return "may hold dates"
    if columns.named_as_id(column) or (all_differ and stats.n_rows >= FEW_VALUES):
        return "may be an id"
    is_serial = stats.mostly_counting[column] or _SERIAL_NAME.fullmatch(plain_name(name))
    return "may number the rows of each class or group" if whole and is_serial else None


def _mostly(pattern: re.Pattern[str], values: Collection[str]) -> bool:
    return sum(bool(pattern.fullmatch(value)) for value in values) > len(values) / 2


def _has_units(values: Collection[str]) -> bool:
    """Whether these are measurements like ``3.5 kg``, not categories like ``1st`` or ``4wd``."""
    measured = len(values) > FEW_VALUES or any(" " in v or "." in v for v in values)
    return measured and _mostly(_WITH_UNIT, values)
