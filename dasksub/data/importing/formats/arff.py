"""Weka's ARFF, dense or sparse."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import arff

from dasksub.data.importing.files import open_text, split_lines, text_batches
from dasksub.data.importing.job import ImportOptions
from dasksub.data.importing.tables.table import InputTable, Row, batched
from dasksub.data.limits import check_columns
from dasksub.errors import InputError

# The parser rounds "integer" and rejects "date", so every plain type is left as written.
_PLAIN_TYPE = re.compile(
    r"""(\s*@attribute\s+(?:'.*?'|".*?"|\S+)\s+)(?:numeric|real|integer|date)\b.*""", re.IGNORECASE
)


@contextmanager
def open_table(path: Path, options: ImportOptions) -> Iterator[InputTable]:
    """Open an ARFF file. As in Weka, the last attribute is the class if it is nominal."""
    with open_text(path, options.encoding) as file:
        lines = _NumberedLines(file, path)
        with lines.located():
            content = arff.load(lines, return_type=arff.DENSE_GEN)
        names = [name for name, _ in content["attributes"]]
        check_columns(path, len(names))
        nominal = [i for i, (_, kind) in enumerate(content["attributes"]) if isinstance(kind, list)]
        yield InputTable(
            path,
            len(names),
            names,
            batched(lines.rows(content["data"]), len(names), path),
            typed=True,
            categorical=frozenset(nominal),
            label=len(names) - 1 if len(names) - 1 in nominal else None,
        )


class _NumberedLines:
    """Feeds the parser, and knows which line it has reached."""

    def __init__(self, file: IO[str], path: Path) -> None:
        self._file, self._path, self._number = file, path, 0

    def __iter__(self) -> Iterator[str]:
        for line in chain.from_iterable(map(split_lines, text_batches(self._file, self._path))):
            self._number += 1
            if line.lstrip().startswith("@"):
                line = _PLAIN_TYPE.sub(r"\1string", line.strip().expandtabs(1))
            yield line

    def rows(self, data: Iterator[list[Any]]) -> Iterator[Row]:
        with self.located():
            for values in data:
                cells = ["" if value is None else str(value).strip() for value in values]
                yield self._number, cells

    @contextmanager
    def located(self) -> Iterator[None]:
        try:
            yield
        except arff.ArffException as error:
            causes = {
                arff.BadDataFormat: "it does not have one value for each @attribute",
                arff.BadNominalValue: "it has a value that its @attribute does not declare",
                arff.BadAttributeName: "this attribute's name is already taken",
                arff.BadAttributeType: "this attribute's type is not numeric, nominal or text",
            }
            cause = causes.get(type(error), "this is not laid out as ARFF")
            raise InputError(f"{self._path}, line {self._number}: {cause}. Correct it.") from None
