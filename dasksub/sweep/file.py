"""The sweep file: read, checked, and with every list unfolded into settings."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from dasksub.paths import user_path
from dasksub.stages.base import refuse_unknown
from dasksub.stages.methods import Method
from dasksub.stages.protocols import Protocol
from dasksub.stages.sklearn_objects import is_plain
from dasksub.stages.user_code.loading import name_of
from dasksub.sweep.blocks import Blocks, Chain, label_of
from dasksub.sweep.reading import TomlTable, as_toml_would, faults_at, read_toml

SweepLike = str | PathLike[str] | Mapping[str, Any]


class _Outline(BaseModel):
    model_config = ConfigDict(strict=True)

    results: Annotated[str, Field(min_length=1)]
    datasets: Annotated[list[Any], Field(min_length=1)]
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
    written: TomlTable  # with each object as its name
    results: Path
    datasets: list[str]
    dataset_labels: list[str | None]
    seed: int
    repeats: int
    protocols: list[Protocol]
    corruptions: list[Chain]
    features: list[Chain]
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
            table = block if isinstance(block, dict) else {"name": block}  # a dataset's path
            with faults_at(f"{label}, {place}", table):
                unfolded.append(unfold(table))
        return unfolded

    def joined(section: str, unfold: Callable[[TomlTable], list[Any]]) -> list[Any]:
        return list(itertools.chain(*blocks(section, unfold))) or [Chain()]

    stages, datasets = (
        Blocks(folder, _Outline.model_fields, outline.seed),
        joined("datasets", _dataset),
    )
    return Sweep(
        label,
        folder,
        _with_names(written),
        folder / user_path(outline.results),
        [path for path, _ in datasets],
        [label for _, label in datasets],
        outline.seed,
        outline.repeats,
        joined("protocol", lambda one: stages.settings("protocol", {"name": "predefined"} | one)),
        joined("corruptions", partial(stages.chains, "corruption")),
        joined("features", partial(stages.chains, "feature step")),
        blocks("methods", partial(stages.settings, "method")),
    )


def _dataset(block: TomlTable) -> list[tuple[str, str | None]]:
    refuse_unknown("a dataset", block, {"name": ..., "label": ...}, noun="key")
    if not isinstance(block.get("name"), str):
        raise ValueError('a dataset is a path, or {name = "its path", label = "..."}.')
    return [(block["name"], label_of(block))]


def _with_names(value: Any) -> Any:
    """As JSON can hold it: each object by its name."""
    if isinstance(value, list):
        return list(map(_with_names, value))
    if isinstance(value, dict):
        return {key: _with_names(item) for key, item in value.items()}
    return value if is_plain(value) else name_of(value)
