"""Weka's ARFF, dense or sparse."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import arff

from dasksub.data.importing.files import FROM_PYTHON, open_text, split_lines, text_batches
from dasksub.data.importing.job import ImportOptions
from dasksub.data.importing.tables.table import InputTable, Row, batched
from dasksub.data.limits import check_columns
from dasksub.errors import InputError

# As Weka reads a line: blanks and commas only part the words, and % starts a comment.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[{}]|%.*|[^\s,{}%]+""")
_NOT_PLAIN = re.compile(r"[\s%{]|^,|,$")
# The parser rounds "integer" and rejects "date", so every plain type is left as written.
_PLAIN_TYPES = {"numeric", "real", "integer", "date", "string"}


@contextmanager
def open_table(path: Path, options: ImportOptions) -> Iterator[InputTable]:
    """Open an ARFF file. As in Weka, the last attribute is the class if it is nominal."""
    with open_text(path, options.encoding) as file:
        lines = _NumberedLines(file, path, options.skip)
        with lines.located():
            content = arff.load(lines, return_type=arff.DENSE_GEN)
        names = [name for name, _ in content["attributes"]]
        check_columns(path, len(names))
        nominal = [i for i, (_, kind) in enumerate(content["attributes"]) if isinstance(kind, list)]
        table = InputTable(
            path,
            len(names),
            names,
            batched(lines.rows(content["data"]), len(names), path),
            typed=True,
            categorical=frozenset(nominal),
            label=len(names) - 1 if len(names) - 1 in nominal else None,
        )
        yield table
        table.n_lines = lines.number


class _NumberedLines:
    """Feeds the parser each line in the one form that it knows, and counts the lines."""

    def __init__(self, file: IO[str], path: Path, skip: Collection[int]) -> None:
        self._file, self._path, self._skip, self.number = file, path, skip, 0

    def __iter__(self) -> Iterator[str]:
        for line in chain.from_iterable(map(split_lines, text_batches(self._file, self._path))):
            self.number += 1
            if self.number in self._skip:
                continue
            if not _NOT_PLAIN.search(line):
                yield line
            elif words := [word for word in _TOKEN.findall(line) if word[0] != "%"]:
                yield self._declaration(words) if words[0][0] == "@" else self._instance(words)

    def _declaration(self, words: list[str]) -> str:
        keyword = words[0].lower()
        if keyword == "@relation":
            return "@relation unused"
        if keyword != "@attribute" or len(words) < 3:
            return " ".join(words)
        kind = words[2].lower()
        if kind == "relational":
            raise self._fault(
                "relational attributes are not read. Flatten them in Weka, or store the samples "
                f"from Python with {FROM_PYTHON}"
            )
        if kind == "{" and "}" in words:
            kind = "{" + ",".join(words[3 : words.index("}")]) + "}"
        return f"@attribute {words[1]} {'string' if kind in _PLAIN_TYPES else kind}"

    def _instance(self, words: list[str]) -> str:
        if len(words) > 3 and (words[-3], words[-1]) == ("{", "}"):
            if not re.fullmatch(r"1(\.0*)?", words[-2]):
                raise self._fault(
                    f"this instance has the weight {{{words[-2]}}}, and all samples of a dataset "
                    "count alike. Remove the weights."
                )
            words = words[:-3]
        if (words[0], words[-1]) == ("{", "}") and len(words) % 2 == 0:
            pairs = zip(words[1:-1:2], words[2:-1:2], strict=True)
            return "{" + ",".join(map(" ".join, pairs)) + "}"
        return ",".join(words)

    def _fault(self, cause: str) -> InputError:
        return InputError(f"{self._path}, line {self.number}: {cause}")

    def rows(self, data: Iterator[list[Any]]) -> Iterator[Row]:
        with self.located():
            for values in data:
                cells = ["" if value is None else str(value).strip() for value in values]
                yield self.number, cells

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
            raise self._fault(f"{cause}. Correct it.") from None
