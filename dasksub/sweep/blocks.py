"""One block of a sweep, with every list unfolded into settings."""

import datetime
import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from dasksub.errors import InputError, suggest
from dasksub.stages import registry
from dasksub.stages.base import Stage, refuse_unknown
from dasksub.stages.sklearn_objects import is_plain
from dasksub.stages.user_code.code import Code
from dasksub.stages.user_code.loading import Loader, is_import_path
from dasksub.stages.user_methods import UserMethod, user_method
from dasksub.stages.user_stage import UserStage
from dasksub.sweep.draws import drawn, draws_of
from dasksub.sweep.ranges import with_ranges
from dasksub.sweep.reading import TomlTable

MAX_EVALUATIONS = 200_000
_LONGEST = 40 * 86_400  # of a timeout: threads cannot wait much longer on Windows
_KNOWN: dict[str, Mapping[str, Any]] = {
    "protocol": registry.PROTOCOLS,
    "corruption": registry.CORRUPTIONS,
    "feature step": registry.FEATURES,
    "method": registry.METHODS,
}


class Chain(tuple[Any, ...]):
    """Corruptions or feature steps in order, or none, with what tables print for them."""

    label: str | None = None

    def with_label(self, label: str | None) -> Self:
        self.label = label
        return self


class Grid(NamedTuple):
    """A block's settings, counted and not yet built, so that too many are refused at once."""

    size: int
    build: Callable[[], list[Any]]


class Blocks:
    """Unfolds the blocks of a sweep in ``folder``. No block may hold the keys ``misplaced``."""

    def __init__(self, folder: Path, misplaced: Collection[str] = (), seed: int = 0) -> None:
        self._load = Loader(folder, taken={"none"}.union(*_KNOWN.values()))
        self._misplaced, self._seed = misplaced, seed

    def settings(self, kind: str, block: TomlTable) -> list[Any]:
        """A stage for each name, and each combination of the values."""
        return self.grid(kind, block).build()

    def grid(self, kind: str, block: TomlTable) -> Grid:
        """The block's `settings`, before they are built."""
        return _each_name(block, partial(self._settings, kind))

    def chains(self, kind: str, block: TomlTable) -> Grid:
        """As `grid`, for a kind of stage that may be chained or absent."""
        return _each_name(block, partial(self._chains, kind))

    def _chains(self, kind: str, block: TomlTable) -> Grid:
        if "steps" not in block:
            if not (isinstance(block.get("name"), str) and block["name"] == "none"):
                size, build = self._settings(kind, block)
                return Grid(size, lambda: [Chain([one]).with_label(one.label) for one in build()])
            refuse_unknown("none", block, dict.fromkeys(["name", "on", "label"]))
            return Grid(1, lambda: [Chain().with_label(label_of(block))])
        steps = block["steps"]
        shared = {
            key: value for key, value in block.items() if key not in ("steps", "label", "draws")
        }
        allowed = ["label", "draws", "on"] if kind == "corruption" else ["label", "draws"]
        refuse_unknown("a chain", shared, dict.fromkeys(allowed), noun="key")
        if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
            raise ValueError('steps must be a list of tables, as in steps = [{name = "..."}].')
        grids, draws = [self.chains(kind, shared | step) for step in steps], draws_of(block)

        def chained() -> list[Chain]:
            axes = {str(place): grid.build() for place, grid in enumerate(grids)}
            return [
                Chain(itertools.chain(*links)).with_label(label_of(block) or _joined_label(links))
                for links in (list(one.values()) for one in _combinations(axes, draws, self._seed))
            ]

        return Grid(_size([grid.size for grid in grids], draws, "this chain"), chained)

    def _settings(self, kind: str, block: TomlTable) -> Grid:
        name, known = block.get("name"), _KNOWN[kind]
        users = next((one for one in known.values() if one.is_users), None)
        if users and (is_import_path(name) or not is_plain(name)):
            return self._users_settings(users, block)
        if not isinstance(name, str):
            raise ValueError(f'a {kind} needs name = "...". {suggest("", known)}')
        for key in block.keys() & self._misplaced:
            raise ValueError(f"{key} belongs at the top of the sweep, above the first [section].")
        if name not in known:
            raise ValueError(f'there is no {kind} "{name}". {suggest(name, known)}')
        options = {"label", "draws", "timeout"} if kind == "method" else {"label", "draws"}
        return _with_options(
            lambda given: known[name](**given), block, options, _refuse_object, self._seed
        )

    def _users_settings(self, kind: type[UserStage], block: TomlTable) -> Grid:
        code = self._load(block["name"])
        # A parameter of one of these names is the user's code's to obey.
        options = {"label", "draws", "timeout"} - kind.parameters_of(code).keys()
        build: Callable[[TomlTable], Stage] = partial(kind.of, code)
        if kind is UserMethod:
            build = partial(user_method, code, ours=registry.METHODS.values())
        return _with_options(build, block, options, self._object, self._seed)

    def _object(self, key: str, value: Any) -> Any:
        is_time = isinstance(value, datetime.date | datetime.time)  # as TOML reads 2020-01-01
        return _refuse_object(key, value) if is_time else self._load(value)


def check_size(count: int, what: str) -> None:
    if count > MAX_EVALUATIONS:
        raise InputError(
            f"{what} makes {count:,} evaluations, and the limit is {MAX_EVALUATIONS:,}. "
            "Shorten its lists, sample them with draws, or split it into several sweeps."
        )


def label_of(block: TomlTable) -> str | None:
    label = block.get("label")
    if label is None or (isinstance(label, str) and label.strip() and label.isprintable()):
        return label
    raise ValueError('label must be one line of text, such as label = "Ours".')


def _joined_label(links: Sequence[Chain]) -> str | None:
    if not any(link.label for link in links):
        return None
    return "+".join(filter(None, (one.label or "+".join(s.title for s in one) for one in links)))


def _each_name(block: TomlTable, unfold: Callable[[TomlTable], Grid]) -> Grid:
    """A list of names is an axis too. They share the parameters, and each may have its label."""
    if not (isinstance(names := block.get("name"), list) and names):
        return unfold(block)
    each = [block | {"name": name} for name in names]
    if isinstance(labels := block.get("label"), list) and len(labels) == len(names):
        each = [one | {"label": label} for one, label in zip(each, labels, strict=True)]
    elif isinstance(labels, str) and len(names) > 1:
        raise ValueError(f"its {len(names)} names need a list of {len(names)} labels, not one.")
    grids = list(map(unfold, each))
    return Grid(
        sum(grid.size for grid in grids), lambda: [one for grid in grids for one in grid.build()]
    )


def _with_options(
    build: Callable[[TomlTable], Stage],
    block: TomlTable,
    options: set[str],
    load: Callable[[str, Any], Any],
    seed: int,
) -> Grid:
    """The block's stages. Its ``options`` are no parameters, and ``load`` takes its objects."""
    own = {key: value for key, value in block.items() if key in options}
    label, timeout = label_of(own), _seconds(own.get("timeout"))
    axes = _axes(
        {key: value for key, value in block.items() if key not in ("name", *options)}, load
    )
    axes, draws = with_ranges(axes, build), draws_of(own)

    def stages() -> list[Stage]:
        combinations = _combinations(axes, draws, seed)
        # A list that runs out of bounds does so at one end, so the ends are built first.
        first, *last = map(build, [combinations[0], *combinations[1:][-1:]])
        built = [first, *map(build, combinations[1:-1]), *last]
        return [stage.with_label(label).with_timeout(timeout) for stage in built]

    return Grid(_size(list(map(len, axes.values())), draws, "this block"), stages)


def _axes(block: TomlTable, load: Callable[[str, Any], Any]) -> dict[str, list[Any]]:
    """A list is always an axis."""
    axes = {}
    for key, given in block.items():
        if not (values := given if isinstance(given, list) else [given]):
            raise ValueError(f"{key} is an empty list. Give it a value, or leave it out.")
        axes[key] = [_with_none(one) if is_plain(one) else load(key, one) for one in values]
    return axes


def _size(lengths: list[int], draws: int | None, what: str) -> int:
    """How many `_combinations` axes of these lengths have at most. Too many are refused."""
    whole = math.prod(lengths)
    check_size(size := min(whole, draws or whole), what)
    return size


def _combinations(axes: dict[str, list[Any]], draws: int | None, seed: int) -> list[TomlTable]:
    if draws:
        return drawn(axes, draws, seed, _spelling)
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _spelling(value: Any) -> str:
    """A value of an axis as text that is the same in every process."""
    if isinstance(value, Chain):
        return repr([(stage.title, sorted(stage.parameters.items())) for stage in value])
    return f"{value.name} {value.source}" if isinstance(value, Code) else repr(value)


def _with_none(value: Any) -> Any:
    """TOML has no None, so "None" stands for it."""
    if isinstance(value, list):
        return list(map(_with_none, value))
    if isinstance(value, dict):
        return {key: _with_none(item) for key, item in value.items()}
    return None if value == "None" else value


def _refuse_object(key: str, value: Any) -> None:
    raise ValueError(f"{key} must be a number, text, true, false or a list of them.")


def _seconds(timeout: Any) -> float | None:
    if timeout is None:
        return None
    from pandas import Timedelta  # slow to import, and seldom needed

    with suppress(ValueError, OverflowError):
        text = f"{timeout}s" if type(timeout) in (int, float) else str(timeout)
        # Text without a unit would be nanoseconds.
        if text[:1].isdigit() and 1e-3 <= (seconds := Timedelta(text).total_seconds()) <= _LONGEST:
            return seconds
    raise ValueError('timeout must be one time of up to 40 days, such as "30s", "10min" or "2h".')
