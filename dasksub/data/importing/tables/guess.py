"""Writing a table of fractions as it is read, on the guess that its first rows are typical.

Such rows take eight bytes a value, and setting them aside costs as much as parsing them. The guess
is checked against the whole table, and a wrong one starts the import again in two passes.
"""

import math
from collections.abc import Iterator

from dasksub.data.block import SampleBlock
from dasksub.data.importing.job import ImportJob, WrongGuess
from dasksub.data.importing.tables.encoder import Encoder, typed_values
from dasksub.data.importing.tables.label_column import choose_label
from dasksub.data.importing.tables.roles import assign_roles
from dasksub.data.importing.tables.survey import BatchSurvey, Survey
from dasksub.data.importing.tables.table import InputTable
from dasksub.errors import InputError

_MOST_CLASSES = 2_000  # each new one has them all typed again


class Guess:
    """The coding that the first batch calls for."""

    def __init__(self, survey: Survey, encoder: Encoder) -> None:
        self._survey, self._encoder = survey, encoder

    @classmethod
    def after(
        cls, first: BatchSurvey, survey: Survey, take_parts: bool, job: ImportJob
    ) -> "Guess | None":
        """None where later rows often change the coding: with categories, or whole numbers."""
        spec = ImportJob(job.options, job.scratch)  # its notes are not for the user
        try:
            roles = assign_roles(survey, choose_label(survey)[0], [first], take_parts, spec)
        except InputError:
            return None
        if roles.categorical or survey.whole[roles.features].all():
            return None
        if job.options.shape and math.prod(job.options.shape) != len(roles.features):
            return None
        return cls(survey, Encoder(survey, roles, spec))

    def blocks(
        self, batch: BatchSurvey, table: InputTable, part: int | None
    ) -> Iterator[SampleBlock]:
        """Any fault may be the guess's own, so naming it is left to the two passes."""
        survey, encoder = self._survey, self._encoder
        words = survey.words[encoder.roles.label]
        if survey.first_infinite or words.overflowed or len(words.words) > _MOST_CLASSES:
            raise WrongGuess
        if len(words.words) > len(encoder.labels):
            before, encoder.labels = encoder.labels, typed_values(survey, encoder.roles.label)
            if before.tolist() != encoder.labels[: len(before)].tolist():  # integers became text
                raise WrongGuess
        try:
            yield from encoder.blocks(batch, table, part)
        except InputError:
            raise WrongGuess from None

    def confirm(self, final: Encoder) -> None:
        """Check that the whole table calls for the same coding."""
        if (final.roles, final.dtype) != (self._encoder.roles, self._encoder.dtype):
            raise WrongGuess
