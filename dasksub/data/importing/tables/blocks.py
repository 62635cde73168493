"""Tables in two passes: parse them and survey their columns, then encode the parsed rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dasksub.data.block import SampleBlock
from dasksub.data.importing.files import reading
from dasksub.data.importing.job import ImportJob, InputSource
from dasksub.data.importing.readers import format_of
from dasksub.data.importing.spill import Spill, spilling
from dasksub.data.importing.tables.columns import Columns
from dasksub.data.importing.tables.encoder import Encoder
from dasksub.data.importing.tables.guess import Guess
from dasksub.data.importing.tables.label_column import check_label, choose_label
from dasksub.data.importing.tables.numerals import MissingMarks, NumberParser
from dasksub.data.importing.tables.parsed import parse
from dasksub.data.importing.tables.roles import assign_roles, note_lookalikes
from dasksub.data.importing.tables.survey import BatchSurvey, Survey
from dasksub.data.importing.tables.table import InputTable
from dasksub.data.limits import check_size
from dasksub.data.names import composed
from dasksub.data.threads import mapped
from dasksub.errors import InputError

_USUAL_CLASS = 3  # samples, beside which a class of one in the first row is suspect


def read(sources: list[InputSource], job: ImportJob) -> Iterator[SampleBlock]:
    """All sources as one table, with one coding. A `Guess` spares the second pass."""
    tables: list[InputTable] = []
    guess, take_parts = None, sources[0].part is None
    with spilling(job.scratch) as spill:
        for i, (survey, batch) in enumerate(_first_pass(sources, tables, job)):
            if i == 0 and job.may_guess:
                guess = Guess.after(batch, survey, take_parts, job)
            if guess:
                yield from guess.blocks(batch, tables[batch.table], sources[batch.table].part)
            spill.add(replace(batch, numbers=np.empty(0)) if guess else batch)
        job.n_samples = survey.n_rows
        encoder = _decide(survey, spill, take_parts, job)
        if guess:
            guess.confirm(encoder)
            return
        for batch in spill:
            yield from encoder.blocks(batch, tables[batch.table], sources[batch.table].part)
        encoder.note_untrained(job)


def _first_pass(
    sources: list[InputSource], tables: list[InputTable], job: ImportJob
) -> Iterator[tuple[Survey, BatchSurvey]]:
    """Each batch, with the survey up to it. ``tables`` gains each table as it is opened."""
    options = job.options
    for index, path in enumerate(source.path for source in sources):
        with reading(path), format_of(path).module.open_table(path, options) as table:
            if not tables:
                missing = MissingMarks(options.missing, table.typed)
                survey = Survey(Columns.of(table, options), missing)
            _check_names(survey, table)
            tables.append(table)
            positions, before = survey.columns.positions_in(table), survey.n_rows
            parser = NumberParser(survey.missing, options.decimal)
            for parsed in mapped(partial(parse, parser=parser, positions=positions), table.batches):
                batch = survey.add(index, table, parsed, positions)
                check_size(path, survey.n_rows, (table.width,))
                job.progress("Reading", survey.n_rows, None)
                yield survey, batch
        if survey.n_rows == before:
            raise InputError(f"{path} has no rows of data. Export the data again.")
        for note in table.notes:
            job.note(note)
        if parser.decimal == ",":
            job.note("Commas are decimal marks.")


def _decide(survey: Survey, spill: Spill, take_parts: bool, job: ImportJob) -> Encoder:
    label, reason = choose_label(survey)
    check_label(survey, label)
    if not survey.columns.first.names and job.options.header is None:
        _check_first_label(survey, label, next(iter(spill)))
    job.note(f"Labels from {survey.columns.title(label)}, {reason}.")
    note_lookalikes(survey, label, job)
    return Encoder(survey, assign_roles(survey, label, spill, take_parts, job), job)


def _check_names(survey: Survey, table: InputTable) -> None:
    """In a short file of words, the first sample can pass for a header."""
    if table.names and not survey.columns.first.names:
        names = dict(enumerate(map(composed, table.names)))
        if any(names.get(column) in survey.values(column) for column in survey.words):
            raise InputError(f"{table.path} seems to start with a sample. Add --no-header.")


def _check_first_label(survey: Survey, label: int, first: BatchSurvey) -> None:
    """A header of numbers, such as wavelengths, shows only in the name above the labels."""
    sizes, value = survey.values(label), survey.words[label].words[first.codes_of(label)[0]]
    if sizes.pop(value, 0) == 1 and min(sizes.values(), default=0) >= _USUAL_CLASS:
        raise InputError(
            f'{survey.columns.first.place(first.lines[0])}: "{value}" is the label of this row '
            "alone, so the row may hold column names. Add --header or --no-header."
        )
