"""Which variables are the samples, labels and metadata, and along which axis the samples lie."""

import math
import re
from dataclasses import dataclass

from dasksub.arrays import Array
from dasksub.data.importing.arrays.variable import Variable
from dasksub.data.importing.job import ImportOptions
from dasksub.data.importing.names import PART_WORDS, SHORT_NAME, part_in
from dasksub.data.layout import TEST, TRAIN, VALIDATION
from dasksub.data.metadata import as_column
from dasksub.errors import InputError, suggest
from dasksub.phrases import listed

_X_NAMES = {"x", "data", "fea", "features", "images", "imgs", "samples", "inputs"}
_Y_NAMES = {"y", "label", "labels", "gnd", "target", "targets", "class", "classes"}
_STACK_CELLS = "If each cell is a sample, save them as one array: cat(3, cells{:})."


@dataclass(frozen=True)
class VariablePair:
    """Samples and labels that belong together."""

    x: Variable
    y: Variable

    @property
    def axes(self) -> list[int]:
        """The axes of ``x`` along which there are as many samples as labels."""
        x, y = self.x, self.y
        lengths = {math.prod(y.shape)} if y.is_vector else set(y.shape)
        if x.dims and y.dims and (shared := [i for i, d in enumerate(x.dims) if d in y.dims]):
            return shared
        return [axis for axis in (0, len(x.shape) - 1) if x.shape[axis] in lengths]


class MetadataVariables:
    """The variables that ``--metadata`` names. ``subject`` also stands for ``subject_train``."""

    def __init__(self, variables: list[Variable], source: str, options: ImportOptions) -> None:
        self._source, self._found = source, dict[str, list[Variable]]()
        for name in options.metadata:
            by_part = [v for v in variables if part_in(v.name) is not None and _is_role(v, name)]
            self._found[name] = by_part or [_named(variables, name, source)]
        taken = {v.name for found in self._found.values() for v in found} - {options.y}
        self.others = [variable for variable in variables if variable.name not in taken]

    def columns(self, n_samples: int, part: int | None = None) -> dict[str, Array]:
        """The columns for the samples of one part, or of a file that has none."""
        columns = {}
        for name, found in self._found.items():
            for variable in found:
                if part is not None and (part_in(variable.name) or TRAIN) != part:
                    continue
                if not variable.is_vector or math.prod(variable.shape) != n_samples:
                    raise InputError(
                        f"{self._source}: {variable} is not one value for each of {n_samples:,} "
                        "samples. Choose another for --metadata."
                    )
                columns[name] = as_column(variable.whole().ravel(), f"{self._source}: {variable}")
        return columns


def choose_samples(variables: list[Variable], source: str, options: ImportOptions) -> Variable:
    """Samples without labels: a file's one array of them."""
    if options.x:
        return _named(variables, options.x, source)
    xs = [v for v in variables if len(v.shape) > 1 and v.dtype.kind in "biuf"]
    xs = [v for v in xs if not v.is_vector] or xs
    xs = [v for v in xs if _role(v) in _X_NAMES] or xs
    if len(xs) != 1:
        raise InputError(
            f"{source}: it is not plain which variable holds the samples, one in each row. "
            f"It holds: {listed(variables, 20) or 'no arrays'}. Choose with --x NAME."
        )
    return xs[0]


def choose_pairs(
    variables: list[Variable], source: str, options: ImportOptions
) -> dict[int | None, VariablePair]:
    """The file's one pair or, under names such as ``x_train`` and ``x_test``, one for each part."""
    if not (options.x or options.y) and (by_part := _pairs_by_part(variables, source)):
        return by_part
    xs = [_named(variables, options.x, source)] if options.x else variables
    ys = [_named(variables, options.y, source)] if options.y else variables
    pairs = _pairs(xs, ys, bool(options.x), bool(options.y))
    if not pairs and options.x and options.y:
        raise InputError(
            f"{source}: {ys[0]} is not one label for each sample of {xs[0]}, which must lie along "
            f"its first or last axis. The file holds: {listed(variables, 20)}."
        )
    if len(pairs) != 1:
        raise _unclear(variables, source, none_fit=not pairs)
    return {None: pairs[0]}


def is_complete(variables: list[Variable], options: ImportOptions) -> bool:
    """Whether one file's variables are samples with their labels, and need no other file."""
    if options.label:
        return any(len(variable.shape) == 2 and not variable.is_vector for variable in variables)
    if options.x and options.y:
        return {options.x, options.y} <= {variable.name for variable in variables}
    xs = [variable for variable in variables if len(variable.shape) > 1 and not variable.is_vector]
    ys = [v for v in variables if options.y in (None, v.name) and v.dims != (v.name,)]
    return bool(_pairs(xs, ys, y_given=bool(options.y)))


def sample_axis(
    pair: VariablePair, source: str, options: ImportOptions, rows_are_usual: bool
) -> int:
    """The one axis that fits the labels, or the one that the user chose."""
    if options.samples:
        axis = 0 if options.samples == "rows" else len(pair.x.shape) - 1
        if axis not in pair.axes:
            raise InputError(
                f"{source}: {pair.x} does not fit {pair.y} by {options.samples}. Omit --samples."
            )
        return axis
    if len(set(pair.axes)) > 1 and not rows_are_usual:
        raise InputError(
            f"{source}: {pair.x} fits its labels both by rows and by columns. "
            "Add --samples rows or --samples columns."
        )
    return pair.axes[0]


def _pairs_by_part(variables: list[Variable], source: str) -> dict[int | None, VariablePair]:
    """Empty unless there are several. A pair whose names speak of no part is for training."""
    found: dict[int | None, list[VariablePair]] = {}
    for part in (None, TRAIN, VALIDATION, TEST):
        group = [variable for variable in variables if part_in(variable.name) == part]
        roles = set(map(_role, group))
        if pairs := _pairs(group, group):
            found[part] = pairs
        elif part is not None and roles & _X_NAMES and roles & _Y_NAMES:
            raise _unclear(group, source, none_fit=True)  # or this part would go missing
    if any(len(pairs) > 1 for pairs in found.values()) or {None, TRAIN} <= found.keys():
        raise _unclear(variables, source)
    return {part or TRAIN: pairs[0] for part, pairs in found.items()} if len(found) > 1 else {}


def _pairs(
    xs: list[Variable], ys: list[Variable], x_given: bool = False, y_given: bool = False
) -> list[VariablePair]:
    xs = [v for v in xs if len(v.shape) > 1 and (x_given or v.dtype.kind in "biuf")]
    ys = [v for v in ys if v.is_vector or (len(v.shape) == 2 and (y_given or _role(v) in _Y_NAMES))]
    ys = [v for v in ys if y_given or v.dims != (v.name,) or _role(v) in _Y_NAMES]  # not an index
    pairs = [VariablePair(x, y) for x in xs for y in ys if x is not y and VariablePair(x, y).axes]
    pairs = [pair for pair in pairs if not pair.x.is_vector] or pairs
    pairs = [pair for pair in pairs if _role(pair.x) in _X_NAMES] or pairs
    # In a gridded file, y is an axis of the images.
    pairs = [pair for pair in pairs if pair.y.dims != (pair.y.name,)] or pairs
    return [pair for pair in pairs if _role(pair.y) in _Y_NAMES] or pairs


def _role(variable: Variable) -> str:
    """``x`` for ``X_train``, ``trainX`` and ``train/x``."""
    name = re.split(r"[/.]", variable.name.removesuffix("/arr_0"))[-1].lower()
    if short := SHORT_NAME.fullmatch(name):
        return short[1]
    return re.sub("|".join([*PART_WORDS, r"[\W_]"]), "", name)


def _is_role(variable: Variable, name: str) -> bool:
    return _role(variable) == re.sub(r"[\W_]", "", name.lower())


def _named(variables: list[Variable], name: str, source: str) -> Variable:
    by_name = {variable.name: variable for variable in variables}
    if (variable := by_name.get(name) or by_name.get(name.removesuffix(".npy"))) is None:
        if cells := [one for one in variables if one.name.startswith(name + "{")]:
            raise InputError(
                f"{source}: {name} is a cell array of {listed(cells, 6)}. Choose one in its place, "
                f'as in "{cells[0].name}". {_STACK_CELLS}'
            )
        raise InputError(f'{source} has no variable "{name}". {suggest(name, by_name)}')
    return variable


def _unclear(variables: list[Variable], source: str, none_fit: bool = False) -> InputError:
    cause = "it is not plain which variables hold the samples and the labels"
    if none_fit:
        cause = "found no array of samples together with one label for each sample"
    has_cells = any(variable.name.endswith("}") for variable in variables)
    return InputError(
        f"{source}: {cause}. It holds: {listed(variables, 20) or 'no arrays'}. "
        f"Choose with --x NAME --y NAME.{' ' + _STACK_CELLS if has_cells else ''}"
    )
