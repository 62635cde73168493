"""The sweep file: read, checked, and with every list unfolded into settings."""

import itertools
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from dasksub.errors import InputError, suggest
from dasksub.paths import user_path
from dasksub.stages import registry
from dasksub.stages.base import refuse_unknown
from dasksub.stages.baselines import Imported, is_plain
from dasksub.stages.corruptions import Corruption
from dasksub.stages.features import Step
from dasksub.stages.methods import Method
from dasksub.stages.protocols import Protocol
from dasksub.stages.user_code.code import Code, load_class
from dasksub.sweep.reading import TomlTable, as_toml_would, faults_at, read_toml

MAX_EVALUATIONS = 200_000
_LONGEST = 40 * 86_400  # of a timeout: threads cannot wait much longer on Windows

SweepLike = str | PathLike[str] | Mapping[str, Any]


class _Outline(BaseModel):
    model_config = ConfigDict(strict=True)

    results: Annotated[str, Field(min_length=1)]
    datasets: Annotated[list[str], Field(min_length=1)]
    seed: Annotated[int, Field(ge=0)] = 0
    repeats: Annotated[int, Field(ge=1)] = 1
    protocol: Annotated[list[TomlTable], Field(min_length=1)] = [{}]
    corruptions: list[TomlTable] = []
    features: list[TomlTable] = []
    methods: Annotated[list[TomlTable], Field(min_length=1)]

    @field_validator("datasets", "protocol", "corruptions", "features", "methods", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if isinstance(value, list) else [value]


@dataclass(frozen=True)
class Sweep:
    label: str  # how messages name it
    folder: Path  # what its paths are relative to
    written: TomlTable
    results: Path
    datasets: list[str]
    seed: int
    repeats: int
    protocols: list[Protocol]
    corruptions: list[tuple[Corruption, ...]]
    features: list[tuple[Step, ...]]
    methods: list[list[Method]]  # the settings of each [[methods]] block


def load_sweep(source: SweepLike) -> Sweep:
    """Read a sweep from a TOML file, or from a dict whose paths are relative to here."""
    if isinstance(source, Mapping):
        return _parse(as_toml_would(source), "the sweep", Path.cwd())
    path = user_path(source)
    written = read_toml(path, "sweep file", if_absent="`dasksub init` writes one.")
    return _parse(written, str(path), path.resolve().parent)


def _parse(written: TomlTable, label: str, folder: Path) -> Sweep:
    with faults_at(label, written):
        refuse_unknown("a sweep", written, _Outline.model_fields, noun="key")
        outline = _Outline.model_validate(written)
        if "://" in outline.results:
            raise ValueError("results must be a folder on this machine, not a URL.")

    def blocks(section: str, unfold: Callable[[TomlTable], list[Any]]) -> list[list[Any]]:
        unfolded = []
        for index, block in enumerate(getattr(outline, section)):
            place = f"{section}[{index}]" if isinstance(written.get(section), list) else section
            with faults_at(f"{label}, {place}", block):
                unfolded.append(_each_name(block, unfold))
        return unfolded

    def joined(section: str, unfold: Callable[[TomlTable], list[Any]]) -> list[Any]:
        return list(itertools.chain(*blocks(section, unfold))) or [()]

    return Sweep(
        label,
        folder,
        written,
        folder / user_path(outline.results),
        outline.datasets,
        outline.seed,
        outline.repeats,
        joined("protocol", _protocols),
        joined("corruptions", partial(_chains, known=registry.CORRUPTIONS, kind="corruption")),
        joined("features", partial(_chains, known=registry.FEATURES, kind="feature step")),
        blocks("methods", partial(_methods, load=cache(partial(load_class, folder=folder)))),
    )


def check_size(count: int, what: str) -> None:
    if count > MAX_EVALUATIONS:
        raise InputError(
            f"{what} makes {count:,} evaluations, and the limit is {MAX_EVALUATIONS:,}. "
            "Shorten its lists, or split it into several sweeps."
        )


def _each_name(block: TomlTable, unfold: Callable[[TomlTable], list[Any]]) -> list[Any]:
    """A list of names is an axis too; they share the block's parameters."""
    if isinstance(names := block.get("name"), list) and names:
        return [setting for name in names for setting in unfold(block | {"name": name})]
    return unfold(block)


def _protocols(block: TomlTable) -> list[Protocol]:
    return _settings({"name": "predefined"} | block, registry.PROTOCOLS, "protocol")


def _methods(block: TomlTable, load: Callable[[str], Code]) -> list[Method]:
    name, block = block.get("name"), dict(block)
    code = load(name) if isinstance(name, str) and (":" in name or "." in name) else None
    is_parameter = code and "timeout" in code.defaults  # then it is the class's to obey
    timeout = None if is_parameter else _seconds(block.pop("timeout", None))
    if code:
        methods: list[Method] = [Imported.of(code, given) for given in _grid(block)]
    else:
        methods = _settings(block, registry.METHODS, "method")
    return [method.with_timeout(timeout) for method in methods]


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


def _chains(block: TomlTable, known: Mapping[str, type], kind: str) -> list[tuple[Any, ...]]:
    if "steps" not in block:
        if block.get("name") != "none":
            return [(stage,) for stage in _settings(block, known, kind)]
        refuse_unknown("none", block, {"name": ..., "on": ...})
        return [()]
    steps = block["steps"]
    shared = {key: value for key, value in block.items() if key != "steps"}
    refuse_unknown("a chain", shared, {"on": ...} if kind == "corruption" else {}, noun="key")
    if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        raise ValueError('steps must be a list of tables, as in steps = [{name = "..."}].')
    unfold = partial(_chains, known=known, kind=kind)
    alternatives = [_each_name(shared | step, unfold) for step in steps]
    check_size(math.prod(map(len, alternatives)), "this chain")
    return [sum(chain, ()) for chain in itertools.product(*alternatives)]


def _settings(block: TomlTable, known: Mapping[str, type], kind: str) -> list[Any]:
    name = block.get("name")
    if not isinstance(name, str):
        raise ValueError(f'a {kind} needs name = "...". {suggest("", known)}')
    for key in block.keys() & _Outline.model_fields.keys():
        raise ValueError(f"{key} belongs at the top of the sweep, above the first [section].")
    if name not in known:
        raise ValueError(f'there is no {kind} "{name}". {suggest(name, known)}')
    return [known[name](**given) for given in _grid(block)]


def _grid(block: TomlTable) -> list[TomlTable]:
    """A list is always an axis."""
    axes = {key: v if isinstance(v, list) else [v] for key, v in block.items() if key != "name"}
    for key, values in axes.items():
        if not values:
            raise ValueError(f"{key} is an empty list. Give it a value, or leave it out.")
        if not is_plain(values):
            raise ValueError(f"{key} must be a number, text, true, false or a list of them.")
    check_size(math.prod(map(len, axes.values())), "this block")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
