"""Writing a table of fractions as it is read, on the guess that its first rows are typical.

Such rows take eight bytes a value, and setting them aside costs as much as parsing them. The guess
is checked against the whole table, and a wrong one starts the import again in two passes.
"""

import math
from collections.abc import Iterator

from dasksub.data.block import SampleBlock
from dasksub.data.importing.job import ImportJob, WrongGuess
from dasksub.data.importing.tables.column_stats import CodedBatch, ColumnStats
from dasksub.data.importing.tables.encoder import TableEncoder, typed_values
from dasksub.data.importing.tables.label_column import choose_label
from dasksub.data.importing.tables.roles import assign_roles
from dasksub.data.importing.tables.table import InputTable
from dasksub.errors import InputError

_MOST_CLASSES = 2_000  # each new one has them all typed again


class EncodingGuess:
    """The coding that the first batch calls for."""

    def __init__(self, stats: ColumnStats, encoder: TableEncoder) -> None:
        self._stats, self._encoder = stats, encoder

    @classmethod
    def after(
        cls, first: CodedBatch, stats: ColumnStats, take_parts: bool, job: ImportJob
    ) -> "EncodingGuess | None":
        """The guess from the first batch.

        None where later rows often change the coding: with categories, or whole numbers.
        """
        silent_job = ImportJob(job.options, job.scratch)  # its notes are not for the user
        try:
            roles = assign_roles(stats, choose_label(stats)[0], [first], take_parts, silent_job)
        except InputError:
            return None
        if roles.categorical or stats.whole[roles.features].all():
            return None
        if job.options.shape and math.prod(job.options.shape) != len(roles.features):
            return None
        return cls(stats, TableEncoder(stats, roles, silent_job))

    def blocks(
        self, batch: CodedBatch, table: InputTable, part: int | None
    ) -> Iterator[SampleBlock]:
        """Encode a batch, or raise `WrongGuess`.

        Any fault may be the guess's own, so naming it is left to the two passes.
        """
        stats, encoder = self._stats, self._encoder
        words = stats.words[encoder.roles.label]
        if stats.first_infinite or words.overflowed or len(words.words) > _MOST_CLASSES:
            raise WrongGuess
        if len(words.words) > len(encoder.labels):
            before, encoder.labels = encoder.labels, typed_values(stats, encoder.roles.label)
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
