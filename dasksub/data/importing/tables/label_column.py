"""Finding the column of labels where it is plain, and listing the candidates where it is not."""

from itertools import takewhile

from dasksub.data.importing.tables.header import plain_name
from dasksub.data.importing.tables.numerals import looks_numeric
from dasksub.data.importing.tables.roles import is_part_column, why_not_a_feature
from dasksub.data.importing.tables.survey import FEW_VALUES, Survey
from dasksub.errors import InputError
from dasksub.phrases import listed

_LIKELY_NAMES = {"species", "variety", "diagnosis", "digit", "outcome", "classname", "survived"}
_SUMMARIES = {"total", "totals", "grandtotal", "sum", "mean", "average"}
_NARROW_TABLE = 64  # in a wider one, a column of small integers is a pixel or a count
_SMALL_RANGE = 12


def choose_label(survey: Survey) -> tuple[int, str]:
    """The label's column, and the reason for it."""
    columns = survey.columns
    if columns.label is not None:
        return columns.label, "as asked"
    named = [i for i in columns.named_as_label() if i not in columns.categorical]
    if len(named) == 1:
        return named[0], "by its name"
    if (usual := columns.first.label) is not None and usual in columns.used:
        return usual, "as usual in this format"
    if named:
        raise _unclear(survey, named)
    return _label_by_content(survey)


def _label_by_content(survey: Survey) -> tuple[int, str]:
    """Labels stand at either end of a table, or in a column of text."""
    columns = survey.columns
    kept = [i for i in columns.used if not why_not_a_feature(survey, i)]
    kept = [i for i in kept if not is_part_column(survey, i)]
    ends, texts = {*kept[:1], *kept[-1:]}, {i for i in kept if survey.n_texts[i]}
    likely = [i for i in ends | texts if plain_name(columns.names[i]) in _LIKELY_NAMES]
    if len(likely) == 1 and _could_label(survey, likely[0], 1):
        return likely[0], "by its name"
    fitting = [i for i in sorted(ends | texts) if _could_label(survey, i, 1 if i in texts else 2)]
    fitting = [i for i in fitting if i not in columns.wanted]
    if len(fitting) == 2 and _is_scattered(survey, fitting[0]) and _is_tidy(survey, fitting[1]):
        del fitting[0]
    last_fits = fitting and fitting[-1] == kept[-1]
    if last_fits and (len(fitting) == 1 or texts == {kept[-1]}):
        _check_not_one_hot(survey, kept)
        return kept[-1], "the last column, which holds classes"
    if len(kept) <= _NARROW_TABLE:
        spread = survey.high - survey.low
        small = [i for i in kept if survey.whole[i] and 0 < spread[i] <= _SMALL_RANGE]
        fitting = sorted({*fitting, *small})
    if len(fitting) == 1 and fitting[0] in ends | texts:
        return fitting[0], "the only column that holds classes"
    raise _unclear(survey, sorted(fitting, key=lambda i: (i not in ends, i not in texts)))


def check_label(survey: Survey, column: int) -> None:
    """Refuse a column that cannot hold classes."""
    where = f"{survey.columns.first.path}: the label, {survey.columns.title(column)},"
    values = survey.values(column)
    fix = "Choose the column of classes with --label."
    if survey.words[column].overflowed:
        limit = survey.words[column].limit
        raise InputError(f"{where} has more than {limit:,} different values. {fix}")
    fractions = not survey.whole[column] and not survey.n_texts[column]
    measured = fractions and len(values) > max(FEW_VALUES, survey.n_rows / 20)
    if len(values) > 0.9 * survey.n_rows or measured:
        raise InputError(
            f"{where} has {len(values):,} different values in {survey.n_rows:,} rows, so it holds "
            f"names or measurements. {fix}"
        )
    if summary := [v for v, n in values.items() if n == 1 and plain_name(v) in _SUMMARIES]:
        raise InputError(
            f'{where} is "{summary[0]}" in one row, which seems to sum up the others. '
            "Remove that row, or leave it out with --skip LINE."
        )
    words = [value for value in values if not looks_numeric(value)]
    is_stray = len(words) == 1 and values[words[0]] == 1 and len(values) > 2
    if is_stray and column in survey.first_text:
        place, value = survey.first_text[column]
        raise InputError(
            f'{place}: the label "{value}" is the only one that is not a number. Correct it, '
            "or use --header if this line holds the names, or --skip to leave it out."
        )


def _check_not_one_hot(survey: Survey, kept: list[int]) -> None:
    """The last of such columns alone would merge all classes but one."""
    is_flag = survey.whole & (survey.low == 0) & (survey.high == 1)
    n_ones = 0
    for count, column in enumerate(takewhile(is_flag.__getitem__, reversed(kept)), 1):
        n_ones += survey.total[column]
        if count > 2 and n_ones == survey.n_rows:
            raise InputError(
                f"{survey.columns.first.path}: columns {column + 1} to {kept[-1] + 1} seem to be "
                "one-hot labels. Save the classes in one column, or choose one with --label."
            )


def _could_label(survey: Survey, column: int, rows_per_class: int) -> bool:
    words = survey.words.get(column)
    if not words or words.overflowed or not (survey.whole[column] or survey.n_texts[column]):
        return False
    values = survey.values(column)
    if survey.n_numbers[column] > survey.n_texts[column] > 0 and len(values) > survey.n_rows / 2:
        return False  # measurements with a stray word
    return 2 <= len(values) <= min(survey.n_rows / rows_per_class, survey.n_rows - 1)


def _is_scattered(survey: Survey, column: int) -> bool:
    """Many numbers, some met only once or with gaps between them: ages, say, not classes."""
    sizes, low, high = list(survey.values(column).values()), survey.low[column], survey.high[column]
    has_gaps = low > 1 and len(sizes) < 0.9 * (high - low)
    is_many = not survey.n_texts[column] and len(sizes) > FEW_VALUES
    return is_many and (sizes.count(1) > 1 or bool(has_gaps))


def _is_tidy(survey: Survey, column: int) -> bool:
    sizes = survey.values(column).values()
    return len(sizes) <= FEW_VALUES and min(sizes) > 1


def _unclear(survey: Survey, candidates: list[int]) -> InputError:
    def described(column: int) -> str:
        if column in survey.words:
            sample = listed([value[:20] for value in survey.values(column)], 3)
        else:
            sample = f"{survey.low[column]:g} to {survey.high[column]:g}"
        return f"\n  --label {column + 1:<5} {survey.columns.title(column)}: {sample}"

    used = survey.columns.used
    shown = candidates or sorted({*used[:1], *used[-1:]})
    cause = "it is not plain which column holds the labels"
    if not candidates:
        cause = "no column has the few, repeated values that labels have"
    return InputError(
        f"{survey.columns.first.path}: {cause}. Choose one with --label:"
        + "".join(map(described, shown[:10]))
    )
