"""Reading tables in two passes: parse them and count, then encode the parsed rows."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from dasksub.data.block import SampleBlock
from dasksub.data.block_writer import Description
from dasksub.data.importing.files import reading
from dasksub.data.importing.formats import format_of
from dasksub.data.importing.job import ImportJob, InputSource, WrongGuess
from dasksub.data.importing.spill import Spill
from dasksub.data.importing.tables.column_stats import CodedBatch, ColumnStats, parse
from dasksub.data.importing.tables.columns import Columns
from dasksub.data.importing.tables.encoder import TableEncoder, typed_values
from dasksub.data.importing.tables.label_column import check_label, choose_label
from dasksub.data.importing.tables.numerals import MissingMarks, NumberParser
from dasksub.data.importing.tables.roles import assign_roles, note_lookalikes
from dasksub.data.importing.tables.table import InputTable, Rows, SomeRows
from dasksub.data.importing.tables.unexplained import (
    check_first_label,
    check_label_separators,
    check_names,
    check_packed_cells,
)
from dasksub.data.limits import check_size
from dasksub.data.threads import threaded_map
from dasksub.errors import InputError
from dasksub.phrases import counted, listed

_MOST_CLASSES = 2_000  # each new one has them all typed again


def read(sources: list[InputSource], job: ImportJob) -> Iterator[SampleBlock]:
    """All sources as one table, with one coding. An `EncodingGuess` spares the second pass."""
    tables: list[InputTable] = []
    guess, take_parts = None, sources[0].part is None
    # Rows without a label go before anything is counted, so that they shape no feature.
    label = _label_beforehand(sources, job) if job.options.drop_unlabelled else None
    with closing(Spill(job.scratch)) as spill:
        for i, (stats, batch) in enumerate(_first_pass(sources, tables, job, label)):
            if i == 0 and job.may_guess and not (job.options.metadata or job.options.no_labels):
                guess = EncodingGuess.after(batch, stats, take_parts, job)
            if guess:
                yield from guess.blocks(batch, tables[batch.table], sources[batch.table].part)
            spill.add(replace(batch, numbers=np.empty(0)) if guess else batch)
        job.n_samples = stats.n_rows
        encoder = _decide(stats, spill, take_parts, job)
        if guess:
            guess.confirm(encoder)
            return
        for batch in spill:
            yield from encoder.blocks(batch, tables[batch.table], sources[batch.table].part)
        encoder.note_untrained(job)


def _label_beforehand(sources: list[InputSource], job: ImportJob) -> int:
    """The label's column. Only if no name or flag gives it are all rows read for that."""
    for stats, _ in _first_pass(sources, [], replace(job, description=Description())):
        if len(stats.columns.label_candidates()) == 1:
            break
    return choose_label(stats)[0]


def _labelled(
    table: InputTable, column: int, missing: MissingMarks, job: ImportJob
) -> Iterator[Rows]:
    """The table's rows, without those that have no value in ``column``."""
    n_dropped = 0
    for rows in table.batches:
        kept = np.array([cell not in missing for cell in rows.text(column).to_pylist()])
        n_dropped += int((~kept).sum())
        yield from [SomeRows(rows, kept)] if kept.any() else []
    if n_dropped:
        job.note(f"Dropped {counted(n_dropped, 'sample')} without a label from {table.path.name}.")


def _first_pass(
    sources: list[InputSource], tables: list[InputTable], job: ImportJob, needed: int | None = None
) -> Iterator[tuple[ColumnStats, CodedBatch]]:
    """Each batch, with the statistics up to it.

    ``tables`` gains each table as it is opened. Rows that lack the column ``needed`` are left out.
    """
    options = job.options
    for index, path in enumerate(source.path for source in sources):
        with reading(path), format_of(path).module.open_table(path, options) as table:
            if not tables:
                missing = MissingMarks(options.missing, table.typed)
                stats = ColumnStats(Columns.of(table, options), missing)
            check_names(stats, table)
            tables.append(table)
            positions, before = stats.columns.positions_in(table), stats.n_rows
            parser = NumberParser(stats.missing, options.decimal)
            batches = table.batches
            if needed is not None:
                batches = _labelled(table, positions[needed], stats.missing, job)
            for parsed in threaded_map(partial(parse, parser=parser, positions=positions), batches):
                batch = stats.add(index, table, parsed, positions)
                check_packed_cells(stats)
                check_size(path, stats.n_rows, (table.width,))
                job.progress("Reading", stats.n_rows, None)
                yield stats, batch
        if stats.n_rows == before:
            lacking = "rows of data" if needed is None else "row with a label"
            raise InputError(f"{path} has no {lacking}. Export the data again.")
        if skipped := [line for line in options.skip if line <= table.n_lines]:
            job.note(f"Skipped in {path.name}, as asked: {table.unit} {listed(skipped)}.")
        for note in table.notes:
            job.note(note)
        if parser.decimal == ",":
            job.note("Commas are decimal marks.")
    longest = max(tables, key=lambda table: table.n_lines)
    if (last := max(options.skip, default=0)) > longest.n_lines:
        raise InputError(f"{longest.path} has no {longest.unit} {last:,}. Correct --skip.")


def _decide(stats: ColumnStats, spill: Spill, take_parts: bool, job: ImportJob) -> TableEncoder:
    """Choose the label and the features, once all rows have been seen."""
    if job.options.no_labels:
        return TableEncoder(stats, assign_roles(stats, None, spill, False, job), job)
    label, reason = choose_label(stats)
    check_label_separators(stats, label)
    check_label(stats, label)
    if not stats.columns.first.names and job.options.header is None:
        check_first_label(stats, label, next(iter(spill)))
    job.note(f"Labels from {stats.columns.title(label)}, {reason}.")
    note_lookalikes(stats, label, job)
    return TableEncoder(stats, assign_roles(stats, label, spill, take_parts, job), job)


class EncodingGuess:
    """The coding that the first batch calls for, to write a table of fractions as it is read.

    Such rows take eight bytes a value, and setting them aside costs as much as parsing them. The
    guess is checked against the whole table, and a wrong one starts the import again in two passes.
    """

    def __init__(self, stats: ColumnStats, encoder: TableEncoder, label: int) -> None:
        self._stats, self._encoder, self._label = stats, encoder, label

    @classmethod
    def after(
        cls, first: CodedBatch, stats: ColumnStats, take_parts: bool, job: ImportJob
    ) -> "EncodingGuess | None":
        """The guess from the first batch.

        None where later rows often change the coding: with categories, or whole numbers.
        """
        silent_job = ImportJob(job.options, job.scratch)  # its notes are not for the user
        try:
            label = choose_label(stats)[0]
            roles = assign_roles(stats, label, [first], take_parts, silent_job)
        except InputError:
            return None
        if roles.categorical or stats.whole[roles.features].all():
            return None
        if job.options.shape and math.prod(job.options.shape) != len(roles.features):
            return None
        encoder = TableEncoder(stats, roles, silent_job)
        job.description.feature_names = silent_job.description.feature_names
        return cls(stats, encoder, label)

    def blocks(
        self, batch: CodedBatch, table: InputTable, part: int | None
    ) -> Iterator[SampleBlock]:
        """Encode a batch, or raise `WrongGuess`.

        Any fault may be the guess's own, so naming it is left to the two passes.
        """
        stats, encoder = self._stats, self._encoder
        words = stats.words[self._label]
        if stats.first_infinite or words.overflowed or len(words.words) > _MOST_CLASSES:
            raise WrongGuess
        if len(words.words) > len(encoder.labels):
            before, encoder.labels = encoder.labels, typed_values(stats, self._label)
            if before.tolist() != encoder.labels[: len(before)].tolist():  # integers became text
                raise WrongGuess
        try:
            yield from encoder.blocks(batch, table, part)
        except InputError:
            raise WrongGuess from None

    def confirm(self, final: TableEncoder) -> None:
        """Check that the whole table calls for the same coding."""
        if (final.roles, final.dtype) != (self._encoder.roles, self._encoder.dtype):
            raise WrongGuess
