"""Refusing a table in which the chosen separator, header and label leave something unexplained."""

from dasksub.data.importing.files import FROM_PYTHON
from dasksub.data.importing.names import to_nfc
from dasksub.data.importing.tables.column_stats import CodedBatch, ColumnStats
from dasksub.data.importing.tables.numerals import looks_numeric, packed_numbers
from dasksub.data.importing.tables.table import DELIMITERS, InputTable
from dasksub.errors import InputError

_USUAL_CLASS = 3  # samples, beside which a class of one in the first row is suspect
_MOST_DIGIT_GROUPS = 6  # of a telephone or account number
_DELIMITER_FLAGS = {"\t": "tab", " ": "space", ",": "comma", ";": "semicolon", "|": '"|"'}


def check_packed_cells(stats: ColumnStats) -> None:
    """Refuse a column with a whole sample in each cell, such as the pixels of FER2013."""
    columns = stats.columns
    for column, (place, value) in stats.first_text.items():
        count = packed_numbers(value)
        if (
            count > _MOST_DIGIT_GROUPS
            and column not in columns.drop | columns.metadata | columns.coded
        ):
            raise InputError(
                f"{place}: {columns.title(column)} holds {count:,} numbers in one cell, and such "
                f"a layout is not read. Leave it out with --drop {column + 1}, or read the table "
                "with pandas, take its labels as y, and run:\n"
                f'  cells = table.iloc[:, {column}].str.findall(r"[-+.\\deE]+")\n'
                f"  x = numpy.array(cells.tolist(), float)\n  {FROM_PYTHON}"
            )


def check_label_separators(stats: ColumnStats, label: int) -> None:
    """Refuse labels that hold a separator, if the one that split the rows was only a guess."""
    table, values = stats.columns.first, stats.values(label)
    if not (chosen := table.guessed_delimiter):
        return
    for other in sorted(DELIMITERS.keys() - {chosen}):
        odd = [value for value in values if other in value and not looks_numeric(value)]
        if other == " ":  # between words, blanks are usual
            odd = list(filter(packed_numbers, odd))
        loose = [value for value in odd if other in (value[0], value[-1])]
        if loose or 2 * sum(values[value] for value in odd) > stats.n_rows:
            raise InputError(
                f'{table.path} seems separated by {DELIMITERS[chosen]}, but labels such as "'
                f'{(loose or odd)[0][:60]}" hold {DELIMITERS[other]}. Save it with one separator, '
                f"or if they are right as they are, add --delimiter {_DELIMITER_FLAGS[chosen]}."
            )


def check_names(stats: ColumnStats, table: InputTable) -> None:
    """Refuse a later file whose header seems to be a sample, as in a short file of words."""
    if table.names and not stats.columns.first.names:
        names = dict(enumerate(map(to_nfc, table.names)))
        if any(names.get(column) in stats.values(column) for column in stats.words):
            raise InputError(f"{table.path} seems to start with a sample. Add --no-header.")


def check_first_label(stats: ColumnStats, label: int, first: CodedBatch) -> None:
    """Refuse a first row whose label no other row has.

    A header of numbers, such as wavelengths, shows only in the name above the labels.
    """
    sizes, value = stats.values(label), stats.words[label].words[first.codes_of(label)[0]]
    if sizes.pop(value, 0) == 1 and min(sizes.values(), default=0) >= _USUAL_CLASS:
        raise InputError(
            f'{stats.columns.first.place(first.lines[0])}: "{value}" is the label of this row '
            "alone, so the row may hold column names. Add --header or --no-header."
        )
