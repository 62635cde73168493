"""Tables in two passes: parse them and survey their columns, then encode the parsed rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from dasksub.arrays import Array, IntArray
from dasksub.data.job import Job, Source, Spill, listed, reading, spilling
from dasksub.data.labels import PART_WORDS, typed_labels
from dasksub.data.layout import natural_order
from dasksub.data.limits import check_columns, check_size
from dasksub.data.readers import format_of
from dasksub.data.tables.columns import Columns
from dasksub.data.tables.label_column import check_label, choose_label
from dasksub.data.tables.numerals import MISSING, NumberParser
from dasksub.data.tables.parsed import narrowest_dtype, parse
from dasksub.data.tables.roles import Roles, assign_roles, note_lookalikes
from dasksub.data.tables.survey import Batch, Survey
from dasksub.data.tables.table import Table
from dasksub.data.threads import mapped
from dasksub.data.writer import Block, block_rows
from dasksub.errors import InputError

_USUAL_CLASS = 3  # samples, beside which a class of one in the first row is suspect


def read(sources: list[Source], job: Job) -> Iterator[Block]:
    """All sources as one table, with one coding."""
    with spilling(job) as spill:
        survey, tables = _first_pass(sources, spill, job)
        job.n_samples = survey.n_rows
        label, reason = choose_label(survey)
        check_label(survey, label)
        if not tables[0].names and job.options.header is None:
            _check_first_label(survey, label, next(iter(spill)))
        job.note(f"Labels from {survey.columns.title(label)}, {reason}.")
        note_lookalikes(survey, label, job)
        roles = assign_roles(survey, label, sources[0].part is None, job)
        _note_copies_of_label(survey, label, roles, spill, job)
        encoder, labels = _Encoder(survey, roles, job), _lookup(survey, label)
        for batch in spill:
            table, part = tables[batch.table], sources[batch.table].part
            y = _labels(survey, label, labels, batch, table)
            for start in range(0, len(y), encoder.step):
                rows = slice(start, start + encoder.step)
                parts = part if roles.part is None else encoder.parts(batch, roles.part)[rows]
                yield Block(encoder.features(batch, rows), y[rows], str(table.path), parts)


def _first_pass(sources: list[Source], spill: Spill, job: Job) -> tuple[Survey, list[Table]]:
    options = job.options
    tables: list[Table] = []
    for index, path in enumerate(source.path for source in sources):
        with reading(path), format_of(path).module.open_table(path, options) as table:
            if not tables:
                marks = {"", *options.missing} if options.missing or table.typed else MISSING
                survey = Survey(Columns.of(table, options), marks)
            _check_names(survey, table)
            tables.append(table)
            positions, before = survey.columns.positions_in(table), survey.n_rows
            parser = NumberParser(survey.missing, options.decimal)
            for parsed in mapped(partial(parse, parser=parser, positions=positions), table.batches):
                spill.add(survey.add(index, table, parsed, positions))
                check_size(path, survey.n_rows, (table.width,))
                job.progress("Reading", survey.n_rows, None)
        if survey.n_rows == before:
            raise InputError(f"{path} has no rows of data. Export the data again.")
        for note in table.notes + ["Commas are decimal marks."] * (parser.decimal == ","):
            job.note(note)
    return survey, tables


def _check_names(survey: Survey, table: Table) -> None:
    """In a short file of words, the first sample can pass for a header."""
    if table.names and not survey.columns.first.names:
        names = dict(enumerate(table.names))
        if any(names.get(column) in survey.values(column) for column in survey.words):
            raise InputError(f"{table.path} seems to start with a sample. Add --no-header.")


def _note_copies_of_label(survey: Survey, label: int, roles: Roles, spill: Spill, job: Job) -> None:
    """A table often has its classes twice, as codes and as names."""
    sizes, n_classes = sorted(survey.words[label].counts), len(survey.values(label))
    for column in roles.features:
        if column not in survey.words or sorted(survey.words[column].counts) != sizes:
            continue
        pairs: set[tuple[int, int]] = set()
        for batch in spill:
            pairs.update(
                zip(_codes(batch, label).tolist(), _codes(batch, column).tolist(), strict=True)
            )
            if len(pairs) > n_classes:
                break
        else:
            title = survey.columns.title(column)
            job.note(f"Kept {title}, which gives the label away; --drop {column + 1} removes it.")


def _check_first_label(survey: Survey, label: int, first: Batch) -> None:
    """A header of numbers, such as wavelengths, shows only in the name above the labels."""
    sizes, value = survey.values(label), survey.words[label].words[_codes(first, label)[0]]
    if sizes.pop(value, 0) == 1 and min(sizes.values(), default=0) >= _USUAL_CLASS:
        raise InputError(
            f'{survey.columns.first.place(first.lines[0])}: "{value}" is the label of this row '
            "alone, so the row may hold column names. Add --header or --no-header."
        )


def _codes(batch: Batch, column: int) -> IntArray:
    """A column that was empty so far has no codes yet."""
    return batch.codes.get(column, np.zeros(len(batch.lines), np.int32))


def _lookup(survey: Survey, column: int) -> Array:
    """For each code, its value as an integer or text, or None if it is missing."""
    present = list(survey.values(column))
    typed = dict(zip(present, typed_labels(present), strict=True))
    return np.array([typed.get(word) for word in survey.words[column].words], object)


def _labels(survey: Survey, column: int, lookup: Array, batch: Batch, table: Table) -> Array:
    codes = _codes(batch, column)
    labels = lookup[codes]
    if len(gaps := np.flatnonzero(np.equal(labels, None))):  # type: ignore[call-overload]
        mark = survey.words[column].words[codes[gaps[0]]]
        also = f' If "{mark}" is a class, name the real marks with --missing.' if mark else ""
        raise InputError(
            f"{table.place(batch.lines[gaps[0]])}: the label in {survey.columns.title(column)} is "
            f"missing. Fill it in, or remove the row.{also}"
        )
    return labels


def _as_index(columns: list[int]) -> slice | IntArray:
    """A run of columns is copied several times faster as a slice."""
    if columns and columns[-1] - columns[0] + 1 == len(columns):
        return slice(columns[0], columns[-1] + 1)
    return np.array(columns, int)


class _Encoder:
    """Makes features of the parsed rows. A missing category is NaN in all of its features."""

    def __init__(self, survey: Survey, roles: Roles, job: Job) -> None:
        columns = survey.columns
        self._survey = survey
        self._numeric = [i for i in roles.features if i not in roles.categorical]
        self._sources = _as_index(self._numeric)
        self._targets: list[int] = []
        self._one_hot: dict[int, tuple[slice, IntArray]] = {}
        names: list[str] = []
        for column in roles.features:
            name = columns.names[column] or f"column {column + 1}"
            if column not in roles.categorical:
                self._targets.append(len(names))
                names.append(name)
                continue
            values: list[Any] = _lookup(survey, column).tolist()
            levels = {level: i for i, level in enumerate(natural_order(set(values) - {None}))}
            span = slice(len(names), len(names) + len(levels))
            self._one_hot[column] = span, np.array([levels.get(value, -1) for value in values])
            names += [f"{name}={level}" for level in levels]
            check_columns(f"{columns.first.path}, once one-hot encoded,", len(names))
        self._width, self.step = len(names), block_rows([len(names)])
        self._dtype = self._exact_dtype(roles)
        if not job.options.shape and (columns.first.names or roles.categorical):
            job.about.feature_names = names
        if self._one_hot:
            each = [
                f"{columns.title(i)} into {s.stop - s.start}" for i, (s, _) in self._one_hot.items()
            ]
            job.note(
                f"One-hot encoded {listed(each, 20)}; "
                f"{len(roles.features):,} columns make {len(names):,} features."
            )

    def features(self, batch: Batch, rows: slice) -> Array:
        numbers = batch.numbers[rows, self._sources].astype(self._dtype, copy=False)
        if not self._one_hot:
            return numbers
        x = np.zeros((len(numbers), self._width), self._dtype)
        x[:, self._targets] = numbers
        for column, (span, level_of) in self._one_hot.items():
            levels = level_of[_codes(batch, column)[rows]]
            x[np.arange(len(x)), span.start + levels.clip(0)] = 1
            if (levels < 0).any():
                x[levels < 0, span] = np.nan
        return x

    def parts(self, batch: Batch, column: int) -> IntArray:
        words = self._survey.words[column].words
        return np.array([PART_WORDS.get(word.lower(), 0) for word in words])[batch.codes[column]]

    def _exact_dtype(self, roles: Roles) -> np.dtype[Any]:
        survey, numeric = self._survey, self._numeric
        filled = (survey.n_numbers + survey.n_texts)[roles.features]
        if filled.min() < survey.n_rows or not survey.whole[numeric].all():
            return np.dtype(float)
        return narrowest_dtype(
            survey.low[numeric].min(initial=0), survey.high[numeric].max(initial=1)
        )
