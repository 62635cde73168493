"""Finding the column of labels where it is plain, and listing the candidates where it is not."""

from itertools import takewhile

from dasksub.data.importing.tables.column_stats import FEW_VALUES, ColumnStats
from dasksub.data.importing.tables.header import plain_name
from dasksub.data.importing.tables.numerals import looks_numeric
from dasksub.data.importing.tables.roles import is_part_column, why_not_a_feature
from dasksub.errors import InputError
from dasksub.phrases import listed

_LIKELY_NAMES = {"species", "variety", "diagnosis", "digit", "outcome", "classname", "survived"}
_SUMMARIES = {"total", "totals", "grandtotal", "sum", "mean", "average"}
_NARROW_TABLE = 64  # in a wider one, a column of small integers is a pixel or a count
_SMALL_RANGE = 12


def choose_label(stats: ColumnStats) -> tuple[int, str]:
    """The label's column, and the reason for it."""
    columns = stats.columns
    if columns.label is not None:
        return columns.label, "as asked"
    named = [i for i in columns.named_as_label() if i not in columns.categorical]
    if len(named) == 1:
        return named[0], "by its name"
    if (usual := columns.first.label) is not None and usual in columns.used:
        return usual, "as usual in this format"
    if named:
        raise _unclear(stats, named)
    return _label_by_content(stats)


def _label_by_content(stats: ColumnStats) -> tuple[int, str]:
    """Choose the label by its values, among the columns at either end and those of text."""
    columns = stats.columns
    kept = [i for i in columns.used if not why_not_a_feature(stats, i)]
    kept = [i for i in kept if not is_part_column(stats, i)]
    ends, texts = {*kept[:1], *kept[-1:]}, {i for i in kept if stats.n_texts[i]}
    likely = [i for i in ends | texts if plain_name(columns.names[i]) in _LIKELY_NAMES]
    if len(likely) == 1 and _could_label(stats, likely[0], 1):
        return likely[0], "by its name"
    fitting = [i for i in sorted(ends | texts) if _could_label(stats, i, 1 if i in texts else 2)]
    fitting = [i for i in fitting if i not in columns.wanted]
    if (
        len(fitting) == 2
        and _is_scattered(stats, fitting[0])
        and _has_few_classes(stats, fitting[1])
    ):
        del fitting[0]
    last_fits = fitting and fitting[-1] == kept[-1]
    if last_fits and (len(fitting) == 1 or texts == {kept[-1]}):
        _check_not_one_hot(stats, kept)
        return kept[-1], "the last column, which holds classes"
    if len(kept) <= _NARROW_TABLE:
        spread = stats.high - stats.low
        small = [i for i in kept if stats.whole[i] and 0 < spread[i] <= _SMALL_RANGE]
        fitting = sorted({*fitting, *small})
    if len(fitting) == 1 and fitting[0] in ends | texts:
        return fitting[0], "the only column that holds classes"
    raise _unclear(stats, sorted(fitting, key=lambda i: (i not in ends, i not in texts)))


def check_label(stats: ColumnStats, column: int) -> None:
    """Refuse a column that cannot hold classes."""
    where = f"{stats.columns.first.path}: the label, {stats.columns.title(column)},"
    values = stats.values(column)
    fix = "Choose the column of classes with --label."
    if stats.words[column].overflowed:
        limit = stats.words[column].limit
        raise InputError(f"{where} has more than {limit:,} different values. {fix}")
    fractions = not stats.whole[column] and not stats.n_texts[column]
    measured = fractions and len(values) > max(FEW_VALUES, stats.n_rows / 20)
    if len(values) > 0.9 * stats.n_rows or measured:
        raise InputError(
            f"{where} has {len(values):,} different values in {stats.n_rows:,} rows, so it holds "
            f"names or measurements. {fix}"
        )
    if summary := [v for v, n in values.items() if n == 1 and plain_name(v) in _SUMMARIES]:
        raise InputError(
            f'{where} is "{summary[0]}" in one row, which seems to sum up the others. '
            "Remove that row, or leave it out with --skip LINE."
        )
    words = [value for value in values if not looks_numeric(value)]
    is_stray = len(words) == 1 and values[words[0]] == 1 and len(values) > 2
    if is_stray and column in stats.first_text:
        place, value = stats.first_text[column]
        raise InputError(
            f'{place}: the label "{value}" is the only one that is not a number. Correct it, '
            "or use --header if this line holds the names, or --skip to leave it out."
        )


def _check_not_one_hot(stats: ColumnStats, kept: list[int]) -> None:
    """Refuse one-hot labels, whose last column alone would merge all classes but one."""
    is_flag = stats.whole & (stats.low == 0) & (stats.high == 1)
    n_ones = 0
    for count, column in enumerate(takewhile(is_flag.__getitem__, reversed(kept)), 1):
        n_ones += stats.total[column]
        if count > 2 and n_ones == stats.n_rows:
            raise InputError(
                f"{stats.columns.first.path}: columns {column + 1} to {kept[-1] + 1} seem to be "
                "one-hot labels. Save the classes in one column, or choose one with --label."
            )


def _could_label(stats: ColumnStats, column: int, rows_per_class: int) -> bool:
    words = stats.words.get(column)
    if not words or words.overflowed or not (stats.whole[column] or stats.n_texts[column]):
        return False
    values = stats.values(column)
    if stats.n_numbers[column] > stats.n_texts[column] > 0 and len(values) > stats.n_rows / 2:
        return False  # measurements with a stray word
    return 2 <= len(values) <= min(stats.n_rows / rows_per_class, stats.n_rows - 1)


def _is_scattered(stats: ColumnStats, column: int) -> bool:
    """Many numbers, some met only once or with gaps between them: ages, say, not classes."""
    sizes, low, high = list(stats.values(column).values()), stats.low[column], stats.high[column]
    has_gaps = low > 1 and len(sizes) < 0.9 * (high - low)
    is_many = not stats.n_texts[column] and len(sizes) > FEW_VALUES
    return is_many and (sizes.count(1) > 1 or bool(has_gaps))


def _has_few_classes(stats: ColumnStats, column: int) -> bool:
    sizes = stats.values(column).values()
    return len(sizes) <= FEW_VALUES and min(sizes) > 1


def _unclear(stats: ColumnStats, candidates: list[int]) -> InputError:
    def described(column: int) -> str:
        if column in stats.words:
            sample = listed([value[:20] for value in stats.values(column)], 3)
        else:
            sample = f"{stats.low[column]:g} to {stats.high[column]:g}"
        return f"\n  --label {column + 1:<5} {stats.columns.title(column)}: {sample}"

    used = stats.columns.used
    shown = candidates or sorted({*used[:1], *used[-1:]})
    cause = "it is not plain which column holds the labels"
    if not candidates:
        cause = "no column has the few, repeated values that labels have"
    return InputError(
        f"{stats.columns.first.path}: {cause}. Choose one with --label:"
        + "".join(map(described, shown[:10]))
    )
